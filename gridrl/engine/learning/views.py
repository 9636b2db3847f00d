"""What a rule and an explorer are shown of a block: their table, settings and memory, and the step."""

from functools import cached_property
from typing import Any

import numpy as np

from gridrl.agents.parts import Part
from gridrl.agents.tables.checked import CheckedTable
from gridrl.agents.tables.staged import StagedRow
from gridrl.agents.tables.table import CountedTable, Table, TiledTable
from gridrl.agents.tables.values import Mean
from gridrl.compile import rng
from gridrl.compile.stages.program import LANE, At, Code, Constant, Each, Field, Local, Pointer, ReadOnly, View
from gridrl.compile.transposing import GROUP, SIDE
from gridrl.engine.learning import stages
from gridrl.engine.learning.block import Block

_MOST_UNROLLED = 8  # actions
_UNKNOWN = Constant(np.float32(np.nan))


class Views:
    """A part is shown the table itself, or if it is `staged`, a copy of one row that `fetching` has made."""

    def __init__(self, block: Block) -> None:
        self._block, self._learners, self._agents = block, block.learners, block.learners.agents
        _, _, actions = self._learners.task.sizes
        unrolled = actions <= _MOST_UNROLLED
        self._actions = Constant(actions) if unrolled else np.int64(actions)
        self._stride = (Constant if unrolled else np.int64)(actions * self._agents.estimates)
        self.can_stage = unrolled and block.width > 1 and self._learners.task.tiles is None
        self._columns = -(-actions // SIDE) * SIDE
        # By estimate, the one that this step updates first: where it begins in a row, and its staged copy.
        self._offsets: list[Field] = [Constant(0)]
        if self._agents.estimates > 1:
            self._offsets = [block.step(name, np.int64) for name in ("offset", "other_offset")]
        self._copies = [self._new_copy() for _ in self._offsets] if self.can_stage else []

    def explorer(self, staged: bool, ahead: bool) -> View:
        """It chooses this step's action, or if it looks `ahead`, the next one's."""
        block, part = self._block, self._agents.explorer
        if staged:
            tables = [self._staged(copy) for copy in self._copies]
        else:
            tables = [self._table(Constant(0)), *([self._table(self._actions)] if self._offsets[1:] else [])]
        q = Mean(one=tables[0], other=tables[1], **self._sizes(not staged)) if tables[1:] else tables[0]
        lane: dict[str, Field] = {
            "state": block.outcome["next_state"] if ahead else block.env("state"),
            "action": block.step("next_action", np.int32) if ahead else block.env("action"),
            "purpose": Constant(rng.NEXT_ACTION if ahead else rng.ACTING),
        }
        if part.checked:
            lane["terminated"] = block.outcome["terminated"] if ahead else Constant(False)
        else:
            lane |= {"mean": Code(part.mean), "expected_value": block.step("expected_value", np.float32)}
        if "probability" in self._agents.needs:
            lane["probability"] = block.step("next_probability", np.float32) if ahead else block.env("probability")
        return self._part("explorer", part, q, **lane)

    def rule(self, staged: bool) -> View:
        block, needs = self._block, self._agents.needs
        q = self._staged(self._copies[0], *map(self._staged, self._copies[1:])) if staged else self.entry.table
        lane = block.outcome | {name: block.env(name) for name in ("state", "action", "elapsed")}
        if staged:  # one 64-bit column would halve the lanes in the loop's vectors
            lane["reward"] = block.step("rounded_reward", np.float32)
        lane["truncated"], lane["next_action"] = block.step("truncated", bool), block.step("next_action", np.int32)
        lane["expected_value"] = block.step("expected_value", np.float32) if "expected_value" in needs else _UNKNOWN
        lane["probability"] = block.env("probability") if "probability" in needs else _UNKNOWN
        return self._part("rule", self._agents.rule, q, **lane)

    @cached_property
    def entry(self) -> View:
        """The one that this step updates."""
        block = self._block
        table = self._table(self._offsets[0], *map(self._table, self._offsets[1:]))
        handed = {"target": block.step("target", np.float32), "step_size": block.step("step_size", np.float64)}
        return View(table=table, state=block.env("state"), action=block.env("action"), **handed)

    @cached_property
    def estimates(self) -> View:
        offset, other_offset = self._offsets
        return View(offset=offset, other_offset=other_offset, actions=self._actions, stream=self._block.stream)

    def fetching(self, state: At, counts: bool) -> list[Each]:
        block, locating, fetching = self._block, [], []
        for offset, copy in zip(self._offsets, self._copies, strict=True):
            row = {"table": block.run("table"), "state": state, "stride": self._stride, "offset": offset}
            locating.append(stages.locate(View(start=At(copy["starts"], LANE), **row)))
            for name in ("values", "counts") if counts else ("values",):
                rows = {"tables": Pointer(At(self._learners.flat[name], 0)), "copies": copy[name]}
                rows |= {"starts": copy["starts"], "lanes": Constant(block.width), "lane": LANE}
                columns = range(0, self._columns, SIDE)
                fetching += [stages.fetch(View(**rows, first_action=Constant(first))) for first in columns]
        return [Each(*locating, vectorised=True), Each(*fetching, stride=GROUP)]

    def memory(self, key: str) -> At:
        scope = self._learners.memory.declared[key].per
        index = {"batch": 0, "run": self._block.run_number}.get(scope, self._block.env_number)
        return At(self._learners.memory.arrays[key], index)

    def _part(self, role: str, part: Part, q: View, **lane: Field) -> View:
        agents, block = self._agents, self._block
        if part.checked:
            q = CheckedTable(_table=q, states=np.int64(self._learners.task.sizes.states), actions=self._actions)
        settings = {name: self._setting(role, part, name) for name in agents.settings[role]}
        memory = {name: self.memory(key) for name, key in agents.memory_keys[role].items()}
        shown = {"q": q, "settings": ReadOnly(**settings), "memory": ReadOnly(**memory)}
        return View(code=part.code, **shown, stream=block.stream, **lane)

    def _setting(self, role: str, part: Part, name: str) -> Field:
        key = self._agents.settings[role][name]
        if name in part.constants:
            return Constant(self._learners.constants[key][0].item())
        if key == "alpha" and part.checked and self._agents.paced_by_visits:
            return self.entry.step_size
        return self._block.rounded(key) if key in self._learners.runs and not part.checked else self._block.run(key)

    def _sizes(self, scalar: bool) -> dict[str, Field]:
        return {"actions": self._actions, "scalar": Constant(scalar)}

    def _table(self, offset: Field, *other: View) -> View:
        block, learners, tiles = self._block, self._learners, self._learners.task.tiles
        arrays = {name: Pointer(At(array, block.run("table"))) for name, array in learners.flat.items()}
        shape = self._sizes(True) | {"stride": self._stride, "offset": offset, "tilings": Constant(1)}
        fields: dict[str, Any] = {**arrays, **shape, "alpha": block.rounded("alpha")}
        if counted := len(arrays) > 1:  # an array that isn't kept is never used, so any other can stand in
            fields = dict.fromkeys(("counts", "remainders"), arrays["values"]) | fields
            fields |= {name: block.run(name) for name in ("power", "patience")}
            fields["precise"] = Constant("remainders" in arrays)
        kind, others = CountedTable if counted else Table, dict(zip(["other"], other, strict=False))
        if tiles is None:
            return kind(**fields, **others)
        tiling = {"tiles": tiles, "tilings": Constant(learners.task.tilings)}
        return TiledTable(weights=kind(**fields), **tiling, **self._sizes(True), **others)

    def _new_copy(self) -> dict[str, Local]:
        size, width = self._columns * self._block.width, self._block.width
        return {"values": Local(np.float32, size), "counts": Local(np.uint32, size), "starts": Local(np.int64, width)}

    def _staged(self, copy: dict[str, Local], *other: View) -> View:
        fields = {"values": copy["values"], "counts": copy["counts"], **dict(zip(["other"], other, strict=False))}
        where = {"lanes": Constant(self._block.width), "first": LANE, "target": self.entry.target}
        return StagedRow(**fields, **where, **self._sizes(False))
