"""Drawing plans as users do, and following an error's advice as they would."""

import re
import shlex

import openpyxl
import pytest
from openpyxl.styles import PatternFill
from scipy.sparse.csgraph import dijkstra

from gridrl.errors import MapError
from gridrl.maps.moves import moves_on
from gridrl.maps.read.load import load_map

FILLS = {"k": "000000", "b": "4472C4", "g": "70AD47", "y": "FFFF00", "e": "D9D9D9", "w": "FFFFFF"}


def paint(sheet, cells, corner="A1"):
    """Cells are parted by spaces: `_` is empty, `A01/b` is text on blue, and `~` in text is a space."""
    first = sheet[corner]
    for row, line in enumerate(cells.strip().splitlines(), first.row):
        for column, word in enumerate(line.split(), first.column):
            text, _, fill = word.partition("/")
            if text not in ("_", ""):
                sheet.cell(row, column).value = text.replace("~", " ")
            if fill:
                sheet.cell(row, column).fill = PatternFill("solid", fgColor=FILLS[fill])
    return sheet


def sheet_of(cells, corner="A1"):
    return paint(openpyxl.Workbook().active, cells, corner)


def saved(sheet, folder):
    sheet.parent.save(folder / "plan.xlsx")
    return folder / "plan.xlsx"


def refusal_of(path, **options):
    with pytest.raises(MapError) as caught:
        load_map(path, **options)
    return str(caught.value)


def advice(message, *names):
    """The named options as a shell would pass them on. The Python form must say the same."""
    options = {}
    for name in names or ["legend"]:
        [(option, argument)] = re.findall(rf"--{name} (.*?) \(in Python, {name}=(.*?['\"])\)", message)
        [options[name]] = shlex.split(option)
        assert repr(options[name]) == argument
    return options


def following_advice(path, *names, **options):
    return load_map(path, **options | advice(refusal_of(path, **options), *names))


def length(layout, start=None, goal=None):
    ends = [layout.state(layout.free_cell("end", end)) for end in (start or layout.start, goal or layout.goal)]
    return dijkstra(moves_on(layout).graph(), indices=ends[0])[ends[1]]
