"""One finite world's `Dynamics` in an environment.

A step is so short that each field of its state shows in its time, so a state has only as many as it needs of: its
number, the probability to report for the last step, and in a `Pool` its world's number.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gridrl.compile.draws import Random
from gridrl.compile.jit import compiled
from gridrl.worlds.dynamics import State
from gridrl.worlds.finite.model import Model
from gridrl.worlds.finite.tabular import Tabular, tabulate

_ONLY = np.int32(0)


@compiled
class OneWorld(NamedTuple):
    table: Tabular

    def blank(self) -> State:
        return (np.int32(0),)

    def reset(self, state: State, random: Random) -> State:
        return (self.table.starts.sample(_ONLY, random),)

    def step(self, state: State, action: Any, random: Random) -> tuple[State, float, bool]:
        after, reward, terminated = self.table.step((state[0], _ONLY), action, random)
        return (after[0],), reward, terminated

    def observe(self, state: State) -> State:
        return (state[0],)

    def world_of(self, state: State) -> int:
        return 0


@compiled
class ReportingWorld(NamedTuple):
    """For a world that has `info["prob"]`."""

    table: Tabular
    reported: NDArray[np.float64]  # by outcome

    def blank(self) -> State:
        return np.int32(0), np.float64(0)

    def reset(self, state: State, random: Random) -> State:
        return self.table.starts.sample(_ONLY, random), 1.0

    def step(self, state: State, action: Any, random: Random) -> tuple[State, float, bool]:
        table = self.table
        found = table.outcome((state[0], _ONLY), action, random)
        return (table.successor[found], self.reported[found]), table.sample_reward(found, random), table.terminal[found]

    def observe(self, state: State) -> State:
        return (state[0],)

    def world_of(self, state: State) -> int:
        return 0


def table_of(model: Model) -> Tabular:
    """With writable arrays, as a pickled copy's are. Numba would compile again for that copy otherwise."""
    parts: list[Any] = [part.copy() if isinstance(part, np.ndarray) else part for part in tabulate([model])]
    return Tabular(*parts)
