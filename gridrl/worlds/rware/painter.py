"""Frames of the multi-robot warehouse."""

import functools
from typing import Any

import numpy as np
from PIL import Image

from gridrl.drawing import palette, sprites
from gridrl.drawing.characters import as_lines, floor_characters, mark
from gridrl.drawing.grid_painter import cell_size_for, joined, sprite_of, tiles_of
from gridrl.drawing.painter import Picture
from gridrl.drawing.sprites import SIDE, Pen
from gridrl.maps.layout import Layout
from gridrl.worlds.rware.batch import NO_SHELF, REQUESTED
from gridrl.worlds.rware.floor import Plan
from gridrl.worlds.rware.rules import EMPTY

_DEGREES = (0, 180, 270, 90)  # by direction
_EMPTY_ROBOTS, _LOADED_ROBOTS = "^v<>", "UDLR"
_SLOT, _BOARD, _BOXES = "#e4e0d3", "#7d8896", ("#b4bcc7", "#a3acb9")
_WANTED_BOARD, _WANTED_BOXES = "#b97f00", ("#f6c453", palette.START)


def _rack(pen: Pen) -> None:
    pen.rectangle((0, 0, SIDE, SIDE), _SLOT, palette.RULING, 3)


def _shelf(requested: bool, pen: Pen, half: int = 88, middle: int = 100) -> None:
    board, boxes = (_WANTED_BOARD, _WANTED_BOXES) if requested else (_BOARD, _BOXES)
    pen.rounded_rectangle((100 - half, middle - half, 100 + half, middle + half), half // 6, board)
    near, far = half // 14, half - half // 6
    for number, (across, down) in enumerate([(-1, -1), (1, -1), (1, 1), (-1, 1)]):
        left, right = sorted((100 + across * near, 100 + across * far))
        top, bottom = sorted((middle + down * near, middle + down * far))
        pen.rounded_rectangle((left, top, right, bottom), half // 12, boxes[number % 2])


def _stocked_rack(requested: bool, pen: Pen) -> None:
    _rack(pen)
    _shelf(requested, pen)


def _station(pen: Pen) -> None:
    sprites.floor(15, pen)
    sprites.goal(pen)


def _robot(carried: int, pen: Pen) -> None:
    pen.rounded_rectangle((10, 76, 190, 152), 14, palette.INK)
    pen.rounded_rectangle((24, 8, 176, 190), 46, palette.AGENT, palette.PAPER, 6)
    pen.polygon([(100, 22), (130, 60), (70, 60)], palette.PAPER)
    if carried == NO_SHELF:
        pen.ellipse((64, 84, 136, 156), "#005585")
    else:
        _shelf(carried == REQUESTED, pen, 56, 124)


_ROBOTS = [functools.partial(_robot, carried) for carried in range(4)]
_RACKS = [_rack, *(functools.partial(_stocked_rack, shelf == REQUESTED) for shelf in range(1, 4))]
_TILES: list[Any] = [*(functools.partial(sprites.floor, exits) for exits in range(16)), sprites.wall, _station, *_RACKS]
_WALL, _STATION, _FIRST_RACK = 16, 17, 18
_LEAST_CELL = 4  # pixels


class RwarePainter:
    def __init__(self, plan: Plan) -> None:
        self._plan, self._floor = plan, Layout(plan.walls, exits=plan.exits)
        self._size = max(_LEAST_CELL, int(cell_size_for(plan.racks.shape)) // 2 * 2)  # video encoders need even sides
        self._tiles = tiles_of(_TILES, self._size)
        self._ground = np.where(plan.walls, _WALL, plan.exits)
        self._ground[*np.transpose(plan.stations)] = _STATION

    def picture(self, state: Any, last_action: Any) -> Picture:
        size, loaded, cells = self._size, state["load"] != EMPTY, (state["row"], state["column"])
        carried, standing = state["shelves"][cells] * loaded, state["shelves"].copy()
        standing[cells] -= carried
        tiles = self._tiles[np.where(self._plan.racks, _FIRST_RACK + standing, self._ground)]
        frame = Image.fromarray(joined(tiles))
        for row, column, direction, shelf in zip(*cells, state["direction"], carried, strict=True):
            sprite = sprite_of(_ROBOTS[shelf], size, _DEGREES[direction])
            frame.paste(sprite, (int(column) * size, int(row) * size), sprite)
        return np.array(frame)

    def text(self, state: Any, last_action: Any) -> str:
        characters = np.where(self._plan.racks, np.array(list("_x*x"))[state["shelves"]], floor_characters(self._floor))
        mark(characters, self._plan.stations, "G")
        robots = np.array([list(_EMPTY_ROBOTS), list(_LOADED_ROBOTS)])
        characters[state["row"], state["column"]] = robots[np.sign(state["load"]), state["direction"]]
        return "\n".join([*as_lines(characters), ""])
