"""Moving AI `.map` files."""

import re

import numpy as np

from gridrl.errors import MapError
from gridrl.maps.layout import Layout, check_size
from gridrl.maps.source import counted, quoted, split_lines
from gridrl.maps.table import Box

_PASSABLE, _BLOCKED, _WATER = ".GSE", "@OT", "W"
_STRANGER = re.compile(f"[^{_PASSABLE}{_BLOCKED}{_WATER}]")
_HEADER_LINE = re.compile(r"(?:^|[\r\n])[ \t]*type[ \t]+octile\b", re.IGNORECASE)
_ANY_HEADER_LINE = re.compile(r"(?:^|[\r\n])[ \t]*(?:type|height|width)[ \t]", re.IGNORECASE)


def has_header(text: str, is_map_file: bool) -> bool:
    """In a .map file, part of a header is enough, so that a damaged one is reported and not skipped as a title."""
    return (_ANY_HEADER_LINE if is_map_file else _HEADER_LINE).search(text[:4096]) is not None


def counted_grid(text: str) -> Box | None:
    """Where the grid lies under RHCR's header: "rows,columns", then three counts, each on its own line."""
    if not (header := re.match(r"([1-9]\d{0,4}) ?, ?([1-9]\d{0,4})\s+(?:\d+ *[\r\n]+){3}(?!\d)", text)):
        return None
    lines, rows, columns = split_lines(text)[4:], int(header[1]), int(header[2])
    if len(lines) != rows or any(len(line.rstrip()) != columns for line in lines):
        raise MapError(
            f"line 1 says that {rows} rows of {columns} cells follow the four lines of the header, and they don't"
        )
    return Box(4, 4 + rows, 0, columns)


def parse_movingai(text: str) -> Layout:
    lines = [line.rstrip() for line in split_lines(text)]
    height, width, header_lines = _header(lines)
    rows = lines[header_lines:]
    for number, row in enumerate(rows[:height], header_lines + 1):
        if stranger := _STRANGER.search(row):
            raise MapError(
                f"line {number}, column {stranger.start() + 1}: unknown symbol {quoted(stranger[0])}; "
                f"a Moving AI map holds only {' '.join(_PASSABLE + _BLOCKED + _WATER)}"
            )
        if len(row) != width:
            raise MapError(
                f"line {number}, column {min(len(row), width) + 1}: the row has "
                f"{counted(len(row), 'cell')} and the header says width {width}"
            )
    if len(rows) != height:
        raise MapError(
            f"line {header_lines + min(len(rows), height) + 1}, column 1: the map has "
            f"{counted(len(rows), 'row')} and the header says height {height}"
        )
    letters = np.frombuffer("".join(rows).encode(), np.uint8).reshape(height, width)
    walls, water = np.isin(letters, list(_BLOCKED.encode())), letters == ord(_WATER)
    if not water.any():
        return Layout(walls)
    # Water can be crossed and left, but not entered from land.
    padded = np.pad(water, 1)
    ahead = padded[:-2, 1:-1], padded[1:-1, 2:], padded[2:, 1:-1], padded[1:-1, :-2]
    return Layout(walls, exits=sum((water | ~wet).astype(np.uint8) << way for way, wet in enumerate(ahead)))


def _header(lines: list[str]) -> tuple[int, int, int]:
    """The height, the width, and the number of lines up to the first row."""
    sides: dict[str, int] = {}
    for number, line in enumerate(lines, 1):
        match line.lower().split():
            case [] | ["type", _]:
                pass
            case ["height" | "width" as side, value] if side not in sides:
                if not re.fullmatch(r"[0-9]{1,30}", value) or int(value) == 0:
                    raise MapError(
                        f"line {number}, column {len(line) - len(line.split()[1]) + 1}: "
                        f"the {side} must be a whole number of 1 or more, not {quoted(value)}"
                    )
                sides[side] = int(value)
            case ["map"] if len(sides) == 2:
                check_size(sides["height"], sides["width"])
                return sides["height"], sides["width"], number
            case _:
                raise MapError(
                    f"line {number}, column 1: expected {_missing(sides)} in the Moving AI header, not {quoted(line)}"
                )
    raise MapError(f"line {len(lines) + 1}, column 1: the file ends before {_missing(sides)}")


def _missing(sides: dict[str, int]) -> str:
    return next((f"'{side} N'" for side in ("height", "width") if side not in sides), "'map'")
