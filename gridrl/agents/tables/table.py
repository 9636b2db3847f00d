"""One run's table, which a rule may change. A *slot* is the position of one weight in it."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from gridrl.agents.tables.values import Entry, Values
from gridrl.compile.jit import compiled, i32, product
from gridrl.compile.maths import F, exp_32, log_32

MOST_VISITS = 2**31 - 1
_SMALL_CHANGE, _ROUNDING = 2.0**-12, F(2**-24)  # as shares of the value


@compiled
class Table(Values):
    """With one step size for every entry."""

    values: NDArray[np.float32]
    stride: int  # between rows
    offset: int  # in a row, of the estimate that this table is
    tilings: int
    alpha: F
    other: "Table"  # in Double Q-learning, the estimate that this step doesn't update

    def slot(self, state: int, action: int, tiling: int) -> int:
        return state * self.stride + self.offset + action

    def __getitem__(self, entry: Entry) -> F:
        return self.values[entry[0] * self.stride + self.offset + entry[1]]

    def __setitem__(self, entry: Entry, value: Any) -> None:
        self.put(self.slot(entry[0], entry[1], 0), value)

    def learn(self, state: int, action: int, target: Any) -> None:
        """Move an entry towards a target by the step size."""
        slot = state * self.stride + self.offset + action
        self.nudge(slot, F(target) - self.values[slot])

    def nudge(self, slot: int, error: F) -> None:
        self.values[slot] += product(self.alpha, error)

    def step_size(self, updates: Any) -> F:
        """For a weight that has had this many."""
        return self.alpha

    def add(self, slot: int, change: F) -> None:
        self.values[slot] += change

    def put(self, slot: int, value: Any) -> None:
        self.values[slot] = value


@compiled
class CountedTable(Table):
    """It counts visits, and its step size may fall with them, as `VisitCount` says.

    A small step can be less than float32 resolves, so that some are lost and the rest drift off. A `precise` table
    keeps what rounding left of each weight, and adds it back in (Kahan's summation).
    """

    counts: NDArray[np.uint32]
    power: F
    patience: F
    precise: bool
    remainders: NDArray[np.float32]

    def visits(self, state: int, action: int) -> F:
        return F(i32(self.counts[self.slot(state, action, 0)]))

    def visit(self, state: int, action: int) -> None:
        slot = self.slot(state, action, 0)
        self.counts[slot] += self.counts[slot] < MOST_VISITS

    def nudge(self, slot: int, error: F) -> None:
        self.add(slot, product(self.step_size(i32(self.counts[slot]) - 1), error))

    def step_size(self, updates: Any) -> F:
        if self.power == 0 or updates <= 0:
            return self.alpha
        share = self.patience / (self.patience + F(updates))
        return self.alpha * (share if self.power == 1 else exp_32(self.power * log_32(share)))

    def add(self, slot: int, change: F) -> None:
        if self.precise and change != 0:
            old, remainder = self.values[slot], self.remainders[slot]
            owed = change + (remainder if abs(remainder) <= _ROUNDING * abs(old) else F(0))  # or it is an older value's
            self.values[slot] = new = old + owed
            self.remainders[slot] = owed - (new - old)
        else:
            self.values[slot] += change

    def put(self, slot: int, value: Any) -> None:
        old = np.float64(self.values[slot])
        if self.precise and abs(value - old) < _SMALL_CHANGE * abs(old):  # it was worked out from the rounded value
            self.add(slot, F(value - old))
        else:
            self.values[slot] = value


@compiled
class TiledTable(Values):
    """An entry is the sum of one weight from each tiling, and they share any change to it."""

    weights: Table
    tiles: Any
    tilings: int
    other: "TiledTable"

    def slot(self, state: int, action: int, tiling: int) -> int:
        return self.weights.slot(self.tiles.tile(state, tiling), action, 0)

    def __getitem__(self, entry: Entry) -> F:
        total = F(-0.0)  # which, unlike 0.0, the compiler may leave out of a sum
        for tiling in range(self.tilings):
            total += self.weights[self.tiles.tile(entry[0], tiling), entry[1]]
        return total

    def __setitem__(self, entry: Entry, value: Any) -> None:
        change = F(value - np.float64(self[entry])) / F(self.tilings)
        for tiling in range(self.tilings):
            self.add(self.slot(entry[0], entry[1], tiling), change)

    def learn(self, state: int, action: int, target: Any) -> None:
        error = (F(target) - self[state, action]) / F(self.tilings)
        for tiling in range(self.tilings):
            self.nudge(self.slot(state, action, tiling), error)

    def visits(self, state: int, action: int) -> F:
        total = F(-0.0)
        for tiling in range(self.tilings):
            total += self.weights.visits(self.tiles.tile(state, tiling), action)
        return total / F(self.tilings)

    def visit(self, state: int, action: int) -> None:
        for tiling in range(self.tilings):
            self.weights.visit(self.tiles.tile(state, tiling), action)

    def nudge(self, slot: int, error: F) -> None:
        self.weights.nudge(slot, error)

    def step_size(self, updates: Any) -> F:
        return self.weights.step_size(updates)

    def add(self, slot: int, change: F) -> None:
        self.weights.add(slot, change)
