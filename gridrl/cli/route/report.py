"""What `gridrl route` prints and writes. Lengths and costs are in metres on a map with a scale, or else in cells."""

import json
import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from gridrl.cli.console import console, say
from gridrl.cli.route.places import Spot
from gridrl.errors import MapError
from gridrl.maps.layout import Cell, Layout
from gridrl.maps.moves import HEADINGS, Moves
from gridrl.maps.read.scenario import ScenarioRow
from gridrl.maps.source import counted
from gridrl.planning.routes import Route, corners
from gridrl.routing.docks import Work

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
    stops: list[tuple[int, Spot]] = field(default_factory=list)  # each with the step at which it is made

    def __post_init__(self) -> None:
        self.layout = layout = self.moves.layout
        self._scale, self._unit = layout.scale or 1, layout.unit
        self._as_published = self.moves.actions == 8 and self.moves.uniform and layout.plan is layout

    def add(self, routes: Sequence[Route], ends: Sequence[Spot], stops: Sequence[Spot] = ()) -> None:
        self.routes, self.right = list(routes), sum(route.optimal and route.reached for route in routes)
        self.names = {spot.cell: spot.name for spot in ends if spot.name}
        if stops:
            tour: Any = routes[0]
            step_at = dict(zip(tour.stops, tour.stop_steps, strict=True))
            self.stops = sorted(((step_at[stop.cell], stop) for stop in dict.fromkeys(stops)), key=lambda each: each[0])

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
                lines.append((f"line {row.line}: {self._line(route, row, matches)}", is_right))
            if lines and not self.as_json:
                _say_lines(lines)

    @property
    def all_right(self) -> bool:
        return self.right == len(self.rows or self.routes)

    def print_json(self, work: Work) -> None:
        document = {
            "routes": [self._entry(number, route) for number, route in enumerate(self.routes)],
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
        if work.returns:
            document |= dict(zip(("expected_return", "best_return"), map(_finite, work.returns), strict=True))
        print(json.dumps(document, allow_nan=False))

    def print_text(self, work: Work) -> None:
        if self.rows:
            plain = "the planner (the published lengths are for 8 moves on the plain map)"
            judge = "the published lengths" if self._as_published else plain
            say(f"{self.right:,} of {len(self.rows):,} rows match {judge}", "bold")
        else:
            drawn = self._draw()
            for route in self.routes:
                say(self._line(route), "" if route.optimal and route.reached else "red")
                if self.waypoints or not (drawn or self.stops):
                    say("  " + self._turns(route))
            so_far = self._so_far(self.routes[0].cells) if self.stops else []
            for number, (step, stop) in enumerate(self.stops, 1):
                say(f"{number:4}. {self._place(*stop)}, after {round(so_far[step], 2):.12g} {self._unit}")
        if work.returns:
            earned, best = work.returns
            say(f"with slip {self.slip:g}, the expected return is {earned:.2f}, and the best possible {best:.2f}")
        if work.learner is None:
            say(f"planned in {work.seconds:.2f} s; nothing was learned")
        else:
            say(f"{work.learner}: {work.updates:,} updates in {work.seconds:.3g} s, seed {self.seed}")

    def write_csv(self, path: Path) -> None:
        from gridrl.storage.tables import write_rows

        write_rows(path, (row for number, route in enumerate(self.routes) for row in self._csv_rows(number, route)))

    def write_picture(self, path: Path, work: Work) -> None:
        from gridrl.view.route_picture import save_routes

        values, label = work.values and work.values(), "learned value"
        if values is not None and self.method != "table":
            measure = "distance" if self.moves.uniform else "cost"
            values, label = values * self._scale, f"{'learned' if work.learner else 'exact'} {measure} ({self._unit})"
        routes = [route for route in self.routes if route.cells]
        title = self._measures(routes[0]) if len(routes) == 1 and routes[0].reached else ""
        places = self.layout.places
        stops = [name if name and name in places else cell for _, (cell, name) in self.stops]
        names = self.names | {cell: name for _, (cell, name) in self.stops if name and name not in places}
        save_routes(path, self.layout, routes, values, value_label=label, title=title, stops=stops, names=names)

    def _matches(self, route: Route, row: ScenarioRow) -> bool | None:
        return abs(route.length - row.length) <= row.tolerance if self._as_published else None

    def _kept(self, route: Route) -> Sequence[int]:
        """The steps that outputs show."""
        if self.waypoints and route.cells:
            return sorted({*corners(route.cells), *(step for step, _ in self.stops)})
        return range(len(route.cells))

    def _so_far(self, cells: Sequence[Cell]) -> list[float]:
        lengths, diagonals = [0.0], 0
        for step in range(1, len(cells)):
            diagonals += cells[step][0] != cells[step - 1][0] and cells[step][1] != cells[step - 1][1]
            lengths.append(self._scaled(step - diagonals + diagonals * math.sqrt(2)) or 0.0)
        return lengths

    def _scaled(self, length: float) -> float | None:
        return _finite(float(f"{length * self._scale:.12g}") if self.layout.scale else length)  # 0.3, not 3 * 0.1

    def _entry(self, number: int, route: Route) -> dict[str, Any]:
        cells = [route.cells[step] for step in self._kept(route)] if self.waypoints else route.cells
        entry = {"start": route.start, "goal": route.goal, "cells": cells, "optimal": route.optimal}
        entry |= {name: self._scaled(getattr(route, name)) for name in ("length", "shortest", "cost", "cheapest")}
        entry["reason"] = route.reason
        if self.layout.frame:
            entry["points"] = [self.layout.frame.position(cell) for cell in cells]
        if self.stops:
            entry["stops"] = [stop.cell for _, stop in self.stops]
            entry["stop_names"] = [stop.name for _, stop in self.stops]
            entry |= {"stop_steps": [step for step, _ in self.stops], "bound": self._scaled(vars(route)["bound"])}
        if self.rows:
            row = self.rows[number]
            entry |= {"line": row.line, "published": row.length, "matches": self._matches(route, row)}
        return entry

    def _line(self, route: Route, row: ScenarioRow | None = None, matches: bool | None = None) -> str:
        head = " to ".join(
            str(end) if row else self._place(end, self.names.get(end)) for end in (route.start, route.goal)
        )
        if self.stops:
            head += f" by {counted(len(self.stops), 'stop')}"
        if not route.reached:
            return f"{head}: not reached: {route.reason or 'the best moves get there only by slipping'}"
        if not route.optimal:
            verdict = f"{'not known to be' if self.stops else 'not'} optimal: {route.reason}"
        elif row and matches is not None:
            verdict = "as published" if matches else f"published as {row.length} cells"
        elif self.stops:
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
        lines = draw_routes(self.layout, self.routes, [stop.cell for _, stop in self.stops])
        say("\n".join((" " if 2 * columns <= width else "").join(line) for line in lines))
        return True

    def _turns(self, route: Route) -> str:
        steps = self._kept(route) if self.waypoints else corners(route.cells)
        more = 0 if self.waypoints else max(0, len(steps) - _LONGEST_LISTED)
        shown = " > ".join(self._place(route.cells[step]) for step in steps[: len(steps) - more])
        return shown + (f" > ... {more:,} more turns (--waypoints gives them all)" if more else "")

    def _csv_rows(self, number: int, route: Route) -> Iterator[dict[str, Any]]:
        # A request without a route still gets a line, so that none goes missing unnoticed.
        cells, frame = route.cells or [route.start], self.layout.frame
        so_far, last = self._so_far(cells), len(cells) - 1
        places = {step: [self.names[cells[step]]] for step in (0, last) if cells[step] in self.names}
        for order, (step, stop) in enumerate(self.stops, 1):
            places.setdefault(step, []).append(stop.name or f"stop {order}")
        totals = {"length": self._scaled(route.length), "optimal": route.optimal}
        for step in self._kept(route) or [0]:
            row: dict[str, Any] = {"route": number, "step": step, "row": cells[step][0], "column": cells[step][1]}
            if frame:
                row["x"], row["y"] = frame.position(cells[step])
            here, there = cells[min(step, last - 1)], cells[min(step + 1, last)]
            yield (
                row
                | totals
                | {
                    "heading": HEADINGS.get((there[0] - here[0], there[1] - here[1])),
                    "distance": so_far[step],
                    "cost": self._scaled(route.cost),
                    "unit": self._unit,
                    "place": " + ".join(dict.fromkeys(places.get(step, ()))),
                }
            )


def _no_route(row: ScenarioRow, error: MapError) -> Route:
    return Route(row.start, row.goal, [], math.inf, math.inf, "loop", False, str(error))


def _say_lines(lines: Sequence[tuple[str, bool]]) -> None:
    """Rich takes longer over a line than learning its route does, so right ones go out plainly."""
    for line, is_right in lines:
        print(line) if is_right else say(line, "red")
    print(end="", flush=True)


def _finite(number: float) -> float | None:
    return number if math.isfinite(number) else None
