"""Monte Carlo control (Sutton and Barto, chapter 5). It bootstraps only where a time limit cuts an episode off."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from gridrl.agents.parts import Array, Part, Sizes
from gridrl.agents.rules.kept_steps import find_first_visits, remember, whole_episode
from gridrl.agents.rules.off_policy.importance_sampling import IMPORTANCE_SAMPLING
from gridrl.agents.rules.off_policy.target import Targeted
from gridrl.agents.rules.step import Step
from gridrl.agents.schedules import Schedule, VisitCount
from gridrl.agents.tables.table import Table
from gridrl.checks import one_of
from gridrl.compile.jit import index, inlined, product
from gridrl.compile.maths import F
from gridrl.compile.stages.program import View


def _memory(sizes: Sizes, settings: Mapping[str, Any]) -> dict[str, Array]:
    weights = sizes.rows * sizes.actions
    return whole_episode(sizes) | {
        "first_visits": Array((weights,), np.int32),
        "updates": Array((weights,), np.int64),
    }


@inlined
def monte_carlo(q: Table, step: Step, settings: View, memory: View) -> None:
    """When an episode ends, move each entry towards the return that followed it."""
    tilings, length = q.tilings, memory.length[0]
    find_first_visits(q, memory)
    target = 0.0 if step.terminated else np.float64(q[step.next_state, step.next_action])
    for time in range(length - 1, -1, -1):
        kept = memory.episode[index(time)]
        target = kept["reward"] + product(np.float64(settings.gamma), target)
        error = (F(target) - q[kept["state"], kept["action"]]) / F(tilings)
        for tiling in range(tilings):
            slot = q.slot(kept["state"], kept["action"], tiling)
            if (memory.first_visits[index(slot)] == time) >= settings.first_visit:
                q.add(slot, product(q.step_size(memory.updates[index(slot)]), error))
                memory.updates[index(slot)] += 1


@dataclass(frozen=True, repr=False)
class MonteCarlo(Targeted):
    """Learns from whole episodes. By default each value is the mean of the returns that followed it.

    Args:
        first_visit: false learns from every visit in an episode, and not only from the first.
        target: a policy to learn about, by importance sampling, while acting by the explorer. It is as for `Retrace`.
        weighted: with a target, false gives ordinary importance sampling, which is unbiased but far noisier.

    Examples:
        >>> agent = gridrl.MonteCarlo(first_visit=False)
        >>> always_up = gridrl.MonteCarlo(target=[0] * 48, explore=gridrl.EpsilonGreedy(1))
    """

    alpha: float | Schedule | VisitCount = VisitCount(power=1)  # noqa: RUF009
    first_visit: bool = field(default=True, kw_only=True)
    weighted: bool = field(default=True, kw_only=True)
    waits_for_ends = True

    def __post_init__(self) -> None:
        super().__post_init__()
        for name in ("first_visit", "weighted"):
            self._set(name, one_of(name, getattr(self, name), (False, True)))

    @property
    def rule(self) -> Part:
        if self.target:
            return IMPORTANCE_SAMPLING
        return Part(
            remember, at_end=monte_carlo, needs=("next_action",), memory=_memory, counts_own_updates=True, lanes=32
        )
