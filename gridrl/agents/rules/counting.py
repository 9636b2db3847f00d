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

# An entry is a state and an action. Its list of links, which count from 1, says where its tries have led. The list
# ends in `~state` for where all the others led: usually in 0, which is `~ENDED`. The last fields are for sweeping.
ENDED = -1
ENTRY = np.dtype([("total_reward", "f8"), ("tries", "u4"), ("first_from", "i4"), ("extra", "f4"), ("next_into", "i4")])
_LINK = np.dtype([("entry", "i4"), ("next_state", "i4"), ("count", "u4"), ("next_from", "i4"), ("next_into", "i4")])


def counts(sizes: Sizes, implied: bool = False) -> dict[str, Array]:
    """With `implied`, a list ends in the entry's first outcome, so that a move with no other needs no link."""
    entries = sizes.states * sizes.actions
    onward, into, room = ("links", sizes.states * implied), ("links", entries), 2**12 if implied else 2 * entries
    below = {"entry": entries, "next_state": (sizes.states, int(implied)), "next_from": onward, "next_into": into}
    return {
        "entries": Array((entries,), ENTRY, below={"first_from": onward, "next_into": into}),
        "links": Array((min(entries + entries // 2, room) + 256,), _LINK, below=below, grows_with="linked"),
        "linked": Array((1,), np.int64, below="links"),
    }


@inlined
def count(memory: View, number: Any, step: Step) -> Any:
    """Count a step of the entry `number`. Returns its link if that is new, and otherwise 0."""
    entry, outcome, new = memory.entries[index(number)], ENDED if step.terminated else step.next_state, 0
    entry["tries"], entry["total_reward"] = entry["tries"] + 1, entry["total_reward"] + step.reward
    found = entry["first_from"]
    while found > 0 and memory.links[index(found)]["next_state"] != outcome:
        found = memory.links[index(found)]["next_from"]
    if found <= 0 and found != ~outcome:
        found = new = memory.linked[0] = min(memory.linked[0] + 1, len(memory.links) - 1)
        link = memory.links[index(found)]
        link["entry"], link["next_state"] = number, outcome
        link["next_from"], entry["first_from"] = entry["first_from"], found
    if found > 0:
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
