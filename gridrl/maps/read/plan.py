"""From a table of drawn cells to a `Layout`, for text, workbooks and arrays alike."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gridrl.errors import MapError
from gridrl.maps.excel import borders
from gridrl.maps.grids import Cell, cells_of, check_size
from gridrl.maps.layout import ALL_EXITS, Layout
from gridrl.maps.legend.entries import ARROWS, FREE, GOAL, START, UNKNOWN, WALL, Legend, cost_of, meaning_of, plain
from gridrl.maps.legend.meanings import Meanings
from gridrl.maps.legend.refusal import Doubt, refusal
from gridrl.maps.read.margins import Margins, check_rows
from gridrl.maps.read.mistaken import refuse_lists_and_rulers
from gridrl.maps.read.racks import Racks
from gridrl.maps.regions import extents
from gridrl.maps.source import counted, quoted
from gridrl.maps.table import Box, Content, Cover, Table

_COVERS = {
    "shape": "a shape or picture",
    "diagonal-border": "a diagonal line",
    "conditional": "a fill from conditional formatting",
}


def read_table(table: Table, legend: Legend, box: Box | None, notes: list[str]) -> Layout:
    """The plan in `box`, or if that is None, the plan that is found among the table's margins."""
    margins = Margins(table, legend, notes)
    if box is not None:
        if not table.cells[box.cells].any():
            raise MapError(f"the range {box} is empty; the cells in use are {table.whole}")
        if box.bottom > table.whole.bottom or box.right > table.whole.right:
            raise MapError(f"the range {box} reaches past the file's cells, which are {table.whole}")
        check_rows(table, box)
    plan = _Plan(table, legend, box or margins.plan(), notes)
    plan.refuse_doubts(margins.key, is_chosen=box is not None)
    return plan.layout()


class _Plan:
    def __init__(self, table: Table, legend: Legend, box: Box, notes: list[str]) -> None:
        self.table, self.legend, self.box, self.notes = table, legend, box, notes
        check_size(box.bottom - box.top, box.right - box.left)
        for line in (name for name, hidden in table.hidden if hidden.overlaps(box)):
            raise MapError(
                f"{line} is hidden inside the plan, so the sheet doesn't show what would be read. "
                "Unhide it if it is part of the building, or else delete it"
            )
        self.cells, self.contents = table.cells[box.cells], table.contents
        flat = self.cells.ravel()
        counts, self.firsts = np.bincount(flat, minlength=len(self.contents)), np.full(len(self.contents), flat.size)
        np.minimum.at(self.firsts, flat, np.arange(flat.size))
        present = np.argsort(self.firsts)[: np.count_nonzero(counts)].tolist()
        self.numbers = {self.contents[number]: number for number in present}
        self.meanings = Meanings({content: int(counts[number]) for content, number in self.numbers.items()}, legend)
        self.codes = self._spread({content: each.code for content, each in self.meanings.items()}, np.uint8)
        costs = {content: each.cost for content, each in self.meanings.items()}
        self.costs = None if np.isnan(list(costs.values())).all() else self._spread(costs, float)
        self.doubts: list[Doubt] = []
        self.problems: list[str] = []
        if table.covers:
            self._lay_covers()
        self.partitions = None
        if table.borders is not None:
            floor = self.codes < WALL
            self.partitions, doubts = borders.partitions_of(
                table.borders[:, *box.cells], floor, floor & self._bare(), legend, self._where
            )
            self.doubts += doubts

    def _lay_covers(self) -> None:
        """Give the cells under each cover its role. No cover opens a wall, or hides a mark or the legend's DOCK."""
        named = {each: self.meanings.is_name(each) and bool(self.meanings.role_of(each)) for each in self.meanings}
        may_change = (self.codes == UNKNOWN) | ((self.codes < START) & ~self._spread(named, bool))
        floor = [each for each, meaning in self.meanings.items() if meaning.code != WALL and np.isnan(meaning.cost)]
        floor = [each for each in floor if self.legend[each.text] == FREE and len(plain(each.text)) < 2]
        for name, what in _COVERS.items():
            under = np.zeros(self.codes.shape, bool)
            for cover in (cover for cover in self.table.covers if cover.name == name):
                under |= may_change & self._under(cover, floor)
            if not under.any():
                continue
            if (role := self.legend.given.get(name)) is not None:
                self.codes[under] = WALL if role == "wall" else self.codes[under] | meaning_of(role)
                if not np.isnan(cost := cost_of(role)):
                    self.costs = np.fmax(np.nan if self.costs is None else self.costs, np.where(under, cost, np.nan))
            elif (under == may_change).all():  # a guess to paste would leave no floor, or drive through racks
                self.problems.append(
                    f"{what} may lie on any of the floor, and no legend can say where. Put X in any cells that it "
                    f"shows as walls, and then add free={name} to the legend"
                )
            else:
                self.doubts.append(Doubt(name, what, self._where(cells_of(under, most=1)[0]), int(under.sum())))

    def _under(self, cover: Cover, floor: list[Content]) -> NDArray[np.bool_]:
        """A rule that goes by a cell's text adds nothing to it, unless it may set some of the plain floor apart."""
        under = np.zeros(self.table.cells.shape, bool)
        for box in cover.boxes:
            under[box.cells] = True
        under = under[self.box.cells]
        if cover.may_match is None:
            return under
        under &= self._spread({each: cover.may_match(plain(each.text)) for each in floor}, bool)
        is_spelled_alike = len({plain(each.text) for each in floor}) == 1
        return under & (not is_spelled_alike or under.sum() < sum(map(self.meanings.counts.__getitem__, floor)))

    def _spread(self, values: Mapping[Content, float], kind: type) -> NDArray[Any]:
        """A grid with each content's value in its cells, and 0 in the rest."""
        by_number: NDArray[Any] = np.zeros(len(self.contents), kind)
        by_number[[self.numbers[content] for content in values]] = list(values.values())
        return np.asarray(by_number[self.cells])

    def _where(self, cell: Cell) -> str:
        return self.table.where((self.box.top + cell[0], self.box.left + cell[1]))

    def _first(self, content: Content) -> Cell:
        return divmod(int(self.firsts[self.numbers[content]]), self.cells.shape[1])

    def refuse_doubts(self, key: dict[str, str], is_chosen: bool) -> None:
        box, problems = self.box, self.problems
        unsaved = [
            cell for cell in self.table.unsaved if box.top <= cell[0] < box.bottom and box.left <= cell[1] < box.right
        ]
        if unsaved:
            more = f", as in {counted(len(unsaved) - 1, 'other')}" if unsaved[1:] else ""
            raise MapError(
                f"the formula in {self.table.where(unsaved[0])} has no saved result but a placeholder{more}. Open the "
                "workbook in a spreadsheet program, recalculate it (in LibreOffice, Ctrl+Shift+F9) and save it"
            )
        if (self.codes == UNKNOWN).any() and not is_chosen:
            refuse_lists_and_rulers(self.table, box, self.codes)
        self.meanings.refuse_idle_entries(self.contents, self.table.is_sheet)
        if doubts := self.meanings.doubts(lambda content: self._where(self._first(content)), key) + self.doubts:
            problems.append(refusal(doubts, self.legend, self.meanings.assumed()))
        if gap := self._gap():
            problems.append(gap)
        elif doubts and not is_chosen:
            unknown = self.codes == UNKNOWN
            if len(unknown) > 1 and unknown[0].any() and not unknown[1:].any():
                rest = box._replace(top=box.top + 1).how_to_give()
                problems.append(f"if {self.table.line(box.top)} is a title or a header, use {rest} instead")
            elif self.table.is_sheet:
                problems.append(f"the plan was read from {box}; a range chooses other cells")
        if problems:
            raise MapError(problems[0] + "".join(f". {each[0].upper()}{each[1:]}" for each in problems[1:]))

    def _gap(self) -> str:
        """The problem with an empty row or column, unless that is how this plan draws floor."""
        drawn, box = self.cells != 0, self.box
        rows, columns = drawn.any(axis=1), drawn.any(axis=0)
        if "" in self.legend.given or (rows.all() and columns.all()):
            return ""
        symbols = sum(
            count
            for content, count in self.meanings.counts.items()
            if content != Content() and self.meanings[content].code < START and not self.meanings.is_name(content)
        )
        has_symbol = symbols >= max(1, int((~drawn[rows][:, columns]).sum()))
        has_no_separators = (self.table.lengths[box.top : box.bottom] == 0) & self.table.is_delimited
        solid = self.codes >= WALL
        if (gaps := ~rows & (has_symbol | has_no_separators | _parts_buildings(solid, rows))).any():
            what = self.table.line(box.top + int(gaps.argmax()))
            first, last = _first_run(rows)
            part = box._replace(top=box.top + first, bottom=box.top + last)
        elif (gaps := ~columns & (has_symbol or _parts_buildings(solid.T, columns))).any():
            what = f"column {box.left + int(gaps.argmax()) + 1}"
            first, last = _first_run(columns)
            part = box._replace(left=box.left + first, right=box.left + last)
        else:
            if not rows.all():
                empty, line = counted(int((~rows).sum()), "empty row"), self.table.line(box.top + int(rows.argmin()))
                self.notes.append(f"Read {empty} inside the grid as floor, from {line}.")
            return ""
        return (
            f"{what} is empty, and may be no part of the floor. If it lies between two plans, choose one, "
            f"as with {part.how_to_give()}. If it is floor or wall, add free=blank or wall=blank to the legend"
        )

    def _bare(self) -> NDArray[np.bool_]:
        """The floor that has no label, and the floor's usual fill."""
        floor = [content for content, each in self.meanings.items() if each.code < WALL and not each.is_label]
        usual = max(floor, key=self.meanings.counts.__getitem__, default=Content()).fill
        return self._spread({content: content.fill == usual and len(content.text) < 3 for content in floor}, bool)

    def layout(self) -> Layout:
        codes, arrows = self.codes, self.codes & ARROWS
        if self.partitions is not None:
            self.notes.append("Read the borders between floor cells as walls.")
        racks = self._racks()
        places = racks.places(self.notes)
        return Layout(
            codes == WALL,
            exits=np.where(arrows, arrows, np.uint8(ALL_EXITS)) if arrows.any() else None,
            partitions=racks.partitions,
            starts=cells_of(codes & START),
            goals=cells_of(codes & GOAL),
            places=places or None,
            labels={name: cell for name, cell in racks.labels.items() if cell != places[name]} or None,
            costs=None if self.costs is None else np.nan_to_num(self.costs, nan=1.0),
            notes=self.notes,
            hint=self._hint(),
        )

    def _named_boxes(self) -> dict[Content, Box]:
        """Each label that fills one rectangle of cells. A word that the legend spells out must be in a single cell."""
        names = {
            content: plain(self.meanings.name_of(content))
            for content in self.meanings
            if self.meanings.is_name(content)
        }
        if not names:
            return {}
        numbers = {name: number for number, name in enumerate(dict.fromkeys(names.values()), 1)}
        grid = self._spread({content: numbers[name] for content, name in names.items()}, np.int32)
        spellings = {name: content for content, name in reversed(names.items())}
        spellings |= {name: content for content, name in names.items() if self.meanings[content].face is not None}
        counts, boxes, repeated = np.bincount(grid.ravel())[1:].tolist(), {}, []
        for name, count, box in zip(numbers, counts, map(Box._make, extents(grid)[1:].tolist()), strict=True):
            content = spellings[name]
            if count == 1:
                boxes[content] = self._merged(box)
            elif self.meanings[content].is_label and count == grid[box.cells].size:
                boxes[content] = box
            elif self.meanings[content].is_label:
                repeated.append(content.text)
        if repeated:
            self.notes.append(
                f"Made no place of {counted(len(repeated), 'repeated label')}, such as {quoted(repeated[0])}."
            )
        return boxes

    def _merged(self, cell: Box) -> Box:
        """The merged cell whose text is in `cell`, as far as it lies in the plan."""
        top, left = self.box.top, self.box.left
        whole = self.table.merged.get((top + cell.top, left + cell.left))
        if whole is None:
            return cell
        bottom, right = min(whole.bottom, self.box.bottom), min(whole.right, self.box.right)
        return Box(max(whole.top - top, 0), bottom - top, max(whole.left - left, 0), right - left)

    def _racks(self) -> Racks:
        fills = {fill: number for number, fill in enumerate(self.meanings.rack_fills(), 1)}
        boxes = self._named_boxes()
        racks = Racks(
            self.codes == WALL,
            self.partitions,
            {self.meanings.name_of(content): box for content, box in boxes.items()},
            {self.meanings.name_of(each): face for each in boxes if (face := self.meanings[each].face) is not None},
        )
        if boxes and fills:
            racks.grow_over_fills(self._spread({each: fills.get(each.fill, 0) for each in self.meanings}, np.int32))
        if boxes and self.table.borders is not None:
            racks.close_sides(borders.as_walls(self.table.borders[:, *self.box.cells], self.legend))
        return racks

    def _hint(self) -> str:
        if self.partitions is not None and not self.legend.given.keys() & borders.NAMES.values():
            unwalled = self.legend.how_to_add(dict.fromkeys(borders.NAMES.values(), "free"))
            return f"Borders were read as walls. If they are only outlines, use {unwalled}"
        # Files disagree on whether 0 or 1 is the wall.
        if self.legend.given.keys() & {"0", "1"} or not any(plain(each.text) in ("0", "1") for each in self.meanings):
            return ""
        swapped = self.legend.how_to_add({"1": "free", "0": "wall"})
        return f"The legend may be the other way round: 1 was read as a wall. If so, use {swapped}"


def _parts_buildings(solid: NDArray[np.bool_], used: NDArray[np.bool_]) -> bool:
    """Whether the rows above the first empty one are a room: mostly wall along its outline, with floor inside."""
    first, last = _first_run(used)
    columns = np.flatnonzero(solid[first:last].any(axis=0))
    if last - first < 3 or len(columns) < 3 or not used[last:].any():
        return False
    room = solid[first:last, columns[0] : columns[-1] + 1]
    outline = min(room[0].mean(), room[-1].mean(), room[:, [0, -1]].mean())
    return bool(outline >= 0.75 and room[1:-1, 1:-1].mean() < outline)


def _first_run(used: NDArray[np.bool_]) -> tuple[int, int]:
    first = int(used.argmax())
    return first, first + int(np.append(used[first:], False).argmin())
