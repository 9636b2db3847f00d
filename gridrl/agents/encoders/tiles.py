"""Tile coding: several coarse grids over the same observations, each offset from the last (Sutton and Barto, 9.5)."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from gymnasium import spaces
from numpy.typing import ArrayLike, NDArray

from gridrl.agents.encoders.discretiser import Binning, Discretiser, per_dimension
from gridrl.checks import whole_number
from gridrl.compile.columns import Fixed, fixed, size
from gridrl.compile.jit import compiled
from gridrl.errors import GridrlError, TooLargeError

_MOST_TILINGS = 64


@compiled
class Tiles(NamedTuple):
    """A state is a cell of the finest grid that the tilings make, with `bits` bits for each dimension."""

    tilings: Fixed
    strides: tuple[int, ...]  # between neighbouring tiles, by dimension
    rows_per_tiling: int
    bits: int

    def tile(self, state: int, tiling: int) -> int:
        row, count = tiling * self.rows_per_tiling, size(self.tilings)
        for dimension in range(len(self.strides)):
            cell = (state >> self.bits * dimension) & ((1 << self.bits) - 1)
            # Offsets of 1, 3, 5... cells keep the tilings off the diagonal (Miller and Glanz 1996).
            row += (cell + tiling * (2 * dimension + 1) % count) // count * self.strides[dimension]
        return np.minimum(row, count * self.rows_per_tiling - 1)  # not every number is a cell


class TileCoder(Discretiser):
    """Tiles for a Box observation. A state's value is the sum of one weight from each tiling, which share `alpha`.

    Args:
        tilings: how many offset grids, up to 64.
        tiles: how many tiles span the range, for all dimensions or for each.
        low, high: the range, for each dimension. Where they are None, the space's bounds serve, or if it has none,
            the range of a built-in world's default bins.
        actions: for a real-valued action, how many evenly spaced levels, or the levels themselves.

    Examples:
        >>> tiles = gridrl.TileCoder(tilings=8, tiles=8)
        >>> gridrl.train(gridrl.MountainCar(), gridrl.Sarsa(0.5), discretiser=tiles, steps=100).q.shape
        (1, 648, 3)
    """

    def __init__(
        self,
        tilings: int = 8,
        tiles: int | Sequence[int] = 8,
        low: Sequence[float | None] | None = None,
        high: Sequence[float | None] | None = None,
        *,
        actions: int | Sequence[float] = 5,
    ) -> None:
        self.tilings = whole_number("tilings", tilings, 1, _MOST_TILINGS)
        several = isinstance(tiles, Sequence | np.ndarray)
        cells = [self.tilings * whole_number("tiles", each) for each in (tiles if several else [tiles])]  # type: ignore[union-attr]
        super().__init__(cells if several else cells[0], low, high, actions=actions)

    def fit(
        self, observations: spaces.Space[Any], actions: spaces.Space[Any], usual: Discretiser | None = None
    ) -> Binning:
        per_dimension("tiles", self.bins, math.prod(observations.shape or ()))
        finest = super().fit(observations, actions, usual)
        return Tiling(finest.edges, finest.levels, self.tilings)


class Tiling(Binning):
    """A `TileCoder` fitted to its spaces. Its bins are the cells that all the tilings together cut the range into."""

    def __init__(self, edges: Sequence[ArrayLike], levels: ArrayLike, tilings: int) -> None:
        super().__init__(edges, levels)
        self.tilings = whole_number("tilings", tilings, 1, _MOST_TILINGS)
        if any(cells % tilings for cells in self.shape):
            raise GridrlError(f"{self.shape} cells can't be cut into {tilings} tilings")
        across = [cells // tilings + 1 for cells in self.shape]  # an offset tiling needs one more
        bits, dimensions = (max(self.shape) - 1).bit_length(), range(len(across))
        if bits * len(across) > 62:
            raise TooLargeError(f"{' x '.join(map(str, across))} tiles in each tiling are too many; use fewer")
        self.strides = tuple(1 << bits * dimension for dimension in dimensions)
        self.states, self.rows = 1 << bits * len(across), tilings * math.prod(across)
        strides = tuple(math.prod(across[dimension + 1 :]) for dimension in dimensions)
        self.tiles = Tiles(fixed(tilings), strides, math.prod(across), bits)

    @property
    def arguments(self) -> dict[str, Any]:
        return super().arguments | {"tilings": self.tilings}

    def values_of(self, q: NDArray[np.float32], tables: Any, states: NDArray[np.intp]) -> NDArray[np.float32]:
        rows: Any = [self.tiles.tile(states, tiling) for tiling in range(self.tilings)]
        return np.sum([q[tables, row] for row in rows], axis=0)
