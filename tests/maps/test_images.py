import math

import numpy as np
import pytest
from PIL import Image
from scipy import ndimage

from gridrl.errors import MapError
from gridrl.maps.frame import Frame
from gridrl.maps.layout import Layout
from gridrl.maps.read.images import filters
from gridrl.maps.read.load import load_map

WALLS = np.array([[1, 0, 0], [0, 0, 1]], bool)


def ros_map(folder, pixels, cell_size=None, **changes):
    Image.fromarray(np.array(pixels, np.uint8)).save(folder / "floor.png")
    settings = {
        "image": "floor.png",
        "resolution": "1e-1",
        "origin": "[0, 0, 0]",
        "negate": 0,
        "occupied_thresh": 0.65,
        "free_thresh": 0.196,
    } | changes
    (folder / "floor.yaml").write_text("".join(f"{key}: {value}\n" for key, value in settings.items()))
    return load_map(folder / "floor.yaml", cell_size=cell_size)


@pytest.mark.parametrize(
    ("mode", "name"), [("1", "a.pbm"), ("L", "a.PGM"), ("P", "a.gif"), ("RGB", "a.bmp"), ("RGBA", "a.png")]
)
def test_black_is_wall(tmp_path, mode, name):
    Image.fromarray(~WALLS).convert(mode).save(tmp_path / name)
    assert load_map(tmp_path / name) == Layout(WALLS)
    assert load_map(tmp_path / name, legend="wall=white") == Layout(~WALLS)


def test_sixteen_bit_grey_is_scaled(tmp_path):
    Image.fromarray(np.where(WALLS, 1000, 65000).astype(np.uint16)).save(tmp_path / "a.png")
    assert load_map(tmp_path / "a.png") == Layout(WALLS)


def test_a_transparent_background_is_floor(tmp_path):
    pixels = np.zeros((2, 3, 4), np.uint8)
    pixels[WALLS, 3] = 255
    Image.fromarray(pixels).save(tmp_path / "a.png")
    assert load_map(tmp_path / "a.png") == Layout(WALLS)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"P5 2 1 255\n\x00\x01", "no floor"),
        (b"P5 9 9 255\n\xff", "damaged"),
        (b"not a picture", "damaged"),
        (b"P5 5000 5000 255\n", "limit of 16,777,216 cells"),
        (b"P5 10000 10000 255\n", "limit of 67,108,864 pixels"),
        (b"P5 99999 99999 255\n", "limit of 67,108,864 pixels"),
    ],
)
def test_bad_images(tmp_path, content, cause):
    (tmp_path / "a.pgm").write_bytes(content)
    with pytest.raises(MapError, match=cause):
        load_map(tmp_path / "a.pgm")


@pytest.mark.parametrize(
    ("changes", "walls"),
    [
        ({}, [1, 1, 1, 0]),
        ({"negate": "true"}, [0, 0, 1, 1]),
        ({"mode": "raw"}, [0, 1, 1, 1]),
        ({"free_thresh": 0.25}, [1, 1, 1, 0]),
        ({"free_thresh": 0.25, "mode": "scale"}, [1, 1, 0, 0]),
    ],
)
def test_only_space_known_to_be_free_is_floor(tmp_path, changes, walls):
    assert np.array_equal(ros_map(tmp_path, [[0, 30, 205, 254]], **changes).walls, [walls])


@pytest.mark.parametrize("tenths", [10, 15, 20, 25, 30, 37])
def test_a_cell_is_blocked_if_any_part_is(tmp_path, tenths):
    blocked = np.random.default_rng(tenths).random((23, 30)) < 0.04
    layout = ros_map(tmp_path, np.where(blocked, 0, 254), cell_size=tenths / 100)
    fine = blocked.repeat(10, 0).repeat(10, 1)
    fine = np.pad(fine, ((-230 % tenths, 0), (0, -300 % tenths)), constant_values=True)
    assert np.array_equal(layout.walls, fine.reshape(len(fine) // tenths, tenths, -1, tenths).any((1, 3)))


def test_metres_count_from_the_lower_left(tmp_path):
    frame = ros_map(tmp_path, np.full((3, 5), 254), origin="[-1, 2, 0]").frame
    assert frame.position((2, 0)) == (-0.95, 2.05)
    assert frame.cell_at(-1, 2) == (2, 0)
    assert frame.cell_at(-0.7, 2.29) == (0, 3)
    with pytest.raises(MapError, match=r"x from -1 to -0.5 m and y from 2 to 2.3 m"):
        frame.cell_at(-1.01, 2)


def test_yaw_turns_the_map_about_its_origin():
    frame = Frame((2, 3), 1.0, (10.0, 0.0, math.pi / 2))
    assert frame.position((0, 2)) == (8.5, 2.5)
    assert frame.cell_at(8.5, 2.5) == (0, 2)
    with pytest.raises(MapError, match="has corners at"):
        frame.cell_at(10.5, 0.5)


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"image": "gone.pgm"}, "gone.pgm: there is no such file"),
        ({"image": "[a]"}, "must be a file name"),
        ({"resolution": ""}, "needs a value for resolution"),
        ({"resolution": "0,05"}, "resolution must be a number"),
        ({"resolution": 0}, "resolution must be a number from"),
        ({"origin": "[0, 0]"}, r"\[x, y, yaw\]"),
        ({"origin": "[0, 0"}, "line 4, column 7: not valid YAML"),
        ({"free_thresh": 0.9}, "above occupied_thresh"),
        ({"mode": "fancy"}, "mode must be one of"),
        ({"cell_size": 0.05}, "finer than"),
        ({"cell_size": 25}, "larger than the map"),
        ({"cell_size": math.nan}, "cell size must be"),
    ],
)
def test_bad_ros_maps(tmp_path, changes, cause):
    with pytest.raises(MapError, match=cause):
        ros_map(tmp_path, [[254]], **changes)


@pytest.mark.parametrize(("name", "shape"), [("depot", (62, 121)), ("warehouse", (201, 121))])
def test_public_ros_maps(public_maps, name, shape):
    layout = load_map(public_maps / "ros" / f"{name}.yaml", cell_size=0.25)
    assert (layout.shape, layout.frame.cell_size) == (shape, 0.25)
    assert 0.1 < layout.walls.mean() < 0.3


@pytest.mark.parametrize("yaw", ["-nan", "nan", ".NaN"])
def test_a_yaw_that_is_not_a_number_is_read_as_none(tmp_path, yaw):
    layout = ros_map(tmp_path, [[254]], origin=f"[1, 2, {yaw}]")
    assert layout.frame.origin == (1, 2, 0)
    assert "yaw" in layout.notes[0]


def test_the_public_depots_unknown_space_is_blocked(public_maps):
    grey = np.asarray(Image.open(public_maps / "ros/depot.pgm"))
    assert np.array_equal(load_map(public_maps / "ros/depot.yaml").walls, grey <= 205)


def test_pixels_are_read_as_nav2_reads_them(tmp_path):
    # The mean of red, green and blue would block the yellow and free the pink.
    assert ros_map(tmp_path, [[(255, 255, 0), (255, 150, 255)]]).walls.tolist() == [[False, True]]
    assert ros_map(tmp_path, [[204, 203]], free_thresh=0.2).walls.tolist() == [[False, True]]
    assert ros_map(tmp_path, [[0, 1, 255]], mode="raw").walls.tolist() == [[False, True, True]]


def test_a_ros_maps_image_is_not_turned_by_its_exif(tmp_path):
    upright, exif = ros_map(tmp_path, np.where(WALLS, 0, 254)), Image.Exif()
    exif[0x0112] = 6  # a quarter turn
    Image.fromarray(~WALLS).convert("L").save(tmp_path / "turned.png", exif=exif)
    assert ros_map(tmp_path, [[0]], image="turned.png") == upright
    assert load_map(tmp_path / "turned.png").shape == (3, 2)


@pytest.mark.parametrize("shape", [(1, 1), (4, 30), (23, 19, 3)])
@pytest.mark.parametrize("side", [1, 3, 11, 27])
def test_the_quick_filters_are_scipys(shape, side):
    image, size = np.random.default_rng(0).integers(256, size=shape), (side, side, 1)[: len(shape)]
    np.testing.assert_array_equal(filters.highest_around(image, side), ndimage.maximum_filter(image, size))
    np.testing.assert_array_equal(filters.lowest_around(image, side), ndimage.minimum_filter(image, size))
