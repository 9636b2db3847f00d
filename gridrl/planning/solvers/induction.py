"""Values under a time limit, and three proven ways round going through every step up to it."""

from __future__ import annotations

import math
from collections.abc import Callable

import numpy as np
import scipy  # which loads sparse on first use
from numpy.typing import NDArray

from gridrl.planning.solvers.elimination import rows_of_entries

Floats = NDArray[np.float64]

SHORT = 256  # steps, which cost less to go through than to prove anything about
_ROUNDING = 2.0**-50
_LEVEL = 2.0**-42  # well inside the error that going step by step is allowed


def backward_induction(backup: Callable[[Floats], Floats], values: Floats, steps: int) -> Floats:
    """`backup` applied `steps` times to `values`, each row of which is a problem of its own.

    A row skips to the end once each of its values changes by a constant amount, as a settled one or a trap's does.
    A Bellman backup is convex, so if it follows a straight line at both ends and in the middle, it does all along.
    """
    final, done, check = values.copy(), np.zeros(len(values), bool), 8
    for step in range(steps):
        before, values = values, backup(values)
        if step < check:
            continue
        check, left = step + 4 + step // 8, steps - step - 1
        slope = values - before
        slope[np.abs(slope) <= _ROUNDING * np.abs(values)] = 0
        straight = ~done
        for ahead in (0, left // 2, left):
            there = values + ahead * slope
            off = np.abs(backup(there) - slope - there)
            straight &= (off <= 2 * _ROUNDING * (np.abs(values) + (ahead + 1) * np.abs(slope))).all(axis=1)
            if not straight.any():
                break
        final[straight] = there[straight]
        if (done := done | straight).all():
            break
    return np.where(done[:, None], final, values)


def until_level(backup: Callable[[Floats], Floats], values: Floats, gamma: float, steps: int) -> tuple[Floats, int]:
    """For a world that never ends: the values after as many of the `steps` as it made, and how many are left.

    Each step's changes lie between the last one's least and greatest, discounted (MacQueen 1966). So once all the
    values change alike, the rest is a geometric series. It gives up after `SHORT` steps.
    """
    for left in range(steps - 1, max(steps - SHORT, 0) - 1, -1):
        before, values = values, backup(values)
        if left % 4 == 0:
            change = values - before
            series = left if gamma == 1 else gamma and -math.expm1(left * math.log(gamma)) * gamma / (1 - gamma)
            final = values + series * change.mean()
            if series * (np.ptp(change) + _ROUNDING * np.abs(values).max()) <= _LEVEL * np.abs(final).min():
                return final, 0
    return values, max(steps - SHORT, 0)


@np.errstate(over="ignore", divide="ignore")
def never_binds(moves: scipy.sparse.csr_array, q: Floats, values: Floats, steps: int, tolerance: float) -> bool:
    """Whether cutting episodes off after `steps` provably moves none of the optimal `values` by over `tolerance`.

    `moves` and `q` have a row for each action. A policy gains at most the largest value by outlasting the limit, less
    the regret that it piles up on the way. For any rate, exp(-rate * (regret so far + value here)) shrinks by the
    factor `decay` a step or more, on average and whatever the policy, so outlasting is either rare or ruinous.
    """
    largest, rows = np.abs(values).max(), rows_of_entries(moves)
    if not math.isfinite(largest):
        return False
    surprise = q[rows] - values[moves.indices]
    for rate in 2.0 ** np.arange(7, 20, 3) / steps:
        decay = np.bincount(rows, moves.data * np.exp(rate * surprise), minlength=1).max()
        if np.log(largest) + rate * (largest + np.ptp(values)) + steps * np.log(decay) <= np.log(tolerance):
            return True
        if decay >= 1:
            break  # and so it is at every higher rate
    return False
