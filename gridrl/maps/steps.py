"""Which steps between neighbouring cells are open."""

import numpy as np
from numpy.typing import NDArray

# By the change of row and column, in the order of the actions.
HEADINGS = {(-1, 0): "up", (0, 1): "right", (1, 0): "down", (0, -1): "left"}
HEADINGS |= {(-1, 1): "up-right", (1, 1): "down-right", (1, -1): "down-left", (-1, -1): "up-left"}
OFFSETS = np.array(list(HEADINGS))
LENGTHS = np.hypot(*OFFSETS.T)


def successors(
    walls: NDArray[np.bool_], exits: NDArray[np.uint8], moves: int
) -> tuple[NDArray[np.int32], NDArray[np.bool_]]:
    """`Moves.successor` and `.collides`, as `(..., cells, moves)`, for floors of shape `(..., rows, columns)`.

    A diagonal is open only if both pairs of straight moves to the same cell are, so it cuts no corner
    and never runs against a one-way cell.
    """
    *floors, rows, columns = walls.shape
    free, everywhere = ~walls, np.ones((rows, columns), bool)
    opens = [free & ahead(free, action) & (exits >> action & 1 == 1) for action in range(4)]
    for first in range(moves - 4):
        second = (first + 1) % 4
        opens.append(opens[first] & ahead(opens[second], first) & opens[second] & ahead(opens[first], second))
    is_open = np.stack(opens, axis=-1).reshape(*floors, -1, moves)
    on_map = np.stack([ahead(everywhere, action) for action in range(moves)], axis=-1).reshape(-1, moves)
    successor = is_open * (OFFSETS[:moves] @ (columns, 1)).astype(np.int32)
    successor += np.arange(rows * columns, dtype=np.int32)[:, None]
    return successor, on_map & ~is_open


def ahead(grid: NDArray[np.bool_], action: int) -> NDArray[np.bool_]:
    """For each cell, `grid`'s value one move away; false beyond the edge."""
    *floors, rows, columns = grid.shape
    padded = np.zeros((*floors, rows + 2, columns + 2), bool)
    padded[..., 1:-1, 1:-1] = grid
    down, right = OFFSETS[action] + 1
    return padded[..., down : down + rows, right : right + columns]
