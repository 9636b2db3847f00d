"""Frames and value maps of any finite world."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from gridrl.drawing import sprites
from gridrl.drawing.grid_painter import GridPainter
from gridrl.drawing.painter import Painter
from gridrl.drawing.value_map import Floats, Mask, ValueMap
from gridrl.maps.layout import Cell, Layout
from gridrl.worlds.finite.drawn import graph_painter
from gridrl.worlds.finite.drawn.labelled_cells import labelled_cells, labelled_pairs

if TYPE_CHECKING:
    from gridrl.worlds.finite.world import FiniteWorld


def painter(world: "FiniteWorld") -> Painter:
    """A map if the states are cells, a ring of nodes if they are few, and otherwise the states in rows."""
    if (cells := labelled_cells(world)) is not None:
        return _grid_painter(world, list(map(tuple, (cells - cells.min(axis=0)).tolist())))
    if (states := world.model.states) <= graph_painter.MOST_STATES:
        goals = np.flatnonzero(world.is_goal).tolist()
        return graph_painter.GraphPainter(world, *((goals, []) if goals else _endings(world)))
    columns = math.isqrt(states - 1) + 1
    return _grid_painter(world, [divmod(state, columns) for state in range(states)])


def _grid_painter(world: "FiniteWorld", cells: Sequence[Cell]) -> GridPainter:
    walls = np.ones(np.max(cells, axis=0) + 1, bool)
    walls[*np.transpose(cells)] = False
    starts, (goals, hazards) = np.flatnonzero(world.model.start).tolist(), _endings(world)
    marked = {sprites.start: starts if len(starts) == 1 else [], sprites.goal: goals, sprites.hazard: hazards}
    marks: dict[Any, Sequence[Cell]] = {key: [cells[each] for each in states] for key, states in marked.items()}
    return GridPainter(Layout(walls), marks, cells.__getitem__)


def _endings(world: "FiniteWorld") -> tuple[list[int], list[int]]:
    """The states in which episodes end and nobody acts: those that pay the most to enter, and the others."""
    model = world.model
    ends = model.possible & model.terminal & model.reachable[:, None, None] & ~model.reachable[model.successor]
    paid = np.full(model.states, -np.inf)
    np.maximum.at(paid, model.successor[ends], model.reward[ends])
    final, best = np.isfinite(paid), paid == paid.max()
    return np.flatnonzero(final & best).tolist(), np.flatnonzero(final & ~best).tolist()


def labelled_value_map(world: "FiniteWorld", values: Floats, actions: NDArray[np.intp]) -> ValueMap:
    """Nothing says what a user's actions mean, so an arrow shows where one most likely leads."""
    model, states, cells = world.model, np.arange(world.model.states), labelled_cells(world)
    if cells is None:
        return _pair_map(world, values, actions)
    leads_to = model.successor[states, actions, model.probability[states, actions].argmax(axis=1)]
    blocked, goal = np.zeros((2, len(states)), bool)
    goal[model.successor[model.possible & model.terminal & model.reachable[:, None, None]]] = True
    return value_map(world, values, actions, cells, cells[leads_to] - cells, blocked, goal & ~model.reachable)


def _pair_map(world: "FiniteWorld", values: Floats, actions: NDArray[np.intp]) -> ValueMap:
    pairs, nowhere = labelled_pairs(world), np.zeros(world.model.states, bool)
    assert pairs is not None
    places, headings = pairs
    laid_out = value_map(world, values, actions, places, places, nowhere, nowhere)
    names: Any = getattr(world.place_of(0), "_fields", ())[::-1]  # a named tuple's
    return replace(laid_out, arrows=None, ticks=headings, axis_names=names or None)


def value_map(
    world: "FiniteWorld",
    values: Floats,
    actions: NDArray[np.intp],
    cells: NDArray[Any],
    arrows: NDArray[Any],
    blocked: Mask,
    goal: Mask,
) -> ValueMap:
    """Every array is by state. `cells` and `arrows` are in rows and columns."""
    model = world.model
    acts = model.reachable & ~blocked & ~goal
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
