"""A layout as a fleet sees it: the free cells, numbered, and the five things that a robot can do in each."""

from collections.abc import Iterator
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csgraph, csr_array

from gridrl.errors import MapError, TooLargeError
from gridrl.maps.arguments import as_layout
from gridrl.maps.layout import Layout
from gridrl.maps.moves import moves_on
from gridrl.planning.distance_kernels import list_arrivals

Ints = NDArray[np.int32]
Costs = NDArray[np.float32]  # by cell and action; infinite where the move is closed

WAIT = 4  # the action after the four moves
MOST_ROBOTS = 100_000
_DEAREST = 1000  # beside this, a cheap move still shows in a float32 sum


class Floor:
    """Cells are numbered in reading order.

    Attributes:
        cells: by number, the cell's row and column.
        beside: by cell and action, the cell reached. A closed move leads to the cell itself.
        before: by cell and move, the cell from which that move leads here, or else the cell itself.
        costs: by cell and action, the layout's cost of the cell entered. Waiting costs 1.
    """

    def __init__(self, layout: Layout) -> None:
        self.layout = as_layout(layout)
        moves, free = moves_on(layout), np.flatnonzero(~layout.walls)
        self.size, own = len(free), np.arange(len(free), dtype=np.int32)
        self.cells = np.stack(np.divmod(free, layout.shape[1]), axis=1).astype(np.int32)
        self._number = (np.cumsum(~layout.walls, dtype=np.int32) - 1).reshape(layout.shape)
        self.beside = np.column_stack([self._number.take(moves.successor.take(free, axis=0)), own])
        self.sources, self.actions = np.nonzero(self.beside != own[:, None])  # of the moves that are open
        self.targets = self.beside[self.sources, self.actions]
        self.before = own[:, None].repeat(4, axis=1)
        self.before[self.targets, self.actions] = self.sources
        prices = moves.costs_by_state[free[self.sources], self.actions]
        if prices.max(initial=1) > _DEAREST * prices.min(initial=1):
            raise MapError(
                f"for a fleet, costs must be within a factor of {_DEAREST:,} of each other and of 1, and these run "
                f"from {prices.min():g} to {prices.max():g}; block a cell to close it"
            )
        self.costs = np.full(self.beside.shape, np.inf, np.float32)
        self.costs[self.sources, self.actions], self.costs[:, WAIT] = prices, 1

    def numbers(self, role: str, places: Any) -> Ints:
        """Of cells or names, or an error that says why one can't serve as the `role`."""
        cells = places
        is_table = isinstance(cells, np.ndarray) and cells.dtype.kind == "i" and cells.shape[1:] == (2,)
        if not (
            is_table and ((cells >= 0) & (cells < self.layout.shape)).all() and not self.layout.walls[*cells.T].any()
        ):
            cells = np.array([self.layout.free_cell(role, place) for place in places], np.intp).reshape(-1, 2)
        return self._number[*cells.T]

    def cells_of(self, numbers: Ints) -> Ints:
        """`cells[numbers]`, several times as fast."""
        return self.cells.view(np.int64).ravel().take(numbers)[..., None].view(np.int32)

    def describe(self, cell: Any) -> str:
        """A cell, by its number, as messages name it."""
        row, column = self.cells[cell].tolist()
        names = (repr(name) for name, place in self.layout.places.items() if place == (row, column))
        return next(names, self.layout.describe((row, column)))

    def check_room(self, robots: int, cells: int) -> None:
        if robots > MOST_ROBOTS:
            raise TooLargeError(f"a fleet may have up to {MOST_ROBOTS:,} robots, not {robots:,}")
        if robots > cells:
            raise MapError(f"{robots:,} robots don't fit in the {cells:,} cells that they can drive on")

    def check_apart(self, role: str, cells: Ints) -> None:
        """Refuse two robots with the same start, or the same goal."""
        first: dict[int, int] = {}
        for robot, cell in enumerate(cells.tolist()):
            if first.setdefault(cell, robot) != robot:
                raise MapError(
                    f"robots {first[cell]} and {robot} share the {role} {self.describe(cell)}, "
                    "and a cell holds only one robot"
                )

    @cached_property
    def arrivals(self) -> tuple[Ints, Ints]:
        """The moves into each cell, as `distance_kernels.sweep` takes them."""
        firsts, arrivals = np.zeros(self.size + 2, np.int32), np.empty(len(self.sources), np.int32)
        list_arrivals(self.beside, firsts, arrivals)
        return firsts, arrivals

    @cached_property
    def graph(self) -> csr_array:
        return csr_array((np.ones(len(self.sources)), (self.sources, self.targets)), (self.size, self.size))

    @cached_property
    def neighbours(self) -> Ints:
        """By cell and side, the cell that is joined to it in either direction, or else the cell itself."""
        return np.where(self.costs[:, :WAIT] < np.inf, self.beside[:, :WAIT], np.roll(self.before, 2, axis=1))

    @cached_property
    def degrees(self) -> NDArray[np.intp]:
        return np.count_nonzero(self.neighbours != self.beside[:, WAIT:], axis=1)

    @cached_property
    def dead_ends(self) -> NDArray[np.bool_]:
        """The cells that lead to no loop, and so must be left the way they were entered."""
        degrees, found = self.degrees.copy(), self.degrees <= 1
        tips = np.flatnonzero(found)
        while len(tips):
            around = self.neighbours[tips].ravel()
            around = around[~found[around]]
            np.subtract.at(degrees, around, 1)
            tips = np.unique(around[degrees[around] <= 1])
            found[tips] = True
        return found

    def corridors(self, starts: Ints) -> Iterator[tuple[Ints, bool]]:
        """Each part of the floor that is one line or ring of cells, so that its several robots can't pass each other.

        Gives its cells in order, and whether it is a ring.
        """
        count, part = csgraph.connected_components(self.graph, directed=False)
        has_junction = np.bincount(part, self.degrees > 2, count) > 0
        for each in np.flatnonzero(~has_junction & (np.bincount(part[starts], minlength=count) > 1)):
            end = np.where(part == each, self.degrees, 3).argmin()
            yield csgraph.depth_first_order(self.graph, end, False, False), self.degrees[end] == 2
