"""A model's optimal policies when no time limit applies, each found once."""

from functools import cached_property

import numpy as np

from gridrl.planning.solvers.average_reward import optimise_gain, with_finite_totals
from gridrl.planning.solvers.policy_iteration import Optimum, optimise
from gridrl.planning.solvers.sparse_mdp import SparseMDP


class Optima:
    def __init__(self, mdp: SparseMDP, gamma: float) -> None:
        self.mdp, self.gamma = mdp, gamma

    @cached_property
    def total(self) -> Optimum:
        """For the sum of the rewards, discounted by `gamma`."""
        return optimise(self.mdp, self.gamma)

    @cached_property
    def average(self) -> Optimum:
        """For the reward a step in the long run."""
        return optimise_gain(self.mdp)

    @cached_property
    def standard(self) -> Optimum:
        """What policies are held to: the total, or where the best total is infinite, the average."""
        if not np.isinf(self.total.values[self.mdp.start > 0]).any():
            return self.total
        return with_finite_totals(self.average, self.total)
