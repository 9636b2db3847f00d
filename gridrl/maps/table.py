"""The cells of a text file, a sheet or an array as they were drawn, before any has a meaning."""

import re
from collections import defaultdict
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field
from itertools import count
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gridrl.errors import MapError
from gridrl.maps.grids import MAX_CELLS, MAX_SIDE, Cell, check_size
from gridrl.maps.source import quoted

MAX_CONTENTS = 200_000
THIN, THICK = 1, 2
_RANGE = re.compile(r"\$?([A-Z]{1,4})\$?([1-9]\d{0,6}) *: *\$?([A-Z]{1,4})\$?([1-9]\d{0,6})")


class Content(NamedTuple):
    text: str = ""
    fill: str = ""  # a colour's code
    is_copy: bool = False  # part of a merged cell, other than its middle


class Box(NamedTuple):
    """Rows from `top` up to `bottom` and columns from `left` up to `right`, counted from 0."""

    top: int
    bottom: int
    left: int
    right: int

    @classmethod
    def parse(cls, text: object) -> "Box":
        if not (found := _RANGE.fullmatch(str(text).strip().upper())):
            raise MapError(f"the range must name two corners as a spreadsheet does, such as B3:Y16, not {quoted(text)}")
        top, bottom = sorted([int(found[2]), int(found[4])])
        left, right = sorted(_column_number(found[group]) for group in (1, 3))
        check_size(bottom - top + 1, right - left + 1)
        return cls(top - 1, bottom, left - 1, right)

    @property
    def middle(self) -> Cell:
        return (self.top + self.bottom - 1) // 2, (self.left + self.right - 1) // 2

    @property
    def cells(self) -> tuple[slice, slice]:
        return slice(self.top, self.bottom), slice(self.left, self.right)

    def overlaps(self, other: "Box") -> bool:
        return (
            self.top < other.bottom and other.top < self.bottom and self.left < other.right and other.left < self.right
        )

    def how_to_give(self) -> str:
        return f"--range {self} (in Python, range='{self}')"

    def __str__(self) -> str:
        return f"{address((self.top, self.left))}:{address((self.bottom - 1, self.right - 1))}"


class Cover(NamedTuple):
    """Something drawn over cells."""

    name: str  # in a legend
    boxes: list[Box]
    may_match: Callable[[str], bool] | None = None  # for a rule that goes by a cell's own text alone


@dataclass
class Table:
    """Each cell is an index into `contents`, where 0 is the empty cell."""

    cells: NDArray[np.int32]
    contents: list[Content]
    lengths: NDArray[np.intp]  # how many cells the file gives each row
    is_delimited: bool = False  # an empty row of cells would still have its separators
    is_sheet: bool = False
    borders: NDArray[np.uint8] | None = None  # (4, rows, columns): 0, THIN or THICK on each side, as actions run
    covers: list[Cover] = field(default_factory=list)
    hidden: list[tuple[str, Box]] = field(default_factory=list)  # rows and columns, with their names
    merged: dict[Cell, Box] = field(default_factory=dict)  # by the cell that holds the text
    unsaved: list[Cell] = field(default_factory=list)  # formulas with no true result

    @classmethod
    def of(cls, rows: Sequence[Sequence[Hashable]]) -> "Table":
        """From rows of strings or of `Content`."""
        lengths = np.array([len(row) for row in rows])
        check_area(len(rows), int(lengths.max(initial=0)))
        cells = np.zeros((len(rows), max(1, lengths.max(initial=0))), np.int32)
        numbers: defaultdict[Hashable, int] = defaultdict(count().__next__)
        numbers[""]  # takes the number 0
        for index, row in enumerate(rows):
            cells[index, : len(row)] = np.fromiter(map(numbers.__getitem__, row), np.int32, len(row))
            check_variety(len(numbers))
        given: Any = (each if isinstance(each, Content) else (str(each),) for each in numbers)
        contents = [Content(" ".join(text.split()), *rest) for text, *rest in given]
        distinct = {content: number for number, content in enumerate(dict.fromkeys(contents))}
        return cls(np.array([distinct[each] for each in contents], np.int32)[cells], list(distinct), lengths)

    @property
    def whole(self) -> Box:
        return Box(0, len(self.cells), 0, self.cells.shape[1])

    def where(self, cell: Cell) -> str:
        return address(cell) if self.is_sheet else f"line {cell[0] + 1}, column {cell[1] + 1}"

    def line(self, row: int) -> str:
        return f"{'row' if self.is_sheet else 'line'} {row + 1}"


def check_area(rows: int, columns: int) -> None:
    """Refuse early what can't fit, leaving room for titles and margins. The plan has its own check."""
    if columns > 2 * MAX_SIDE or rows * columns > 1.25 * MAX_CELLS:
        check_size(rows, columns)


def check_variety(contents: int) -> None:
    if contents > MAX_CONTENTS:
        raise MapError(f"the cells hold more different values than the limit of {MAX_CONTENTS:,}")


def address(cell: Cell) -> str:
    """As a spreadsheet names a cell: (2, 1) is B3."""
    letters, number = "", cell[1] + 1
    while number:
        number, letter = divmod(number - 1, 26)
        letters = chr(ord("A") + letter) + letters
    return f"{letters}{cell[0] + 1}"


def _column_number(letters: str) -> int:
    return sum((ord(letter) - ord("A") + 1) * 26**place for place, letter in enumerate(reversed(letters)))
