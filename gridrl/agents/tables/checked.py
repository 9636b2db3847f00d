"""The table that users' code sees, which checks every index and value, and gives Python's own floats."""

import math
import operator
from typing import Any

import numpy as np
from numba import extending, types
from numpy.typing import NDArray

from gridrl.agents.tables.values import Entry
from gridrl.compile.columns import read_only, real
from gridrl.compile.draws import Random
from gridrl.compile.jit import CALLEE_OPTIONS, compiled, inlined
from gridrl.compile.stages.program import View
from gridrl.compile.users.checks import require

_LARGEST = float(np.finfo(np.float32).max)


@compiled
class CheckedTable(View):
    """One run's Q-table. `q[state, action]` reads or sets a value, and `q[state]` is a row, to read.

    Attributes:
        states, actions: how many there are. An illegal action's value is -inf.
    """

    states: int
    actions: int
    _table: Any
    users_code = True  # so it goes with a `CheckedRandom`
    overloads_its_items = True  # below, by the type of what is in the brackets

    def __getitem__(self, entry: Any) -> Any:
        return _value(self, entry) if isinstance(entry, tuple) else _row(self, entry)

    def __setitem__(self, entry: Entry, value: float) -> None:
        if not isinstance(entry, tuple):
            raise TypeError("read a row as q[state], and set one q[state, action] at a time")
        _set_value(self, entry, value)

    def best(self, state: int) -> float:
        """The highest value of any legal action."""
        _check(self, state, 0)
        return real(self._table.best(state))

    def best_action(self, state: int, random: Random) -> int:
        """One of the best actions, with ties broken uniformly."""
        _check(self, state, 0)
        return int(self._table.best_action(state, random))

    def is_legal(self, state: int, action: int) -> bool:
        return self[state, action] > -math.inf

    def visits(self, state: int, action: int) -> float:
        """How often the action has been taken in the state. In a rule, that includes this step."""
        _check(self, state, action)
        return real(self._table.visits(state, action))


@inlined
def _check(q: CheckedTable, state: int, action: int) -> None:
    require(0 <= state | 0 < q.states, IndexError, "the table has no such state", state)  # the `|` refuses a float
    require(0 <= action | 0 < q.actions, IndexError, "the table has no such action", action)


def _value(self: CheckedTable, entry: Entry) -> float:
    state, action = entry
    _check(self, state, action)
    return real(self._table[state, action])


def _set_value(self: CheckedTable, entry: Entry, value: float) -> None:
    state, action = entry
    _check(self, state, action)
    if abs(value) <= _LARGEST:
        self._table[state, action] = value
    else:  # an illegal action's may be set to what it is
        unchanged = value == self._table[state, action]
        require(unchanged, ValueError, "q[state, action] was set to NaN, or to more than float32 holds", value)


def _row(self: CheckedTable, entry: int) -> NDArray[np.float64]:
    _check(self, entry, 0)
    row = np.empty(self.actions)
    for action in range(self.actions):
        row[action] = self._table[entry, action]
    return read_only(row)  # writing to a copy would silently teach nothing


@extending.overload(operator.getitem, strict=False, jit_options=CALLEE_OPTIONS)
def _get_item(self: Any, entry: Any) -> Any:
    if getattr(self, "instance_class", None) is CheckedTable:
        return _row if isinstance(entry, types.Integer) else _value if _is_entry(entry) else None
    return None


@extending.overload(operator.setitem, strict=False, jit_options=CALLEE_OPTIONS)
def _set_item(self: Any, entry: Any, value: Any) -> Any:
    return _set_value if getattr(self, "instance_class", None) is CheckedTable and _is_entry(entry) else None


def _is_entry(kind: Any) -> bool:
    return (
        isinstance(kind, types.BaseTuple) and len(kind) == 2 and all(isinstance(each, types.Integer) for each in kind)
    )
