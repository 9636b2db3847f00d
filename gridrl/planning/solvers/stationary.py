"""The best table under a time limit, by branch and bound.

A policy that knows the time left is found by backward induction. A table doesn't know it, and finding the best one is
NP-hard (Mundhenk, Goldsmith, Lusena and Allender 2000). So the search fixes the action of one state after another,
and bounds what the other states can add by letting them know the time. It gives up after about a second.
"""

import heapq
import itertools
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gridrl.planning.solvers.chain import STEPPED, Floats
from gridrl.planning.solvers.kernels import play_within
from gridrl.planning.solvers.sparse_mdp import SparseMDP

Actions = NDArray[np.int32]

_MOST_WORK, _WORK_OF_A_CALL = 2**29, 2**14  # in outcomes backed up
_MOST_VALUES = 2**25  # one for each state and step
_LEAST_SHARE_OF_WORK = 2.0**-7
_FREE = -1


class _Trial(NamedTuple):
    """A table that keeps to some fixed actions."""

    bound: float  # on the return of any policy that keeps to them
    earned: float
    error: float
    table: Actions
    loss: Floats  # by state and action: its regret against the bound, summed over the table's visits


class _Search:
    def __init__(self, mdp: SparseMDP, gamma: float, steps: int, start: Floats) -> None:
        moves = mdp.moves.indptr.astype(np.int32), mdp.moves.indices.astype(np.int32), gamma * mdp.moves.data
        self._problem = mdp.first, mdp.action, moves, mdp.reward, mdp.size, start.copy()
        self._scratch = np.zeros((steps + 1, mdp.states)), np.empty(mdp.states), np.empty(mdp.states)
        self._actions, self.calls = mdp.actions, 0

    def trial(self, fixed: Actions, otherwise: Actions) -> _Trial:
        self.calls -= 1
        table, loss = fixed.copy(), np.zeros((len(fixed), self._actions))
        bound, earned, size = play_within(*self._problem, self._scratch, otherwise, table, loss)
        return _Trial(bound, earned, STEPPED * size, np.where(table == _FREE, otherwise, table), loss)

    def climb(self, table: Actions) -> _Trial:
        """Change the actions that look better to first order, all together or one at a time, while that helps."""
        best = self.trial(table, table)
        while True:
            promise, better = best.loss.min(axis=1), best.loss.argmin(axis=1).astype(np.int32)
            states = np.argsort(promise)[: np.count_nonzero(promise < -best.error)]
            for changed in itertools.chain([states] * (len(states) > 1), states):
                if self.calls <= 0:
                    return best
                table = best.table.copy()
                table[changed] = better[changed]
                if (trial := self.trial(table, table)).earned > best.earned + best.error:
                    best = trial
                    break
            else:
                return best


def best_table(
    mdp: SparseMDP, gamma: float, steps: int, start: Floats, first: Actions, thrifty: bool = False
) -> tuple[Actions, bool]:
    """The table that earns the most from `start`, and whether that is proven. It earns no less than `first`.

    If there are more states than `first` has actions, a state takes the action of `state % len(first)`.
    A `thrifty` search works in proportion to the share of the return that might be gained.
    """
    calls = _MOST_WORK // (2 * steps * (mdp.moves.nnz + mdp.stop) + _WORK_OF_A_CALL)
    if calls < 2 or steps * mdp.states > _MOST_VALUES:
        return first, False
    search, order = _Search(mdp, gamma, steps, start), itertools.count()
    if thrifty:
        given, free = search.trial(first, first), search.trial(np.full_like(first, _FREE), first)
        if (at_stake := free.bound - given.earned) <= given.error + free.error:
            return first, True
        calls = int(calls * np.clip(at_stake / max(abs(free.bound), abs(given.earned)), _LEAST_SHARE_OF_WORK, 1))
        first = free.table if free.earned > given.earned + given.error else first
    search.calls = calls // 2
    best = search.climb(first)
    search.calls += calls // 2
    waiting: list[tuple[float, int, dict[int, int]]] = [(-np.inf, next(order), {})]
    while waiting and -waiting[0][0] > best.earned + best.error:
        if search.calls <= 0:
            return best.table, False
        chosen, fixed = heapq.heappop(waiting)[2], np.full_like(first, _FREE)
        fixed[list(chosen)] = list(chosen.values())
        trial = search.trial(fixed, best.table)
        if trial.earned > best.earned + best.error:
            best = search.climb(trial.table)
        lost = np.where(fixed == _FREE, trial.loss[np.arange(len(first)), trial.table], 0)
        if trial.bound > best.earned + best.error and lost[state := int(lost.argmax())] > 0:
            for action in sorted(
                mdp.action[mdp.first[state] : mdp.first[state + 1]], key=trial.loss[state].__getitem__
            ):
                heapq.heappush(waiting, (-trial.bound, next(order), chosen | {state: action}))
    return best.table, True
