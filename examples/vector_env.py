"""Step 4,096 taxis at once, first at random and then with the planner's policy."""

import gymnasium as gym
import numpy as np

import gridrl

envs = gym.make_vec("gridrl/Taxi-v4", num_envs=4096)
rng, best_actions = np.random.default_rng(0), gridrl.solve(gridrl.Taxi()).policy


def mean_return(choose):
    """Over each environment's first episode. Counting all that finish would favour the short ones."""
    states, info = envs.reset(seed=0)
    returns, playing = np.zeros(envs.num_envs), np.ones(envs.num_envs, bool)
    while playing.any():
        states, rewards, terminated, truncated, info = envs.step(choose(states, info["action_mask"]))
        returns += rewards * playing
        playing &= ~(terminated | truncated)
    return returns.mean()


print(f"Random, within the mask: {mean_return(lambda _, mask: (rng.random(mask.shape) * mask).argmax(axis=1)):.2f}")
print(f"Optimal: {mean_return(lambda states, _: best_actions[states]):.2f}")
