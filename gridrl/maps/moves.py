"""Where each move leads on a layout. Every grid world and route judge takes its geometry from here."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from gridrl.checks import fits_in_memory, one_of
from gridrl.maps.layout import Layout

# Up, right, down, left; then up-right, down-right, down-left, up-left.
OFFSETS = np.array([(-1, 0), (0, 1), (1, 0), (0, -1), (-1, 1), (1, 1), (1, -1), (-1, -1)])
LENGTHS = np.hypot(*OFFSETS.T)
_PEAK_BYTES_PER_MOVE = 64


class Moves(NamedTuple):
    """Arrays of shape `(cells, moves)`."""

    successor: NDArray[np.int32]  # the state reached, which is the same state if the move fails
    collides: NDArray[np.bool_]  # it fails on a wall, a corner or a one-way cell, and not on the map's edge

    def graph(self) -> csr_array:
        """The moves that succeed, as a sparse matrix of their lengths."""
        cells = len(self.successor)
        origin, action = np.nonzero(self.successor != np.arange(cells)[:, None])
        ends = origin.astype(np.int32), self.successor[origin, action]
        return csr_array((LENGTHS[action], ends), shape=(cells, cells))


def moves_on(layout: Layout, moves: int = 4) -> Moves:
    """The 4 straight moves, or those and the 4 diagonals.

    A diagonal is open only if both pairs of straight moves to the same cell are, so it cuts no corner
    and never runs against a one-way cell.
    """
    moves = one_of("moves", moves, (4, 8))
    rows, columns = layout.shape
    fits_in_memory("this map's moves", rows * columns * moves * _PEAK_BYTES_PER_MOVE, "use a coarser map")
    free, everywhere = ~layout.walls, np.ones(layout.shape, bool)
    opens = [free & _ahead(free, action) & (layout.exits >> action & 1 == 1) for action in range(4)]
    for first in range(moves - 4):
        second = (first + 1) % 4
        opens.append(opens[first] & _ahead(opens[second], first) & opens[second] & _ahead(opens[first], second))
    is_open = np.stack(opens, axis=-1).reshape(-1, moves)
    on_map = np.stack([_ahead(everywhere, action) for action in range(moves)], axis=-1).reshape(-1, moves)
    strides = (OFFSETS[:moves] @ (columns, 1)).astype(np.int32)
    return Moves(np.arange(free.size, dtype=np.int32)[:, None] + is_open * strides, on_map & ~is_open)


def _ahead(grid: NDArray[np.bool_], action: int) -> NDArray[np.bool_]:
    """For each cell, `grid`'s value one move away; false beyond the edge."""
    rows, columns = grid.shape
    padded = np.zeros((rows + 2, columns + 2), bool)
    padded[1:-1, 1:-1] = grid
    down, right = OFFSETS[action] + 1
    return padded[down : down + rows, right : right + columns]
