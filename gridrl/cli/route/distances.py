"""`gridrl distances`: the table of distances between places."""

import math
from collections.abc import Iterator, Sequence
from itertools import compress
from pathlib import Path
from typing import Annotated, Any

import numpy as np
import typer

from gridrl.cli import options
from gridrl.cli.console import MISSED, Outputs, console, print_json, progress_bar, say
from gridrl.cli.route.command import Column, MapArgument, PlacesSheet, TurnCost, floor_from, moves_from, picks_from
from gridrl.errors import GridrlError
from gridrl.text import printable

MOST_PLACES = 5000


def distances(
    map_file: MapArgument = None,
    place: Annotated[
        list[str] | None, typer.Option(metavar="PLACE", help="A name, or ROW,COLUMN; X,Y on a ROS map. Repeatable.")
    ] = None,
    places: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="A CSV or xlsx file of places. By default, all that the map names."),
    ] = None,
    column: Column = None,
    places_sheet: PlacesSheet = None,
    moves: Annotated[int, typer.Option(metavar="4|8", help="8 allows diagonals.")] = 4,
    turn_cost: TurnCost = 0.0,
    legend: options.Legend = None,
    cell_range: options.Range = None,
    sheet: options.Sheet = None,
    resolution: options.Resolution = None,
    cell_size: options.CellSize = None,
    radius: options.Radius = None,
    block: options.Block = None,
    csv: Annotated[Path | None, typer.Option(metavar="FILE", help="Write the table.")] = None,
    seed: options.Seed = None,
    threads: options.Threads = None,
    json: options.Json = False,
) -> None:
    """Learn the distance from each place to each other. Exits with 1 if some pair has no route."""
    from gridrl.cli.route.report import announce
    from gridrl.maps.room.obstruction import at_end
    from gridrl.routing.router import Router, Target
    from gridrl.storage.tables import write_rows

    layout = floor_from(map_file, options.of_map(locals()))
    options.check_outputs([csv], [map_file, places])
    if csv and csv.suffix.lower() == ".json":
        raise GridrlError("--csv writes CSV; for JSON, use --json and redirect the output")
    if (column or places_sheet) and not places:
        raise GridrlError("--column and --places-sheet need --places")
    announce(layout, errors=json)
    picks = picks_from(layout, "--place", place, places, json, column=column, order_column="none", sheet=places_sheet)
    spots = [(pick.cell, pick.name) for pick in picks.picks]
    spots = spots or [(cell, name) for name, cell in layout.places.items()]  # any that is closed has no routes
    cells: dict[str, Any] = {}
    for cell, name in spots:
        label = name or "{:g},{:g}".format(*layout.frame.position(cell) if layout.frame else cell)
        if cells.setdefault(label, cell) != cell:
            raise GridrlError(f"the name {label!r} is given to both {cells[label]} and {cell}")
    if not cells:
        raise GridrlError("the map names no places, so give some: --place ROW,COLUMN or --places FILE")
    if len(cells) > MOST_PLACES:
        raise GridrlError(
            f"a table can have at most {MOST_PLACES:,} places, not {len(cells):,}; choose some with --places"
        )

    with progress_bar("learning") as progress:
        router = Router(moves_from(layout, moves, turn_cost), seed=seed, threads=threads, progress=progress)
        is_open = [not layout.walls[cell] for cell in cells.values()]
        ends, table = list(compress(cells.values(), is_open)), np.full((len(cells), len(cells)), math.inf)
        closed = [label for label, cell in cells.items() if layout.walls[cell]]
        why = at_end(layout, "place", closed[0], cells[closed[0]]) if closed else ""
        if not ends:
            raise GridrlError(f"every place is closed: {why}")
        between = router.between([*map(router.moves.start_at, ends)], [Target([cell]) for cell in ends])
        table[np.ix_(is_open, is_open)] = between * (layout.scale or 1)
    labels, rows, measure = list(cells), table.round(9).tolist(), "length" if router.moves.uniform else "cost"
    missing = int((table == math.inf).sum())
    if json:
        document = {"places": labels, "cells": [*cells.values()], "distances": rows, "measure": measure}
        document |= {"unit": "metres" if layout.scale else "cells", "optimal": router.proven, "moves": moves}
        print_json(document | {"notes": layout.notes, "updates": router.updates, "seconds": router.seconds})
    else:
        say(f"the least {measure} in {layout.unit}, from each row's place to each column's:")
        for line in _lines(labels, rows, is_written=csv is not None):
            say(line)
        proof = "the exact planner confirms every value" if router.proven else "not proven"
        say(f"prioritised sweeping: {router.updates:,} updates in {router.seconds:.3g} s; {proof}")
    if closed:
        say(f"no routes for {len(closed):,} of the places: {why}", "red", errors=json)
    if np.isinf(between).any():
        origin, target = (list(compress(labels, is_open))[each] for each in divmod(int(between.argmax()), len(ends)))
        say(f"no route for {missing:,} of the pairs, such as {origin} to {target}", "red", errors=json)
    with Outputs(json) as outputs:
        corner = f"{measure} ({layout.unit}) from \\ to"
        outputs.write(csv, lambda path: write_rows(path, _csv_rows(corner, labels, rows)))
    if missing or not router.proven:
        raise typer.Exit(MISSED)


def _csv_rows(corner: str, labels: Sequence[str], rows: list[list[float]]) -> Iterator[dict[str, Any]]:
    for label, row in zip(labels, rows, strict=True):
        values = ("" if math.isinf(value) else int(value) if value.is_integer() else value for value in row)
        yield {corner: label} | dict(zip(labels, values, strict=True))


def _lines(labels: Sequence[str], rows: list[list[float]], is_written: bool) -> Iterator[str]:
    """The table, or as large a corner of it as the terminal holds."""
    names = [printable(label) for label in labels]
    side, width = max(map(len, names)), console().width
    columns: list[list[str]] = []
    for column, name in enumerate(names):
        texts = [name, *("none" if math.isinf(row[column]) else f"{row[column]:.6g}" for row in rows)]
        size = 2 + max(map(len, texts))
        if (width := width - size) < side and columns:
            break
        columns.append([text.rjust(size) for text in texts])
    for line, name in enumerate(["", *names[: len(columns)]]):
        yield name.ljust(side) + "".join(column[line] for column in columns)
    if len(columns) < len(names):
        yield f"these are {len(columns)} of {len(names):,} places" + (
            "" if is_written else "; --csv and --json give all"
        )
