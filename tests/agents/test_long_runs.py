"""What shows only after millions of steps, or in a world with no end: rounding, rare draws and resets."""

import numpy as np
import pytest
from gymnasium import spaces
from scipy import stats

import gridrl
from gridrl import EpsilonGreedy, MonteCarlo, QLearning, VisitCount
from tests.engine.twins import assert_compiles_alike

PAYS = [(0.9, 0, 100, True), (0.1, 0, 110, True)]
COIN = gridrl.FiniteWorld.from_function(1, 3, lambda state, action: None if action else PAYS, 0, max_episode_steps=9)
SURE = gridrl.FiniteWorld.from_function(1, 1, lambda *_: (0, 101, True), 0)
MEAN = pytest.approx(101, abs=0.005)  # five standard errors of the mean of 10**7


@gridrl.rule
def Averaging(q, step, settings, memory):
    q[step.state, step.action] += settings.alpha * (step.reward - q[step.state, step.action])


@gridrl.explorer
def Greedy(q, state, settings, memory, random):
    return q.best_action(state, random)


@pytest.mark.parametrize(
    "agent",
    [MonteCarlo(), QLearning(VisitCount(1)), Averaging(VisitCount(1), explore=Greedy())],
    ids=["MC", "Q", "own"],
)
def test_a_mean_of_ten_million_samples_is_within_sampling_error(agent):
    assert assert_compiles_alike(COIN, agent, steps=40).resume(episodes=10**7).q[0, 0, 0] == MEAN


@gridrl.rule
def ByVisits(q, step, settings, memory):
    q[0, 0] += (step.reward - q[0, 0]) / (10**6 + q.visits(0, 0))


@gridrl.rule(memory={"count": gridrl.Memory()})
def ByOwnCount(q, step, settings, memory):
    memory.count[0] += 1
    q[0, 0] += (step.reward - q[0, 0]) / (10**6 + memory.count[0])


@pytest.mark.parametrize("rule", [ByVisits, ByOwnCount])
def test_so_is_one_that_a_rule_counts_own_updates(rule):
    """As if after a million samples of 100, when each new one counts for less than float32 resolves."""
    q = gridrl.train(SURE, rule(initial=100), steps=300, debug=True).q
    assert q == pytest.approx(100.0003, abs=1e-5)


def test_so_is_one_in_tiles():
    def step(state, action, random):
        return state, 100.0 if random.uniform() < 0.9 else 110.0, True

    world = gridrl.Simulator(lambda random: (0.3,), step, spaces.Box(0, 1), spaces.Discrete(1))
    result = gridrl.train(world, QLearning(VisitCount(1)), discretiser=gridrl.TileCoder(3, 2), steps=10**7, seed=0)
    assert result.q.sum(dtype=float) == MEAN  # only the one state's tiles have any weight


def test_a_tiny_step_size_still_moves_a_large_value():
    """A step of 1e-6 is an eighth of the gap between 100 and the next float32."""
    assert gridrl.train(SURE, QLearning(1e-6, initial=100), steps=300, debug=True).q == pytest.approx(
        100.0003, abs=1e-5
    )
    constant = QLearning(VisitCount(power=0, start=1e-6), initial=100)  # its values have a deviation of 0.002
    assert gridrl.train(COIN, constant, steps=10**7, seed=0).q[0, 0, 0] == pytest.approx(101, abs=0.01)


def test_exploring_at_a_tiny_epsilon_is_as_rare_as_asked_and_uniform():
    world = gridrl.FiniteWorld.from_function(
        1, [1, -1, -1, -1], lambda state, pay: (0, pay, False), 0, max_episode_steps=10**6
    )
    agent = QLearning(0.25, 0, EpsilonGreedy(1e-5), initial=[[1, 0, 0, 0]])
    result = gridrl.train(world, agent, runs=64, steps=10**6, seed=0, threads=1)
    tries = (np.log1p(result.q[:, 0, 1:]) / np.log(0.75)).sum(axis=0)  # each takes a quarter of the way to -1
    assert tries == pytest.approx([160] * 3, abs=5 * 160**0.5)


def test_ties_among_very_many_actions_are_even():
    """Sixteen random bits would choose only every other one of these."""
    actions = 2**17
    world = gridrl.FiniteWorld.from_arrays(np.ones((1, actions, 1)), np.zeros((1, actions)), 0, gamma=0.5)
    visits = gridrl.train(world, QLearning(VisitCount(), explore=EpsilonGreedy(0)), steps=400, seed=0).visits
    by_quarter_and_parity = visits.reshape(4, -1, 2).sum(axis=1)
    assert stats.chisquare(by_quarter_and_parity.ravel()).pvalue > 1e-6


def leaky(state, action):
    return (1, 1, False) if state else [(0.9995, 0, 0, False), (0.0005, 1, 0, False)]


ENDLESS = gridrl.FiniteWorld.from_function(2, 3, leaky, 0, gamma=0.9)


def test_a_world_that_never_ends_is_never_reset():
    results = [gridrl.train(ENDLESS, QLearning(VisitCount(1)), steps=100_000, seed=seed) for seed in range(25)]
    assert not any(result.episodes[0] or result.cut_episodes[0] for result in results)
    shares = [result.visits[0, 1].sum() / 100_000 for result in results]
    assert np.mean(shares) == pytest.approx(0.98, abs=0.02)  # leaving state 0 takes 2,000 steps, give or take as many


@pytest.mark.parametrize(
    ("train", "message"),
    [
        (lambda: gridrl.train(ENDLESS, QLearning(), episodes=5), "never ends, so it has no episodes"),
        (lambda: gridrl.train(ENDLESS, QLearning(), steps=1, debug=True).resume(episodes=5), "no episodes"),
        (lambda: gridrl.sweep(ENDLESS, QLearning(), episodes=5), "no episodes"),
        (lambda: gridrl.train(ENDLESS, MonteCarlo(), steps=5), "learns when an episode ends, and .* never ends"),
    ],
)
def test_what_needs_episodes_is_refused_there(train, message):
    with pytest.raises(gridrl.GridrlError, match=message):
        train()
