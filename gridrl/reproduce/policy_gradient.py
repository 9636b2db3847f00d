"""Sutton and Barto's short corridor (example 13.1), by REINFORCE (figure 13.1) and with a baseline (figure 13.2)."""

import dataclasses
from collections.abc import Iterator
from typing import Any

import numpy as np
from gymnasium.spaces import Discrete
from scipy import optimize, special

from gridrl.agents.rules import Reinforce
from gridrl.planning.evaluate import evaluate
from gridrl.reproduce.finding import Finding, Trial, clearly_positive, every, typical
from gridrl.worlds.finite.world import FiniteWorld
from gridrl.worlds.simulator import Simulator

_BEST_RETURN, _BEST_CHANCE = -11.657, 0.586  # of going right
_MOSTLY_LEFT = np.log([[0.95, 0.05]])
_AGENTS = {
    **{f"α 2^{power}": Reinforce(2.0**power, initial=_MOSTLY_LEFT, baseline=False) for power in (-12, -13, -14)},
    "α 2^-9, baseline": Reinforce(2.0**-9, initial=_MOSTLY_LEFT, beta=2.0**-6),
}


def _step(state: Any, action: int, random: Any) -> Any:
    """Action 1 goes right, and 0 left, except in the second of the three cells."""
    cell = max(state[0] + (1 if (action == 1) != (state[0] == 1) else -1), 0)
    return (cell,), -1.0, cell == 3


def short_corridor_world() -> Simulator:
    """All cells look alike, so the best policy is a random one."""
    spaces = Discrete(1), Discrete(2)
    return Simulator(lambda random: (0,), _step, *spaces, observe=lambda state: 0, max_episode_steps=1000)


def short_corridor(trial: Trial) -> Iterator[Finding]:
    cells = FiniteWorld.from_function([(0,), (1,), (2,), (3,)], 2, _outcomes, [(0,)])

    def exact(chance: float) -> float:
        return float(evaluate(cells, np.tile([1 - chance, chance], (4, 1))).start_value)

    best = optimize.minimize_scalar(lambda chance: -exact(chance), bounds=(0.1, 0.9)).x
    yield every("corridor: the best chance of going right", _BEST_CHANCE, best, 5e-4)
    yield every("corridor: its return", _BEST_RETURN, exact(best), 5e-4)
    world, curves = short_corridor_world(), []
    for label, agent in _AGENTS.items():
        result = trial.train(world, agent, runs=100, episodes=1000, curve_points=250)
        curves.append(dataclasses.replace(result.curve("return"), label=label))
        if agent.alpha == 2.0**-13 or agent.baseline:
            returns = [exact(chance) for chance in special.softmax(result.q[:, 0].astype(float), axis=1)[:, 1]]
            yield typical(f"corridor: the final policy's return, {label}", ">=", -13, returns)
    _, middling, slow, with_baseline = (curve.values.mean(axis=1) for curve in curves)
    yield clearly_positive("corridor: the lead of α 2^-13 over 2^-14", middling - slow)
    yield clearly_positive("corridor: the lead of the baseline over α 2^-13", with_baseline - middling)
    trial.compare("corridor", curves, "Short corridor, REINFORCE", ylim=(-90, -10))


def _outcomes(state: Any, action: int) -> Any:
    return [(1.0, *_step(state, action, None))] if state != (3,) else [(1.0, state, 0.0, True)]
