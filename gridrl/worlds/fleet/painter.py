"""Frames of a fleet. A robot is a disc, and its goal is a ring of the same colour."""

import colorsys
from collections.abc import Sequence
from typing import Any

import numpy as np
from PIL import Image, ImageDraw

from gridrl.drawing import palette
from gridrl.drawing.characters import as_lines, floor_characters, mark
from gridrl.drawing.grid_painter import backdrop_of, cell_size_for
from gridrl.drawing.painter import Picture
from gridrl.maps.layout import Cell, Layout

_GOLDEN = 0.618  # of a turn between two hues, which keeps any run of them far apart


class FleetPainter:
    def __init__(self, layouts: Sequence[Layout]) -> None:
        """All frames are as large as the largest layout's."""
        self._layouts, shape = layouts, np.max([layout.shape for layout in layouts], axis=0)
        self._size = cell_size_for(tuple(shape))
        self._frame = tuple(2 * np.ceil(shape[::-1] * self._size / 2).astype(int))  # video encoders need even sides

    def picture(self, state: Any, last_action: Any) -> Picture:
        frame, size = Image.new("RGB", self._frame, palette.WALL), self._size
        frame.paste(backdrop_of(self._layouts[state["layout"]], size))
        pen = ImageDraw.Draw(frame)
        for prefix, radius in (("goal_", 0.42 * size), ("", 0.32 * size)):
            for number, (row, column) in zip(np.flatnonzero(state["is_active"]), _cells(state, prefix), strict=True):
                colour = tuple(int(255 * part) for part in colorsys.hsv_to_rgb(number * _GOLDEN % 1, 0.8, 0.8))
                x, y = (column + 0.5) * size, (row + 0.5) * size
                box = x - radius, y - radius, x + radius, y + radius
                pen.ellipse(box, None if prefix else colour, colour, max(1, round(size / 12)))
        return np.array(frame)

    def text(self, state: Any, last_action: Any) -> str:
        characters = floor_characters(self._layouts[state["layout"]])
        mark(characters, _cells(state, "goal_"), "G")
        mark(characters, _cells(state, ""), "@")
        return "\n".join([*as_lines(characters), ""])


def _cells(state: Any, prefix: str) -> list[Cell]:
    active = state["is_active"]
    return list(zip(state[f"{prefix}row"][active].tolist(), state[f"{prefix}column"][active].tolist(), strict=True))
