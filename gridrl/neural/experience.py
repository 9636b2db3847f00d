"""Playing a vector environment, and keeping what happened for replay."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gridrl.envs.vector import VectorEnv

Array = NDArray[Any]


class Transitions(NamedTuple):
    """A row's target is `rewards + discounts * max(Q(later))`."""

    observations: Array
    actions: Array
    rewards: Array  # the discounted sum, up to `later`
    discounts: Array  # 0 after a terminal state; a time limit is none
    later: Array


class Collector:
    """Turns the steps of an environment with next-step autoreset into transitions up to `lookahead` steps long."""

    def __init__(self, envs: VectorEnv, seed: int, gamma: float, lookahead: int) -> None:
        self._envs, self._gamma, self._lookahead = envs, gamma, lookahead
        self._observations, _ = envs.reset(seed=seed)
        self._resetting = np.zeros(envs.num_envs, bool)

    def collect(self, choose: Callable[[Array], Array], length: int) -> Transitions:
        """Step `length` times. Every step but the resets begins one transition."""
        steps = []
        for _ in range(length):
            actions = choose(self._observations)
            after, rewards, terminated, truncated, _ = self._envs.step(actions)
            ended = terminated | truncated
            steps.append((self._observations, actions, rewards, after, terminated, ended, self._resetting))
            self._observations, self._resetting = after, ended
        before, actions, rewards, after, terminated, ended, resetting = map(np.stack, zip(*steps, strict=True))

        ended[-1] = True  # nothing looks beyond the last step
        first, env = np.nonzero(~resetting)
        last, total = first.copy(), rewards[first, env]
        for ahead in range(1, min(self._lookahead, length)):
            goes_on = ~ended[last, env]
            last += goes_on
            total += self._gamma**ahead * goes_on * rewards[last, env]
        discounts = self._gamma ** (last - first + 1) * ~terminated[last, env]
        return Transitions(
            before[first, env],
            actions[first, env],
            total.astype(np.float32),
            discounts.astype(np.float32),
            after[last, env],
        )


class Replay:
    """The latest `capacity` transitions."""

    def __init__(self, capacity: int) -> None:
        self._capacity = capacity
        self._columns: list[Array] = []

    def add(self, new: Transitions) -> None:
        old = self._columns or [column[:0] for column in new]
        self._columns = [np.concatenate(pair)[-self._capacity :] for pair in zip(old, new, strict=True)]

    def sample(self, random: np.random.Generator, shape: tuple[int, ...]) -> Transitions:
        rows = random.integers(len(self._columns[0]), size=shape)
        return Transitions(*(column.take(rows, axis=0) for column in self._columns))
