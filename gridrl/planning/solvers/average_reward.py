"""The best reward a step in the long run, by Howard's policy iteration for chains with several recurrent classes.

See Puterman, Markov Decision Processes (1994), section 9.2. An episode that has ended earns 0 a step from then on.
"""

from dataclasses import replace
from typing import Any

import numpy as np

from gridrl.planning.solvers.policy_iteration import MOST_ITERATIONS, TOO_LONG, Optimum, advantages, failed, optimise
from gridrl.planning.solvers.sparse_mdp import SparseMDP

_LONGEST_WARM_HORIZON = 2**16


def optimise_gain(mdp: SparseMDP, max_iterations: int = MOST_ITERATIONS) -> Optimum:
    """Its `values` are the bias. A row that leads to a lower gain has a `q` of -inf."""
    # A discounted optimum is far quicker to find, and is mostly the answer.
    policy = optimise(mdp, 1 - 1 / min(64 * mdp.states, _LONGEST_WARM_HORIZON)).policy
    for _ in range(max_iterations):
        chain = mdp.chain(policy)
        gains = chain.gains()
        if not np.isfinite(gains.values).all():
            return failed(mdp, 1.0, TOO_LONG)
        _, rise, noise = advantages(mdp, 1.0, policy, gains, mdp.legal, paid=False)
        if (rise > noise).any():
            policy = mdp.improved(policy, rise, noise)
            continue
        keeps_gain, bias = rise >= -noise, chain.bias(gains)
        if not np.isfinite(bias.values).all():
            return failed(mdp, 1.0, TOO_LONG)
        q, advantage, noise = advantages(mdp, 1.0, policy, bias, keeps_gain)
        if not (advantage > noise).any():
            q = np.where(keeps_gain, q - mdp.by_row(gains.values), -np.inf)
            regret = np.where(advantage < -noise, -advantage, 0)
            return Optimum(mdp, 1.0, *bias, policy, q, regret, noise, gains)
        policy = mdp.improved(policy, advantage, noise)
    return failed(mdp, 1.0, f"the policy was still improving after {max_iterations:,} iterations")


def with_finite_totals(average: Optimum, total: Optimum) -> Optimum:
    """The better of two standards in each state: the total reward where it is finite, and elsewhere the gain.

    The best gain is 0 wherever the total is finite, so the policy that results still has the best gain everywhere.
    """
    in_state = np.isfinite(total.values)
    in_row = total.mdp.by_row(in_state)
    masks = dict.fromkeys(("values", "error", "policy"), in_state) | dict.fromkeys(("q", "regret", "noise"), in_row)
    merged: Any = {name: np.where(mask, getattr(total, name), getattr(average, name)) for name, mask in masks.items()}
    return replace(average, **merged)
