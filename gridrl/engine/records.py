"""How training's state is kept, besides the tables and the parts' own arrays."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import DTypeLike, NDArray

NEVER = 2**62
_CACHE_LINE = 64
_STAGGER = 72  # columns a power of two apart would compete for the same cache sets

# Of each run. `length` and `total_return` are sums over its finished episodes, and `reward` over all of its steps.
TOTALS = {"steps": "i8", "episodes": "i8", "length": "i8", "total_return": "f8", "reward": "f8"}
# A run's totals as they stood at one point of its learning curve. One that was never written has no steps.
CURVE_POINT = np.dtype(list(TOTALS.items()), align=True)


class Curves(NamedTuple):
    points: NDArray[Any]  # (runs, points)
    by_episode: bool
    shift: int  # each point covers 2 ** shift steps or episodes


class Columns(dict[str, NDArray[Any]]):
    """Named arrays of zeros. Those of one type are rows of one array, since each array slows a kernel's compiling.

    Attributes:
        arrays, places: those arrays, and for each column, its array's name, its row and its type. Names begin `owner.`.
    """

    def __init__(self, owner: str, dtypes: Mapping[str, DTypeLike], length: int) -> None:
        names_of: dict[np.dtype[Any], list[str]] = {}
        for name, dtype in dtypes.items():
            names_of.setdefault(np.dtype(dtype), []).append(name)
        self.arrays, self.places = {}, {}
        for dtype, names in names_of.items():
            rows = self.arrays[array := f"{owner}.{dtype.char}"] = np.zeros((len(names), length + _STAGGER), dtype)
            for row, name in enumerate(names):
                self[name], self.places[f"{owner}.{name}"] = rows[row, :length], (array, row, dtype)


def aligned_zeros(count: int, dtype: DTypeLike) -> NDArray[Any]:
    size = count * np.dtype(dtype).itemsize
    raw = np.zeros(size + _CACHE_LINE, np.uint8)
    skip = -raw.ctypes.data % _CACHE_LINE
    return raw[skip : skip + size].view(dtype)
