"""Optimal values and actions over a fixed number of steps."""

import numpy as np
from numpy.typing import NDArray

from gridrl.checks import fits_in_memory
from gridrl.planning.solvers.chain import STEPPED, Floats
from gridrl.planning.solvers.induction import backward_induction, until_level
from gridrl.planning.solvers.policy_iteration import Optimum
from gridrl.planning.solvers.sparse_mdp import ROUNDING, SparseMDP


def optimise_within(mdp: SparseMDP, gamma: float, steps: int) -> Optimum:
    """With all of the `steps` ahead."""

    def backup(values: Floats) -> Floats:
        return mdp.highest(mdp.backed_up(gamma, values[0]))[None]

    ahead, left = np.zeros((1, mdp.states)), steps - 1
    if not mdp.ending[:-1].any():
        ahead, left = until_level(backup, ahead, gamma, left)
    ahead = backward_induction(backup, ahead, left)[0]
    q, error = mdp.backed_up(gamma, ahead), ROUNDING * mdp.size + gamma * STEPPED * (mdp.moves @ np.abs(ahead))
    policy = mdp.best(q)
    regret, noise = mdp.by_row(q[policy]) - q, error + mdp.by_row(error[policy])
    noise[policy] = 0
    return Optimum(mdp, gamma, q[policy], error[policy], policy, q, np.where(regret > noise, regret, 0), noise)


def policy_by_step(mdp: SparseMDP, gamma: float, steps: int) -> NDArray[np.int64]:
    fits_in_memory("a policy for each step", 8 * steps * mdp.states, "use a shorter horizon")
    actions, values = np.empty((steps, mdp.states), np.int64), np.zeros(mdp.states)
    for step in reversed(range(steps)):
        q = mdp.backed_up(gamma, values)
        rows = mdp.best(q)
        actions[step], values = mdp.action[rows], q[rows]
    return actions
