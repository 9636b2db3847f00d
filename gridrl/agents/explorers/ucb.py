"""Upper confidence bounds (Auer, Cesa-Bianchi and Fischer 2002)."""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from gridrl.agents.explorers.explorer import ALMOST_ZERO, Explorer, mean_from
from gridrl.agents.parts import Part
from gridrl.agents.schedules import Schedule
from gridrl.agents.tables.values import ILLEGAL, Entry, Values, any_from, highest
from gridrl.compile.draws import Random
from gridrl.compile.jit import compiled, inlined
from gridrl.compile.maths import F, log_32
from gridrl.compile.stages.program import View


@compiled
class _UpperBounds(NamedTuple):
    """A row as UCB ranks it."""

    q: Values
    actions: int
    scalar: bool
    reach: F

    def __getitem__(self, entry: Entry) -> F:  # type: ignore[override]
        value, tries = self.q[entry], self.q.visits(entry[0], entry[1])
        bound = value + self.reach / F(math.sqrt(max(tries, ALMOST_ZERO)))
        return bound if (tries > 0) | (value == ILLEGAL) else F(np.inf)


@inlined
def _upper_bounds(q: Values, state: int, weight: F) -> Any:
    total = F(0)
    for action in range(q.actions):
        total += q.visits(state, action)
    return _UpperBounds(q, q.actions, q.scalar, weight * F(math.sqrt(log_32(max(total, F(1))))))


@inlined
def ucb(q: Values, state: int, settings: View, memory: View, random: Random) -> int:
    bounds = _upper_bounds(q, state, settings.c)
    return any_from(bounds, state, highest(bounds, state), random.word())


@inlined
def ucb_mean(q: Values, state: int, settings: View, memory: View, of: Values) -> F:
    bounds = _upper_bounds(q, state, settings.c)
    return mean_from(bounds, state, highest(bounds, state), of)


@dataclass(frozen=True, repr=False)
class UCB(Explorer):
    """Untried actions first, then the highest `value + c * sqrt(ln(state's visits) / action's visits)`.

    Args:
        c: the bonus's weight, in the rewards' unit.

    Examples:
        >>> agent = gridrl.QLearning(explore=gridrl.UCB(50))
    """

    c: float | Schedule = 1.0

    @property
    def part(self) -> Part:
        return Part(ucb, mean=ucb_mean, needs=("visits",))
