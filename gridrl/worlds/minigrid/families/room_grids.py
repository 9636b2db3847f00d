"""The families made of square rooms that share their walls. Rooms are `(column, row)`, and sides are directions.

The first setting is a room's side less one, which is the distance between walls. The notes begin with two for each
room: how far along its east wall a door would go, and how far along its south wall.
"""

from collections.abc import Sequence
from typing import Any

from gridrl.checks import whole_number
from gridrl.compile.jit import inlined, kernel
from gridrl.errors import GridrlError
from gridrl.worlds.minigrid.cells import (
    ACROSS,
    ALPHABETICAL,
    BALL,
    BLUE,
    BOX,
    CLOSED_DOOR,
    COLOURS,
    DOWN,
    EAST,
    EMPTY,
    GREEN,
    KEY,
    KEY_BOX,
    LOCKED_DOOR,
    SOUTH,
    WALL,
    WEST,
)
from gridrl.worlds.minigrid.family import Family, flag
from gridrl.worlds.minigrid.pcg64 import integer
from gridrl.worlds.minigrid.rules import OPEN
from gridrl.worlds.minigrid.scene import Scene, any_colour, at, line, put, put_agent, scatter, scatter_agent, wall_round

Room = tuple[int, int]

_COLUMNS = 3  # in the notes, whatever the grid has
_MAZE_COLOURS = 2 * _COLUMNS * 3  # where in the notes they begin


def _rooms(lay_out: Any, columns: int, rows: int, size: int, settings: Sequence[int], **family: Any) -> Family:
    width, height, notes = (size - 1) * columns + 1, (size - 1) * rows + 1, max(2 * _COLUMNS * rows, _MAZE_COLOURS + 6)
    return Family(lay_out, width, height, settings=(size - 1, *settings), notes=notes, **family)


def _picking_up(name: str, kind: int) -> dict[str, Any]:
    return {"missions": [f"pick up the {colour} {name}" for colour in COLOURS], "wanted": range(kind, kind + 6)}


@inlined
def _build_rooms(scene: Scene) -> None:
    """The agent waits in the middle, which keeps objects away from there."""
    pitch = scene.shape.settings[0]
    columns, rows = scene.shape.width // pitch, scene.shape.height // pitch
    for row in range(rows):
        for column in range(columns):
            wall_round(scene, column * pitch, row * pitch, pitch + 1, pitch + 1)
            for side in range(2):
                if column + ACROSS[side] < columns and row + DOWN[side] < rows:
                    scene.notes[2 * (row * _COLUMNS + column) + side] = integer(scene.env, 1, pitch)
    put_agent(scene, columns // 2 * pitch + (pitch + 1) // 2, rows // 2 * pitch + (pitch + 1) // 2, EAST)


@inlined
def _doorway(scene: Scene, column: int, row: int, side: int) -> tuple[int, int]:
    pitch = scene.shape.settings[0]
    if side >= WEST:
        column, row, side = column + ACROSS[side], row + DOWN[side], side - 2
    along = scene.notes[2 * (row * _COLUMNS + column) + side]
    return column * pitch + (pitch if side == EAST else along), row * pitch + (along if side == EAST else pitch)


@inlined
def _add_door(scene: Scene, column: int, row: int, side: int, door: int, blocker: int) -> None:
    """Any blocker goes on this room's side of it, over whatever is there."""
    x, y = _doorway(scene, column, row, side)
    put(scene, x, y, door)
    if blocker != EMPTY:
        put(scene, x - ACROSS[side], y - DOWN[side], blocker)


@inlined
def _add_object(scene: Scene, column: int, row: int, cell: int) -> None:
    pitch = scene.shape.settings[0]
    scatter(scene, cell, column * pitch, row * pitch, pitch + 1, pitch + 1, 1)


@inlined
def _add_agent(scene: Scene, column: int, row: int) -> None:
    env, pitch, ahead = scene.env, scene.shape.settings[0], BALL
    while ahead != EMPTY and ahead != WALL:
        scatter_agent(scene, column * pitch, row * pitch, pitch + 1, pitch + 1)
        ahead = at(scene, env["x"] + ACROSS[env["direction"]], env["y"] + DOWN[env["direction"]])


def unlock() -> Family:
    return _rooms(_unlock, 2, 1, 6, (False, False), max_steps=288, missions=["open the door"], ending=OPEN)


def unlock_pickup() -> Family:
    return _rooms(_unlock, 2, 1, 6, (True, False), max_steps=288, **_picking_up("box", BOX))


def blocked_unlock_pickup() -> Family:
    return _rooms(_unlock, 2, 1, 6, (True, True), max_steps=576, **_picking_up("box", BOX))


@kernel
def _unlock(scene: Scene) -> None:
    _, has_box, blocked = scene.shape.settings[:3]
    _build_rooms(scene)
    if has_box:
        scene.env["mission"] = colour = any_colour(scene)
        _add_object(scene, 1, 0, BOX + colour)
    colour = any_colour(scene)
    _add_door(scene, 0, 0, EAST, LOCKED_DOOR + colour, BALL + any_colour(scene) if blocked else EMPTY)
    _add_object(scene, 0, 0, KEY + colour)
    _add_agent(scene, 0, 0)


def key_corridor(num_rows: int = 3, room_size: int = 6) -> Family:
    rows, size = whole_number("num_rows", num_rows, 1, 16), whole_number("room_size", room_size, 3, 16)
    return _rooms(_key_corridor, 3, rows, size, (), max_steps=30 * size**2, **_picking_up("ball", BALL))


@kernel
def _key_corridor(scene: Scene) -> None:
    env, pitch = scene.env, scene.shape.settings[0]
    rows = scene.shape.height // pitch
    _build_rooms(scene)
    for row in range(1, rows):
        line(scene, pitch + 1, row * pitch, pitch - 1, False, EMPTY)
    locked, lock = integer(env, 0, rows), any_colour(scene)
    _add_door(scene, 2, locked, WEST, LOCKED_DOOR + lock, EMPTY)
    env["mission"] = colour = any_colour(scene)
    _add_object(scene, 2, locked, BALL + colour)
    _add_object(scene, 0, integer(env, 0, rows), KEY + lock)
    _add_agent(scene, 1, rows // 2)
    connected = False
    while not connected:
        column, row, side = integer(env, 0, 3), integer(env, 0, rows), integer(env, 0, 4)
        beyond = column + ACROSS[side], row + DOWN[side]
        if 0 <= beyond[0] < 3 and 0 <= beyond[1] < rows and (2, locked) != (column, row) and (2, locked) != beyond:
            x, y = _doorway(scene, column, row, side)
            if at(scene, x, y) == WALL:
                put(scene, x, y, CLOSED_DOOR + any_colour(scene))
                connected = _all_reach_the_corridor(scene, rows)


@inlined
def _all_reach_the_corridor(scene: Scene, rows: int) -> bool:
    """Each run of side rooms that open into one another needs a door to the middle column."""
    for column in range(0, 3, 2):
        reaches = False
        for row in range(rows):
            reaches |= at(scene, *_doorway(scene, column, row, column)) != WALL  # east from 0, and west from 2
            if row == rows - 1 or at(scene, *_doorway(scene, column, row, SOUTH)) == WALL:
                if not reaches:
                    return False
                reaches = False
    return True


def _maze(lay_out: Any, rooms: Room, visited: int, key_in_box: Any, blocked: Any, *settings: int) -> Family:
    key, blocker = (
        KEY_BOX if flag("key_in_box", key_in_box) else KEY,
        BALL + GREEN if flag("blocked", blocked) else EMPTY,
    )
    task: dict[str, Any] = {"max_steps": 144 * visited, "missions": ["pick up the blue ball"], "wanted": [BALL + BLUE]}
    return _rooms(lay_out, *rooms, 6, (key, blocker, *settings), **task)


def obstructed_pair(key_in_box: bool = True, blocked: bool = True) -> Family:
    return _maze(_obstructed_pair, (2, 1), 2, key_in_box, blocked)


def obstructed_maze(
    agent_room: Room = (1, 1),
    key_in_box: bool = True,
    blocked: bool = True,
    num_quarters: int = 4,
    num_rooms_visited: int = 25,
    keys_last: bool = False,
) -> Family:
    """Without `keys_last`, which is v1, a blocker can land on a key and leave no solution."""
    if not isinstance(agent_room, Sequence) or len(agent_room) != 2:
        raise GridrlError(f"agent_room must be (column, row), not {agent_room!r}")
    column, row = (whole_number("agent_room", each, 0, 2) for each in agent_room)
    visited, quarters = (
        whole_number("num_rooms_visited", num_rooms_visited, 1, 10**6),
        whole_number("num_quarters", num_quarters, 1, 4),
    )
    return _maze(
        _obstructed_maze, (3, 3), visited, key_in_box, blocked, 3 * row + column, quarters, flag("keys_last", keys_last)
    )


@inlined
def _draw_colours(scene: Scene) -> None:
    """All six, without replacement, into the notes."""
    used = 0
    for number in range(6):
        choice, skipped = 0, integer(scene.env, 0, 6 - number)
        while skipped or used >> choice & 1:
            skipped, choice = skipped - (not used >> choice & 1), choice + 1
        scene.notes[_MAZE_COLOURS + number], used = ALPHABETICAL[choice], used | 1 << choice


@kernel
def _obstructed_pair(scene: Scene) -> None:
    _, key, blocker = scene.shape.settings[:3]
    _build_rooms(scene)
    _draw_colours(scene)
    colour = scene.notes[_MAZE_COLOURS]
    _add_door(scene, 0, 0, EAST, LOCKED_DOOR + colour, blocker)
    _add_object(scene, 0, 0, key + colour)
    _add_object(scene, 1, 0, BALL + BLUE)
    _add_agent(scene, 0, 0)


@kernel
def _obstructed_maze(scene: Scene) -> None:
    _, key, blocker, agent_room, quarters, keys_last = scene.shape.settings
    _build_rooms(scene)
    _draw_colours(scene)
    for quarter in range(quarters):
        column, row = 1 + ACROSS[quarter], 1 + DOWN[quarter]
        _add_door(scene, 1, 1, quarter, CLOSED_DOOR + scene.notes[_MAZE_COLOURS + quarter], EMPTY)
        for job in range(4):  # a door and a key, for the side before the quarter's and for the side after
            is_key, after = (job // 2, job % 2) if keys_last else (job % 2, job // 2)
            side = quarter + 2 * after - 1
            colour = scene.notes[_MAZE_COLOURS + side % 6]
            if is_key:
                _add_object(scene, column, row, key + colour)
            else:
                _add_door(scene, column, row, side % 4, LOCKED_DOOR + colour, blocker)
    corner = integer(scene.env, 0, quarters)
    _add_object(scene, 2 if corner < 2 else 0, 2 if 0 < corner < 3 else 0, BALL + BLUE)
    _add_agent(scene, agent_room % 3, agent_room // 3)
