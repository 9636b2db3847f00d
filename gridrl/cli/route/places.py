"""Places as users give them: typed as options, or listed in a CSV file."""

import csv
import math
import re
from pathlib import Path
from typing import Any, NamedTuple

from gridrl.cli.options import cell_from
from gridrl.errors import GridrlError, MapError
from gridrl.maps.layout import Cell, Layout
from gridrl.maps.source import naming, quoted, read_text, split_lines

_LARGEST_FILE, _MOST_TITLE_LINES, _LONGEST_TITLE = 2**22, 20, 2**12
# In order of trust: beside a location, a name is the product's.
_HEADINGS = ("place", "location", "stop", "bin", "slot", "rack", "label", "name")
_TOTAL = re.compile(r"(?:grand |sub-?)?totals?:?|sum:?", re.IGNORECASE)
_ADVICE = "to choose a column, head it `place`, or head two `row` and `column`"


class Spot(NamedTuple):
    cell: Cell
    name: str | None = None


def typed(role: str, text: str, layout: Layout, option: str | None = None) -> Spot:
    cell = cell_from(role, text, layout, option)
    return Spot(cell, layout.places.spelling(text) if text in layout.places else None)


def listed(role: str, path: Path, layout: Layout) -> list[Spot]:
    """A file's places, in its order. Lines are skipped only down to known headings: one may be a misspelt place."""
    with naming(path):
        if path.suffix.lower() in (".xlsx", ".xlsm", ".xls", ".ods"):
            raise MapError("a list of places is read from CSV, so save the sheet as that")
        lines = split_lines(read_text(path, _LARGEST_FILE))
        titles = _title_lines(lines, layout)
        reader = _reader([""] * titles + lines[titles:])
        spots: list[Spot] = []
        headings: list[str] | None = None
        try:
            for fields in (_tidy(row) for row in reader if "".join(row).strip()):
                if headings is None and (headings := _headings(fields, layout)):
                    continue
                if headings:
                    spots.append(_by_heading(role, dict(zip(headings, fields, strict=False)), headings, layout))
                else:
                    spots += _bare(role, [field for field in fields if field], layout, is_first=not spots)
        except (GridrlError, csv.Error) as error:
            raise MapError(f"line {reader.line_num}: {error}") from None
        if not spots:
            raise MapError("it lists no places")
        return spots


def _reader(lines: list[str]) -> Any:
    first = next(filter(str.strip, lines), "")
    delimiter = next((each for each in "\t;" if each in first), ",")
    return csv.reader((line + "\n" for line in lines), delimiter=delimiter, skipinitialspace=True)


def _tidy(row: list[str]) -> list[str]:
    return [" ".join(field.split()) for field in row]


def _title_lines(lines: list[str], layout: Layout) -> int:
    """How many lie above the headings, as in a report. None of them may give a place."""
    for number, line in enumerate(lines[:_MOST_TITLE_LINES]):
        fields = [field for field in _tidy(next(_reader([line[:_LONGEST_TITLE]]))) if field]
        if _headings(fields, layout):
            return number
        if any(field in layout.places for field in fields) or (fields and all(map(_is_number, fields))):
            break
    return 0


def _headings(fields: list[str], layout: Layout) -> list[str]:
    words = [{"col": "column"}.get(word, word) for word in (field.casefold().removesuffix("s") for field in fields)]
    known = {*words} & {*_HEADINGS} or {"row", "column"} <= {*words} or {"x", "y"} <= {*words}
    return words if known and not all(field in layout.places for field in fields if field) else []


def _by_heading(role: str, row: dict[str, str], headings: list[str], layout: Layout) -> Spot:
    name = next((row.get(heading, "") for heading in _HEADINGS if heading in headings), "")
    if name not in layout.places and any(map(_TOTAL.fullmatch, [name, *row.values()])):
        raise MapError("it holds totals, which are no place; delete it")
    if layout.frame and (row.get("x") or row.get("y")):
        cell = cell_from(role, f"{_number('x', row)},{_number('y', row)}", layout)
    elif (row.get("row") or row.get("column")) and {"row", "column"} <= {*headings}:
        cell = layout.free_cell(role, (int(_number("row", row)), int(_number("column", row))))
    elif row.get("x") and name not in layout.places:
        raise MapError(
            "x and y are for ROS maps; head the columns `row` and `column`, which count from 0 at the top left"
        )
    elif name:
        return typed(role, name, layout, "a place")
    else:
        raise MapError("it gives no place")
    if name in layout.places and layout.places[name] != cell:
        raise MapError(f"it puts {quoted(name)} at {cell} and the map has it at {layout.places[name]}; give only one")
    return Spot(cell, name or None)


def _number(heading: str, row: dict[str, str]) -> float:
    """Metres may have a decimal comma, as where CSV is separated by semicolons."""
    text, is_whole = row.get(heading, ""), heading in ("row", "column")
    try:
        number = float(text if is_whole else text.replace(",", "."))
    except ValueError:
        number = math.nan
    if not math.isfinite(number) or (is_whole and not number.is_integer()):
        raise MapError(
            f"the {heading} must be a {'whole number' if is_whole else 'number of metres'}, not {quoted(text)}"
        )
    return number


def _bare(role: str, fields: list[str], layout: Layout, is_first: bool) -> list[Spot]:
    """Names, or the two numbers of one cell."""
    named = [field in layout.places for field in fields]
    if len(fields) == 2 and all(map(_is_number, fields)):
        if any(named):
            raise MapError(f"{', '.join(map(quoted, fields))} could be names or a cell; {_ADVICE}")
        return [typed(role, ",".join(fields), layout, "a place")]
    try:
        return [typed(role, field, layout, "a place") for field in fields]
    except MapError as error:
        if is_first and not all(named):
            raise MapError(f"{error}. If the file has headings or other columns: {_ADVICE}") from None
        raise


def _is_number(text: str) -> bool:
    return text.lstrip("+-").replace(".", "", 1).isdecimal()
