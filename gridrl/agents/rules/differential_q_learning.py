"""Differential Q-learning (Wan, Naik and Sutton 2021), which seeks the most reward a step, with no discount."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from gridrl.agents.agent import Agent
from gridrl.agents.explorers import EpsilonGreedy
from gridrl.agents.explorers.explorer import Explorer
from gridrl.agents.parts import Array, Part, Sizes
from gridrl.agents.rules.step import Step
from gridrl.agents.schedules import Linear, Schedule, VisitCount
from gridrl.agents.tables.table import Table
from gridrl.checks import real_number
from gridrl.compile.jit import inlined
from gridrl.compile.maths import F
from gridrl.compile.stages.program import View
from gridrl.errors import GridrlError

_RESTART_STEP_SIZE = 0.05


def _memory(sizes: Sizes, settings: Mapping[str, Any]) -> dict[str, Array]:
    return {
        "rate": Array((1,), np.float64, public=True),
        "restart": Array((1,), np.float64),  # the mean value of an episode's first state
    }


@inlined
def differential_q_learning(q: Table, step: Step, settings: View, memory: View) -> None:
    if step.time == 0:
        memory.restart[0] += _RESTART_STEP_SIZE * (q.best(step.state) - memory.restart[0])
    ahead = F(memory.restart[0]) if step.terminated else q.best(step.next_state)
    before = q[step.state, step.action]
    q.learn(step.state, step.action, F(step.reward - memory.rate[0]) + ahead)
    memory.rate[0] += settings.eta * (q[step.state, step.action] - before)


@dataclass(frozen=True, repr=False)
class DifferentialQLearning(Agent):
    """Q-learning for a task that never ends. It takes no discount, and learns the best gain as `memory["rate"]`.

    Its values say how much better than the gain a move turns out, so they mean something only beside each other.
    Where episodes do end, it takes the next one's start as the next state.

    Args:
        eta: the rate's step size, as a multiple of `alpha`.

    Examples:
        >>> gridrl.train(gridrl.RiverSwim(2), gridrl.DifferentialQLearning(), steps=1000, seed=0).q[0].argmax(axis=1)
        array([1, 1])
    """

    alpha: float | Schedule | VisitCount = VisitCount(power=1, start=0.2, patience=200)  # noqa: RUF009
    gamma: float | None = 1.0
    explore: Explorer = field(default=EpsilonGreedy(Linear(1, 0.1, steps=100_000)))
    eta: float = field(default=0.03, kw_only=True)
    has_own_defaults, needs_discount = True, False

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.gamma not in (None, 1):
            raise GridrlError("DifferentialQLearning seeks the most reward a step, so it takes no gamma")
        self._set("gamma", 1.0)
        self._set("eta", real_number("eta", self.eta, 0))
        if not self.eta:
            raise GridrlError("eta must be above 0, or the rate is never learned")

    @property
    def rule(self) -> Part:
        return Part(differential_q_learning, memory=_memory)

    @classmethod
    def _taking(cls, settings: dict[str, Any]) -> Agent:
        return super()._taking(settings | {"gamma": 1.0})
