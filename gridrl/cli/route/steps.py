"""A route step by step: how far it has come, the stops that it makes, and its lines in a CSV file."""

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from gridrl.maps.layout import Cell, Layout
from gridrl.maps.moves import HEADINGS
from gridrl.maps.picks.pick_list import Pick
from gridrl.maps.picks.spots import Spot
from gridrl.planning.routes import Route, corners

Stops = Sequence[tuple[int, Pick]]  # in order, each with the step at which it is made


def distinct(stops: Stops) -> list[tuple[int, Spot]]:
    """A place that is listed twice is one stop."""
    return list(dict.fromkeys((step, Spot(pick.cell, pick.name)) for step, pick in stops))


def shown_steps(route: Route, stops: Stops, waypoints: bool) -> Sequence[int]:
    """The steps that outputs show."""
    if waypoints and route.cells:
        return sorted({*corners(route.cells), *(step for step, _ in stops)})
    return range(len(route.cells))


def lengths_so_far(cells: Sequence[Cell], layout: Layout) -> list[float]:
    lengths, diagonals = [0.0], 0
    for step in range(1, len(cells)):
        diagonals += cells[step][0] != cells[step - 1][0] and cells[step][1] != cells[step - 1][1]
        lengths.append(in_units(layout, step - diagonals + diagonals * math.sqrt(2)) or 0.0)
    return lengths


def in_units(layout: Layout, length: float) -> float | None:
    return finite(float(f"{length * layout.scale:.12g}") if layout.scale else length)  # 0.3, not 3 * 0.1


def csv_rows(
    number: int,
    route: Route,
    stops: Stops,
    layout: Layout,
    ends: Mapping[Cell, str],
    headings: Sequence[str],
    waypoints: bool,
) -> Iterator[dict[str, Any]]:
    """`ends` names the route's ends, and `headings` are the pick list's other columns."""
    # A request without a route still gets a line, so that none goes missing unnoticed.
    cells, frame = route.cells or [route.start], layout.frame
    so_far, last = lengths_so_far(cells, layout), len(cells) - 1
    names = {step: [ends[cells[step]]] for step in (0, last) if cells[step] in ends}
    picked: dict[int, list[Pick]] = {}
    for step, pick in stops:
        picked.setdefault(step, []).append(pick)
    numbers = {spot: count for count, (_, spot) in enumerate(distinct(stops), 1)}
    for step in shown_steps(route, stops, waypoints) or [0]:
        row: dict[str, Any] = {"route": number, "step": step, "row": cells[step][0], "column": cells[step][1]}
        if frame:
            row["x"], row["y"] = frame.position(cells[step])
        here, there = cells[min(step, last - 1)], cells[min(step + 1, last)]
        row |= {"length": in_units(layout, route.length), "optimal": route.optimal}
        row |= {"heading": HEADINGS.get((there[0] - here[0], there[1] - here[1])), "distance": so_far[step]}
        row |= {"cost": in_units(layout, route.cost), "unit": layout.unit}
        picks = picked.get(step, [])
        places = [pick.name or f"stop {numbers[Spot(pick.cell)]}" for pick in picks]
        # With the list's own columns, each of its lines is kept, so that the parts of these cells pair up.
        places = (places or names.get(step, [])) if headings else [*dict.fromkeys(names.get(step, []) + places)]
        row["place"] = " + ".join(places)
        if stops and stops[0][1].order is not None:
            row["order"] = stops[0][1].order
        for column, heading in enumerate(headings):
            while heading in row:
                heading = f"list {heading}"
            texts = [pick.details[column] for pick in picks]
            row[heading] = " + ".join(texts) if any(texts) else ""
        yield row


def finite(number: float) -> float | None:
    return number if math.isfinite(number) else None
