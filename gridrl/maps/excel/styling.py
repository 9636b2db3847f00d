"""How a sheet styles its cells: fills, borders, and the styles of whole rows and columns."""

import colorsys
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from openpyxl.styles.colors import COLOR_INDEX
from openpyxl.writer.theme import theme_xml
from openpyxl.xml.functions import fromstring

from gridrl.errors import MapError
from gridrl.maps.legend.colours import code_of
from gridrl.maps.table import THICK, THIN, Box

_THEME_ORDER = ("lt1", "dk1", "lt2", "dk2", *(f"accent{number}" for number in range(1, 7)), "hlink", "folHlink")
_BLACK, _WHITE = (0, 0, 0), (255, 255, 255)
_SYSTEM_BACKGROUND = 65  # the index after the palette's 64 colours and the system's foreground
_THIN_STYLES = {"hair", "thin", "dotted", "dashed", "dashDot", "dashDotDot"}
_NO_END = 256  # columns that are filled as far as this run to the sheet's edge, in some program


class Fills:
    """The colour that a cell shows, as #RRGGBB, or "" for none or white."""

    def __init__(self, book: Any) -> None:
        self._book, self._by_style = book, dict[int, str]()

    def of(self, cell: Any) -> str:
        if not cell.has_style:
            return ""
        if (style := cell._style.fillId) not in self._by_style:
            self._by_style[style] = self._shown(cell.fill)
        return self._by_style[style]

    def _shown(self, fill: Any) -> str:
        if fill.tagname == "gradientFill":
            colours = [self._rgb(stop.color) for stop in fill.stop]
        elif fill.fill_type == "solid":
            colours = [self._rgb(fill.fgColor)]
        else:  # hatching is shown as a paler shade of its lines, so that it differs from a solid fill
            colours = [self._rgb(fill.fgColor), _WHITE] if fill.fill_type else []
            if colours and colours[0] == _WHITE:
                colours[1] = self._rgb(fill.bgColor)
        code = code_of(np.mean(colours, axis=0)) if colours else ""
        return "" if code == "#FFFFFF" else code

    def _rgb(self, colour: Any) -> tuple[int, ...]:
        palette = self._book._colors or COLOR_INDEX
        if colour.type == "rgb":
            code = colour.rgb
        elif colour.type == "theme":
            code = self._theme_colour(colour.theme)
        elif colour.type == "indexed" and colour.indexed < min(64, len(palette)):
            code = palette[colour.indexed]
        else:
            return _WHITE if colour.value == _SYSTEM_BACKGROUND else _BLACK
        hue, lightness, saturation = colorsys.rgb_to_hls(*(part / 255 for part in bytes.fromhex(code[-6:])))
        lightness += colour.tint * (lightness if colour.tint < 0 else 1 - lightness)
        return tuple(round(255 * part) for part in colorsys.hls_to_rgb(hue, lightness, saturation))

    def _theme_colour(self, index: int) -> str:
        try:
            colour: Any = fromstring(self._book.loaded_theme or theme_xml.encode()).find(
                f".//{{*}}clrScheme/{{*}}{_THEME_ORDER[index]}/*"
            )
            return bytes.fromhex(colour.get("lastClr") or colour.get("val")).hex().zfill(6)
        except (AttributeError, IndexError, SyntaxError, TypeError, ValueError):
            raise MapError(f"a fill uses theme colour {index}, which the workbook's theme doesn't define") from None


def borders(cells: Sequence[Sequence[Any]]) -> NDArray[np.uint8] | None:
    """The weight of each cell's top, right, bottom and left border, whichever of the two cells there holds it."""
    by_style: dict[int, list[int]] = {}
    sides = np.zeros((len(cells), len(cells[0]), 4), np.uint8)
    for cell in (cell for row in cells for cell in row if cell.has_style):
        if (style := cell._style.borderId) not in by_style:
            by_style[style] = [_weight(getattr(cell.border, side)) for side in ("top", "right", "bottom", "left")]
        sides[cell.row - 1, cell.column - 1] = by_style[style]
    up, right, down, left = sides = np.moveaxis(sides, -1, 0)
    up[1:] = down[:-1] = np.maximum(up[1:], down[:-1])
    left[:, 1:] = right[:, :-1] = np.maximum(left[:, 1:], right[:, :-1])
    return sides if sides.any() else None


def _weight(side: Any) -> int:
    return 0 if side is None or side.style is None else THIN if side.style in _THIN_STYLES else THICK


def spread_line_styles(sheet: Any, fills: Fills, check_cells: Callable[[int], None], box: Box | None) -> Box:
    """Give the cells that the file leaves out the style of their row or column, and return all that are in use."""
    rows = {number: line for number, line in sheet.row_dimensions.items() if line.has_style}
    lines = [line for line in sheet.column_dimensions.values() if line.has_style]
    last_rows = [number for number, line in rows.items() if fills.of(line) and not line.hidden]
    filled = [line for line in lines if fills.of(line) and not line.hidden]
    last_columns = [line.max if line.max < _NO_END else line.min for line in filled]
    height = max(sheet.max_row, box.bottom if box else 0, *last_rows)
    width = max(sheet.max_column, box.right if box else 0, *last_columns)
    check_cells(height * width)
    columns = {number: line for line in lines for number in range(line.min, min(line.max, width) + 1)}
    for row in range(1, height + 1):
        for column in range(1, width + 1) if row in rows else columns:
            if (row, column) not in sheet._cells:
                sheet.cell(row, column)._style = (rows.get(row) or columns[column])._style
    return Box(0, height, 0, width)


def hidden_lines(sheet: Any, whole: Box) -> list[tuple[str, Box]]:
    """Each hidden row, and each run of hidden columns, with its name."""
    rows = [number for number, line in sheet.row_dimensions.items() if line.hidden or line.height == 0]
    columns = [line for line in sheet.column_dimensions.values() if line.hidden or line.width == 0]
    return [(f"row {row}", whole._replace(top=row - 1, bottom=row)) for row in rows] + [
        (f"column {line.index}", whole._replace(left=line.min - 1, right=line.max)) for line in columns
    ]
