"""The steps of an episode, as rules that look back over them keep them."""

from typing import Any

import numpy as np

from gridrl.agents.parts import Array, Sizes
from gridrl.agents.rules.step import Step
from gridrl.compile.jit import inlined

_KEPT_STEP = np.dtype([("state", "i8"), ("action", "i4"), ("reward", "f4")], align=True)


def kept_steps(sizes: Sizes, length: int, grows_with: str | None = None) -> Array:
    below = {"state": sizes.states, "action": sizes.actions}
    return Array((length,), _KEPT_STEP, "environment", below=below, grows_with=grows_with)


@inlined
def keep(kept: Any, step: Step) -> None:
    kept["state"], kept["action"], kept["reward"] = step.state, step.action, step.reward
