"""Options that several commands take."""

import ast
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from gridrl.envs.registry import world_named
from gridrl.errors import GridrlError
from gridrl.files import FilePath, check_writable
from gridrl.worlds.catalogue import FAMILY_NAMES, SHORT_NAMES

if TYPE_CHECKING:
    from gridrl.maps.layout import Cell, Layout

Seed = Annotated[int | None, typer.Option(help="Repeats a run exactly. By default a fresh one, which is reported.")]
Json = Annotated[bool, typer.Option("--json", help="Print one JSON object, and nothing else, to standard output.")]
Threads = Annotated[int | None, typer.Option(help="By default one for each core.")]
WorldName = Annotated[str, typer.Argument(metavar="WORLD", help=f"{', '.join(SHORT_NAMES | FAMILY_NAMES)}, or an id.")]
Settings = Annotated[
    list[str] | None,
    typer.Option(
        "--set",
        metavar="NAME=VALUE",
        help="A world's argument, as in Python, so in cells and not metres: slip=0.1, goal=16,10, stops=A01,B07.",
    ),
]


def _map_option(description: str, metavar: str, *names: str) -> Any:
    return typer.Option(*names, help=description, metavar=metavar, rich_help_panel="The map")


MapFile = Annotated[Path | None, _map_option("The layout of a warehouse, a truck or rware.", "FILE", "--map")]
Legend = Annotated[
    str | None, _map_option("What symbols, labels and colours mean: wall=A*,free=green,cost3=yellow.", "ROLE=WHAT,...")
]
Range = Annotated[str | None, _map_option("The cells of a sheet or table that hold the plan.", "B3:Y16", "--range")]
Sheet = Annotated[str | None, _map_option("The workbook's sheet that holds the plan.", "NAME")]
Resolution = Annotated[float | None, _map_option("The side of the file's cells or pixels.", "METRES")]
CellSize = Annotated[float | None, _map_option("Coarsen a map that has a scale to cells of this side.", "METRES")]
Radius = Annotated[
    float | None, _map_option("Keep this far from walls: metres on a map with a scale, or else cells.", "LENGTH")
]
Block = Annotated[
    list[str] | None, _map_option("Close a place, a cell, or a rectangle such as 2,3:5,4. Repeatable.", "PLACE")
]
MAP_OPTIONS = ("legend", "cell_range", "sheet", "resolution", "cell_size", "radius", "block")
_PLACE_ARGUMENTS = ("start", "goal", "stops", "stations")


def layout_from(
    map_file: Path | None,
    *,
    default: "Layout | None" = None,
    legend: str | None = None,
    cell_range: str | None = None,
    sheet: str | None = None,
    resolution: float | None = None,
    cell_size: float | None = None,
    radius: float | None = None,
    block: list[str] | None = None,
) -> "Layout":
    """The map as the options describe it. With no file it is `default`, which can still be blocked and inflated."""
    reading: dict[str, Any] = {
        "legend": legend,
        "range": cell_range,
        "sheet": sheet,
        "resolution": resolution,
        "cell_size": cell_size,
    }
    reading = {name: value for name, value in reading.items() if value is not None}
    if map_file is not None:
        from gridrl.maps.read.load import load_map

        layout = load_map(map_file, **reading)
    elif reading or default is None:
        given = [*reading] or ["block" if block else "radius"]
        raise GridrlError(
            f"--{given[0].replace('_', '-')} describes a map, so it needs {'a MAP' if default else '--map'}"
        )
    else:
        layout = default
    if block:
        layout = layout.block([each for text in block for each in _to_block(text, layout)])
    return layout if radius is None else layout.inflate(radius)


def _to_block(text: str, layout: "Layout") -> "list[Cell | str]":
    from gridrl.maps.picks.spots import name_or_cell

    if text in layout.places or text.count(":") != 1:
        return [name_or_cell("--block", text, layout)]
    corners = [name_or_cell("--block", corner, layout) for corner in text.split(":")]
    layout.block(corners)  # refuses a corner that is off the map, before the rectangle is listed
    rows, columns = zip(*(layout.places[each] if isinstance(each, str) else each for each in corners), strict=True)
    return [
        (row, column) for row in range(min(rows), max(rows) + 1) for column in range(min(columns), max(columns) + 1)
    ]


def of_map(given: Mapping[str, Any]) -> dict[str, Any]:
    """The map's options, out of all of a command's."""
    return {name: given[name] for name in MAP_OPTIONS}


def world_arguments(name: str, map_file: Path | None, settings: list[str] | None, **reading: Any) -> dict[str, Any]:
    """A world's arguments from --set, --map and the map's options."""
    from gridrl.cli.console import say

    arguments = dict(assignment("--set", setting) for setting in settings or [])
    given = {option for option, value in reading.items() if value not in (None, [])}
    if map_file is None and not given:
        return arguments
    if "layout" in arguments:
        raise GridrlError("the map's options are for --map, so leave out --set layout")
    own = getattr(world_named(name), "layout", None) if map_file is None and given <= {"block", "radius"} else None
    arguments["layout"] = layout = layout_from(map_file, default=own, **reading)
    for note in layout.notes:
        say(f"note: {note}", errors=True)
    for setting in settings or []:
        argument, value = assignment("--set", setting)
        if argument in _PLACE_ARGUMENTS and layout.places:
            arguments[argument] = _names_in(setting.partition("=")[2].strip(), value, layout)
    return arguments


def _names_in(text: str, literal: Any, layout: "Layout") -> Any:
    """A place's name, or several with commas between, whatever Python would make of them. Two numbers are a cell."""
    names = [name.strip() for name in text.split(",")]
    if text in layout.places or (len(names) == 1 and text.isdecimal()):
        return text
    are_names = literal == text or (len(names) != 2 and all(name in layout.places for name in names))
    return names if are_names and len(names) > 1 else literal


def assignment(option: str, text: str) -> tuple[str, Any]:
    """NAME=VALUE, where the value is a Python literal, true or false, or else plain text."""
    name, equals, value = (part.strip() for part in text.partition("="))
    if not (name and equals):
        raise GridrlError(f"{option} takes NAME=VALUE, not {text!r}")
    try:
        return name.replace("-", "_"), ast.literal_eval({"true": "True", "false": "False"}.get(value, value))
    except (ValueError, SyntaxError):
        return name.replace("-", "_"), value


def check_outputs(outputs: list[Path | None], inputs: list[FilePath | None]) -> None:
    """Refuse, before the work, an output that can't be written or that would overwrite an input or another."""
    if not any(outputs):
        return
    from gridrl.maps.read.load import files_of

    taken = [file for path in inputs if path is not None for file in files_of(path)]
    for output in filter(None, outputs):
        check_writable(output)
        for other in taken:
            if output.resolve() == other.resolve() or (output.exists() and other.exists() and output.samefile(other)):
                raise GridrlError(f"{output} would be overwritten: this command also reads or writes it")
        taken.append(output)
