"""The highest and lowest value in the square around each pixel, many times quicker than by SciPy's filters."""

from typing import Any

import numpy as np
from numpy.typing import NDArray


def highest_around(image: NDArray[Any], side: int) -> NDArray[Any]:
    return _around(np.maximum, image, side)


def lowest_around(image: NDArray[Any], side: int) -> NDArray[Any]:
    return _around(np.minimum, image, side)


def range_around(colours: NDArray[Any], side: int) -> NDArray[Any]:
    """The widest of red's, green's and blue's."""
    return highest_channel(highest_around(colours, side) - lowest_around(colours, side))


def highest_channel(colours: NDArray[Any]) -> NDArray[Any]:
    """NumPy's `max` is slow along a short last axis."""
    return np.asarray(np.maximum(np.maximum(colours[..., 0], colours[..., 1]), colours[..., 2]))


def _around(extreme: np.ufunc, image: NDArray[Any], side: int) -> NDArray[Any]:
    """`side` is odd. Each pass joins two squares, and so nearly doubles the side that is covered."""
    image, covered = np.pad(image, [(side // 2,) * 2] * 2 + [(0, 0)] * (image.ndim - 2), "edge"), 1
    while shift := min(covered, side - covered):
        image = extreme(image[shift:], image[:-shift])
        image, covered = extreme(image[:, shift:], image[:, :-shift]), covered + shift
    return image
