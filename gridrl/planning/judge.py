"""Judging Q-tables, and the routes that they give, against the planner."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gridrl.agents.agent import Agent
from gridrl.errors import GridrlError
from gridrl.planning import causes, routes
from gridrl.planning.routes import Drive, Route
from gridrl.planning.scoring import OneStepScorer, Policies, Scorer, scorer_of
from gridrl.planning.solvers.policy_iteration import Optimum, optimise
from gridrl.worlds.finite.model import spread
from gridrl.worlds.finite.world import FiniteWorld

Mask = NDArray[np.bool_]
Table = NDArray[np.floating]

_TOO_FINE = "float64 can't tell the best actions apart, as its rounding error there could hide a reward"
_UNPROVEN = "but there are too many to rule one out; gap() is the most that one could add"
_TOO_FAR = "even the shortest route is too long"
_STATES_AT_ONCE = 2**14  # a large table is then never copied whole
_NEARLY = 0.99


@dataclass(frozen=True)
class Verdict:
    """Whether a table is optimal in its world. The planner's page says what that means in each kind of world.

    Attributes:
        optimal: true only if that is proven.
        wrong_states: how many of the judged states prefer an action that is not optimal.
        judged_states: how many states acting greedily can lead to from a start.
        reason: why the table isn't optimal, or "".
        unsure_states: in how many more of them the planner can't tell.
    """

    optimal: bool
    wrong_states: int
    judged_states: int
    reason: str
    unsure_states: int = 0

    def __bool__(self) -> bool:
        return self.optimal


class _Findings(NamedTuple):
    """By state."""

    wrong: Mask
    unsure: Mask
    judged: Mask


class Judge:
    """What optimal means depends on the world, and never on the agent.

    A grid without slip is judged by its routes, if the shortest fit in its time limit. Otherwise a world with a time
    limit, or with no finite best return, is judged by what a policy earns. Any other is judged action by action.

    The `agent` and its `gamma` only explain mistakes. `solved`, the optimum under `gamma`, saves finding that again.
    """

    def __init__(
        self, world: FiniteWorld, gamma: float, solved: Optimum | None = None, agent: Agent | None = None
    ) -> None:
        self.world, self.gamma, self._solved, self._agent = world, gamma, solved, agent
        self._starts, self._grid = world.model.start > 0, world.navigation
        self._planner = self._grid and routes.Planner(self._grid.moves, self._grid.goals, self._grid.distances)
        self._by_distance = world.is_judged_by_routes
        self._starts_everywhere = self._grid is not None and self._grid.starts_everywhere

    @cached_property
    def scorer(self) -> Scorer:
        return scorer_of(self.world)

    @cached_property
    def right(self) -> Mask:
        """By state and action."""
        if self._planner and self._by_distance:
            return self._planner.right
        return self._one_step.right if self._one_step else self._right_for(self.scorer)

    def share_right(self, q: Table, chances: Table | None = None) -> NDArray[np.float64]:
        """For each of a stack of tables, 1 if it is optimal, and otherwise roughly how near it is."""
        q = self._shown(q, chances)
        shares = 1 - self._mistakes_among(q, self._starts) / np.count_nonzero(self._starts)
        if (self._by_distance and self._starts_everywhere) or self._one_step:
            return shares
        hopeful = shares == 1
        if self._grid and self._by_distance and hopeful.any():  # a table that is right everywhere needs no search
            hopeful &= self._mistakes_among(q, np.isfinite(self._grid.distances) & ~self.world.is_goal) > 0
        if self._by_earnings:
            played, limit = self._played(q, chances), self.scorer.time_limit
            hopeful = limit.may_be_best(played) if limit and chances is None else np.ones(len(q), bool)
            if hopeful.any():
                hopeful[hopeful.copy()] = self.scorer.shortfalls(played[hopeful]) == 0
            shares = np.where(hopeful, 1, np.minimum(shares, _NEARLY))
            if limit and not limit.blurs:
                return shares
        for table in np.flatnonzero(hopeful):
            wrong, unsure, judged = self._examine(q[table], 0.0)
            shares[table] = 1 - (wrong | unsure).sum() / judged.sum()
        return shares

    def verdict(self, q: Table, chances: Table | None = None) -> Verdict:
        """On acting greedily, or if `chances` are given by state and action, on the policy that takes those."""
        q = self._shown(q, chances)
        shortfall = self.scorer.shortfalls(self._played(q, chances)[None])[0] if self._by_earnings else 0.0
        found = self._examine(q, shortfall)
        wrong, unsure, judged = (int(np.count_nonzero(each)) for each in found)
        reason = self._doubt(self.scorer, shortfall, f"in {unsure:,} of {judged:,} states ") if unsure else ""
        if wrong:
            fault = "a move that is on no shortest route" if self._by_distance else "an action that is not optimal"
            reason = f"{wrong:,} of {judged:,} states "
            if chances is None:
                reason += f"prefer {fault}: {self._cause(q, found.wrong, self.right, shortfall)}"
            else:
                reason += f"may take {fault}; gap() says how much that costs"
        return Verdict(not reason, wrong, judged, reason, unsure)

    def route(self, q: Table, start: Any = None) -> Route:
        """With slip, the route is the moves intended, and it is optimal if they are, even on a detour."""
        world, grid, planner = self.world, self._grid, self._planner
        if not (grid or world.model.deterministic):
            raise GridrlError(f"{world.name} moves by chance, so it has no one route; use evaluate() or policy()")
        first = self._first_state(start)
        if grid:
            # Unless lengths decide, a move that only nearly ties may be wrong, so only exact ties may straighten it.
            followed = q if self._by_distance else np.where(q == q.max(axis=1, keepdims=True), 0.0, -1.0)
            whole = routes.follow_table(grid.moves, followed, first, world.is_goal)
        else:
            whole = self._walk(first, q.argmax(axis=1))
        drive = routes.within(whole, world.max_episode_steps)
        if planner and self._by_distance:
            return planner.judge(drive, lambda: self._why_astray(q, whole))

        taken = self._taken(whole)
        judged: Any = taken.any(axis=1)
        scorer, shortfall = self.scorer, 0.0
        if world.model.deterministic and self._by_earnings:
            scorer = scorer.starting_at(first)
            shortfall = scorer.shortfalls(np.where(judged, taken.argmax(axis=1), q.argmax(axis=1))[None])[0]
        elif self._by_earnings:
            scorer = scorer.without_limit()
        right = self._right_for(scorer) if world.model.deterministic else self.right
        wrong, unsure, _ = self._findings(scorer, taken, right, judged, shortfall)
        falls_short = drive.outcome != "arrived" and (grid is not None or world.max_episode_steps is not None)
        optimal = not (wrong.any() or unsure.any() or falls_short)
        best = drive if optimal and not planner else self._best_drive(scorer, first)
        if wrong.any():
            cause = self._cause(q, wrong, right, shortfall)
        else:
            cause = self._doubt(scorer, shortfall) if unsure.any() else f"no table earns more{self._terms}"
        route = routes.assemble(drive, best, optimal, lambda: cause, layout=grid.moves.layout if grid else None)
        if optimal or not route.reached or not (grid or drive.cost <= best.cost):
            return route
        # With slip or a discount, the lengths don't show what is wrong.
        fault = f"its move from {world.place_of(int(wrong.argmax()))!r} is not the best: " * bool(wrong.any())
        return replace(route, reason=fault + cause)

    @property
    def _one_step(self) -> OneStepScorer | None:
        """The scorer, if it can judge with nothing solved."""
        scorer = None if self._by_distance else self.scorer
        return scorer if isinstance(scorer, OneStepScorer) and not scorer.has_ties else None

    @property
    def _standard(self) -> Optimum:
        return self.scorer.optima.standard

    @property
    def _by_earnings(self) -> bool:
        return not self._by_distance and (self.scorer.limit is not None or self.scorer.by_gain)

    @cached_property
    def _aimed_at(self) -> Optimum:
        """What the agent would learn, given time and exact arithmetic."""
        if self._solved:
            return self._solved
        return self.scorer.optima.total if self.gamma == self.world.gamma else optimise(self.scorer.mdp, self.gamma)

    def _shown(self, q: Table, chances: Table | None) -> Table:
        """A table in which the actions that may be taken are tied for best."""
        return self.world.as_shown(q if chances is None else (chances > 0).astype(np.float32), -2)

    def _played(self, shown: Table, chances: Table | None) -> Policies:
        return shown.argmax(axis=-1) if chances is None else self.world.as_shown(chances, -2)

    def _mistakes_among(self, q: Table, states: Mask) -> NDArray[np.int64]:
        """For each of a stack of tables, in how many of `states` it prefers a wrong action."""
        mistakes = np.zeros(len(q), np.int64)
        for some in np.array_split(np.flatnonzero(states), -(-np.count_nonzero(states) // _STATES_AT_ONCE)):
            mistakes += np.count_nonzero(_mistakes(q.take(some, axis=1), self.right.take(some, axis=0)), axis=1)
        return mistakes

    def _right_for(self, scorer: Scorer) -> Mask:
        """Where the best table under a time limit departs from the optimum with none, its action is the right one."""
        mdp, limit = scorer.mdp, scorer.time_limit
        rows = self._standard.regret == 0
        if limit and limit.binds:
            rows &= mdp.by_row(rows[limit.rival.policy])
            rows[limit.rival.policy] = True
        return mdp.table(rows, False)

    def _examine(self, q: Table, shortfall: float) -> _Findings:
        judged, greedy = self._starts, q == q.max(axis=1, keepdims=True)
        if not self._starts_everywhere and (self._by_distance or self.world.gamma):
            judged = self._reached(greedy, judged)
        if self._by_distance:
            return _Findings(_mistakes(q, self.right) & judged, np.zeros_like(judged), judged)
        return self._findings(self.scorer, greedy, self.right, judged, shortfall)

    def _findings(self, scorer: Scorer, chosen: Mask, right: Mask, judged: Mask, shortfall: float) -> _Findings:
        """For a policy that may take the `chosen` actions in the `judged` states."""
        nowhere, limit = np.zeros_like(judged), scorer.time_limit
        if np.isnan(shortfall):
            return _Findings(nowhere, scorer.starts, judged)
        if limit and not shortfall:
            return _Findings(nowhere, self._standard.unsure & judged if limit.blurs else nowhere, judged)
        checked = judged
        if scorer.by_gain and not shortfall:  # the gain says nothing of the starts that have a finite best return
            checked = judged & self._reached(chosen, scorer.starts & np.isfinite(scorer.optima.total.values))
        wrong = (chosen & ~right).any(axis=1) | ~chosen.any(axis=1)
        wrong = checked & (wrong | self._in_zero_reward_cycle(chosen & checked[:, None]))
        wrong = scorer.starts if shortfall and not wrong.any() else wrong
        return _Findings(wrong, self._standard.unsure & judged & ~wrong, judged)

    def _reached(self, chosen: Mask, starts: Mask) -> Mask:
        """The states in which a policy that may take the `chosen` actions can come to act."""
        model = self.world.model
        steps = spread(model.graph(model.possible & chosen[..., None]), starts)
        return (steps >= 0) & (steps < (self.world.max_episode_steps or np.inf))

    def _why_astray(self, q: Table, drive: Drive) -> str:
        astray = (self._taken(drive) & ~self.right).any(axis=1)
        return self._cause(q, astray, self.right) if astray.any() else _TOO_FAR

    def _taken(self, drive: Drive) -> Mask:
        """By state and action. With gamma=0 only the first step counts."""
        steps = drive.actions[: None if self._by_distance or self.world.gamma else 1]
        taken = np.zeros(self.world.model.legal.shape, bool)
        taken[np.asarray(drive.states)[: len(steps)], steps] = True
        return taken

    def _in_zero_reward_cycle(self, actions: Mask) -> Mask:
        """Undiscounted, circling for free ties with making progress, but it never collects."""
        total, mdp = self.scorer.optima.total, self.scorer.mdp
        circles = mdp.any_of(mdp.end_components(self._optimal_cycles & mdp.rows_in(actions)))
        return circles & (np.abs(total.values) > total.error)

    @cached_property
    def _optimal_cycles(self) -> Mask:
        return self.scorer.mdp.end_components((self.scorer.optima.total.regret == 0) & (self.world.gamma == 1))

    def _first_state(self, start: Any) -> int:
        world, starts = self.world, np.flatnonzero(self._starts)
        if start is None and len(starts) == 1:
            return int(starts[0])
        if start is None and (start := self._grid.moves.layout.start if self._grid else None) is None:
            raise GridrlError(f"{world.name} has {len(starts):,} possible starts, so give one: route(start)")
        return world.state_of(start, "start")

    def _walk(self, state: int, policy: NDArray[Any]) -> Drive:
        return routes.follow_policy(self.world, policy, state, self.world.is_goal | self.scorer.mdp.absorbing)

    def _best_drive(self, scorer: Scorer, first: int) -> Drive:
        if self._planner:
            return self._planner.drive(first)
        best = scorer.time_limit.rival if scorer.time_limit else self._standard
        return routes.within(self._walk(first, scorer.mdp.action[best.policy]), scorer.limit)

    @property
    def _terms(self) -> str:
        """What the world's return is taken over, if that is more than its discount."""
        if self._by_distance or not self._by_earnings:
            return ""
        return " in the long run" if self.scorer.by_gain else f" within max_episode_steps={self.scorer.limit}"

    def _doubt(self, scorer: Scorer, shortfall: float, where: str = "") -> str:
        if np.isnan(shortfall) and scorer.time_limit and not scorer.time_limit.rival.proven:
            return f"no table was found that earns more{self._terms}, {_UNPROVEN}"
        return where + _TOO_FINE

    def _cause(self, q: Table, wrong: Any, right: Mask, shortfall: float = 0.0) -> str:
        agent, standard = self._agent, f"with the world's own, {self.world.gamma:g}"
        lead = f"another table earns {shortfall:.3g} more{' a step' * self.scorer.by_gain}" if shortfall else ""
        if agent and not (agent.needs_discount or self._by_distance) and self.gamma == self.world.gamma:
            return f"{lead or 'it misjudges them'}; {causes.advice_for(agent, self.world, wrong)}"  # it aims aright
        if lead and (self.scorer.time_limit is None or self.scorer.time_limit.binds):
            standard = f"{self._terms.strip()}, where {lead}"
        return causes.cause_of(q, wrong, right, self._aimed_at, self.world, standard, agent)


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
