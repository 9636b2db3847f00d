"""Frames of worlds whose states are the cells of a grid."""

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageColor, ImageDraw

from gridrl.drawing import palette, sprites
from gridrl.drawing.characters import Characters, as_lines, drawn_exits, floor_characters, mark
from gridrl.drawing.painter import Picture
from gridrl.maps.layout import ALL_EXITS, Cell, Layout

_LARGEST_CELL, _SMALLEST_DETAILED_CELL, _SMALLEST_SPRITE = 48, 6, 20  # pixels
_LONGEST_SIDE = 1024
_TEXT_WINDOW = (64, 128)  # rows and columns round the agent
_HEADINGS = (0, 90, 180, 270, 45, 135, 225, 315)  # degrees, by action
_SYMBOLS = {sprites.start: "S", sprites.goal: "G", sprites.hazard: "X"}

sprite_of = functools.lru_cache(256)(sprites.sprite)


class GridPainter:
    """`cell_of(state)` is where a state lies, and `stops_left(state)` which stops it has still to make."""

    def __init__(
        self,
        layout: Layout,
        marks: dict[Any, Sequence[Cell]],
        cell_of: Callable[[int], Cell],
        vehicle: sprites.Sketch = sprites.dot,
        wall: sprites.Sketch = sprites.wall,
        stops_left: Callable[[int], Sequence[Cell]] = lambda state: (),
        heading_of: Callable[[int], int | None] = lambda state: None,
    ) -> None:
        self._layout, self._marks, self._vehicle, self._wall = layout, marks, vehicle, wall
        self._cell_of, self._stops_left, self._heading_of = cell_of, stops_left, heading_of
        self._cell_size = cell_size_for(layout.shape)

    def picture(self, state: Any, last_action: float) -> Picture:
        frame = self._backdrop.copy()
        for stop in self._stops_left(state):
            self._stamp(frame, sprites.stop, stop)
        heading = self._heading_of(state)
        if heading is None:
            heading = 0 if self._vehicle is sprites.dot or math.isnan(last_action) else int(last_action)
        self._stamp(frame, self._vehicle, self._cell_of(state), _HEADINGS[heading])
        return np.array(frame)

    def text(self, state: Any, last_action: float) -> str:
        cell = self._cell_of(state)
        top, left = np.clip(np.subtract(cell, np.divide(_TEXT_WINDOW, 2).astype(int)), 0, self._last_corner)
        window = self._characters[top : top + _TEXT_WINDOW[0], left : left + _TEXT_WINDOW[1]].copy()
        stops = [(row - top, column - left) for row, column in self._stops_left(state)]
        mark(window, [stop for stop in stops if min(stop) >= 0 and np.less(stop, window.shape).all()], "*")
        window[cell[0] - top, cell[1] - left] = "@"
        return "\n".join([*as_lines(window), ""])

    @property
    def _last_corner(self) -> Any:
        return np.maximum(np.subtract(self._layout.shape, _TEXT_WINDOW), 0)

    @functools.cached_property
    def _characters(self) -> Characters:
        characters = floor_characters(self._layout)
        for sketch, cells in self._marks.items():
            mark(characters, cells, _SYMBOLS[sketch])
        return characters

    @functools.cached_property
    def _backdrop(self) -> Image.Image:
        floor = backdrop_of(self._layout, self._cell_size, self._wall)
        # Video encoders need even sides.
        padded_width, padded_height = (max(side + side % 2, _SMALLEST_SPRITE) for side in floor.size)
        backdrop = Image.new("RGB", (padded_width, padded_height), palette.WALL)
        backdrop.paste(floor)
        for sketch, cells in self._marks.items():
            for cell in cells:
                self._stamp(backdrop, sketch, cell)
        return backdrop

    def _stamp(self, frame: Image.Image, sketch: sprites.Sketch, cell: Cell, degrees: int = 0) -> None:
        size = max(int(self._cell_size), _SMALLEST_SPRITE)
        top, left = (round((part + 0.5) * self._cell_size - size / 2) for part in cell)
        top, left = np.clip((top, left), 0, (frame.height - size, frame.width - size)).tolist()
        sprite = sprite_of(sketch, size, degrees)
        frame.paste(sprite, (left, top), sprite)


def backdrop_of(layout: Layout, size: Any, wall: sprites.Sketch = sprites.wall) -> Image.Image:
    """The floor alone, with cells of `size` pixels."""
    height, width = (max(1, round(side * size)) for side in layout.shape)
    if size >= _SMALLEST_DETAILED_CELL:
        tiles = _tiles(wall, size)[np.where(layout.walls, ALL_EXITS + 1, drawn_exits(layout))]
        floor = Image.fromarray(joined(tiles))
    else:
        colours = np.array([ImageColor.getrgb(palette.FLOOR), ImageColor.getrgb(palette.WALL)], np.uint8)
        floor = Image.fromarray(colours[layout.walls.view(np.uint8)]).resize((width, height), Image.Resampling.BOX)
    if layout.partitions is not None:
        pen = ImageDraw.Draw(floor)
        for side, along in ((0, (1, 0)), (3, (0, 1))):  # each is some cell's top or left
            for corner in np.argwhere(layout.partitions >> side & 1)[:, ::-1]:
                pen.line((np.r_[corner, corner + along] * size).tolist(), palette.WALL, max(1, int(size / 8)))
    return floor


def cell_size_for(shape: tuple[int, ...]) -> float:
    """In pixels; a fraction only on a map too large for one pixel a cell."""
    fitting = _LONGEST_SIDE / max(shape)
    return min(int(fitting), _LARGEST_CELL) or fitting


def tiles_of(sketches: Sequence[sprites.Sketch], size: int) -> NDArray[np.uint8]:
    """A square picture for each sketch. Index them by a grid of numbers, and give that to `joined`."""
    return np.stack([np.asarray(sprite_of(sketch, size, 0).convert("RGB")) for sketch in sketches])


def joined(tiles: NDArray[np.uint8]) -> Picture:
    """One picture, from a tile for each row and column."""
    return tiles.swapaxes(1, 2).reshape(len(tiles) * tiles.shape[2], -1, 3)


@functools.lru_cache(16)
def _tiles(wall: sprites.Sketch, size: int) -> Picture:
    """A free cell for each set of exits, and then the wall."""
    return tiles_of([*(functools.partial(sprites.floor, exits) for exits in range(ALL_EXITS + 1)), wall], size)
