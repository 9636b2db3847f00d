"""Finding a pick list's headings, the column that holds its places, and the one that marks its orders."""

import re
import shlex
from collections.abc import Sequence
from itertools import pairwise

from gridrl.errors import MapError
from gridrl.maps.layout import Layout
from gridrl.maps.picks.lines import Line
from gridrl.maps.picks.names import PlaceNames, has_digit
from gridrl.maps.source import quoted
from gridrl.maps.table import address

_MOST_TITLES = 50
_NUMBER = r"[-+]?(?:\d+(?:[.,]\d*)?|\.\d+)(?:e[-+]?\d+)?"
_PAIR = re.compile(rf"[(\[]? *{_NUMBER} *[,; ] *{_NUMBER} *[)\]]?", re.IGNORECASE)
_AXES = {"row": "row", "rows": "row", "col": "column", "column": "column", "columns": "column", "x": "x", "y": "y"}
_BESIDE_AXIS = {"pos", "position", "coord", "coordinate", "map", "m", "metres", "meters"}  # but no other unit
_ORDER = re.compile(r"(?:sales|work|pick)?(?:order|ticket|wave)s?(?:id|no|nr|num|number)?")
# "Order date" and "order qty" speak of an order, and don't say which one it is.
_ABOUT_ORDER = re.compile(
    r"(?:qty|quantity|amount|date|time|line|item|pos|position|status|type|priority|total|value|weight|sort|seq|"
    r"sequence|note|comment)s?"
)
_SEQUENCE = {"pick", "picking", "visit", "stop", "route"}  # before "order", these may mean the stops' own sequence
_TOTAL = re.compile(r"(?:\S*\d\S* |grand |sub-?)?(?:totals?|sum)(?: for| order)*:?(?: \S*\d\S*)?", re.IGNORECASE)


class Columns:
    """The table in a file, without the titles, totals and page furniture around it.

    Attributes:
        headings: one for each column: its letter, as in a spreadsheet, where the file gives none.
        lines: those below the headings.
        named: the columns whose cells give places. Only a file with no headings may have several.
        pair: the two columns that hold a cell or a point, if any do.
        in_metres: whether that is a point.
    """

    def __init__(
        self, lines: list[Line], layout: Layout, names: PlaceNames, chosen: str | None, notes: list[str]
    ) -> None:
        self._layout, self._names = layout, names
        first = self._heading_line(lines, chosen)
        self.has_headings = first is not None
        given = [] if first is None else lines[first].fields
        self.lines = lines if first is None else [line for line in lines[first + 1 :] if line.fields != given]
        if first:
            notes.append(f"Skipped the text above the headings on line {lines[first].number}.")
        self._drop_totals_and_footer(len(given), notes)
        if not self.lines:
            raise MapError("it lists no places")
        width = max(len(given), *(len(line.fields) for line in self.lines))
        self._letters = [address((0, column))[:-1] for column in range(width)]
        self.headings = [Line(0, given).field(column) or self._letters[column] for column in range(width)]
        self._headed = max((column + 1 for column, heading in enumerate(given) if heading), default=0)
        self.named: list[int] = []
        self.pair: list[int] = []
        if chosen is None:
            self._find_places()
        elif "," in chosen and not self._called(chosen):
            self.pair = [self._column(part) for part in chosen.split(",", 1)]
        else:
            self.named = [self._column(chosen)]
        axes = [_axis(self.headings[column]) for column in self.pair]
        self.in_metres = layout.frame is not None and "row" not in axes
        if axes == ["column", "row"] or axes == (["y", "x"] if self.in_metres else ["x", "y"]):
            self.pair.reverse()

    def _heading_line(self, lines: list[Line], chosen: str | None) -> int | None:
        """The last line of words above the first place. A misspelt place must not pass for it, or a stop is lost."""
        top, names = lines[:_MOST_TITLES], self._names
        for index, line in enumerate(top):
            if chosen and len(chosen) > 2 and _folded(chosen) in map(_folded, line.fields):
                return index
            if self._axes(line.fields):
                return index
        data = next((index for index, line in enumerate(top) if any(map(names.holds, line.filled))), None)
        if data is None:  # cells, or nothing that this map knows
            numbered = (index for index, line in enumerate(top) if index and any(map(has_digit, line.filled)))
            data = next(numbered, min(1, len(top)))
        columns = [
            column for column, field in enumerate(top[data].fields if top[data:] else []) if names.holds(field)
        ] or [0]
        worded = [
            index
            for index, line in enumerate(top[:data])
            if not any(map(_is_numeric, line.filled)) and not names.may_be_misspelt(line.field(columns[0]))
        ]
        # A line such as "Zone B" may lie between the headings and the first place.
        worded = [index for index in worded if len(top[index].filled) > 1] or worded
        while len(worded) > 1 and self._may_be_data(top[worded[-1]], top[worded[-2]], columns[0]):
            worded.pop()
        return worded[-1] if worded else None

    def _may_be_data(self, line: Line, above: Line, column: int) -> bool:
        return (
            above.number == line.number - 1
            and len(above.filled) >= len(line.filled)
            and (self._names.is_shaped_like_one(line.field(column)) or not line.field(column))
            and not has_digit(above.field(column))
        )

    def _drop_totals_and_footer(self, width: int, notes: list[str]) -> None:
        def gives_place(line: Line) -> bool:
            return any(
                self._names.holds(field) or (has_digit(field) and self._names.is_shaped_like_one(field))
                for field in line.filled
            )

        def is_total(line: Line) -> bool:
            words = [field for field in line.filled if not _TOTAL.fullmatch(field[:100])]
            return len(words) < len(line.filled) and all(map(has_digit, words)) and not gives_place(line)

        skipped, footer = [line for line in self.lines if is_total(line)], []
        for above, line in reversed([*pairwise(self.lines)] if width > 1 else []):
            if len(line.filled) > 1 or " " not in line.filled[0] or gives_place(line) or _is_numeric(line.filled[0]):
                break
            footer.append(line)
            if above.number < line.number - 1 or is_total(above):  # with no gap, "Cold store" is a stop
                skipped += footer
        if skipped:
            numbers, first = {line.number for line in skipped}, min(skipped)
            more = f", and {len(numbers) - 1:,} more like it" if len(numbers) > 1 else ""
            notes.append(f"Skipped line {first.number}, which gives no place: {quoted(' '.join(first.filled))}{more}.")
            self.lines = [line for line in self.lines if line.number not in numbers]

    def _find_places(self) -> None:
        used = [column for column in range(len(self.headings)) if self.values(column)]
        holding = [column for column in used if any(map(self._names.holds, self.values(column)))]
        self.pair = self._axes(self.headings) if self.has_headings else []
        if not self.has_headings:
            if len(used) == 2 and all(is_number(value) for column in used for value in self.values(column)):
                if holding:
                    raise MapError(f"the numbers could be names or cells; {self._how_to_choose(holding, used)}")
                self.pair = used
                return
            # Each line is a list of places, unless it has other columns too.
            if holding and all(column in holding or self._misspells(column) for column in used):
                self.named = used
                return
        holding = [column for column in holding if column not in self.pair]
        if holding and holding[0] == self._headed - 1 and not self.pair:
            # An unquoted list in the last column runs on past the headings.
            self.named = [each for each in used if each in holding or (each > holding[0] and self._misspells(each))]
            return
        if self.pair and _axis(self.headings[self.pair[0]]) == "x" and not self._layout.frame:
            if not holding:
                raise MapError(
                    "x and y are metres on a ROS map, and this is none. If x counts cells across and y counts them "
                    f"down, both from 0 at the top left, use {self._option('column', self.pair[::-1])}"
                )
            self.pair = []
        if not holding and not self.pair:
            holding = [column for column in used if all(map(_PAIR.fullmatch, self.values(column)))]
            holding = holding or (used if len(used) == 1 else [])
        if len(holding) > 1:
            listed = " and ".join(quoted(self.headings[column]) for column in holding[:5])
            raise MapError(f"the columns {listed} each hold places of this map; {self._how_to_choose(holding[:5])}")
        if not holding and not self.pair:
            raise MapError(self._no_places(used))
        self.named = holding

    def _misspells(self, column: int) -> bool:
        return any(map(self._names.may_be_misspelt, self.values(column)[:_MOST_TITLES]))

    def _no_places(self, used: list[int]) -> str:
        listed = ", ".join(quoted(self.headings[column]) for column in used[:10])
        examples = ", ".join(map(quoted, list(self._layout.labels)[:3]))
        known = f"a place of this map, such as {examples}" if examples else "places, and this map names none"
        pair = "x and y in metres, head them `x` and `y`"
        if not self._layout.frame:
            pair = "rows and columns, counted from 0 at the top left, head them `row` and `column`"
        return f"none of the columns ({listed}) holds {known}. If two of them hold {pair}"

    def _axes(self, headings: Sequence[str]) -> list[int]:
        axes = [_axis(heading) for heading in headings]
        pairs = [("x", "y"), ("row", "column")][:: 1 if self._layout.frame else -1]
        return next(([axes.index(axis) for axis in pair] for pair in pairs if {*pair} <= {*axes}), [])

    def orders(self, chosen: str | None) -> int | None:
        """The column that marks the orders."""
        if chosen is not None:
            return None if _folded(chosen) == "none" else self._column(chosen)
        marking = [
            column
            for column, heading in enumerate(self.headings)
            if any(map(_ORDER.fullmatch, words := _words(heading)))
            and not any(map(_ABOUT_ORDER.fullmatch, words))
            and column not in self.named + self.pair
            and self.values(column)
        ]
        groups = {tuple(line.field(column) for column in marking) for line in self.lines}
        if marking[1:] and any(len({group[index] for group in groups}) < len(groups) for index in range(len(marking))):
            listed = " and ".join(quoted(self.headings[column]) for column in marking)
            choices = " or ".join(self._option("order-column", [column]) for column in marking)
            raise MapError(f"the columns {listed} each mark orders; choose what one route serves with {choices}")
        for column in marking[:1]:
            is_distinct = len(self.values(column)) == len(self.lines) > 1
            if is_distinct and "order" in (words := _words(self.headings[column])) and _SEQUENCE & {*words}:
                raise MapError(
                    f"{quoted(self.headings[column])} could mark orders, or number the stops of one; choose with "
                    f"{self._option('order-column', [column])} or --order-column none"
                )
        return marking[0] if marking else None

    def values(self, column: int) -> list[str]:
        """The different texts in a column."""
        return list(dict.fromkeys(filter(None, (line.field(column) for line in self.lines))))

    def _called(self, name: str) -> list[int]:
        return [column for column, heading in enumerate(self.headings) if _folded(heading) == _folded(name)]

    def _column(self, name: str) -> int:
        """By its heading, or by its letter."""
        found = self._called(name) or [column for column, each in enumerate(self._letters) if each == name.upper()]
        if len(found) > 1:
            letters = " and ".join(self._letters[column] for column in found)
            raise MapError(f"the columns {letters} are each headed {quoted(name)}; choose one by its letter")
        if not found:
            raise MapError(
                f"there is no column {quoted(name)}; the columns are {', '.join(map(quoted, self.headings[:20]))}"
            )
        return found[0]

    def how_to_choose_names_or_pair(self) -> str:
        return self._how_to_choose(self.named, self.pair)

    def _how_to_choose(self, columns: Sequence[int], pair: Sequence[int] = ()) -> str:
        choices = [[column] for column in columns] + [list(pair)] * bool(pair)
        return "choose with " + " or ".join(self._option("column", choice) for choice in choices)

    def _option(self, option: str, columns: Sequence[int]) -> str:
        def name(column: int) -> str:
            heading = self.headings[column]
            is_usable = self._called(heading) == [column] and heading.isprintable() and len(heading) <= 40
            return heading if is_usable else self._letters[column]

        return f"--{option} {shlex.quote(','.join(map(name, columns)))}"


def is_number(text: str) -> bool:
    return re.fullmatch(_NUMBER, text, re.IGNORECASE) is not None


def _is_numeric(text: str) -> bool:
    return is_number(text[:100]) or _PAIR.fullmatch(text[:100]) is not None


def _words(heading: str) -> list[str]:
    return re.findall(r"[^\W\d_]+", re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=^[XY])(?=[A-Z][a-z])", " ", heading).casefold())


def _axis(heading: str) -> str | None:
    words = [word for word in _words(heading) if word not in _BESIDE_AXIS]
    return _AXES.get(words[0]) if len(words) == 1 and not has_digit(heading) else None


def _folded(heading: str) -> str:
    return " ".join(heading.casefold().split())
