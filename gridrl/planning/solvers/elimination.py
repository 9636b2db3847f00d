"""Solving `values = rewards + moves @ values` directly, by eliminating states.

A general solver works out `1 - moves`, and so loses a chance of ending that is small, and spreads the rounding error
of huge values to small ones. Here each state's chance of leaving is a sum of chances (Grassmann, Taksar and Heyman
1985). Nothing is subtracted, so a value is right to a few roundings of the rewards that it adds up, and to no others.
"""

from __future__ import annotations

import math

import numpy as np
import scipy  # which loads sparse on first use
from numpy.typing import NDArray

from gridrl.checks import fits_in_memory

Floats = NDArray[np.float64]

ALWAYS_DENSE = 128  # states
_DENSE_SHARE = 0.5  # of the entries, above which a dense matrix is also about as small
_DENSE_SPEED_UP = 200  # for each entry, of a dense matrix product over a sparse round


def eliminate(moves: scipy.sparse.csr_array, leak: Floats, rewards: Floats, blocks: int = 1) -> Floats:
    """`leak` is what each row of `moves` lacks of 1, and `rewards` has a column for each system to solve.

    Several `blocks` are separate chains of one small size. Each one's answer doesn't depend on the others.
    """
    rounds = []
    while blocks == 1 and len(leak) > ALWAYS_DENSE:
        moves = without_diagonal(moves)
        gone = _independent(moves)
        if _DENSE_SPEED_UP * moves.nnz > gone.sum() * len(leak) ** 2:
            break  # this round would cost more than it saves
        fits_in_memory("solving this world exactly", 64 * moves.nnz, "use fewer states, or a lower gamma")
        out, staying = moves[gone][:, ~gone], moves[~gone]
        leaving = leak[gone] + out.sum(axis=1)
        out, paid, into = (
            scipy.sparse.diags_array(1 / leaving) @ out,
            rewards[gone] / leaving[:, None],
            staying[:, gone],
        )
        rounds.append((gone, out, paid))
        moves = staying[:, ~gone] + into @ out
        leak, rewards = leak[~gone] + into @ (leak[gone] / leaving), rewards[~gone] + into @ paid
    values = _solve_dense(moves, leak, rewards, blocks) if len(leak) else rewards
    for gone, out, paid in reversed(rounds):
        kept, values = values, np.empty((len(gone), values.shape[1]))
        values[~gone], values[gone] = kept, paid + out @ kept
    return values


def without_diagonal(moves: scipy.sparse.csr_array) -> scipy.sparse.csr_array:
    moves = moves.copy()
    moves.data[moves.indices == rows_of_entries(moves)] = 0
    moves.eliminate_zeros()
    return moves


def for_products(moves: scipy.sparse.csr_array) -> scipy.sparse.csr_array | Floats:
    """Whichever form is quicker to multiply by, again and again."""
    return moves.toarray() if _DENSE_SHARE * math.prod(moves.shape) < moves.nnz else moves


def rows_of_entries(matrix: scipy.sparse.csr_array) -> NDArray[np.int32]:
    return np.arange(matrix.shape[0], dtype=np.int32).repeat(np.diff(matrix.indptr))


def _independent(moves: scipy.sparse.csr_array) -> NDArray[np.bool_]:
    """States with no move between them, each of which adds fewer new moves than its neighbours would."""
    count, tails, heads = moves.shape[0], rows_of_entries(moves), moves.indices
    fill = np.diff(moves.indptr) * np.bincount(heads, minlength=count)
    rank = fill + np.random.default_rng(count).random(count)  # ties in order would leave one state of a corridor
    chosen = np.ones(count, bool)
    chosen[np.where(rank[tails] > rank[heads], tails, heads)] = False
    return chosen


def _solve_dense(moves: scipy.sparse.csr_array, leak: Floats, rewards: Floats, blocks: int) -> Floats:
    size = len(leak) // blocks
    fits_in_memory("solving this world exactly", 32 * len(leak) * size, "use fewer states, or a lower gamma")
    dense = np.zeros((len(leak), size))
    dense[rows_of_entries(moves), moves.indices % size] = moves.data
    visits = _visits(dense.reshape(blocks, size, size), leak.reshape(blocks, size, 1))
    return (visits @ rewards.reshape(blocks, size, -1)).reshape(rewards.shape)


def _visits(moves: Floats, leak: Floats) -> Floats:
    """The inverse of `1 - moves` for a stack of matrices, by halves. The diagonal is implied by the rest."""
    if moves.shape[1] == 1:
        return 1 / leak
    early, late = slice(moves.shape[1] // 2), slice(moves.shape[1] // 2, None)
    within = _visits(moves[:, early, early], leak[:, early] + moves[:, early, late].sum(axis=2, keepdims=True))
    exits, entries = within @ moves[:, early, late], moves[:, late, early] @ within
    rest = _visits(moves[:, late, late] + moves[:, late, early] @ exits, leak[:, late] + entries @ leak[:, early])
    visits = np.empty(moves.shape)
    visits[:, late, late], visits[:, early, late], visits[:, late, early] = rest, exits @ rest, rest @ entries
    visits[:, early, early] = within + visits[:, early, late] @ entries
    return visits
