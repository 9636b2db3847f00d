"""Discounted worlds that never end and soon forget where they began.

Value iteration converges only at the rate of the discount. But the differences between values settle as fast as the
chain mixes, and the part that all states share then has a closed form (MacQueen 1966).
"""

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

Floats = NDArray[np.float64]

_ROUNDING = 2.0**-49  # of one backup, relative to the sizes of its terms
_LOOSEST_BOUND = 2.0**-43  # relative to the shared part
_SWEEPS_A_ROUND, _GOOD_PROGRESS = 8, 0.25


def relative_value_iteration(
    moves: sparse.csr_array, gamma: float, reward: Floats, size: Floats, guess: Floats | None
) -> tuple[Floats, Floats] | None:
    """The values and their errors' bounds, or None if the chain mixes slowly or the bound would be loose.

    `moves` is already discounted, and each of its rows sums to `gamma`.
    """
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
    # Each value is above its relative one by between low / (1 - gamma) and high / (1 - gamma), give or take rounding.
    shared, error = (low + high) / 2 / (1 - gamma), 2 * slack / (1 - gamma)
    return (relative + shared, np.full(len(reward), error)) if error < _LOOSEST_BOUND * abs(shared) else None
