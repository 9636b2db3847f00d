"""Examples 6.5 to 6.7 and 10.1 of Sutton and Barto's *Reinforcement Learning: An Introduction*."""

import dataclasses
import itertools
from collections.abc import Iterator

import numpy as np
from scipy.special import ndtri

from gridrl.agents.encoders.tiles import TileCoder
from gridrl.agents.explorers import EpsilonGreedy
from gridrl.agents.rules import DoubleQLearning, QLearning, Sarsa
from gridrl.reproduce.finding import Finding, Trial, clearly_positive, every, on_average
from gridrl.worlds.classic_control.mountain_car import MountainCar
from gridrl.worlds.finite.classics.toy_text import CliffWalking
from gridrl.worlds.finite.world import FiniteWorld

_WIND = (0, 0, 0, 1, 1, 1, 2, 2, 1, 0)
# By λ, the mean lengths of episodes 1 to 50 and 151 to 200, over so many runs of a plain learner.
_CAR_LENGTHS, _CAR_RUNS = {0.0: (277, 134), 0.9: (209, 109)}, 30


def cliff(trial: Trial) -> Iterator[Finding]:
    world, settings = CliffWalking(), (0.5, 1.0, EpsilonGreedy(0.1))
    q_learning, sarsa = (trial.train(world, rule(*settings), runs=1000, episodes=500) for rule in (QLearning, Sarsa))
    trial.compare("cliff", [q_learning.curve(), sarsa.curve()])
    online, safer = (result.curve().values[:, -100:].mean(axis=1) for result in (q_learning, sarsa))
    yield every("cliff: Q-learning's greedy return", -13, q_learning.expected_return())
    # It takes thousands of episodes for the values away from the edge to settle, and the limit needs them.
    settled = trial.train(world, QLearning(*settings), runs=256, episodes=16_384, curve_points=2).curve().values[:, -1]
    yield on_average("cliff: Q-learning's online return in the limit", "=", -50.8, settled, rounding=0.05)
    yield on_average("cliff: SARSA's online return", "<=", -20.7, safer, rounding=0.05)
    yield clearly_positive("cliff: SARSA's lead online", safer - online)


def windy(trial: Trial) -> Iterator[Finding]:
    def blown(cell: tuple[int, int], move: tuple[int, int]) -> tuple[tuple[int, int], float, bool]:
        reached = min(max(cell[0] + move[0] - _WIND[cell[1]], 0), 6), min(max(cell[1] + move[1], 0), 9)
        return reached, -1, reached == (3, 7)

    cells, moves = itertools.product(range(7), range(10)), [(-1, 0), (0, 1), (1, 0), (0, -1)]
    result = trial.train(FiniteWorld.from_function(cells, moves, blown, start=(3, 0), name="Windy gridworld"), runs=100)
    yield every("windy: moves", 15, [result.route(run=run).length for run in range(result.runs)])
    trial.draw("windy", result)


def maximisation_bias(trial: Trial) -> Iterator[Finding]:
    """From A, right ends the episode, and left leads to B, whose ten actions each end it at a mean reward of -0.1."""
    noise = ndtri((np.arange(64) + 0.5) / 64)  # a finite world's stand-in for the standard normal
    gamble = [(1 / len(noise), "B", reward, True) for reward in (noise / noise.std() - 0.1).tolist()]
    from_a = {0: ("B", 0, False), 1: ("A", 0, True)}
    world = FiniteWorld.from_function(
        "AB", 10, lambda state, action: gamble if state == "B" else from_a.get(action), "A"
    )
    curves = []
    for rule in (QLearning, DoubleQLearning):
        lengths = trial.train(world, rule(0.1, 1.0), runs=10_000, episodes=300, curve_points=300).curve("length")
        curves.append(dataclasses.replace(lengths, values=lengths.values - 1, of="share of runs that go left from A"))
    single, double = (curve.values[:, curve.mean.argmax()] for curve in curves)
    yield on_average("bias: Q-learning's peak share of left", "=", 0.95, single, rounding=0.01)
    yield on_average("bias: Double Q's peak share of left", "<=", 0.5, double, rounding=0.01)
    trial.compare("bias", curves, "Maximisation bias", ylim=(0, 1))


def tiles(trial: Trial) -> Iterator[Finding]:
    world, coder, curves = MountainCar(max_episode_steps=None), TileCoder(tilings=8, tiles=8), []
    for lam, expected in _CAR_LENGTHS.items():
        agent, label = Sarsa(0.5, 1.0, EpsilonGreedy(0.0), lam=lam), f"SARSA({lam:g})"
        curve = trial.train(world, agent, runs=100, episodes=200, discretiser=coder).curve("length")
        for first, mean in zip((1, 151), expected, strict=True):
            lengths = curve.values[:, first - 1 : first + 49].mean(axis=1)
            name = f"tiles: {label}'s steps in episodes {first} to {first + 49}"
            yield on_average(name, "=", mean, lengths, 0.5, _CAR_RUNS)
        curves.append(dataclasses.replace(curve, label=label))
    ticks = [100, 200, 400, 1000]
    trial.compare(
        "tiles", curves, "MountainCar with 8 tilings", yscale="log", ylim=(90, 1200), yticks=ticks, yticklabels=ticks
    )
