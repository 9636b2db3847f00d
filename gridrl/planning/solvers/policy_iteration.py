"""Optimal values by policy iteration. In a large world, sweeps of value iteration hurry it along."""

from __future__ import annotations

import itertools
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import scipy  # which loads sparse on first use
from numpy.typing import NDArray

from gridrl.planning.solvers.chain import LARGE, Floats, Mask, Values
from gridrl.planning.solvers.elimination import for_products, rows_of_entries
from gridrl.planning.solvers.kernels import sweep
from gridrl.planning.solvers.relaxation import positions_in, renumbered, windows
from gridrl.planning.solvers.sparse_mdp import ROUNDING, Rows, SparseMDP

POSITIVE_CYCLE = "with gamma=1, a cycle pays more with every lap; use a gamma below 1"
TOO_LONG = "episodes can last too long for float64 to count their steps"
MOST_ITERATIONS = 100_000

_BLURRED = 2.0**-10  # rounding error that is this share of a reward could be hiding a real difference
_PLAIN_ITERATIONS, _MOST_SWEEPS = 24, 1000
_WARM_ROUNDS, _WARM_SWEEPS = 12, 6
_QUIET_PASSES = 3  # they cost less than evaluating a policy that the next one would have changed
_NO_GAINS = Values(np.zeros(0), np.zeros(0))


@dataclass(frozen=True, eq=False)
class Optimum:
    """By state, or by row of the MDP. If there is a `failure`, nothing else means anything.

    Attributes:
        values: -inf where no policy is sure to end or come to rest, and inf where a cycle that pays can be reached.
        error: a bound on each finite value's.
        policy: an optimal row for each state, which leaves a zero-reward cycle wherever more can be earned.
        regret: how far each row's `q` is below the best; 0 if it is within `noise`, the bound on that figure's error.
        gains: the best reward a step in the long run, where that is what was optimised.
    """

    mdp: SparseMDP
    gamma: float
    values: Floats
    error: Floats
    policy: Rows
    q: Floats
    regret: Floats
    noise: Floats
    gains: Values = _NO_GAINS
    failure: str = ""

    @cached_property
    def unbounded(self) -> bool:
        return bool(np.isposinf(self.values[self.mdp.start > 0]).any())

    @cached_property
    def start_value(self) -> float:
        starts = self.mdp.start > 0
        return np.inf if self.unbounded else float(self.mdp.start[starts] @ self.values[starts])

    @cached_property
    def unsure(self) -> Mask:
        """The states with actions that tie only as far as float64 can tell: its error could hide a reward ahead."""
        mdp, tied = self.mdp, self.regret == 0
        doubt = mdp.highest(np.where(tied, self.noise, 0))
        if not doubt.any():
            return doubt > 0
        fading = 1.0 if self.gamma in (0, 1) else self.gamma ** np.maximum(mdp.steps_to_end(tied), 0)
        finest = -mdp.highest(np.where(tied, -mdp.smallest_reward, -np.inf))
        with np.errstate(invalid="ignore"):  # no reward ahead, however faded, is nothing to hide
            if not (doubt > _BLURRED * fading * finest.min()).any():
                return np.zeros(mdp.states, bool)
            return doubt > _BLURRED * fading * (_least_ahead(mdp.graph(tied), finest) if self.gamma else finest)


def optimise(mdp: SparseMDP, gamma: float, max_iterations: int = MOST_ITERATIONS) -> Optimum:
    start = _warm_start(mdp, gamma) if gamma < 1 and not mdp.ending[:-1].any() else _first_policy(mdp, gamma)
    policy, allowed, paying = start.policy, start.allowed, np.zeros(mdp.states, bool)
    guess, last, sweeper, hurry = start.guess, None, None, mdp.states > LARGE
    for iteration in range(max_iterations):
        found = mdp.chain(policy).values(gamma, guess)
        if np.isposinf(found.values).any():
            paying |= mdp.steps_to(np.isposinf(found.values), mdp.legal) >= 0
            policy, allowed = np.where(paying, np.int32(mdp.stop), policy), allowed & ~paying[mdp.state]
            last = None
            continue
        # Only rounding can make a change for the worse. After sweeps, go back and on without them; otherwise stop.
        worse = last is not None and not (found.values >= last[1].values - last[1].error - found.error).all()
        if last is not None and worse:
            policy, found = last
        if not np.isfinite(found.values).all():
            return failed(mdp, gamma, TOO_LONG)
        q, advantage, noise = advantages(mdp, gamma, policy, found, allowed)
        if not (advantage > noise).any() or (worse and not hurry):
            values = np.select([paying, start.improper], [np.inf, -np.inf], found.values)
            finite = allowed & mdp.by_row(np.isfinite(values))
            q, regret = (
                np.where(finite, q, -np.inf),
                np.where(finite, np.where(advantage < -noise, -advantage, 0), np.inf),
            )
            policy = np.where(policy == mdp.stop, start.idle, policy)
            return Optimum(mdp, gamma, values, found.error, policy, q, regret, noise)
        last, guess, hurry = (policy, found), found.values.copy(), hurry and not worse
        policy = mdp.improved(policy, advantage, noise)
        if hurry and (iteration >= _PLAIN_ITERATIONS or not mdp.deterministic or mdp.states > 16 * LARGE):
            sweeper = sweeper or _Sweeper(mdp, gamma, start.hops)
            sweeper.improve(np.where(allowed | ~mdp.legal, mdp.reward, -np.inf), guess, policy)
    return failed(mdp, gamma, f"the policy was still improving after {max_iterations:,} iterations")


class _Start(NamedTuple):
    policy: Rows
    allowed: Mask  # by row
    improper: Mask
    idle: Rows  # what a state that stops really does
    hops: NDArray[np.int32]
    guess: Floats | None = None


def _warm_start(mdp: SparseMDP, gamma: float) -> _Start:
    """With no end to head for, a few rounds of modified policy iteration (Puterman and Shin 1978) come near."""
    values, policy = np.zeros(mdp.states), mdp.best(mdp.reward)
    for _ in range(_WARM_ROUNDS):
        moves, reward = for_products(mdp.moves[policy]), mdp.reward[policy]
        for _ in range(_WARM_SWEEPS):
            values = reward + moves @ (gamma * values)
        policy, before = mdp.best(mdp.backed_up(gamma, values)), policy
        if np.array_equal(policy, before):
            break
    return _Start(policy, mdp.legal, np.zeros(mdp.states, bool), policy, np.zeros(mdp.states, np.int32), values)


def _first_policy(mdp: SparseMDP, gamma: float) -> _Start:
    """Without a discount, only a policy that ends or comes to rest on rewards of zero has finite values.

    Starting from one, strict improvement leaves that kind only by finding a cycle that pays. The improper states, which
    have no such policy, are let stop for free, so that any paying cycle among them is found in the same way.
    """
    idling = mdp.end_components((mdp.reward == 0) & (gamma == 1))
    resting = mdp.any_of(idling)
    safe, hops = mdp.sure_to_end(resting) if gamma == 1 else (mdp.legal, mdp.steps_to_end(mdp.legal))
    improper = (hops < 0) & (gamma == 1)
    hopeful = mdp.by_row(improper) & mdp.legal
    allowed = safe & ~hopeful | hopeful & (mdp.reward[hopeful] > 0).any()

    ahead, moves = np.where(hops < 0, mdp.states, hops).astype(np.int32), mdp.moves
    here = ahead.repeat(np.diff(moves.indptr[mdp.first]))
    nearer = mdp.ending > 0
    nearer[rows_of_entries(moves)[ahead.take(moves.indices) < here]] = True
    policy = mdp.best(np.where(safe & nearer, -(moves @ (ahead + 1.0)), -np.inf))
    policy[resting | improper] = mdp.stop
    idle = mdp.best(idling.astype(float)) if resting.any() else mdp.first[:-1]
    return _Start(policy, allowed, improper, idle, ahead)


def advantages(
    mdp: SparseMDP, gamma: float, policy: Rows, found: Values, allowed: Mask, paid: bool = True
) -> tuple[Floats, Floats, Floats]:
    """By row: its value, how far that is above the policy's own row's, and a bound on the error in that.

    Unless `paid`, the rows' own rewards are left out.
    """
    moves, reward, size = mdp.moves, mdp.reward * paid, mdp.size * paid
    q, noise = reward + gamma * (moves @ found.values), ROUNDING * size + gamma * (moves @ found.error)
    advantage = q - mdp.by_row(q[policy])
    noise += mdp.by_row(noise[policy])
    advantage[~allowed], noise[policy] = -np.inf, 0
    # Where two rows lead to the same state with the same chance, its value cancels, however huge it is.
    close = np.flatnonzero((np.abs(advantage) <= noise) & (noise > 0))
    if close.size and (close := close[noise[close] > _BLURRED**2 * mdp.smallest_reward.min()]).size:
        own = policy[mdp.state[close]]
        apart = moves[close] - moves[own]
        advantage[close] = reward[close] - reward[own] + gamma * (apart @ found.values)
        noise[close] = ROUNDING * (size[close] + size[own]) * ((reward[close] != reward[own]) | (not mdp.deterministic))
        noise[close] += gamma * ((moves[close] + moves[own]).multiply(apart != 0) @ found.error)
    return q, advantage, noise


class _Sweeper:
    """Value iteration, over the states in order of their `hops` from an end."""

    def __init__(self, mdp: SparseMDP, gamma: float, hops: NDArray[np.int32]) -> None:
        self._order = order = np.argsort(hops, kind="stable")
        counts, states = np.diff(mdp.first)[order], mdp.states
        self._first = first = np.append(0, counts.cumsum()).astype(np.int32)
        self._rows = np.arange(mdp.stop + 1, dtype=np.int32)
        self._rows[:-1] += (mdp.first[order] - first[:-1]).repeat(counts)
        self._positions, moves = positions_in(self._rows), renumbered(mdp.moves, self._rows, order)
        self._moves = moves.indptr, moves.indices, gamma * moves.data
        owners = np.arange(states, dtype=np.int32).repeat(np.diff(moves.indptr[first]))
        # Some sweeps go backwards, for news that comes from elsewhere than the nearest end.
        forwards, backwards = [(0, states, 1)], [(states - 1, -1, -1)]
        self._passes = forwards, windows(moves.indices - owners, states) or forwards, forwards, backwards

    def improve(self, reward: Floats, values: Floats, policy: Rows) -> None:
        """In place, until the choices stop changing. Policy iteration checks the result."""
        reward, known, chosen = reward[self._rows], values[self._order], self._positions[policy[self._order]]
        quiet = 0
        for ranges in itertools.islice(itertools.cycle(self._passes), _MOST_SWEEPS):
            changed = sum(sweep(states, self._first, self._moves, reward, known, chosen) for states in ranges)
            if (quiet := 0 if changed else quiet + 1) == _QUIET_PASSES:
                break
        values[self._order], policy[self._order] = known, self._rows[chosen]


def _least_ahead(graph: scipy.sparse.csr_array, amounts: Floats) -> Floats:
    """By state, the least of `amounts` over the states that it can reach, itself included."""
    count, (levels, rank) = len(amounts), np.unique(amounts, return_inverse=True)
    # The distance from one extra node, whose edge to a state is as long as its rank. The other edges add up to under 1.
    backwards = scipy.sparse.hstack([graph.T.astype(bool) / (2 * count), scipy.sparse.csr_array((count, 1))])
    edges = scipy.sparse.vstack([backwards, scipy.sparse.csr_array(np.append(rank + 1.0, 0)[None])], format="csr")
    return levels[scipy.sparse.csgraph.dijkstra(edges, indices=count)[:count].astype(int) - 1]


def failed(mdp: SparseMDP, gamma: float, reason: str) -> Optimum:
    by_state, by_row = np.full(mdp.states, np.nan), np.full(mdp.stop + 1, np.nan)
    return Optimum(
        mdp, gamma, by_state, by_state, mdp.first[:-1], by_row, by_row, by_row, Values(by_state, by_state), reason
    )
