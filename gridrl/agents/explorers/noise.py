"""Exploring by Gaussian noise on the values."""

import math
from dataclasses import dataclass

import numpy as np

from gridrl.agents.explorers.explorer import Explorer, below_best
from gridrl.agents.parts import Part
from gridrl.agents.schedules import Schedule
from gridrl.agents.tables.values import Values
from gridrl.compile.draws import Random, standard_normal
from gridrl.compile.jit import i32, inlined
from gridrl.compile.maths import F
from gridrl.compile.stages.program import View


@inlined
def noise(q: Values, state: int, settings: View, memory: View, random: Random) -> int:
    best, top_score, chosen = q.best(state), F(-np.inf), i32(0)
    for action in range(q.actions):
        score = standard_normal(random) + below_best(q[state, action], best, settings.scale)
        if score > top_score:
            top_score, chosen = score, i32(action)
    return chosen


@inlined
def noise_mean(q: Values, state: int, settings: View, memory: View, of: Values) -> F:
    # There is no closed form. Sum over where the winning score falls: the integrand is so smooth
    # that steps of half a deviation are as exact as float32.
    best, total, weighted = q.best(state), 0.0, 0.0
    for half_deviations in range(-11, 13):
        all_below, wins, winnings = 1.0, 0.0, 0.0
        for action in range(q.actions):
            margin = half_deviations / 2 - np.float64(below_best(q[state, action], best, settings.scale))
            if margin < 7:
                below = math.erfc(-margin / math.sqrt(2.0)) / 2
                hazard = math.exp(-margin * margin / 2) / below
                all_below *= below
                wins += hazard
                winnings += hazard * np.float64(of[state, action])
        total += all_below * wins
        weighted += all_below * winnings
    return F(np.float64(weighted) / total)


@dataclass(frozen=True, repr=False)
class Noise(Explorer):
    """The best action after adding Gaussian noise to each value.

    Args:
        scale: the noise's standard deviation.

    Examples:
        >>> agent = gridrl.QLearning(explore=gridrl.Noise(5))
    """

    scale: float | Schedule = 1.0
    tries_every_action = True

    @property
    def part(self) -> Part:
        return Part(noise, mean=noise_mean)
