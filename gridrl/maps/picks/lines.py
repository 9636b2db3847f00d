"""A pick list's lines as text, from a CSV file or a workbook."""

import csv
import functools
import re
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

from gridrl.errors import MapError
from gridrl.maps.source import chosen, counted, quoted, read_text, split_lines

_LARGEST_FILE = 2**24
_SEPARATORS = "\t;|,"  # the comma is last, since it may be a decimal mark, or part several places in a cell
_SAMPLED_LINES = 200


class Line(NamedTuple):
    number: int  # as an editor or a spreadsheet shows it
    fields: list[str]

    def field(self, column: int) -> str:
        return self.fields[column] if column < len(self.fields) else ""

    @property
    def filled(self) -> list[str]:
        return [field for field in self.fields if field]


def read_lines(path: Path, sheet: str | None, is_place: Callable[[str], bool], notes: list[str]) -> list[Line]:
    """The lines that aren't blank."""
    suffix = path.suffix.lower()
    if suffix in (".xls", ".xlsb", ".ods", ".numbers"):
        raise MapError(f"a {suffix} file can't be read as a list of places; save it as .xlsx or CSV")
    if suffix in (".xlsx", ".xlsm"):
        lines = _sheet_lines(path, sheet, is_place, notes)
    elif sheet is not None:
        raise MapError("only a workbook has sheets, so leave out the sheet's name")
    else:
        lines = _text_lines(split_lines(read_text(path, _LARGEST_FILE)))
    tidy = functools.cache(_tidy)
    return [line for number, fields in lines if (line := Line(number, [*map(tidy, fields)])).filled]


def _tidy(field: str) -> str:
    """On one line, unpadded, and without the ="0012" with which exports keep a spreadsheet from dropping zeros."""
    field = " ".join(re.sub(r"\s*\n\s*", ", ", field.replace("\u200b", "").strip()).split())
    return field[2:-1] if re.fullmatch(r'="[^"]*"', field) else field


def _text_lines(lines: list[str]) -> list[Line]:
    def alike(separator: str) -> int:
        """How many lines have one number of fields. csv.Sniffer is misled by titles and by lists in cells."""
        widths = Counter(len(line.fields) for line in _split(lines[:_SAMPLED_LINES], separator))
        return max((count for width, count in widths.items() if width > 1), default=0)

    if declared := re.fullmatch(r'"?sep=(.)"?', lines[0]):
        return _split(["", *lines[1:]], declared[1])
    return _split(lines, max(_SEPARATORS, key=lambda separator: (alike(separator), separator in lines[0])))


def _split(lines: list[str], separator: str) -> list[Line]:
    reader = csv.reader((line + "\n" for line in lines), delimiter=separator, skipinitialspace=True)
    try:
        return [Line(reader.line_num, fields) for fields in reader]
    except csv.Error as error:
        raise MapError(f"line {reader.line_num}: {error}; is a quote left open?") from None


def _sheet_lines(path: Path, name: str | None, is_place: Callable[[str], bool], notes: list[str]) -> list[Line]:
    """From the named sheet, or the one that the workbook opens at, or else the first that holds a place."""
    from gridrl.maps.excel.workbook import open_workbook, text_of, texts_of

    book = open_workbook(path, data_only=False)[0]

    def holds_place(sheet: Any) -> bool:
        return any(is_place(text_of(cell.value)) for cell in sheet._cells.values())

    if name is None:
        shown = [sheet for sheet in book.worksheets if sheet.sheet_state == "visible"] or book.worksheets
        sheet = max(shown, key=lambda sheet: (holds_place(sheet), sheet is book.active))
        if others := [other.title for other in shown if other is not sheet and holds_place(other)]:
            notes.append(
                f"Read the list on the sheet {quoted(sheet.title)}. Places are also on "
                f"{counted(len(others), 'other')}, such as {quoted(others[0])}, which --places-sheet chooses."
            )
    else:
        sheet = chosen({sheet.title: sheet for sheet in book.worksheets}, name)
    lines = [Line(number, fields) for number, fields in enumerate(texts_of(sheet, path), 1)]
    for number, fields in lines:
        if number in sheet.row_dimensions and sheet.row_dimensions[number].hidden and any(map(is_place, fields)):
            raise MapError(
                f"row {number} is hidden or filtered out, so the sheet doesn't show what would be read. "
                "Show every row, or copy the rows that you want to a new sheet"
            )
    return lines
