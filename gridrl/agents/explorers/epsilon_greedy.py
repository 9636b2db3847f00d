"""ε-greedy exploration."""

from dataclasses import dataclass

import numpy as np

from gridrl.agents.explorers.explorer import Explorer, mean_from
from gridrl.agents.parts import Part
from gridrl.agents.schedules import Schedule
from gridrl.agents.tables.values import Values, any_from
from gridrl.compile.draws import Random, U, happens
from gridrl.compile.jit import inlined, product
from gridrl.compile.maths import F
from gridrl.compile.stages.program import View

_LOWEST_LEGAL = np.finfo(np.float32).min


@inlined
def epsilon_greedy(q: Values, state: int, settings: View, memory: View, random: Random) -> int:
    word = random.word()  # mixed into the coin, so that it is ready before a tie needs it
    explores = happens(settings.epsilon, U(random.word() ^ word))
    if q.scalar and explores:  # the processor learns of a wrong guess sooner here
        return any_from(q, state, _LOWEST_LEGAL, word)
    best = q.best(state)  # outside the choice, or its loads would be conditional, which vectorises badly
    return any_from(q, state, _LOWEST_LEGAL if explores else best, word)


@inlined
def epsilon_greedy_mean(q: Values, state: int, settings: View, memory: View, of: Values) -> F:
    greedy = mean_from(q, state, q.best(state), of)
    return greedy + product(settings.epsilon, mean_from(q, state, _LOWEST_LEGAL, of) - greedy)


@dataclass(frozen=True, repr=False)
class EpsilonGreedy(Explorer):
    """Now and then any legal action, and otherwise one of the best.

    Args:
        epsilon: the chance of exploring, from 0 to 1.

    Examples:
        >>> gridrl.EpsilonGreedy(gridrl.Linear(1, 0.1, steps=500))
        EpsilonGreedy(epsilon=Linear(1, 0.1, steps=500))
    """

    epsilon: float | Schedule = 0.1
    ceiling, tries_every_action = 1.0, True

    @property
    def part(self) -> Part:
        return Part(epsilon_greedy, mean=epsilon_greedy_mean)
