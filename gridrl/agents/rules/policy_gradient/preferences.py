"""A softmax over the table's preferences, and a step up its gradient (Sutton and Barto, chapter 13)."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from gridrl.agents.agent import Agent
from gridrl.agents.explorers import Softmax
from gridrl.agents.explorers.explorer import Explorer
from gridrl.agents.parts import Array, Sizes
from gridrl.agents.tables.table import Table
from gridrl.checks import real_number
from gridrl.compile.jit import index, inlined
from gridrl.compile.maths import F, exp_32
from gridrl.compile.stages.program import View
from gridrl.errors import GridrlError

_POLICY = Softmax(1.0)


def by_state(sizes: Sizes, values: str) -> dict[str, Array]:
    """What `reinforce_action` keeps, and state values of the given name."""
    return {
        "updates": Array((sizes.states,), np.int64),
        "odds": Array((sizes.actions,), np.float32),  # of the state in hand, which spares working them out twice
        values: Array((sizes.states,), np.float64, public=True),
    }


@inlined
def reinforce_action(q: Table, state: int, taken: int, advantage: F, memory: View) -> None:
    """Add `advantage` times the gradient of the logarithm of the action's probability."""
    # A step size for each action would turn the gradient, so `VisitCount` counts the state's visits.
    change = q.step_size(memory.updates[index(state)]) * advantage
    memory.updates[index(state)] += 1
    best, total = q.best(state), F(0)
    for action in range(q.actions):
        memory.odds[action] = odds = exp_32(q[state, action] - best)
        total += odds
    q.add(q.slot(state, taken, 0), change)
    for action in range(q.actions):
        if memory.odds[action] > 0:  # an illegal action holds -inf
            q.add(q.slot(state, action, 0), -change / total * memory.odds[action])


@dataclass(frozen=True, repr=False)
class PolicyGradient(Agent):
    explore: Explorer = field(default=_POLICY)
    beta: float = field(default=0.1, kw_only=True)
    table_holds, takes_tiles, has_own_defaults = "preferences", False, True

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.explore != _POLICY:
            raise GridrlError(f"{type(self).__name__} acts by the policy that it learns, so it takes no explorer")
        self._set("beta", real_number("beta", self.beta, 0, 1))

    @property
    def stands_for(self) -> str:
        return "explorer"

    @classmethod
    def _taking(cls, settings: dict[str, Any]) -> Agent:
        return super()._taking(settings | {"explore": _POLICY})
