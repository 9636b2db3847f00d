"""What agents converge to."""

import numpy as np
import pytest

import gridrl
from gridrl import DoubleQLearning, EpsilonGreedy, ExpectedSarsa, QLearning, Sarsa, Softmax


def bandit(*rewards, terminal=True):
    return gridrl.FiniteWorld.from_function(1, rewards, lambda _, reward: (0, reward, terminal), 0, max_episode_steps=5)


@pytest.mark.parametrize("rule", [QLearning, Sarsa, ExpectedSarsa, DoubleQLearning, gridrl.MonteCarlo])
def test_learning_bootstraps_through_a_time_limit(rule):
    world = bandit(1, terminal=False)
    result = gridrl.train(world, rule(1, 0.9), steps=400, seed=0, debug=True)
    np.testing.assert_allclose(result.q, 10, rtol=1e-3)
    assert result.episodes[0] == 80
    assert (result.curve("length").values == 5).all()


def test_no_update_crosses_the_end_of_an_episode():
    result = gridrl.train(bandit(1, 2, 3, 4), QLearning(1, 0.9, EpsilonGreedy(1), initial=50), steps=200, seed=0)
    assert result.q.tolist() == [[[1, 2, 3, 4]]]


def test_ties_split_evenly_across_runs():
    result = gridrl.train(bandit(1, 1, 1, 1), QLearning(1, 0, EpsilonGreedy(0)), runs=4000, steps=1, seed=0, threads=1)
    np.testing.assert_allclose(result.q.sum(axis=(0, 1)), 1000, atol=5 * 27.4)


def test_tables_start_as_asked():
    untouched = 0  # a wall
    constant = gridrl.train(gridrl.Warehouse(), QLearning(initial=-3), runs=2, steps=1)
    assert (constant.q[:, untouched] == -3).all()
    drawn = gridrl.train(gridrl.Warehouse(), QLearning(initial=gridrl.RandomValues(2, 4)), runs=500, steps=1, seed=0)
    values = drawn.q[:, untouched]
    assert 2 <= values.min() < 2.05
    assert 3.95 < values.max() <= 4
    assert len(np.unique(values)) > 1990


def test_values_that_overflow_are_an_error():
    with pytest.raises(gridrl.DivergedError, match="diverged to infinity or NaN"):
        gridrl.train(bandit(1e38, 1e38, 1e38, 1e38, terminal=False), QLearning(1, 1), runs=17, steps=1000)


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: QLearning(alpha=0), "alpha must be above 0"),
        (lambda: QLearning(alpha=1.5), "alpha must be a number from 0 to 1, not 1.5"),
        (lambda: QLearning(alpha=gridrl.Linear(2, 0, steps=9)), "alpha must be"),
        (lambda: QLearning(gamma=float("nan")), "gamma must be"),
        (lambda: QLearning(gamma="0.9"), "gamma must be"),
        (lambda: QLearning(explore=0.1), "explore must be an explorer"),
        (lambda: QLearning(initial=float("inf")), "initial must be"),
        (lambda: QLearning().replace(temperature=1), "no setting 'temperature'"),
        (lambda: EpsilonGreedy(-0.1), "epsilon must be"),
        (lambda: EpsilonGreedy(gridrl.VisitCount()), "epsilon must be"),
        (lambda: Softmax(-1), "temperature must be"),
        (lambda: gridrl.Linear(1, 0), "steps= or episodes="),
        (lambda: gridrl.Exponential(1, 0, steps=9), "can't start or end at 0"),
    ],
)
def test_a_bad_hyperparameter_is_named(build, message):
    with pytest.raises(gridrl.GridrlError, match=message):
        build()
