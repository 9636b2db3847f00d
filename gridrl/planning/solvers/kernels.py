"""The planner's one kernel. Only large worlds compile it."""

import numpy as np
from numpy.typing import NDArray

from gridrl.compile.jit import index, kernel

Floats = NDArray[np.float64]
Indices = NDArray[np.int32]

_REAL_GAIN = 2.0**-46  # just above rounding error, so that tied actions don't take turns


@kernel
def sweep(
    states: tuple[int, int, int],
    first: Indices,
    moves: tuple[Indices, Indices, Floats],
    reward: Floats,
    values: Floats,
    chosen: Indices,
) -> int:
    """One Gauss-Seidel pass of value iteration over `range(*states)`. Returns how many changed their choice.

    A state's options are the rows `first[state]` to `first[state + 1]` of `reward` and of `moves`, a CSR matrix of
    discounted chances. If its `chosen` row is none of those, it stands for stopping, which is worth 0.
    """
    begins, successor, weight = moves
    changed = 0
    for position in range(states[0], states[1], states[2]):
        state = index(position)
        current, kept, best, best_row = chosen[state], 0.0, -np.inf, 0
        for row in range(first[state], first[state + index(1)]):
            value = reward[index(row)]
            for entry in range(begins[index(row)], begins[index(row + 1)]):
                value += weight[index(entry)] * values[index(successor[index(entry)])]
            kept = value if row == current else kept
            best_row = row if value > best else best_row
            best = value if value > best else best
        if best > kept + _REAL_GAIN * (abs(kept) + abs(reward[index(current)])):
            kept, chosen[state] = best, best_row
            changed += 1
        values[state] = kept
    return changed
