"""Chains that never end and soon forget where they began.

Value iteration converges only at the rate of the discount. But the differences between values settle as fast as the
chain mixes, and the part that all states share then has a closed form (MacQueen 1966).
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
import scipy  # which loads sparse on first use
from numpy.typing import NDArray

from gridrl.planning.solvers.elimination import for_products

Floats = NDArray[np.float64]

_ROUNDING = 2.0**-49  # of one backup, relative to the sizes of its terms
_LOOSEST_BOUND = 2.0**-43  # relative to the shared part
_SWEEPS_A_ROUND, _GOOD_PROGRESS = 8, 0.25
_MOST_SWEEPS = 256
_LEAST_HOMELINESS = 0.5  # the chance of being at home, over an average state's


class Relative(NamedTuple):
    """A state is worth its relative value, and `shared` more at every step, to within `error` a step."""

    values: Floats
    shared: float
    error: float


def relative_value_iteration(
    moves: scipy.sparse.csr_array, reward: Floats, size: Floats, guess: Floats | None = None
) -> Relative | None:
    """None if the chain mixes slowly, or the error would be large. Every row of `moves` sums to the discount."""
    relative, spread = np.zeros(len(reward)) if guess is None else guess, np.inf
    onward = for_products(moves)
    while True:
        relative = relative - relative.mean()
        change = reward + onward @ relative - relative
        low, high, slack = change.min(), change.max(), _ROUNDING * (size.max() + np.abs(relative).max())
        if high - low <= slack:
            break
        if not high - low < _GOOD_PROGRESS * spread:
            return None
        spread, paid = high - low, reward - (low + high) / 2
        for _ in range(_SWEEPS_A_ROUND):
            relative = paid + onward @ relative
    shared, error = (low + high) / 2, 2 * slack  # the truth is from `low` to `high`, give or take rounding
    return Relative(relative, shared, error) if error < _LOOSEST_BOUND * abs(shared) else None


def centred(moves: scipy.sparse.csr_array, relative: Relative) -> tuple[Floats, float] | None:
    """An undiscounted chain's relative values less their long-run mean, and a bound on each one's error.

    If every state is at one home after k steps with a chance of at least p, it gets there in k / p steps on average,
    and the errors of so many steps are all that can add up (Doeblin). None if the chain isn't soon shown to have one.
    """
    ahead, at_home = relative.values, np.zeros(len(relative.values))
    at_home[(moves.T @ (moves.T @ np.ones(len(at_home)))).argmax()] = 1
    for steps in range(_SWEEPS_A_ROUND, _MOST_SWEEPS, _SWEEPS_A_ROUND):
        for _ in range(_SWEEPS_A_ROUND):
            ahead, at_home = moves @ ahead, moves @ at_home
        if at_home.min() * len(at_home) < _LEAST_HOMELINESS:
            continue
        # The long-run mean of the values lies among their expectations after any number of steps.
        if np.ptp(ahead) <= (error := 4 * relative.error * steps / at_home.min()) / len(ahead):
            return relative.values - ahead.mean(), 2 * error
    return None
