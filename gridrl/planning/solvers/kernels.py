"""The planner's kernels. Only large worlds compile the first, and only a search for the best table the second."""

import numpy as np
from numpy.typing import NDArray

from gridrl.compile.jit import i64, index, inlined, kernel

Floats = NDArray[np.float64]
Indices = NDArray[np.int32]

_REAL_IMPROVEMENT = 2.0**-46  # just above rounding error, so that tied actions don't take turns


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
    changed = 0
    for position in range(states[0], states[1], states[2]):
        state = index(position)
        current, kept, best, best_row = chosen[state], 0.0, -np.inf, 0
        for row in range(first[state], first[state + index(1)]):
            value = _backed_up(moves, reward, values, row)
            kept = value if row == current else kept
            best_row = row if value > best else best_row
            best = value if value > best else best
        if best > kept + _REAL_IMPROVEMENT * (abs(kept) + abs(reward[index(current)])):
            kept, chosen[state] = best, best_row
            changed += 1
        values[state] = kept
    return changed


@kernel
def play_within(
    first: Indices,
    action: Indices,
    moves: tuple[Indices, Indices, Floats],
    reward: Floats,
    size: Floats,
    start: Floats,
    scratch: tuple[Floats, Floats, Floats],
    preferred: Indices,
    table: Indices,
    loss: Floats,
) -> tuple[float, float, float]:
    """Bound the tables that agree with `table`, in which -1 is any action; then complete it, and play it.

    A free state takes the action that is best when it is first reached, and of tied ones the `preferred`. `loss` gains
    each action's regret at every visit. `scratch` has room for the values with 0, 1, ... steps left, which begin as
    zeros, and for the discounted chances of being in each state at one step and at the next.
    Returns the bound from `start`, what the table earns, and the same with every reward counted as positive.
    """
    begins, successor, weight = moves
    (values, here, ahead), states, shown = scratch, len(start), len(table)
    settled, changed = 0, True  # once the values stop changing, those with more steps left are the same
    while changed and settled < len(values) - 1:
        settled, changed = settled + 1, False
        for state in range(states):
            fixed, best = table[state % shown], -np.inf
            for row in range(first[state], first[state + 1]):
                if fixed < 0 or action[index(row)] == fixed:
                    best = max(best, _backed_up(moves, reward, values[settled - 1], row))
            values[settled, state], changed = best, changed | (best != values[settled - 1, state])
    bound = earned = earned_size = 0.0
    for state in range(states):
        ahead[state] = start[state]
        bound += start[state] * values[settled, state]
    for left in range(len(values) - 1, 0, -1):
        now, later, playing = values[min(left, settled)], values[min(left - 1, settled)], False
        for state in range(states):
            here[state], ahead[state], playing = ahead[state], 0.0, playing | (ahead[state] != 0)
        if not playing:
            break
        for state in range(states):
            share = here[state]
            if share == 0:
                continue
            seen, taken, least = state % shown, i64(first[state]), np.inf
            for row in range(first[state], first[state + 1]):
                regret = now[state] - _backed_up(moves, reward, later, row)
                own = action[index(row)]
                loss[seen, own] += share * regret
                is_best = (regret < least) | ((regret == least) & (own == preferred[seen]))
                if (own == table[seen]) | ((table[seen] < 0) & is_best):
                    taken, least = row, regret
            table[seen] = action[taken]
            earned, earned_size = earned + share * reward[taken], earned_size + share * size[taken]
            for entry in range(begins[taken], begins[taken + 1]):
                ahead[index(successor[index(entry)])] += share * weight[index(entry)]
    return bound, earned, earned_size


@inlined
def _backed_up(moves: tuple[Indices, Indices, Floats], reward: Floats, values: Floats, row: int) -> float:
    begins, successor, weight = moves
    value = reward[index(row)]
    for entry in range(begins[index(row)], begins[index(row + 1)]):
        value += weight[index(entry)] * values[index(successor[index(entry)])]
    return value
