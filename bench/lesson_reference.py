"""How often the warehouse lesson's 1,000 episodes give a shortest route from every cell.

This shares no learning code and no random numbers with gridrl, so `gridrl reproduce` can be held to it.
"""

import numpy as np
from numba import njit

import gridrl

SEEDS = 100_000
MOVES = ((-1, 0), (0, 1), (1, 0), (0, -1))


@njit
def step(row, column, action):
    return min(max(row + MOVES[action][0], 0), 10), min(max(column + MOVES[action][1], 0), 10)


@njit
def learn(walls, starts, random):
    q = np.zeros((11, 11, 4))
    for _ in range(1000):
        row, column = starts[int(len(starts) * random.random())]
        while not walls[row, column] and (row, column) != (0, 5):
            exploring, action = random.random() < 0.1, int(4 * random.random())
            while not exploring and q[row, column, action] < q[row, column].max():
                action = int(4 * random.random())
            after = step(row, column, action)
            reward = -100 if walls[after] else 100 if after == (0, 5) else -1
            q[row, column, action] += 0.9 * (reward + 0.9 * q[after].max() - q[row, column, action])
            row, column = after
    return q


def main():
    world = gridrl.Warehouse()
    starts = np.argwhere(world.model.start.reshape(11, 11))
    right = gridrl.solve(world).optimal.reshape(11, 11, 4)[*starts.T]
    random, successes = np.random.default_rng(0), 0
    for _ in range(SEEDS):
        q = learn(world.layout.walls, starts, random)[*starts.T]
        successes += right[q == q.max(axis=1, keepdims=True)].all()
    share = successes / SEEDS
    print(f"{share:.4f} with a standard error of {np.sqrt(share * (1 - share) / SEEDS):.4f}, over {SEEDS:,} seeds")


if __name__ == "__main__":
    main()
