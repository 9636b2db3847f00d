"""The families whose task is to reach the green square."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from gridrl.checks import whole_number
from gridrl.compile.jit import inlined, kernel
from gridrl.errors import GridrlError
from gridrl.worlds.minigrid.cells import BALL, BLUE, EAST, EMPTY, GOAL, KEY, LAVA, LOCKED_DOOR, WALL, YELLOW
from gridrl.worlds.minigrid.family import Family, obstacle, odd_side, side
from gridrl.worlds.minigrid.pcg64 import integer, shuffle
from gridrl.worlds.minigrid.rules import DODGE
from gridrl.worlds.minigrid.scene import NOWHERE, Scene, line, put, put_agent, scatter, scatter_agent, wall_round

_TO_THE_GOAL = ("get to the green goal square",)
_PAST = {LAVA: (f"avoid the lava and {_TO_THE_GOAL[0]}",), WALL: (f"find the opening and {_TO_THE_GOAL[0]}",)}


@inlined
def _room_with_goal(scene: Scene) -> int:
    """Returns its side."""
    size = scene.shape.width
    wall_round(scene, 0, 0, size, size)
    put(scene, size - 2, size - 2, GOAL)
    return size


def _start(position: Any, direction: Any, width: int, height: int) -> tuple[int, int, int]:
    if position is None:
        return NOWHERE, NOWHERE, EAST
    if not isinstance(position, Sequence | np.ndarray) or len(position) != 2:
        raise GridrlError(f"agent_start_pos must be (x, y), or None for a random one, not {position!r}")
    x = whole_number("agent_start_pos's x", position[0], 1, width - 2)
    y = whole_number("agent_start_pos's y", position[1], 1, height - 2)
    return x, y, whole_number("agent_start_dir", direction, 0, 3)


@inlined
def _start_agent(scene: Scene) -> None:
    x, y, direction = scene.shape.settings[:3]
    if x == NOWHERE:
        scatter_agent(scene, 0, 0, scene.shape.width, scene.shape.height)
    else:
        put_agent(scene, x, y, direction)


def empty(size: int = 8, agent_start_pos: Any = (1, 1), agent_start_dir: int = 0) -> Family:
    size = side("size", size, 4)
    start = _start(agent_start_pos, agent_start_dir, size, size)
    return Family(_open_room, size, size, 4 * size**2, _TO_THE_GOAL, start, sees_through_walls=True)


def dynamic_obstacles(
    size: int = 8, agent_start_pos: Any = (1, 1), agent_start_dir: int = 0, n_obstacles: int = 4
) -> Family:
    room, asked = empty(size, agent_start_pos, agent_start_dir), whole_number("n_obstacles", n_obstacles, 0)
    return room._replace(notes=2 * (asked if asked <= room.width / 2 + 1 else room.width // 2), ending=DODGE)


@kernel
def _open_room(scene: Scene) -> None:
    size, notes = _room_with_goal(scene), scene.notes
    _start_agent(scene)
    for note in range(0, len(notes), 2):
        notes[note], notes[note + 1] = scatter(scene, BALL + BLUE, 0, 0, size, size, 0)


def dist_shift(
    width: int = 9, height: int = 7, agent_start_pos: Any = (1, 1), agent_start_dir: int = 0, strip2_row: int = 2
) -> Family:
    width, height = side("width", width, 6), side("height", height, 4)
    start, row = (
        _start(agent_start_pos, agent_start_dir, width, height),
        whole_number("strip2_row", strip2_row, 1, height - 2),
    )
    return Family(_dist_shift, width, height, 4 * width * height, _TO_THE_GOAL, (*start, row), sees_through_walls=True)


@kernel
def _dist_shift(scene: Scene) -> None:
    width = scene.shape.width
    wall_round(scene, 0, 0, width, scene.shape.height)
    put(scene, width - 2, 1, GOAL)
    line(scene, 3, 1, width - 6, False, LAVA)
    line(scene, 3, scene.shape.settings[3], width - 6, False, LAVA)
    _start_agent(scene)


def door_key(size: int = 8) -> Family:
    size = side("size", size, 5)
    return Family(_door_key, size, size, 10 * size**2, ["use the key to open the door and then get to the goal"])


@kernel
def _door_key(scene: Scene) -> None:
    size = _room_with_goal(scene)
    wall = integer(scene.env, 2, size - 2)
    line(scene, wall, 0, size, True, WALL)
    scatter_agent(scene, 0, 0, wall, size)
    put(scene, wall, integer(scene.env, 1, size - 2), LOCKED_DOOR + YELLOW)
    scatter(scene, KEY + YELLOW, 0, 0, wall, size, 0)


def four_rooms() -> Family:
    return Family(_four_rooms, 19, 19, 100, ["reach the goal"])


@kernel
def _four_rooms(scene: Scene) -> None:
    for room in range(4):
        wall_round(scene, room % 2 * 9, room // 2 * 9, 10, 10)
    for gap in range(4):  # the top one, the left, the right and the bottom
        along = integer(scene.env, 1, 9) + gap // 2 * 9
        put(scene, along if 0 < gap < 3 else 9, 9 if 0 < gap < 3 else along, EMPTY)
    scatter_agent(scene, 0, 0, 19, 19)
    scatter(scene, GOAL, 0, 0, 19, 19, 0)


def lava_gap(size: int, obstacle_type: Any = "lava") -> Family:
    size, cell = side("size", size, 5), obstacle(obstacle_type)
    return Family(_lava_gap, size, size, 4 * size**2, _PAST[cell], [cell])


@kernel
def _lava_gap(scene: Scene) -> None:
    size = _room_with_goal(scene)
    put_agent(scene, 1, 1, EAST)
    x = integer(scene.env, 2, size - 2)
    line(scene, x, 1, size - 2, True, scene.shape.settings[0])
    put(scene, x, integer(scene.env, 1, size - 1), EMPTY)


def crossing(size: int = 9, num_crossings: int = 1, obstacle_type: Any = "lava") -> Family:
    size, cell = odd_side(size, 5), obstacle(obstacle_type)
    rivers = whole_number("num_crossings", num_crossings, 0, size - 3)
    return Family(_crossing, size, size, 4 * size**2, _PAST[cell], [cell, rivers], notes=size - 3 + rivers)


@kernel
def _crossing(scene: Scene) -> None:
    """A river is its x, or minus its y. The notes list every one that there could be, and then the way through."""
    size, notes, (cell, count) = _room_with_goal(scene), scene.notes, scene.shape.settings[:2]
    put_agent(scene, 1, 1, EAST)
    possible, columns = size - 3, 0
    for number in range(possible // 2):
        notes[number], notes[possible // 2 + number] = 2 + 2 * number, -2 - 2 * number
    shuffle(scene.env, notes, 0, possible)
    for number in range(count):
        river = notes[number]
        line(scene, max(river, 1), max(-river, 1), size - 2, river > 0, cell)
        columns += river > 0
    for number in range(count):
        notes[possible + number] = number < columns
    shuffle(scene.env, notes, possible, count)
    left = top = 0
    for number in range(count):
        right = bottom = size - 1
        for other in range(count):
            river = notes[other]
            right = river if left < river < right else right
            bottom = -river if top < -river < bottom else bottom
        if notes[possible + number]:
            put(scene, right, integer(scene.env, top + 1, bottom), EMPTY)
            left = right
        else:
            put(scene, integer(scene.env, left + 1, right), bottom, EMPTY)
            top = bottom
