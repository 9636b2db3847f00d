"""Finding the plan among titles, keys, headers and blank space. Whatever is skipped gets a note."""

import re
from collections.abc import Iterator, Sequence
from itertools import groupby, pairwise, product
from string import ascii_lowercase

import numpy as np
from numpy.typing import NDArray

from gridrl.errors import MapError
from gridrl.maps.legend.entries import FREE, UNKNOWN, WALL, WORD, Legend, plain
from gridrl.maps.source import counted, quoted
from gridrl.maps.table import THICK, Box, Content, Table

_LONG_COUNT = 5  # 0,1,2,3 could be floor, wall, start and goal; a longer count is a ruler
_LARGEST_KEY, _WIDEST_SAMPLE = 400, 3  # cells; a longer run beside a word is a wall of the plan
_KEY_HEADING = re.compile(r"(?:\w+ )?(?:key|legend|legende|légende|legenda|leyenda)\W*")
_HEADER_START = re.compile(r"(|v|x|(?:col|column|row|unnamed:)[ _]?)([01])")  # as pandas, R and Excel write it
_LABEL = re.compile(r"[^\W\d_]+[-_.]?\d[-\w.]{0,8}")
UNDERLINE = re.compile(r"-{3,}|={3,}")


def has_word(text: str, legend: Legend) -> bool:
    """A label such as DOCK1 or AA-01 is no word, and nor is a run of symbols such as SXX."""
    if _LABEL.fullmatch(text):
        return False
    return any(sum(legend[letter] == UNKNOWN for letter in set(word)) >= 2 for word in WORD.findall(text.lower()[:400]))


def are_series(texts: Sequence[str]) -> bool:
    """Whether two of the texts differ at most in their numbers or a last letter, as labels do and titles don't."""
    stems = [re.sub(r"\d+|\b\w$", "", text.lower()) for text in texts if re.search(r"[^\W\d_]", text)]
    return len(set(stems)) < len(stems)


class Margins:
    """Shrinks a box from the whole table to the plan.

    Attributes:
        key: what a key beside the plan calls each symbol and fill.
    """

    def __init__(self, table: Table, legend: Legend, notes: list[str]) -> None:
        self.table, self.legend, self.notes = table, legend, notes
        self.key: dict[str, str] = {}
        self._drawn = (table.cells != 0) | _enclosed(table)

    def plan(self) -> Box:
        box = self.table.whole
        if not self._drawn.any():
            raise MapError("every cell is empty")
        while (smaller := self._without_key(self._without_titles(box))) != box:
            box = smaller
        return self._without_empty_sides(self._without_headers(box))

    def _rows(self, box: Box) -> list[int]:
        return list((box.top + np.flatnonzero(self._drawn[box.cells].any(axis=1))).tolist())

    def _tight(self, box: Box) -> Box:
        rows, columns = self._rows(box), box.left + np.flatnonzero(self._drawn[box.cells].any(axis=0))
        return Box(rows[0], rows[-1] + 1, int(columns[0]), int(columns[-1]) + 1)

    def _contents(self, row: int, box: Box) -> list[Content]:
        """A merged cell counts once."""
        numbers = self.table.cells[row, box.left : box.right]
        contents = [self.table.contents[number] for number in numbers[numbers != 0].tolist()]
        return [each for each in contents if not each.is_copy]

    def _is_words(self, content: Content) -> bool:
        return has_word(content.text, self.legend) and not self.legend.claims(content.text)

    def _without_titles(self, box: Box) -> Box:
        rows, titles = self._rows(box), 0
        while titles < len(rows) and self._is_title(rows[titles], box, follows_title=titles > 0):
            titles += 1
        titles %= len(rows)  # words throughout are labels, which the legend has yet to explain
        if titles:
            lines = f"lines {rows[0] + 1} to {rows[titles - 1] + 1}" if titles > 1 else self.table.line(rows[0])
            self.notes.append(f"Skipped the text above the grid on {lines}: {self._words(rows[0], box)}.")
        plan = box._replace(top=rows[titles], bottom=rows[-1] + 1)
        for where, blank in (("above", range(box.top, plan.top)), ("below", range(plan.bottom, box.bottom))):
            if empty := sorted(set(blank) - set(rows)):
                has_cells = self.table.lengths[empty].max() > 1
                advice = "; to keep one as floor, put . in one of its cells" if has_cells else ""
                self.notes.append(f"Skipped {counted(len(empty), 'blank row')} {where} the grid{advice}.")
        return plan

    def _is_title(self, row: int, box: Box, follows_title: bool) -> bool:
        contents = self._contents(row, box)
        texts = [each.text for each in contents if each.text]
        if follows_title and not self.table.cells[row].any():
            return False
        if follows_title and not contents:  # the rest of a merged title
            return bool((self.table.cells[row] == self.table.cells[row - 1])[self.table.cells[row] != 0].any())
        if any(self.legend.claims(text) or _LABEL.fullmatch(text) for text in texts) or are_series(texts):
            return False
        if not any(has_word(text, self.legend) or (follows_title and UNDERLINE.fullmatch(text)) for text in texts):
            return False
        if _KEY_HEADING.fullmatch(texts[0].lower()):
            return False
        below = self.table.cells[row + 1 : box.bottom, box.left : box.right]
        if fills := {each.fill for each in contents} - {""}:  # a banner has its own colour, and a gap below it
            filled = np.array([each.fill in fills for each in self.table.contents])[below]
            gaps = np.flatnonzero(~below.any(axis=1))
            return len(gaps) > 0 and gaps[0] < 3 and not filled[gaps[0] :].any()
        return not (len(below) and 1 < len(texts) == np.count_nonzero(below.any(axis=0)) and below[0].any())

    def _words(self, row: int, box: Box) -> str:
        return quoted(" ".join(each.text for each in self._contents(row, box) if each.text))

    def _without_key(self, box: Box) -> Box:
        for side, strip, rest, has_gap in self._splits(box):
            entries = self._key_entries(strip, has_gap)
            # A key is cut off only from something that is no key itself.
            if entries is None or (side == "above" and not entries) or self._key_entries(rest, True) is not None:
                continue
            self.key |= entries
            strip = self._tight(strip)
            place = f"in {strip}" if self.table.is_sheet or side == "beside" else f"on line {strip.top + 1}"
            what = "key" if entries else "text"
            self.notes.append(f"Skipped the {what} {side} the grid {place}: {self._words(strip.top, strip)}.")
            if side == "beside":  # rows that only the key used
                rows = self._rows(rest)
                rest = rest._replace(top=rows[0], bottom=rows[-1] + 1)
            return rest
        return box

    def _splits(self, box: Box) -> Iterator[tuple[str, Box, Box, bool]]:
        """Each small strip along a side, widest first; what is left without it; and whether a gap parts the two."""
        for axis, offset, (first, last) in ((1, box.top, ("top", "bottom")), (0, box.left, ("left", "right"))):
            counts = self._drawn[box.cells].sum(axis=axis)
            before, total = counts.cumsum().tolist(), int(counts.sum())
            cuts = [
                (
                    before[low],
                    box._replace(**{last: offset + low + 1}),
                    box._replace(**{first: offset + high}),
                    high > low + 1,
                )
                for low, high in pairwise(np.flatnonzero(counts).tolist())
                if min(before[low], total - before[low]) <= _LARGEST_KEY
            ]
            for size, near, far, has_gap in cuts:
                if total - size <= _LARGEST_KEY:
                    yield "below" if axis else "beside", far, near, has_gap
            for size, near, far, has_gap in reversed(cuts):
                if size <= _LARGEST_KEY:
                    yield "above" if axis else "beside", near, far, has_gap

    def _key_entries(self, strip: Box, has_gap: bool) -> dict[str, str] | None:
        """What each sample is called, if every row of the strip is words, with at most one sample for each."""
        entries: dict[str, str] = {}
        seen: list[Content] = []
        has_heading = False
        for row in self._rows(strip):
            runs = [list(run) for _, run in groupby(self._contents(row, strip))]
            if any(len(run) > _WIDEST_SAMPLE for run in runs):
                return None
            if not (contents := [run[0] for run in runs]):
                continue
            has_heading |= not seen and _KEY_HEADING.fullmatch(contents[0].text.lower()) is not None
            words = [each for each in contents if has_word(each.text, self.legend) and (has_heading or not each.fill)]
            samples = [each for each in contents if each.fill or not (each in words or each.text in "=-:")]
            seen += words + [each for each in samples if each not in words]
            if len(samples) > len(words) or not words or len(set(seen)) < len(seen):
                return None
            if not has_heading and not (has_gap and (samples or all(map(self._is_words, words)))):
                return None
            for sample, word in zip(samples, words, strict=False):
                entries |= {name: word.text for name in (sample.fill, plain(sample.text)) if name}
        is_labels = not has_heading and are_series([each.text for each in seen if has_word(each.text, self.legend)])
        return None if is_labels or not seen else entries

    def _without_headers(self, box: Box) -> Box:
        """Drop a header row and an index column, as pandas and R write them, or rulers that meet in any corner."""
        top, bottom, left, right = self._tight(box)

        def contents(line: NDArray[np.int32]) -> list[Content]:
            return [self.table.contents[number] for number in line.tolist()]

        across = {row: contents(self.table.cells[row, left:right]) for row in (top, bottom - 1)}
        down = {column: contents(self.table.cells[top:bottom, column]) for column in (left, right - 1)}
        rows = [row for row, line in across.items() if bottom - top > 1 and self._counts(line, alone=True)]
        columns = [column for column, line in down.items() if right - left > 1 and self._counts(line, alone=True)]
        for row, column in product(across, down):
            beside, under = across[row].copy(), down[column].copy()
            corner, _ = beside.pop(column - left), under.pop(row - top)
            if not corner.text and self._counts(beside) and self._counts(under):
                rows, columns = [row], [column]
                break
        for row in rows:
            self.notes.append(f"Skipped the column labels on {self.table.line(row)}: {self._words(row, box)}.")
            box = box._replace(top=row + 1) if row == top else box._replace(bottom=row)
        for column in columns:
            self.notes.append(f"Skipped the row labels in column {column + 1}.")
            box = box._replace(left=column + 1) if column == left else box._replace(right=column)
        if not self._drawn[box.cells].any():
            raise MapError("every cell beside the row and column labels is empty")
        return box

    def _counts(self, contents: list[Content], alone: bool = False) -> bool:
        """Whether the cells run 0, 1, 2 or V1, V2, V3, either way. A, B, C could be racks, so they need an index."""
        names = [plain(each.text) for each in contents]
        names = names[::-1] if names[2:] and names[-1] in ("0", "1", "a") else names
        if len(names) < 2 or (alone and (any(each.fill for each in contents) or all(map(self.legend.claims, names)))):
            return False
        if names[0] == "a":
            return not alone and names[:26] == list(ascii_lowercase[: len(names)])
        start = _HEADER_START.fullmatch(names[0])
        if start is None or (alone and not start[1] and len(names) < _LONG_COUNT):
            return False
        return names == [f"{start[1]}{int(start[2]) + step}" for step in range(len(names))]

    def _without_empty_sides(self, box: Box) -> Box:
        """Empty columns at a side are floor only if the plan leaves its floor empty and is open to them."""
        check_rows(self.table, box)
        tight = self._tight(box)
        width = min(box.right, int(self.table.lengths[self._rows(box)].min()))
        cells = self.table.cells[box._replace(left=tight.left, right=tight.right).cells]
        meanings = np.array(
            [self.legend[each.text] if each.text or not each.fill else UNKNOWN for each in self.table.contents]
        )
        has_symbol = (np.array([len(each.text) for each in self.table.contents]) > 0) & (meanings == FREE)
        floor_is_empty = not cells.all() and not has_symbol[cells].any() and meanings[0] != WALL

        def is_floor(side: str, count: int, edge: NDArray[np.int32]) -> bool:
            is_wall = cells.any(axis=1).all() and np.mean(meanings[edge] >= WALL) >= 0.75  # it may have doors
            kept = bool(floor_is_empty and not is_wall and not _enclosed(self.table)[tight.cells].any())
            if count > 0:
                columns = f"{counted(count, 'empty column')} on the {side}"
                self.notes.append(f"Read {columns} as floor." if kept else f"Skipped {columns}.")
            return kept

        left = box.left if is_floor("left", tight.left - box.left, cells[:, 0]) else tight.left
        right = width if is_floor("right", width - tight.right, cells[:, -1]) else tight.right
        return box._replace(left=left, right=max(right, tight.right))


def check_rows(table: Table, box: Box) -> None:
    """Refuse rows of different lengths, unless they differ only in empty cells after the same last column."""
    drawn = table.cells[box.cells] != 0
    rows = np.flatnonzero(drawn.any(axis=1))
    ends = drawn[rows, ::-1].argmax(axis=1)
    lengths = table.lengths[box.top + rows].clip(max=box.right)
    if len(set(ends.tolist())) < 2 or len(set(lengths.tolist())) < 2:
        return
    usual = int(lengths[np.bincount(lengths)[lengths].argmax()])
    even, odd = box.top + rows[lengths == usual], box.top + rows[lengths != usual]
    advice = ""
    if len(even) > 1 and even[-1] - even[0] + 1 == len(even):
        plan = Box(int(even[0]), int(even[-1]) + 1, box.left, usual)
        advice = f". If the plan is only lines {plan.top + 1} to {plan.bottom}, use {plan.how_to_give()}"
    raise MapError(
        f"the rows differ in length: line {odd[0] + 1} has {counted(int(table.lengths[odd[0]]), 'cell')} "
        f"and line {even[0] + 1} has {usual:,}{advice}"
    )


def _enclosed(table: Table) -> NDArray[np.bool_]:
    """The cells with a thick border somewhere above, right, below and left of them, such as a building's outline."""
    if table.borders is None:
        return np.zeros(table.cells.shape, bool)
    up, right, down, left = table.borders == THICK
    seen = np.logical_or.accumulate
    return np.asarray(seen(up) & seen(left, axis=1) & seen(down[::-1])[::-1] & seen(right[:, ::-1], axis=1)[:, ::-1])
