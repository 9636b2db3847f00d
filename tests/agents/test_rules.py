"""Each rule and explorer on numbers worked out on paper. Outside a kernel they are plain Python."""

import math
from types import SimpleNamespace

import numpy as np
import pytest
from scipy import stats

import gridrl
from gridrl.agents.explorers.explorer import Indicator
from gridrl.agents.tables.values import Values
from gridrl.compile import rng
from gridrl.compile.draws import halves, random_at

STREAMS = [halves(key) for key in rng.stream_keys(0, np.arange(1000))]
pytestmark = pytest.mark.filterwarnings("ignore:overflow", "ignore:invalid")  # as machine code does


class Row(Values):
    def __init__(self, *values, visits=None):
        super().__init__(values=np.float32(values), counts=visits, actions=len(values), scalar=True)

    def __getitem__(self, entry):
        return self.values[entry[1]]

    def visits(self, state, action):
        return np.float32(self.counts[action])


@pytest.mark.parametrize(
    ("rule", "ends", "expected"),
    [
        (gridrl.QLearning, False, 3),  # 2 + 0.25 * (1 + 0.5 * 10 - 2)
        (gridrl.QLearning, True, 1.75),
        (gridrl.Sarsa, False, 1.25),
        (gridrl.ExpectedSarsa, False, 1.25),
        (gridrl.DoubleQLearning, False, 2.5),  # the mean of 3, and the other table's 2
    ],
)
def test_one_update(rule, ends, expected):
    """From state 0 by action 0 to state 1, for a reward of 1. There the policy takes action 2."""
    world = gridrl.FiniteWorld.from_function(2, 3, lambda state, action: (1, 1, ends), 0)
    agent = rule(0.25, 0.5, gridrl.Follow([0, 2]), initial=[[2, 7, 7], [3, 10, -4]])
    assert gridrl.train(world, agent, steps=1, debug=True).q.tolist() == [[[expected, 7, 7], [3, 10, -4]]]


@pytest.mark.parametrize(
    ("explore", "q", "expected"),
    [
        (gridrl.EpsilonGreedy(0), Row(1, 1, 0, 0), [1, 1, 0, 0]),
        (gridrl.EpsilonGreedy(0), Row(3, 0, 3, 3), [1, 0, 1, 1]),
        (gridrl.EpsilonGreedy(0), Row(0, 1e-12, 0, 0), [0, 1, 0, 0]),
        (gridrl.EpsilonGreedy(0.3), Row(0, 5, -np.inf, 1), [0.1, 0.8, 0, 0.1]),
        (gridrl.EpsilonGreedy(1), Row(-np.inf, 5, -3e38, -np.inf), [0, 1, 1, 0]),
        (gridrl.Softmax(2), Row(0, 2, -np.inf, 4), [1, math.e, 0, math.e**2]),
        (gridrl.Softmax(1), Row(1e6, -1e6, 1e6), [1, 0, 1]),
        (gridrl.Softmax(1e-300), Row(-1e6, -1e6, -2e6), [1, 1, 0]),
        (gridrl.Softmax(0), Row(0, 1e-12), [0, 1]),
        (gridrl.UCB(1), Row(9, 0, -np.inf, -5, visits=[3, 0, 0, 0]), [0, 1, 0, 1]),
        # With 101 visits the bonuses are 0.215 and 2.148 times c, so the lead of 2 is lost at c = 1.035.
        (gridrl.UCB(1.03), Row(2, 0, visits=[100, 1]), [1, 0]),
        (gridrl.UCB(1.04), Row(2, 0, visits=[100, 1]), [0, 1]),
        (gridrl.LeastTried(), Row(9, -np.inf, 0, visits=[3, 0, 2]), [0, 0, 1]),
        # The difference of two noises has deviation 2√2.
        (gridrl.Noise(2), Row(1, -np.inf, 3), [stats.norm.cdf(-(0.5**0.5)), 0, stats.norm.cdf(0.5**0.5)]),
        (gridrl.Noise(0), Row(1e6, 1e6, 0), [1, 1, 0]),
    ],
)
def test_action_frequencies_and_their_stated_chances(explore, q, expected):
    part, expected = explore.part, np.array(expected) / sum(expected)
    settings = SimpleNamespace(**{name: np.float32(value) for name, value in explore.settings().items()})
    streams = STREAMS if expected.max() < 1 else STREAMS[:50]
    chosen = [part.function(q, 0, settings, None, random_at(stream, rng.ACTING)) for stream in streams]
    counts, possible = np.bincount(chosen, minlength=len(expected)), expected > 0
    assert not counts[~possible].any()
    if possible.sum() > 1:
        assert stats.chisquare(counts[possible], len(streams) * expected[possible]).pvalue > 1e-6
    chances = [part.mean(q, 0, settings, None, Indicator(action)) for action in range(q.actions)]
    assert chances == pytest.approx(expected, abs=1e-6)
    assert part.mean(q, 0, settings, None, q) == pytest.approx(expected[possible] @ q.values[possible], rel=1e-5)
