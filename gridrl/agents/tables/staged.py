"""A copy of one state's row, laid out so that a loop over a block's lanes vectorises."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from gridrl.agents.tables.values import Entry, Values
from gridrl.compile.jit import compiled, i32
from gridrl.compile.maths import F


@compiled
class StagedRow(Values):
    """It serves explorers, and rules that read only the next state's row and `learn` once."""

    values: NDArray[np.float32]  # a column of `lanes` numbers for each action
    counts: NDArray[np.uint32]
    lanes: int
    first: int  # where this lane's begin
    target: F  # which the engine then moves the table's own entry towards
    other: "StagedRow"

    def __getitem__(self, entry: Entry) -> F:
        return self.values[self.first + entry[1] * self.lanes]

    def visits(self, state: int, action: int) -> F:
        return F(i32(self.counts[self.first + action * self.lanes]))

    def learn(self, state: int, action: int, target: Any) -> None:
        self.target = target
