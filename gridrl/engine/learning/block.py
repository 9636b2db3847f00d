"""Where a kernel keeps the runs and environments that it is working on."""

from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from gridrl.agents.tables.staged import StagedArray
from gridrl.compile.stages.program import LANE, At, Constant, Copy, Field, Items, Local, Sum, View, variable
from gridrl.engine.learners import Learners


class Block:
    """A field is a column on the kernel's stack, with an item for each lane. It is made when first asked for.

    Unless the table is `shared`, each lane is a run of its own, and is copied in by `loads` and out by `stores`.
    Otherwise the lanes are some of one run's environments, which are worked on where they are.

    Attributes:
        numbers: the runs to train. A call of the kernel trains those from `cursor.first` to `cursor.last`.
        halt: once its item is set, kernels return after the step that they are in.
    """

    def __init__(self, learners: Learners, width: int, shared: bool, halt: Any) -> None:
        self.learners, self.width, self.shared = learners, width, shared
        self.numbers = np.arange(len(learners))
        self.loads: list[Copy] = []
        self.stores: list[Copy] = []
        self._fields: dict[str, At] = {}
        self._arrays: dict[str, StagedArray] = {}
        counters = "first", "last", "allowance", "count", "done", "rounds", "first_env", "position"
        self.cursor = cursor = View(
            **{name: variable(np.int64) for name in counters},
            going=variable(bool),
            width=Constant(width),
            numbers=self.numbers,
            halt=At(halt, 0),
        )
        self._run_lane = 0 if shared else LANE
        self.run_number = At(Local(np.int64, 1 if shared else width), self._run_lane)
        self.loads.append(Copy(self.run_number, At(self.numbers, cursor.first if shared else Sum(cursor.first, LANE))))
        self.env_in_run = Sum(cursor.position, LANE)
        self.env_number = Sum(cursor.first_env, self.env_in_run) if shared else self.run_number
        self.stream = Items(self.env("stream.0"), self.env("stream.1"))

    def run(self, name: str) -> At:
        """One of `learners.runs`, which training may change, or of `learners.constants`."""
        changes = name in self.learners.runs
        columns = self.learners.runs if changes else self.learners.constants
        return self._copy_of(f"run {name}", columns.at(name, self.run_number), self._run_lane, changes)

    def rounded(self, name: str) -> At:
        """A float32 copy of `run(name)`, made when the run is loaded."""
        return self._copy_of(f"rounded {name}", self.run(name), self._run_lane, False, np.float32)

    def env(self, name: str) -> At:
        """One of `learners.envs`."""
        kept = self.learners.envs.at(name, self.env_number)
        return kept if self.shared else self._copy_of(f"env {name}", kept, LANE, True)

    def step(self, name: str, dtype: DTypeLike) -> At:
        """What one stage hands to another."""
        if name not in self._fields:
            self._fields[name] = At(Local(dtype, self.width), LANE)
        return self._fields[name]

    def short_array(self, key: str) -> StagedArray:
        """A copy of one of the memory's arrays that is kept for each environment."""
        if key not in self._arrays:
            kept = self.learners.memory.arrays[key]
            items = Local(kept.dtype, kept.shape[1] * self.width)
            for position in range(kept.shape[1]):
                pair = At(items, Sum(LANE, Constant(position * self.width))), At(kept, self.env_number, position)
                self.loads.append(Copy(*pair))
                self.stores.append(Copy(*pair[::-1]))
            self._arrays[key] = StagedArray(items=items, lanes=Constant(self.width), first=LANE)
        return self._arrays[key]

    def _copy_of(self, name: str, kept: At, lane: Field, changes: bool, dtype: Any = None) -> At:
        if name not in self._fields:
            copy = self._fields[name] = At(Local(dtype or kept.parts[0].dtype, self.width if lane is LANE else 1), lane)
            self.loads.append(Copy(copy, kept))
            self.stores += [Copy(kept, copy)] * changes
        return self._fields[name]

    @property
    def outcome(self) -> dict[str, Field]:
        """What a source sets when a lane moves."""
        return {
            "next_state": self.step("next_state", self.learners.envs["state"].dtype),
            "reward": self.step("reward", np.float64),
            "terminated": self.step("terminated", bool),
        }
