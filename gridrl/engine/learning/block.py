"""Where a kernel keeps the runs and environments that it is working on."""

from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from gridrl.agents.tables.staged import StagedArray
from gridrl.compile.stages.program import LANE, At, Constant, Copy, Field, Given, Items, Local, Sum, View, variable
from gridrl.engine.learning.blueprint import Blueprint


class Block:
    """A field is a column on the kernel's stack, with an item for each lane. It is made when first asked for.

    Unless the table is shared, each lane is a run of its own, and is copied in by `loads` and out by `stores`.
    Otherwise the lanes are some of one run's environments, which are worked on where they are.

    A call of the kernel trains the runs whose `numbers` lie from `cursor.first` to `cursor.last`. Once `halt` is set,
    it returns after the step that it is in.
    """

    def __init__(self, blueprint: Blueprint) -> None:
        self.blueprint, self.width, self.shared = blueprint, blueprint.width, blueprint.shared
        self.loads: list[Copy] = []
        self.stores: list[Copy] = []
        self._fields: dict[str, Field] = {}
        counters = "first", "last", "allowance", "count", "done", "rounds", "first_env", "position"
        self.cursor = cursor = View(
            **{name: variable(np.int64) for name in counters},
            going=variable(bool),
            width=Constant(self.width),
            numbers=Given("numbers"),
            halt=At(Given("halt"), 0),
        )
        self._run_lane = 0 if self.shared else LANE
        self.run_number = At(Local(np.int64, 1 if self.shared else self.width), self._run_lane)
        place = cursor.first if self.shared else Sum(cursor.first, LANE)
        self.loads.append(Copy(self.run_number, At(cursor.numbers, place)))
        self.env_in_run = Sum(cursor.position, LANE)
        self.env_number = Sum(cursor.first_env, self.env_in_run) if self.shared else self.run_number
        self.stream = Items(self.env("stream.0"), self.env("stream.1"))

    def changes(self, name: str) -> bool:
        """Whether this is one of `Learners.runs`, which training may change, and not of its `constants`."""
        return f"runs.{name}" in self.blueprint.columns

    def run(self, name: str) -> At:
        changes = self.changes(name)
        array, row, dtype = self.blueprint.columns[f"{'runs' if changes else 'constants'}.{name}"]
        return self._copy_of(f"run {name}", At(Given(array), row, self.run_number), dtype, self._run_lane, changes)

    def rounded(self, name: str) -> At:
        """A float32 copy of `run(name)`, made when the run is loaded."""
        return self._copy_of(f"rounded {name}", self.run(name), np.float32, self._run_lane, False)

    def env(self, name: str) -> At:
        array, row, dtype = self.blueprint.columns[f"envs.{name}"]
        kept = At(Given(array), row, self.env_number)
        return kept if self.shared else self._copy_of(f"env {name}", kept, dtype, LANE, True)

    def dtype(self, column: str) -> np.dtype[Any]:
        return self.blueprint.columns[column][2]

    def step(self, name: str, dtype: DTypeLike) -> At:
        """What one stage hands to another."""
        if name not in self._fields:
            self._fields[name] = At(Local(dtype, self.width), LANE)
        return self._fields[name]

    def short_array(self, key: str) -> StagedArray:
        """A copy of one of the memory's arrays that is kept for each environment."""
        if key not in self._fields:
            _, dtype, size = self.blueprint.memory[key]
            items = Local(dtype, size * self.width)
            for item in range(size):
                pair = At(items, Sum(LANE, Constant(item * self.width))), At(Given(key), self.env_number, item)
                self.loads.append(Copy(*pair))
                self.stores.append(Copy(*pair[::-1]))
            self._fields[key] = StagedArray(items=items, size=Constant(size), lanes=Constant(self.width), first=LANE)
        return self._fields[key]

    def _copy_of(self, name: str, kept: At, dtype: DTypeLike, lane: Field, changes: bool) -> At:
        if name not in self._fields:
            copy = self._fields[name] = At(Local(dtype, self.width if lane is LANE else 1), lane)
            self.loads.append(Copy(copy, kept))
            self.stores += [Copy(kept, copy)] * changes
        return self._fields[name]

    @property
    def outcome(self) -> dict[str, Field]:
        """What a source sets when a lane moves."""
        return {
            "next_state": self.step("next_state", self.dtype("envs.state")),
            "reward": self.step("reward", np.float64),
            "terminated": self.step("terminated", bool),
        }
