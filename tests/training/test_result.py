import numpy as np
import pytest
from scipy import stats

import gridrl
from tests.naive_learning import record

AGENT = gridrl.QLearning(0.5, 0.9)


@pytest.fixture(scope="module")
def result():
    return gridrl.train(gridrl.Warehouse(), AGENT, runs=20, steps=3000, seed=0)


def test_a_curve_by_steps_averages_the_episodes_that_ended_in_each_stretch():
    result, _, steps = record(gridrl.Warehouse(max_episode_steps=13), AGENT, steps=600)
    curve, ends = result.curve(), 1 + np.flatnonzero([step.ends for step in steps])
    earned = np.diff(np.cumsum([step.reward for step in steps])[ends - 1], prepend=0)
    assert (curve.x[-1], curve.by, curve.label) == (600, "steps", "QLearning")
    for after, until, value in zip([0, *curve.x], curve.x, curve.values[0], strict=False):
        returns = earned[(ends > after) & (ends <= until)]
        assert value == pytest.approx(returns.mean() if len(returns) else np.nan, nan_ok=True)


def test_a_curve_by_the_other_unit_keeps_the_totals(result):
    curve, run = result.curve("length", by="episodes"), int(result.episodes.argmax())
    assert curve.values[run] @ np.diff(curve.x, prepend=0) == pytest.approx(result.learners.runs["length"][run])


def test_the_interval_is_students(result):
    curve = result.curve()
    last = curve.values[:, -1]
    expected = stats.t.interval(0.9, len(last) - 1, last.mean(), stats.sem(last))
    assert [bound[-1] for bound in curve.interval(0.9)] == pytest.approx(expected)


def test_evaluation_tends_to_the_exact_return():
    """On the lake short episodes are mostly failures, so counting first finishers would show."""
    result = gridrl.train(gridrl.FrozenLake(), gridrl.QLearning(0.1, 0.99, initial=1), runs=3, steps=200_000, seed=0)
    returns = result.evaluate(20_000)
    assert returns.shape == (3, 20_000)
    assert result.expected_return().min() > 0.3
    np.testing.assert_allclose(returns.mean(axis=1), result.expected_return(), atol=5 * 0.5 / 20_000**0.5)
    np.testing.assert_allclose(result.gap(), 0.744190 - result.expected_return(), atol=1e-6)


def test_each_run_is_scored_on_episodes_of_its_own():
    """If runs with one policy met the same episodes, their interval would be ± 0 around those episodes' luck."""
    world, agent = gridrl.Warehouse(), AGENT.replace(initial=gridrl.solve(gridrl.Warehouse(), 0.9).q)
    many, few = (gridrl.train(world, agent, runs=runs, steps=1, seed=0) for runs in (40, 2))
    means, [exact] = many.evaluate(10).mean(axis=1), set(many.expected_return())
    assert 0 < abs(means.mean() - exact) < 4 * stats.sem(means)
    np.testing.assert_array_equal(few.evaluate(10), many.evaluate(10)[:2])


def test_evaluation_says_how_many_endless_episodes_it_cut():
    result = gridrl.train(gridrl.CliffWalking(), steps=1, seed=0)
    with pytest.warns(RuntimeWarning, match="2 of 2 episodes did not end"):
        assert result.evaluate(2).tolist() == [[-np.inf, -np.inf]]
    assert (result.expected_return()[0], result.gap()[0], result.loops()[0]) == (-np.inf, np.inf, True)


def test_monte_carlo_is_not_stuck_for_ever_where_there_is_no_time_limit():
    circling = gridrl.MonteCarlo(explore=gridrl.Follow([0] * 48))
    result = gridrl.train(gridrl.CliffWalking(), circling, episodes=2, steps=10**6, seed=0)
    assert (result.cut_episodes.tolist(), result.steps.tolist()) == ([2], [200_000])


def test_a_last_sliver_of_a_curve_joins_the_stretch_before():
    curve = gridrl.train(gridrl.Warehouse(), AGENT, steps=2049, seed=0).curve()
    assert curve.x[-3:].tolist() == [1920, 1984, 2049]


def test_a_policy_takes_one_observation_or_a_batch(result):
    act = result.policy(run=2)
    assert type(act(np.int64(42))) is int
    assert act(np.array([42, 55])).tolist() == [result.q[2, 42].argmax(), result.q[2, 55].argmax()]


def test_a_policy_reads_coordinates():
    result = gridrl.train(gridrl.Warehouse(observation="coordinates"), seed=0)
    assert result.policy()(np.array([1, 9], np.float32)) == 3


@pytest.mark.parametrize("observation", [121, -1, 0.5, np.zeros(4, np.float32), "3"])
def test_a_policy_refuses_another_worlds_observation(result, observation):
    with pytest.raises(gridrl.GridrlError, match="wrong world"):
        result.policy()(observation)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: gridrl.train("warehouse"), "expected a world"),
        (lambda: gridrl.train(gridrl.Warehouse), "expected a world"),
        (lambda: gridrl.train(gridrl.Warehouse(), gridrl.QLearning), "expected an agent"),
        (lambda: gridrl.train(gridrl.Warehouse(), runs=0), "runs must be"),
        (lambda: gridrl.train(gridrl.Warehouse(), steps=1.5), "steps must be"),
        (lambda: gridrl.train(gridrl.Warehouse(), seed=-1), "seed must be"),
        (lambda: gridrl.train(gridrl.Warehouse(), threads=0), "threads must be"),
        (lambda: gridrl.train(gridrl.Warehouse(), device="gpu"), "device must be"),
        (lambda: gridrl.train(gridrl.Warehouse(), runs=2 * 10**9), "would need .* GB of memory"),
        (lambda: gridrl.train(gridrl.Warehouse(), runs=10**4, num_envs=10**9), "would need .* GB of memory"),
        (lambda: gridrl.train([gridrl.Warehouse(), gridrl.Rooms()]), "must be the same size"),
        (lambda: gridrl.train(gridrl.Warehouse(), steps=1).route((0, 0)), r"start \(0, 0\) is on a wall"),
        (lambda: gridrl.train(gridrl.Warehouse(), steps=1).route((-1, 5)), "off the map"),
        (lambda: gridrl.train(gridrl.Warehouse(), steps=1).policy(run=1), "run must be"),
        (lambda: gridrl.Warehouse(gridrl.Layout([[0, 1, 0]]), (0, 0)), "unreachable"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(gridrl.GridrlError, match=message):
        call()
