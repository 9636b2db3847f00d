"""The policy whose values are learned: the greedy one, or a `GivenPolicy`."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from gridrl.agents.agent import Agent
from gridrl.agents.given import GivenPolicy
from gridrl.agents.parts import Array, Sizes
from gridrl.agents.tables.table import Table
from gridrl.compile.jit import index, inlined
from gridrl.compile.maths import F
from gridrl.compile.stages.program import View
from gridrl.errors import GridrlError


def target_memory(sizes: Sizes, settings: Mapping[str, Any]) -> dict[str, Array]:
    chances = np.zeros((1, 1)) if settings["greedy"] else settings["target"].chances(sizes)
    return {"target": Array(chances.shape, np.float32, "batch", contents=chances)}


@inlined
def target_probability(q: Table, state: int, action: int, settings: View, memory: View) -> F:
    if not settings.greedy:
        return memory.target[index(state), index(action)]
    best, ties = q.best(state), F(0)
    for other in range(q.actions):
        ties += F(q[state, other] == best)
    return F(q[state, action] == best) / ties


@inlined
def target_value(q: Table, state: int, settings: View, memory: View) -> F:
    if settings.greedy:
        return q.best(state)
    value = F(0)
    for action in range(q.actions):
        chance = memory.target[index(state), action]
        value += chance * (q[state, action] if chance > 0 else F(0))  # an illegal action holds -inf
    return value


@dataclass(frozen=True, repr=False)
class Targeted(Agent):
    """With no `target` it learns about the policy that it acts by."""

    target: Any = field(default=None, kw_only=True)

    def __post_init__(self) -> None:
        super().__post_init__()
        if isinstance(self.target, str):
            if self.target != "greedy":
                raise GridrlError(f"target must be 'greedy' or a policy, not {self.target!r}")
        elif self.target is not None:
            self._set("target", GivenPolicy(self.target))

    @property
    def stands_for(self) -> str | GivenPolicy:
        return self.target or "greedy"

    @property
    def predicts(self) -> bool:
        return isinstance(self.target, GivenPolicy) or super().predicts

    @property
    def takes_tiles(self) -> bool:  # type: ignore[override]
        return self.target is None

    def rule_settings(self) -> dict[str, Any]:
        return super().rule_settings() | {"greedy": self.target == "greedy"}
