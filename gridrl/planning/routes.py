"""Routes: following a choice of moves, and comparing the result with the best."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from gridrl.maps.layout import Cell, Layout
from gridrl.maps.moves import Moves
from gridrl.maps.reach import cut_off, distances_to
from gridrl.planning.route_kernels import ROUNDING, TRAIL, Floats, States, cheapest_ways, straightest

if TYPE_CHECKING:  # routes on a plain map need no world, and worlds take a while to import
    from gridrl.worlds.finite.world import FiniteWorld

Outcome = Literal["arrived", "loop", "collision", "truncated"]

_STATES_AT_ONCE = 2**13
_FLOAT32_TIE = 2.0**-19  # a few roundings of a table's largest value


@dataclass(frozen=True)
class Route:
    """A drive that follows what was learned, with the planner's verdict on it.

    If it didn't arrive, `cells` shows how far it got, and its length and cost are infinite.

    Attributes:
        start, goal: its ends.
        cells: from the start to the goal, both included. In worlds other than grids they are states.
        length: in cells: an int, or with 8 moves a float in which each diagonal counts √2.
        shortest: the length of the planner's route.
        outcome: "arrived", the "loop" or "collision" that ended it, or "truncated" if the time limit did.
        optimal: whether the planner finds no better route.
        reason: why it isn't optimal, or "".
        cost: the length, weighted by the costs of the cells entered, plus the cost of the turns.
        cheapest: the cost of the planner's route.
        scale: the side of a cell in metres, on a map with a scale.

    Examples:
        >>> route = gridrl.train(gridrl.Warehouse(), seed=0).route((3, 9))
        >>> route.length, route.cost, route.turns, route.optimal
        (7, 7, 2, True)
    """

    start: Any
    goal: Any
    cells: list[Any]
    length: float
    shortest: float
    outcome: Outcome
    optimal: bool
    reason: str = ""
    cost: float = math.nan
    cheapest: float = math.nan
    scale: float | None = None

    @property
    def reached(self) -> bool:
        return self.outcome == "arrived"

    @property
    def metres(self) -> float | None:
        """The length in metres, or None on a map with no scale."""
        return None if self.scale is None else self.length * self.scale

    @property
    def waypoints(self) -> list[Cell]:
        """On a grid, the two ends and each cell at which the heading changes."""
        return [self.cells[step] for step in corners(self.cells)]

    @property
    def turns(self) -> int:
        """On a grid, how often the heading changes."""
        return max(0, len(corners(self.cells)) - 2)


class Drive(NamedTuple):
    """What following some moves came to. `actions[i]` is the one taken in `states[i]`."""

    states: Any
    actions: Any
    cells: list[Any]
    outcome: Outcome
    length: float
    cost: float


def assemble(
    drive: Drive,
    best: Drive,
    optimal: bool,
    cause: Callable[[], str] = str,
    *,
    goal: Any = None,
    layout: Layout | None = None,
) -> Route:
    """The one place where a `Route` is put together.

    Args:
        best: the planner's drive from the same start, which may be `drive` itself if that is optimal.
        cause: why it fell short, asked only if it isn't `optimal`.
        goal: what to call the goal if neither drive arrived.
        layout: the map that it is on, for the scale.
    """
    scale = layout.scale if layout else None
    goal = next((each.cells[-1] for each in (drive, best) if each.outcome == "arrived"), goal)
    reason = "" if optimal else f"{_shortfall(drive, best, scale)}: {cause()}"
    measures = drive.length, best.length, drive.outcome, optimal, reason, drive.cost, best.cost, scale
    return Route(drive.cells[0], goal, drive.cells, *measures)


def _shortfall(drive: Drive, best: Drive, scale: float | None) -> str:
    if drive.outcome == "truncated":
        return f"the time limit cuts it off at {drive.cells[-1]}"
    if drive.outcome != "arrived":
        return f"it ends in a {drive.outcome} at {drive.cells[-1]}"
    ours, theirs = (f"{each.cost * scale:g} m" if scale else f"{each.cost:g}" for each in (drive, best))
    if (drive.cost, best.cost) == (drive.length, best.length):
        return f"its length is {ours} and the shortest is {theirs}"
    return f"its cost is {ours} and the least is {theirs}"


def corners(cells: Sequence[Cell]) -> list[int]:
    """The positions in `cells` of the two ends, and of each change of heading."""
    steps = [(there[0] - here[0], there[1] - here[1]) for here, there in pairwise(cells)]
    turns = [position for position, (came, goes) in enumerate(pairwise(steps), 1) if came != goes]
    return [0, *turns, len(steps)] if steps else [0]


def measured(moves: Moves, states: ArrayLike, actions: ArrayLike, outcome: Outcome = "arrived") -> Drive:
    states, actions = np.asarray(states), np.asarray(actions, np.int8)
    length = cost = math.inf
    if outcome == "arrived":
        diagonals = int(np.count_nonzero(actions >= 4))
        length = len(actions) if moves.actions == 4 else len(actions) - diagonals + diagonals * math.sqrt(2)
        cost = length if moves.uniform else math.fsum(moves.costs[states[:-1], actions].tolist())
    return Drive(states, actions, moves.cells_of(states), outcome, length, cost)


def descend(
    distances: Floats, successor: States, costs: Floats, start: int, barred: ArrayLike = 0
) -> tuple[States, NDArray[np.int8]] | None:
    """The states and actions of a way down `distances` to 0: of the cheapest, one with the fewest turns.

    `barred` has, by state, a bit for each action that it may not take.
    """
    trail = np.zeros(len(successor), TRAIL)
    if np.ndim(barred):  # otherwise only the part that is searched is ever touched
        trail["driven"] = barred
    states, actions = np.empty(len(successor), np.int32), np.empty(len(successor), np.int8)
    states[0] = start
    count = straightest(distances, successor, costs, trail, states, actions)
    return None if count < 0 else (states[: count + 1].copy(), actions[:count].copy())


def ways_down(
    distances: NDArray[np.float64], successor: NDArray[np.int32], costs: NDArray[np.float64], start: int
) -> tuple[NDArray[np.int32], NDArray[np.int32]]:
    """Every state on a cheapest way from `start`, and where its moves lead: back to itself, for those on none."""
    states, onwards = np.empty(len(successor), np.int32), np.empty_like(successor)
    states[0] = start
    count = cheapest_ways(distances, successor, costs, np.zeros(len(successor), bool), states, onwards)
    return states[:count].copy(), onwards[:count].copy()


def follow_table(moves: Moves, q: NDArray[np.floating], start: int, is_goal: NDArray[np.bool_]) -> Drive:
    """Act greedily, up to the first collision or repeated state. Ties go to the route with the fewest turns."""
    visited, actions, state = {start: None}, [], start
    while not is_goal[state]:
        actions.append(action := int(q[state].argmax()))
        after = moves.successor.item(state, action)
        if after in visited:
            return measured(moves, list(visited), actions, "collision" if moves.collides[state, action] else "loop")
        visited[state := after] = None
    greedy = measured(moves, list(visited), actions)
    # Only the moves that tie for best are allowed, and they are all free.
    tie = _FLOAT32_TIE * np.abs(q[greedy.states].max(axis=1)[:-1]).max(initial=0)
    barred = np.concatenate([_worse_than_tied(q[some], tie) for some in _in_pieces(len(q))])
    way = descend((~is_goal).astype(float), moves.successor, np.zeros((1, moves.actions)), start, barred)
    straight = measured(moves, *way) if way else greedy
    return straight if math.isclose(straight.cost, greedy.cost, rel_tol=ROUNDING - 1) else greedy


def _worse_than_tied(q: NDArray[np.floating], tie: float) -> NDArray[np.uint8]:
    """By state, a bit for each such action."""
    columns, bits = q.T.copy(), 1 << np.arange(q.shape[1], dtype=np.uint8)[:, None]
    return np.bitwise_or.reduce(bits * ~(columns >= columns.max(axis=0) - tie))


def _in_pieces(states: int) -> list[slice]:
    """NumPy is slow along a short last axis, and a piece can be transposed within the cache."""
    return [slice(first, first + _STATES_AT_ONCE) for first in range(0, states, _STATES_AT_ONCE)]


def follow_policy(world: "FiniteWorld", policy: NDArray[Any], state: int, is_end: NDArray[np.bool_]) -> Drive:
    """Without chance, up to the first repeated state. It arrives when the episode ends, or at an `is_end`."""
    model, states, seen, arrived = world.model, [state], {state}, bool(is_end[state])
    while not arrived:
        ends, state = model.terminal[state, policy[state], 0], int(model.successor[state, policy[state], 0])
        if not (arrived := bool(ends or is_end[state])) and state in seen:
            break
        states.append(state)
        seen.add(state)
    cells, acted = [world.place_of(each) for each in states], states[:-1] if arrived else states
    if not arrived:
        return Drive(states, policy[acted], cells, "loop", math.inf, math.inf)
    cost = 0 - math.fsum(model.reward[acted, policy[acted], 0])
    return Drive(states, policy[acted], cells, "arrived", len(acted), cost)


def within(drive: Drive, limit: int | None) -> Drive:
    """As much of a drive as a time limit allows."""
    if limit is None or len(drive.actions) <= limit:
        return drive
    kept = slice(limit + 1)
    return Drive(drive.states[kept], drive.actions[:limit], drive.cells[kept], "truncated", math.inf, math.inf)


def cost_map(layout: Layout, distances_at: Callable[[ArrayLike], NDArray[np.float64]]) -> NDArray[np.float64]:
    """The cost to go of a vehicle that sets off from each cell, as a `(rows, columns)` array with NaN on walls."""
    costs = np.full(layout.shape, np.nan)
    costs[~layout.walls] = distances_at(np.flatnonzero(~layout.walls))
    return costs


class Planner:
    """The cheapest routes to the nearest of some goals, by Dijkstra's algorithm. Nothing is learned.

    `distances`, by state, saves finding them again.
    """

    def __init__(self, moves: Moves, goals: Sequence[Cell], distances: NDArray[np.float64] | None = None) -> None:
        self.moves, self.goals = moves, goals
        self.distances = distances_to(moves, moves.ends_at(goals)) if distances is None else distances

    @cached_property
    def right(self) -> NDArray[np.bool_]:
        """By state and action, whether the move begins a cheapest route."""
        successor, costs = self.moves.successor, self.moves.costs_by_state
        right = np.empty(successor.shape, bool)
        for some in _in_pieces(len(right)):
            here, there = self.distances[some], self.distances.take(successor[some].T.astype(np.intp, order="C"))
            np.stack([*(there < here) & (there + costs[some].T <= here * ROUNDING)], axis=1, out=right[some])
        return right

    def distances_at(self, states: ArrayLike) -> NDArray[np.float64]:
        return self.distances[np.asarray(states, np.intp)]

    def route(self, start: Cell) -> Route:
        best = self.drive(self.moves.start_at(start))
        return assemble(best, best, True, layout=self.moves.layout)

    def drive(self, state: int) -> Drive:
        moves = self.moves
        if not (way := descend(self.distances, moves.successor, moves.costs, state)):
            raise cut_off(moves.layout, self.goals, moves.cells_of([state])[0])
        return measured(moves, *way)

    def ways_from(self, state: int) -> tuple[NDArray[np.int32], NDArray[np.int32]]:
        return ways_down(self.distances, self.moves.successor, self.moves.costs, state)

    def is_cheapest(self, drive: Drive) -> bool:
        if drive.outcome != "arrived":
            return False
        left, paid = self.distances[drive.states], self.moves.costs_by_state[drive.states[:-1], drive.actions]
        return bool((left[1:] + paid <= left[:-1] * ROUNDING).all())

    def judge(self, drive: Drive, cause: Callable[[], str]) -> Route:
        optimal = self.is_cheapest(drive)
        best = drive if optimal else self.drive(drive.states[0])
        return assemble(drive, best, optimal, cause, layout=self.moves.layout)
