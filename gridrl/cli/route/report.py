"""What `gridrl route` prints and writes. Lengths and costs are in metres on a map with a scale, or else in cells."""

import json
import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from gridrl.cli.console import console, say
from gridrl.cli.route.steps import Stops, csv_rows, distinct, finite, in_units, lengths_so_far, shown_steps
from gridrl.errors import MapError
from gridrl.maps.layout import Cell, Layout
from gridrl.maps.moves import Moves
from gridrl.maps.picks.pick_list import PickList
from gridrl.maps.picks.spots import Spot
from gridrl.maps.read.scenario import ScenarioRow
from gridrl.maps.source import counted
from gridrl.planning.routes import Route, corners
from gridrl.routing.docks import Work
from gridrl.routing.tours import Tour
from gridrl.text import printable

_TALLEST_DRAWN = 100
_LONGEST_LISTED = 40


def announce(layout: Layout, *, errors: bool) -> None:
    """Before the work, since an error about a cell makes sense only beside what the reader skipped."""
    size = f" of {layout.scale:g} m" if layout.scale else ""
    radius = f" for a radius of {layout.radius:g} {layout.unit}" if layout.radius else ""
    named = f", {counted(len(layout.places), 'place')}" if layout.places else ""
    free = f"{(~layout.walls).sum():,} free{radius}"
    say(f"map: {layout.shape[0]} x {layout.shape[1]} cells{size}, {free}{named}", errors=errors)
    for note in layout.notes:
        say(f"note: {note}", "yellow", errors=errors)


@dataclass
class Report:
    moves: Moves
    method: str
    seed: int
    slip: float
    as_json: bool
    waypoints: bool
    routes: list[Route] = field(default_factory=list)
    rows: Sequence[ScenarioRow] = ()
    right: int = 0
    names: dict[Cell, str] = field(default_factory=dict)  # of the ends, as they were asked for
    picks: PickList | None = None
    stops: list[Stops] = field(default_factory=list)  # for each route, if they are tours

    def __post_init__(self) -> None:
        self.layout = layout = self.moves.layout
        self._scale, self._unit = layout.scale or 1, layout.unit
        self._as_published = self.moves.actions == 8 and self.moves.uniform and layout.plan is layout

    def add(self, routes: Sequence[Route], ends: Sequence[Spot]) -> None:
        self.routes, self.right = list(routes), sum(route.optimal and route.reached for route in routes)
        self.names = {spot.cell: spot.name for spot in ends if spot.name}

    def add_tours(self, tours: Mapping[str | None, Tour], ends: Sequence[Spot], picks: PickList) -> None:
        self.add(list(tours.values()), ends)
        self.picks = picks
        for order, its_picks in picks.picks_by_order.items():
            step_at = dict(zip(tours[order].stops, tours[order].stop_steps, strict=True))
            self.stops.append(sorted(((step_at[pick.cell], pick) for pick in its_picks), key=lambda each: each[0]))

    def _with_stops(self) -> Iterator[tuple[Route, Stops]]:
        return zip(self.routes, self.stops or [()] * len(self.routes), strict=True)

    def add_scenario(self, rows: Sequence[ScenarioRow], batches: Iterable[list[Route | MapError]], keep: bool) -> None:
        """Print each batch of rows as it comes. Their cells are kept only if some output needs them."""
        self.rows, waiting = rows, iter(rows)
        for batch in batches:
            lines = []
            for found, row in zip(batch, waiting, strict=False):
                route = found if isinstance(found, Route) else _no_route(row, found)
                matches = self._matches(route, row)
                is_right = route.optimal and matches is not False
                self.right += is_right
                self.routes += [route] * (keep or self.as_json)
                lines.append((f"line {row.line}: {self._line(route, (), row, matches)}", is_right))
            if lines and not self.as_json:
                _say_lines(lines)

    @property
    def all_right(self) -> bool:
        return self.right == len(self.rows or self.routes)

    def print_json(self, work: Work) -> None:
        document = {
            "routes": [self._entry(number, *each) for number, each in enumerate(self._with_stops())],
            "shape": self.layout.shape,
            "notes": self.layout.notes,
            "unit": "metres" if self.layout.scale else "cells",
            "moves": self.moves.actions,
            "method": self.method,
            "learner": work.learner,
            "seed": self.seed,
            "updates": work.updates,
            "seconds": work.seconds,
        }
        if self.picks:
            document |= {"columns": self.picks.columns, "order_column": self.picks.order_column}
            document |= {f"total_{name}": in_units(self.layout, self._total(name)) for name in ("length", "cost")}
            document["notes"] = self.layout.notes + self.picks.notes
        if work.returns:
            document |= dict(zip(("expected_return", "best_return"), map(finite, work.returns), strict=True))
        print(json.dumps(document, allow_nan=False))

    def print_text(self, work: Work) -> None:
        if self.rows:
            missing = sum(math.isnan(row.length) for row in self.rows)
            judge = "the published lengths" + (f", or the planner for the {missing:,} with none" if missing else "")
            if missing == len(self.rows):
                judge = "the planner (the scenario gives no lengths)"
            elif not self._as_published:
                judge = "the planner (the published lengths are for 8 moves on the plain map)"
            say(f"{self.right:,} of {len(self.rows):,} rows match {judge}", "bold")
        elif len(self.stops) > 1:
            self._print_orders()
        else:
            drawn = self._draw()
            for route, stops in self._with_stops():
                say(self._line(route, stops), "" if route.optimal and route.reached else "red")
                if self.waypoints or not (drawn or stops):
                    say("  " + self._turns(route, stops))
                so_far = lengths_so_far(route.cells, self.layout) if stops else []
                for number, (step, stop) in enumerate(distinct(stops), 1):
                    say(f"{number:4}. {self._place(*stop)}, after {round(so_far[step], 2):.12g} {self._unit}")
        if work.returns:
            earned, best = work.returns
            say(f"with slip {self.slip:g}, the expected return is {earned:.2f}, and the best possible {best:.2f}")
        if work.learner is None:
            say(f"planned in {work.seconds:.2f} s; nothing was learned")
        else:
            say(f"{work.learner}: {work.updates:,} updates in {work.seconds:.3g} s, seed {self.seed}")

    def _print_orders(self) -> None:
        lines = []
        for route, stops in self._with_stops():
            lines.append((self._line(route, stops), route.optimal))
            lines.append(("  " + " > ".join(name or self._place(cell) for _, (cell, name) in distinct(stops)), True))
            lines += [("  " + self._turns(route, stops), True)] if self.waypoints else []
        _say_lines(lines)
        proven = "each optimal" if self.all_right else f"{self.right:,} proven optimal"
        say(f"{self._totals()}, {proven}", "bold")

    def _total(self, measure: str) -> float:
        return math.fsum(getattr(route, measure) for route in self.routes)

    def _totals(self) -> str:
        length, cost = (round(self._total(measure) * self._scale, 2) for measure in ("length", "cost"))
        text = f"{counted(len(self.routes), 'order')}: {length:,.12g} {self._unit} in all"
        return text if self.moves.uniform else f"{text}, cost {cost:,.12g}"

    def write_csv(self, path: Path) -> None:
        from gridrl.storage.tables import write_rows

        headings = self.picks.other_columns if self.picks else ()
        drives = enumerate(self._with_stops())
        write_rows(
            path,
            (
                row
                for number, each in drives
                for row in csv_rows(number, *each, self.layout, self.names, headings, self.waypoints)
            ),
        )

    def write_picture(self, path: Path, work: Work) -> None:
        from gridrl.view.route_picture import save_routes, save_traffic

        if len(self.stops) > 1:
            save_traffic(path, self.layout, self.routes, title=self._totals(), names=self.names)
            return
        values, label = work.values and work.values(), "learned value"
        if values is not None and self.method != "table":
            measure = "distance" if self.moves.uniform else "cost"
            values, label = values * self._scale, f"{'learned' if work.learner else 'exact'} {measure} ({self._unit})"
        routes = [route for route in self.routes if route.cells]
        title = self._measures(routes[0]) if len(routes) == 1 and routes[0].reached else ""
        places, spots = self.layout.places, [spot for stops in self.stops for _, spot in distinct(stops)]
        stops = [name if name and name in places else cell for cell, name in spots]
        names = self.names | {cell: name for cell, name in spots if name and name not in places}
        save_routes(path, self.layout, routes, values, value_label=label, title=title, stops=stops, names=names)

    def _matches(self, route: Route, row: ScenarioRow) -> bool | None:
        is_comparable = self._as_published and not math.isnan(row.length)
        return abs(route.length - row.length) <= row.tolerance if is_comparable else None

    def _entry(self, number: int, route: Route, stops: Stops) -> dict[str, Any]:
        cells = (
            [route.cells[step] for step in shown_steps(route, stops, self.waypoints)] if self.waypoints else route.cells
        )
        entry = {"start": route.start, "goal": route.goal, "cells": cells, "optimal": route.optimal}
        entry |= {
            name: in_units(self.layout, getattr(route, name)) for name in ("length", "shortest", "cost", "cheapest")
        }
        entry["reason"] = route.reason
        if self.layout.frame:
            entry["points"] = [self.layout.frame.position(cell) for cell in cells]
        if stops:
            steps, spots = zip(*distinct(stops), strict=True)
            entry |= {"order": stops[0][1].order, "stops": [spot.cell for spot in spots], "stop_steps": steps}
            entry |= {"stop_names": [spot.name for spot in spots], "bound": in_units(self.layout, vars(route)["bound"])}
        if self.rows:
            row = self.rows[number]
            entry |= {"line": row.line, "published": finite(row.length), "matches": self._matches(route, row)}
        return entry

    def _line(self, route: Route, stops: Stops, row: ScenarioRow | None = None, matches: bool | None = None) -> str:
        head = " to ".join(
            str(end) if row else self._place(end, self.names.get(end)) for end in (route.start, route.goal)
        )
        if stops:
            head += f" by {counted(len(distinct(stops)), 'stop')}"
            head = head if stops[0][1].order is None else f"order {stops[0][1].order}: {head}"
        if not route.reached:
            return f"{head}: not reached: {route.reason or 'the best moves get there only by slipping'}"
        if not route.optimal:
            verdict = f"{'not known to be' if stops else 'not'} optimal: {route.reason}"
        elif row and matches is not None:
            verdict = "as published" if matches else f"published as {row.length} cells"
        elif stops:
            verdict = "optimal: no other order is better"
        elif self.method == "planner":
            verdict = "the shortest" if self.moves.uniform else "the cheapest"
        else:
            verdict = "optimal: the exact planner confirms it"
        return f"{head}: {self._measures(route)}, {verdict}"

    def _measures(self, route: Route) -> str:
        decimals, text = 8 if self.rows else 2, counted(len(route.cells) - 1, "move")
        if self.layout.scale or self.moves.actions == 8:
            text = f"length {route.length * self._scale:.{decimals}f} {self._unit} in {text}"
        if self.moves.turn_cost:
            text += f" with {counted(route.turns, 'turn')}"
        if not self.moves.uniform:
            text += f", cost {route.cost * self._scale:.8g}{' m' if self.layout.scale else ''}"
        return text

    def _place(self, cell: Cell, name: str | None = None) -> str:
        return f"{name} {self.layout.describe(cell)}" if name else self.layout.describe(cell)

    def _draw(self) -> bool:
        from gridrl.view.routes.text import draw_routes

        rows, columns = self.layout.shape
        width = console().width
        if columns > width or rows > _TALLEST_DRAWN:
            return False
        lines = draw_routes(
            self.layout, self.routes, [spot.cell for stops in self.stops for _, spot in distinct(stops)]
        )
        say("\n".join((" " if 2 * columns <= width else "").join(line) for line in lines))
        return True

    def _turns(self, route: Route, stops: Stops) -> str:
        steps = shown_steps(route, stops, self.waypoints) if self.waypoints else corners(route.cells)
        more = 0 if self.waypoints else max(0, len(steps) - _LONGEST_LISTED)
        shown = " > ".join(self._place(route.cells[step]) for step in steps[: len(steps) - more])
        return shown + (f" > ... {more:,} more turns (--waypoints gives them all)" if more else "")


def _no_route(row: ScenarioRow, error: MapError) -> Route:
    return Route(row.start, row.goal, [], math.inf, math.inf, "loop", False, str(error))


def _say_lines(lines: Sequence[tuple[str, bool]]) -> None:
    """Rich takes longer over a line than learning its route does, so right ones go out plainly."""
    for line, is_right in lines:
        print(printable(line)) if is_right else say(line, "red")
    print(end="", flush=True)
