"""Q-learning on the classic floor as people write it: α 0.9, γ 0.9, ε 0.1. Each returns its tables.

None of them breaks ties, keeps a time limit or records episodes, all of which gridrl does.
"""

import random

import gymnasium as gym
import numpy as np
from numba import njit, prange

import gridrl

ALPHA, GAMMA, EPSILON = 0.9, 0.9, 0.1
WORLD = gridrl.Warehouse()
SUCCESSOR = WORLD.model.successor[..., 0].astype(np.int64)
REWARD = WORLD.model.reward[..., 0].copy()
STARTS = np.flatnonzero(WORLD.model.start)
DOCK = WORLD.layout.state(WORLD.goal)


def new_tables(runs, initial):
    shape = (runs, *SUCCESSOR.shape)
    return np.full(shape, initial, np.float32) if initial else np.zeros(shape, np.float32)


def with_gridrl(runs, steps, initial=0, rule=gridrl.QLearning, explore=None, **settings):
    agent = rule(ALPHA, GAMMA, explore or gridrl.EpsilonGreedy(EPSILON), initial)
    return gridrl.train(gridrl.Warehouse(), agent, runs=runs, steps=steps, seed=0, **settings).q


@njit(parallel=True)
def _numba_loop(tables, steps, successor, reward, starts, dock):
    for run in prange(len(tables)):
        here = starts[np.random.randint(len(starts))]
        for _ in range(steps):
            move = np.random.randint(4) if np.random.random() < EPSILON else np.argmax(tables[run, here])
            there = successor[here, move]
            ahead = 0.0 if there == dock else GAMMA * tables[run, there].max()
            tables[run, here, move] += ALPHA * (reward[here, move] + ahead - tables[run, here, move])
            here = starts[np.random.randint(len(starts))] if there == dock else there


def with_plain_numba(runs, steps, initial=0):
    tables = new_tables(runs, initial)
    _numba_loop(tables, steps, SUCCESSOR, REWARD, STARTS, DOCK)
    return tables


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


def cartpole_with_python(steps, edges):
    """The usual loop over Gymnasium's CartPole, with the given bins."""
    env, dice = gym.make("CartPole-v1"), random.Random(0)
    table = np.zeros([len(each) + 1 for each in edges] + [2])

    def binned(observation):
        return tuple(each.searchsorted(value) for each, value in zip(edges, observation, strict=True))

    here = binned(env.reset(seed=0)[0])
    for _ in range(steps):
        move = dice.randrange(2) if dice.random() < EPSILON else int(table[here].argmax())
        observation, reward, terminated, truncated, _ = env.step(move)
        there = binned(observation)
        table[here][move] += 0.1 * (reward + (0 if terminated else 0.99 * table[there].max()) - table[here][move])
        here = binned(env.reset()[0]) if terminated or truncated else there
    return table
