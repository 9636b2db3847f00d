"""REINFORCE (Williams 1992), with or without a baseline (Sutton and Barto, sections 13.3 and 13.4)."""

from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass
from typing import Any

import numpy as np

from gridrl.agents.parts import Array, Part, Sizes
from gridrl.agents.rules.kept_steps import remember, whole_episode
from gridrl.agents.rules.policy_gradient.preferences import PolicyGradient, by_state, reinforce_action
from gridrl.agents.rules.step import Step
from gridrl.agents.schedules import Schedule, VisitCount
from gridrl.agents.tables.table import Table
from gridrl.checks import one_of
from gridrl.compile.jit import index, inlined
from gridrl.compile.maths import F
from gridrl.compile.stages.program import View


def _memory(sizes: Sizes, settings: Mapping[str, Any]) -> dict[str, Array]:
    return whole_episode(sizes) | by_state(sizes, "baseline")


@inlined
def reinforce(q: Table, step: Step, settings: View, memory: View) -> None:
    length = memory.length[0]
    following = np.float64(0 if step.terminated else memory.baseline[index(step.next_state)])
    for time in range(length - 1, -1, -1):  # each reward is replaced by the return from there on
        kept = memory.episode[index(time)]
        kept["reward"] = following = kept["reward"] + settings.gamma * following
    for time in range(length):
        kept = memory.episode[index(time)]
        advantage = kept["reward"] - memory.baseline[index(kept["state"])]
        if settings.baseline:
            memory.baseline[index(kept["state"])] += settings.beta * advantage
        reinforce_action(q, kept["state"], kept["action"], F(advantage), memory)


@dataclass(frozen=True, repr=False)
class Reinforce(PolicyGradient):
    """After each episode, makes each action more likely in proportion to the return that followed it.

    The table holds the preferences of a softmax policy.

    Args:
        baseline: whether to take the state's learned value, `memory["baseline"]`, from each return. That leaves the
            mean update as it is, with less noise.
        beta: the baseline's step size. `alpha` is the policy's.

    Examples:
        >>> plain = gridrl.Reinforce(alpha=2**-13, baseline=False)
    """

    alpha: float | Schedule | VisitCount = 2.0**-10
    _: KW_ONLY
    beta: float = 2.0**-6
    baseline: bool = True
    waits_for_ends = True

    def __post_init__(self) -> None:
        super().__post_init__()
        self._set("baseline", one_of("baseline", self.baseline, (False, True)))

    @property
    def rule(self) -> Part:
        return Part(remember, at_end=reinforce, memory=_memory, counts_own_updates=True, lanes=32)
