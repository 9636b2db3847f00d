"""A copy of one state's row, laid out so that a loop over a block's lanes vectorises."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from gridrl.agents.tables.values import Entry, Values
from gridrl.compile.jit import compiled, i32
from gridrl.compile.maths import F
from gridrl.compile.stages.program import View


@compiled
class StagedRow(Values):
    """It serves explorers, and rules that read only the next state's row and `learn` once."""

    values: NDArray[np.float32]  # a column of `lanes` numbers for each action
    counts: NDArray[np.uint32]
    lanes: int
    first: int  # where this lane's begin
    other: "StagedRow"
    # The engine makes the update that was asked for: it moves the entry at this position towards the target.
    table: int
    stride: int
    offset: int
    position: int
    target: F
    share: F  # of the way, where the rule may skip an update
    alpha: F
    state: int
    action: int

    def __getitem__(self, entry: Entry) -> F:
        value = self.values[self.first]
        for action in range(1, self.actions):  # a choice among loads from fixed places vectorises
            other = self.values[self.first + action * self.lanes]
            value = other if action == entry[1] else value
        return value

    def visits(self, state: int, action: int) -> F:
        return F(i32(self.counts[self.first + action * self.lanes]))

    def learn(self, state: int, action: int, target: Any) -> None:
        self.position, self.target = self.table + state * self.stride + self.offset + action, target

    def learn_if(self, wanted: bool, state: int, action: int, target: Any) -> None:
        """If it is not wanted, the step's own entry moves by nothing, which spares a branch that is hard to predict."""
        self.share = self.alpha if wanted else F(0)
        self.learn(state if wanted else self.state, action if wanted else self.action, target if wanted else F(0))


@compiled
class StagedArray(View):
    """One lane's copy of a short array of a rule's memory, laid out in the same way."""

    items: NDArray[Any]
    size: int
    lanes: int
    first: int

    def __getitem__(self, position: int) -> Any:
        return self.items[self.first + position * self.lanes]

    def __setitem__(self, position: int, item: Any) -> None:
        self.items[self.first + position * self.lanes] = item
