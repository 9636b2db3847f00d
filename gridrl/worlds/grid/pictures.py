"""Frames and value maps of a vehicle on a layout."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from gridrl.drawing import sprites
from gridrl.drawing.grid_painter import GridPainter
from gridrl.drawing.value_map import Floats, ValueMap
from gridrl.maps.layout import Cell
from gridrl.maps.moves import OFFSETS

if TYPE_CHECKING:
    from gridrl.worlds.grid.world import GridWorld

_LOOKS = {"warehouse": (sprites.robot, sprites.shelf), "town": (sprites.truck, sprites.building)}


def painter(world: "GridWorld") -> GridPainter:
    marks: dict[Any, Sequence[Cell]] = {sprites.start: [world.start] if world.start else [], sprites.goal: world.goals}
    return GridPainter(world.layout, marks, world.place_of, *_LOOKS[world.scenery], world.stops_left, world.heading_of)


def value_map(world: "GridWorld", values: Floats, actions: NDArray[np.intp]) -> ValueMap:
    """A cell with several states is shown in its best heading, or with as many stops still to make as it can have."""
    layout, shape = world.layout, (-1, *world.layout.shape)
    acts = (world.model.reachable & world.moves.free & ~world.is_goal).reshape(shape)
    rank = world.layer_features.sum(axis=1)[:, None, None] if world.stops else values.reshape(shape)
    layer = np.where(acts, rank, -np.inf).argmax(axis=0)

    def shown(by_state: NDArray[Any], elsewhere: float) -> NDArray[Any]:
        return np.where(acts.any(axis=0), np.take_along_axis(by_state.reshape(shape), layer[None], 0)[0], elsewhere)

    marks: dict[str, Any] = {"goal": world.is_goal.reshape(shape).any(axis=0)}
    if np.count_nonzero(world.model.start) == 1:
        marks["start"] = world.model.start.reshape(shape).any(axis=0)
    if world.stops:
        marks["stop"] = np.zeros(layout.shape, bool)
        marks["stop"][*np.transpose(world.stops)] = True
    chosen, (y, x) = shown(actions, -1), (np.arange(-0.5, size, dtype=np.float64) for size in layout.shape)
    return ValueMap(
        shown(values, np.nan), chosen, OFFSETS[chosen].astype(float), layout.walls, x, y, marks, None, layout
    )
