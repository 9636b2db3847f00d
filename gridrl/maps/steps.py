"""Which steps between neighbouring cells are open."""

import numpy as np
from numpy.typing import NDArray

# By the change of row and column, in the order of the actions.
HEADINGS = {(-1, 0): "up", (0, 1): "right", (1, 0): "down", (0, -1): "left"}
HEADINGS |= {(-1, 1): "up-right", (1, 1): "down-right", (1, -1): "down-left", (-1, -1): "up-left"}
OFFSETS = np.array(list(HEADINGS))
LENGTHS = np.hypot(*OFFSETS.T)


def open_moves(walls: NDArray[np.bool_], exits: NDArray[np.uint8], moves: int) -> list[NDArray[np.bool_]]:
    """By action, the cells from which it succeeds, on floors of shape `(..., rows, columns)`.

    A diagonal is open only if both pairs of straight moves to the same cell are, so it cuts no corner
    and never runs against a one-way cell.
    """
    free = ~walls
    opens = [free & ahead(free, action) & (exits & 1 << action != 0) for action in range(4)]
    for first in range(moves - 4):
        second = (first + 1) % 4
        opens.append(opens[first] & ahead(opens[second], first) & opens[second] & ahead(opens[first], second))
    return opens


def successors(
    walls: NDArray[np.bool_], exits: NDArray[np.uint8], moves: int
) -> tuple[NDArray[np.int32], NDArray[np.bool_]]:
    """`Moves.successor` and `.collides`, as `(..., cells, moves)`, for floors of shape `(..., rows, columns)`."""
    *floors, rows, columns = walls.shape
    everywhere, cells = np.ones((rows, columns), bool), np.arange(rows * columns, dtype=np.int32).reshape(rows, columns)
    successor, collides = (np.empty((*walls.shape, moves), dtype) for dtype in (np.int32, bool))
    for action, is_open in enumerate(open_moves(walls, exits, moves)):  # NumPy is slow along a short last axis
        successor[..., action] = cells + is_open * np.int32(OFFSETS[action] @ (columns, 1))
        collides[..., action] = ahead(everywhere, action) > is_open
    return successor.reshape(*floors, -1, moves), collides.reshape(*floors, -1, moves)


def ahead(grid: NDArray[np.bool_], action: int) -> NDArray[np.bool_]:
    """For each cell, `grid`'s value one move away; false beyond the edge."""
    down, right = OFFSETS[action].tolist()
    cells, shift = grid.ravel(), down * grid.shape[-1] + right  # NumPy is slow over many short rows
    moved = np.concatenate([cells[shift:], cells[:shift]]).reshape(grid.shape)
    if down:
        moved[..., -(down > 0), :] = False
    if right:
        moved[..., -(right > 0)] = False
    return moved
