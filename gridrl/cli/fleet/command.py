"""`gridrl fleet`: its options, and the work that they ask for."""

import re
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from gridrl.cli import options
from gridrl.cli.console import MISSED, Outputs, progress_bar
from gridrl.cli.route.command import Column, PlacesSheet, _option, picks_from
from gridrl.errors import GridrlError, Interrupted

if TYPE_CHECKING:
    from gridrl.maps.layout import Cell, Layout

_PLAN, _WORK, _OUTPUT = "One plan", "Endless work", "Output"
_STEPS = 1000
# The options that each job takes, beside the map's, --robots, --seed, --threads and --json.
_TAKEN = {
    "--check": {"check", "scen", "start", "goal"},
    "one plan": {"scen", "start", "goal", "time_limit", "paths", "plot", "heat_map"},
    "endless work": {"goal", "places", "column", "places_sheet", "station", "steps", "runs", "traffic", "save_traffic"}
    | {"paths", "plot", "heat_map", "arrows", "csv"},
}


def fleet(
    map_file: Annotated[
        Path, typer.Argument(metavar="MAP", help="Any plan that `route` reads, or a League of Robot Runners problem.")
    ],
    robots: Annotated[
        str | None, typer.Option(metavar="N[,N...]", help="How many. Several sizes, such as 20,50,100, are compared.")
    ] = None,
    scen: Annotated[Path | None, _option(_PLAN, "A Moving AI scenario: a robot for each row.", "FILE")] = None,
    start: Annotated[
        list[str] | None, _option(_PLAN, "A robot's start: a name, or ROW,COLUMN. Repeat it for each.", "PLACE")
    ] = None,
    goal: Annotated[
        list[str] | None, _option(_PLAN, "A goal for each --start. With --robots, the goals to draw from.", "PLACE")
    ] = None,
    time_limit: Annotated[
        float | None, _option(_PLAN, "The time to spend improving the first plan; by default none.", "SECONDS")
    ] = None,
    check: Annotated[
        Path | None, _option(_PLAN, "Check another solver's paths: .npy, .csv or the visualiser's text.", "FILE")
    ] = None,
    places: Annotated[Path | None, _option(_WORK, "A pick list, which is handed out in order.", "FILE")] = None,
    column: Column = None,
    places_sheet: PlacesSheet = None,
    station: Annotated[
        list[str] | None, _option(_WORK, "After each goal, go to one of these. Repeatable.", "PLACE")
    ] = None,
    steps: Annotated[int | None, _option(_WORK, f"The length of a run; by default {_STEPS:,}.")] = None,
    runs: Annotated[int | None, _option(_WORK, "How many runs, each with its own luck; by default 1.")] = None,
    traffic: Annotated[
        str | None, _option(_WORK, "learned, the default; lanes; none; or a file of saved rules.", "RULES")
    ] = None,
    legend: options.Legend = None,
    cell_range: options.Range = None,
    sheet: options.Sheet = None,
    resolution: options.Resolution = None,
    cell_size: options.CellSize = None,
    radius: options.Radius = None,
    block: options.Block = None,
    plot: Annotated[
        list[Path] | None,
        _option(_OUTPUT, "A .gif films the fleet. A .png or .svg compares sizes, or is the heat map.", "FILE"),
    ] = None,
    heat_map: Annotated[Path | None, _option(_OUTPUT, "Draw where robots wait: .png or .svg.", "FILE")] = None,
    arrows: Annotated[Path | None, _option(_OUTPUT, "Draw the traffic rules: .png or .svg.", "FILE")] = None,
    save_traffic: Annotated[Path | None, _option(_OUTPUT, "Save the traffic rules, as .npz.", "FILE")] = None,
    paths: Annotated[
        Path | None, _option(_OUTPUT, "Write every robot's cells: .npy, .csv, or .txt for mapf-visualizer.", "FILE")
    ] = None,
    csv: Annotated[Path | None, _option(_OUTPUT, "Write the table of sizes.", "FILE")] = None,
    seed: options.Seed = None,
    threads: options.Threads = None,
    json: options.Json = False,
) -> None:
    """Plan collision-free paths for many robots, or run them on endless work and find how many a floor needs."""
    given = dict(locals())
    from gridrl.cli.fleet import report
    from gridrl.cli.route.report import announce
    from gridrl.compile.rng import resolve_seed
    from gridrl.fleets.work.problem import is_problem, load_fleet_problem

    job, sizes = "--check" if check else "one plan" if scen or start else "endless work", _sizes(robots)
    problem = load_fleet_problem(map_file) if is_problem(map_file) else None
    _check_options(given, job, sizes, problem is not None)
    layout = options.layout_from(
        None if problem else map_file, default=problem and problem.layout, **options.of_map(given)
    )
    problem = problem and problem._replace(layout=layout)
    _check_outputs(given, [scen, places, *(problem.files if problem else [map_file])])
    announce(layout, errors=json)
    starts, goals = _cells("start", start, layout), _cells("goal", goal, layout)

    if check:
        from gridrl.fleets.paths import load_paths

        cells = load_paths(check)
        if scen:
            starts, goals = _scenario(scen, layout, sizes or list(cells.shape[1:2]))
        if not report.check(layout, cells, starts, goals, problem, json):
            raise typer.Exit(MISSED)
        return

    settings: dict[str, Any] = {"seed": resolve_seed(seed), "threads": threads}
    if job == "one plan":
        from gridrl.fleets.plans.plan import plan_fleet

        starts, goals = _scenario(scen, layout, sizes) if scen else (starts, goals)
        result, stop = _until_ctrl_c(
            "planning", plan_fleet, layout, starts, goals or [], seconds=time_limit or 0, **settings
        )
        shown = result
        report.plan(result, json)
    else:
        from gridrl.fleets.work.run import run_fleet
        from gridrl.fleets.work.sizing import size_fleet

        if places:
            listed = picks_from(layout, "", None, places, json, column=column, order_column="none", sheet=places_sheet)
            settings["picks"] = [pick.cell for pick in listed.picks]
        settings |= {"goals": goals, "stations": _cells("station", station, layout) or (), "traffic": _rules(traffic)}
        settings |= {"steps": _STEPS if steps is None else steps, "runs": 1 if runs is None else runs}
        if len(sizes) > 1:
            result, stop = _until_ctrl_c("running", size_fleet, problem or layout, sizes, **settings)
            shown = result.runs[result.enough or max(result.runs)]
            report.sizing(result, shown, problem is not None, json)
        else:
            result, stop = _until_ctrl_c("running", run_fleet, problem or layout, *sizes, **settings)
            shown = result
            report.run(result, problem is not None, json)
    with Outputs(json) as outputs:
        outputs.write(paths, shown.save_paths)
        outputs.write(save_traffic, lambda path: shown.traffic.save(path))
        outputs.write(csv, lambda path: result.to_csv(path))
        outputs.write(arrows, lambda path: shown.traffic.plot(path))
        outputs.write(heat_map, shown.plot)
        for picture in plot or []:
            outputs.write(picture, shown.plot if picture.suffix.lower() == ".gif" else result.plot)
    if stop:
        raise KeyboardInterrupt


def _sizes(text: str | None) -> list[int]:
    if text is None:
        return []
    # In 10,000 the comma could part two sizes only if the second were 0.
    parts = re.split(r"[,;\s]+", re.sub(r",(?=0\d\d\b)", "", text).strip(" ,;"))
    if not all(part.isdecimal() and len(part) < 18 and int(part) for part in parts):
        raise GridrlError(f"--robots takes a whole number of 1 or more, or several such as 20,50,100, not {text!r}")
    return sorted(set(map(int, parts)))


def _check_options(given: dict[str, Any], job: str, sizes: list[int], is_problem: bool) -> None:
    used = {name for names in _TAKEN.values() for name in names if given[name] not in (None, [])}
    for name in sorted(used - _TAKEN[job]):
        other = "one plan, from --scen or --start" if name in _TAKEN["one plan"] else "endless work"
        raise GridrlError(f"--{name.replace('_', '-')} is for {other}, so it doesn't go with {job}")
    for refused, why in (
        (
            is_problem and used & {"scen", "start", "goal", "places", "station"},
            "a problem has its own starts and tasks, so leave out --scen, --start, --goal, --places and --station",
        ),
        ("scen" in used and used & {"start", "goal"}, "--scen gives the ends, so leave out --start and --goal"),
        (sizes and job != "endless work" and "scen" not in used, f"with {job}, --robots counts the rows of a --scen"),
        (len(sizes) > 1 and job != "endless work", "several sizes of fleet are for endless work; give one number"),
        (
            job == "endless work" and not (sizes or is_problem),
            "give --robots N for endless work, or for one plan --scen, or a --start and a --goal for each robot",
        ),
        (used >= {"goal", "places"}, "give --goal to draw from, or a pick list, but not both"),
        (used & {"column", "places_sheet"} and "places" not in used, "--column and --places-sheet need --places"),
        (
            "csv" in used and len(sizes) < 2,
            "--csv writes the table of several sizes; --paths FILE.csv writes the paths",
        ),
    ):
        if refused:
            raise GridrlError(why)


def _check_outputs(given: dict[str, Any], inputs: list[Any]) -> None:
    from gridrl.fleets.paths import check_suffix

    plots, stills = given["plot"] or [], [given["heat_map"], given["arrows"]]
    saved, rules = given["save_traffic"], given["traffic"]
    files = [given["paths"], given["csv"], saved, *stills, *plots]
    options.check_outputs(files, [*inputs, Path(rules) if rules and Path(rules).is_file() else None])
    if given["paths"]:
        check_suffix(given["paths"])
    if saved and saved.suffix.lower() != ".npz":
        raise GridrlError(f"can't save to {saved}: the file is a NumPy archive, so end its name in .npz")
    if plots or any(stills):
        from gridrl.view import route_picture
        from gridrl.view.fleets.floor_pictures import check_still

        for path in filter(None, [*plots, *stills]):
            route_picture.check_suffix(path) if path in plots else check_still(path)


def _cells(role: str, texts: list[str] | None, layout: "Layout") -> Any:
    from gridrl.maps.picks.spots import typed

    return [typed(role, text, layout).cell for text in texts] if texts else None


def _scenario(path: Path, layout: "Layout", sizes: list[int]) -> "tuple[list[Cell], list[Cell]]":
    from gridrl.maps.read.scenario import load_scenario

    rows = load_scenario(path, layout)
    if (count := sizes[0] if sizes else len(rows)) > len(rows):
        raise GridrlError(f"{path} has rows for only {len(rows):,} robots, not {count:,}")
    return [row.start for row in rows[:count]], [row.goal for row in rows[:count]]


def _rules(text: str | None) -> Any:
    from gridrl.fleets.work.traffic import KINDS, Traffic
    from gridrl.text import hint

    if text is None or text.lower() in KINDS:
        return (text or "learned").lower()
    if not Path(text).is_file():
        raise GridrlError(
            f"--traffic takes learned, lanes, none or a file of saved rules, not {text!r}{hint(text, KINDS)}"
        )
    from gridrl.loading import load

    if not isinstance(rules := load(text), Traffic):
        raise GridrlError(f"{text} holds no traffic rules: those are written by --save-traffic")
    return rules


def _until_ctrl_c(label: str, work: Any, *arguments: Any, **settings: Any) -> tuple[Any, bool]:
    """The result, and whether it is only as far as the work had got."""
    try:
        with progress_bar(label) as progress:
            return work(*arguments, progress=progress, **settings), False
    except Interrupted as stop:
        return stop.result, True
