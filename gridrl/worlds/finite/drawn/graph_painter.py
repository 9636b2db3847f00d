"""Frames of a small finite world, as a ring of states joined by arrows."""

import functools
from pathlib import Path
from typing import TYPE_CHECKING, Any

import matplotlib
import numpy as np
from PIL import Image, ImageDraw, ImageFont
from scipy.sparse import csgraph, csr_array

from gridrl.drawing import palette
from gridrl.drawing.painter import Picture
from gridrl.text import printable

if TYPE_CHECKING:
    from gridrl.worlds.finite.world import FiniteWorld

MOST_STATES = 32

_SIDE, _OVERSAMPLING = 480, 3
_LONGEST_LABEL = 12
_ROLES = {palette.GOAL: " (goal)", palette.DANGER: " (end)"}


class GraphPainter:
    """Points are complex numbers, in oversampled pixels."""

    def __init__(self, world: "FiniteWorld", goals: list[int], hazards: list[int]) -> None:
        model = world.model
        self._names = [printable(world.place_of(state)) for state in range(model.states)]
        self._edges = np.zeros((model.states, model.states), bool)
        self._edges[np.nonzero(model.possible)[0], model.successor[model.possible]] = True
        idle = np.flatnonzero(~model.reachable)
        self._edges[idle, idle] = False  # the model gives a state with no way out a loop
        self._colours = dict.fromkeys(goals, palette.GOAL) | dict.fromkeys(hazards, palette.DANGER)
        # Depth-first order puts most neighbours side by side, so that few arrows cross.
        order = csgraph.depth_first_order(csr_array(self._edges), 0, directed=False, return_predecessors=False)
        ranks = np.argsort(list(dict.fromkeys([*order, *range(model.states)])))
        side = _SIDE * _OVERSAMPLING
        self._radius = side * min(0.075, 0.9 / model.states)
        ring = -np.exp(2j * np.pi * ranks / model.states)
        self._centres = side * (0.5 + 0.5j) + (side / 2 - 1.6 * self._radius) * ring
        self._pictures: dict[int, Picture] = {}

    def picture(self, state: Any, last_action: float) -> Picture:
        if state not in self._pictures:
            frame = self._arrows.copy()
            for each in range(len(self._names)):
                self._draw_node(ImageDraw.Draw(frame), each, occupied=each == state)
            self._pictures[state] = np.asarray(frame.reduce(_OVERSAMPLING))
        return self._pictures[state].copy()

    def text(self, state: Any, last_action: float) -> str:
        """A line for each state, with the states that it leads to."""
        lines = []
        for each, name in enumerate(self._names):
            role = _ROLES[self._colours[each]] if each in self._colours else ""
            onward = ", ".join(self._names[after] for after in np.flatnonzero(self._edges[each]))
            lines.append(f"{'@' if each == state else ' '} {name}{role}{onward and ' -> '}{onward}\n")
        return "".join(lines)

    @functools.cached_property
    def _arrows(self) -> Image.Image:
        image = Image.new("RGB", (_SIDE * _OVERSAMPLING,) * 2, palette.FLOOR)
        pen, head = ImageDraw.Draw(image), max(self._radius / 2.6, 22)
        for origin, target in np.argwhere(self._edges & ~np.eye(len(self._edges), dtype=bool)):
            tail, centre = self._centres[origin], self._centres[target]
            ahead = (centre - tail) / abs(centre - tail)
            tip = centre - ahead * self._radius * 1.05
            line = [tail + ahead * (self._radius + head * self._edges[target, origin]), tip - ahead * head]
            pen.line(_pixels(line), palette.FAINT, round(head / 5))
            pen.polygon(_pixels([tip, *(tip - ahead * head * (1 + side) for side in (0.4j, -0.4j))]), palette.FAINT)
        return image

    def _draw_node(self, pen: ImageDraw.ImageDraw, state: int, occupied: bool) -> None:
        centre, corner = self._centres[state], self._radius * (1 + 1j)
        colour = self._colours.get(state)
        fill = palette.AGENT if occupied else colour or palette.PAPER
        rim = colour or (palette.AGENT if occupied else palette.WALL)
        pen.ellipse(_pixels([centre - corner, centre + corner]), fill, rim, round(self._radius / (6 if colour else 14)))
        name = self._names[state]
        name = name if len(name) <= _LONGEST_LABEL else f"{name[: _LONGEST_LABEL - 1]}…"
        size = self._radius * min(0.9, 150 / max(_font(100).getlength(name), 1))
        ink = palette.INK if fill == palette.PAPER else palette.PAPER
        pen.text((centre.real, centre.imag), name, ink, _font(max(1, round(size))), anchor="mm")


def _pixels(points: list[complex]) -> list[tuple[float, float]]:
    return [(point.real, point.imag) for point in points]


@functools.cache
def _font(size: int) -> ImageFont.FreeTypeFont:
    """Matplotlib's, which has far more alphabets than Pillow's own."""
    return ImageFont.truetype(str(Path(matplotlib.get_data_path(), "fonts", "ttf", "DejaVuSans.ttf")), size)
