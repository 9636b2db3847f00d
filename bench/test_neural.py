"""The network beside the table on CartPole: time to train, steps, and score in Gymnasium's own environment."""

import importlib

import gymnasium as gym
import numpy as np
import pytest

import gridrl

EPISODES = 100


def network(**arguments):
    pytest.importorskip("torch")
    return importlib.import_module("gridrl.neural").train(**arguments)


def table(**arguments):
    return gridrl.train(gridrl.CartPole(), **arguments)


def score_in_gymnasium(policy):
    envs = gym.make_vec("CartPole-v1", EPISODES)
    observations, _ = envs.reset(seed=0)
    returns, playing = np.zeros(EPISODES), np.ones(EPISODES, bool)
    while playing.any():
        observations, rewards, terminated, truncated, _ = envs.step(policy(observations))
        returns[playing] += rewards[playing]
        playing[terminated | truncated] = False
    return float(returns.mean())


@pytest.mark.parametrize("seed", range(2000, 2005))
@pytest.mark.parametrize("learner", [network, table])
def test_cartpole(benchmark, learner, seed):
    benchmark.group = "neural"
    learner(steps=1000, seed=0)  # imports and compiles
    result = benchmark.pedantic(learner, kwargs={"seed": seed}, rounds=1)
    benchmark.extra_info.update(score=score_in_gymnasium(result.policy()), steps=int(np.sum(result.steps)))
    assert benchmark.extra_info["score"] >= 475
