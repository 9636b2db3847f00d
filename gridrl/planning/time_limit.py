"""What can be earned within a time limit: by a policy that knows the time left, and by a table, which doesn't."""

from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gridrl.planning.optima import Optima
from gridrl.planning.solvers.chain import STEPPED, Floats, Mask, Values
from gridrl.planning.solvers.induction import SHORT, backward_induction, never_binds
from gridrl.planning.solvers.sparse_mdp import Rows
from gridrl.planning.solvers.stationary import best_table
from gridrl.worlds.finite.model import spread

_HIDES_A_REWARD = 2.0**-10  # as a share of the smallest one
_CLEARLY = 2.0**-20  # as a share of a value


class Rival(NamedTuple):
    """A table, what it earns, a bound on that figure's error, and whether no table can earn more."""

    policy: Rows
    earned: float
    error: float
    proven: bool


class TimeLimit:
    """For episodes that begin as `start` says. A table has `shown` rows, and a higher state plays `state % shown`."""

    def __init__(self, optima: Optima, steps: int, start: Floats, shown: int) -> None:
        self.steps, self._optima, self._start, self._shown = steps, optima, start, shown
        self._mdp, self._gamma, self._starts = optima.mdp, optima.gamma, start > 0

    @cached_property
    def q(self) -> Floats:
        """By row, the most that can be earned with the whole limit ahead. Only reachable states' are right."""
        if self._is_out_of_reach:
            return self._optima.total.q
        ahead = self._induced(self._mdp.legal, 1.0, self.steps - 1)
        return self._mdp.backed_up(self._gamma, ahead)

    @cached_property
    def best(self) -> Values:
        """By state, the highest of `q`."""
        if self._is_out_of_reach:
            return Values(np.where(self._live, self._optima.total.values, 0), self._optima.total.error)
        values = self._mdp.highest(self.q) * self._live
        return Values(values, STEPPED * np.abs(values))

    @cached_property
    def binds(self) -> bool:
        """Whether a policy that is optimal with no limit may fall short within it."""
        if self._is_out_of_reach:
            return False
        total = self._optima.total
        if not np.isfinite(total.values[self._starts]).all():
            return True
        optimal = (total.regret == 0) | self._mdp.by_row(~np.isfinite(total.values))
        worst = self._induced(optimal, -1.0, self.steps)
        return bool(self.gaps(Values(worst, STEPPED * np.abs(worst) + total.error))[self._starts].any())

    @cached_property
    def blurs(self) -> bool:
        """Whether the limit changes no value, and rounding in a huge return could hide a small reward."""
        best, error = (each[self._starts] for each in self.best)
        if not error.max() > self._least_that_matters or self.binds:
            return False
        return bool((np.abs(best - self._optima.total.values[self._starts]) <= 2 * error).all())

    def gaps(self, played: Values) -> Floats:
        """By policy and state, how far `played` is below `best`; 0 if only by rounding."""
        values, error = (each.reshape(-1, self._mdp.states) for each in played)
        gaps = self.best.values - values
        return np.where(gaps > error + self.best.error, gaps, 0).reshape(played.values.shape)

    def may_be_best(self, policies: NDArray[np.integer]) -> Any:
        """A quick test of a stack of tables. Unless the limit binds, the best lose nothing at the first step."""
        if self.binds:
            return np.ones(len(policies), bool)
        starts = np.flatnonzero(self._starts)
        rows, (best, error) = self._mdp.row_of[starts, policies[:, starts]], (each[starts] for each in self.best)
        return (self.q[rows] >= best - error - _CLEARLY * (np.abs(best) + self._mdp.size[rows])).all(axis=1)

    def shortfalls(self, returns: Floats, error: Floats, gaps: Floats) -> Floats:
        """By policy, how much more the best table earns; or NaN if that may be 0, and isn't proven to be."""
        if gaps.any() and self.binds:
            rival = self._plain_rival
            if not (returns + error < rival.earned - rival.error)[gaps > 0].all():
                rival = self.rival
            lead, error = rival.earned - returns, error + rival.error * (gaps > 0)
            gaps = np.select([gaps == 0, lead > error], [0, lead], 0 if rival.proven else np.nan)
        huge_rewards_cancel = (error > self._least_that_matters) & (error > _CLEARLY * np.abs(returns))
        return np.where((gaps == 0) & huge_rewards_cancel, np.nan, gaps)

    @cached_property
    def _plain_rival(self) -> Rival:
        """The better of the optimum with no limit, and the table that acts as if the whole limit were still ahead."""
        first = self._rival(self._optima.standard.policy)
        if first.proven:
            return first
        second = self._rival(np.where(self._live, self._mdp.best(self.q), first.policy))
        return second if second.earned > first.earned + first.error else first

    @cached_property
    def rival(self) -> Rival:
        """The best table that a search finds."""
        if (plain := self._plain_rival).proven:
            return plain
        mdp, first = self._mdp, self._mdp.action[plain.policy[: self._shown]]
        actions, proven = best_table(mdp, self._gamma, self.steps, self._start, first)
        found = self._rival(mdp.rows_of(np.resize(actions, mdp.states)))
        return found._replace(proven=proven or found.proven)

    def _rival(self, policy: Rows) -> Rival:
        policy = self._mdp.rows_of(np.resize(self._mdp.action[policy[: self._shown]], len(policy)))
        chain = self._mdp.chain(policy)
        played = chain.stopped(~chain.reached_from(self._starts)).values_within(self._gamma, self.steps, self._starts)
        earned, error = (float(self._start[self._starts] @ each[self._starts]) for each in played)
        return Rival(policy, earned, error, not self.gaps(played)[self._starts].any())

    def _induced(self, rows: Mask, sign: float, steps: int) -> Floats:
        """The most that `rows` can earn in `steps`, or with a `sign` of -1 the least."""
        barred = np.where(rows, 0, -np.inf)

        def backup(values: Floats) -> Floats:
            q = self._mdp.backed_up(self._gamma, values[0])
            return sign * self._mdp.highest(sign * q + barred)[None] * self._live

        return backward_induction(backup, np.zeros((1, self._mdp.states)), steps)[0]

    @cached_property
    def _least_that_matters(self) -> float:
        sizes = self._mdp.size
        return _HIDES_A_REWARD * sizes.min(initial=np.inf, where=sizes > 0)

    @cached_property
    def _live(self) -> Mask:
        return spread(self._mdp.graph(self._mdp.legal), self._starts) >= 0

    @cached_property
    def _is_out_of_reach(self) -> bool:
        """Whether the limit provably changes no optimal value. That is tested only where it could save time."""
        mdp, steps = self._mdp, self.steps
        if steps <= SHORT or (mdp.states <= SHORT and steps <= SHORT**2):
            return False
        total, rows = self._optima.total, self._live[mdp.state]
        values, tolerance = np.where(self._live, total.values, 0), total.error[self._starts].min()
        return never_binds(mdp.moves[rows], total.q[rows], values, steps, tolerance)
