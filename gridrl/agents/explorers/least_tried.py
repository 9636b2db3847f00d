"""Trying every action in turn."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from gridrl.agents.explorers.explorer import Explorer
from gridrl.agents.parts import Array, Part, Sizes
from gridrl.agents.tables.values import ILLEGAL, Values
from gridrl.compile.draws import Random
from gridrl.compile.jit import i32, inlined
from gridrl.compile.maths import F
from gridrl.compile.stages.program import View


@inlined
def least_tried(q: Values, state: int, settings: View, memory: View, random: Random | None) -> int:
    fewest, chosen = F(np.inf), i32(0)
    for action in range(q.actions):
        if (q[state, action] != ILLEGAL) & (q.visits(state, action) < fewest):
            fewest, chosen = q.visits(state, action), i32(action)
    return chosen


def _policy(sizes: Sizes, settings: Mapping[str, Any]) -> dict[str, Array]:
    """Each state's chances, summed up to each action, in units of 2**-31."""
    sums = settings["policy"].chances(sizes).cumsum(axis=1)
    return {"sums": Array(sums.shape, np.uint32, "batch", contents=np.rint(sums / sums[:, -1:] * 2**31))}


@inlined
def least_tried_mean(q: Values, state: int, settings: View, memory: View, of: Values) -> F:
    return of[state, least_tried(q, state, settings, memory, None)]


@dataclass(frozen=True, repr=False)
class LeastTried(Explorer):
    """The legal action that has been taken least often in the state, whatever its value.

    Examples:
        >>> agent = gridrl.QLearning(explore=gridrl.LeastTried(), exploring_starts="in_turn")
    """

    @property
    def part(self) -> Part:
        return Part(least_tried, mean=least_tried_mean, needs=("visits",))
