"""The steps of an episode, as rules that look back over them keep them."""

from typing import Any

import numpy as np

from gridrl.agents.parts import Array, Sizes
from gridrl.agents.rules.step import Step
from gridrl.agents.tables.table import Table
from gridrl.compile.jit import index, inlined
from gridrl.compile.stages.program import View


def whole_episode(sizes: Sizes, **more_fields: str) -> dict[str, Array]:
    fields = {"state": "i4" if sizes.states < 2**31 else "i8", "action": "i4", "reward": "f4"} | more_fields
    record = np.dtype([*fields.items()], align=True)
    below = {"state": sizes.states, "action": sizes.actions}
    return {
        "episode": Array((256,), record, "environment", below=below, grows_with="length"),
        "length": Array((1,), np.int64, "episode", below="episode"),
    }


@inlined
def keep(step: Step, memory: View) -> Any:
    """Returns the step's record in the episode."""
    time = min(index(step.time), index(len(memory.episode) - 1))
    kept, memory.length[0] = memory.episode[time], time + index(1)
    kept["state"], kept["action"], kept["reward"] = step.state, step.action, step.reward
    return kept


@inlined
def remember(q: Table, step: Step, settings: View, memory: View) -> None:
    keep(step, memory)


@inlined
def find_first_visits(q: Table, memory: View) -> None:
    """For each weight that the episode met, set `memory.first_visits` to when it first did."""
    for time in range(memory.length[0] - 1, -1, -1):
        kept = memory.episode[index(time)]
        for tiling in range(q.tilings):
            memory.first_visits[index(q.slot(kept["state"], kept["action"], tiling))] = time
