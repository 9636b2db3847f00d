"""Chains that never end and soon forget where they began.

Value iteration converges only at the rate of the discount. But the differences between values settle as fast as the
chain mixes, and the part that all states share then has a closed form (MacQueen 1966).
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

Floats = NDArray[np.float64]

_ROUNDING = 2.0**-49  # of one backup, relative to the sizes of its terms
_LOOSEST_BOUND = 2.0**-43  # relative to the shared part
_SWEEPS_A_ROUND, _GOOD_PROGRESS = 8, 0.25


class Relative(NamedTuple):
    """A state is worth its relative value, and `shared` more at every step, to within `error` a step."""

    values: Floats
    shared: float
    error: float


def relative_value_iteration(
    moves: sparse.csr_array, reward: Floats, size: Floats, guess: Floats | None = None
) -> Relative | None:
    """None if the chain mixes slowly, or the error would be large. Every row of `moves` sums to the discount."""
    relative, spread = np.zeros(len(reward)) if guess is None else guess, np.inf
    while True:
        relative = relative - relative.mean()
        change = reward + moves @ relative - relative
        low, high, slack = change.min(), change.max(), _ROUNDING * (size.max() + np.abs(relative).max())
        if high - low <= slack:
            break
        if not high - low < _GOOD_PROGRESS * spread:
            return None
        spread, paid = high - low, reward - (low + high) / 2
        for _ in range(_SWEEPS_A_ROUND):
            relative = paid + moves @ relative
    shared, error = (low + high) / 2, 2 * slack  # the truth is from `low` to `high`, give or take rounding
    return Relative(relative, shared, error) if error < _LOOSEST_BOUND * abs(shared) else None
