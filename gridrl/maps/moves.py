"""Where each move leads on a layout, and what it costs. Every grid world and route takes its geometry from here."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from gridrl.checks import fits_in_memory, one_of, real_number
from gridrl.errors import MapError, TooLargeError
from gridrl.maps.layout import ALL_EXITS, Cell, Layout, as_costs
from gridrl.maps.steps import HEADINGS as HEADINGS
from gridrl.maps.steps import LENGTHS as LENGTHS
from gridrl.maps.steps import OFFSETS as OFFSETS
from gridrl.maps.steps import successors as successors

if TYPE_CHECKING:
    from scipy.sparse import csr_array

_WIDEST_COST_RATIO = 1e9  # so that a cheap move still shows in a float64 sum of dear ones
_MOST_STATES = 2**28  # a state and an action fit in one int32
_PEAK_BYTES_PER_MOVE = 48


@dataclass(frozen=True, eq=False)
class Moves:
    """Every move from every state.

    A state is `layer * cells + row * columns + column`. The layer is what the vehicle remembers: nothing, its
    heading (`with_turn_cost`), or the stops that it has made (`with_stops`).

    Attributes:
        successor: by state and action, the state reached, which is the same state if the move fails.
        collides: whether it fails on a wall, a corner or a one-way cell, and not on the map's edge.
        costs: its length times the cost of the cell entered, plus any turn. One row, if all states' are alike.
    """

    layout: Layout
    successor: NDArray[np.int32]
    collides: NDArray[np.bool_]
    costs: NDArray[np.float64]
    turn_cost: float = 0.0
    stops: tuple[Cell, ...] = ()

    @property
    def states(self) -> int:
        return len(self.successor)

    @property
    def actions(self) -> int:
        return self.successor.shape[1]

    @property
    def layers(self) -> int:
        return self.states // self.layout.walls.size

    @property
    def uniform(self) -> bool:
        """Whether each move costs just its length."""
        return len(self.costs) == 1

    @property
    def reversible(self) -> bool:
        """Whether it is plain that each move can be undone by another at the same cost."""
        return self.uniform and self.layers == 1 and bool((self.layout.exits == ALL_EXITS).all())

    @property
    def costs_by_state(self) -> NDArray[np.float64]:
        return np.broadcast_to(self.costs, self.successor.shape)

    @property
    def free(self) -> NDArray[np.bool_]:
        """By state, whether its cell is no wall."""
        return np.tile(~self.layout.walls.ravel(), self.layers)

    def start_at(self, cell: Cell) -> int:
        """The state of a vehicle that sets off from `cell`. It has no heading yet, and a stop there is made."""
        layer = 1 << self.stops.index(cell) if cell in self.stops else 0
        return layer * self.layout.walls.size + self.layout.state(cell)

    def headed(self, cell: Cell, heading: int) -> int:
        """With a turn cost, the state of a vehicle that has come to `cell` by the action `heading`."""
        return (1 + heading) * self.layout.walls.size + self.layout.state(cell)

    def ends_at(self, goals: Sequence[Cell], heading: int | None = None) -> NDArray[np.intp]:
        """The states in which a route to one of `goals` is over: with every stop made, by default in any heading."""
        if heading is not None:
            return np.array([self.headed(goal, heading) for goal in goals], np.intp)
        layers = np.arange(self.layers - 1 if self.stops else 0, self.layers)
        cells = np.array([self.layout.state(goal) for goal in goals], np.intp)
        return (layers[:, None] * self.layout.walls.size + cells).ravel()

    def cells_of(self, states: ArrayLike) -> list[Cell]:
        rows, columns = np.divmod(np.asarray(states) % self.layout.walls.size, self.layout.shape[1])
        return list(zip(rows.tolist(), columns.tolist(), strict=True))

    def graph(self) -> "csr_array":
        """The moves that succeed, as a sparse matrix of their costs."""
        from scipy.sparse import csr_array

        succeeds = self.successor != np.arange(self.states, dtype=np.int32)[:, None]
        row_starts = np.zeros(self.states + 1, np.int32)
        row_starts[1:] = np.cumsum(succeeds, dtype=np.int32)[self.actions - 1 :: self.actions]
        edges = self.costs_by_state[succeeds], self.successor[succeeds], row_starts
        return csr_array(edges, shape=(self.states, self.states))

    def with_turn_cost(self, turn_cost: float) -> Self:
        """Layer `1 + action` is the heading after that action, and each change of heading costs `turn_cost`."""
        turn_cost = real_number("turn_cost", turn_cost, 0, _WIDEST_COST_RATIO)
        if not turn_cost:
            return self
        layers = 1 + self.actions
        _check_size("this map with a heading", layers * self.states, self.actions, "use a coarser map, or no turn cost")
        layer, headed = np.arange(layers, dtype=np.int32)[:, None, None], np.arange(1, layers, dtype=np.int32)
        succeeds = self.successor != np.arange(self.states)[:, None]
        turns = succeeds & (layer != headed) & (layer != 0)
        costs = (self.costs + turn_cost * turns).reshape(-1, self.actions)
        return self._layered(np.where(succeeds, headed, layer), costs=costs, turn_cost=turn_cost)

    def with_stops(self, stops: Sequence[Cell]) -> Self:
        """Bit `i` of the layer says that `stops[i]` has been made."""
        if not stops:
            return self
        advice = "use fewer stops, or gridrl.learn_tour, which orders them without a state for each subset"
        _check_size(f"this map with {len(stops)} stops", self.states << len(stops), self.actions, advice)
        bits = np.zeros(self.states, np.int32)
        bits[[self.layout.state(stop) for stop in stops]] = 1 << np.arange(len(stops))
        layer = np.arange(1 << len(stops), dtype=np.int32)[:, None, None]
        succeeds = self.successor != np.arange(self.states)[:, None]
        costs = self.costs if self.uniform else np.tile(self.costs, (len(layer), 1))
        return self._layered(layer | bits[self.successor] * succeeds, costs=costs, stops=tuple(stops))

    def _layered(self, layer_after: NDArray[np.int32], **changes: Any) -> Self:
        successor = (layer_after * np.int32(self.states) + self.successor).reshape(-1, self.actions)
        return replace(self, successor=successor, collides=np.tile(self.collides, (len(layer_after), 1)), **changes)


def moves_on(layout: Layout, moves: int = 4, costs: ArrayLike | None = None) -> Moves:
    """The 4 straight moves, or those and the 4 diagonals. `costs`, by cell, takes the place of the layout's."""
    moves = one_of("moves", moves, (4, 8))
    _check_size("this map's moves", layout.walls.size, moves, "use a coarser map")
    successor, collides = successors(layout.walls, layout.exits, moves)
    lengths = LENGTHS[None, :moves]
    costs = layout.costs if costs is None else costs
    by_cell = None if costs is None else _checked_costs(layout, costs).ravel()
    return Moves(layout, successor, collides, lengths if by_cell is None else lengths * by_cell[successor])


def _checked_costs(layout: Layout, costs: ArrayLike) -> NDArray[np.float64]:
    by_cell = as_costs(costs, layout.shape)
    lowest, highest = by_cell.min(initial=1, where=~layout.walls), by_cell.max(initial=1, where=~layout.walls)
    if highest > _WIDEST_COST_RATIO * lowest:
        raise MapError(
            f"costs must be within a factor of {_WIDEST_COST_RATIO:g} of each other and of 1, and these run from "
            f"{lowest:g} to {highest:g}; layout.block closes a cell"
        )
    return np.where(layout.walls, 1.0, by_cell)


def _check_size(what: str, states: int, actions: int, advice: str) -> None:
    if states >= _MOST_STATES:
        raise TooLargeError(f"{what} has too many states for memory: the limit is {_MOST_STATES:,}; {advice}")
    fits_in_memory(f"{what} ({states:,} states)", states * actions * _PEAK_BYTES_PER_MOVE, advice)
