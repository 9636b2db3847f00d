"""DeepSea, bsuite's test of deep exploration (Osband and others 2020)."""

import itertools

import numpy as np

from gridrl.checks import fits_in_memory, whole_number
from gridrl.worlds.finite.model import Model
from gridrl.worlds.finite.world import FiniteWorld


class DeepSea(FiniteWorld):
    """Dive from the top left of a square, a row each step. The treasure is found only by going right every time.

    Actions: 0 and 1. Which of them goes right, and which left, is a fixed toss for each cell. Observation:
    `row * size + column`. Rewards: going right costs 0.01 / `size`, and pays 1 in the last column. An episode lasts
    `size` steps, so acting at random finds the treasure once in 2 ** `size` episodes.

    Args:
        size: the rows, and the columns.
        seed: for the tosses.

    Examples:
        >>> round(gridrl.solve(gridrl.DeepSea(20)).start_value, 9)
        0.99
    """

    def __init__(self, size: int = 10, seed: int = 0) -> None:
        size, seed = whole_number("size", size, 1, 2**15), whole_number("seed", seed, 0)
        fits_in_memory("this sea", size * size * 300, "use a smaller size")
        row, column = np.divmod(np.arange(size * size).reshape(-1, 1, 1), size)
        goes_right = np.random.default_rng(seed).integers(2, size=row.shape) == np.arange(2)[:, None]
        reached = np.minimum(row + 1, size - 1) * size + np.clip(column + np.where(goes_right, 1, -1), 0, size - 1)
        reward = np.where(goes_right, (column == size - 1) - 0.01 / size, 0.0)
        ends, legal = (row == size - 1).repeat(2, axis=1), np.ones((size * size, 2), bool)
        model = Model(np.ones(reward.shape), reached.astype(np.int32), reward, ends, legal, np.eye(1, size * size)[0])
        super().__init__(model, labels=list(itertools.product(range(size), repeat=2)))
        self.arguments = {"size": size, "seed": seed}
