"""The steps of an episode, as rules that look back over them keep them."""

from typing import Any

import numpy as np

from gridrl.agents.parts import Array, Sizes
from gridrl.agents.rules.step import Step
from gridrl.compile.jit import index, inlined
from gridrl.compile.stages.program import View

_KEPT_STEP = [("state", "i8"), ("action", "i4"), ("reward", "f4")]


def kept_steps(sizes: Sizes, length: int, grows_with: str | None = None, **more_fields: str) -> Array:
    below, record = {"state": sizes.states, "action": sizes.actions}, [*_KEPT_STEP, *more_fields.items()]
    return Array((length,), np.dtype(record, align=True), "environment", below=below, grows_with=grows_with)


def whole_episode(sizes: Sizes, **more_fields: str) -> dict[str, Array]:
    return {
        "episode": kept_steps(sizes, 256, "length", **more_fields),
        "length": Array((1,), np.int64, "episode", below="episode"),
    }


@inlined
def keep(kept: Any, step: Step) -> None:
    kept["state"], kept["action"], kept["reward"] = step.state, step.action, step.reward


@inlined
def keep_in_episode(memory: View, step: Step) -> int:
    """Returns how many steps a `whole_episode` now has."""
    length = memory.length[0] = min(step.time + 1, len(memory.episode))
    keep(memory.episode[index(length - 1)], step)
    return length
