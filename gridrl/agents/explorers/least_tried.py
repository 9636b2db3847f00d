"""Trying every action in turn."""

from dataclasses import dataclass

import numpy as np

from gridrl.agents.explorers.explorer import Explorer
from gridrl.agents.parts import Part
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
