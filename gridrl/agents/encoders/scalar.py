"""Encoding one observation, and decoding one action, inside kernels."""

from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from gridrl.compile.jit import compiled, i32, index, inlined, product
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
    """The same for evenly spaced edges, by arithmetic alone. An axis is an anchor, a scale, a shift and a last bin."""

    axes: tuple[tuple[float, float, float, float], ...]
    strides: tuple[int, ...]

    def encode(self, observation: tuple[Any, ...]) -> Any:
        state = 0
        for dimension in range(len(self.strides)):
            anchor, scale, shift, last = self.axes[dimension]
            found = bins_past(np.float64(F(observation[dimension])), anchor, scale) + shift
            found = found if found > 0 else 0.0
            state += i32(found if found < last else last) * self.strides[dimension]
        return state


@inlined
def bins_past(value: Any, anchor: float, scale: float) -> Any:
    """Whole bins from an edge. The slack, far finer than float32, keeps a value on an edge from falling short."""
    distance = product(value - anchor, scale)
    return np.floor(distance + product(abs(distance), 2.0**-40))
