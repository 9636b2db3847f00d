"""Many small grids at once, with a model built for hardly any of them.

A cell's outcomes follow from its situation: what each move runs into and, for a truck, where its goal lies. A pool has
millions of cells and few situations, so a floor's model is built only if it holds one that hasn't been met before.
"""

import copy
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gridrl.maps.layout import ALL_EXITS, Layout
from gridrl.maps.moves import Moves
from gridrl.maps.reach import distances_to
from gridrl.maps.regions import regions
from gridrl.maps.steps import ahead, open_moves, successors
from gridrl.worlds.finite.model import Model
from gridrl.worlds.grid.truck import DeliveryTruck
from gridrl.worlds.grid.warehouse import Warehouse

STACKABLE = (Warehouse, DeliveryTruck)  # and no subclass, whose rewards could read anything of its own layout

Mask = NDArray[np.bool_]  # by floor, row and column, unless it says otherwise
KindsOf = Callable[[Model, NDArray[np.intp]], NDArray[np.int32]]  # numbers some states, alike if their outcomes are


class Stack(NamedTuple):
    walls: Mask
    kinds: NDArray[np.int32]  # by floor and state, as are the rest
    starts: Mask
    is_goal: Mask


class Stacker:
    """For worlds like `first`, but for their layouts, goals and starts."""

    def __init__(self, first: Warehouse | DeliveryTruck, kinds_of: KindsOf) -> None:
        self._first, self._kinds_of, self._actions = first, kinds_of, first.moves.actions
        self._is_truck = isinstance(first, DeliveryTruck)
        self._rows = np.full(4**self._actions, -1)  # of `_kinds`, by surroundings
        # By those and the bearing. It is -1 for a situation that hasn't been met.
        self._kinds = np.zeros((0, 9 * sum(first.layout.shape) if self._is_truck else 1), np.int32)

    def stack(self, layouts: Sequence[Any], goals: Sequence[Any], starts: Sequence[Any]) -> Stack | None:
        """None if the worlds have costs, headings or stops, or if any is wrong: built alone, that one says why."""
        first, shape = self._first, self._first.layout.shape
        if not (first.moves.uniform and first.moves.layers == 1):
            return None
        if not all(isinstance(each, Layout) and each.walls.shape == shape and each.costs is None for each in layouts):
            return None
        try:
            is_goal, is_start = self._ends(layouts, goals, starts)
        except ValueError:
            return None
        walls, exits = np.array([each.walls for each in layouts]), np.array([each.exits for each in layouts])
        acting = ~walls & ~is_goal
        is_start &= acting & self._can_reach(walls, exits, is_goal)
        if (walls & is_goal).any() or not is_start.any(axis=(1, 2)).all():
            return None
        situations = self._situations(walls, exits, is_goal, acting).reshape(len(layouts), -1)
        unmet = np.flatnonzero(self._kinds.take(situations) < 0)
        if len(unmet):
            examples = np.sort(unmet[np.unique(situations.take(unmet), return_index=True)[1]])
            floors, cells = np.divmod(examples, situations.shape[1])
            built, position = np.unique(floors, return_inverse=True)
            world = copy.copy(first)
            world.moves, world.is_goal = self._moves(walls[built], exits[built]), is_goal[built].ravel()
            model = world.model_from(is_start[built].ravel())
            self._kinds.put(situations.take(examples), self._kinds_of(model, position * situations.shape[1] + cells))
        return Stack(
            walls, self._kinds.take(situations), *(each.reshape(len(walls), -1) for each in (is_start, is_goal))
        )

    def _ends(self, layouts: Sequence[Layout], goals: Sequence[Any], starts: Sequence[Any]) -> tuple[Mask, Mask]:
        """The goals, and the cells that may be starts. A layout's own marks are known to be cells on it."""
        is_goal, is_start = np.zeros((2, len(layouts), *layouts[0].shape), bool)
        for floor, (layout, goal, start) in enumerate(zip(layouts, goals, starts, strict=True)):
            ends, beginning = self._first.ends_on(layout, goal, start)
            for end in ends:
                is_goal[floor, *(end if goal is None else layout.free_cell("goal", end))] = True
            if beginning is None:
                is_start[floor] = True
            else:
                is_start[floor, *(beginning if start is None else layout.free_cell("start", start))] = True
        return is_goal, is_start

    def _can_reach(self, walls: Mask, exits: NDArray[np.uint8], is_goal: Mask) -> Mask:
        if (exits != ALL_EXITS).any():
            return np.isfinite(distances_to(self._moves(walls, exits), np.flatnonzero(is_goal))).reshape(walls.shape)
        numbers = regions(~walls)  # a diagonal move cuts no corner, so it joins nothing that straight ones don't
        has_goal = np.zeros(walls.size + 1, bool)
        has_goal[numbers[is_goal]] = True
        return has_goal.take(numbers)

    def _situations(self, walls: Mask, exits: NDArray[np.uint8], is_goal: Mask, acting: Mask) -> NDArray[np.intp]:
        """Each cell's position in the flattened `_kinds`, which grows to hold them."""
        surroundings, everywhere = np.zeros(walls.shape, np.uint16), np.ones(walls.shape[1:], bool)
        for action, is_open in enumerate(open_moves(walls, exits, self._actions)):
            # 0 for the map's edge, 1 for a collision, 2 for a free cell and 3 for a goal.
            met = is_open.view(np.uint8) + (is_open & ahead(is_goal, action)) + ahead(everywhere, action)
            surroundings = 4 * surroundings + met * acting
        new = np.unique(surroundings[(self._rows < 0).take(surroundings)])
        self._rows[new] = len(self._kinds) + np.arange(len(new))
        if len(new):
            self._kinds = np.pad(self._kinds, ((0, len(new)), (0, 0)), constant_values=-1)
        rows = self._rows.take(surroundings)
        return rows * self._kinds.shape[1] + _bearings(is_goal) if self._is_truck else rows

    def _moves(self, walls: Mask, exits: NDArray[np.uint8]) -> Moves:
        """Of the floors end to end."""
        successor, collides = successors(walls, exits, self._actions)
        successor += walls[0].size * np.arange(len(walls), dtype=np.int32)[:, None, None]
        tall = Layout(np.concatenate(walls), exits=np.concatenate(exits))
        return Moves(tall, np.concatenate(successor), np.concatenate(collides), self._first.moves.costs)


def _bearings(is_goal: Mask) -> NDArray[np.intp]:
    """All that a truck's bonus depends on: how many rows and columns away its goal is, and in which of 9 directions."""
    floors, rows, columns = is_goal.shape
    row, column = np.divmod(is_goal.reshape(floors, -1).argmax(axis=1, keepdims=True), columns)
    down, right = row - np.arange(rows), column - np.arange(columns)
    return (9 * abs(down) + 3 * (np.sign(down) + 1))[:, :, None] + (9 * abs(right) + np.sign(right) + 1)[:, None]
