"""`solve`: the planner's exact values and optimal actions, as users get them."""

import warnings
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from gridrl.checks import one_of, real_number, whole_number
from gridrl.errors import GridrlError
from gridrl.files import FilePath
from gridrl.planning.judge import Judge
from gridrl.planning.routes import Route
from gridrl.planning.scoring import scorer_of
from gridrl.planning.solvers.average_reward import optimise_gain
from gridrl.planning.solvers.finite_horizon import optimise_within, policy_by_step
from gridrl.planning.solvers.policy_iteration import MOST_ITERATIONS, POSITIVE_CYCLE, Optimum, optimise
from gridrl.worlds.finite.world import FiniteWorld
from gridrl.worlds.world import NO_LIMIT

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(frozen=True, eq=False)
class Solution:
    """The planner's answer. The world's time limit plays no part in it.

    With a `horizon`, the figures are those with all of it ahead. With `average`, the values are the bias: how much
    more a state earns in all than its gain a step would.

    Attributes:
        values: by state. With γ = 1, -inf where an episode can't be sure to end and never stops costing.
        q: by state and action; -inf for illegal actions.
        optimal: true for every action that is tied for best.
        policy: one optimal action per state. With γ = 1 it never circles for free while more can be earned.
        start_value: the mean value over the start distribution.
        gamma: the discount that it was solved under.
        horizon: the steps that it was solved for, or None.
        gains, gain: with `average`, the best reward a step in the long run, by state and over the starts; else None.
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
    horizon: int | None
    gains: NDArray[np.float64] | None
    gain: float | None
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
        if self.horizon is not None:
            raise GridrlError("with a horizon the best action depends on the step, so use policy_by_step")
        return self._judge.route(self._table, start)

    @cached_property
    def policy_by_step(self) -> NDArray[np.int64]:
        """With a horizon, `(horizon, states)`: an optimal action at each step of an episode, counted from 0."""
        if self.horizon is None:
            raise GridrlError("with no horizon the best action is the same at every step, so use policy")
        return policy_by_step(self._optimum.mdp, self.gamma, self.horizon)

    def plot(self, path: FilePath | None = None) -> "Figure":
        """The optimal values and policy: on the world's map, over its pairs of labels, or else state by state.

        Args:
            path: a file to write the figure to.
        """
        from gridrl.view.charts import plots

        if not self.converged:
            raise GridrlError(f"there is nothing to plot: {self.reason}")
        title = f"{self.world.name}: optimal policy and {'values' if self.gain is None else 'bias'}"
        draw = plots.values if self.world.has_map else plots.values_by_state
        return draw(self.world, self._table, path=path, title=title)

    @cached_property
    def _judge(self) -> Judge:
        return Judge(self.world, self.gamma, self._optimum)

    @cached_property
    def _table(self) -> NDArray[np.float64]:
        chosen = np.arange(self.q.shape[1]) == self.policy[:, None]
        # The policy's action goes first among ties, which a grid may then swap for a route with fewer turns.
        with np.errstate(invalid="ignore"):
            return np.where(chosen, np.nextafter(self.q.max(axis=1, keepdims=True), np.inf), self.q)


def solve(
    world: FiniteWorld,
    gamma: float | None = None,
    *,
    horizon: int | None = None,
    average: bool = False,
    max_iterations: int = MOST_ITERATIONS,
) -> Solution:
    """Exact values and optimal actions. Warns if there are none, or if float64 can't tell which they are.

    Args:
        world: any finite world.
        gamma: the discount; by default the world's.
        horizon: count only the rewards of so many steps.
        average: maximise the gain, which is the reward a step in the long run. An episode that has ended earns 0.
        max_iterations: the most policies to try.

    Examples:
        >>> round(float(gridrl.solve(gridrl.Warehouse(), gamma=0.9).values[3 * 11 + 9]), 4)
        48.4585
        >>> river = gridrl.RiverSwim()
        >>> round(gridrl.solve(river, average=True).gain, 5), round(gridrl.solve(river, horizon=20).start_value, 5)
        (0.25717, 2.03862)
    """
    if not isinstance(world, FiniteWorld):
        raise GridrlError(f"only a finite world can be solved exactly, and {world!r} is not one")
    if one_of("average", average, (False, True)) and (horizon is not None or gamma not in (None, 1)):
        raise GridrlError("the average reward is over an endless future with no discount, so give no horizon or gamma")
    gamma = world.gamma if gamma is None else real_number("gamma", gamma, 0, 1)
    mdp, most = scorer_of(world).mdp, whole_number("max_iterations", max_iterations)
    if horizon is not None:
        optimum = optimise_within(mdp, gamma, horizon := whole_number("horizon", horizon, 1, NO_LIMIT))
    else:
        optimum = optimise_gain(mdp, most) if average else optimise(mdp, gamma, most)
    solution = _solution(world, optimum, horizon, average)
    if solution.reason:
        message = solution.reason if solution.converged else f"the planner did not converge: {solution.reason}"
        warnings.warn(message, RuntimeWarning, stacklevel=2)
    return solution


def _solution(world: FiniteWorld, optimum: Optimum, horizon: int | None, average: bool) -> Solution:
    mdp, reason = optimum.mdp, optimum.failure or f"{POSITIVE_CYCLE}, a horizon, or average=True" * optimum.unbounded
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
        horizon=horizon,
        gains=optimum.gains.values if average else None,
        gain=float(mdp.start @ optimum.gains.values) if average else None,
        unsure=unsure,
        converged=converged,
        reason=reason,
        world=world,
        _optimum=optimum,
    )
