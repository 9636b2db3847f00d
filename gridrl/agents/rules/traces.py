"""Eligibility traces (Sutton and Barto, chapter 12), which pass each error back to the entries that led to it."""

from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass
from typing import Any

import numpy as np

from gridrl.agents.agent import Agent
from gridrl.agents.parts import Array, Part, Sizes
from gridrl.agents.rules.step import Step, td_target
from gridrl.agents.tables.table import Table
from gridrl.checks import one_of, real_number
from gridrl.compile.jit import index, inlined
from gridrl.compile.maths import F
from gridrl.compile.stages.program import View

FAINTEST_TRACE = F(1e-6)
_TRACE = np.dtype([("slot", "i4"), ("strength", "f4")])


def trace_memory(sizes: Sizes, settings: Mapping[str, Any]) -> dict[str, Array]:
    weights = sizes.rows * sizes.actions
    return {
        "traces": Array((weights,), _TRACE, "environment", below={"slot": weights}),
        "live": Array((1,), np.int64, "episode", below=weights + 1),  # how many of the traces
        "places": Array((weights,), np.int32, "environment", below=weights),  # where each weight's trace last was
    }


@inlined
def pass_back(q: Table, step: Step, settings: View, memory: View, bootstrap: F, kept: F) -> None:
    """The earlier traces first shrink to the share `kept`, which is above 0. That is folded into the one loop."""
    traces, places, live, tilings = memory.traces, memory.places, memory.live[0], q.tilings
    error = (td_target(step, settings.gamma, bootstrap) - q[step.state, step.action]) / F(tilings)
    for tiling in range(tilings):
        slot = q.slot(step.state, step.action, tiling)
        place = places[index(slot)]
        if (place >= live) | (traces[index(place)]["slot"] != slot):  # the first alone is hard to predict
            place, live = min(live, len(traces) - 1), min(live + 1, len(traces))
            places[index(slot)], traces[index(place)]["slot"], traces[index(place)]["strength"] = place, slot, 0
        trace = traces[index(place)]
        trace["strength"] = F(1) / kept + (trace["strength"] if settings.accumulating else F(0))
    error, decay = error * kept, settings.gamma * settings.lam * kept
    for place in range(live - 1, -1, -1):
        trace = traces[index(place)]
        slot, strength = trace["slot"], trace["strength"]
        q.nudge(slot, error * strength)
        trace["strength"] = strength * decay
        if strength * decay < FAINTEST_TRACE:
            live -= 1
            last = traces[index(live)]
            trace["slot"], trace["strength"], places[index(last["slot"])] = last["slot"], last["strength"], place
    memory.live[0] = live


@inlined
def sarsa_lambda(q: Table, step: Step, settings: View, memory: View) -> None:
    pass_back(q, step, settings, memory, q[step.next_state, step.next_action], F(1))


@inlined
def q_lambda(q: Table, step: Step, settings: View, memory: View) -> None:
    """Watkins's: what follows an exploring action says nothing about the greedy ones before it."""
    if q[step.state, step.action] < q.best(step.state):
        memory.live[0] = 0
    pass_back(q, step, settings, memory, q.best(step.next_state), F(1))


SARSA_LAMBDA = Part(sarsa_lambda, needs=("next_action",), memory=trace_memory, lanes=1)
Q_LAMBDA = Part(q_lambda, memory=trace_memory, lanes=1)


@dataclass(frozen=True, repr=False)
class Traced(Agent):
    _: KW_ONLY
    lam: float = 0.0
    traces: str = "replacing"

    def __post_init__(self) -> None:
        super().__post_init__()
        self._set("lam", real_number("lam", self.lam, 0, 1))
        self._set("traces", one_of("traces", self.traces, ("replacing", "accumulating")))

    def rule_settings(self) -> dict[str, Any]:
        settings = super().rule_settings()
        return settings | {"accumulating": settings.pop("traces") == "accumulating"}
