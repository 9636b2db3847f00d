"""Q-learning on the classic floor as people write it: α 0.9, γ 0.9, ε 0.1. Each returns its tables.

None of them breaks ties, keeps a time limit or records episodes, all of which gridrl does.
"""

import random

import gymnasium as gym
import numpy as np
from numba import njit, prange

import gridrl
from bench.learning_jobs import ALPHA, EPSILON, GAMMA, WORLD

SUCCESSOR = WORLD.model.successor[..., 0].astype(np.int64)
REWARD = WORLD.model.reward[..., 0].copy()
STARTS = np.flatnonzero(WORLD.model.start)
DOCK = WORLD.layout.state(WORLD.goal)


def new_tables(runs, initial):
    shape = (runs, *SUCCESSOR.shape)
    return np.full(shape, initial, np.float32) if initial else np.zeros(shape, np.float32)


def with_gridrl(runs, steps, initial=0, **settings):
    agent = gridrl.QLearning(ALPHA, GAMMA, gridrl.EpsilonGreedy(EPSILON), initial)
    return gridrl.train(WORLD, agent, runs=runs, steps=steps, seed=0, **settings).q


@njit(parallel=True)
def plain_loop(tables, steps, successor, reward, starts, dock):
    for run in prange(len(tables)):
        here = starts[np.random.randint(len(starts))]
        for _ in range(steps):
            move = np.random.randint(4) if np.random.random() < EPSILON else np.argmax(tables[run, here])
            there = successor[here, move]
            ahead = 0.0 if there == dock else GAMMA * tables[run, there].max()
            tables[run, here, move] += ALPHA * (reward[here, move] + ahead - tables[run, here, move])
            here = starts[np.random.randint(len(starts))] if there == dock else there


def with_loop(loop, *settings):
    def learn(runs, steps, initial=0):
        loop(tables := new_tables(runs, initial), steps, SUCCESSOR, REWARD, STARTS, DOCK, *settings)
        return tables

    return learn


def with_numpy(runs, steps, initial=0):
    tables, generator = new_tables(runs, initial), np.random.default_rng(0)
    rows, first = tables.reshape(-1, 4), np.arange(runs) * len(SUCCESSOR)
    here = generator.choice(STARTS, runs)
    for _ in range(steps):
        dice = generator.random(runs)
        move = np.where(
            dice < EPSILON, (dice * (4 / EPSILON)).astype(int), rows.take(first + here, axis=0).argmax(axis=1)
        )
        there, entry = SUCCESSOR[here, move], (first + here) * 4 + move
        docked, ahead = there == DOCK, rows.take(first + there, axis=0)
        best = np.maximum(np.maximum(ahead[:, 0], ahead[:, 1]), np.maximum(ahead[:, 2], ahead[:, 3]))
        tables.ravel()[entry] += ALPHA * (REWARD[here, move] + GAMMA * best * ~docked - tables.ravel()[entry])
        there[docked] = STARTS[generator.integers(len(STARTS), size=np.count_nonzero(docked))]
        here = there
    return tables


def with_python(runs, steps, initial=0):
    tables, dice = new_tables(runs, initial), random.Random(0)
    for table in tables:
        here = dice.choice(STARTS)
        for _ in range(steps):
            move = dice.randrange(4) if dice.random() < EPSILON else table[here].argmax()
            there = SUCCESSOR[here, move]
            ahead = 0.0 if there == DOCK else GAMMA * table[there].max()
            table[here, move] += ALPHA * (REWARD[here, move] + ahead - table[here, move])
            here = dice.choice(STARTS) if there == DOCK else there
    return tables


def with_mushroom(runs, steps):
    from mushroom_rl.algorithms.value import QLearning
    from mushroom_rl.core import Core
    from mushroom_rl.environments import FiniteMDP
    from mushroom_rl.policy import EpsGreedy
    from mushroom_rl.utils.parameters import Parameter

    chances = np.eye(len(SUCCESSOR))[SUCCESSOR]
    chances[DOCK] = 0  # which is how it marks an end
    world, tables = FiniteMDP(chances, chances * REWARD[..., None], WORLD.model.start, GAMMA), []
    for _ in range(runs):
        agent = QLearning(world.info, EpsGreedy(Parameter(EPSILON)), Parameter(ALPHA))
        Core(agent, world).learn(n_steps=steps, n_steps_per_fit=1, quiet=True)
        tables.append(agent.Q.table)
    return np.array(tables)


class Floor(gym.Env):
    """The lightest environment that a library which needs one can be given."""

    observation_space, action_space = gym.spaces.Discrete(len(SUCCESSOR)), gym.spaces.Discrete(4)
    successor, reward, steps = SUCCESSOR.tolist(), REWARD.tolist(), 0

    def reset(self, *, seed=None, options=None):
        self.here = random.choice(STARTS)
        return self.here, {}

    def step(self, move):
        reward, self.here = self.reward[self.here][move], self.successor[self.here][move]
        self.steps += 1
        return self.here, reward, self.here == DOCK, False, {}


def with_bettermdptools():
    """Its budget is in episodes, so this returns the steps that they took."""
    from bettermdptools.algorithms.rl import RL

    rates = {"init_alpha": ALPHA, "min_alpha": ALPHA, "init_epsilon": EPSILON, "min_epsilon": EPSILON}
    RL(env := Floor()).q_learning(gamma=GAMMA, n_episodes=1400, **rates)
    return env.steps
