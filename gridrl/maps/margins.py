"""Finding the grid among titles, labels and blank space. Whatever is skipped gets a note."""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from string import ascii_lowercase
from typing import NamedTuple

from gridrl.errors import MapError
from gridrl.maps.legend import BLANK, FREE, UNKNOWN, WALL, Legend, plain
from gridrl.maps.source import counted, quoted

_EMPTY = bytes(range(BLANK, UNKNOWN))  # an empty cell, whichever role the legend gives it
_LONG_COUNT = 5  # 0,1,2,3 could be floor, wall, start and goal; a longer count is a ruler


class Row(NamedTuple):
    line: int
    cells: Sequence[str]
    meanings: bytes
    skipped: int = 0  # cells cut from the left, so that errors still give the file's own column

    @property
    def is_blank(self) -> bool:
        return not self.meanings.strip(_EMPTY)

    @property
    def text(self) -> str:
        return " ".join((self.cells if isinstance(self.cells, str) else " ".join(self.cells)).split())

    def cut(self, left: int, right: int | None = None) -> "Row":
        return Row(self.line, self.cells[left:right], self.meanings[left:right], self.skipped + left)


def is_prose(line: str, legend: Legend) -> bool:
    """Whether a line of text is words, and not a row of the grid with a stray symbol in it."""
    letters = re.sub(r'[\s,;|"]|\d+ ?x ?\d+', "", line[:400])  # a size such as 10x10 is no sign of cells
    return 2 * legend.meanings(letters).count(UNKNOWN) > len(letters) and _has_word(line[:400], legend)


def is_caption(row: Row, legend: Legend) -> bool:
    """Whether a table's row holds words, with no cell that the legend knows and none repeated."""
    if row.meanings.translate(None, _EMPTY + bytes([UNKNOWN])):
        return False
    filled = [cell for cell in row.cells if cell.strip()]
    return len(set(filled)) == len(filled) and any(_has_word(cell, legend) for cell in filled)


def without_titles(rows: list[Row], is_title: Callable[[Row], bool], notes: list[str]) -> list[Row]:
    """The rows from the grid's first to its last."""
    filled = [index for index, row in enumerate(rows) if not row.is_blank]
    if not filled:
        raise MapError("every cell is empty")
    titles = 0
    for index in filled:
        if not (is_title(rows[index]) or (titles and _is_underline(rows[index]))):
            break
        titles += 1
    if titles == len(filled):  # words throughout: the first is reported as an unknown symbol
        return rows[filled[0] : filled[-1] + 1]
    # Words below the grid count only after a blank row; otherwise they may be cells.
    end = len(filled)
    for place in range(len(filled) - 1, titles, -1):
        if not is_title(rows[filled[place]]):
            break
        if filled[place] > filled[place - 1] + 1:
            end = place
    first, last = filled[titles], filled[end - 1]
    _note_skipped(rows[:first], "above", notes)
    _note_skipped(rows[last + 1 :], "below", notes)
    return rows[first : last + 1]


def without_labels(rows: list[Row], notes: list[str]) -> list[Row]:
    """Drop a header row and an index column, as pandas and R write them."""
    if len(rows) < 2:
        return rows
    left = min(len(row.meanings) - len(row.meanings.lstrip(_EMPTY)) for row in rows if not row.is_blank)
    top = rows[0].cut(left, len(rows[0].meanings.rstrip(_EMPTY)))
    side = [row.cells[left] if len(row.cells) > left else "" for row in rows]
    both = top.meanings[0] >= BLANK and _counts(top.cells[1:]) and _counts(side[1:])
    has_header = both or _are_labels(top.cells, top.meanings)
    has_index = both or _are_labels(side, b"".join(row.meanings[left : left + 1] for row in rows))
    if has_header:
        notes.append(f"Skipped the column labels on line {top.line}: {quoted(top.text)}.")
        rows = rows[1:]
    if has_index:
        notes.append(f"Skipped the row labels in column {left + 1}.")
        rows = [row.cut(left + 1) for row in rows]
    if all(row.is_blank for row in rows):
        raise MapError("every cell beside the row and column labels is empty")
    return rows


def without_empty_sides(rows: list[Row], notes: list[str]) -> list[Row]:
    """Drop empty columns at the sides, unless they can be floor. Rows come back equally long."""
    filled = [row for row in rows if not row.is_blank]
    ends = [len(row.meanings.rstrip(_EMPTY)) for row in filled]
    lengths = [len(row.meanings) for row in filled]
    if len(set(ends)) > 1 and len(set(lengths)) > 1:
        usual = max(dict.fromkeys(lengths), key=Counter(lengths).__getitem__)
        odd, even = next(row for row in filled if len(row.cells) != usual), filled[lengths.index(usual)]
        raise MapError(
            f"the rows differ in length: line {odd.line} has {counted(len(odd.cells), 'cell')} "
            f"and line {even.line} has {usual:,}"
        )
    width = min(lengths)
    left, right = min(len(row.meanings) - len(row.meanings.lstrip(_EMPTY)) for row in filled), max(ends)
    floor_is_empty = not any(FREE in row.meanings for row in filled) and any(
        BLANK in row.meanings[left:right] or row.is_blank for row in rows
    )

    def is_floor(side: str, count: int, edge: int) -> bool:
        kept = floor_is_empty and any(row.is_blank or row.meanings[edge] != WALL for row in rows)
        if count:
            columns = f"{counted(count, 'empty column')} on the {side}"
            notes.append(f"Read {columns} as floor." if kept else f"Skipped {columns}.")
        return kept

    left = 0 if is_floor("left", left, left) else left
    right = width if is_floor("right", width - right, right - 1) else right
    return [row.cut(left, right) for row in rows]


def _has_word(text: str, legend: Legend) -> bool:
    words = re.findall(r"[^\W\d_]{2,}", text.lower())
    return any(
        legend[word] == UNKNOWN and sum(legend[letter] == UNKNOWN for letter in set(word)) >= 2 for word in words
    )


def _is_underline(row: Row) -> bool:
    return UNKNOWN in row.meanings and re.fullmatch(r"-{3,}|={3,}", row.text) is not None


def _note_skipped(rows: list[Row], where: str, notes: list[str]) -> None:
    worded = [row for row in rows if not row.is_blank]
    if worded:
        lines = f"lines {worded[0].line} to {worded[-1].line}" if worded[1:] else f"line {worded[0].line}"
        notes.append(f"Skipped the text {where} the grid on {lines}: {quoted(worded[0].text)}.")
    if blank := len(rows) - len(worded):
        has_cells = any(row.is_blank and len(row.cells) > 1 for row in rows)
        advice = "; to keep one as floor, put . in one of its cells" if has_cells else ""
        notes.append(f"Skipped {counted(blank, 'blank row')} {where} the grid{advice}.")


def _are_labels(cells: Sequence[str], meanings: bytes) -> bool:
    if UNKNOWN not in meanings or not _counts(cells):
        return False
    first = plain(cells[0])
    return len(cells) >= (_LONG_COUNT if first.isdigit() else 3 if first.isalpha() else 2)


def _counts(cells: Sequence[str]) -> bool:
    """Whether the cells run 0, 1, 2 or 1, 2, 3 or V1, V2, V3 or A, B, C."""
    names = [plain(cell) for cell in cells]
    if len(names) < 2:
        return False
    if names[0] == "a":
        return names[:26] == list(ascii_lowercase[: len(names)])
    stem, first = names[0][:-1], names[0][-1:]
    return first in ("0", "1") and names == [f"{stem}{int(first) + step}" for step in range(len(names))]
