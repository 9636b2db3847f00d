"""Regret where dithering fails: RiverSwim (Osband, Russo and Van Roy 2013) and DeepSea (Osband and others 2020)."""

import dataclasses
from collections.abc import Iterator

from gridrl.agents.rules import PosteriorSampling, QLearning
from gridrl.reproduce.finding import Finding, Trial, clearly_positive, every, on_average, typical
from gridrl.solving import solve
from gridrl.training.curves import Curve
from gridrl.training.results.result import Result
from gridrl.worlds.finite.classics.deep_sea import DeepSea
from gridrl.worlds.finite.classics.river_swim import RiverSwim
from gridrl.worlds.finite.world import FiniteWorld

# From value iteration, and a plain learner, that share no code with gridrl.
_RIVER_GAIN, _RIVER_RETURN, _RIVER_REGRET, _ITS_STANDARD_ERROR = 0.25717, 2.0386233, 138, 3
_SEA_SIZE, _TREASURE = 8, 0.99


def river_swim(trial: Trial) -> Iterator[Finding]:
    yield every("river: the best gain", _RIVER_GAIN, solve(RiverSwim(), average=True).gain or 0, 5e-6)
    yield every("river: the best return in 20 steps", _RIVER_RETURN, solve(RiverSwim(), horizon=20).start_value, 5e-8)
    _, curves = _regrets(trial, RiverSwim(max_episode_steps=20), horizon=20, runs=400, episodes=500)
    sampling, dithering = (curve.values[:, -1] for curve in curves)
    their_runs = (sampling.std() / _ITS_STANDARD_ERROR) ** 2
    yield on_average("river: posterior sampling's regret", "=", _RIVER_REGRET, sampling, 0.5, their_runs)
    yield clearly_positive("river: ε-greedy's further regret", dithering - sampling)
    trial.compare("river", curves, "RiverSwim, in episodes of 20 steps", whole=True)


def deep_sea(trial: Trial) -> Iterator[Finding]:
    world = DeepSea(_SEA_SIZE, trial.seed)
    yield every("deepsea: the best return", _TREASURE, solve(world).start_value)
    (sampling, dithering), curves = _regrets(trial, world, horizon=_SEA_SIZE, runs=12, episodes=2048)
    yield every("deepsea: posterior sampling's greedy return", _TREASURE, sampling.expected_return())
    yield typical("deepsea: ε-greedy's greedy return", "<=", 0, dithering.expected_return())
    earlier, in_all = curves[0].values[:, [len(curves[0].x) // 2 - 1, -1]].T
    yield clearly_positive(
        "deepsea: the fall in sampling's regret between the two halves", earlier - (in_all - earlier)
    )
    trial.compare("deepsea", curves, f"DeepSea, {_SEA_SIZE} by {_SEA_SIZE}", whole=True)


def _regrets(trial: Trial, world: FiniteWorld, horizon: int, **budget: int) -> tuple[list[Result], list[Curve]]:
    agents = {"posterior sampling": PosteriorSampling(gamma=1, horizon=horizon), "Q-learning, ε 0.1": QLearning()}
    results = {label: trial.train(world, agent, **budget) for label, agent in agents.items()}
    return [*results.values()], [
        dataclasses.replace(each.curve("regret"), label=name) for name, each in results.items()
    ]
