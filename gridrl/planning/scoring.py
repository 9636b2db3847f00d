"""Exact expected returns of an episode as an environment plays it, time limit included."""

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary, proxy

import numpy as np
from numpy.typing import NDArray

from gridrl.planning.solvers import finite_horizon
from gridrl.planning.solvers.chain import LARGE, Chain, Floats, Mask, Values
from gridrl.planning.solvers.elimination import ALWAYS_DENSE
from gridrl.planning.solvers.policy_iteration import Optimum, optimise
from gridrl.planning.solvers.sparse_mdp import SparseMDP
from gridrl.worlds.finite.model import Model
from gridrl.worlds.finite.world import FiniteWorld
from gridrl.worlds.world import World

_NEGLIGIBLE = 21  # e ** -21 is below a billionth
_ENTRIES_AT_ONCE = 2**18
_ROUNDING = 2.0**-40
_LONGEST_LOOK_AHEAD = 10_000  # steps; a rival need only be good, as its own return is exact


class Scores(NamedTuple):
    """By policy.

    Attributes:
        returns: the expected return. With no limit and no discount, -inf or inf if it may circle for ever at a cost
            or a profit, and NaN if it has no sum.
        gaps: how far that is below the optimum; exactly 0 if only by rounding, and NaN if both are infinite alike.
        loops: whether an episode may go on for ever, or until the time limit, with no end left in reach.
    """

    returns: Floats
    gaps: Floats
    loops: Mask


class Played(NamedTuple):
    """The part of a chain that episodes can reach, its values, and by policy their mean at the start."""

    chain: Chain
    values: Values
    returns: Floats


class Scorer:
    """Scores policies in one world. Get it from `scorer_of`, so that the world is solved only once.

    It works only for as long as something else holds the model.
    """

    def __init__(self, model: Model, gamma: float, limit: int | None) -> None:
        self.mdp, self.gamma, self.limit = SparseMDP(model), gamma, limit
        self._starts, self._model = model.start > 0, proxy(model)  # a reference would keep the model alive

    @cached_property
    def unlimited(self) -> Optimum:
        """The optimum with no time limit."""
        return optimise(self.mdp, self.gamma)

    @cached_property
    def optimum(self) -> float:
        """The most that any policy can expect. Under a time limit it may know the time, as no table does."""
        return self.unlimited.start_value if self.limit is None else float(self.mean_at_start(self._best.values)[0])

    def score(self, policies: NDArray[np.integer]) -> Scores:
        """`policies` is `(policies, states)` legal actions. Each one's scores don't depend on the others."""
        return Scores(*self._in_batches(policies, lambda rows: self.scores_of(self.play(self.mdp.chain(rows)), rows)))

    def returns(self, policies: NDArray[np.integer]) -> Floats:
        """`score(policies).returns`, without solving for the optimum."""
        return self._in_batches(policies, lambda rows: [self.play(self.mdp.chain(rows)).returns])[0]

    def gaps(self, policies: NDArray[np.integer]) -> Floats:
        return self.score(policies).gaps

    def outdone(self, policy: NDArray[np.integer]) -> Floats:
        """By state, how much more a rival table is known to earn within the time limit, or 0."""
        ours, rival = self._values_of(self.mdp.row_of[np.arange(len(policy)), policy]), self._rival
        lead = rival.values - ours.values
        return np.where(lead > rival.error + ours.error, lead, 0)

    def values_and_recurrence(self, policies: NDArray[np.integer]) -> list[Any]:
        """By policy and state: the value with no time limit, and whether the policy circles there for ever."""

        def of(rows: NDArray[np.int32]) -> list[Any]:
            chain = self.mdp.chain(rows)
            return [each.reshape(rows.shape) for each in (chain.values(self.gamma).values, chain.classes >= 0)]

        return self._in_batches(policies, of)

    @np.errstate(invalid="ignore")  # infinities that cancel are NaN
    def scores_of(self, played: Played, choices: Any) -> Scores:
        """`choices` is the chain's rows of the MDP, or the sparse matrix of weights that mixed them."""
        chain, (values, error), returns = played
        closed = chain.classes >= 0
        loops: Any = (closed.reshape(chain.blocks, -1) & ~self.mdp.absorbing).any(axis=1)
        if self.limit is not None:
            best, best_error = (np.tile(each, chain.blocks) for each in self._best)
            return Scores(
                returns, self.mean_at_start(np.where(best - values > error + best_error, best - values, 0)), loops
            )
        # The gap is the expected sum of the regrets, in which a huge reward that both policies earn plays no part.
        optimum, finite = self.unlimited, np.isfinite(returns) & np.isfinite(self.optimum)
        regret = optimum.regret[choices.ravel()] if isinstance(choices, np.ndarray) else choices @ optimum.regret
        if self.gamma == 1:  # coming to rest forgoes what could still be earned
            worth = np.where(optimum.values > optimum.error, optimum.values, 0)
            chain, regret = chain.stopped(closed), np.where(closed, np.tile(worth, chain.blocks), regret)
        regret = np.where(np.isfinite(regret), regret, 0)  # such steps are never taken, or make the return infinite
        lost = replace(chain, reward=regret, size=regret).values(self.gamma).values
        return Scores(returns, np.where(finite, self.mean_at_start(lost), self.optimum - returns), loops)

    def play(self, chain: Chain) -> Played:
        starts = np.tile(self._starts, chain.blocks)
        chain = chain.stopped(~chain.reached_from(starts))
        found = chain.values_within(self.gamma, self.limit, starts)
        return Played(chain, found, self.mean_at_start(found.values))

    def _in_batches(self, policies: NDArray[np.integer], job: Callable[[NDArray[np.int32]], Any]) -> list[Any]:
        mdp, states = self.mdp, self.mdp.states
        if mdp.deterministic or (self.limit is not None and states <= LARGE):
            at_once = max(1, _ENTRIES_AT_ONCE // states)
        else:
            at_once = _ENTRIES_AT_ONCE // states**2 if states <= ALWAYS_DENSE else 1
        batches = (policies[first : first + at_once] for first in range(0, len(policies), at_once))
        parts = [job(mdp.row_of[np.arange(states), batch]) for batch in batches]
        return [np.concatenate(each) for each in zip(*parts, strict=True)]

    @np.errstate(invalid="ignore")
    def mean_at_start(self, values: Floats) -> Floats:
        """For each policy. A matrix product would round differently for each size of batch."""
        weighted = values.reshape(-1, self.mdp.states).compress(self._starts, axis=1)
        return (weighted * self.mdp.start[self._starts]).sum(axis=1)

    @cached_property
    def _best(self) -> Values:
        """Within the time limit, for the states that can be reached."""
        mdp, steps, live = self.mdp, self.limit or 0, self._model.reachable
        if steps > finite_horizon.SHORT and (mdp.states > finite_horizon.SHORT or steps > finite_horizon.SHORT**2):
            optimum, rows = self.unlimited, live[mdp.state]
            values, tolerance = np.where(live, optimum.values, 0), optimum.error[self._starts].min()
            if finite_horizon.never_binds(mdp.moves[rows], optimum.q[rows], values, steps, tolerance):
                return Values(values, optimum.error)
        values = self._best_within(steps)
        return Values(values, _ROUNDING * np.abs(values))

    @cached_property
    def _rival(self) -> Values:
        """Of the table that does, in each state, what is best with the whole time limit ahead."""
        ahead = self._best_within(min(self.limit or 0, _LONGEST_LOOK_AHEAD) - 1)
        return self._values_of(self.mdp.best(self._backed_up(ahead)))

    def _values_of(self, rows: NDArray[np.int32]) -> Values:
        return self.mdp.chain(rows).values_within(self.gamma, self.limit, np.ones(len(rows), bool))

    def _best_within(self, steps: int) -> Floats:
        def backup(values: Floats) -> Floats:
            return self.mdp.highest(self._backed_up(values[0]))[None] * self._model.reachable

        return finite_horizon.backward_induction(backup, np.zeros((1, self.mdp.states)), steps)[0]

    def _backed_up(self, values: Floats) -> Floats:
        return self.mdp.reward + self.gamma * (self.mdp.moves @ values)


_SCORERS: WeakKeyDictionary[Model, dict[tuple[float, int | None], Scorer]] = WeakKeyDictionary()


def scorer_of(world: FiniteWorld) -> Scorer:
    known, terms = _SCORERS.setdefault(world.model, {}), (world.gamma, world.max_episode_steps)
    if terms not in known:
        known[terms] = Scorer(world.model, *terms)
    return known[terms]


def best_return(world: FiniteWorld) -> float:
    return scorer_of(world).optimum


def horizon(world: World) -> int:
    """How long a training episode may last."""
    states = world.model.states if isinstance(world, FiniteWorld) else 0
    until_negligible = min(_NEGLIGIBLE / (1 - world.gamma), 10**6) if world.gamma < 1 else 0
    return world.max_episode_steps or max(1000, 4 * states, int(until_negligible))
