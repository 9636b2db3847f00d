"""Options that several commands take."""

import ast
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from gridrl.envs.registry import SHORT_NAMES, world_named
from gridrl.errors import GridrlError
from gridrl.files import FilePath, check_writable

if TYPE_CHECKING:
    from gridrl.worlds.world import World

Seed = Annotated[int | None, typer.Option(help="Repeats a run exactly. By default a fresh one, which is reported.")]
Json = Annotated[bool, typer.Option("--json", help="Print one JSON object, and nothing else, to standard output.")]
Threads = Annotated[int | None, typer.Option(help="By default one for each core.")]
Legend = Annotated[str | None, typer.Option(help="What a plan's symbols mean, such as free=1,wall=0,start=2,goal=3.")]
CellSize = Annotated[float | None, typer.Option(help="Coarsen a ROS map to cells of this many metres.")]
WorldName = Annotated[str, typer.Argument(metavar="WORLD", help=f"{', '.join(SHORT_NAMES)}, or an id.")]
MapFile = Annotated[Path | None, typer.Option("--map", help="The layout of a warehouse or truck.")]
Settings = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="NAME=VALUE", help="One of the world's arguments, such as slip=0.1 or goal=16,10."),
]


def world_from(
    name: str, map_file: Path | None, legend: str | None, cell_size: float | None, settings: list[str] | None
) -> "World":
    return world_named(name, **world_arguments(map_file, legend, cell_size, settings))


def world_arguments(
    map_file: Path | None, legend: str | None, cell_size: float | None, settings: list[str] | None
) -> dict[str, Any]:
    from gridrl.cli.console import say
    from gridrl.maps.load import load_map

    arguments = dict(assignment("--set", setting) for setting in settings or [])
    if map_file is not None:
        arguments["layout"] = load_map(map_file, legend=legend, cell_size=cell_size)
        for note in arguments["layout"].notes:
            say(f"note: {note}", errors=True)
    elif legend is not None or cell_size is not None:
        raise GridrlError("--legend and --cell-size describe a map, so they need --map")
    return arguments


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
    from gridrl.maps.load import files_of

    taken = [file for path in inputs if path is not None for file in files_of(path)]
    for output in filter(None, outputs):
        check_writable(output)
        for other in taken:
            if output.resolve() == other.resolve() or (output.exists() and other.exists() and output.samefile(other)):
                raise GridrlError(f"{output} would be overwritten: this command also reads or writes it")
        taken.append(output)
