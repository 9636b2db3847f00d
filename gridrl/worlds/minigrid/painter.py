"""Frames of MiniGrid, with what the agent sees lit up."""

import functools
from typing import Any

import numpy as np
from PIL import Image

from gridrl.compile.columns import fixed
from gridrl.drawing import palette, sprites
from gridrl.drawing.grid_painter import cell_size_for, joined, sprite_of, tiles_of
from gridrl.drawing.painter import Picture
from gridrl.drawing.sprites import SIDE, Pen
from gridrl.maps.layout import ALL_EXITS
from gridrl.worlds.minigrid import cells, sight, states, views
from gridrl.worlds.minigrid.cells import BALL, BOX, CLOSED_DOOR, EMPTY, GOAL, KEY, KEY_BOX, LAVA, LOCKED_DOOR, OPEN_DOOR

_INKS = ("#d62f2f", "#2ea043", "#2f5fd6", "#8a3fc4", "#e8b800", "#7d8590")  # by colour
_UNSEEN_SHADE = 0.82
_PLAIN = {EMPTY: ". ", cells.WALL: "##", GOAL: "G ", LAVA: "~~"}
_SYMBOLS = {OPEN_DOOR: "_", CLOSED_DOOR: "D", LOCKED_DOOR: "L", KEY: "K", BALL: "O", BOX: "B"}
_INITIALS = "rgbpye"  # grey has its e


def _colour_of(cell: int) -> int:
    return cells.IN_IMAGES[cell, 1]


def _thing(cell: int, pen: Pen) -> None:
    kind, ink = cell & cells.KIND, _INKS[_colour_of(cell)]
    if kind == KEY:
        pen.ellipse((62, 22, 138, 98), None, ink, 20)
        for box in ((90, 90, 110, 178), (110, 128, 136, 144), (110, 162, 142, 178)):
            pen.rectangle(box, ink)
    elif kind == BALL:
        pen.ellipse((38, 38, 162, 162), ink)
    elif kind in (BOX, KEY_BOX):
        pen.rounded_rectangle((30, 36, 170, 164), 12, None, ink, 18)
        pen.line((30, 86, 170, 86), ink, 14)
    elif kind == OPEN_DOOR:
        pen.rectangle((0, 0, SIDE, SIDE), None, ink, 16)
    elif kind == CLOSED_DOOR:
        pen.rectangle((0, 0, SIDE, SIDE), ink)
        pen.rectangle((26, 26, 174, 174), None, palette.PAPER, 8)
        pen.ellipse((128, 88, 152, 112), palette.PAPER)
    elif kind == LOCKED_DOOR:
        pen.rectangle((0, 0, SIDE, SIDE), ink)
        pen.ellipse((72, 50, 128, 106), palette.INK)
        pen.polygon([(100, 80), (126, 152), (74, 152)], palette.INK)


def _lava(pen: Pen) -> None:
    pen.rectangle((0, 0, SIDE, SIDE), "#f0762b")
    for y in (50, 100, 150):
        pen.line([(20 + 40 * bend, y + (-12, 12)[bend % 2]) for bend in range(5)], "#8f2a00", 10, "curve")


def _tile(cell: int, pen: Pen) -> None:
    sprites.floor(ALL_EXITS, pen)
    {cells.WALL: sprites.wall, GOAL: sprites.goal, LAVA: _lava}.get(cell, functools.partial(_thing, cell))(pen)


def _agent(pen: Pen) -> None:
    pen.polygon([(100, 14), (180, 182), (100, 148), (20, 182)], palette.INK)


_TILES = [functools.partial(_tile, cell) for cell in range(cells.CELLS)]
_THINGS = [functools.partial(_thing, cell) for cell in range(cells.CELLS)]


class MiniGridPainter:
    def __init__(self, world: Any) -> None:
        self._world, self._rules = world, states.new_rules(world.family, 1, 1, world.agent_view_size - 1)
        self._size = max(4, int(cell_size_for((world.height, world.width))) // 2 * 2)  # video encoders need even sides

    @functools.cached_property
    def _tiles(self) -> Picture:
        """By whether the agent sees it, and by cell."""
        lit = tiles_of(_TILES, self._size)
        return np.stack([(lit * _UNSEEN_SHADE).astype(np.uint8), lit])

    def picture(self, state: Any, last_action: Any) -> Picture:
        size, corner = self._size, np.array([state["x"], state["y"]]) * self._size
        frame = Image.fromarray(joined(self._tiles[self._seen(state).T, states.cells_of(state["grid"]).T]))
        agent, carried = sprite_of(_agent, size, 90 * (int(state["direction"]) + 1)), states.cells_of(state["carrying"])
        frame.paste(agent, tuple(corner.tolist()), agent)
        thing = sprite_of(_THINGS[carried], size // 2, 0)
        frame.paste(thing, tuple((corner + size // 4).tolist()), thing)
        return np.array(frame)

    def text(self, state: Any, last_action: Any) -> str:
        """Two characters a cell, and then the mission."""
        rows = [[*map(_symbol, row)] for row in states.cells_of(state["grid"]).T]
        rows[state["y"]][state["x"]] = ">v<^"[state["direction"]] + " "
        carried = states.cells_of(state["carrying"])
        holding = "" if carried == EMPTY else f" (carrying {_symbol(carried)})"
        return "\n".join([*map("".join, rows), self._world.missions[state["mission"]] + holding, ""])

    def _seen(self, state: Any) -> Any:
        """By x and y: 1 where the agent's image shows the cell."""
        rules, side = self._rules, self._world.agent_view_size
        states.inside(rules.grids, rules.shape)[0] = states.cells_of(state["grid"])
        corner, forward, right = views.frame_of(rules.shape, state, side)
        image, blocks = np.zeros((side, side, 3), np.uint8), not self._world.family.sees_through_walls
        sight.look(rules.grids[0], corner, forward, right, fixed(side), blocks, image.ravel(), 0)
        columns, rows = image[..., 0].nonzero()
        seen = np.zeros_like(rules.grids)
        seen[0, corner + columns * right - rows * forward] = 1
        return states.inside(seen, rules.shape)[0]


def _symbol(cell: Any) -> str:
    return _PLAIN.get(cell) or _SYMBOLS.get(cell & cells.KIND, "B") + _INITIALS[_colour_of(cell)]
