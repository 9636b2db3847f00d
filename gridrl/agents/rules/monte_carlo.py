"""Monte Carlo control (Sutton and Barto, chapter 5). It bootstraps only where a time limit cuts an episode off."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from gridrl.agents.agent import Agent
from gridrl.agents.parts import Array, Part, Sizes
from gridrl.agents.rules.kept_steps import keep, kept_steps
from gridrl.agents.rules.step import Step
from gridrl.agents.schedules import Schedule, VisitCount
from gridrl.agents.tables.table import Table
from gridrl.checks import one_of
from gridrl.compile.jit import index, inlined, product
from gridrl.compile.maths import F
from gridrl.compile.stages.program import View


def _memory(sizes: Sizes, settings: Mapping[str, Any]) -> dict[str, Array]:
    weights = sizes.rows * sizes.actions
    return {
        "episode": kept_steps(sizes, 256, grows_with="length"),
        "length": Array((1,), np.int64, "episode", below="episode"),
        "pending": Array((weights,), np.int32),  # while an episode is learned from, each weight's visits yet to come
        "updates": Array((weights,), np.int64),
    }


@inlined
def monte_carlo(q: Table, step: Step, settings: View, memory: View) -> None:
    """When an episode ends, move each entry towards the return that followed it."""
    tilings, length = q.tilings, min(memory.length[0] + 1, len(memory.episode))
    keep(memory.episode[index(length - 1)], step)
    memory.length[0] = length
    if not (step.terminated | step.truncated):
        return
    for time in range(length):
        kept = memory.episode[index(time)]
        for tiling in range(tilings):
            memory.pending[index(q.slot(kept["state"], kept["action"], tiling))] += 1
    target = 0.0 if step.terminated else np.float64(q[step.next_state, step.next_action])
    for time in range(length - 1, -1, -1):
        kept = memory.episode[index(time)]
        target = kept["reward"] + product(np.float64(settings.gamma), target)
        error = (F(target) - q[kept["state"], kept["action"]]) / F(tilings)
        for tiling in range(tilings):
            slot = q.slot(kept["state"], kept["action"], tiling)
            memory.pending[slot] -= 1
            if memory.pending[slot] == 0 or not settings.first_visit:
                q.add(slot, product(q.step_size(memory.updates[slot]), error))
                memory.updates[slot] += 1


@dataclass(frozen=True, repr=False)
class MonteCarlo(Agent):
    """Learns from whole episodes. By default each value is the mean of the returns that followed it.

    Args:
        first_visit: false learns from every visit in an episode, and not only from the first.

    Examples:
        >>> agent = gridrl.MonteCarlo(first_visit=False)
    """

    alpha: float | Schedule | VisitCount = VisitCount(power=1)  # noqa: RUF009
    first_visit: bool = field(default=True, kw_only=True)
    waits_for_ends = True

    def __post_init__(self) -> None:
        super().__post_init__()
        self._set("first_visit", one_of("first_visit", self.first_visit, (False, True)))

    @property
    def rule(self) -> Part:
        return Part(monte_carlo, needs=("next_action",), memory=_memory)
