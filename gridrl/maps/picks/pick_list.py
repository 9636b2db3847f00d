"""Reading a pick list as people export it."""

import math
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from gridrl.errors import GridrlError, MapError
from gridrl.files import FilePath
from gridrl.maps.arguments import as_layout
from gridrl.maps.layout import Cell, Layout
from gridrl.maps.picks.columns import Columns, is_number
from gridrl.maps.picks.lines import Line, read_lines
from gridrl.maps.picks.names import PlaceNames, without_point
from gridrl.maps.picks.spots import Spot, typed
from gridrl.maps.source import naming, quoted


class Pick(NamedTuple):
    cell: Cell
    name: str | None = None
    order: str | None = None
    details: tuple[str, ...] = ()  # the line's text in each of the list's `other_columns`


@dataclass(frozen=True)
class PickList:
    """What `load_pick_list` read.

    Attributes:
        picks: in the file's order, repeats included. Each has the `cell` where a vehicle stops, a `name` and an
            `order`, which may be None, and `details`: its text in each of `other_columns`.
        columns: the headings of the columns that gave the places. A column with no heading goes by its letter.
        order_column: the heading of the column that marks the orders, or None.
        other_columns: the remaining headings, such as a SKU's and a quantity's.
        notes: sentences on what was skipped or assumed.

    Examples:
        >>> import pathlib
        >>> _ = pathlib.Path("picks.csv").write_text("Shelf,Qty\\nA1,2")
        >>> picks = gridrl.load_pick_list("picks.csv", gridrl.parse_map(".,A1", legend="wall=A*"))
        >>> picks.columns, picks.other_columns, picks.picks[0].details
        (('Shelf',), ('Qty',), ('2',))
    """

    picks: tuple[Pick, ...]
    columns: tuple[str, ...] = ()
    order_column: str | None = None
    other_columns: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()

    @property
    def orders(self) -> dict[str | None, list[Cell]]:
        """The cells of each order, as `learn_tours` takes them. With no order column, the one key is None."""
        return {order: [pick.cell for pick in picks] for order, picks in self.picks_by_order.items()}

    @property
    def picks_by_order(self) -> dict[str | None, list[Pick]]:
        orders: dict[str | None, list[Pick]] = {}
        for pick in self.picks:
            orders.setdefault(pick.order, []).append(pick)
        return orders


def load_pick_list(
    path: FilePath,
    layout: Layout,
    *,
    column: str | None = None,
    order_column: str | None = None,
    sheet: str | None = None,
) -> PickList:
    """Read the places in a CSV file or an xlsx workbook.

    Args:
        path: the file. It may have a title, any headings or none, other columns, and several places in a cell.
        layout: the map whose places it lists.
        column: the heading or the letter of the column of places, or two with a comma between for coordinates. By
            default it is the one column that holds this map's places.
        order_column: the column that marks the orders, or "none". By default it is the one whose heading speaks of an
            order, a ticket or a wave.
        sheet: the workbook's sheet. By default the one that it opens at, or else the first that holds a place.

    Examples:
        >>> import pathlib
        >>> _ = pathlib.Path("picks.csv").write_text("Order,Shelf\\n501,A1\\n501,A2\\n502,A2")
        >>> layout = gridrl.parse_map(".,A1\\n.,A2", legend="wall=A*")
        >>> gridrl.load_pick_list("picks.csv", layout).orders
        {'501': [(0, 0), (1, 0)], '502': [(1, 0)]}
    """
    names, notes = PlaceNames(as_layout(layout).labels), list[str]()
    with naming(Path(path)):
        table = Columns(read_lines(Path(path), sheet, names.holds, notes), layout, names, column, notes)
        marks = table.orders(order_column)
        taken = [*table.named, *table.pair, marks]
        others = [each for each in range(len(table.headings)) if each not in taken and table.values(each)]
        label = _label_column(table, others) if table.pair and not table.named else None
        others = [each for each in others if each != label]
        picks: list[Pick] = []
        orders = _orders(table, marks, notes)
        for line, order, following in zip(table.lines, orders, [*orders[1:], None], strict=True):
            if line.filled == [order] == [following]:  # a line that only heads its order
                continue
            try:
                spots = _spots(line, table, label, names, layout)
            except GridrlError as error:
                raise MapError(f"line {line.number}: {error}{_remedy(table, line, column, names)}") from None
            picks += [Pick(*spot, order, tuple(map(line.field, others))) for spot in spots]
    places, rest = (tuple(table.headings[each] for each in columns) for columns in (table.named + table.pair, others))
    return PickList(tuple(picks), places, None if marks is None else table.headings[marks], rest, tuple(notes))


def _orders(table: Columns, column: int | None, notes: list[str]) -> list[str | None]:
    """Each line's order. A report may give it only on the order's first line."""
    if column is None:
        return [None] * len(table.lines)
    marks = [without_point(line.field(column)) for line in table.lines]
    if all(marks):
        return [*marks]
    if not marks[0] or max(Counter(filter(None, marks)).values()) > 1:
        raise MapError(
            f"line {table.lines[marks.index('')].number} has nothing under {quoted(table.headings[column])}, so its "
            "order is unclear. Fill it in, or use --order-column none for one route through every line"
        )
    notes.append(f"Lines with nothing under {quoted(table.headings[column])} belong to the order above them.")
    for index in range(1, len(marks)):
        marks[index] = marks[index] or marks[index - 1]
    return [*marks]


def _label_column(table: Columns, others: list[int]) -> int | None:
    """Beside coordinates, the first column of words in which each word goes with one point."""
    for column in others:
        points = {(line.field(column), *map(line.field, table.pair)) for line in table.lines if line.field(column)}
        if len(points) == len(words := table.values(column)) and not all(map(is_number, words)):
            return column
    return None


def _spots(line: Line, table: Columns, label: int | None, names: PlaceNames, layout: Layout) -> list[Spot]:
    texts = [text for column in table.named if line.field(column) for text in names.split(line.field(column))]
    if not any(map(line.field, table.pair)):
        texts = texts or ([line.field(label)] if label is not None and line.field(label) else [])
        if not texts:
            raise MapError("it gives no place")
        return [typed("place", text, layout, "a place") for text in texts]
    first, second = (_number(table.headings[column], line.field(column), table.in_metres) for column in table.pair)
    if table.in_metres:
        cell = typed("place", f"{first},{second}", layout).cell
    else:
        cell = layout.free_cell("place", (int(first), int(second)))
    for name in texts:
        if name in layout.labels and layout.places[name] != cell:
            raise MapError(f"it puts {quoted(name)} at {cell} and the map has it at {layout.places[name]}")
    return [Spot(cell, name or None) for name in texts or ["" if label is None else line.field(label)]]


def _number(heading: str, text: str, in_metres: bool) -> float:
    """It may have a decimal comma, as where CSV is separated by semicolons."""
    number = float(text.replace(",", ".")) if is_number(text) else math.nan
    if not math.isfinite(number) or not (in_metres or number.is_integer()):
        kind = "number of metres" if in_metres else "whole number"
        raise MapError(f"under {quoted(heading)} there must be a {kind}, not {quoted(text)}")
    return number


def _remedy(table: Columns, line: Line, column: str | None, names: PlaceNames) -> str:
    """For a line that gives its place in two ways, or a first line that may be headings after all."""
    if table.named and table.pair:
        return f"; {table.how_to_choose_names_or_pair()}"
    is_known = all(names.holds(line.field(each)) for each in table.named)
    if column is not None or line is not table.lines[0] or is_known:
        return ""
    return ". If that is a heading, or another column holds the places, choose the column with --column"
