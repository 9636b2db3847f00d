"""Judging Q-tables, and the routes that they give, against the planner."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gridrl.errors import GridrlError
from gridrl.planning import causes, routes
from gridrl.planning.routes import Drive, Route
from gridrl.planning.scoring import Scorer, scorer_of
from gridrl.planning.solvers.policy_iteration import Optimum, optimise
from gridrl.planning.solvers.sparse_mdp import SparseMDP
from gridrl.worlds.finite.model import spread
from gridrl.worlds.finite.world import FiniteWorld

Mask = NDArray[np.bool_]
Table = NDArray[np.floating]

_TOO_FINE = "float64 can't tell the best actions apart, as its rounding error there could hide a reward"


@dataclass(frozen=True)
class Verdict:
    """Whether every action tied for best is optimal, wherever acting greedily can lead from a start.

    Attributes:
        optimal: true only if that is proven.
        wrong_states: how many of those states prefer an action that is not optimal.
        judged_states: how many such states there are in all.
        reason: why the table isn't optimal, or "".
        unsure_states: in how many more of them float64 can't tell.
    """

    optimal: bool
    wrong_states: int
    judged_states: int
    reason: str
    unsure_states: int = 0

    def __bool__(self) -> bool:
        return self.optimal


class Judge:
    """On a grid without slip, optimal means on a shortest route. Elsewhere it means best for the world's return.

    `gamma` is the agent's. It explains mistakes, and sets the standard only where the world's own return is unbounded.
    A time limit bounds it again, so there a table must also earn as much as the scorer's rival.
    `solved`, the optimum under `gamma`, saves finding it again.
    """

    def __init__(self, world: FiniteWorld, gamma: float, solved: Optimum | None = None) -> None:
        self.world, self.gamma, self._solved = world, gamma, solved
        self._starts = world.model.start > 0
        self._grid = grid = world.navigation
        self._planner = grid and routes.Planner(grid.moves, grid.goals, grid.distances)
        self._by_distance = grid is not None and not grid.slips
        self._starts_everywhere = grid is not None and grid.starts_everywhere

    @cached_property
    def scorer(self) -> Scorer:
        return scorer_of(self.world)

    @cached_property
    def right(self) -> Mask:
        """By state and action."""
        if self._planner and self._by_distance:
            return self._planner.right
        return self._mdp.table(self._standard.regret == 0, False)

    def share_right(self, q: Table) -> NDArray[np.float64]:
        """For each of a stack of tables, 1 if it is optimal, and otherwise roughly how near it is."""
        q = self.world.as_shown(q, -2)
        right_at_starts = ~_mistakes(q.compress(self._starts, axis=1), self.right.compress(self._starts, axis=0))
        shares = right_at_starts.mean(axis=1)
        if not (self._by_distance and self._starts_everywhere):
            for table in np.flatnonzero(shares == 1):
                wrong, unsure, judged = self._examine(q[table])
                shares[table] = 1 - (wrong | unsure).sum() / judged.sum()
        return shares

    def verdict(self, q: Table) -> Verdict:
        states = self._examine(q := self.world.as_shown(q, -2))
        wrong, unsure, judged = (int(np.count_nonzero(each)) for each in states)
        reason = f"in {unsure:,} of {judged:,} states {_TOO_FINE}" if unsure else ""
        if wrong:
            fault = "a move that is on no shortest route" if self._by_distance else "an action that is not optimal"
            reason = f"{wrong:,} of {judged:,} states prefer {fault}: {self._cause(q, states[0])}"
        return Verdict(not reason, wrong, judged, reason, unsure)

    def route(self, q: Table, start: Any = None) -> Route:
        """With slip, the route is the moves intended, and it is optimal if they are, even on a detour."""
        world, grid, planner = self.world, self._grid, self._planner
        if not (grid or world.model.deterministic):
            raise GridrlError(f"{world.name} moves by chance, so it has no one route; use evaluate() or policy()")
        first = self._first_state(start)
        # With slip, a move that only nearly ties may be wrong, so only exact ties may straighten the route.
        followed = q if self._by_distance else np.where(q == q.max(axis=1, keepdims=True), 0.0, -1.0)
        drive = (
            routes.follow_table(grid.moves, followed, first, world.is_goal) if grid else self._walk(first, q.argmax(1))
        )
        if planner and self._by_distance:
            return planner.judge(drive, lambda: self._cause(q, (self._taken(drive) & ~self.right).any(axis=1)))
        taken = self._taken(drive)
        wrong = (taken & ~self.right).any(axis=1) | self._in_zero_reward_cycle(taken)
        wrong[first] |= not wrong.any() and self._outdone(q)[first] > 0
        optimal = not (wrong.any() or self._standard.unsure[taken.any(axis=1)].any())
        policy = self._mdp.action[self._standard.policy]
        best = planner.drive(first) if planner else drive if optimal else self._walk(first, policy)
        cause = "" if optimal else self._cause(q, wrong) if wrong.any() else _TOO_FINE
        route = routes.assemble(drive, best, optimal, lambda: cause, layout=grid.moves.layout if grid else None)
        if optimal or not route.reached or not (grid or drive.cost <= best.cost):
            return route
        # With slip or a discount, the lengths don't show what is wrong.
        fault = f"its move from {world.place_of(int(wrong.argmax()))!r} is not the best: " * bool(wrong.any())
        return replace(route, reason=fault + cause)

    @property
    def _mdp(self) -> SparseMDP:
        return (self._solved or self.scorer).mdp

    @cached_property
    def _standard(self) -> Optimum:
        return self._own if math.isfinite(self._own.start_value) else self._aimed_at

    @property
    def _own(self) -> Optimum:
        return self._aimed_at if self.gamma == self.world.gamma else self.scorer.unlimited

    @cached_property
    def _aimed_at(self) -> Optimum:
        """What the agent would learn, given time and exact arithmetic."""
        if self._solved:
            return self._solved
        return self.scorer.unlimited if self.gamma == self.world.gamma else optimise(self._mdp, self.gamma)

    def _examine(self, q: Table) -> tuple[Mask, Mask, Mask]:
        """The states that are wrong, those in doubt, and all that are judged."""
        wrong, judged = _mistakes(q, self.right), self._starts
        if self._by_distance and self._starts_everywhere:
            return wrong & judged, np.zeros_like(judged), judged
        model, greedy = self.world.model, q == q.max(axis=1, keepdims=True)
        if not self._starts_everywhere and (self._by_distance or self.world.gamma):
            judged = spread(model.graph(model.possible & greedy[..., None]), judged) >= 0
        if self._by_distance:
            return wrong & judged, np.zeros_like(judged), judged
        wrong = (wrong | self._in_zero_reward_cycle(greedy & judged[:, None])) & judged
        wrong = wrong if wrong.any() else self._starts & (self._outdone(q) > 0)
        return wrong, self._standard.unsure & judged & ~wrong, judged

    def _outdone(self, q: Table) -> NDArray[np.float64]:
        if self._by_distance or self.world.max_episode_steps is None or math.isfinite(self._own.start_value):
            return np.zeros(len(q))
        return self.scorer.outdone(q.argmax(axis=1))

    def _taken(self, drive: Drive) -> Mask:
        """By state and action. With gamma=0 only the first step counts."""
        steps = drive.actions[: None if self._by_distance or self.world.gamma else 1]
        taken = np.zeros(self.right.shape, bool)
        taken[np.asarray(drive.states)[: len(steps)], steps] = True
        return taken

    def _in_zero_reward_cycle(self, actions: Mask) -> Mask:
        """Undiscounted, circling for free ties with making progress, but it never collects."""
        standard, mdp = self._standard, self._mdp
        suspects = self._free_cycle_rows & mdp.rows_in(actions)
        return mdp.any_of(mdp.end_components(suspects)) & (np.abs(standard.values) > standard.error)

    @cached_property
    def _free_cycle_rows(self) -> Mask:
        return self._mdp.end_components((self._standard.regret == 0) & (self._standard.gamma == 1))

    def _first_state(self, start: Any) -> int:
        world, starts = self.world, np.flatnonzero(self._starts)
        if start is None and len(starts) == 1:
            return int(starts[0])
        if start is None and (start := self._grid.moves.layout.start if self._grid else None) is None:
            raise GridrlError(f"{world.name} has {len(starts):,} possible starts, so give one: route(start)")
        return world.state_of(start, "start")

    def _walk(self, state: int, policy: NDArray[Any]) -> Drive:
        """It arrives when the episode ends, at a goal, or where nothing more can happen."""
        model, there = self.world.model, self.world.is_goal | self._mdp.absorbing
        states, seen, arrived = [state], {state}, bool(there[state])
        while not arrived:
            ends, state = model.terminal[state, policy[state], 0], int(model.successor[state, policy[state], 0])
            if not (arrived := bool(ends or there[state])) and state in seen:
                break
            states.append(state)
            seen.add(state)
        cells, acted = [self.world.place_of(each) for each in states], states[:-1] if arrived else states
        if not arrived:
            return Drive(states, policy[acted], cells, "loop", math.inf, math.inf)
        return Drive(
            states, policy[acted], cells, "arrived", len(acted), 0 - math.fsum(model.reward[acted, policy[acted], 0])
        )

    def _cause(self, q: Table, wrong: Any) -> str:
        if (lead := self._outdone(q)[wrong].max(initial=0)) and not _mistakes(q[wrong], self.right[wrong]).any():
            return (
                f"what is best with gamma={self.gamma:g} is not best within max_episode_steps="
                f"{self.world.max_episode_steps}, where another table earns {lead:.3g} more"
            )
        crashes = self._grid.moves.collides if self._grid and self._grid.collision_ends else None
        return causes.cause_of(q, wrong, self.right, self._aimed_at, self.world, self._by_distance, crashes)


def _mistakes(q: Table, right: Mask) -> Mask:
    """Where a wrong action is best or tied for best."""
    if q.shape[-1] > 16:
        return ~(q.max(axis=-1, where=right, initial=-np.inf) > q.max(axis=-1, where=~right, initial=-np.inf))
    columns = np.moveaxis(q, -1, 0).copy()  # NumPy is slow along a short last axis
    best = columns.max(axis=0)
    mistaken = ~(best > -np.inf)
    for column, is_right in zip(columns, right.T, strict=True):
        mistaken |= (column == best) & ~is_right
    return mistaken
