"""Frames of worlds whose states are the cells of a grid."""

import functools
import math
import numbers
from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from PIL import Image, ImageColor

from gridrl.maps.layout import ALL_EXITS, Cell, Layout
from gridrl.view import palette, sprites
from gridrl.view.film import Picture
from gridrl.view.text import Characters, as_lines, floor_characters, mark
from gridrl.worlds.finite import FiniteWorld
from gridrl.worlds.grid import GridWorld
from gridrl.worlds.truck import DeliveryTruck

_LARGEST_CELL, _SMALLEST_DETAILED_CELL, _SMALLEST_SPRITE = 48, 6, 20  # pixels
_LONGEST_SIDE = 1024
_TEXT_WINDOW = (64, 128)  # rows and columns round the agent
_HEADINGS = (0, 90, 180, 270, 45, 135, 225, 315)  # degrees, by action
_SYMBOLS = {sprites.start: "S", sprites.goal: "G", sprites.hazard: "X"}

_sprite = functools.lru_cache(256)(sprites.sprite)


class GridPainter:
    """`cells[state]` is where a state lies; without `cells`, states are in reading order."""

    def __init__(
        self,
        layout: Layout,
        marks: dict[Any, Sequence[Cell]],
        vehicle: sprites.Sketch = sprites.walker,
        wall: sprites.Sketch = sprites.wall,
        cells: Sequence[Cell] | None = None,
    ) -> None:
        self._layout, self._marks, self._vehicle, self._wall = layout, marks, vehicle, wall
        self._cell_of = layout.cell if cells is None else cells.__getitem__
        fitting = _LONGEST_SIDE / max(layout.shape)
        self._cell_size = min(int(fitting), _LARGEST_CELL) or fitting

    @classmethod
    def of_grid(cls, world: GridWorld) -> Self:
        marks: dict[Any, Sequence[Cell]] = {sprites.start: [world.start] if world.start else []}
        looks = (
            (sprites.truck, sprites.building) if isinstance(world, DeliveryTruck) else (sprites.robot, sprites.shelf)
        )
        return cls(world.layout, marks | {sprites.goal: world.goals}, *looks)

    @classmethod
    def of_cells(cls, world: FiniteWorld, cells: Sequence[Cell]) -> Self:
        walls = np.ones(np.max(cells, axis=0) + 1, bool)
        walls[*np.transpose(cells)] = False
        starts, (goals, hazards) = np.flatnonzero(world.model.start).tolist(), endings(world)
        marked = {sprites.start: starts if len(starts) == 1 else [], sprites.goal: goals, sprites.hazard: hazards}
        marks: dict[Any, Sequence[Cell]] = {key: [cells[each] for each in states] for key, states in marked.items()}
        return cls(Layout(walls), marks, cells=cells)

    def picture(self, state: Any, last_action: float) -> Picture:
        frame = self._backdrop.copy()
        turns = self._vehicle is not sprites.walker and not math.isnan(last_action)
        self._stamp(frame, self._vehicle, self._cell_of(state), _HEADINGS[int(last_action)] if turns else 0)
        return np.array(frame)

    def text(self, state: Any, last_action: float) -> str:
        cell = self._cell_of(state)
        top, left = np.clip(np.subtract(cell, np.divide(_TEXT_WINDOW, 2).astype(int)), 0, self._last_corner)
        window = self._characters[top : top + _TEXT_WINDOW[0], left : left + _TEXT_WINDOW[1]].copy()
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
            tiles = _tiles(self._wall, size)[np.where(layout.walls, ALL_EXITS + 1, layout.exits)]
            floor = Image.fromarray(tiles.swapaxes(1, 2).reshape(height, width, 3))
        else:
            colours = np.array([ImageColor.getrgb(palette.FLOOR), ImageColor.getrgb(palette.WALL)], np.uint8)
            floor = Image.fromarray(colours[layout.walls.view(np.uint8)]).resize((width, height), Image.Resampling.BOX)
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
        sprite = _sprite(sketch, size, degrees)
        frame.paste(sprite, (left, top), sprite)


def cells_named_by(labels: Sequence[Any] | None) -> list[Cell] | None:
    """The labels as cells from (0, 0), if they are pairs of whole numbers that lie close enough together."""
    if not labels or not all(
        isinstance(label, tuple) and len(label) == 2 and all(isinstance(part, numbers.Integral) for part in label)
        for label in labels
    ):
        return None
    (top, bottom), (left, right) = ((int(min(parts)), int(max(parts))) for parts in zip(*labels, strict=True))
    if max(bottom - top, right - left) >= 4096 or (bottom - top + 1) * (right - left + 1) > 64 * len(labels):
        return None
    return [(row - top, column - left) for row, column in labels]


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
