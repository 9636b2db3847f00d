"""A Q-table laid out on its world's map: a value and an arrow for each cell."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from gymnasium import spaces
from numpy.typing import NDArray

from gridrl.agents.discretiser import Binning
from gridrl.maps.layout import Layout
from gridrl.maps.moves import OFFSETS
from gridrl.view.labelled_cells import labelled_cells
from gridrl.worlds.finite.toy_text import CliffWalking, FrozenLake
from gridrl.worlds.finite.world import FiniteWorld
from gridrl.worlds.grid.world import GridWorld
from gridrl.worlds.world import World

Floats = NDArray[np.float64]
Mask = NDArray[np.bool_]

_LAKE_OFFSETS = OFFSETS[[3, 2, 1, 0]]
_PUSHES = np.array([(0, -1), (0, 0), (0, 1)])  # the mountain car's


@dataclass(frozen=True, eq=False)
class ValueMap:
    """Arrays by `(row, column)`. `x` and `y` are the cells' edges. A plan's rows run down, and a chart's up."""

    values: Floats  # NaN where nobody acts
    actions: NDArray[np.intp]  # -1 where none is preferred
    arrows: Floats | None  # (rows, columns, 2), in rows and columns; None if actions have no direction
    blocked: Mask
    x: Floats
    y: Floats
    marks: dict[str, Mask] = field(default_factory=dict)  # "start", "goal" and "stop"
    axis_names: tuple[str, str] | None = None  # None for a plan
    layout: Layout | None = None  # for its names and partitions


def has_map(world: World, binning: Binning | None) -> bool:
    if binning is not None:
        return len(binning.shape) == 2
    labelled = isinstance(world, FiniteWorld) and labelled_cells(world) is not None
    return labelled or isinstance(world, GridWorld | FrozenLake | CliffWalking)


def value_map(world: World, q: NDArray[Any], binning: Binning | None) -> ValueMap:
    """For a world that `has_map`."""
    q = q if binning is None else binning.by_bin(q)
    values = q.max(axis=1).astype(float)
    untouched = (q == q[:, :1]).all(axis=1) & (q.shape[1] > 1)
    actions = np.where(untouched, -1, q.argmax(axis=1))
    if binning is not None:
        return _chart(world, binning, np.where(untouched, np.nan, values), actions)
    assert isinstance(world, FiniteWorld)
    return _floor(world, values, actions) if isinstance(world, GridWorld) else _plan(world, values, actions)


def _chart(world: World, binning: Binning, values: Floats, actions: NDArray[np.intp]) -> ValueMap:
    space = world.observation_space
    assert isinstance(space, spaces.Box)
    x, y = map(_outer_edges, binning.edges, space.low.flat, space.high.flat)
    values, actions = values.reshape(binning.shape).T, actions.reshape(binning.shape).T
    is_car = world.name.startswith("MountainCar") and len(binning.levels) == len(_PUSHES)
    names = ("position", "velocity") if is_car else ("observation 0", "observation 1")
    arrows = _PUSHES[actions].astype(float) if is_car else None
    return ValueMap(values, actions, arrows, np.zeros(values.shape, bool), x, y, axis_names=names)


def _outer_edges(edges: Floats, low: float, high: float) -> Floats:
    """The outermost bins have no end, so they are drawn as wide as their neighbours."""
    if len(edges) > 1:
        return np.r_[2 * edges[0] - edges[1], edges, 2 * edges[-1] - edges[-2]]
    middle = edges[0] if len(edges) else 0.0
    return np.r_[np.clip(low, middle - 1, middle - 1e-6), edges, np.clip(high, middle + 1e-6, middle + 1)]


def _floor(world: GridWorld, values: Floats, actions: NDArray[np.intp]) -> ValueMap:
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


def _plan(world: FiniteWorld, values: Floats, actions: NDArray[np.intp]) -> ValueMap:
    model, states = world.model, np.arange(world.model.states)
    acts = model.reachable.copy()
    if isinstance(world, FrozenLake):
        letters = world.original.desc
        cells = np.column_stack(np.unravel_index(states, letters.shape))
        arrows, blocked, goal = _LAKE_OFFSETS[actions], letters.ravel() == b"H", letters.ravel() == b"G"
    elif isinstance(world, CliffWalking):
        cells = np.column_stack(np.unravel_index(states, world.original.shape))
        arrows, goal = OFFSETS[actions], states == states[-1]
        blocked = ~acts & ~goal
    else:
        labelled = labelled_cells(world)
        assert labelled is not None
        # Nothing says what these actions mean, so an arrow shows where one most likely leads.
        cells = labelled
        leads_to = model.successor[states, actions, model.probability[states, actions].argmax(axis=1)]
        arrows, blocked, goal = cells[leads_to] - cells, np.zeros(len(states), bool), np.zeros(len(states), bool)
        goal[model.successor[model.possible & model.terminal & acts[:, None, None]]] = True
        goal &= ~acts
    acts &= ~blocked & ~goal
    corner = cells.min(axis=0)
    shape = tuple(cells.max(axis=0) - corner + 1)

    def laid_out(by_state: NDArray[Any], elsewhere: Any) -> NDArray[Any]:
        plan = np.full((*shape, *by_state.shape[1:]), elsewhere, by_state.dtype)
        plan[tuple((cells - corner).T)] = by_state
        return plan

    marks = {"goal": laid_out(goal, False)}
    if np.count_nonzero(model.start) == 1:
        marks["start"] = laid_out(model.start > 0, False)
    y, x = (first + np.arange(size + 1) - 0.5 for first, size in zip(corner, shape, strict=True))
    return ValueMap(
        laid_out(np.where(acts, values, np.nan), np.nan),
        laid_out(np.where(acts, actions, -1), -1),
        laid_out(arrows.astype(float), 0),
        laid_out(blocked, True),
        x,
        y,
        marks,
    )
