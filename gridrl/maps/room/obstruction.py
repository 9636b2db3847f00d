"""Saying what closes an end or a route: a wall, a blocked cell, or too little room for the vehicle."""

import math
from collections.abc import Sequence

from gridrl.maps.grids import Cell
from gridrl.maps.record import LayoutRecord
from gridrl.maps.room.clearance import clearance_at, closed_on_route, tightest_cell
from gridrl.maps.source import quoted

_NEAR = 3  # cells, beyond the vehicle's radius


def at_end(layout: LayoutRecord, role: str, name: str | None, cell: Cell) -> str:
    """Why the closed `cell` can't be the start, the goal or a stop."""
    if layout.plan.walls[cell]:
        return f"the {role} {cell} is on a wall"
    end = f"the {role} {'' if name is None else quoted(name) + ' at '}{layout.describe(cell)}"
    return f"{end} is blocked" if layout.obstacles[cell] else f"{end} is too tight: {_room(layout, cell)}"


def on_route(layout: LayoutRecord, start: Cell, goals: Sequence[Cell]) -> str:
    """What `block` or `inflate` put between `start` and `goals`, or "" if the plan has no route either."""
    plan, obstacles = layout.plan, layout.obstacles
    blocked = closed_on_route(plan, plan.walls, obstacles, start, goals)
    if blocked is None:
        return ""
    if blocked:
        return f"The blocked cell at {_landmark(layout, blocked[0])} closes the way"
    tight = tightest_cell(plan, obstacles, layout.radius / (layout.scale or 1), start, goals)
    return "" if tight is None else f"The aisle at {_landmark(layout, tight)} is too tight: {_room(layout, tight)}"


def _room(layout: LayoutRecord, cell: Cell) -> str:
    room = clearance_at(layout.obstacles, cell, layout.partitions) * (layout.scale or 1)
    digits = 10.0 ** (2 - math.floor(math.log10(room)))
    fits = math.floor(room * digits + 1e-6) / digits  # rounded down, so that it does fit
    return f"it has room for a radius of {fits:g} {layout.unit}, and the vehicle's is {layout.radius:g}"


def _landmark(layout: LayoutRecord, cell: Cell) -> str:
    distance, name = min(((math.dist(cell, at), name) for name, at in layout.labels.items()), default=(math.inf, ""))
    is_near = distance <= _NEAR + layout.radius / (layout.scale or 1)
    return layout.describe(cell) + (f", near {quoted(name)}," if is_near else "")
