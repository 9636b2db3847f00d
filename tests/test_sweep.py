import csv
import dataclasses
import errno
import os
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np
import pytest
from scipy import stats

import gridrl
from gridrl.storage import archive
from gridrl.sweeps import sweep as sweep_module
from gridrl.sweeps.blocks import Plan
from gridrl.sweeps.grid import settings_for
from gridrl.training.setup.setup import prepare

CLIFF = gridrl.CliffWalking()
AGENT = gridrl.QLearning(0.5, 1.0)
ALPHAS = {"alpha": [0.2, 0.9]}


def small(**changes):
    arguments = {"world": CLIFF, "agent": AGENT, "grid": ALPHAS, "runs": 6, "episodes": 40, "seed": 3}
    return gridrl.sweep(**arguments | changes)


def everything(result):
    return {label: (each.run_ids, each.steps, each.greedy, each.curve().values) for label, each in result.items()}


def assert_equals_training(result, **budget):
    for setting in result.values():
        alone = gridrl.train(setting.worlds, setting.agent, runs=result.runs, seed=result.seed, **budget)
        np.testing.assert_array_equal(setting.q, alone.q)
        np.testing.assert_array_equal([setting.steps, setting.episodes], [alone.steps, alone.episodes])
        np.testing.assert_array_equal([setting.greedy, setting.gap], [alone.expected_return(), alone.gap()])
        for by in ("steps", "episodes"):
            np.testing.assert_equal(vars(setting.curve(by=by)), vars(alone.curve(by=by)) | {"label": setting.label})


@pytest.fixture
def blocks(monkeypatch):
    """The jobs of each block that is trained."""
    seen, run = [], Plan.run
    monkeypatch.setattr(Plan, "run", lambda plan, jobs, *rest: seen.append(jobs.tolist()) or run(plan, jobs, *rest))
    return seen


def interrupt_after(count, blocks):
    def progress(share, updates):
        if len(blocks) > count:
            raise KeyboardInterrupt

    return progress


@pytest.mark.parametrize(("block_runs", "threads"), [(None, 2), (1, 1), (17, 2)])
@pytest.mark.parametrize("budget", [{"steps": 3001}, {"episodes": 30}, {"episodes": 300, "steps": 2500}], ids=str)
def test_each_setting_equals_training_it_alone(budget, block_runs, threads):
    grid = {"epsilon": [0.05, 0.4], "rule": [gridrl.QLearning, gridrl.Sarsa], "initial": [gridrl.RandomValues()]}
    result = gridrl.sweep(
        CLIFF, AGENT, grid, runs=10, seed=1, keep_tables=True, block_runs=block_runs, threads=threads, **budget
    )
    assert len(result) == 4
    assert_equals_training(result, **budget)


def test_blocks_that_stop_at_different_resolutions_merge_exactly():
    # A run that settles on a lesser prize finds the best only by exploring, so waits differ many times over.
    prizes = gridrl.FiniteWorld.from_function(1, 4, lambda state, action: (0, 1 + action, True), 0)
    for block_runs in (1, 5, None):
        result = gridrl.sweep(
            prizes, AGENT, {"epsilon": [0.005, 0.05]}, seed=0, curve_points=8, keep_tables=True, block_runs=block_runs
        )
        assert all(each.steps.max() > 4 * each.steps.min() for each in result.values())
        assert_equals_training(result, curve_points=8)


def test_a_continuous_world_is_scored_by_playing():
    world, shared = gridrl.CartPole(), {"runs": 3, "steps": 3000, "seed": 0}
    shared["discretiser"] = gridrl.Discretiser(4, [-2, -2, -0.2, -2], [2, 2, 0.2, 2])
    result = gridrl.sweep(world, AGENT, ALPHAS, eval_episodes=7, block_runs=2, **shared)
    setting = result["alpha=0.9"]
    np.testing.assert_array_equal(setting.greedy, gridrl.train(world, setting.agent, **shared).evaluate(7).mean(1))
    assert result.optimum is None
    assert "gap" not in result.summary()
    with pytest.raises(gridrl.GridrlError, match="finite world"):
        setting.estimate("gap")


@pytest.mark.parametrize(
    ("agent", "grid"),
    [
        (gridrl.Sarsa(0.5, 1.0), {"n": [1, 3, 4, 9]}),
        (gridrl.Sarsa(0.1, 1.0, lam=0.5), {"lam": [0, 0.5, 0.9], "traces": ["replacing", "accumulating"]}),
        (gridrl.MonteCarlo(gamma=0.9, exploring_starts=True), {"first_visit": [True, False]}),
        (gridrl.DynaQ(), {"planning": [0, 7], "bonus": [0, 0.01]}),
        (gridrl.PrioritisedSweeping(), {"planning": [1, 7], "threshold": [0, 0.5]}),
        (AGENT, {"initial": [np.zeros((48, 4)), np.arange(384.0).reshape(2, 48, 4)]}),
        (gridrl.Sarsa(), {"explore": [gridrl.Follow([0] * 48), gridrl.Follow([[0.25] * 4] * 48)]}),
    ],
    ids=lambda value: type(value).__name__,
)
def test_every_method_is_swept_and_looked_back_at_as_if_trained_alone(agent, grid, tmp_path):
    for _ in ("trained", "read from the checkpoint"):
        # In blocks of 4 the runs take turns, which needs only the kernels that single runs compile.
        result = gridrl.sweep(
            CLIFF, agent, grid, runs=3, steps=600, keep_tables=True, block_runs=4, checkpoint=tmp_path
        )
    assert_equals_training(result, steps=600)
    for setting in result.values():
        halfway = gridrl.train(CLIFF, setting.agent, runs=3, steps=300, seed=result.seed)
        np.testing.assert_array_equal(setting.snapshots(steps=[300])[:, 0], halfway.q)


def test_a_sweep_gives_curves_of_the_gap_visits_and_paired_differences():
    result = small(runs=3, grid={"initial": [0, -5]}, block_runs=2)
    alone, other = (gridrl.train(CLIFF, each.agent, runs=3, episodes=40, seed=3) for each in result.values())
    np.testing.assert_array_equal(result.curves("gap")[0].values, alone.curve("gap").values)
    np.testing.assert_array_equal(result["initial=0"].visits, alone.visits)
    assert result.difference(*result, "mean_error") == alone.difference(other, "mean_error")
    assert [row["error"] for row in result.rows("curves", of="error")][40:] == other.curve("error").mean.tolist()


def test_a_rule_that_is_asked_for_by_name_stays_that_rule():
    world = gridrl.Warehouse(gridrl.Layout(np.zeros((40, 40), bool)), (0, 0))
    assert type(gridrl.default_agent(world)) is gridrl.PrioritisedSweeping
    grid = {"rule": [gridrl.PrioritisedSweeping, gridrl.QLearning], "gamma": [0.9]}
    unset = dict.fromkeys(["runs", "discretiser", "curve_points"])
    settings = settings_for(world, None, grid, partial(prepare, num_envs=1, seed=0, by_episode=False, **unset))
    assert [type(each.setup.agents[0]) for each in settings] == grid["rule"]


def test_a_budget_in_episodes_gets_the_default_agent_that_train_gives_it():
    world = gridrl.Warehouse(gridrl.Layout(np.zeros((40, 40), bool)), (0, 0))
    swept = gridrl.sweep(world, grid={"exploring_starts": [False]}, runs=1, episodes=2, seed=0)
    assert list(swept) == ["exploring_starts=False"]
    assert gridrl.sweep(world, runs=1, episodes=2, seed=0).best.agent == gridrl.train(world, episodes=2).agent


@pytest.mark.parametrize("where", ["on_this_machine", "on_a_cluster"])
def test_users_own_parts(where, tmp_path):
    """As a script, whose parts no worker can import. Uncompiled, it is quicker."""
    if where == "on_a_cluster":
        pytest.importorskip("distributed")
    command = [sys.executable, "-m", "tests.own_parts_in_sweeps", where, tmp_path]
    subprocess.run(command, cwd=Path(__file__).parents[1], env=os.environ | {"NUMBA_DISABLE_JIT": "1"}, check=True)


def test_settings_with_one_kernel_share_a_batch(blocks):
    small(grid={"alpha": [0.2, 0.9], "rule": [gridrl.QLearning, gridrl.Sarsa]}, runs=2)
    assert blocks == [[0, 1, 4, 5], [2, 3, 6, 7]]


def test_a_sweep_larger_than_memory_runs_in_blocks(monkeypatch, blocks):
    whole, each = small(), small().retrain().setup.batch.bytes_per_run(1, 512)
    blocks.clear()
    monkeypatch.setattr(sweep_module, "available_memory", lambda: 9 * each)
    np.testing.assert_equal(everything(small()), everything(whole))
    assert max(map(len, blocks)) < 9


def test_runs_take_a_list_of_worlds_in_turn(tmp_path):
    seas = [gridrl.DeepSea(4, seed) for seed in range(3)]
    assert small(world=seas, runs=None).runs == 3
    for _ in ("trained", "read from the checkpoint"):
        result = small(world=seas, runs=7, keep_tables=True, block_runs=5, checkpoint=tmp_path)
    assert_equals_training(result, episodes=40)
    assert result.optimum == pytest.approx(0.99)
    with pytest.raises(gridrl.SavedFileError, match="differs in its world;"):
        small(world=seas[::-1], runs=7, keep_tables=True, checkpoint=tmp_path)


def test_worlds_of_different_sizes_each_get_their_own_agent_and_optimum(tmp_path):
    layouts = {size: gridrl.parse_map("S" + "." * size + "G") for size in (2, 30)}
    worlds = {size: gridrl.Warehouse(layout, start=(0, 0)) for size, layout in layouts.items()}
    for _ in ("trained", "read from the checkpoint"):
        result = gridrl.sweep(grid={"world": worlds}, runs=2, seed=0, keep_tables=True, checkpoint=tmp_path)
    assert_equals_training(result)
    assert {label: each.optimum for label, each in result.items()} == {"world=2": 98, "world=30": 70}
    assert result.optimum is None
    assert [row["world"] for row in result.rows("settings")] == [2, 30]
    # A time limit that was left to its default follows the new layout, and is not the first world's.
    made_again = small(
        world=worlds[2],
        agent=lambda world: AGENT.replace(initial=world.model.states),
        grid={"layout": layouts.values()},
    )
    assert [each.world.max_episode_steps for each in made_again.values()] == [
        w.max_episode_steps for w in worlds.values()
    ]
    assert [each.agent.initial for each in made_again.values()] == [4, 32]


def test_the_best_of_different_worlds_is_the_nearest_to_its_optimum():
    easy, rich = (
        gridrl.DeepSea(2),
        gridrl.Warehouse(gridrl.parse_map("S.........G"), max_episode_steps=2, step_reward=9),
    )
    result = small(
        world=None, grid={"world": {"rich": rich, "easy": easy}}, agent=AGENT.replace(initial=1), episodes=20
    )
    assert result["rich"].greedy.mean() > result["easy"].greedy.mean()
    assert result.best is min(result.values(), key=lambda each: each.gap.mean())
    assert "Smallest gap" in result.summary()


def test_a_worlds_argument_is_swept_and_a_random_lake_stays_the_same():
    lake = gridrl.FrozenLake(map_name=None, is_slippery=False)
    result = small(world=lake, grid={"max_episode_steps": [5, 50], "alpha": [0.3]}, keep_tables=True)
    assert list(result) == ["max_episode_steps=5, alpha=0.3", "max_episode_steps=50, alpha=0.3"]
    assert [each.world.arguments for each in result.values()] == [
        lake.arguments | {"max_episode_steps": limit} for limit in (5, 50)
    ]
    assert_equals_training(result, episodes=40)
    assert gridrl.FrozenLake().replace(map_name="8x8").model.states == 64


def test_runs_that_loop_are_never_left_out_of_a_mean_unseen():
    result = small(runs=40, episodes=45, grid={"alpha": [0.5, 0.6]})
    setting = result["alpha=0.5"]
    looping, estimate = int(setting.loops.sum()), setting.estimate("gap")
    assert 0 < looping < 40
    assert estimate.mean == np.inf
    assert estimate.finite.mean == pytest.approx(setting.gap[~setting.loops].mean())
    assert str(estimate) == f"inf in {looping} of 40, else {estimate.finite}"
    assert str(estimate) in result.summary()
    assert next(result.rows("settings"))["greedy"] == -np.inf
    assert not np.isfinite(result.difference(*result, "gap").mean)
    notes = [text.get_text() for text in result.plot_sensitivity("alpha").axes[0].texts]
    assert f"{looping / 0.4:.2g}%" in notes


def test_the_cliff_separates_the_rules():
    result = small(grid={"rule": [gridrl.Sarsa, gridrl.QLearning]}, runs=200, episodes=500)
    assert (result.optimum, result.best.label, result.best.estimate("gap")) == (-13, "QLearning", (0, 0))
    assert result["QLearning"].curve().mean[200:].mean() == pytest.approx(-50.8, abs=1.5)
    assert result["Sarsa"].estimate("online").mean > result["QLearning"].estimate("online").mean + 10
    assert "Best greedy return: QLearning. The optimum is -13." in str(result)


def test_estimates_are_students_intervals():
    setting = small()["alpha=0.2"]
    np.testing.assert_allclose(setting.online, setting.curve().values.mean(axis=1))
    mean, margin = setting.estimate("online", 0.9)
    expected = stats.t.interval(0.9, 5, setting.online.mean(), stats.sem(setting.online))
    assert (mean - margin, mean + margin) == pytest.approx(expected)


def test_one_run_can_be_trained_again_without_kept_tables():
    with pytest.raises(gridrl.GridrlError, match="keep_tables"):
        _ = small().best.q
    np.testing.assert_array_equal(small().retrain("alpha=0.9", 4).q[0], small(keep_tables=True)["alpha=0.9"].q[4])


@pytest.mark.parametrize(
    ("agent", "grid", "labels"),
    [
        (AGENT, None, ["QLearning"]),
        ([AGENT, gridrl.Sarsa(0.25, 1.0)], None, ["QLearning, alpha=0.5", "Sarsa, alpha=0.25"]),
        ({"a": AGENT, "b": AGENT}, {"gamma": np.array([1 / 3])}, ["a, gamma=0.3333", "b, gamma=0.3333"]),
        (AGENT, {"epsilon": (0.100001, 0.1)}, ["epsilon=0.100001", "epsilon=0.1"]),
    ],
)
def test_labels_say_what_differs(agent, grid, labels):
    assert list(small(agent=agent, grid=grid)) == labels


def test_csv_is_tidy_and_keeps_labels_as_text(tmp_path):
    result = small(agent={"=1+1": AGENT, "plain": AGENT}, grid={"initial": [-1]})

    def written(table):
        result.to_csv(tmp_path / "out.csv", table)
        with (tmp_path / "out.csv").open(newline="") as file:
            return list(csv.DictReader(file))

    runs, settings, curves = map(written, ("runs", "settings", "curves"))
    assert ",".join(runs[0]) == "setting,agent,initial,run,greedy,gap,online,steps,episodes,loops"
    assert (runs[0]["setting"], runs[0]["agent"], runs[0]["initial"]) == ("'=1+1, initial=-1", "'=1+1", "-1.0")
    plain = result["plain, initial=-1"]
    assert [float(row["online"]) for row in runs[6:]] == plain.online.tolist()
    assert (float(settings[1]["online"]), float(settings[1]["online_margin"])) == plain.estimate("online")
    assert [float(row["low"]) for row in curves[40:]] == plain.curve().interval()[0].tolist()
    with pytest.raises(gridrl.GridrlError, match="table must be"):
        written("nothing")
    assert len((tmp_path / "out.csv").read_text().splitlines()) == 81


def test_progress_rises_to_the_whole():
    reports = []
    result = small(block_runs=5, progress=lambda *report: reports.append(report))
    assert reports == sorted(reports)
    assert reports[-1] == (1, result.updates)


def test_ctrl_c_keeps_finished_blocks(blocks):
    with pytest.raises(gridrl.Interrupted) as caught:
        small(block_runs=4, progress=interrupt_after(2, blocks))
    partial = caught.value.result
    assert not partial.complete
    assert "interrupted after 8 of 12 runs" in partial.summary()
    np.testing.assert_array_equal(partial["alpha=0.9"].online, small()["alpha=0.9"].online[:2])


def test_ctrl_c_before_any_block_leaves_an_empty_result(blocks):
    with pytest.raises(gridrl.Interrupted) as caught:
        small(progress=interrupt_after(0, blocks))
    with pytest.raises(gridrl.GridrlError, match="before any run finished"):
        caught.value.result.plot()


def test_a_checkpoint_resumes_with_its_own_seed_and_any_block_size(tmp_path, blocks):
    (tmp_path / "notes.txt").write_text("mine")
    with pytest.raises(gridrl.Interrupted) as caught:
        small(seed=None, block_runs=4, checkpoint=tmp_path, progress=interrupt_after(2, blocks))
    blocks.clear()
    resumed = small(seed=None, block_runs=3, checkpoint=tmp_path)
    assert blocks == [[8, 9, 10], [11]]
    np.testing.assert_equal(everything(resumed), everything(small(seed=caught.value.result.seed)))
    assert (tmp_path / "notes.txt").read_text() == "mine"


@pytest.mark.parametrize(
    ("change", "named"),
    [
        ({"seed": 4}, "seed"),
        ({"episodes": 41}, "budget"),
        ({"grid": {"alpha": [0.2, 0.8]}}, "settings"),
        ({"world": gridrl.CliffWalking(is_slippery=True)}, "world"),
        ({"keep_tables": True}, "keep_tables"),
    ],
)
def test_another_sweeps_checkpoint_is_refused_and_left_alone(tmp_path, change, named):
    small(checkpoint=tmp_path)
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    with pytest.raises(gridrl.SavedFileError, match=f"differs in its {named};"):
        small(checkpoint=tmp_path, **change)
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_a_damaged_block_is_trained_again_and_a_repeated_one_counts_once(tmp_path, blocks):
    whole = small(checkpoint=tmp_path, block_runs=4, keep_tables=True)
    first, second, _ = sorted(tmp_path.glob("gridrl-block-*"))
    first.write_bytes(first.read_bytes()[:200])
    second.with_stem(f"{second.stem} copy").write_bytes(second.read_bytes())
    blocks.clear()
    with pytest.warns(UserWarning, match="cut off or damaged"):
        again = small(checkpoint=tmp_path, keep_tables=True)
    assert blocks == [[0, 1, 2, 3]]
    np.testing.assert_equal(everything(again), everything(whole))
    np.testing.assert_array_equal(again.best.q, whole.best.q)


def test_a_block_that_does_not_fit_its_sweep_is_skipped(tmp_path, monkeypatch):
    run = Plan.run
    with monkeypatch.context() as patch:
        patch.setattr(Plan, "run", lambda *arguments: dataclasses.replace(run(*arguments), greedy=np.zeros(99)))
        small(checkpoint=tmp_path)
    with pytest.warns(UserWarning, match="don't fit"):
        np.testing.assert_equal(everything(small(checkpoint=tmp_path)), everything(small()))


def test_two_unseeded_sweeps_that_begin_at_once_agree_on_the_seed(tmp_path, monkeypatch):
    together, write = threading.Barrier(2), archive.write

    def slowly(path, kind, contents):
        time.sleep(0.2 * (kind == "sweep"))  # long enough for the other to find the folder empty too
        write(path, kind, contents)

    small()
    monkeypatch.setattr(archive, "write", slowly)
    with ThreadPoolExecutor(2) as pool:
        first, second = pool.map(lambda _: (together.wait(), small(seed=None, checkpoint=tmp_path))[1], range(2))
    assert first.seed == second.seed
    np.testing.assert_equal(everything(first), everything(second))


def test_a_failed_checkpoint_write_keeps_the_finished_blocks(tmp_path, monkeypatch, blocks):
    save = np.savez_compressed

    def until_full(*arguments, **arrays):
        if len(blocks) == 2:
            raise OSError(errno.ENOSPC, "No space left on device")
        save(*arguments, **arrays)

    monkeypatch.setattr(np, "savez_compressed", until_full)
    with pytest.raises(OSError, match="No space") as caught:
        small(block_runs=4, checkpoint=tmp_path)
    assert caught.value.result.finished_runs == 8
    np.testing.assert_array_equal(caught.value.result["alpha=0.2"].online, small()["alpha=0.2"].online)


def test_a_checkpoint_never_takes_another_files_place(tmp_path):
    (mine := tmp_path / "gridrl-sweep.npz").write_text("mine")
    for checkpoint, message in ((tmp_path, "not a gridrl result"), (mine, "must be a folder")):
        with pytest.raises(gridrl.GridrlError, match=message):
            small(checkpoint=checkpoint)
    assert mine.read_text() == "mine"


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"grid": {"aplha": [0.1]}}, "no setting 'aplha'"),
        ({"grid": {"temperature": [1]}}, "no setting 'temperature'"),
        ({"grid": {"alpha": 0.1}}, "must be a list"),
        ({"grid": {"alpha": []}}, "must be a list"),
        ({"grid": {"alpha": [0.1, 0.1]}}, "twice"),
        ({"grid": {"alpha": [0.1, 2]}}, "alpha must be"),
        ({"grid": {"rule": ["sarsa"]}}, "agent class"),
        ({"grid": [0.1]}, "must map names"),
        ({"agent": []}, "no agents"),
        ({"agent": [AGENT, AGENT]}, "twice"),
        ({"agent": ALPHAS}, "expected an agent"),
        ({"world": None}, "needs a world"),
        ({"world": [CLIFF, gridrl.Taxi()]}, "same size"),
        ({"world": [CLIFF] * 7}, "leave some of the 7 worlds untrained"),
        ({"grid": {"world": [CLIFF]}}, "must map labels to worlds"),
        ({"grid": {"world": {"a": "cliff"}}}, "expected a world"),
        ({"grid": {"is_slippery": [False, 3]}}, "is_slippery must be"),
        ({"grid": {"world": {"a": CLIFF, "b": gridrl.Taxi()}, "is_slippery": [True]}}, "Taxi can't be made again"),
        ({"runs": 0}, "runs must be"),
        ({"runs": 2**31 - 1}, "GB of memory"),
        ({"episodes": -1}, "episodes must be"),
        ({"block_runs": 0}, "block_runs must be"),
        ({"device": "tpu"}, "device must be"),
    ],
)
def test_bad_input_is_refused_before_any_work(tmp_path, blocks, change, message):
    with pytest.raises(gridrl.GridrlError, match=message):
        small(checkpoint=tmp_path / "new", **change)
    assert not blocks
    assert not (tmp_path / "new").exists()
