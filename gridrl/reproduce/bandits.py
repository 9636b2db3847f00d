"""Sutton and Barto's ten-armed testbed: ε-greedy (figure 2.2) and upper confidence bounds (figure 2.4)."""

import dataclasses
from collections.abc import Iterator

import numpy as np

from gridrl.agents.explorers import UCB, EpsilonGreedy
from gridrl.agents.explorers.explorer import Explorer
from gridrl.agents.rules import QLearning
from gridrl.agents.schedules import VisitCount
from gridrl.reproduce.finding import Finding, Trial, clearly_positive, on_average
from gridrl.training.curves import Curve
from gridrl.training.results.result import Result
from gridrl.worlds.finite.classics.bandit import Bandit

BANDITS, ARMS, STEPS = 2000, 10, 1000

# The book draws these. The mean rewards are from plain learners that share no code with gridrl, on other bandits.
_BY_EPSILON, _WITH_BOUNDS, _ROUNDING = {0.1: 1.30, 0.01: 1.20, 0.0: 1.02}, 1.39, 0.005


def testbed(trial: Trial) -> Iterator[Finding]:
    bandits, rewards, shares, earned = _bandits(trial), [], [], []
    for epsilon, expected in _BY_EPSILON.items():
        result, label = _learned(trial, bandits, EpsilonGreedy(epsilon)), f"ε {epsilon:g}"
        rewards.append(_rewards(result, label))
        earned.append(rewards[-1].values.mean(axis=1))
        yield on_average(f"testbed: mean reward, {label}", "=", expected, earned[-1], _ROUNDING, BANDITS)
        if trial.figures:
            shares.append(_chance_of_best_arm(result, bandits, epsilon, label))
    yield clearly_positive("testbed: the lead of ε 0.1 over ε 0.01", earned[0] - earned[1])
    if trial.figures:
        from gridrl.view.charts import plots

        figure = plots.panels([rewards, shares], title="Ten-armed testbed")
        figure.axes[1].set_ylim(0, 1)
        trial.keep("testbed", figure)


def upper_confidence_bounds(trial: Trial) -> Iterator[Finding]:
    bandits, explorers = _bandits(trial), {"UCB, c 2": UCB(2.0), "ε 0.1": EpsilonGreedy(0.1)}
    curves = [_rewards(_learned(trial, bandits, explore), label) for label, explore in explorers.items()]
    bounds, greedy = (curve.values for curve in curves)
    yield on_average("ucb: mean reward", "=", _WITH_BOUNDS, bounds.mean(axis=1), _ROUNDING, BANDITS)
    yield clearly_positive("ucb: its lead over ε 0.1", (bounds - greedy).mean(axis=1))
    trial.compare("ucb", curves, "Ten-armed testbed", whole=True)


def _bandits(trial: Trial) -> list[Bandit]:
    return [Bandit(means) for means in np.random.default_rng(trial.seed).standard_normal((BANDITS, ARMS))]


def _learned(trial: Trial, bandits: list[Bandit], explore: Explorer) -> Result:
    return trial.train(bandits, QLearning(VisitCount(1), 1.0, explore), steps=STEPS, curve_points=STEPS)


def _rewards(result: Result, label: str) -> Curve:
    return dataclasses.replace(result.curve("reward"), label=label)


def _chance_of_best_arm(result: Result, bandits: list[Bandit], epsilon: float, label: str) -> Curve:
    steps = np.r_[1:20, 20 : STEPS + 1 : 10]
    q = result.snapshots(steps=steps - 1)[:, :, 0]
    greedy = q == q.max(axis=2, keepdims=True)
    takes_best = greedy[np.arange(BANDITS), :, [bandit.means.argmax() for bandit in bandits]] / greedy.sum(axis=2)
    return Curve(steps + 0.0, (1 - epsilon) * takes_best + epsilon / ARMS, "chance of the best arm", "steps", label)
