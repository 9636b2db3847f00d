"""Excel workbooks."""

import re
import warnings
import zipfile
from collections import Counter
from pathlib import Path
from typing import Any

import openpyxl
from openpyxl.utils import range_boundaries

from gridrl.errors import MapError
from gridrl.maps.layout import Layout
from gridrl.maps.legend import UNKNOWN, Legend
from gridrl.maps.margins import Row, is_caption, without_titles
from gridrl.maps.source import check_file, counted, quoted
from gridrl.maps.table import layout_from_rows

# Lower than for other formats, since openpyxl makes an object of every cell.
MAX_SHEET_CELLS = 1024 * 1024
MAX_UNPACKED_BYTES = 64 * 2**20
_RANGE = re.compile(rb'<(?:\w+:)?(dimension|mergeCell|hyperlink)\s[^<>]*?\bref="([A-Z]+\d+:[A-Z]+\d+)"')


def read_workbook(path: Path, legend: Legend) -> Layout:
    """The plan on the sheet that the workbook opens at, or else on its first sheet that holds one."""
    check_file(path, MAX_UNPACKED_BYTES)
    book = _open(path, data_only=False)
    for sheet in book.worksheets:
        _check_cells(sheet.max_row * sheet.max_column)
    used = [sheet for sheet in book.worksheets if any(set(row) != {None} for row in sheet.values)]
    if not used:
        raise MapError("the workbook is empty")
    sheet = max(used, key=lambda sheet: (_is_mostly_symbols(sheet, legend), sheet is book.active))
    notes = []
    if len(used) > 1:
        notes.append(f"Read the sheet {quoted(sheet.title)} and skipped {counted(len(used) - 1, 'other')}.")
    texts = _texts(sheet, path)
    _spread_merged_cells(sheet, texts, legend)
    rows = [Row(number, cells, legend.meanings(cells)) for number, cells in enumerate(texts, 1)]
    coloured = sum(
        cell.value is None and cell.has_style and cell.fill.fill_type is not None
        for row in sheet.iter_rows()
        for cell in row
    )
    if coloured:
        notes.append(f"Ignored the colour of {counted(coloured, 'empty cell')}; only symbols are read.")
    layout = layout_from_rows(without_titles(rows, lambda row: is_caption(row, legend), notes), legend, notes)
    if coloured and not layout.walls.any():
        raise MapError("the sheet has coloured cells and no walls. Colours are not read: put X in each wall")
    return layout


def _open(path: Path, data_only: bool) -> Any:
    try:
        _check_archive(path)
        with warnings.catch_warnings(action="ignore"), path.open("rb") as file:
            return openpyxl.load_workbook(file, data_only=data_only, keep_links=False)
    except (MapError, PermissionError):
        raise
    except Exception as error:  # from zipfile, the XML parser or openpyxl
        raise MapError("the file is damaged, has a password, or is not an xlsx workbook") from error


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


def _is_mostly_symbols(sheet: Any, legend: Legend) -> bool:
    meanings = legend.meanings(str(value) for row in sheet.values for value in row if value is not None)
    return 2 * meanings.count(UNKNOWN) < len(meanings)


def _texts(sheet: Any, path: Path) -> list[list[str]]:
    texts = [["" if value is None else str(value) for value in row] for row in sheet.values]
    formulas = [cell for row in sheet.iter_rows() for cell in row if cell.data_type == "f"]
    results = _open(path, data_only=True)[sheet.title] if formulas else {}
    for cell in formulas:
        result = results[cell.coordinate]
        if result.value is None and result.data_type != "str":  # "str" is a formula that gave ""
            raise MapError(
                f"the formula in {cell.coordinate} has no saved result; "
                "open the workbook in a spreadsheet program and save it"
            )
        texts[cell.row - 1][cell.column - 1] = "" if result.value is None else str(result.value)
    return texts


def _spread_merged_cells(sheet: Any, texts: list[list[str]], legend: Legend) -> None:
    """A rack drawn as one merged cell blocks all that it covers."""
    for merged in sheet.merged_cells.ranges:
        left, top, right, bottom = merged.bounds
        text = texts[top - 1][left - 1]
        if legend[text] != UNKNOWN:
            for row in texts[top - 1 : bottom]:
                row[left - 1 : right] = [text] * (right - left + 1)
