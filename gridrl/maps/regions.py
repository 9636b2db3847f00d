"""Finding the connected parts of a grid. `scipy.ndimage` can too, but takes longer to import than a plan to read."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from gridrl.maps.steps import ahead

_DOWN, _LEFT = 2, 3


def regions(inside: NDArray[np.bool_]) -> NDArray[np.int32]:
    """A number from 1 for each set of true cells that are joined by their sides, and 0 for the false cells.

    The last two axes are rows and columns. Any before them are floors, which are not joined.
    """
    begins = inside > ahead(inside, _LEFT)  # a run of true cells along a row
    runs = np.cumsum(begins.ravel().astype(np.intp))
    # Where a run first touches one in the row below.
    cells = np.flatnonzero(inside & ahead(inside, _DOWN) & (begins | ahead(begins, _DOWN)))
    earlier, later = runs.take(cells), runs.take(cells + inside.shape[-1])
    first = np.arange(runs[-1] + 1)  # for each run, the first that it is known to be joined to
    while len(earlier):
        np.minimum.at(first, later, earlier)
        while ((further := first.take(first)) != first).any():
            first = further
        earlier, later = first.take(earlier), first.take(later)
        apart = np.flatnonzero(earlier != later)
        earlier, later = np.minimum(earlier, later).take(apart), np.maximum(earlier, later).take(apart)
    numbers = (first == np.arange(len(first))).cumsum(dtype=np.int32) - 1
    return numbers.take(first).take(runs).reshape(inside.shape) * inside


def extents(numbers: NDArray[Any]) -> NDArray[np.intp]:
    """By each number up to a grid's highest, the top, bottom, left and right of the cells that hold it, as in a `Box`.

    0 is the background, and has no extent.
    """
    cells = np.nonzero(numbers)
    bounds, held = np.zeros((2, 2, numbers.max() + 1), np.intp), numbers[cells]
    bounds[:, 0] = max(numbers.shape)
    for (low, high), along in zip(bounds, cells, strict=True):
        np.minimum.at(low, held, along)
        np.maximum.at(high, held, along + 1)
    return bounds.reshape(4, -1).T
