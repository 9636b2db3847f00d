"""What a MiniGrid environment shows. Images are indexed by column, row and channel, so x comes first."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gridrl.compile.columns import Fixed, row_of, size
from gridrl.compile.jit import compiled, i64, index, inlined
from gridrl.worlds.minigrid.cells import ACROSS, AGENT_TYPE, DOWN
from gridrl.worlds.minigrid.rules import Rules, State
from gridrl.worlds.minigrid.scene import Shape, place_of
from gridrl.worlds.minigrid.sight import WIDEST_IN_WORDS, Cells, look, look_in_words, put_cell

LONGEST_MISSION = 96
LETTERS = "abcdefghijklmnopqrstuvwxyz ,"


@compiled
class PartialView(NamedTuple):
    side: Fixed
    sees_through_walls: bool
    suffixes: NDArray[np.uint8]  # by mission, what follows the image; there may be nothing

    def show(self, dynamics: Rules, state: State, out: NDArray[Any], env: int) -> None:
        record, side = dynamics.envs[index(state[0])], size(self.side)
        suffix, pixels = row_of(self.suffixes, record["mission"]), 3 * side * side
        grid, first = row_of(dynamics.grids, state[0]), env * (pixels + len(suffix))
        corner, forward, right = frame_of(dynamics.shape, record, side)
        _look(grid, corner, forward, right, self.side, not self.sees_through_walls, out, first)
        put_cell(out, first + 3 * (side // 2 * side + side - 1), i64(record["carrying"]))
        for number in range(len(suffix)):
            out[index(first + pixels + number)] = suffix[index(number)]


@inlined
def frame_of(shape: Shape, env: Any, side: int) -> tuple[int, int, int]:
    """The place of the view's far left cell, and the steps in the grid that lead forward and to the right."""
    across, down = ACROSS[index(env["direction"])], DOWN[index(env["direction"])]
    forward, right = across + down * shape.stride, across * shape.stride - down
    return i64(place_of(shape, i64(env["x"]), i64(env["y"]))) + (side - 1) * forward - side // 2 * right, forward, right


@inlined
def _look(
    grid: Cells, corner: int, forward: int, right: int, side: Fixed, blocks: bool, out: Cells, first: int
) -> None:
    if len(side) > WIDEST_IN_WORDS:  # Numba knows a tuple's length, and compiles only one side
        look(grid, corner, forward, right, side, blocks, out, first)
    else:
        look_in_words(grid, corner, forward, right, side, blocks, out, first)


@compiled
class FullView(NamedTuple):
    unused: Fixed = ()

    def show(self, dynamics: Rules, state: State, out: NDArray[Any], env: int) -> None:
        grid, record, shape = row_of(dynamics.grids, state[0]), dynamics.envs[index(state[0])], dynamics.shape
        first = 3 * env * shape.width * shape.height
        for x in range(shape.width):
            for y in range(shape.height):
                put_cell(out, first + 3 * (x * shape.height + y), i64(grid[place_of(shape, x, y)]))
        agent = first + 3 * (i64(record["x"]) * shape.height + i64(record["y"]))
        out[index(agent)], out[index(agent + 1)], out[index(agent + 2)] = AGENT_TYPE, 0, record["direction"]


@compiled
class Direction(NamedTuple):
    unused: Fixed = ()

    def show(self, dynamics: Rules, state: State, out: NDArray[Any], env: int) -> None:
        out[index(env)] = dynamics.envs[index(state[0])]["direction"]


@compiled
class MissionNumber(NamedTuple):
    unused: Fixed = ()

    def show(self, dynamics: Rules, state: State, out: NDArray[Any], env: int) -> None:
        out[index(env)] = dynamics.envs[index(state[0])]["mission"]


class MissionTexts:
    """Most steps change no mission, and then get the last tuple again."""

    def __init__(self, missions: Sequence[str]) -> None:
        self._missions, self._numbers = np.array(missions, object), b""
        self._texts: tuple[str, ...] = ()

    def __call__(self, numbers: NDArray[np.uint8]) -> tuple[str, ...]:
        if (new := numbers.tobytes()) != self._numbers:
            self._numbers, self._texts = new, tuple(self._missions.take(numbers).tolist())
        return self._texts


def one_hot(missions: Sequence[str]) -> NDArray[np.uint8]:
    """By mission, each of its characters, and then zeros."""
    table = np.zeros((len(missions), LONGEST_MISSION, len(LETTERS)), np.uint8)
    for rows, mission in zip(table, missions, strict=True):
        rows[range(len(mission)), [*map(LETTERS.index, mission)]] = 1
    return table.reshape(len(missions), -1)
