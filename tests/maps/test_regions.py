import numpy as np
import pytest
from scipy import ndimage

from gridrl.maps.generate import maze
from gridrl.maps.regions import extents, regions


@pytest.mark.parametrize("shape", [(1, 1), (1, 9), (9, 1), (30, 41)])
@pytest.mark.parametrize("share", [0, 0.4, 0.6, 1])
def test_regions_and_their_extents_are_scipys(shape, share):
    floors = np.random.default_rng(0).random((3, *shape)) < share
    expected = ndimage.label(floors, np.pad([ndimage.generate_binary_structure(2, 1)], ((1, 1), (0, 0), (0, 0))))[0]
    np.testing.assert_array_equal(regions(floors), expected)
    boxes = [
        [rows.start, rows.stop, columns.start, columns.stop] for rows, columns in ndimage.find_objects(expected[0])
    ]
    assert extents(regions(floors[0]))[1:].tolist() == boxes


def test_a_winding_region_is_one():
    assert regions(~maze(61, 61, seed=0).walls.T).max() == 1
