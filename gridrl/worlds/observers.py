"""What environments show of their states: the observation, and each entry of `info`."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol, Self

import numpy as np
from gymnasium import spaces
from numpy.typing import NDArray

from gridrl.compile.columns import Fixed, copy_items, fixed, size
from gridrl.compile.jit import compiled, index
from gridrl.worlds.dynamics import Dynamics, State

_WIDEST_COPY = 16


class FiniteDynamics(Dynamics, Protocol):
    def world_of(self, state: State) -> Any:
        """Which of a batch's worlds the state is in."""


class Observer(Protocol):
    """A `@compiled` named tuple."""

    def show(self, dynamics: Any, state: State, out: NDArray[Any], env: int) -> None:
        """Write row `env` of the flattened array `out`."""


@dataclass(frozen=True)
class Output:
    """One array that environments show: the observation, a part of a Dict or Tuple one, or an entry of `info`.

    Attributes:
        shape: of one environment's row.
        decode: turns the array of all environments into a tuple of what no array can hold, such as text.
    """

    observer: Observer
    shape: tuple[int, ...] = ()
    dtype: Any = np.int64
    decode: Callable[[NDArray[Any]], tuple[Any, ...]] | None = None

    @classmethod
    def in_space(cls, space: spaces.Space[Any], observer: Observer) -> Self:
        return cls(observer, space.shape or (), space.dtype)


Observations = Output | dict[str, Output] | tuple[Output, ...]  # in the form of the observation space


@compiled
class Observed(NamedTuple):
    """The numbers that the world's own `observe` gives."""

    unused: Fixed = ()

    def show(self, dynamics: Dynamics, state: State, out: NDArray[Any], env: int) -> None:
        seen = dynamics.observe(state)
        for field in range(len(seen)):
            out[index(env * len(seen) + field)] = seen[field]


@compiled
class WorldNumber(NamedTuple):
    unused: Fixed = ()

    def show(self, dynamics: FiniteDynamics, state: State, out: NDArray[Any], env: int) -> None:
        out[index(env)] = dynamics.world_of(state)


@compiled
class LastProbability(NamedTuple):
    """The probability of what happened last, which a finite world that reports it keeps in its state."""

    unused: Fixed = ()

    def show(self, dynamics: FiniteDynamics, state: State, out: NDArray[Any], env: int) -> None:
        out[index(env)] = state[1]


@compiled
class Rows(NamedTuple):
    """A table with a row for each state of a finite world. A row is copied as `pieces` runs of `piece` numbers."""

    table: NDArray[Any]
    rows_per_world: int  # 0 if all worlds share the table
    pieces: Fixed | int
    piece: Fixed

    def show(self, dynamics: FiniteDynamics, state: State, out: NDArray[Any], env: int) -> None:
        row, width = dynamics.world_of(state) * self.rows_per_world + state[0], size(self.pieces) * size(self.piece)
        for piece in range(size(self.pieces)):
            offset = piece * size(self.piece)
            copy_items(out, env * width + offset, self.table, row * width + offset, self.piece)


def by_state(table: NDArray[Any]) -> Output:
    """For a finite world: show the row of `table` that belongs to the present state."""
    width = table[0].size
    pieces, piece = (fixed(1), width) if width <= _WIDEST_COPY else (width, 1)
    return Output(Rows(table.flatten(), 0, pieces, fixed(piece)), table.shape[1:], table.dtype)


def state_type(states: int) -> type[np.integer[Any]]:
    """A pool has many numbers for each layout, and most layouts in one are small."""
    return np.uint16 if states <= 2**16 else np.int32
