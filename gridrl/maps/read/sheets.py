"""Choosing the sheet of a workbook that holds the plan."""

from pathlib import Path
from typing import Any

from gridrl.errors import MapError
from gridrl.maps.excel import styling
from gridrl.maps.excel.workbook import open_workbook, table_of, text_of
from gridrl.maps.layout import Layout
from gridrl.maps.legend.entries import UNKNOWN, Legend
from gridrl.maps.read.plan import read_table
from gridrl.maps.source import chosen, counted, quoted
from gridrl.maps.table import Box


def read_workbook(path: Path, legend: Legend, box: Box | None, name: str | None) -> Layout:
    """The plan on the named sheet, or on the one that the workbook opens at, or else on the first that holds one."""
    (book, parts), notes = open_workbook(path, data_only=False), []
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
        return read_table(table_of(sheet, fills, path, parts[sheet.title], box), legend, box, notes)
    except MapError as error:
        if name is not None or len(used) == 1:
            raise
        others = ", ".join(quoted(other.title) for other in [*used][:10] if other is not sheet)
        raise MapError(f"on the sheet {quoted(sheet.title)} (--sheet chooses another: {others}), {error}") from None


def _tally(sheet: Any, fills: styling.Fills, legend: Legend) -> tuple[int, int]:
    """How many cells hold a symbol or a fill, and how many hold other text."""
    drawn = worded = 0
    for cell in sheet._cells.values():  # `iter_rows` would make the missing ones, which take their row's style
        text = text_of(cell.value)
        if fills.of(cell) or (text and (legend[text] != UNKNOWN or legend.pattern_for(text))):
            drawn += 1
        elif text:
            worded += 1
    return drawn, worded
