"""Routes: following a choice of moves, and comparing the result with the shortest."""

import math
from collections.abc import Callable, Container, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csgraph

from gridrl.maps.layout import Cell, Layout
from gridrl.maps.moves import LENGTHS, Moves
from gridrl.worlds.grid import cut_off

Outcome = Literal["arrived", "loop", "collision"]

# Lengths a + b√2 of different routes on a map within the size limit differ by more than this.
SAME_LENGTH = 1e-7


@dataclass(frozen=True)
class Route:
    """A greedy rollout. If it didn't arrive, `cells` shows how far it got and `length` is infinite.

    Attributes:
        cells: from the start to the goal, both included. In worlds other than grids they are states.
        length: an int, or with 8 moves a float in which each diagonal counts √2.
        shortest: the planner's length.
        reason: why it isn't optimal, or "".
    """

    start: Any
    goal: Any
    cells: list[Any]
    length: float
    shortest: float
    outcome: Outcome
    optimal: bool
    reason: str = ""

    @property
    def reached(self) -> bool:
        return self.outcome == "arrived"


def distances_to(moves: Moves, goals: Sequence[int] | NDArray[np.intp]) -> NDArray[np.float64]:
    """The length of the shortest route from each state to the nearest goal; inf where there is none."""
    return csgraph.dijkstra(moves.graph().T, indices=goals, min_only=True)


def shortest_moves(moves: Moves, distances: NDArray[np.float64]) -> NDArray[np.bool_]:
    """By state and action, whether the move begins a shortest route."""
    via = LENGTHS[: moves.successor.shape[1]] + distances[moves.successor]
    return np.isfinite(via) & (via <= distances[:, None] + SAME_LENGTH)


def drive(
    moves: Moves, start: int, goals: Container[int], choose: Callable[[int], int]
) -> tuple[list[int], float, Outcome]:
    """Follow `choose` from `start`. It stops at the first collision or repeated cell, so it always ends."""
    visited, state, diagonals = {start: None}, start, 0
    while state not in goals:
        action = choose(state)
        if moves.collides.item(state, action):
            return list(visited), math.inf, "collision"
        state, diagonals = moves.successor.item(state, action), diagonals + (action >= 4)
        if state in visited:
            return list(visited), math.inf, "loop"
        visited[state] = None
    return list(visited), as_length(moves, len(visited) - 1 - diagonals + diagonals * math.sqrt(2)), "arrived"


class Planner:
    """Shortest routes to the nearest of some goals, by Dijkstra's algorithm. Nothing is learned."""

    def __init__(self, layout: Layout, moves: Moves, goals: Sequence[Cell]) -> None:
        self._layout, self._moves, self._goals = layout, moves, goals
        self._goal_states = {layout.state(layout.free_cell("goal", goal)) for goal in goals}
        self.distances = distances_to(moves, sorted(self._goal_states))

    def route(self, start: Cell) -> Route:
        layout, successor = self._layout, self._moves.successor
        first = layout.state(layout.free_cell("start", start))
        if math.isinf(self.distances[first]):
            raise cut_off(layout, self._goals, start)

        def downhill(state: int) -> int:
            return int((LENGTHS[: successor.shape[1]] + self.distances[successor[state]]).argmin())

        states, length, outcome = drive(self._moves, first, self._goal_states, downhill)
        cells = [layout.cell(state) for state in states]
        return Route(cells[0], cells[-1], cells, length, length, outcome, optimal=outcome == "arrived")


def as_length(moves: Moves, length: float) -> float:
    """With 4 moves, a length is a count."""
    return round(length) if moves.successor.shape[1] == 4 and math.isfinite(length) else float(length)


def shortfall(outcome: Outcome, last: Any, length: float, shortest: float) -> str:
    if outcome == "arrived":
        return f"its length is {length:g} and the shortest is {shortest:g}"
    return f"it ends in a {outcome} at {last}"
