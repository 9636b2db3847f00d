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
from gridrl.compile.stages.program import (
    LANE,
    At,
    Code,
    Constant,
    Each,
    Field,
    Given,
    Local,
    Pointer,
    ReadOnly,
    Sum,
    View,
)
from gridrl.compile.transposing import GROUP, SIDE
from gridrl.engine.learning import stages
from gridrl.engine.learning.block import Block

_UNKNOWN = Constant(np.float32(np.nan))


class Views:
    """A part is shown the table itself, or if it is `staged`, a copy of one row that `fetching` has made."""

    def __init__(self, block: Block) -> None:
        self._block, self._plan = block, block.blueprint
        unrolled, explorer = self._plan.actions, self._plan.explorer
        self._actions = Constant(unrolled) if unrolled else Given("actions")
        self._stride = Constant(unrolled * self._plan.estimates) if unrolled else Given("stride")
        self._position = block.dtype("constants.table")  # of an item in the flat arrays
        self._columns, self.tiled = -(-unrolled // SIDE) * SIDE, self._plan.tilings > 0
        # Rows are fetched for groups of lanes. Tiles are added up a lane at a time, which spares doing so repeatedly.
        worthwhile = "visits" not in explorer.needs if self.tiled else block.width > 1
        self.stages_explorer = unrolled > 0 and worthwhile and not explorer.checked
        self.stages_rule = unrolled > 0 and worthwhile and self._plan.rule.one_step and not (self.tiled or block.shared)
        # By estimate, the one that this step updates first: where it begins in a row, and its staged copy.
        self._offsets: list[Field] = [Constant(0)]
        if self._plan.estimates > 1:
            self._offsets = [block.step(name, self._position) for name in ("offset", "other_offset")]
        self._copies = [self._new_copy(offset) for offset in self._offsets] if unrolled else []

    def explorer(self, staged: bool, ahead: bool) -> View:
        """It chooses this step's action, or if it looks `ahead`, the next one's."""
        block, part = self._block, self._plan.explorer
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
        if "probability" in self._plan.needs:
            lane["probability"] = block.step("next_probability", np.float32) if ahead else block.env("probability")
        return self._part("explorer", part, q, code=part.code, **lane)

    def rule(self, at_end: bool = False) -> View:
        block, needs, part = self._block, self._plan.needs, self._plan.rule
        q, lane = self.entry.table, block.outcome | {name: block.env(name) for name in ("state", "action")}
        if self.stages_rule and not at_end:
            q = self._staged(self._copies[0], *map(self._staged, self._copies[1:]))
            lane["reward"] = block.step("rounded_reward", np.float32)  # a 64-bit column would halve the vectors' lanes
        lane["time"] = Sum(block.env("elapsed"), Constant(-1))
        lane["truncated"], lane["next_action"] = block.step("truncated", bool), block.step("next_action", np.int32)
        lane["expected_value"] = block.step("expected_value", np.float32) if "expected_value" in needs else _UNKNOWN
        lane["probability"] = block.env("probability") if "probability" in needs else _UNKNOWN
        return self._part("rule", part, q, code=Code(part.at_end) if at_end else part.code, **lane)

    @cached_property
    def entry(self) -> View:
        """The one that this step updates."""
        block = self._block
        table = self._table(self._offsets[0], *map(self._table, self._offsets[1:]))
        step_size = block.step("step_size", np.float64)
        return View(table=table, state=block.env("state"), action=block.env("action"), step_size=step_size)

    @cached_property
    def asked(self) -> View:
        """The update that a rule has asked of a staged row."""
        position = self._block.step("position", self._position)
        target, share = (self._block.step(name, np.float32) for name in ("target", "share"))
        table = self._table(Constant(0), first=position, alpha=share if self._plan.rule.skips else None)
        return View(table=table, position=position, target=target, share=share)

    @cached_property
    def estimates(self) -> View:
        offset, other_offset = self._offsets
        return View(offset=offset, other_offset=other_offset, actions=self._actions, stream=self._block.stream)

    def fetching(self, state: At, counts: bool) -> list[Each]:
        block, locating, fetching = self._block, [], []
        if self.tiled:
            lane = {"state": state, "lanes": Constant(block.width), "lane": LANE}
            rows = (View(table=self._table(copy["offset"]), copies=copy["values"], **lane) for copy in self._copies)
            return [Each(*map(stages.add_up_row, rows))]
        for copy in self._copies:
            locating.append(stages.locate(View(start=At(copy["starts"], LANE), state=state, **self._place(copy))))
            for name in ("values", "counts") if counts else ("values",):
                group = {"tables": Pointer(At(Given(name), 0)), "copies": copy[name]}
                group |= {"starts": copy["starts"], "lanes": Constant(block.width), "lane": LANE}
                columns = range(0, self._columns, SIDE)
                fetching += [stages.fetch(View(**group, first_action=Constant(first))) for first in columns]
        return [Each(*locating, vectorised=True), Each(*fetching, stride=GROUP)]

    def memory(self, key: str) -> At:
        scope = self._plan.memory[key].per
        return At(Given(key), {"batch": 0, "run": self._block.run_number}.get(scope, self._block.env_number))

    def _part(self, role: str, part: Part, q: View, **lane: Field) -> View:
        plan, block = self._plan, self._block
        if part.checked:
            q = CheckedTable(_table=q, states=Given("states"), actions=self._actions)
        settings = {name: self._setting(role, part, name) for name in plan.settings[role]}
        shown_as = block.short_array if self.stages_rule and role == "rule" else self.memory
        memory = {name: shown_as(key) for name, key in plan.memory_keys[role].items()}
        shown = {"q": q, "settings": ReadOnly(**settings), "memory": ReadOnly(**memory)}
        return View(**shown, stream=block.stream, **lane)

    def _setting(self, role: str, part: Part, name: str) -> Field:
        key = self._plan.settings[role][name]
        if name in part.constants:
            return Constant(self._plan.constants[name])
        if key == "alpha" and part.checked and self._plan.alpha_by_visits:
            return self.entry.step_size
        return self._block.rounded(key) if self._block.changes(key) and not part.checked else self._block.run(key)

    def _sizes(self, scalar: bool) -> dict[str, Field]:
        return {"actions": self._actions, "scalar": Constant(scalar)}

    def _table(self, offset: Field, *other: View, first: Field = None, alpha: Field = None) -> View:
        block = self._block
        arrays = {name: Pointer(At(Given(name), first or block.run("table"))) for name in self._plan.flat}
        shape = self._sizes(True) | {"stride": self._stride, "offset": offset, "tilings": Constant(1)}
        fields: dict[str, Any] = {**arrays, **shape, "alpha": alpha or block.rounded("alpha")}
        if counted := len(arrays) > 1:  # an array that isn't kept is never used, so any other can stand in
            fields = dict.fromkeys(("counts", "remainders"), arrays["values"]) | fields
            fields |= {name: block.run(name) for name in ("power", "patience")}
            fields["precise"] = Constant("remainders" in arrays)
        kind, others = CountedTable if counted else Table, dict(zip(["other"], other, strict=False))
        if not self.tiled:
            return kind(**fields, **others)
        tiling = {"tiles": Given("tiles"), "tilings": Constant(self._plan.tilings)}
        return TiledTable(weights=kind(**fields), **tiling, **self._sizes(True), **others)

    def _new_copy(self, offset: Field) -> dict[str, Field]:
        size, starts = self._columns * self._block.width, Local(self._position, self._block.width)
        return {"values": Local(np.float32, size), "counts": Local(np.uint32, size), "starts": starts, "offset": offset}

    def _place(self, copy: dict[str, Field]) -> dict[str, Field]:
        return {"table": self._block.run("table"), "stride": self._stride, "offset": copy["offset"]}

    def _staged(self, copy: dict[str, Field], *other: View) -> View:
        fields = {"values": copy["values"], "counts": copy["counts"], **dict(zip(["other"], other, strict=False))}
        fields |= {name: getattr(self.asked, name) for name in ("position", "target", "share")}
        fields |= {name: self._block.env(name) for name in ("state", "action")} | {
            "alpha": self._block.rounded("alpha")
        }
        lanes = {"lanes": Constant(self._block.width), "first": LANE}
        return StagedRow(**fields, **self._place(copy), **lanes, **self._sizes(self._block.width == 1))
