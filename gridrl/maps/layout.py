"""A floor plan: which cells are blocked, and which ways each may be left."""

import operator
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from gridrl.errors import MapError

Cell = tuple[int, int]

MAX_SIDE = 65_536
MAX_CELLS = 4096 * 4096
ALL_EXITS = 0b1111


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
    """

    def __init__(
        self,
        walls: ArrayLike,
        *,
        exits: ArrayLike | None = None,
        start: Cell | None = None,
        goal: Cell | None = None,
    ) -> None:
        self.walls: NDArray[np.bool_] = _grid_of("walls", walls, highest=1).astype(bool)
        self.exits: NDArray[np.uint8] = np.full(self.shape, ALL_EXITS, np.uint8)
        if exits is not None:
            given = _grid_of("exits", exits, highest=ALL_EXITS)
            if given.shape != self.shape:
                raise MapError(f"exits has shape {given.shape} and walls has shape {self.shape}")
            self.exits[~self.walls] = given[~self.walls]
        self.walls.flags.writeable = self.exits.flags.writeable = False
        self.start = None if start is None else self.free_cell("start", start)
        self.goal = None if goal is None else self.free_cell("goal", goal)

    @property
    def shape(self) -> tuple[int, int]:
        rows, columns = self.walls.shape
        return rows, columns

    def free_cell(self, role: str, cell: Any) -> Cell:
        """`cell` as a pair of ints, or an error that says why it can't serve as the `role`."""
        try:
            row, column = map(operator.index, cell)
        except (TypeError, ValueError):
            raise MapError(f"the {role} must be two whole numbers, (row, column), not {cell!r}") from None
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
        return MapError(problem)

    def state(self, cell: Cell) -> int:
        return cell[0] * self.shape[1] + cell[1]

    def cell(self, state: int) -> Cell:
        return divmod(int(state), self.shape[1])

    def __eq__(self, other: object) -> bool:
        return (
            isinstance(other, Layout)
            and np.array_equal(self.walls, other.walls)
            and np.array_equal(self.exits, other.exits)
            and (self.start, self.goal) == (other.start, other.goal)
        )

    def __repr__(self) -> str:
        rows, columns = self.shape
        return f"<Layout of {rows} x {columns} cells, {np.count_nonzero(~self.walls):,} free>"


def _grid_of(name: str, values: ArrayLike, highest: int) -> NDArray[Any]:
    try:
        grid = np.asarray(values)
    except ValueError:
        raise MapError(f"the rows of {name} differ in length") from None
    if grid.ndim != 2 or grid.size == 0:
        raise MapError(
            f"{name} must be a (rows, columns) array with at least one cell, not shape {grid.shape}"
        )
    check_size(*grid.shape)
    if grid.dtype != bool and (grid.dtype.kind not in "iuf" or not np.isin(grid, range(highest + 1)).all()):
        raise MapError(f"{name} must hold only whole numbers from 0 to {highest}")
    return grid
