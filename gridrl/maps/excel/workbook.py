"""Opening an Excel workbook safely, and reading a sheet's cells."""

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
from gridrl.maps.excel.covers import boxes_of, covers_of
from gridrl.maps.grids import Cell
from gridrl.maps.source import check_file
from gridrl.maps.table import Box, Content, Table

# Lower than for other formats, since openpyxl makes an object of every cell.
MAX_SHEET_CELLS = 1024 * 1024
MAX_UNPACKED_BYTES = 64 * 2**20
_RANGE = re.compile(rb'<(?:\w+:)?(dimension|mergeCell|hyperlink)\s[^<>]*?\bref="([A-Z]+\d+:[A-Z]+\d+)"')
_DAMAGED = "the file is damaged, has a password, or is not an xlsx workbook"


def open_workbook(path: Path, data_only: bool) -> tuple[Any, dict[str, str]]:
    """The workbook, and by title, the file in its archive that holds each sheet."""
    check_file(path, MAX_UNPACKED_BYTES)
    try:
        _check_archive(path)
        with warnings.catch_warnings(action="ignore"), path.open("rb") as file:
            reader: Any = ExcelReader(file, data_only=data_only, keep_links=False)
            reader.read()
            for sheet in reader.wb.worksheets:
                _check_cells(sheet.max_row * sheet.max_column)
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


def table_of(sheet: Any, fills: styling.Fills, path: Path, part: str, box: Box | None) -> Table:
    whole = styling.spread_line_styles(sheet, fills, _check_cells, box)
    cells = list(sheet.iter_rows(min_row=1, min_col=1, max_row=whole.bottom, max_col=whole.right))
    rows = [[Content(text_of(cell.value), fills.of(cell)) for cell in row] for row in cells]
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
    results = open_workbook(path, data_only=True)[0][sheet.title] if formulas else {}
    for cell in formulas:
        result, row, column = results[cell.coordinate], cell.row - 1, cell.column - 1
        # A library that can't calculate saves nothing, or 0 and a request to calculate. "str" is a result of "".
        if (result.value is None and result.data_type != "str") or (uncalculated and result.value == 0):
            unsaved.append((row, column))
            rows[row][column] = rows[row][column]._replace(text="formula")
        else:
            rows[row][column] = rows[row][column]._replace(text=text_of(result.value))
    for merged in sheet.merged_cells.ranges:  # a rack drawn as one merged cell blocks all that it covers
        left, top, right, bottom = merged.bounds
        content = rows[top - 1][left - 1]
        for row_of_contents in rows[top - 1 : bottom]:
            row_of_contents[left - 1 : right] = [content._replace(is_copy=bool(content.text))] * (right - left + 1)
        rows[(top + bottom) // 2 - 1][(left + right) // 2 - 1] = content
    table = Table.of(rows)
    table.is_sheet, table.borders, table.covers, table.unsaved = True, styling.borders(cells), covers, unsaved
    table.merged = {box.middle: box for box in boxes_of(sheet.merged_cells)}
    table.hidden = styling.hidden_lines(sheet, whole)
    return table


def texts_of(sheet: Any, path: Path) -> list[list[str]]:
    """Each cell's text. A formula gives its saved result or else itself, and a merged cell fills its rows."""
    rows = [[text_of(cell.value) for cell in row] for row in sheet.iter_rows(min_row=1, min_col=1)]
    formulas = [cell for cell in sheet._cells.values() if cell.data_type == "f"]
    results = open_workbook(path, data_only=True)[0][sheet.title] if formulas else {}
    for cell in formulas:
        if (result := results[cell.coordinate]).value is not None or result.data_type == "str":
            rows[cell.row - 1][cell.column - 1] = text_of(result.value)
    for left, top, _, bottom in (merged.bounds for merged in sheet.merged_cells.ranges):
        for row in rows[top:bottom]:
            row[left - 1] = rows[top - 1][left - 1] if any(row) else ""
    return rows


def text_of(value: object) -> str:
    return "" if value is None else str(value)
