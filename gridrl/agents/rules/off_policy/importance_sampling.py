"""Off-policy Monte Carlo, by ordinary or weighted importance sampling (Sutton and Barto, sections 5.5 to 5.7)."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from gridrl.agents.parts import Array, Part, Sizes
from gridrl.agents.rules.kept_steps import find_first_visits, keep, whole_episode
from gridrl.agents.rules.off_policy.target import target_memory, target_probability, target_value
from gridrl.agents.rules.step import Step
from gridrl.agents.tables.table import Table
from gridrl.compile.jit import index, inlined
from gridrl.compile.maths import F
from gridrl.compile.stages.program import View

_SLIGHTEST_WEIGHT = 1e-280  # any less counts as 0, so that no mean of weights rounds to 0
_AVERAGE = np.dtype([("mean_weight", "f8"), ("updates", "i8")])


def _memory(sizes: Sizes, settings: Mapping[str, Any]) -> dict[str, Array]:
    entries = (sizes.states * sizes.actions,)
    own = {
        "averages": Array(entries, _AVERAGE),
        "first_visits": Array(entries, np.int32),
    }
    return whole_episode(sizes, probability="f4") | target_memory(sizes, settings) | own


@inlined
def _remember_with_probability(q: Table, step: Step, settings: View, memory: View) -> None:
    keep(step, memory)["probability"] = step.probability


@inlined
def importance_sampling(q: Table, step: Step, settings: View, memory: View) -> None:
    find_first_visits(q, memory)
    following = np.float64(0 if step.terminated else target_value(q, step.next_state, settings, memory))
    weight = np.float64(1)  # how many times as likely the rest of the episode is under the target as the explorer
    for time in range(memory.length[0] - 1, -1, -1):
        kept = memory.episode[index(time)]
        state, action, following = kept["state"], kept["action"], kept["reward"] + settings.gamma * following
        slot = q.slot(state, action, 0)
        if (memory.first_visits[index(slot)] == time) >= settings.first_visit:
            average = memory.averages[index(slot)]
            size, target = np.float64(q.step_size(average["updates"])), weight * following
            average["updates"] += 1
            if settings.weighted:  # with steps of 1 / n, this makes the step the weight's share of all so far
                average["mean_weight"] += size * (weight - average["mean_weight"])
                size, target = size * weight / average["mean_weight"], following
            q.add(slot, F(size * (target - q[state, action])))
        weight *= target_probability(q, state, action, settings, memory) / kept["probability"]
        if settings.weighted and weight < _SLIGHTEST_WEIGHT:
            break


IMPORTANCE_SAMPLING = Part(
    _remember_with_probability,
    at_end=importance_sampling,
    needs=("probability",),
    memory=_memory,
    counts_own_updates=True,
    lanes=32,
    constants=("greedy", "weighted"),
)
