"""Sutton and Barto's figure 5.3: one state of blackjack, valued by ordinary and by weighted importance sampling."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from gridrl.agents.explorers import EpsilonGreedy
from gridrl.agents.rules import MonteCarlo
from gridrl.planning.evaluate import evaluate
from gridrl.reproduce.finding import Finding, Trial, clearly_positive, every, on_average
from gridrl.training.curves import Curve
from gridrl.worlds.finite.classics.blackjack import Blackjack
from gridrl.worlds.finite.world import FiniteWorld

RUNS, EPISODES, HIT = 400, 10_000, 1
START, VALUE = (13, 2, 1), -0.2772042  # a soft 13 against a 2, for a player who sticks on 20


def blackjack(trial: Trial) -> Iterator[Finding]:
    world = _from_the_start()
    target, start = [int(world.place_of(state)[0] < 20) for state in range(world.model.states)], world.state_of(START)
    yield every("blackjack: the state's exact value", VALUE, evaluate(world, target).start_value, 5e-8)
    episodes, curves, early = np.unique(np.geomspace(1, EPISODES, 41).round()), [], []
    for name, weighted in (("ordinary", False), ("weighted", True)):
        agent = MonteCarlo(explore=EpsilonGreedy(1.0), target=target, weighted=weighted)
        result = trial.train(world, agent, runs=RUNS, episodes=EPISODES)
        yield on_average(f"blackjack: its {name} estimate", "=", VALUE, result.q[:, start, HIT])
        # The ordinary estimate's errors have long tails. Squared, one run's could outweigh thousands of others.
        early.append(abs(trial.train(world, agent, runs=8000, episodes=2, curve_points=2).q[:, start, HIT] - VALUE))
        if trial.figures:
            errors = (result.snapshots(episodes=episodes)[:, :, start, HIT] - VALUE) ** 2
            curves.append(Curve(episodes, errors, "mean squared error", "episodes", name))
    yield clearly_positive("blackjack: ordinary's further error after 2 episodes", early[0] - early[1])
    trial.compare("blackjack", curves, "Blackjack, off-policy", whole=True, xscale="log", xlim=(1, EPISODES))


def _from_the_start() -> FiniteWorld:
    """The part of the game in which the dealer shows the start's card, so that thousands of tables stay small."""
    game = Blackjack()
    hands = [(total, START[1], ace) for ace in (0, 1) for total in range(12, 22)]

    def step(hand: Any, action: int) -> Any:
        outcomes = game.P[game.state_of(hand)][action]
        return [(chance, hand if ends else game.place_of(to), reward, ends) for chance, to, reward, ends in outcomes]

    return FiniteWorld.from_function(hands, 2, step, [START], name="Blackjack")
