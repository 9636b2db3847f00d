"""Solving `values = rewards + moves @ values` for a large chain by sweeps, with a proven bound on each error."""

from __future__ import annotations

import math

import numpy as np
import scipy  # which loads sparse on first use
from numpy.typing import NDArray

from gridrl.planning.solvers.elimination import rows_of_entries, without_diagonal
from gridrl.planning.solvers.kernels import sweep

Floats = NDArray[np.float64]

_ROUNDING = 2.0**-49  # of one backup, relative to the sizes of its terms
_UNDERFLOW = 2.0**-960
_LOOSEST_BOUND = 1e-9  # relative to the largest value
_SWEEPS_A_ROUND, _GOOD_PROGRESS = 16, 0.1
_SHORTEST_STRIDE = 128  # states; with fewer, calling the kernel would take much of the time


def relax(
    moves: scipy.sparse.csr_array, leak: Floats, reward: Floats, size: Floats, guess: Floats | None
) -> tuple[Floats, Floats] | None:
    """The values and their errors' bounds, or None if episodes are too long for sweeps to settle.

    `leak` is what each row of `moves` lacks of 1. `size` is `reward` with every outcome counted as positive.
    """
    moves = without_diagonal(moves)
    leaving = leak + moves.sum(axis=1)
    moves.data /= leaving.repeat(np.diff(moves.indptr))
    order = _downstream_first(moves, leak / leaving)
    system = _System(renumbered(moves, order, order))
    values = np.zeros(len(leak)) if guess is None else guess[order]
    slack = system.settle(
        values, (reward / leaving)[order], _ROUNDING * (size / leaving)[order] + _UNDERFLOW, _ROUNDING
    )
    if slack is None:
        return None
    # Each equation is off by at most 2 * slack, rounding included. Any `error` with error >= 2 * slack + moves @ error
    # therefore bounds the values' errors, and solving for 4 * slack to within 2 * slack gives one.
    error = np.zeros(len(leak))
    if system.settle(error, 4 * slack, 2 * slack, 0) is None or error.max() > _LOOSEST_BOUND * slack.max() / _ROUNDING:
        return None
    return values[positions_in(order)], error[positions_in(order)]


def positions_in(order: NDArray[np.integer]) -> NDArray[np.int32]:
    positions = np.empty(len(order), np.int32)
    positions[order] = np.arange(len(order))
    return positions


def renumbered(
    moves: scipy.sparse.csr_array, rows: NDArray[np.integer], states: NDArray[np.integer]
) -> scipy.sparse.csr_array:
    """With its rows and states in the order of a sweep, which then reads memory from end to end."""
    moves = moves[rows]
    return scipy.sparse.csr_array(
        (moves.data, positions_in(states)[moves.indices], moves.indptr.astype(np.int32)), moves.shape
    )


def windows(against: NDArray[np.integer], states: int) -> list[tuple[int, int, int]]:
    """Ranges that slide along the states, and cover each one `_SWEEPS_A_ROUND` times. None, if they would be too wide.

    `against` is how far each move goes against the order. A whole sweep passes news over only one such move, so on a
    slippery floor it takes as many sweeps as a route has slips. A window settles the slips within it as it goes.
    """
    stride = max(_SHORTEST_STRIDE, int(np.maximum(against, 0).sum() / max(1, np.count_nonzero(against > 0))))
    width = _SWEEPS_A_ROUND * stride
    if 2 * width > states:
        return []
    return [(max(0, end - width), min(end, states), 1) for end in range(stride, states + width, stride)]


def _downstream_first(moves: scipy.sparse.csr_array, leak: Floats) -> NDArray[np.intp]:
    """News travels furthest in a sweep if each state comes after the one that it most likely moves to."""
    # Relative to each state's likeliest move, so that neighbours stay near each other, even along a wall.
    counts = np.diff(moves.indptr)
    likeliest = np.maximum.reduceat(moves.data, moves.indptr[:-1][counts > 0]).repeat(counts[counts > 0])
    unlikeliness = scipy.sparse.csr_array(
        (1e-3 + np.log(likeliest / moves.data), moves.indices, moves.indptr), moves.shape
    )
    ends = np.flatnonzero(leak > 2 * leak.min())
    return np.argsort(scipy.sparse.csgraph.dijkstra(unlikeliness.T, indices=ends, min_only=True), kind="stable")


class _System:
    def __init__(self, moves: scipy.sparse.csr_array) -> None:
        self._moves = moves
        self._rows = np.arange(moves.shape[0] + 1, dtype=np.int32)  # each state has one option, its own row
        self._next_try = 0  # the round: Krylov steps fail while news is still crossing the world, so they back off
        self._whole = 0, moves.shape[0], 1
        self._windows = windows(moves.indices - rows_of_entries(moves), moves.shape[0])

    def settle(self, values: Floats, reward: Floats, absolute: Floats, relative: float) -> Floats | None:
        """Sweep `values` until every equation holds to within its own slack, and return those."""
        worst = math.inf
        for round_ in range(16 + math.isqrt(len(values)) // 4):
            residual = np.abs(reward + self._moves @ values - values)
            slack = absolute + relative * (self._moves @ np.abs(values))
            if (residual <= slack).all():
                return slack
            before, worst = worst, residual.max(where=residual > slack, initial=0)
            if worst > _GOOD_PROGRESS * before and round_ >= self._next_try and not self._krylov_step(values, reward):
                self._next_try = 4 * round_
            # Whole sweeps take turns with the windows, for the moves that go beyond one.
            for states in self._windows if self._windows and round_ % 2 == 0 else [self._whole] * _SWEEPS_A_ROUND:
                self._sweep(values, reward, states)
        return None

    def _sweep(self, values: Floats, reward: Floats, states: tuple[int, int, int] | None = None) -> Floats:
        moves = self._moves.indptr, self._moves.indices, self._moves.data
        sweep(states or self._whole, self._rows, moves, reward, values, self._rows)
        return values

    def _krylov_step(self, values: Floats, reward: Floats) -> bool:
        """A sweep is linear, so a Krylov method can skip ahead if a few slow modes hold it back. True if it did."""
        nothing, change = np.zeros(len(values)), self._sweep(values.copy(), reward) - values
        if not (scale := np.abs(change).max()):
            return False
        effect = scipy.sparse.linalg.LinearOperator(
            self._moves.shape, lambda step: step - self._sweep(step.copy(), nothing), dtype=float
        )
        step, _ = scipy.sparse.linalg.bicgstab(effect, change / scale, rtol=1e-8, maxiter=_SWEEPS_A_ROUND)
        if helps := bool(np.abs(change / scale - effect @ step).max() < _GOOD_PROGRESS):
            values += scale * step
        return helps
