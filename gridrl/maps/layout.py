"""A floor plan: which cells are blocked, and which ways each may be left."""

import operator
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from gridrl.errors import MapError
from gridrl.files import FilePath
from gridrl.maps import write
from gridrl.maps.frame import Frame
from gridrl.maps.source import quoted

Cell = tuple[int, int]

MAX_SIDE = 65_536
MAX_CELLS = 4096 * 4096
ALL_EXITS = 0b1111
_WALL_LETTERS, _EXIT_LETTERS = ".#", "0123456789abcdef"


def check_size(rows: int, columns: int) -> None:
    if rows * columns > MAX_CELLS or max(rows, columns) > MAX_SIDE:
        raise MapError(
            f"a map of {rows:,} x {columns:,} cells is over the limit of {MAX_CELLS:,} cells "
            f"(4,096 x 4,096) and {MAX_SIDE:,} a side"
        )


class Layout:
    """A rectangular floor plan. Cells are `(row, column)`, from the top left.

    Args:
        walls: a `(rows, columns)` array, true or 1 where the cell is blocked.
        exits: for one-way cells, an array of the same shape in which bit `a` says that the cell may be
            left by action `a` (0 up, 1 right, 2 down, 3 left). By default every way is open.
        start, goal: cells marked on the plan. Worlds use them unless given others.
        starts, goals: the same, for a plan that marks several. `start` and `goal` are then the first.
        frame: where the cells lie in metres, for a ROS map.
        notes: sentences on what the file's reader skipped or assumed.
        hint: a sentence to add to the error when an end is on a wall or cut off.

    Layouts are equal if all but their notes and hints are.
    """

    def __init__(
        self,
        walls: ArrayLike,
        *,
        exits: ArrayLike | None = None,
        start: Cell | None = None,
        goal: Cell | None = None,
        starts: Iterable[Cell] = (),
        goals: Iterable[Cell] = (),
        frame: Frame | None = None,
        notes: Iterable[str] = (),
        hint: str = "",
    ) -> None:
        self.walls: NDArray[np.bool_] = _grid_of("walls", walls, highest=1).astype(bool)
        self.exits: NDArray[np.uint8] = np.full(self.shape, ALL_EXITS, np.uint8)
        if exits is not None:
            given = _grid_of("exits", exits, highest=ALL_EXITS)
            if given.shape != self.shape:
                raise MapError(f"exits has shape {given.shape} and walls has shape {self.shape}")
            self.exits[~self.walls] = given[~self.walls]
        self.walls.flags.writeable = self.exits.flags.writeable = False
        if frame is not None and frame.shape != self.shape:
            raise MapError(f"the frame has shape {frame.shape} and walls has shape {self.shape}")
        self.frame, self.notes, self.hint = frame, tuple(notes), hint
        self.starts = self._marks("start", start, starts)
        self.goals = self._marks("goal", goal, goals)

    def _marks(self, role: str, one: Cell | None, several: Iterable[Cell]) -> tuple[Cell, ...]:
        """In reading order, which is the only order that a drawn plan can keep."""
        cells = [*several] if one is None else [one, *several]
        return tuple(sorted({self.free_cell(role, cell) for cell in cells}))

    @property
    def start(self) -> Cell | None:
        return self.starts[0] if self.starts else None

    @property
    def goal(self) -> Cell | None:
        return self.goals[0] if self.goals else None

    @property
    def shape(self) -> tuple[int, int]:
        rows, columns = self.walls.shape
        return rows, columns

    def free_cell(self, role: str, cell: Any) -> Cell:
        """`cell` as a pair of ints, or an error that says why it can't serve as the `role`."""
        try:
            row, column = map(operator.index, cell)
        except (TypeError, ValueError):
            raise MapError(f"the {role} must be two whole numbers, (row, column), not {quoted(cell)}") from None
        rows, columns = self.shape
        if not (0 <= row < rows and 0 <= column < columns):
            raise MapError(
                f"the {role} {(row, column)} is off the map, which has rows 0 to {rows - 1} "
                f"and columns 0 to {columns - 1}"
            )
        if self.walls[row, column]:
            raise self.misplaced(f"the {role} {(row, column)} is on a wall")
        return row, column

    def misplaced(self, problem: str) -> MapError:
        """The error for an end that is on a wall or cut off."""
        return MapError(f"{problem}. {self.hint}" if self.hint else problem)

    def state(self, cell: Cell) -> int:
        return cell[0] * self.shape[1] + cell[1]

    def cell(self, state: int) -> Cell:
        return divmod(int(state), self.shape[1])

    def to_text(self) -> str:
        """The cells as text that `parse_map` reads back, with commas if a cell needs several symbols."""
        return write.as_text(self)

    def save(self, path: FilePath, *, walls_only: bool = False) -> None:
        """Write a .txt, .csv, .tsv or .map file. What it can't hold is an error, unless `walls_only`."""
        write.save_layout(Layout(self.walls) if walls_only else self, path)

    def to_dict(self) -> dict[str, Any]:
        """Everything about the layout, in JSON's types. Exits are one hexadecimal digit a cell."""
        frame = self.frame
        return {
            "walls": write.drawn(self.walls, _WALL_LETTERS),
            "exits": write.drawn(self.exits, _EXIT_LETTERS) if (self.exits != ALL_EXITS).any() else None,
            "starts": [list(cell) for cell in self.starts],
            "goals": [list(cell) for cell in self.goals],
            "frame": frame and {"cell_size": frame.cell_size, "origin": list(frame.origin)},
            "notes": list(self.notes),
            "hint": self.hint,
        }

    @classmethod
    def from_dict(cls, saved: Mapping[str, Any]) -> "Layout":
        """The layout that `to_dict` described."""
        try:
            walls, exits, frame = _undrawn(saved["walls"], _WALL_LETTERS), saved["exits"], saved["frame"]
            return cls(
                walls,
                exits=None if exits is None else _undrawn(exits, _EXIT_LETTERS),
                starts=saved["starts"],
                goals=saved["goals"],
                frame=None
                if frame is None
                else Frame((len(walls), walls.shape[1]), frame["cell_size"], tuple(frame["origin"])),
                notes=map(str, saved["notes"]),
                hint=str(saved["hint"]),
            )
        except (LookupError, TypeError, ValueError) as error:
            cause = f"it has no {error}" if isinstance(error, KeyError) else error
            raise MapError(f"this is not a saved layout: {cause}") from None

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self.walls.flags.writeable = self.exits.flags.writeable = False  # copies come back writeable

    def __eq__(self, other: object) -> bool:
        return (
            isinstance(other, Layout)
            and np.array_equal(self.walls, other.walls)
            and np.array_equal(self.exits, other.exits)
            and (self.starts, self.goals, self.frame) == (other.starts, other.goals, other.frame)
        )

    def __repr__(self) -> str:
        rows, columns = self.shape
        return f"<Layout of {rows} x {columns} cells, {np.count_nonzero(~self.walls):,} free>"


def _undrawn(rows: list[str], characters: str) -> NDArray[np.uint8]:
    text = "".join(rows)
    if not isinstance(rows, list) or len(set(map(len, rows))) != 1 or not set(text) <= set(characters):
        raise MapError(f"its rows must be equally long strings of {characters!r}")
    values = text.encode().translate(bytes.maketrans(characters.encode(), bytes(range(len(characters)))))
    return np.frombuffer(values, np.uint8).reshape(len(rows), -1)


def _grid_of(name: str, values: ArrayLike, highest: int) -> NDArray[Any]:
    try:
        grid = np.asarray(values)
    except ValueError:
        raise MapError(f"the rows of {name} differ in length") from None
    if grid.ndim != 2 or grid.size == 0:
        raise MapError(f"{name} must be a (rows, columns) array with at least one cell, not shape {grid.shape}")
    check_size(*grid.shape)
    if grid.dtype != bool and (grid.dtype.kind not in "iuf" or not np.isin(grid, range(highest + 1)).all()):
        raise MapError(f"{name} must hold only whole numbers from 0 to {highest}")
    return grid
