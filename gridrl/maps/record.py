"""What a layout holds. The code that explains and saves layouts needs only this, and `Layout` in turn calls it."""

import operator
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from gridrl.maps.frame import Frame
from gridrl.maps.grids import Cell
from gridrl.maps.places.names import NO_PLACES, Places


class LayoutRecord:
    walls: NDArray[np.bool_]
    exits: NDArray[np.uint8]
    starts: tuple[Cell, ...]
    goals: tuple[Cell, ...]
    # Most layouts have none of these, and a pool may hold 100,000 layouts.
    frame: Frame | None = None
    notes: tuple[str, ...] = ()
    hint: str = ""
    places: Places = NO_PLACES
    labels: Places = NO_PLACES
    costs: NDArray[np.float64] | None = None
    partitions: NDArray[np.uint8] | None = None
    scale: float | None = None
    radius: float = 0.0
    blocked: tuple[Cell | str, ...] = ()
    _anchors: Places = NO_PLACES  # the cells that `places` was given
    _stops_at_faces = True  # false if saved before 0.3, whose tables were learned for the nearest floor
    _plan: Self | None = None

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

    @property
    def unit(self) -> str:
        """Of a radius, and of the lengths that commands print."""
        return "m" if self.scale else "cells"

    @property
    def plan(self) -> Self:
        """The layout as it was drawn, before `block` and `inflate`."""
        return self._plan or self

    @property
    def obstacles(self) -> NDArray[np.bool_]:
        """The plan's walls and the blocked cells, without the margin that `inflate` adds."""
        walls = self.plan.walls.copy()
        for each in self.blocked:
            walls[self.plan.places[each] if isinstance(each, str) else each] = True
        return walls

    def state(self, cell: Cell) -> int:
        return cell[0] * self.shape[1] + cell[1]

    def cell(self, state: int) -> Cell:
        return divmod(int(state), self.shape[1])

    def describe(self, cell: Cell) -> str:
        """The cell as messages name it: by its position in metres, if the map has a frame."""
        return "({:g}, {:g}) m".format(*self.frame.position(cell)) if self.frame else str(cell)

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        """A layout never changes, and each of Gymnasium's wrappers would copy a whole pool along with its spec."""
        return self

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        for array in (self.walls, self.exits, self.partitions, self.costs):
            if array is not None:
                array.flags.writeable = False  # copies come back writeable

    def __eq__(self, other: object) -> bool:
        plain = operator.attrgetter("starts", "goals", "frame", "scale", "places", "labels")
        return (
            isinstance(other, LayoutRecord)
            and all(
                np.array_equal(getattr(self, name), getattr(other, name))
                for name in ("walls", "exits", "partitions", "costs")
            )
            and plain(self) == plain(other)
        )

    def __repr__(self) -> str:
        rows, columns = self.shape
        size = f" of {self.scale:g} m" if self.scale else ""
        return f"<Layout of {rows} x {columns} cells{size}, {np.count_nonzero(~self.walls):,} free>"
