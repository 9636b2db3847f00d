"""Sutton and Barto's random walk: n-step TD (figure 7.2), and TD(λ) with replacing traces."""

from collections.abc import Iterator

import numpy as np

from gridrl.agents.rules import Sarsa
from gridrl.reproduce.finding import STANDARD_ERRORS, Finding, Trial, on_average
from gridrl.worlds.finite.world import FiniteWorld

EPISODES = 10
LOOKAHEADS = [2**power for power in range(10)]
ALPHAS = (np.arange(1, 21) / 20).tolist()

# The book draws these. The figures are from plain learners that share no code with gridrl.
_ERRORS = {
    "n 1, α 0.8": (Sarsa(0.8), 0.3450),
    "n 4, α 0.4": (Sarsa(0.4, n=4), 0.2633),
    "n 16, α 0.2": (Sarsa(0.2, n=16), 0.3237),
    "n 64, α 0.1": (Sarsa(0.1, n=64), 0.4472),
    "λ 0.8, α 0.4": (Sarsa(0.4, lam=0.8), 0.2578),
}
_THEIR_STANDARD_ERROR = 0.0005


def random_walk_world(states: int = 19) -> FiniteWorld:
    """With one action, SARSA's values are the states' own, and it is TD prediction."""

    def step(state: int, action: int) -> list[tuple[float, int, int, bool]]:
        return [
            (0.5, state + way, 0, False) if 0 <= state + way < states else (0.5, state, way, True) for way in (-1, 1)
        ]

    return FiniteWorld.from_function(states, 1, step, states // 2, name="Random walk")


def random_walk(trial: Trial) -> Iterator[Finding]:
    world = random_walk_world()
    for name, (agent, expected) in _ERRORS.items():
        errors = trial.train(
            world, agent.replace(gamma=1), runs=10_000, episodes=EPISODES, curve_points=EPISODES
        ).by_run("mean_error")
        yield on_average(f"walk: RMS error, {name}", "=", expected, errors, STANDARD_ERRORS * _THEIR_STANDARD_ERROR)
    for name, values in (("n", LOOKAHEADS), ("lam", [0, 0.4, 0.8, 0.9, 0.95, 0.99, 1])) if trial.figures else ():
        sweep = trial.sweep(world, Sarsa(gamma=1), {name: values, "alpha": ALPHAS}, runs=100, episodes=EPISODES)
        figure = sweep.plot_sensitivity("alpha", of="mean_error")
        figure.axes[0].set(xscale="linear", xlim=(0, 1.02), ylim=(0.24, 0.56))  # the book's window
        trial.keep(f"walk-{name}", figure)
