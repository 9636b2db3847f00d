"""Exact expected returns of an episode as an environment plays it, time limit included."""

import copy
from collections.abc import Callable
from dataclasses import replace
from functools import cached_property
from typing import Any, NamedTuple, Self
from weakref import WeakKeyDictionary, proxy

import numpy as np
from numpy.typing import NDArray

from gridrl.planning.optima import Optima
from gridrl.planning.solvers.chain import LARGE, Chain, Floats, Mask, Values
from gridrl.planning.solvers.elimination import ALWAYS_DENSE
from gridrl.planning.solvers.sparse_mdp import ROUNDING, Choices, SparseMDP
from gridrl.planning.time_limit import TimeLimit
from gridrl.worlds.finite.model import Model
from gridrl.worlds.finite.world import FiniteWorld

Policies = NDArray[Any]  # (policies, states) legal actions, or (policies, states, actions) probabilities

_ENTRIES_AT_ONCE = 2**18


class Scores(NamedTuple):
    """By policy.

    Attributes:
        returns: the expected return. With no limit and no discount, -inf or inf if it may circle for ever at a cost
            or a profit, and NaN if it has no sum.
        gaps: how far that is below the optimum, and exactly 0 if only by rounding. Where the optimum is infinite,
            how far the policy's gain is below the best gain.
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

    Each policy's scores don't depend on the others in its stack. `shown` is the world's `visible_states`.
    """

    def __init__(self, model: Model, gamma: float, limit: int | None, shown: int | None = None) -> None:
        self.mdp, self.gamma, self.limit, self._shown = SparseMDP(model), gamma, limit, shown or model.states
        self.optima = Optima(self.mdp, gamma)
        self._begin(model.start)

    def starting_at(self, state: int) -> Self:
        """For episodes that all begin in `state`."""
        other = copy.copy(self)
        other._begin((np.arange(self.mdp.states) == state) + 0.0)
        return other

    def without_limit(self) -> Self:
        other = copy.copy(self)
        other.limit = other.time_limit = None
        return other

    @property
    def optimum(self) -> float:
        """The most that any policy can expect. Under a time limit it may know the time, as no table does."""
        values = self.time_limit.best.values if self.time_limit else self.optima.total.values
        return np.inf if np.isposinf(values[self.starts]).any() else float(self.mean_at_start(values)[0])

    @property
    def best_gain(self) -> float:
        """The highest reward a step that any policy can expect in the long run. The time limit plays no part."""
        return float(self.mean_at_start(self.optima.average.gains.values)[0])

    @property
    def by_gain(self) -> bool:
        """Whether gaps and verdicts go by the gain, as nothing keeps the best return finite."""
        return self.limit is None and self.gamma == 1 and bool(np.isinf(self.optimum))

    def score(self, policies: Policies) -> Scores:
        return Scores(*self._in_batches(policies, lambda choices: self.scores_of(self.play(choices), choices)))

    def returns(self, policies: Policies) -> Floats:
        """`score(policies).returns`, without solving for the optimum."""
        return self._in_batches(policies, lambda choices: [self.play(choices).returns])[0]

    def gaps(self, policies: Policies) -> Floats:
        return self.score(policies).gaps

    def gains(self, policies: Policies) -> Floats:
        """The expected reward a step in the long run, with no discount and no time limit."""

        def of(choices: Choices) -> list[Floats]:
            return [self.mean_at_start(self._reached(choices).gains().values)]

        return self._in_batches(policies, of, stepped=False)[0]

    def shortfalls(self, policies: Policies) -> Floats:
        """How much more the best table earns, which is the gap unless a time limit binds.

        It is NaN if no better table was found, but the search was cut short, or rounding could be hiding one.
        """

        def of(choices: Choices) -> list[Floats]:
            played, limit = self.play(choices), self.time_limit
            gaps = self.scores_of(played, choices).gaps
            return [limit.shortfalls(played.returns, self.mean_at_start(played.values.error), gaps) if limit else gaps]

        return self._in_batches(policies, of)[0]

    def values_and_recurrence(self, policies: Policies) -> list[Any]:
        """By policy and state: the value with no time limit, and whether the policy circles there for ever."""

        def of(choices: Choices) -> list[Any]:
            chain = self.mdp.chain(choices)
            return [each.reshape(chain.blocks, -1) for each in (chain.values(self.gamma).values, chain.classes >= 0)]

        return self._in_batches(policies, of, stepped=False)

    def play(self, choices: Choices) -> Played:
        chain = self._reached(choices)
        found = chain.values_within(self.gamma, self.limit, np.tile(self.starts, chain.blocks))
        return Played(chain, found, self.mean_at_start(found.values))

    @np.errstate(invalid="ignore")  # infinities that cancel are NaN
    def scores_of(self, played: Played, choices: Choices) -> Scores:
        chain, values, returns = played
        loops: Any = ((chain.classes >= 0).reshape(chain.blocks, -1) & ~self.mdp.absorbing).any(axis=1)
        if self.time_limit:
            gaps = self.mean_at_start(self.time_limit.gaps(values))
            if self.time_limit.blurs:
                gaps = np.where(gaps > 0, gaps, self._summed_regrets(chain, choices))
        elif self.by_gain:
            best, ours = self.optima.average.gains, Values(*(each.reshape(chain.blocks, -1) for each in chain.gains()))
            short = best.values - ours.values
            gaps = self.mean_at_start(np.where(short <= best.error + ours.error, 0, short))
        else:
            finite = np.isfinite(returns) & np.isfinite(self.optimum)
            gaps = np.where(finite, self._summed_regrets(chain, choices), self.optimum - returns)
        return Scores(returns, gaps, loops)

    @np.errstate(invalid="ignore")
    def mean_at_start(self, values: Floats) -> Floats:
        """For each policy. A matrix product would round differently for each size of batch."""
        weighted = values.reshape(-1, len(self.starts)).compress(self.starts, axis=1)
        return (weighted * self._start[self.starts]).sum(axis=1)

    def _begin(self, start: Floats) -> None:
        self._start, self.starts = start, start > 0
        self.time_limit = None if self.limit is None else TimeLimit(self.optima, self.limit, start, self._shown)

    def _reached(self, choices: Choices) -> Chain:
        chain = self.mdp.chain(choices)
        return chain.stopped(~chain.reached_from(np.tile(self.starts, chain.blocks)))

    def _summed_regrets(self, chain: Chain, choices: Choices) -> Floats:
        """The gap, worked out so that a huge reward which both policies earn plays no part in it."""
        optimum, closed = self.optima.total, chain.classes >= 0
        regret = optimum.regret[choices.ravel()] if isinstance(choices, np.ndarray) else choices @ optimum.regret
        if self.gamma == 1:  # coming to rest forgoes what could still be earned
            worth = np.where(optimum.values > optimum.error, optimum.values, 0)
            chain, regret = chain.stopped(closed), np.where(closed, np.tile(worth, chain.blocks), regret)
        regret = np.where(np.isfinite(regret), regret, 0)  # such steps are never taken, or make the return infinite
        lost = replace(chain, reward=regret, size=regret)
        return self.mean_at_start(lost.values_within(self.gamma, self.limit, np.tile(self.starts, chain.blocks)).values)

    def _in_batches(self, policies: Policies, job: Callable[[Choices], Any], stepped: bool = True) -> list[Any]:
        """A job that is `stepped` goes through the steps of a time limit, if there is one, and solves no equations."""
        mdp, states = self.mdp, self.mdp.states
        if (mdp.deterministic and policies.ndim == 2) or (stepped and self.limit is not None and states <= LARGE):
            at_once = max(1, _ENTRIES_AT_ONCE // policies[0].size)
        else:
            at_once = _ENTRIES_AT_ONCE // states**2 if states <= ALWAYS_DENSE else 1
        parts = [job(mdp.choices_of(policies[first : first + at_once])) for first in range(0, len(policies), at_once)]
        return [np.concatenate(each) for each in zip(*parts, strict=True)]


class OneStepScorer(Scorer):
    """Where every step ends the episode, as in a bandit. A batch may have thousands, and none needs solving."""

    def __init__(self, model: Model, gamma: float, limit: None, shown: int) -> None:
        self._model, self.gamma, self.limit = proxy(model), gamma, limit  # a reference would keep the model alive
        self._paid = np.where(model.legal, (model.probability * model.reward).sum(axis=2), 0)
        self._best = self._paid.max(axis=1, where=model.legal, initial=-np.inf)
        size, regret = (model.probability * np.abs(model.reward)).sum(axis=2), self._best[:, None] - self._paid
        noise = ROUNDING * (size + size.max(axis=1, where=model.legal & (regret == 0), initial=0, keepdims=True))
        self._regret = np.where(model.legal & (regret > noise), regret, 0)
        self.right = model.legal & (self._regret == 0)
        self.has_ties = np.count_nonzero(self.right) > model.states  # which only the planner can tell from near ones
        self._begin(model.start)

    @cached_property
    def mdp(self) -> SparseMDP:  # type: ignore[override]
        return SparseMDP(self._model)

    @cached_property
    def optima(self) -> Optima:  # type: ignore[override]
        return Optima(self.mdp, self.gamma)

    @property
    def optimum(self) -> float:
        return float(self.mean_at_start(self._best)[0])

    def score(self, policies: Policies) -> Scores:
        return Scores(self.returns(policies), self._expected(self._regret, policies), np.zeros(len(policies), bool))

    def returns(self, policies: Policies) -> Floats:
        return self._expected(self._paid, policies)

    def _expected(self, by_action: Floats, policies: Policies) -> Floats:
        if policies.ndim == 2:
            return self.mean_at_start(by_action[np.arange(len(by_action)), policies])
        return self.mean_at_start((policies * by_action).sum(axis=2) / policies.sum(axis=2, dtype=float))


_SCORERS: WeakKeyDictionary[Model, dict[tuple[float, int | None, int], Scorer]] = WeakKeyDictionary()


def scorer_of(world: FiniteWorld) -> Scorer:
    known, terms = _SCORERS.setdefault(world.model, {}), (world.gamma, world.max_episode_steps, world.visible_states)
    if terms not in known:
        one_step = world.max_episode_steps is None and world.model.terminal.all()
        known[terms] = (OneStepScorer if one_step else Scorer)(world.model, *terms)  # type: ignore[arg-type]
    return known[terms]


def best_return(world: FiniteWorld) -> float:
    return scorer_of(world).optimum
