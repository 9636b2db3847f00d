"""A floor plan: which cells are blocked, which ways each may be left, what each costs, and which have names."""

import copy
import functools
import math
import numbers
import operator
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from gridrl.checks import real_number
from gridrl.errors import MapError
from gridrl.files import FilePath
from gridrl.maps import write
from gridrl.maps.frame import Frame
from gridrl.maps.grids import Cell as Cell
from gridrl.maps.grids import as_codes, as_sides, on_both_sides
from gridrl.maps.grids import as_costs as as_costs
from gridrl.maps.grids import check_size as check_size
from gridrl.maps.places.faces import cells_around, nearest_floor, stopping_cells
from gridrl.maps.places.names import Places
from gridrl.maps.record import LayoutRecord
from gridrl.maps.room import clearance, obstruction
from gridrl.maps.source import quoted

ALL_EXITS = 0b1111
_LARGEST_SHARED = 2**16  # cells


class Layout(LayoutRecord):
    """A rectangular floor plan. Cells are `(row, column)`, from the top left.

    Args:
        walls: a `(rows, columns)` array, true or 1 where the cell is blocked.
        exits: for one-way cells, an array of the same shape in which bit `a` says that the cell may be
            left by action `a` (0 up, 1 right, 2 down, 3 left). By default every way is open.
        partitions: for thin walls between cells, an array in which bit `a` says that side `a` of the cell has one.
        start: a cell or place marked on the plan. Worlds use it unless given another.
        goal: the same, for the goal.
        starts: for a plan that marks several starts. `start` is then the first.
        goals: the same, for goals.
        places: names for cells. A name on a wall, such as a rack, means a free cell that touches one of its sides.
        labels: where pictures write each name. By default at the cell given in `places`.
        costs: a `(rows, columns)` array: what entering each cell costs, for each unit of length. By default 1.
        scale: a cell's side in metres.
        frame: where the cells lie in metres, for a ROS map. It gives the scale too.
        notes: sentences on what the file's reader skipped or assumed.
        hint: a sentence to add to the error when an end is on a wall or cut off.

    Layouts are equal if all but their notes and hints are.

    Examples:
        >>> layout = gridrl.Layout([[0, 1, 1], [0, 1, 1], [0, 1, 1]], places={"A01": (0, 1)})
        >>> layout.places["A01"], layout.labels["A01"]
        ((0, 0), (0, 1))
    """

    def __init__(
        self,
        walls: ArrayLike,
        *,
        exits: ArrayLike | None = None,
        partitions: ArrayLike | None = None,
        start: Cell | str | None = None,
        goal: Cell | str | None = None,
        starts: Iterable[Cell | str] = (),
        goals: Iterable[Cell | str] = (),
        places: Mapping[str, Cell] | None = None,
        labels: Mapping[str, Cell] | None = None,
        costs: ArrayLike | None = None,
        scale: float | None = None,
        frame: Frame | None = None,
        notes: Iterable[str] = (),
        hint: str = "",
    ) -> None:
        self.walls = as_codes("walls", walls, highest=1).astype(bool, order="C")
        self.exits = (_shared_exits if self.walls.size <= _LARGEST_SHARED else _open_exits)(self.shape)
        if exits is not None:
            self.exits = np.where(self.walls, self.exits, as_sides("exits", exits, self.shape))
        if partitions is not None:
            self.partitions = on_both_sides(as_sides("partitions", partitions, self.shape))
            self.exits = np.where(self.walls, self.exits, self.exits & ~self.partitions)
        self.walls.flags.writeable = self.exits.flags.writeable = False
        if frame is not None and frame.shape != self.shape:
            raise MapError(f"the frame has shape {frame.shape} and walls has shape {self.shape}")
        if frame is not None and scale not in (None, frame.cell_size):
            raise MapError(f"the scale is {scale!r} and the frame's cell size is {frame.cell_size:g}")
        if frame is not None or scale is not None:
            self.scale = frame.cell_size if frame else real_number("the scale", scale, 1e-6, 1e6)
        self.frame, self.notes, self.hint = frame, tuple(notes), hint
        if costs is not None:
            self.costs = as_costs(costs, self.shape)
        if places is not None:
            self.labels = self._anchors = self._named("places", places)
            self.places = self._stops()
        if labels is not None:
            self.labels = Places(dict([*self.labels.items(), *self._named("labels", labels).items()]))
            if len(self.labels) > len(self._anchors):
                raise MapError("each name in labels must be in places too")
        self.starts = self._marks("start", start, starts)
        self.goals = self._marks("goal", goal, goals)

    @classmethod
    def unchecked(cls, walls: NDArray[np.bool_], start: Cell, goals: Sequence[Cell]) -> list["Layout"]:
        """A layout for each floor of `walls` and its goal. Checking each would take longer than generating it.

        :meta private:
        """
        floors = walls.copy()
        floors.flags.writeable = False
        first, layouts = cls(floors[0], start=start), [cls.__new__(cls) for _ in goals]
        for layout, floor, goal in zip(layouts, floors, goals, strict=True):
            layout.walls, layout.exits, layout.starts, layout.goals = floor, first.exits, first.starts, (goal,)
        return layouts

    def _named(self, argument: str, cells: Mapping[str, Cell]) -> Places:
        if not isinstance(cells, Mapping) or not all(isinstance(name, str) and name.strip() for name in cells):
            raise MapError(f"{argument} must map names to cells, as in {{'DOCK': (0, 5)}}, not {quoted(cells)}")
        return Places({name: self._on_map("place", cell, name) for name, cell in cells.items()})

    def _stops(self) -> Places:
        stops = self._stopping_cells(self._anchors)
        faceless = (name for name, cells in stops.items() if not cells)
        return Places({name: cells[0] for name, cells in stops.items() if cells}, faceless)

    def _stopping_cells(self, anchors: Mapping[str, Cell]) -> dict[str, list[Cell]]:
        if self._stops_at_faces:
            return stopping_cells(self.walls, self.partitions, anchors)
        return nearest_floor(self.walls, anchors)

    def _marks(self, role: str, one: Cell | str | None, several: Iterable[Cell | str]) -> tuple[Cell, ...]:
        """In reading order, which is the only order that a drawn plan can keep."""
        cells = [*several] if one is None else [one, *several]
        return tuple(sorted({self.free_cell(role, cell) for cell in cells}))

    def free_cell(self, role: str, cell: Any) -> Cell:
        """A cell or a place's name as a pair of ints, or an error that says why it can't serve as the `role`."""
        name = self.places.spelling(cell, role) if isinstance(cell, str) else None
        found = self._on_map(role, cell) if name is None else self.places[name]
        if self.walls[found]:
            problem = obstruction.at_end(self, role, name, found)
            raise self.misplaced(problem) if self.plan.walls[found] else MapError(problem)
        return found

    def _on_map(self, role: str, cell: Any, name: str | None = None) -> Cell:
        rows, columns = self.walls.shape
        try:
            row, column = map(operator.index, cell)
        except (TypeError, ValueError):
            problem = f"must be two whole numbers, (row, column), not {quoted(cell)}"
        else:
            if 0 <= row < rows and 0 <= column < columns:
                return row, column
            problem = f"{(row, column)} is off the map, which has rows 0 to {rows - 1} and columns 0 to {columns - 1}"
        raise MapError(f"the {role} {problem}" if name is None else f"the {role} {quoted(name)} {problem}")

    def misplaced(self, problem: str, start: Cell | None = None, goals: Sequence[Cell] = ()) -> MapError:
        """The error for an end that is on a wall or cut off.

        Given the `start` and the `goals` that it can't reach, it names the tight aisle or blocked cell between them.
        """
        cause = obstruction.on_route(self, start, goals) if self._plan and start is not None and len(goals) else ""
        return MapError(f"{problem}. {cause or self.hint}" if cause or self.hint else problem)

    def inflate(self, radius: float) -> "Layout":
        """The layout for a round vehicle: cells whose centres are nearer than `radius` to a wall's edge are closed.

        The map's own edge counts as a wall. Places move out to the nearest cell where the vehicle fits.

        Args:
            radius: in metres on a map with a scale, and otherwise in cells. It replaces any earlier radius.

        Examples:
            >>> gridrl.parse_map("......\\n#.....\\n......").inflate(1.5).to_text().split()
            ['######', '##...#', '######']
        """
        return self._derived(self.blocked, real_number("the radius", radius, 0))

    def block(self, cells: Any) -> "Layout":
        """The layout with an obstacle in each of these cells. An inflated layout keeps clear of them too.

        Args:
            cells: a cell, a place's name, a list of those, or a bool array of the map's shape.

        Examples:
            >>> gridrl.parse_map("....").block([(0, 1), (0, 2)]).to_text()
            '.##.\\n'
        """
        if isinstance(cells, np.ndarray) and cells.dtype == bool:
            if cells.shape != self.shape:
                raise MapError(f"the cells to block have shape {cells.shape} and the map has shape {self.shape}")
            cells = np.argwhere(cells)
        several = list(cells) if isinstance(cells, Iterable) and not isinstance(cells, str) else [cells]
        if several and all(isinstance(part, numbers.Number) for part in several):
            several = [cells]
        blocked = [
            self.places.spelling(each, "place to block")
            if isinstance(each, str)
            else self._on_map("cell to block", each)
            for each in several
        ]
        return self._derived(tuple(dict.fromkeys([*self.blocked, *blocked])), self.radius)

    def _derived(
        self, blocked: tuple[Cell | str, ...], radius: float, walls: NDArray[np.bool_] | None = None
    ) -> "Layout":
        """Marks stay where they are, so that one which is now closed is an error only if it is used."""
        plan, layout = self.plan, copy.copy(self.plan)
        layout._plan, layout.blocked, layout.radius = plan, blocked, radius
        obstacles, in_cells = layout.obstacles, radius / (plan.scale or 1)
        layout.walls = clearance.too_close(obstacles, in_cells, plan.partitions) if walls is None else walls
        layout.walls.flags.writeable = False
        places, closed = dict(plan.places), set(blocked)
        reach = math.ceil(min(in_cells, max(plan.shape)) - 0.5)
        covered = {name: plan._anchors[name] for name, cell in places.items() if layout.walls[cell]}
        for name, sides in plan._stopping_cells(covered).items():
            around = (
                []
                if name in closed
                else [near for side in sides for near in cells_around(obstacles, side, reach, plan.partitions)]
            )
            fitting = (cell for cell in around if not layout.walls[cell])
            places[name] = min(fitting, key=functools.partial(math.dist, covered[name]), default=places[name])
        layout.places = Places(places, plan.places.faceless)
        return layout

    def to_text(self) -> str:
        """The walls, arrows and marks as text that `parse_map` reads back, with commas if a cell needs several."""
        return write.as_text(self)

    def save(self, path: FilePath, *, walls_only: bool = False) -> None:
        """Write the layout to a file that `load_map` reads back.

        Args:
            path: a .json file, which holds everything, or a .txt, .csv, .tsv or .map file.
            walls_only: save just the walls. Otherwise what the format can't hold is an error.
        """
        write.save_layout(Layout(self.walls) if walls_only else self, path)

    def to_dict(self) -> dict[str, Any]:
        """Everything about the layout, in JSON's types. Exits are one hexadecimal digit a cell."""
        return write.as_dict(self)

    @classmethod
    def from_dict(cls, saved: Mapping[str, Any]) -> "Layout":
        """The layout that `to_dict` described."""
        try:
            layout = cls(**write.arguments_in(saved))
            if layout._anchors and not saved.get("stops_at_faces"):
                layout._stops_at_faces = False
                layout.places = layout._stops()
            if "plan" not in saved:
                return layout
            # The saved walls stand, since a table that was learned on them may be saved with them.
            blocked, radius = layout.block(saved["blocked"]).blocked, real_number("the radius", saved["radius"], 0)
            return layout._derived(blocked, radius, write.walls_in(saved, layout.shape))
        except (LookupError, TypeError, ValueError) as error:
            cause = f"it has no {error}" if type(error) is KeyError else error
            raise MapError(f"this is not a saved layout: {cause}") from None


def _open_exits(shape: tuple[int, int]) -> NDArray[np.uint8]:
    return np.full(shape, ALL_EXITS, np.uint8)


_shared_exits = functools.lru_cache(maxsize=16)(_open_exits)
