"""Exact values and optimal actions."""

import warnings
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gridrl.checks import real_number, whole_number
from gridrl.errors import GridrlError
from gridrl.planning.judge import Judge
from gridrl.planning.routes import Route
from gridrl.planning.solvers.policy_iteration import MOST_ITERATIONS, POSITIVE_CYCLE, Optimum, optimise
from gridrl.planning.solvers.sparse_mdp import SparseMDP
from gridrl.worlds.finite.world import FiniteWorld


@dataclass(frozen=True, eq=False)
class Solution:
    """The planner's answer. Time limits play no part in it.

    Attributes:
        values: by state. With γ = 1, -inf where an episode can't be sure to end and never stops costing.
        q: by state and action; -inf for illegal actions.
        optimal: true for every action that is tied for best.
        policy: one optimal action per state. With γ = 1 it never circles for free while more can be earned.
        start_value: the mean value over the start distribution.
        gamma: the discount that it was solved under.
        unsure: the states whose ties may not be real, because rounding error there is large enough to hide a reward.
        converged: if false, the values are NaN and no action is marked optimal.
        reason: why it didn't converge, or is unsure of a state that can be reached; otherwise "".

    Examples:
        >>> solution = gridrl.solve(gridrl.CliffWalking())
        >>> solution.start_value, solution.route().length
        (-13.0, 13)
    """

    values: NDArray[np.float64]
    q: NDArray[np.float64]
    optimal: NDArray[np.bool_]
    policy: NDArray[np.int64]
    start_value: float
    gamma: float
    unsure: NDArray[np.bool_]
    converged: bool
    reason: str
    world: FiniteWorld = field(repr=False)
    _optimum: Optimum = field(repr=False)

    def route(self, start: Any = None) -> Route:
        """Follow `policy`, in a grid or any deterministic world. It is judged as a learned table's route is.

        Args:
            start: a cell or a state; by default the world's own, if it has only one.
        """
        if not self.converged:
            raise GridrlError(f"there is no best route: {self.reason}")
        return self._judge.route(self._table, start)

    @cached_property
    def _judge(self) -> Judge:
        return Judge(self.world, self.gamma, self._optimum)

    @cached_property
    def _table(self) -> NDArray[np.float64]:
        chosen = np.arange(self.q.shape[1]) == self.policy[:, None]
        # The policy's action goes first among ties, which a grid may then swap for a route with fewer turns.
        with np.errstate(invalid="ignore"):
            return np.where(chosen, np.nextafter(self.q.max(axis=1, keepdims=True), np.inf), self.q)


def solve(world: FiniteWorld, gamma: float | None = None, *, max_iterations: int = MOST_ITERATIONS) -> Solution:
    """Exact values and optimal actions. Warns if there are none, or if float64 can't tell which they are.

    Args:
        world: any finite world.
        gamma: the discount; by default the world's.
        max_iterations: the most policies to try.

    Examples:
        >>> round(float(gridrl.solve(gridrl.Warehouse(), gamma=0.9).values[3 * 11 + 9]), 4)
        48.4585
    """
    if not isinstance(world, FiniteWorld):
        raise GridrlError(f"only a finite world can be solved exactly, and {world!r} is not one")
    gamma = world.gamma if gamma is None else real_number("gamma", gamma, 0, 1)
    solution = _solution(world, optimise(SparseMDP(world.model), gamma, whole_number("max_iterations", max_iterations)))
    if solution.reason:
        message = solution.reason if solution.converged else f"the planner did not converge: {solution.reason}"
        warnings.warn(message, RuntimeWarning, stacklevel=2)
    return solution


def _solution(world: FiniteWorld, optimum: Optimum) -> Solution:
    mdp, reason = optimum.mdp, optimum.failure or POSITIVE_CYCLE * optimum.unbounded
    converged = not reason
    unknown = np.isposinf(optimum.values) | (not converged)
    unsure = optimum.unsure & ~unknown
    if unsure.any() and (count := int(np.count_nonzero(unsure & world.model.reachable))):
        reason = f"float64 can't tell the best actions apart in {count:,} state{'s' * (count > 1)}, marked in `unsure`"
    q, optimal = mdp.table(optimum.q, -np.inf), mdp.table(optimum.regret == 0, False)
    q[unknown], optimal[unknown] = np.nan, False
    return Solution(
        values=np.where(unknown, np.nan, optimum.values),
        q=q,
        optimal=optimal,
        policy=mdp.action[optimum.policy].astype(np.int64),
        start_value=optimum.start_value if converged else np.nan,
        gamma=optimum.gamma,
        unsure=unsure,
        converged=converged,
        reason=reason,
        world=world,
        _optimum=optimum,
    )
