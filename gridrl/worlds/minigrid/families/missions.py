"""The families of one room or corridor whose task is not a goal square."""

from gridrl.checks import whole_number
from gridrl.compile.jit import kernel
from gridrl.worlds.minigrid.cells import BALL, BLUE, CLOSED_DOOR, COLOUR, COLOURS, EAST, EMPTY, GREEN, KEY, RED
from gridrl.worlds.minigrid.family import Family, flag, odd_side, side
from gridrl.worlds.minigrid.pcg64 import integer
from gridrl.worlds.minigrid.rules import CHOOSE, FETCH, RED_THEN_BLUE, STAND_BY
from gridrl.worlds.minigrid.scene import Scene, any_colour, line, put, put_agent, scatter, scatter_agent, wall_round

_OPENINGS = ("get a", "go get a", "fetch a", "go fetch a", "you must fetch a")


def memory(size: int = 7, random_length: bool = False) -> Family:
    size, mission = odd_side(size, 7), "go to the matching object at the end of the hallway"
    return Family(_memory, size, size, 5 * size**2, [mission], [flag("random_length", random_length)], ending=CHOOSE)


@kernel
def _memory(scene: Scene) -> None:
    env, size = scene.env, scene.shape.width
    middle, end = size // 2, integer(env, 4, size - 2) if scene.shape.settings[0] else size - 3
    wall_round(scene, 0, 0, size, size)
    wall_round(scene, 0, middle - 2, 5, 5)
    wall_round(scene, 4, middle - 1, end - 3, 3)
    wall_round(scene, end, 0, 3, size)
    line(scene, 4, middle, end - 3, False, EMPTY)
    put_agent(scene, integer(env, 1, end + 1), middle, EAST)
    cue = BALL if integer(env, 0, 2) else KEY
    upper = KEY if integer(env, 0, 2) else BALL
    put(scene, 1, middle - 1, cue + GREEN)
    put(scene, end + 1, middle - 2, upper + GREEN)
    put(scene, end + 1, middle + 2, KEY + BALL - upper + GREEN)
    env["target_x"], env["target_y"] = end + 1, middle - 1 if cue == upper else middle + 1


def red_blue_doors(size: int = 8) -> Family:
    size, mission = whole_number("size", size, 4, 127), "open the red door then the blue door"
    return Family(_red_blue_doors, 2 * size, size, 20 * size**2, [mission], ending=RED_THEN_BLUE)


@kernel
def _red_blue_doors(scene: Scene) -> None:
    env, size = scene.env, scene.shape.height
    wall_round(scene, 0, 0, 2 * size, size)
    wall_round(scene, size // 2, 0, size, size)
    scatter_agent(scene, size // 2, 0, size, size)
    x, y = size // 2, integer(env, 1, size - 1)
    env["target_x"], env["target_y"] = x, y
    put(scene, x, y, CLOSED_DOOR + RED)
    put(scene, x + size - 1, integer(env, 1, size - 1), CLOSED_DOOR + BLUE)


def go_to_door(size: int = 5) -> Family:
    size, missions = side("size", size, 5), [f"go to the {colour} door" for colour in COLOURS]
    return Family(_go_to_door, size, size, 4 * size**2, missions, notes=12, ending=STAND_BY, sees_through_walls=True)


@kernel
def _go_to_door(scene: Scene) -> None:
    """The notes are four x, four y and four colours: of the top door, the bottom, the left and the right."""
    env, notes = scene.env, scene.notes
    width = integer(env, 5, scene.shape.width + 1)
    height = integer(env, 5, scene.shape.height + 1)
    wall_round(scene, 0, 0, width, height)
    for door in range(4):
        along = integer(env, 2, (width if door < 2 else height) - 2)
        notes[door] = along if door < 2 else door % 2 * (width - 1)
        notes[4 + door] = door % 2 * (height - 1) if door < 2 else along
    door = used = 0
    while door < 4:
        colour = any_colour(scene)
        if not used >> colour & 1:
            put(scene, notes[door], notes[4 + door], CLOSED_DOOR + colour)
            notes[8 + door], used, door = colour, used | 1 << colour, door + 1
    scatter_agent(scene, 0, 0, width, height)
    door = integer(env, 0, 4)
    env["target_x"], env["target_y"], env["mission"] = notes[door], notes[4 + door], notes[8 + door]


def fetch(size: int = 8, numObjs: int = 3) -> Family:
    size = side("size", size, 4)
    count = whole_number("numObjs", numObjs, 1, (size - 2) ** 2 - 1)
    names = [f"{colour} {kind}" for kind in ("key", "ball") for colour in COLOURS]
    missions = [f"{opening} {name}" for opening in _OPENINGS for name in names]
    wanted = [kind + colour for kind in (KEY, BALL) for colour in range(6)] * len(_OPENINGS)
    return Family(_fetch, size, size, 5 * size**2, missions, (), count, FETCH, wanted, sees_through_walls=True)


@kernel
def _fetch(scene: Scene) -> None:
    env, size, objects = scene.env, scene.shape.width, scene.notes
    wall_round(scene, 0, 0, size, size)
    for number in range(len(objects)):
        kind = BALL if integer(env, 0, 2) else KEY
        objects[number] = cell = kind + any_colour(scene)
        scatter(scene, cell, 0, 0, size, size, 0)
    scatter_agent(scene, 0, 0, size, size)
    target = objects[integer(env, 0, len(objects))]
    env["mission"] = 12 * integer(env, 0, len(_OPENINGS)) + 6 * (target >= BALL) + (target & COLOUR)
