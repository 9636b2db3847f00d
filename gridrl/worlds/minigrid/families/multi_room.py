"""MultiRoom: a chain of rooms, with a closed door between each and the next."""

from gridrl.checks import whole_number
from gridrl.compile.jit import inlined, kernel
from gridrl.errors import GridrlError
from gridrl.worlds.minigrid.cells import ALPHABETICAL, CLOSED_DOOR, EAST, GOAL, NORTH, SOUTH, WEST
from gridrl.worlds.minigrid.family import Family, side
from gridrl.worlds.minigrid.pcg64 import integer
from gridrl.worlds.minigrid.scene import Scene, put, scatter, scatter_agent, wall_round

_NOTES = 6  # for each room: x, y, width, height, and the x and y of the door into it
_TRIES_AT_A_ROOM, _MOST_CHAINS = 8, 10**6


def multi_room(minNumRooms: int, maxNumRooms: int, maxRoomSize: int = 10, width: int = 25, height: int = 25) -> Family:
    width, height = side("width", width, 6), side("height", height, 6)
    fewest = whole_number("minNumRooms", minNumRooms, 1, width * height // 9)
    most = whole_number("maxNumRooms", maxNumRooms, fewest, width * height // 9)
    settings = fewest, most, side("maxRoomSize", maxRoomSize, 4)
    mission = "traverse the rooms to get to the goal"
    return Family(_multi_room, width, height, 20 * most, [mission], settings, notes=_NOTES * most)


@kernel
def _multi_room(scene: Scene) -> None:
    env, (fewest, most, _) = scene.env, scene.shape.settings[:3]
    rooms, chains = integer(env, fewest, most + 1), 0
    while not _chain(scene, rooms):
        chains += 1
        if chains == _MOST_CHAINS:
            raise GridrlError("a million tries made no chain of so many rooms; use fewer, or a larger width and height")
    colour = 6
    for room in range(rooms):
        x, y, width, height = _room(scene, room)
        wall_round(scene, x, y, width, height)
        if room:
            drawn = integer(env, 0, 5 if room > 1 else 6)
            colour = drawn + (drawn >= colour)  # any but the last door's
            door = _NOTES * room + 4
            put(scene, scene.notes[door], scene.notes[door + 1], CLOSED_DOOR + ALPHABETICAL[colour])
    scatter_agent(scene, *_room(scene, 0))
    x, y, width, height = _room(scene, rooms - 1)
    scatter(scene, GOAL, x, y, width, height, 0)


@inlined
def _room(scene: Scene, room: int) -> tuple[int, int, int, int]:
    notes, first = scene.notes, _NOTES * room
    return notes[first], notes[first + 1], notes[first + 2], notes[first + 3]


@inlined
def _chain(scene: Scene, rooms: int) -> bool:
    """One try at noting down all of the rooms."""
    env, shape = scene.env, scene.shape
    x = integer(env, 0, shape.width - 2)
    y = integer(env, 0, shape.width - 2)  # the width again, as MiniGrid has it
    room, entry, side_of_door, tries = 0, WEST, WEST, 1
    while tries:
        tries -= 1
        if room:
            left, top, width, height = _room(scene, room - 1)
            way = integer(env, 0, 3)
            way += way >= entry
            along = integer(env, 1, (width if way % 2 else height) - 1)
            x = left + (along if way % 2 else width - 1 if way == EAST else 0)
            y = top + (height - 1 if way == SOUTH else 0 if way == NORTH else along)
            side_of_door = (way + 2) % 4
        if _add_room(scene, room, x, y, side_of_door):
            room, entry, tries = room + 1, side_of_door, _TRIES_AT_A_ROOM
            if room == rooms:
                return True
    return False


@inlined
def _add_room(scene: Scene, room: int, door_x: int, door_y: int, side_of_door: int) -> bool:
    """The first room has no door, and its corner is there instead."""
    env, shape, notes = scene.env, scene.shape, scene.notes
    width = integer(env, 4, shape.settings[2] + 1)
    height = integer(env, 4, shape.settings[2] + 1)
    x, y = door_x, door_y
    if room:
        slide = integer(env, 2 - (width if side_of_door % 2 else height), 0)
        x += slide if side_of_door % 2 else 1 - width if side_of_door == EAST else 0
        y += 1 - height if side_of_door == SOUTH else 0 if side_of_door == NORTH else slide
    if x < 0 or y < 0 or x + width > shape.width or y + height >= shape.height:  # lopsided, as MiniGrid has it
        return False
    for earlier in range(room - 1):
        left, top, across, down = _room(scene, earlier)
        if not (x + width < left or left + across <= x or y + height < top or top + down <= y):
            return False
    for note, number in enumerate((x, y, width, height, door_x, door_y)):
        notes[_NOTES * room + note] = number
    return True
