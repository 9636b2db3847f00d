"""Boltzmann exploration."""

from dataclasses import dataclass

from gridrl.agents.explorers.explorer import Explorer, below_best
from gridrl.agents.parts import Part
from gridrl.agents.schedules import Schedule
from gridrl.agents.tables.values import Values
from gridrl.compile.draws import Random, fraction
from gridrl.compile.jit import i32, inlined
from gridrl.compile.maths import F, exp_32
from gridrl.compile.stages.program import View


@inlined
def softmax(q: Values, state: int, settings: View, memory: View, random: Random) -> int:
    best, total = q.best(state), F(0)
    for action in range(q.actions):
        total += exp_32(below_best(q[state, action], best, settings.temperature))
    drawn, passed, chosen = fraction(random.word()) * total, F(0), i32(0)
    for action in range(q.actions - 1):
        passed += exp_32(below_best(q[state, action], best, settings.temperature))
        chosen = i32(chosen + i32(passed <= drawn))
    return chosen


@inlined
def softmax_mean(q: Values, state: int, settings: View, memory: View, of: Values) -> F:
    best, total, weighted = q.best(state), F(0), F(0)
    for action in range(q.actions):
        value = of[state, action]
        weight = exp_32(below_best(q[state, action], best, settings.temperature))
        total, weighted = total + weight, weighted + (weight * value if weight > 0 else F(0))
    return weighted / total


@dataclass(frozen=True, repr=False)
class Softmax(Explorer):
    """Boltzmann exploration: actions in proportion to `exp(value / temperature)`.

    Args:
        temperature: in the rewards' unit; 0 is greedy.

    Examples:
        >>> agent = gridrl.QLearning(explore=gridrl.Softmax(2))
    """

    temperature: float | Schedule = 1.0
    tries_every_action = True

    @property
    def part(self) -> Part:
        return Part(softmax, mean=softmax_mean)
