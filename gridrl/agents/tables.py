"""Every run's Q-table in one flat array, shaped `(runs, states, estimates, actions)`."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gridrl.agents.rows import Row, TwinRow
from gridrl.jit import compiled


@compiled
class Tables(NamedTuple):
    values: NDArray[np.float32]
    visits: NDArray[np.uint32]
    actions: int

    def row(self, table: int, state: int) -> Row:
        """A state's row, in the table that starts at offset `table`."""
        return Row(self.values, self.visits, table + state * self.actions, self.actions)


@compiled
class FourActionTables(NamedTuple):
    """For four actions that are all legal. Knowing the width, the compiler unrolls every loop over a row."""

    values: NDArray[np.float32]
    visits: NDArray[np.uint32]
    actions: int

    def row(self, table: int, state: int) -> Row:
        return Row(self.values, self.visits, table + state * 4, 4)


@compiled
class TwinTables(NamedTuple):
    values: NDArray[np.float32]
    visits: NDArray[np.uint32]
    actions: int

    def row(self, table: int, state: int) -> TwinRow:
        values, visits, actions = self
        first = table + 2 * state * actions
        return TwinRow(Row(values, visits, first, actions), Row(values, visits, first + actions, actions))
