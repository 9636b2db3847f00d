"""`gridrl route`: its options, and the work that they ask for."""

import sys
from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import replace
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from gridrl.cli import options
from gridrl.cli.console import MISSED, Outputs, progress_bar, say
from gridrl.errors import GridrlError, MapError

if TYPE_CHECKING:
    from gridrl.maps.layout import Cell, Layout
    from gridrl.maps.moves import Moves
    from gridrl.maps.picks.pick_list import PickList
    from gridrl.maps.picks.spots import Spot

_LESSON_STARTS = [(3, 9), (5, 0), (9, 5), (5, 2)]
_ENDS, _VEHICLE, _LEARNING, _OUTPUT = "Where to", "The vehicle", "Learning", "Output"


class Method(StrEnum):
    TABLE = "table"
    GOALS = "goals"
    PLANNER = "planner"


def _option(panel: str, description: str, metavar: str | None = None, *names: str, **more: Any) -> Any:
    return typer.Option(*names, help=description, metavar=metavar, rich_help_panel=panel, **more)


MapArgument = Annotated[
    Path | None,
    typer.Argument(metavar="[MAP]", help="A .map, text, CSV, TSV, xlsx, image or ROS file; else the classic floor."),
]
TurnCost = Annotated[
    float, _option(_VEHICLE, "What a change of heading costs: metres on a map with a scale, or else cells.", "LENGTH")
]
Column = Annotated[
    str | None, _option(_ENDS, "The list's column of places, if several hold some: its heading or letter.", "NAME")
]
PlacesSheet = Annotated[str | None, _option(_ENDS, "The workbook's sheet that holds the list.", "NAME")]


def route(
    map_file: MapArgument = None,
    start: Annotated[
        list[str] | None, _option(_ENDS, "A name, or ROW,COLUMN from 0; X,Y metres on a ROS map. Repeatable.", "PLACE")
    ] = None,
    goal: Annotated[list[str] | None, _option(_ENDS, "Repeat it to drive to the nearest.", "PLACE")] = None,
    visit: Annotated[
        list[str] | None, _option(_ENDS, "A stop. Repeat it for up to 200, which are made in the best order.", "PLACE")
    ] = None,
    places: Annotated[Path | None, _option(_ENDS, "A pick list: a CSV or xlsx file of stops.", "FILE")] = None,
    column: Column = None,
    order_column: Annotated[
        str | None, _option(_ENDS, "The list's column that marks orders, which get a route each; or none.", "NAME")
    ] = None,
    places_sheet: PlacesSheet = None,
    round_trip: Annotated[bool, _option(_ENDS, "After the stops, return to the start.", None, "--round-trip")] = False,
    time_limit: Annotated[
        float | None, _option(_ENDS, "The time allowed for proving the stops' order; by default 30.", "SECONDS")
    ] = None,
    scen: Annotated[
        Path | None, _option(_ENDS, "A Moving AI scenario: solve its rows and compare lengths.", "FILE")
    ] = None,
    limit: Annotated[int | None, _option(_ENDS, "Solve only the scenario's first rows.", "ROWS", min=1)] = None,
    moves: Annotated[int | None, _option(_VEHICLE, "By default 4, or 8 with --scen.", "4|8")] = None,
    turn_cost: TurnCost = 0.0,
    slip: Annotated[float, _option(_VEHICLE, "The chance that a move veers a quarter turn.", "CHANCE")] = 0.0,
    method: Annotated[
        Method | None,
        _option(_LEARNING, "By default a Q-table on small plain maps, and otherwise goals: prioritised sweeping."),
    ] = None,
    steps: Annotated[
        int | None, _option(_LEARNING, "Learn for this many steps, not until the routes are right.")
    ] = None,
    alpha: Annotated[float | None, _option(_LEARNING, "Q-learning's step size.")] = None,
    gamma: Annotated[float | None, _option(_LEARNING, "Q-learning's discount.")] = None,
    epsilon: Annotated[float | None, _option(_LEARNING, "Q-learning's chance of exploring.")] = None,
    legend: options.Legend = None,
    cell_range: options.Range = None,
    sheet: options.Sheet = None,
    resolution: options.Resolution = None,
    cell_size: options.CellSize = None,
    radius: options.Radius = None,
    block: options.Block = None,
    plot: Annotated[
        Path | None, _option(_OUTPUT, "Draw the map, values and routes: .png, .svg or .gif.", "FILE")
    ] = None,
    csv: Annotated[Path | None, _option(_OUTPUT, "Write every cell of every route.", "FILE")] = None,
    waypoints: Annotated[
        bool, _option(_OUTPUT, "Of the cells, keep only the ends, the turns and the stops.", None, "--waypoints")
    ] = False,
    seed: options.Seed = None,
    threads: options.Threads = None,
    json: options.Json = False,
) -> None:
    """Learn the best routes, and have the exact planner check them. Exits with 1 if any is not the best."""
    from gridrl.cli.route.report import Report, announce
    from gridrl.compile.rng import resolve_seed
    from gridrl.maps.read.scenario import load_scenario
    from gridrl.routing import docks
    from gridrl.routing.router import Router

    given = {"alpha": alpha, "gamma": gamma, "epsilon": epsilon}
    changes = {name: value for name, value in given.items() if value is not None}
    touring, plan = bool(visit or places), method is Method.PLANNER
    needs_table = "--alpha, --gamma and --epsilon are" if changes else "--slip is" if slip else ""
    no_table = "--scen" if scen else "a list of stops" if touring else ""
    for refused, why in (
        (scen and map_file is None, "--scen needs a MAP"),
        (
            scen and (start or goal or touring),
            "--scen gives the ends, so leave out --start, --goal, --visit and --places",
        ),
        (limit and not scen, "--limit counts the rows of a scenario, so it needs --scen"),
        (
            (round_trip or time_limit is not None) and not touring,
            "--round-trip and --time-limit need --visit or --places",
        ),
        (
            (column or order_column or places_sheet) and not places,
            "--column, --order-column and --places-sheet need --places",
        ),
        (round_trip and goal, "a round trip ends at its start, so leave out --goal"),
        (no_table and method is Method.TABLE, f"a table has one goal; {no_table} needs --method goals or planner"),
        (needs_table and no_table, f"{needs_table} for a table, which has one goal and so can't serve {no_table}"),
        (needs_table and method not in (None, Method.TABLE), f"{needs_table} for a table, not --method {method}"),
        (steps is not None and plan, "the planner learns nothing, so it takes no --steps"),
        (steps is not None and touring, "the best order needs every distance right, so leave out --steps"),
    ):
        if refused:
            raise GridrlError(why)
    layout = floor_from(map_file, options.of_map(locals()))
    options.check_outputs([plot, csv], [map_file, scen, places])
    if plot is not None:
        from gridrl.view.route_picture import check_suffix

        check_suffix(plot)
    floor = moves_from(layout, (8 if scen else 4) if moves is None else moves, turn_cost)
    if method is None:
        method = Method.TABLE if needs_table or (not no_table and docks.suits_q_learning(floor)) else Method.GOALS
    report = Report(floor, method.value, resolve_seed(seed), slip=slip, as_json=json, waypoints=waypoints)
    announce(layout, errors=json)

    rows_show_progress = scen and not json and sys.stdout.isatty()  # and a bar would write over them
    with nullcontext() if rows_show_progress else progress_bar("planning" if plan else "learning") as progress:
        run: dict[str, Any] = {"steps": steps, "seed": report.seed, "threads": threads, "progress": progress}
        router = Router(floor, plan=plan, **run)
        if scen is not None:
            rows = load_scenario(scen, layout)[:limit]
            report.add_scenario(rows, router.pairs([(row.start, row.goal) for row in rows]), keep=bool(plot or csv))
            work = docks.Work.of(router)
        elif touring:
            from gridrl.routing.tours import TIME_LIMIT, find_tours

            starts = _ends("start", start, layout, layout.starts)
            if len(starts) > 1:
                raise GridrlError(f"a route through stops has one start, not {len(starts)}: give one --start")
            picks = picks_from(
                layout, "--visit", visit, places, json, column=column, order_column=order_column, sheet=places_sheet
            )
            goals = starts if round_trip else _ends("goal", goal, layout, layout.goals) if goal or layout.goals else []
            seconds = TIME_LIMIT if time_limit is None else time_limit
            tours = find_tours(router, starts[0].cell, picks.orders, _cells(goals), seconds)
            report.add_tours(tours, starts + goals, picks)
            work = docks.Work.of(router)
        else:
            starts = _ends("start", start, layout, layout.starts if map_file else _LESSON_STARTS)
            goals = _ends("goal", goal, layout, layout.goals)
            if method is Method.TABLE:
                routes, work = docks.by_table(floor, _cells(starts), _cells(goals), slip, changes, **run)
            else:
                routes, work = docks.by_router(router, _cells(starts), _cells(goals))
            report.add(routes, starts + goals)
    report.print_json(work) if json else report.print_text(work)
    with Outputs(json) as outputs:
        outputs.write(csv, report.write_csv)
        outputs.write(plot, lambda path: report.write_picture(path, work))
    if not report.all_right:
        raise typer.Exit(MISSED)


def floor_from(map_file: Path | None, reading: dict[str, Any]) -> "Layout":
    if map_file is not None:
        return options.layout_from(map_file, **reading)
    from gridrl.worlds.grid.warehouse import CLASSIC_FLOOR

    return options.layout_from(None, default=CLASSIC_FLOOR, **reading)


def moves_from(layout: "Layout", moves: int, turn_cost: float) -> "Moves":
    """On the command line, a turn's cost is in the unit that lengths are printed in."""
    from gridrl.checks import real_number
    from gridrl.maps.moves import moves_on

    return moves_on(layout, moves).with_turn_cost(real_number("--turn-cost", turn_cost, 0) / (layout.scale or 1))


def picks_from(
    layout: "Layout", option: str, texts: list[str] | None, path: Path | None, as_json: bool, **reading: str | None
) -> "PickList":
    """The places that were typed with `option`, then those in the file. It says how the file was read."""
    from gridrl.maps.picks.pick_list import Pick, PickList, load_pick_list
    from gridrl.maps.picks.spots import typed

    spots = [typed("stop" if option == "--visit" else "place", text, layout, option) for text in texts or []]
    if path is None:
        return PickList(tuple(Pick(*spot) for spot in spots))
    listed = load_pick_list(path, layout, **reading)
    orders = "" if listed.order_column is None else f", and orders in {listed.order_column!r}"
    say(f"list: places in column {' and '.join(map(repr, listed.columns))}{orders}", errors=as_json)
    for note in listed.notes:
        say(f"note: {note}", "yellow", errors=as_json)
    blank = ("",) * len(listed.other_columns)
    added = (Pick(*spot, order, blank) for order in listed.orders for spot in spots)  # every order makes these stops
    return replace(listed, picks=(*added, *listed.picks))


def _ends(role: str, given: list[str] | None, layout: "Layout", marked: Sequence["Cell"]) -> list["Spot"]:
    from gridrl.maps.picks.spots import Spot, typed

    if not given and not marked:
        example = "PLACE" if layout.places else "X,Y" if layout.frame else "ROW,COLUMN"
        raise MapError(f"the map marks no {role}, so give one: --{role} {example}")
    return [typed(role, text, layout) for text in given or []] or [
        Spot(layout.free_cell(role, cell)) for cell in marked
    ]


def _cells(spots: Sequence["Spot"]) -> list["Cell"]:
    return [spot.cell for spot in spots]
