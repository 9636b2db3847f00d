"""Choosing the reader for a floor plan."""

import os
import textwrap
from pathlib import Path

from gridrl.errors import MapError
from gridrl.files import FilePath
from gridrl.maps.layout import Layout
from gridrl.maps.legend.entries import Legend, LegendLike
from gridrl.maps.read import documents, movingai
from gridrl.maps.read.text import parse_text
from gridrl.maps.scale import Coarsening, scaled
from gridrl.maps.source import naming, quoted, read_text
from gridrl.maps.table import Box

YAML_SUFFIXES = (".yaml", ".yml")
WORKBOOK_SUFFIXES = (".xlsx", ".xlsm")
IMAGE_SUFFIXES = (".png", ".pgm", ".pbm", ".ppm", ".pnm", ".bmp", ".gif", ".jpg", ".jpeg", ".tif", ".tiff", ".webp")
_REMEDIES = {
    **dict.fromkeys((".xls", ".xlsb", ".ods", ".numbers"), "save it as .xlsx"),
    **dict.fromkeys((".pdf", ".svg", ".dxf", ".dwg"), "export it as .png"),
    ".npz": "save the one array with numpy.save",
    ".scen": "give the .map file, and this one with --scen",
}


def load_map(
    path: FilePath,
    *,
    legend: LegendLike | None = None,
    range: str | None = None,
    sheet: str | None = None,
    resolution: float | None = None,
    cell_size: float | None = None,
) -> Layout:
    """Read a plan from a workbook, a text or CSV file, an image, an array, a ROS map or a Moving AI map.

    The layout's `notes` say what was skipped. If something drawn has no clear meaning, one `MapError` lists
    it all and suggests a legend.

    Args:
        path: the file. Its extension picks the format; any that isn't known is read as text.
        legend: what symbols, patterns of labels and colours mean, as `"wall=A*,wall=#4472C4,cost3=yellow"` or
            `{"free": 1, "wall": [0, "T"]}`. It adds to the default: `.`, `0` and an empty cell are free; `#`, `X`,
            `@`, `1` and black are walls; `S` is a start; `G` is a goal; `^ > v <` are the only ways out of a cell.
        range: the cells that hold the plan, such as `"B3:Y16"`. By default all but titles, keys and margins.
        sheet: the name of the sheet in a workbook, or of the plan in a JSON or YAML file that holds several.
        resolution: the side of one of the file's cells or pixels, in metres. A ROS map gives its own.
        cell_size: merge a scaled map into cells of this side, in metres. A cell is blocked if any part of it is.

    Examples:
        >>> import pathlib, tempfile
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     path = pathlib.Path(folder, "hall.csv")
        ...     _ = path.write_text("DOCK,.,A01\\n.,.,A02")
        ...     layout = gridrl.load_map(path, legend="free=DOCK,wall=A*", resolution=1.2)
        >>> layout.places, layout.scale
        ({'DOCK': (0, 0), 'A01': (0, 1), 'A02': (1, 1)}, 1.2)
    """
    if not isinstance(path, str | os.PathLike):
        raise MapError(f"the map must be a file's path, not {quoted(path)}")
    file, meanings, box = Path(path), Legend(legend), None if range is None else Box.parse(range)
    with naming(file):
        if file.suffix.lower() in YAML_SUFFIXES:
            from gridrl.maps.read.images import ros

            document = ros.load_yaml(file)
            if ros.is_ros_map(document) or not documents.plans_in(document):
                _refuse("a ROS map", legend=meanings.given, range=box, sheet=sheet, resolution=resolution is not None)
                return ros.read_ros(file, document, cell_size)
            layout = documents.read_document(document, meanings, box, sheet)
        else:
            layout = _read(file, meanings, box, sheet)
        if layout.scale or layout.plan is not layout:
            _refuse("this saved layout", resolution=resolution is not None, cell_size=cell_size is not None)
        elif resolution is not None:
            return scaled(layout, Coarsening(resolution, cell_size))
        elif cell_size is not None:
            raise MapError("a cell size needs the map's scale: give --resolution, in metres a cell or pixel")
        return layout


def _read(file: Path, legend: Legend, box: Box | None, sheet: str | None) -> Layout:
    suffix = file.suffix.lower()
    if suffix in _REMEDIES:
        raise MapError(f"a {suffix} file can't be read as a map; {_REMEDIES[suffix]}")
    if suffix in WORKBOOK_SUFFIXES:
        from gridrl.maps.read.sheets import read_workbook

        return read_workbook(file, legend, box, sheet)
    if suffix == ".json":
        document = documents.load_json(file)
        if not (isinstance(document, dict) and {"walls", "exits"} <= document.keys()):
            return documents.read_document(document, legend, box, sheet)
        _refuse("a saved layout", legend=legend.given, range=box, sheet=sheet)
        return Layout.from_dict(document)
    _refuse(f"a {suffix or 'text'} file", sheet=sheet)
    if suffix in IMAGE_SUFFIXES:
        from gridrl.maps.read.images.drawing import read_image

        _refuse("an image", range=box)
        return read_image(file, legend)
    if suffix == ".npy":
        return documents.read_array(file, legend, box)
    return _parse(read_text(file), legend, box, is_map_file=suffix == ".map")


def parse_map(text: str, *, legend: LegendLike | None = None) -> Layout:
    """Read a plan from a string, in any text format that `load_map` reads.

    Args:
        text: the plan. A triple-quoted string may be indented.
        legend: as for `load_map`.

    Examples:
        >>> layout = gridrl.parse_map("S.#\\n~.G", legend="cost3=~")
        >>> layout.goal, layout.costs.tolist()
        ((1, 2), [[1.0, 1.0, 1.0], [3.0, 1.0, 1.0]])
    """
    if not isinstance(text, str):
        raise MapError(f"the map must be a string, not {quoted(text)}")
    if text.startswith("\n"):  # a triple-quoted string: its first line and indent belong to the code
        text = textwrap.dedent(text[1:]) if "\t" not in text else text[1:]
    return _parse(text, Legend(legend), None)


def _parse(text: str, legend: Legend, box: Box | None, is_map_file: bool = False) -> Layout:
    # G and S are plain ground in a Moving AI map, so its header must not pass for a title.
    if movingai.has_header(text, is_map_file):
        _refuse("a Moving AI map", legend=legend.given, range=box)
        return movingai.parse_movingai(text)
    if is_map_file and box is None and (grid := movingai.counted_grid(text)):
        return parse_text(text, Legend({"e": "free", "r": "free"} | legend.given), grid)
    return parse_text(text, legend, box)


def _refuse(kind: str, **options: object) -> None:
    for name, is_given in options.items():
        if is_given:
            raise MapError(f"a {name.replace('_', ' ')} does not apply to {kind}, so leave it out")


def files_of(path: FilePath) -> list[Path]:
    """Every file that `load_map(path)` reads."""
    file = Path(path)
    if file.suffix.lower() not in YAML_SUFFIXES or not file.is_file():
        return [file]
    from gridrl.maps.read.images import ros

    with naming(file):
        document = ros.load_yaml(file)
        return [file, ros.image_of(file, document)] if ros.is_ros_map(document) else [file]
