"""Frames of worlds whose states are the cells of a grid."""

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any, Self

import numpy as np
from PIL import Image, ImageColor, ImageDraw

from gridrl.maps.layout import ALL_EXITS, Cell, Layout
from gridrl.view import palette
from gridrl.view.frames import sprites
from gridrl.view.frames.film import Picture
from gridrl.view.routes.text import Characters, as_lines, drawn_exits, floor_characters, mark
from gridrl.worlds.finite.world import FiniteWorld
from gridrl.worlds.grid.truck import DeliveryTruck
from gridrl.worlds.grid.world import GridWorld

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

    @classmethod
    def of_grid(cls, world: GridWorld) -> Self:
        marks: dict[Any, Sequence[Cell]] = {sprites.start: [world.start] if world.start else []}
        looks = (
            (sprites.truck, sprites.building) if isinstance(world, DeliveryTruck) else (sprites.robot, sprites.shelf)
        )
        return cls(
            world.layout,
            marks | {sprites.goal: world.goals},
            world.place_of,
            *looks,
            world.stops_left,
            world.heading_of,
        )

    @classmethod
    def of_cells(cls, world: FiniteWorld, cells: Sequence[Cell]) -> Self:
        walls = np.ones(np.max(cells, axis=0) + 1, bool)
        walls[*np.transpose(cells)] = False
        starts, (goals, hazards) = np.flatnonzero(world.model.start).tolist(), endings(world)
        marked = {sprites.start: starts if len(starts) == 1 else [], sprites.goal: goals, sprites.hazard: hazards}
        marks: dict[Any, Sequence[Cell]] = {key: [cells[each] for each in states] for key, states in marked.items()}
        return cls(Layout(walls), marks, cells.__getitem__)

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
        layout, size = self._layout, self._cell_size
        height, width = (max(1, round(side * size)) for side in layout.shape)
        if size >= _SMALLEST_DETAILED_CELL:
            tiles = _tiles(self._wall, size)[np.where(layout.walls, ALL_EXITS + 1, drawn_exits(layout))]
            floor = Image.fromarray(tiles.swapaxes(1, 2).reshape(height, width, 3))
        else:
            colours = np.array([ImageColor.getrgb(palette.FLOOR), ImageColor.getrgb(palette.WALL)], np.uint8)
            floor = Image.fromarray(colours[layout.walls.view(np.uint8)]).resize((width, height), Image.Resampling.BOX)
        if layout.partitions is not None:
            pen = ImageDraw.Draw(floor)
            for side, along in ((0, (1, 0)), (3, (0, 1))):  # each is some cell's top or left
                for corner in np.argwhere(layout.partitions >> side & 1)[:, ::-1]:
                    pen.line((np.r_[corner, corner + along] * size).tolist(), palette.WALL, max(1, int(size / 8)))
        # Video encoders need even sides.
        padded_width, padded_height = (max(side + side % 2, _SMALLEST_SPRITE) for side in (width, height))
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


def cell_size_for(shape: tuple[int, ...]) -> float:
    """In pixels; a fraction only on a map too large for one pixel a cell."""
    fitting = _LONGEST_SIDE / max(shape)
    return min(int(fitting), _LARGEST_CELL) or fitting


def endings(world: FiniteWorld) -> tuple[list[int], list[int]]:
    """The states in which episodes end and nobody acts: those that pay the most to enter, and the others."""
    model = world.model
    ends = model.possible & model.terminal & model.reachable[:, None, None] & ~model.reachable[model.successor]
    paid = np.full(model.states, -np.inf)
    np.maximum.at(paid, model.successor[ends], model.reward[ends])
    final, best = np.isfinite(paid), paid == paid.max()
    return np.flatnonzero(final & best).tolist(), np.flatnonzero(final & ~best).tolist()


@functools.lru_cache(16)
def _tiles(wall: sprites.Sketch, size: int) -> Picture:
    """A free cell for each set of exits, and then the wall."""
    sketches: list[sprites.Sketch] = [
        *(functools.partial(sprites.floor, exits) for exits in range(ALL_EXITS + 1)),
        wall,
    ]
    return np.stack([np.asarray(sprites.sprite(sketch, size).convert("RGB")) for sketch in sketches])
