"""Excel workbooks: opening one safely, choosing its sheet, and reading the sheet's cells."""

import re
import warnings
import zipfile
from collections import Counter
from pathlib import Path
from typing import Any

from openpyxl.reader.excel import ExcelReader
from openpyxl.utils import range_boundaries

from gridrl.errors import MapError
from gridrl.maps.excel import styling
from gridrl.maps.excel.covers import covers_of
from gridrl.maps.grids import Cell
from gridrl.maps.layout import Layout
from gridrl.maps.legend.entries import UNKNOWN, Legend
from gridrl.maps.read.plan import read_table
from gridrl.maps.read.table import Box, Content, Table
from gridrl.maps.source import check_file, chosen, counted, quoted

# Lower than for other formats, since openpyxl makes an object of every cell.
MAX_SHEET_CELLS = 1024 * 1024
MAX_UNPACKED_BYTES = 64 * 2**20
_RANGE = re.compile(rb'<(?:\w+:)?(dimension|mergeCell|hyperlink)\s[^<>]*?\bref="([A-Z]+\d+:[A-Z]+\d+)"')
_DAMAGED = "the file is damaged, has a password, or is not an xlsx workbook"


def read_workbook(path: Path, legend: Legend, box: Box | None, name: str | None) -> Layout:
    """The plan on the named sheet, or on the one that the workbook opens at, or else on the first that holds one."""
    check_file(path, MAX_UNPACKED_BYTES)
    (book, parts), notes = _open(path, data_only=False), []
    for sheet in book.worksheets:
        _check_cells(sheet.max_row * sheet.max_column)
    fills = styling.Fills(book)
    if name is not None:
        sheet = chosen({sheet.title: sheet for sheet in book.worksheets}, name)
    else:
        tallies = {sheet: _tally(sheet, fills, legend) for sheet in book.worksheets}
        used = {sheet: drawn > worded for sheet, (drawn, worded) in tallies.items() if drawn + worded}
        if not used:
            raise MapError("the workbook is empty")
        sheet = max(used, key=lambda sheet: (sheet.sheet_state == "visible", used[sheet], sheet is book.active))
        if len(used) > 1:
            notes.append(f"Read the sheet {quoted(sheet.title)} and skipped {counted(len(used) - 1, 'other')}.")
    try:
        return read_table(_table(sheet, fills, path, parts[sheet.title], box), legend, box, notes)
    except MapError as error:
        if name is not None or len(used) == 1:
            raise
        others = ", ".join(quoted(other.title) for other in [*used][:10] if other is not sheet)
        raise MapError(f"on the sheet {quoted(sheet.title)} (--sheet chooses another: {others}), {error}") from None


def _open(path: Path, data_only: bool) -> tuple[Any, dict[str, str]]:
    """The workbook, and by title, the file in its archive that holds each sheet."""
    try:
        _check_archive(path)
        with warnings.catch_warnings(action="ignore"), path.open("rb") as file:
            reader: Any = ExcelReader(file, data_only=data_only, keep_links=False)
            reader.read()
            return reader.wb, {sheet.name: relation.target for sheet, relation in reader.parser.find_sheets()}
    except (MapError, PermissionError):
        raise
    except Exception as error:  # from zipfile, the XML parser or openpyxl
        raise MapError(_DAMAGED) from error


def _check_archive(path: Path) -> None:
    """Refuse a workbook by what it claims, before openpyxl unpacks it and fills its ranges with cells."""
    with zipfile.ZipFile(path) as archive:
        if sum(entry.file_size for entry in archive.infolist()) > MAX_UNPACKED_BYTES:
            raise MapError(f"the workbook unpacks to over the limit of {MAX_UNPACKED_BYTES >> 20} MiB; use CSV")
        for name in archive.namelist():
            covered: Counter[bytes] = Counter()
            for kind, cells in _RANGE.findall(archive.read(name)):
                bounds: Any = range_boundaries(cells.decode())
                left, top, right, bottom = bounds
                covered[kind] += abs((right - left + 1) * (bottom - top + 1))
                _check_cells(covered[kind])


def _check_cells(count: int) -> None:
    if count > MAX_SHEET_CELLS:
        raise MapError(
            f"a sheet that spans {count:,} cells is over the limit of {MAX_SHEET_CELLS:,} (1,024 x 1,024) "
            "for workbooks; clear any stray cells, or use CSV"
        )


def _tally(sheet: Any, fills: styling.Fills, legend: Legend) -> tuple[int, int]:
    """How many cells hold a symbol or a fill, and how many hold other text."""
    drawn = worded = 0
    for cell in sheet._cells.values():  # `iter_rows` would make the missing ones, which take their row's style
        text = _text(cell.value)
        if fills.of(cell) or (text and (legend[text] != UNKNOWN or legend.pattern_for(text))):
            drawn += 1
        elif text:
            worded += 1
    return drawn, worded


def _table(sheet: Any, fills: styling.Fills, path: Path, part: str, box: Box | None) -> Table:
    whole = styling.spread_line_styles(sheet, fills, _check_cells, box)
    cells = list(sheet.iter_rows(min_row=1, min_col=1, max_row=whole.bottom, max_col=whole.right))
    rows = [[Content(_text(cell.value), fills.of(cell)) for cell in row] for row in cells]
    try:
        with zipfile.ZipFile(path) as archive:
            covers = covers_of(sheet, archive, part, whole)
            uncalculated = any(
                re.search(rb'fullCalcOnLoad="(1|true)"', archive.read(name))
                for name in archive.namelist()
                if name.endswith("workbook.xml")
            )
    except (LookupError, SyntaxError, TypeError, ValueError) as error:  # in a drawing's XML
        raise MapError(_DAMAGED) from error
    unsaved: list[Cell] = []
    formulas = [cell for row in cells for cell in row if cell.data_type == "f"]
    results = _open(path, data_only=True)[0][sheet.title] if formulas else {}
    for cell in formulas:
        result, row, column = results[cell.coordinate], cell.row - 1, cell.column - 1
        # A library that can't calculate saves nothing, or 0 and a request to calculate. "str" is a result of "".
        if (result.value is None and result.data_type != "str") or (uncalculated and result.value == 0):
            unsaved.append((row, column))
            rows[row][column] = rows[row][column]._replace(text="formula")
        else:
            rows[row][column] = rows[row][column]._replace(text=_text(result.value))
    for merged in sheet.merged_cells.ranges:  # a rack drawn as one merged cell blocks all that it covers
        left, top, right, bottom = merged.bounds
        content = rows[top - 1][left - 1]
        for row_of_contents in rows[top - 1 : bottom]:
            row_of_contents[left - 1 : right] = [content._replace(is_copy=bool(content.text))] * (right - left + 1)
        rows[(top + bottom) // 2 - 1][(left + right) // 2 - 1] = content
    table = Table.of(rows)
    table.is_sheet, table.borders, table.covers, table.unsaved = True, styling.borders(cells), covers, unsaved
    table.hidden = styling.hidden_lines(sheet, whole)
    return table


def _text(value: object) -> str:
    return "" if value is None else str(value)
