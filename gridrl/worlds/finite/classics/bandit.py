"""The multi-armed bandit with Gaussian rewards (Sutton and Barto, chapter 2)."""

import numbers

import numpy as np
from numpy.typing import ArrayLike, NDArray

from gridrl.agents.defaults import Defaults
from gridrl.agents.explorers import UCB
from gridrl.agents.rules import QLearning
from gridrl.agents.schedules import VisitCount
from gridrl.checks import real_number, whole_number
from gridrl.errors import GridrlError
from gridrl.worlds.finite.model import Model, reward_value
from gridrl.worlds.finite.world import FiniteWorld

_PULLS_PER_ARM = 100_000


class Bandit(FiniteWorld):
    """Pull one of several arms, each of which pays a Gaussian reward around its own mean.

    Actions: the arm. Observation: always 0. Each pull is a whole episode, so an agent's discount plays no part.

    Args:
        means: each arm's mean reward; or a number of arms, whose means are then drawn from the standard normal.
        deviation: the standard deviation of every reward.
        seed: for drawing the means.

    Examples:
        >>> gridrl.solve(gridrl.Bandit([0.2, 1.5, -1.0])).start_value
        1.5
        >>> testbed = [gridrl.Bandit(10, seed=seed) for seed in range(2000)]
    """

    means: NDArray[np.float64]

    def __init__(self, means: ArrayLike = 10, *, deviation: float = 1.0, seed: int = 0) -> None:
        deviation, seed = real_number("deviation", deviation, 0), whole_number("seed", seed, 0)
        arguments = {"means": means, "deviation": deviation, "seed": seed}
        if isinstance(means, numbers.Real):
            arms = whole_number("the number of arms", means, 1, 2**20)
            self.means = np.random.default_rng(seed).standard_normal(arms)
        elif np.ndim(listed := np.array(means, object)) == 1 and len(listed):
            self.means = arguments["means"] = np.array([reward_value("an arm's mean", mean) for mean in listed])
        else:
            raise GridrlError(f"means must be a list with each arm's mean reward, or a number of arms, not {means!r}")
        reward = self.means.reshape(1, -1, 1)
        always = np.ones(reward.shape, bool)
        model = Model(
            always + 0.0, np.zeros(reward.shape, np.int32), reward, always, always[..., 0], np.ones(1), deviation
        )
        super().__init__(model)
        self.arguments = arguments

    def defaults(self) -> Defaults:
        """Sample averages, with upper confidence bounds that are as wide as the noise."""
        agent = QLearning(VisitCount(1), 1.0, UCB(2 * self.arguments["deviation"]))
        return Defaults(agent, _PULLS_PER_ARM * len(self.means))
