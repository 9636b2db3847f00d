"""Average-reward, policy-gradient, off-policy and Bayesian methods, each beside a careful loop of its own."""

import numpy as np
import pytest

import gridrl
from bench import careful_research as careful
from bench import learners
from bench.learners import ALPHA, GAMMA, WORLD
from bench.learning_jobs import ours
from bench.test_learning import BASELINE, theirs

RUNS, LIMIT = 256, WORLD.max_episode_steps
TARGET = (0.8 * np.eye(4)[gridrl.solve(WORLD, GAMMA).policy] + 0.05).astype(np.float32)

METHODS = {
    "Differential Q-learning": (
        gridrl.DifferentialQLearning(ALPHA, explore=gridrl.EpsilonGreedy(), eta=0.01),
        careful.differential_q_learning,
        0.01,
    ),
    "actor-critic": (gridrl.ActorCritic(0.01, GAMMA, beta=0.1), careful.actor_critic, 0.01, 0.1),
    "REINFORCE with a baseline": (gridrl.Reinforce(1e-4, GAMMA, beta=0.1), careful.reinforce, LIMIT, 1e-4, 0.1),
    "off-policy Monte Carlo": (
        gridrl.MonteCarlo(gamma=GAMMA, target=TARGET),
        careful.importance_sampling,
        LIMIT,
        TARGET,
    ),
    "Retrace(0.8)": (gridrl.Retrace(0.1, GAMMA, target=TARGET, lam=0.8), careful.retrace, 0.1, TARGET),
}
EXPLORED = {"RiverSwim": (gridrl.RiverSwim(max_episode_steps=20), 20, 500), "DeepSea 10": (gridrl.DeepSea(10), 10, 10)}


def method_jobs(method):
    agent, *loop = METHODS[method]
    return {"gridrl": ours(WORLD, agent, RUNS), BASELINE: theirs(learners.with_loop(*loop), RUNS)}


def sampling_jobs(name):
    world, horizon, episodes = EXPLORED[name]
    model, steps = world.model, horizon * episodes

    def dense(runs, steps):
        tables = np.zeros((runs, model.states, 2), np.float32)
        careful.posterior_sampling(tables, episodes, horizon, model.probability, model.successor, model.reward)
        return tables

    agent = gridrl.PosteriorSampling(gamma=1, horizon=horizon)
    return {"gridrl": ours(world, agent, 64, steps), BASELINE: theirs(dense, 64, steps)}


@pytest.mark.parametrize("method", METHODS)
def test_methods(race, method):
    race("methods", method, method_jobs(method), rounds=9)


@pytest.mark.parametrize("name", EXPLORED)
def test_posterior_sampling(race, name):
    race("methods", f"posterior sampling, {name}", sampling_jobs(name), rounds=9)
