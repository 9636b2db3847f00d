"""One environment as kernels see it, and the ways in which families put things in it.

Cells are `(x, y)`, with x rightwards and y downwards. The order of the draws is MiniGrid's, and must not change.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gridrl.compile.jit import i64, index, inlined
from gridrl.errors import GridrlError
from gridrl.worlds.minigrid import pcg64
from gridrl.worlds.minigrid.cells import ALPHABETICAL, EMPTY, WALL
from gridrl.worlds.minigrid.pcg64 import integer

# `target_x` and `target_y` are a cell that the task is about, and `mission` is a position in the family's list.
_NUMBERS = [("steps", np.int32), *((name, np.int16) for name in ("x", "y", "target_x", "target_y"))]
RECORD = np.dtype(
    [*pcg64.FIELDS, *_NUMBERS, *((name, np.uint8) for name in ("direction", "carrying", "mission"))], True
)
NOWHERE = -9  # the agent's x until it is placed
SETTINGS = 6
_MOST_TRIES = 10**6


class Shape(NamedTuple):
    """A grid is flat, with a margin of walls as wide as the view is long. Its rows share one margin between them."""

    width: int
    height: int
    stride: int
    origin: int  # where (0, 0) is
    settings: tuple[int, ...]  # the family's own


class Scene(NamedTuple):
    grid: NDArray[np.uint8]
    env: Any  # a `RECORD`
    notes: NDArray[np.int64]  # for the family's own use; the x and y of each obstacle that moves
    shape: Shape


@inlined
def place_of(shape: Shape, x: int, y: int) -> np.uint64:
    return index(shape.origin + y * shape.stride + x)


@inlined
def at(scene: Scene, x: int, y: int) -> int:
    return i64(scene.grid[place_of(scene.shape, x, y)])


@inlined
def put(scene: Scene, x: int, y: int, cell: int) -> None:
    scene.grid[place_of(scene.shape, x, y)] = cell


@inlined
def line(scene: Scene, x: int, y: int, length: int, is_column: bool, cell: int) -> None:
    place, stride = place_of(scene.shape, x, y), index(scene.shape.stride if is_column else 1)
    for _ in range(length):
        scene.grid[place] = cell
        place += stride


@inlined
def wall_round(scene: Scene, x: int, y: int, width: int, height: int) -> None:
    """The rectangle includes its walls."""
    for far in range(2):
        line(scene, x, y + far * (height - 1), width, False, WALL)
        line(scene, x + far * (width - 1), y, height, True, WALL)


@inlined
def any_colour(scene: Scene) -> int:
    return ALPHABETICAL[integer(scene.env, 0, 6)]


@inlined
def free_cell(scene: Scene, x: int, y: int, width: int, height: int, clearance: int, tries: int) -> tuple[int, int]:
    """An empty cell of the rectangle, over `clearance` steps from the agent; or `NOWHERE`, after so many tries."""
    env, shape = scene.env, scene.shape
    left, top = max(x, 0), max(y, 0)
    right, bottom = min(left + width, shape.width), min(top + height, shape.height)
    for _ in range(tries):
        column = integer(env, left, right)
        row = integer(env, top, bottom)
        if (at(scene, column, row) == EMPTY) & (abs(column - env["x"]) + abs(row - env["y"]) > clearance):
            return column, row
    return NOWHERE, NOWHERE


@inlined
def scatter(scene: Scene, cell: int, x: int, y: int, width: int, height: int, clearance: int) -> tuple[int, int]:
    column, row = free_cell(scene, x, y, width, height, clearance, _MOST_TRIES)
    if column == NOWHERE:
        raise GridrlError("there is no room for all of the objects; use fewer, or a larger size")
    put(scene, column, row, cell)
    return column, row


@inlined
def scatter_agent(scene: Scene, x: int, y: int, width: int, height: int) -> None:
    env = scene.env
    env["x"] = NOWHERE
    env["x"], env["y"] = scatter(scene, EMPTY, x, y, width, height, 0)
    env["direction"] = integer(env, 0, 4)


@inlined
def put_agent(scene: Scene, x: int, y: int, direction: int) -> None:
    scene.env["x"], scene.env["y"], scene.env["direction"] = x, y, direction
