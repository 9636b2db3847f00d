"""Encoding one observation, and decoding one action, inside kernels."""

from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from gridrl.compile.jit import compiled, i32, index
from gridrl.compile.maths import F


class Encoder(Protocol):
    def encode(self, observation: tuple[Any, ...]) -> Any:
        """The table's state."""


class Actions(Protocol):
    def action_for(self, column: Any) -> Any: ...


@compiled
class Numbered(NamedTuple):
    """The world already numbers its states and actions as the table does."""

    unused: bool = False

    def encode(self, observation: tuple[Any, ...]) -> Any:
        return observation[0]

    def action_for(self, column: Any) -> Any:
        return column


@compiled
class Levels(NamedTuple):
    levels: NDArray[Any]

    def action_for(self, column: Any) -> Any:
        return self.levels[index(column)]


@compiled
class Counting(NamedTuple):
    """For whole numbers, which the world has checked."""

    lowest: tuple[int, ...]
    strides: tuple[int, ...]

    def encode(self, observation: tuple[Any, ...]) -> Any:
        state = 0
        for dimension in range(len(self.strides)):
            state += (observation[dimension] - self.lowest[dimension]) * self.strides[dimension]
        return state


@compiled
class Bins(NamedTuple):
    """`Binning.states_of` for one observation, rounded to float32 as an environment would show it."""

    edges: NDArray[np.float32]  # by dimension, padded with NaN
    counts: tuple[int, ...]  # of edges
    strides: tuple[int, ...]

    def encode(self, observation: tuple[Any, ...]) -> Any:
        state = 0
        for dimension in range(len(self.strides)):
            low, high = 0, self.counts[dimension]
            while low < high:
                middle = (low + high) >> 1
                if F(observation[dimension]) >= self.edges[dimension, index(middle)]:
                    low = middle + 1
                else:
                    high = middle
            state += low * self.strides[dimension]
        return state


@compiled
class EvenBins(NamedTuple):
    """The same for evenly spaced edges: arithmetic finds the nearest edge, and one comparison the side of it."""

    edges: NDArray[np.float32]
    origins: tuple[F, ...]
    scales: tuple[F, ...]
    lasts: tuple[F, ...]
    strides: tuple[int, ...]

    def encode(self, observation: tuple[Any, ...]) -> Any:
        state = 0
        for dimension in range(len(self.strides)):
            value, last = F(observation[dimension]), self.lasts[dimension]
            guess = (value - self.origins[dimension]) * self.scales[dimension] + F(0.5)
            guess = guess if guess > 0 else F(0)
            nearest = i32(guess if guess < last else last)
            found = i32(nearest + i32(value >= self.edges[dimension, index(nearest)]))
            state += found * self.strides[dimension]
        return state
