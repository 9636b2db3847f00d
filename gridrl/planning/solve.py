"""Exact values by policy iteration."""

import warnings
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.sparse.linalg import spsolve

from gridrl.checks import real_number, whole_number
from gridrl.errors import GridrlError
from gridrl.planning import structure
from gridrl.planning.scoring import FOR_EVER, Floats, action_values, deterministic_values
from gridrl.worlds.finite import FiniteWorld
from gridrl.worlds.model import Model

# Relative to the size of the rewards that a value adds up. The first is just above rounding error, so that ties
# don't take turns.
_REAL_GAIN, _TIE = 1e-12, 1e-10
_SOLVER_SPILL = 1e-3  # a linear solver spreads the rounding error of large values to small ones


@dataclass(frozen=True, eq=False)
class Solution:
    """The planner's answer. Time limits play no part in it.

    Attributes:
        values: by state. With γ = 1, -inf where an episode can't be sure to end and never stops costing.
        q: by state and action; -inf for illegal actions.
        optimal: true for every action that is tied for best.
        policy: one optimal action per state. With γ = 1 it never dawdles among tied actions.
        start_value: the mean value over the start distribution.
        converged: if false, `reason` says why, the values are NaN and no action is marked optimal.
    """

    values: NDArray[np.float64]
    q: NDArray[np.float64]
    optimal: NDArray[np.bool_]
    policy: NDArray[np.int64]
    start_value: float
    gamma: float
    converged: bool = True
    reason: str = ""


def solve(world: FiniteWorld, gamma: float | None = None, *, max_iterations: int = 100_000) -> Solution:
    """Exact values and optimal actions under `gamma`, by default the world's. Warns if there are none."""
    if not isinstance(world, FiniteWorld):
        raise GridrlError(f"only a finite world can be solved exactly, and {world!r} is not one")
    gamma = world.gamma if gamma is None else real_number("gamma", gamma, 0, 1)
    solution = solve_model(world.model, gamma, whole_number("max_iterations", max_iterations))
    if not solution.converged:
        warnings.warn(f"the planner did not converge: {solution.reason}", RuntimeWarning, stacklevel=2)
    return solution


def solve_model(model: Model, gamma: float, max_iterations: int = 100_000) -> Solution:
    # Without a discount, only a policy that ends or comes to rest on rewards of zero has finite values.
    # Starting from one, strict improvement leaves that kind only by finding a cycle that pays.
    idling = structure.endless(model, model.legal & (structure.expected_reward(model) == 0) & (gamma == 1))
    resting = idling.any(axis=1)
    safe, hops = structure.sure_to_end(model, resting)
    policy = np.where(resting, idling.argmax(axis=1), _towards_an_end(model, safe, hops))
    allowed, doomed = (safe, hops < 0) if gamma == 1 else (model.legal, np.zeros(model.states, bool))
    unknown = structure.near_a_paying_cycle(model, doomed) if doomed.any() else doomed
    unbounded = "with gamma=1, a cycle pays more with every lap; use a gamma below 1"
    if (unknown & model.reachable).any():
        return _failure(model, gamma, unbounded)

    magnitudes = replace(model, reward=np.abs(model.reward))
    for _ in range(max_iterations):
        sums = _policy_sums(model, policy, gamma, resting | doomed)
        if sums is None:
            return _failure(model, gamma, unbounded)
        values, sizes = sums
        q = np.where(allowed, action_values(model, values, gamma), -np.inf)
        scale = action_values(magnitudes, sizes, gamma) + sizes[:, None]
        gains = q > values[:, None] + _REAL_GAIN * scale
        better = gains.any(axis=1)
        if not better.any():
            values[doomed], values[unknown] = -np.inf, np.nan
            optimal = allowed & (q >= values[:, None] - _TIE * scale)
            starts = model.start > 0
            return Solution(values, q, optimal, policy, float(model.start[starts] @ values[starts]), gamma)
        policy, resting = np.where(better, np.where(gains, q, -np.inf).argmax(axis=1), policy), resting & ~better
    return _failure(model, gamma, f"the policy was still improving after {max_iterations:,} iterations")


def _towards_an_end(model: Model, safe: NDArray[np.bool_], hops: NDArray[np.int64]) -> NDArray[Any]:
    ahead = np.where(model.terminal, -1, hops[model.successor])
    gains = safe & (model.possible & (ahead < hops[:, None, None])).any(axis=2)
    choice = np.where(gains, (model.probability * ahead).sum(axis=2), np.inf).argmin(axis=1)
    return np.where(gains.any(axis=1), choice, model.legal.argmax(axis=1))


def _policy_sums(
    model: Model, policy: NDArray[np.int64], gamma: float, stopped: NDArray[np.bool_]
) -> tuple[Floats, Floats] | None:
    """The policy's values, and the same for its rewards' sizes; None if it has none. `stopped` states count 0."""
    states = np.arange(model.states)
    if gamma == 1:
        chosen = (np.arange(model.actions) == policy[:, None]) & ~stopped[:, None]
        if (structure.hops_to_end(model, chosen, stopped) < 0).any():
            return None
    chance = model.probability[states, policy] * ~stopped[:, None]
    paid = chance * model.reward[states, policy]
    rewards = paid.sum(axis=1), np.abs(paid).sum(axis=1)
    onward, successor = gamma * chance * ~model.terminal[states, policy], model.successor[states, policy]
    if model.deterministic:
        values, sizes = (deterministic_values(each, onward[:, 0], successor[:, 0], FOR_EVER) for each in rewards)
        return values, sizes
    ends = states.repeat(successor.shape[1]), successor.ravel()
    moves = sparse.csc_array((onward.ravel(), ends), shape=(model.states, model.states))
    moves.eliminate_zeros()
    values, sizes = spsolve(sparse.eye_array(model.states, format="csc") - moves, np.column_stack(rewards)).T
    return values, np.abs(sizes) + _SOLVER_SPILL * sizes.max()


def _failure(model: Model, gamma: float, reason: str) -> Solution:
    values, q = np.full(model.states, np.nan), np.full(model.legal.shape, np.nan)
    return Solution(values, q, np.zeros_like(model.legal), model.legal.argmax(axis=1), np.nan, gamma, False, reason)
