"""What lies over a sheet's cells, whatever they hold: shapes, pictures, diagonal lines, and fills by a rule."""

import operator
import re
import zipfile
from collections.abc import Callable, Iterator
from itertools import accumulate
from typing import Any
from xml.etree.ElementTree import Element

import numpy as np
from openpyxl.worksheet.cell_range import MultiCellRange
from openpyxl.xml.functions import fromstring

from gridrl.maps.table import Box, Cover, address

_EMU_PER_POINT, _EMU_PER_CHARACTER = 12_700, 7 * 9_525  # drawings are measured in English Metric Units
_OWN = "@"  # in a rule's formula, the cell that it is applied to
_TEXT, _NUMBER = r'"(?:[^"]|"")*"', r"-?\d+(?:\.\d+)?"
_FIXED_CELLS = r"(?:(?:'[^']*'|\w+)!)?\$[A-Z]+(?:\$\d+(?::\$[A-Z]+\$\d+)?|:\$[A-Z]+)"
_BY_POSITION = re.compile(r"\b(?:ROW|COLUMN|CELL|OFFSET|INDIRECT)\(|\d:|[^\W\d][\w.]*+(?!\()", re.IGNORECASE)
_SIGNS = {"equal": "=", "notEqual": "<>", "greaterThan": ">", "lessThan": "<"}
_SIGNS |= {"greaterThanOrEqual": ">=", "lessThanOrEqual": "<="}
_TESTS = {"=": operator.eq, "<>": operator.ne, ">": operator.gt, "<": operator.lt, ">=": operator.ge, "<=": operator.le}
_NEVER_BLANK = ("notContainsBlanks", "colorScale", "top10", "aboveAverage", "duplicateValues", "uniqueValues")


def covers_of(sheet: Any, archive: zipfile.ZipFile, part: str, whole: Box) -> list[Cover]:
    """`part` is the sheet's own file in the archive."""
    shapes = [whole for relation in sheet._rels or () if relation.Type.endswith("/image")]  # a background
    for relation in sheet._rels or ():
        if relation.Type.endswith("/drawing"):
            anchors = fromstring(archive.read(relation.target)).iter()
            shapes += [_under(anchor, sheet, whole) for anchor in anchors if anchor.tag.endswith("Anchor")]
    return [
        Cover("shape", shapes),
        Cover("diagonal-border", list(_crossed(sheet))),
        Cover("conditional", list(_extended_rules(archive.read(part)))),
        *_rules(sheet),
    ]


def _crossed(sheet: Any) -> Iterator[Box]:
    lined = {
        number
        for number, border in enumerate(sheet.parent._borders)
        if (border.diagonalUp or border.diagonalDown) and border.diagonal and border.diagonal.style
    }
    if lined:
        merged = {(box.top + 1, box.left + 1): box for box in boxes_of(sheet.merged_cells)}
        for (row, column), cell in sheet._cells.items():
            if cell.has_style and cell._style.borderId in lined:
                yield merged.get((row, column), Box(row - 1, row, column - 1, column))


def boxes_of(cells: Any) -> list[Box]:
    return sorted(Box(each.min_row - 1, each.max_row, each.min_col - 1, each.max_col) for each in cells.ranges)


def _extended_rules(xml: bytes) -> Iterator[Box]:
    """Excel saves a rule that reads another sheet in an extension, which openpyxl drops."""
    if b"conditionalFormattings" in xml:
        for rules in fromstring(xml).iterfind(".//{*}conditionalFormattings/*"):
            if any(rules.find(f".//{{*}}{drawn}") is not None for drawn in ("fill", "border", "colorScale")):
                yield from boxes_of(MultiCellRange(rules.findtext("{*}sqref", "")))


def _rules(sheet: Any) -> list[Cover]:
    """Copying cells cuts a rule into many, so those that say the same are joined again."""
    joined: dict[tuple[str, str], list[Box]] = {}
    for formatting in sheet.conditional_formatting:
        boxes = boxes_of(formatting.sqref)
        own = re.compile(rf"(?<![!$:\w]){address((boxes[0].top, boxes[0].left))}(?![:\w(])")
        for rule in formatting.rules:
            if rule.colorScale or (rule.dxf and (rule.dxf.fill or rule.dxf.border)):
                formula = own.sub(_OWN, ",".join(rule.formula))
                if rule.type == "cellIs":
                    formula = f"{_OWN}{_SIGNS.get(rule.operator, ',')}{formula}"
                joined.setdefault((rule.type, formula), []).extend(boxes)
    return [Cover("conditional", boxes, _may_match(*rule)) for rule, boxes in joined.items()]


def _may_match(kind: str, formula: str) -> Callable[[str], bool] | None:
    """Which texts a rule may fill. None if cells with the same text needn't be filled alike."""
    if _BY_POSITION.search(re.sub(rf"{_TEXT}|{_FIXED_CELLS}|\b(?:TRUE|FALSE)\b", "", formula)):
        return None
    if compared := re.fullmatch(rf"=?{_OWN} *(<>|[<>]?=|[<>]) *({_TEXT}|{_NUMBER})", formula):
        test, constant = _TESTS[compared[1]], _as_sorted(compared[2])
        return lambda text: bool(test(_as_sorted(text or ('""' if constant[0] else "0")), constant))
    if kind in ("containsText", "beginsWith", "endsWith") and (wanted := re.search(r'"([^"*?]+)"', formula)):
        return lambda text: wanted[1].lower() in text.lower()
    if kind == "containsBlanks":
        return operator.not_
    return bool if kind in _NEVER_BLANK else lambda text: True


def _as_sorted(value: str) -> tuple[bool, float | str]:
    """To a spreadsheet, any text is greater than any number."""
    return (False, float(value)) if re.fullmatch(_NUMBER, value) else (True, value.strip('"').lower())


def _under(anchor: Element, sheet: Any, whole: Box) -> Box:
    """The cells that a shape touches. Its anchor gives its corners, or one corner and its size."""

    def number(path: str) -> int:
        return int(anchor.findtext("/".join(f"{{*}}{part}" for part in path.split("/"))) or 0)

    top, left = number("from/row"), number("from/col")
    if anchor.find("{*}to") is not None:
        bottom, right = (number(f"to/{axis}") + (number(f"to/{axis}Off") > 0) for axis in ("row", "col"))
    else:
        size, corner = (anchor.find(f"{{*}}{tag}") for tag in ("ext", "pos"))
        down = number("from/rowOff") + sum(
            int(each.get(key, 0)) for each, key in ((size, "cy"), (corner, "y")) if each is not None
        )
        across = number("from/colOff") + sum(
            int(each.get(key, 0)) for each, key in ((size, "cx"), (corner, "x")) if each is not None
        )
        heights = np.full(whole.bottom, (sheet.sheet_format.defaultRowHeight or 15) * _EMU_PER_POINT)
        widths = np.full(whole.right, (sheet.sheet_format.defaultColWidth or 9.14) * _EMU_PER_CHARACTER)
        for row, line in sheet.row_dimensions.items():
            if line.height:
                heights[row - 1 : row] = line.height * _EMU_PER_POINT
        for line in sheet.column_dimensions.values():
            widths[line.min - 1 : line.max] = line.width * _EMU_PER_CHARACTER
        bottom = top + 1 + sum(edge < down for edge in accumulate(heights[top:].tolist()))
        right = left + 1 + sum(edge < across for edge in accumulate(widths[left:].tolist()))
    return Box(top, max(bottom, top + 1), left, max(right, left + 1))
