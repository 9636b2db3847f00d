"""Each way of looking back is held to training afresh as far as that point, or to the slow learner."""

import sys
import tracemalloc
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
from bs4 import BeautifulSoup
from scipy import stats

import gridrl
from gridrl.training.results import rerun

CLIFF, FLOOR = gridrl.CliffWalking(), gridrl.Warehouse()
AGENT = gridrl.QLearning(0.5, 0.9)


def train(world=FLOOR, agent=AGENT, **budget):
    return gridrl.train(world, agent, **{"runs": 3, "seed": 1} | budget)


def labels(figure):
    return [axes.get_ylabel().replace("\n", " ") for axes in figure.axes]


@pytest.mark.parametrize("budget", [{"steps": 1000}, {"episodes": 40}], ids=str)
@pytest.mark.parametrize("by", ["steps", "episodes"])
def test_each_point_is_that_of_training_no_further(budget, by):
    result = train(curve_points=8, **budget)
    gaps, errors, shares = (result.curve(of, by) for of in ("gap", "error", "optimal"))
    np.testing.assert_array_equal(gaps.x, result.curve(by=by).x)
    tables, exact, acting = result.snapshots(**{by: gaps.x}), gridrl.solve(FLOOR, 0.9), FLOOR.model.start > 0
    for point, x in enumerate(gaps.x):
        stopped = train(**budget | {by: x})
        np.testing.assert_array_equal(tables[:, point], stopped.q)
        np.testing.assert_array_equal(gaps.values[:, point], stopped.gap())
        wrong = (stopped.q.max(axis=2) - exact.values)[:, acting]
        np.testing.assert_allclose(errors.values[:, point], np.sqrt((wrong**2).mean(axis=1)))
        right = np.take_along_axis(exact.optimal, stopped.q.argmax(axis=2).T, axis=1)[acting]
        np.testing.assert_allclose(shares.values[:, point], right.mean(axis=0))


def test_snapshots_come_in_the_order_asked_and_a_run_that_ended_gives_its_last():
    result = train(agent=None)
    assert len(set(result.steps)) > 1
    tables = result.snapshots(steps=[result.steps.max(), 0, 0], runs=2)
    np.testing.assert_array_equal(tables[:, 0], result.q[:2])
    assert (tables[:, 1:] == 100).all()
    assert not result.curve("gap").values[:, -1].any()


def test_a_prediction_is_measured_against_its_policys_values_where_it_goes():
    down_or_right = np.zeros((48, 4))
    down_or_right[:24, 2], down_or_right[24:35, 1], down_or_right[35, 2], down_or_right[36:, 0] = 1, 1, 1, 1
    result = train(CLIFF, gridrl.Sarsa(1, 1, gridrl.Follow(down_or_right)), episodes=13)
    # Each episode carries the true value one move further back along the 13.
    expected = [np.sqrt(np.mean(np.maximum(np.arange(1, 14) - episodes, 0) ** 2)) for episodes in range(1, 14)]
    np.testing.assert_allclose(result.curve("error").mean, expected)
    np.testing.assert_allclose(result.by_run("mean_error"), np.mean(expected))
    figure = result.plot()
    assert (labels(figure)[0], figure.axes[1].get_title("left")) == ("RMS error of the values", "Values")


def test_a_change_of_world_is_rerun_at_each_runs_own_step(tmp_path):
    blocked = gridrl.Warehouse(FLOOR.layout.block([(2, 7)]))
    before = train(episodes=20)
    before.resume(world=blocked, steps=3000).save(tmp_path / "moved.npz")
    curve = gridrl.load(tmp_path / "moved.npz").curve("gap", "steps")
    assert ((curve.x > before.steps.min()) & (curve.x < before.steps.max())).any()
    for run, moved in enumerate(before.steps):
        for x, gap in list(zip(curve.x, curve.values[run], strict=True))[::3]:
            stopped = train(steps=x) if x <= moved else before.resume(world=blocked, steps=min(x - moved, 3000))
            assert gap == stopped.gap()[run]


def test_each_run_is_measured_in_its_own_world_and_in_blocks(monkeypatch):
    result = train([FLOOR, gridrl.Warehouse(FLOOR.layout.block([(2, 7)]))], steps=2000)
    whole = result.curve("gap").values
    np.testing.assert_array_equal(whole[:, -1], result.gap())
    monkeypatch.setattr(rerun, "_MOST_BYTES_AT_ONCE", 1)
    np.testing.assert_array_equal(result.curve("gap").values, whole)


def test_a_curve_keeps_no_tables():
    result = train(gridrl.Warehouse(gridrl.Layout(np.zeros((60, 60), bool)), (0, 0)), steps=512, curve_points=512)
    result.curve("error")
    tracemalloc.start()
    result.curve("error")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 512 * result.q.nbytes / 10


def test_visits_are_the_moves_that_changed_the_table():
    result = train(CLIFF, gridrl.QLearning(0.01, 0.0), steps=200)
    changed = np.diff(result.snapshots(steps=range(201)), axis=1) != 0
    np.testing.assert_array_equal(result.visits, changed.sum(axis=1))
    assert result.visits.sum() == 600


def test_a_gymnasium_environment_has_visits_and_a_plot_but_no_rerun():
    result = gridrl.train(gym.make("FrozenLake-v1"), AGENT, steps=200, seed=0)
    assert result.visits.sum() == 200
    assert labels(result.plot()) == ["undiscounted return per episode"]
    assert list(next(result.rows())) == ["run", "online", "steps", "episodes"]
    with pytest.raises(gridrl.ReplayError, match="Gymnasium environment"):
        result.snapshots(steps=[1])


def test_what_an_older_version_trained_is_refused_but_still_plotted():
    result = gridrl.load(Path(__file__).parents[1] / "saved/format-1-result.npz")
    with pytest.raises(gridrl.ReplayError, match="another version"):
        result.curve("gap")
    assert labels(result.plot())[0] == "undiscounted return per episode"


def test_another_path_to_the_same_table_is_not_believed():
    result = train(CLIFF, gridrl.QLearning(1, 1, gridrl.EpsilonGreedy(1)), steps=100_000, runs=1)
    other = train(CLIFF, result.agent, steps=100_000, runs=1, seed=2)
    np.testing.assert_array_equal(result.q, other.q)
    with pytest.raises(gridrl.ReplayError):
        gridrl.Result(other.setup, result.learners, result.budget).curve("gap")


def test_under_exploring_starts_the_plot_shows_only_the_policys_progress():
    result = train(agent=gridrl.default_agent(FLOOR).replace(exploring_starts=True))
    figure = result.plot()
    assert labels(figure) == ["policy's gap to the optimum", "share of states with an optimal action", "row"]
    gaps, shares = (axes.lines[0].get_ydata() for axes in figure.axes[:2])
    assert (gaps[0] > 100, gaps[-1], shares[0] < 0.5, shares[-1]) == (True, 0, True, 1)


def test_runs_that_loop_make_a_mean_infinite_and_are_drawn_as_a_share():
    result = train(CLIFF, gridrl.QLearning(0.5), runs=4, episodes=60)
    curve, (mean, share, *_) = result.curve("gap"), result.plot(of="gap").axes
    looping = np.isinf(curve.values).mean(axis=0)
    assert {0, 1} < set(looping)
    np.testing.assert_array_equal(np.isinf(curve.mean), looping > 0)
    np.testing.assert_array_equal(share.lines[0].get_ydata(), looping)
    np.testing.assert_array_equal(mean.lines[0].get_xdata(), curve.x[looping < 1])


def test_a_difference_is_paired_by_run():
    first, second = train(runs=4, steps=900), train(agent=AGENT.replace(alpha=0.1), steps=900)
    expected = stats.ttest_rel(first.by_run("online")[:3], second.by_run("online")).confidence_interval(0.9)
    assert first.difference(second, "online", 0.9).interval == pytest.approx(expected)
    assert np.isnan(train(CLIFF, steps=1).difference(train(CLIFF, steps=2)).mean)  # every run of both loops


def test_tables_keep_users_text_as_text():
    name = "<script>$x$ & co"
    world = gridrl.FiniteWorld(CLIFF.model, name=name)
    sweep = gridrl.sweep(world, {"<i>a": AGENT, "b": AGENT}, runs=2, episodes=200, seed=0)
    for shown in (sweep, sweep["<i>a"], train(world, episodes=200)):
        page = BeautifulSoup(shown._repr_html_(), "html.parser")
        assert name in page.get_text()
        assert not page.select("script, i")
        assert "-13 ± 0" in [cell.get_text() for cell in page.select("td")]


def test_a_frame_has_a_row_for_each_run(monkeypatch):
    pytest.importorskip("pandas")
    result = train(steps=500)
    np.testing.assert_array_equal(result.to_frame()[["gap", "episodes"]].T, [result.gap(), result.episodes])
    monkeypatch.setitem(sys.modules, "pandas", None)
    with pytest.raises(gridrl.UnavailableError, match=r"\[pandas\]"):
        result.to_frame()


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda result: result.curve("remorse"), "of must be one of"),
        (lambda result: result.curve("gap", runs=0), "runs must be"),
        (lambda result: result.snapshots(), "either steps"),
        (lambda result: result.snapshots(steps=[11]), "from 0 to 10"),
        (lambda result: result.snapshots(steps=[0.5]), "whole number"),
        (lambda result: result.difference("Sarsa"), "another result"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(gridrl.GridrlError, match=message):
        call(train(steps=10))
