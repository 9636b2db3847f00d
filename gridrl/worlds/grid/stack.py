"""The models of many small grids, built as one. Alone, each would spend its time on NumPy's calls and not its cells."""

import copy
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from gridrl.maps.layout import Cell, Layout
from gridrl.maps.moves import Moves, successors
from gridrl.maps.reach import distances_to
from gridrl.worlds.finite.model import Model
from gridrl.worlds.grid.truck import DeliveryTruck
from gridrl.worlds.grid.warehouse import Warehouse

STACKABLE = (Warehouse, DeliveryTruck)  # and no subclass, whose rewards could read anything of its own layout


class Stack(NamedTuple):
    model: Model  # the worlds' states end to end
    floors: list[tuple[Layout, list[Cell]]]  # each world's layout and goals


def stack_of(first: Warehouse | DeliveryTruck, entries: Sequence[Mapping[str, Any]]) -> Stack | None:
    """Worlds like `first`, but for the layout, start and goal in each of `entries`.

    None if they have costs, headings or stops, or if any entry is wrong: built alone, that world says why.
    """
    layouts = [entry.get("layout", first.layout) for entry in entries]
    shape, cells = first.layout.shape, first.layout.walls.size
    are_plain = all(isinstance(each, Layout) and each.shape == shape and each.costs is None for each in layouts)
    if not (are_plain and first.moves.uniform and first.moves.layers == 1):
        return None
    is_goal, starts = np.zeros((2, len(layouts), *shape), bool)
    floors = []
    try:
        for number, (layout, entry) in enumerate(zip(layouts, entries, strict=True)):
            goals, start = first.ends_on(layout, entry.get("goal"), entry.get("start"))
            floors.append((layout, [layout.free_cell("goal", goal) for goal in goals]))
            for goal in floors[-1][1]:
                is_goal[number][goal] = True
            starts[number][... if start is None else layout.free_cell("start", start)] = True
    except ValueError:
        return None
    walls, exits = np.array([each.walls for each in layouts]), np.array([each.exits for each in layouts])
    successor, collides = successors(walls, exits, first.moves.actions)
    successor += cells * np.arange(len(layouts), dtype=np.int32)[:, None, None]
    tall = Layout(np.concatenate(walls), exits=np.concatenate(exits))
    world = copy.copy(first)
    world.moves = Moves(tall, np.concatenate(successor), np.concatenate(collides), first.moves.costs)
    world.is_goal = is_goal.ravel()
    starts &= np.isfinite(distances_to(world.moves, np.flatnonzero(is_goal))).reshape(starts.shape) & ~is_goal
    if not starts.any(axis=(1, 2)).all():
        return None
    return Stack(world.model_from(starts.ravel()), floors)
