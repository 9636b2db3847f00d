"""Judging Q-tables against the planner, and saying why one falls short."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gridrl.errors import GridrlError
from gridrl.planning import routes, structure
from gridrl.planning.routes import Route
from gridrl.planning.solve import Solution, solve_model
from gridrl.worlds.finite import FiniteWorld
from gridrl.worlds.grid import GridWorld
from gridrl.worlds.model import spread

Mask = NDArray[np.bool_]

_FLOAT32_RESOLUTION = 2.0**-22
_SMALLEST_FLOAT32 = float(np.finfo(np.float32).tiny)
_MORE_TRAINING = "it needs more training, more exploration or optimistic start values"


@dataclass(frozen=True)
class Verdict:
    """Whether every action tied for best is optimal, wherever acting greedily can lead from a start."""

    optimal: bool
    wrong_states: int
    judged_states: int
    reason: str

    def __bool__(self) -> bool:
        return self.optimal


class Judge:
    """On a grid without slip, optimal means on a shortest route. Elsewhere it means best for the world's return.

    `gamma` is the agent's. It explains mistakes, and sets the standard only where the world's own return is unbounded.
    """

    def __init__(self, world: FiniteWorld, gamma: float) -> None:
        self.world, self.gamma = world, gamma
        self._by_distance = isinstance(world, GridWorld) and not world.slip
        self._starts = world.model.start > 0

    @cached_property
    def solution(self) -> Solution:
        own = solve_model(self.world.model, self.world.gamma)
        return own if math.isfinite(own.start_value) or self.gamma == self.world.gamma else self._aimed_at

    @cached_property
    def _aimed_at(self) -> Solution:
        """What the agent would learn, given time and exact arithmetic."""
        return self.solution if self.gamma == self.world.gamma else solve_model(self.world.model, self.gamma)

    @cached_property
    def _must_end(self) -> Mask:
        """Where the planner's policy ends the episode, and has something to gain or lose by it."""
        model, solution = self.world.model, self.solution
        chosen = np.arange(model.actions) == solution.policy[:, None]
        return (structure.hops_to_end(model, chosen) >= 0) & (solution.values != 0)

    @cached_property
    def distances(self) -> NDArray[np.float64]:
        assert isinstance(self.world, GridWorld)
        return routes.distances_to(self.world.moves, np.flatnonzero(self.world.is_goal))

    @cached_property
    def right(self) -> Mask:
        if isinstance(self.world, GridWorld) and self._by_distance:
            return routes.shortest_moves(self.world.moves, self.distances)
        return self.solution.optimal

    def share_right(self, q: NDArray[np.float32]) -> NDArray[np.float64]:
        """For each of a stack of tables, 1 if it is optimal, and otherwise roughly how near it is."""
        right_at_starts = ~self._mistakes(q[:, self._starts], self.right[self._starts])
        shares = right_at_starts.mean(axis=1)
        if not (self._by_distance and self._starts_everywhere):
            for table in np.flatnonzero(shares == 1):
                wrong, judged = self._wrong_and_judged(q[table])
                shares[table] = 1 - wrong.sum() / judged.sum()
        return shares

    def verdict(self, q: NDArray[np.float32]) -> Verdict:
        wrong, judged = self._wrong_and_judged(q)
        count, total = int(wrong.sum()), int(judged.sum())
        if not count:
            return Verdict(True, 0, total, "")
        fault = "a move that is on no shortest route" if self._by_distance else "an action that is not optimal"
        return Verdict(False, count, total, f"{count:,} of {total:,} states prefer {fault}: {self._cause(wrong)}")

    def route(self, q: NDArray[np.float32], start: Any) -> Route:
        world = self.world
        first = world.state_of(start, "start")
        if isinstance(world, GridWorld):
            goals = {world.layout.state(goal) for goal in world.goals}
            states, length, outcome = routes.drive(world.moves, first, goals, lambda state: int(q[state].argmax()))
            shortest = routes.as_length(world.moves, self.distances[first])
            optimal = length <= shortest + routes.SAME_LENGTH
        elif world.model.deterministic:
            states, outcome = self._walk(first, q.argmax(axis=1))
            best, best_outcome = self._walk(first, self.solution.policy)
            length = len(states) - 1 if outcome == "arrived" else math.inf
            shortest = len(best) - 1 if best_outcome == "arrived" else math.inf
            optimal = outcome == "arrived" and bool(self.right[states[:-1], q[states[:-1]].argmax(axis=1)].all())
        else:
            raise GridrlError(f"{world.name} moves by chance, so it has no one route; use evaluate() or policy()")
        cells = [world.place_of(state) for state in states]
        goal = cells[-1] if outcome == "arrived" else getattr(world, "goal", None)
        reason = ""
        if not optimal:
            on_route = np.isin(np.arange(world.model.states), states)
            detour = (
                isinstance(world, GridWorld)
                and world.slip
                and not self._mistakes(q, self.right)[states[:-1] or states].any()
            )
            cause = "with slip, a detour is the better choice" if detour else self._cause(on_route)
            reason = f"{routes.shortfall(outcome, cells[-1], length, shortest)}: {cause}"
        return Route(cells[0], goal, cells, length, shortest, outcome, optimal, reason)

    @cached_property
    def _starts_everywhere(self) -> bool:
        return isinstance(self.world, GridWorld) and self.world.start is None

    @staticmethod
    def _mistakes(q: NDArray[np.float32], right: Mask) -> Mask:
        """Where a wrong action is best or tied for best."""
        best_right, best_wrong = np.full((2, *q.shape[:-1]), -np.inf, np.float32)
        for action in range(q.shape[-1]):  # NumPy is slow to reduce along a short last axis
            np.maximum(best_right, q[..., action], out=best_right, where=right[:, action])
            np.maximum(best_wrong, q[..., action], out=best_wrong, where=~right[:, action])
        return ~(best_right > best_wrong)

    def _wrong_and_judged(self, q: NDArray[np.float32]) -> tuple[Mask, Mask]:
        model, greedy = self.world.model, q == q.max(axis=1, keepdims=True)
        wrong, judged = self._mistakes(q, self.right), self._starts
        if not self._starts_everywhere:
            judged = spread(model.graph(model.possible & greedy[..., None]), judged) >= 0
        if not self._by_distance:
            # Circling can tie with making progress, undiscounted or far from any reward, but it never collects.
            wrong |= structure.endless(model, greedy & judged[:, None]).any(axis=1) & self._must_end
        return wrong & judged, judged

    def _walk(self, state: int, policy: NDArray[Any]) -> tuple[list[int], routes.Outcome]:
        model, visited = self.world.model, {state: None}
        if self.world.is_goal[state]:
            return [state], "arrived"
        while True:
            ends, state = model.terminal[state, policy[state], 0], int(model.successor[state, policy[state], 0])
            if ends or self.world.is_goal[state]:
                return [*visited, state], "arrived"
            if state in visited:
                return list(visited), "loop"
            visited[state] = None

    def _cause(self, states: Mask) -> str:
        """Why a table is wrong in `states`, blaming the settings first: more training wouldn't cure those."""
        world, gamma, aimed_at = self.world, self.gamma, self._aimed_at
        states = states & ~world.is_goal
        if not aimed_at.converged:
            return aimed_at.reason
        if aimed_at.start_value == -math.inf:
            return "with gamma=1, episodes that can't be sure to end have no finite value; use a gamma below 1"
        if isinstance(world, GridWorld):
            furthest = self.distances[states & world.can_reach_goal].max(initial=0)
            if gamma < 1 and (1 - gamma) * gamma**furthest < _FLOAT32_RESOLUTION:
                flat = math.log(_FLOAT32_RESOLUTION / (1 - gamma), gamma) if gamma else 1
                return f"with gamma={gamma:g}, float32 values go flat about {flat:.0f} moves from the goal; use gamma=1"
            if world.start is not None and furthest > (world.max_episode_steps or math.inf):
                return f"max_episode_steps={world.max_episode_steps} ends episodes before the goal can be reached"
        instead = aimed_at.optimal & ~self.right & states[:, None]
        if isinstance(world, GridWorld) and world.collision_ends and (instead & world.moves.collides).any():
            return "with these rewards, crashing is worth more than a long route; use collision_ends=False"
        if instead.any() and self._by_distance:
            return f"with these rewards and gamma={gamma:g}, the best policy is not a shortest route"
        if instead.any():
            return f"what is best with gamma={gamma:g} is not best with the world's own, {world.gamma:g}"
        runner_up = np.where(aimed_at.optimal, -np.inf, aimed_at.q).max(axis=1)[states]
        values, circling = aimed_at.values[states], structure.endless(world.model, aimed_at.optimal).any(axis=1)
        too_close = runner_up > values - np.maximum(_FLOAT32_RESOLUTION * np.abs(values), _SMALLEST_FLOAT32)
        if too_close.any() or (circling & self._must_end)[states].any():
            return f"with these rewards and gamma={gamma:g}, better and worse actions have the same value in float32"
        return _MORE_TRAINING
