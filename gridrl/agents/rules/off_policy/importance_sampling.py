"""Off-policy Monte Carlo, by ordinary or weighted importance sampling (Sutton and Barto, sections 5.5 to 5.7)."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from gridrl.agents.parts import Array, Part, Sizes
from gridrl.agents.rules.kept_steps import keep_in_episode, whole_episode
from gridrl.agents.rules.off_policy.target import target_memory, target_probability, target_value
from gridrl.agents.rules.step import Step
from gridrl.agents.tables.table import Table
from gridrl.compile.jit import index, inlined
from gridrl.compile.maths import F
from gridrl.compile.stages.program import View

# `pending` is how many of its visits are yet to come, while an episode is learned from.
_ENTRY = np.dtype([("mean_weight", "f8"), ("updates", "i8"), ("pending", "i8")])


def _memory(sizes: Sizes, settings: Mapping[str, Any]) -> dict[str, Array]:
    entries = Array((sizes.states * sizes.actions,), _ENTRY)
    return whole_episode(sizes, probability="f4") | target_memory(sizes, settings) | {"entries": entries}


@inlined
def importance_sampling(q: Table, step: Step, settings: View, memory: View) -> None:
    length = keep_in_episode(memory, step)
    memory.episode[index(length - 1)]["probability"] = step.probability
    if not (step.terminated | step.truncated):
        return
    for time in range(length):
        kept = memory.episode[index(time)]
        memory.entries[index(q.slot(kept["state"], kept["action"], 0))]["pending"] += 1
    following = 0.0 if step.terminated else np.float64(target_value(q, step.next_state, settings, memory))
    weight = 1.0  # how many times as likely the rest of the episode was under the target as under the explorer
    for time in range(length - 1, -1, -1):
        kept = memory.episode[index(time)]
        state, action = kept["state"], kept["action"]
        following, slot = kept["reward"] + settings.gamma * following, q.slot(state, action, 0)
        entry = memory.entries[index(slot)]
        entry["pending"] -= 1
        if weight == 0 and settings.weighted:
            continue
        if entry["pending"] == 0 or not settings.first_visit:
            size, target = np.float64(q.step_size(entry["updates"])), weight * following
            entry["updates"] += 1
            if settings.weighted:  # with steps of 1 / n, this makes the step the weight's share of all so far
                entry["mean_weight"] += size * (weight - entry["mean_weight"])
                size, target = size * weight / entry["mean_weight"], following
            q.add(slot, F(size * (target - q[state, action])))
        weight *= target_probability(q, state, action, settings, memory) / kept["probability"]


IMPORTANCE_SAMPLING = Part(importance_sampling, needs=("probability",), memory=_memory, constants=("greedy",))
