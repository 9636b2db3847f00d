"""What the agents that count a model from their samples share: the counts, and standing in as a world's default."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from gridrl.agents.agent import Agent
from gridrl.agents.parts import Array, Sizes
from gridrl.agents.rules.step import Step
from gridrl.agents.schedules import Schedule, VisitCount
from gridrl.compile.jit import index, inlined
from gridrl.compile.stages.program import View
from gridrl.errors import GridrlError

# An entry is a state and an action. It has a list of links, one to each state in which it has gone on.
# Links count from 1, so that 0 is none. `value` and `next_into` are for prioritised sweeping.
_ENTRY = np.dtype([("value", "f8"), ("total_reward", "f8"), ("tries", "u4"), ("first_from", "i4")])
_LINK = np.dtype([("entry", "i4"), ("next_state", "i4"), ("count", "u4"), ("next_from", "i4"), ("next_into", "i4")])


def counts(sizes: Sizes) -> dict[str, Array]:
    entries = sizes.states * sizes.actions
    below: dict[str, Any] = {"entry": entries, "next_state": sizes.states, "next_from": "links", "next_into": "links"}
    return {
        "entries": Array((entries,), _ENTRY, below={"first_from": "links"}),
        "links": Array((entries + entries // 2 + 256,), _LINK, below=below, grows_with="linked"),
        "linked": Array((1,), np.int64, below="links"),
    }


@inlined
def count(memory: View, number: Any, step: Step) -> Any:
    """Count a step of the entry `number`. Returns its link if that is new, and otherwise 0."""
    entry, new = memory.entries[index(number)], 0
    entry["tries"] += 1
    entry["total_reward"] += step.reward
    if step.terminated:
        return new
    found = entry["first_from"]
    while found and memory.links[index(found)]["next_state"] != step.next_state:
        found = memory.links[index(found)]["next_from"]
    if not found:
        found = new = memory.linked[0] = min(memory.linked[0] + 1, len(memory.links) - 1)
        link = memory.links[index(found)]
        link["entry"], link["next_state"] = number, step.next_state
        link["next_from"], entry["first_from"] = entry["first_from"], found
    memory.links[index(found)]["count"] += 1
    return new


@dataclass(frozen=True, repr=False)
class Counting(Agent):
    """As a world's default, it gives way to `otherwise` when it is given any of Q-learning's settings."""

    alpha: float | Schedule | VisitCount = 1.0
    otherwise: Agent | None = field(default=None, kw_only=True, metadata={"setting": False})
    takes_tiles, counts_outcomes = False, True

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.alpha != 1:
            raise GridrlError(f"{type(self).__name__} averages all of a move's samples, so it takes no alpha")
        if not isinstance(self.otherwise, Agent | None):
            raise GridrlError(f"otherwise must be an agent, not {self.otherwise!r}")

    def replace(self, **changes: Any) -> Agent:
        if self.otherwise is not None and changes and not changes.keys() & self.settings().keys():
            return self.otherwise.replace(**changes)
        return super().replace(**changes)

    def with_rule(self, rule: type[Agent]) -> Agent:
        if self.otherwise is None or rule is type(self):  # once asked for by name, it stays what it is
            return super().with_rule(rule)
        return self.otherwise.with_rule(rule)

    @classmethod
    def _taking(cls, settings: dict[str, Any]) -> Agent:
        return super()._taking(settings | {"alpha": 1.0})
