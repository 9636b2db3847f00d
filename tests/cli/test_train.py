import csv
import errno
import json
import signal
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from typer.testing import CliRunner

import gridrl
from gridrl.cli import app
from gridrl.cli.console import _plain as as_json
from gridrl.cli.train import command as train_command
from gridrl.cli.train.agent import AgentReader
from gridrl.training.results.result import Result

CLIFF = gridrl.CliffWalking()
SWEEP = "cliff --sweep rule=sarsa,q-learning --sweep alpha=0.2,0.9 --episodes 50 --runs 3"


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def train(words, code=0):
    outcome = CliRunner().invoke(app, ["train", *words.split()], catch_exceptions=False)
    assert outcome.exit_code == code, outcome.output
    return outcome


def facts(words, code=0):
    return json.loads(train(f"{words} --json", code).stdout)


def rows(path):
    return list(csv.DictReader(Path(path).read_text().splitlines()))


@contextmanager
def ctrl_c_when(condition):
    @contextmanager
    def bar(label):
        def progress(share, updates):
            if condition(share):
                raise KeyboardInterrupt

        yield progress

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(train_command, "progress_bar", bar)
        yield


def test_the_defaults_are_scored_beside_the_optimum_and_written_out():
    text = train("cliff --seed 1 -o out.npz --curves out.csv --plot out.svg").stdout
    assert {"greedy return  -13 (exact)", "optimum        -13 (gap 0)", "verdict        optimal"} < {*text.splitlines()}
    expected = gridrl.train(CLIFF, seed=1)
    np.testing.assert_array_equal(gridrl.load("out.npz").q, expected.q)
    np.testing.assert_array_equal([float(row["return"] or "nan") for row in rows("out.csv")], expected.curve().mean)
    assert "<svg" in Path("out.svg").read_text()


def test_options_reach_the_training():
    options = "--rule sarsa --epsilon 0.2 --alpha 0.5 --gamma 0.9 --initial 2 --runs 3 --steps 2e3 --threads 1"
    reported = facts(f"cliff {options} -o out.npz")
    agent = gridrl.Sarsa(0.5, 0.9, gridrl.EpsilonGreedy(0.2), 2)
    expected = gridrl.train(CLIFF, agent, runs=3, steps=2000, seed=reported["seed"])
    np.testing.assert_array_equal(gridrl.load("out.npz").q, expected.q)
    assert (reported["returns"], reported["updates"]) == (as_json(expected.expected_return()), 6000)


@pytest.mark.parametrize(
    ("options", "sweeps", "explore", "grid"),
    [
        ({"explore": "UCB", "amount": "2"}, [], gridrl.UCB(2), {}),
        ({"epsilon": "1:0.1"}, [], gridrl.EpsilonGreedy(gridrl.Linear(1, 0.1, episodes=70)), {}),
        ({}, ["temperature=1, 2"], gridrl.Softmax(), {"temperature": [1, 2]}),
        ({"explore": "noise"}, ["amount=3"], gridrl.Noise(), {"scale": [3]}),
    ],
)
def test_exploration_is_read_from_its_words(options, sweeps, explore, grid):
    agent, read = AgentReader(CLIFF, None, 70).read(options, sweeps)
    assert (agent, read) == (gridrl.default_agent(CLIFF).replace(explore=explore), grid)


@pytest.mark.usefixtures("interpreted")
@pytest.mark.parametrize(
    ("words", "changes"),
    [
        ("--rule sarsa --n 4", {"rule": gridrl.Sarsa, "n": 4, "alpha": 0.1, "epsilon": 0.1}),
        (
            "--rule sarsa --lam 0.5 --traces accumulating",
            {"rule": gridrl.Sarsa, "lam": 0.5, "traces": "accumulating", "alpha": 0.1, "epsilon": 0.1},
        ),
        ("--rule dyna-q --planning 9 --bonus 0.1", {"rule": gridrl.DynaQ, "planning": 9, "bonus": 0.1}),
        ("--rule prioritised-sweeping --threshold 0", {"rule": gridrl.PrioritisedSweeping, "threshold": 0}),
        ("--follow random --alpha 1", {"rule": gridrl.Sarsa, "explore": gridrl.Follow([[0.25] * 4] * 48)}),
        ("--exploring-starts yes", {"exploring_starts": True}),
    ],
)
def test_each_methods_options_reach_the_training(words, changes):
    agent = gridrl.default_agent(CLIFF).with_rule(changes.pop("rule", gridrl.QLearning)).replace(**changes)
    reported = facts(f"cliff {words} --steps 300 -o out.npz")
    assert (reported["method"], gridrl.load("out.npz").agent) == (type(agent).__name__, agent)
    train("--resume out.npz --steps 200 -o out.npz")
    expected = gridrl.train(CLIFF, agent, steps=500, seed=reported["seed"])
    np.testing.assert_array_equal(gridrl.load("out.npz").q, expected.q)


def test_the_default_agent_is_trains_own_until_q_learnings_settings_are_given():
    world = gridrl.Warehouse(gridrl.Layout(np.zeros((40, 40), bool)), (0, 0))

    def read(device="cpu", **options):
        return AgentReader(world, None, None, device).read(options, [])[0]

    assert read() == gridrl.default_agent(world)
    assert read(planning="3") == read().replace(planning=3)
    assert read(epsilon="0.2") == read("cuda").replace(epsilon=0.2)
    kinds = [type(each) for each in (read(), read(gamma="0.9"), read(rule="prioritised-sweeping", gamma="0.9"))]
    assert kinds == [gridrl.PrioritisedSweeping, gridrl.QLearning, gridrl.PrioritisedSweeping]
    assert read(rule="monte-carlo", first_visit="no").alpha == read(alpha="mean").alpha == gridrl.VisitCount(1)


def test_a_prediction_uses_its_whole_budget_and_reports_its_error():
    Path("floor.txt").write_text("G..\n")  # where a random policy's values soon give the best policy too
    words = "warehouse --map floor.txt --follow random --alpha 0.01 --seed 0"
    reported = facts(f"{words} -o out.npz")
    assert (reported["optimal_runs"], reported["steps"] > [10**6]) == (1, True)
    assert reported["prediction_error"] == gridrl.load("out.npz").curve("error").mean[-1]
    assert "prediction     RMS error" in train(words).stdout


@pytest.mark.usefixtures("interpreted")
def test_tiles_reach_the_training():
    train("mountaincar --rule sarsa --alpha 0.5 --epsilon 0 --tiles 4,6 --steps 9 --runs 40 --threads 2 -o out.npz")
    assert gridrl.load("out.npz").q.shape == (40, 8 * 5 * 7, 3)


def test_a_saved_table_starts_another_warm_or_goes_on_in_a_changed_world():
    Path("floor.txt").write_text("G....\n.###.\n.....\n")
    train("warehouse --map floor.txt --seed 0 -o first.npz")
    np.save("first.npy", (first := gridrl.load("first.npz")).q[0])
    for source in ("first.npz", "first.npy"):
        assert facts(f"warehouse --map floor.txt --initial {source} --steps 1")["optimal_runs"] == 1
    train(
        "warehouse --map floor.txt --block 1,0 --resume first.npz --changed -o new.npz --curves gap.csv --curve-of gap"
    )
    expected = first.resume(world=gridrl.Warehouse(first.world.layout.block([(1, 0)])))
    np.testing.assert_array_equal(gridrl.load("new.npz").q, expected.q)
    assert [float(row["gap"]) for row in rows("gap.csv")] == expected.curve("gap").mean.tolist()


def test_episodes_that_were_cut_are_reported():
    trap = gridrl.Graph({"s": {"t": 0, "g": -5}, "t": {"t": -1}, "g": []}, goal="g", start="s")
    (result := gridrl.train(gridrl.FiniteWorld(trap.model), gridrl.QLearning(), steps=9000, seed=0)).save("trap.npz")
    assert f"cut episodes   {result.cut_episodes[0]} might never have ended" in train("--resume trap.npz").stdout


def test_a_worlds_argument_is_swept_with_each_worlds_own_defaults(monkeypatch):
    swept, sweep = [], gridrl.sweep
    monkeypatch.setattr(gridrl, "sweep", lambda *given, **named: swept.append(sweep(*given, **named)) or swept[0])
    command = "warehouse --sweep goal-reward=10,500 --epsilon 0.2 --steps 50 --runs 2"
    assert "Smallest gap: goal_reward=" in train(command).stdout
    assert [(each.agent.initial, each.agent.explore.epsilon) for each in swept[0].values()] == [(10, 0.2), (500, 0.2)]


def test_a_world_that_never_ends_is_reported_by_its_gain_and_regret():
    command = "riverswim --rule q-learning --gamma 0.95 --epsilon 1 --exploring-starts no --steps 2000 --seed 0"
    report = facts(f"{command} --curve-of regret --curves regret.csv")
    assert (report["by_gain"], report["looping_runs"]) == (True, 0)
    assert report["optimum"] == pytest.approx(0.25717, abs=1e-5)
    assert report["mean_return"] + report["gap"] == pytest.approx(report["optimum"])
    assert float(rows("regret.csv")[-1]["regret"]) == report["regret"] > 400
    assert "greedy gain" in train(command).stdout


def test_a_sweep_whose_checkpoint_fails_still_writes_the_finished_runs(monkeypatch):
    def full(checkpoint, block):
        raise OSError(errno.ENOSPC, "No space left on device", "blocks")

    monkeypatch.setattr("gridrl.sweeps.checkpoint.Checkpoint.add", full)
    assert "blocks: No space left" in train(f"{SWEEP} --checkpoint blocks -o runs.csv", code=2).stderr
    assert len(rows("runs.csv")) == 6  # the first block, which has one rule's


def test_a_result_that_cannot_be_rerun_is_still_plotted():
    old = Path(__file__).parents[1] / "saved/format-1-result.npz"
    assert "wrote old.png" in train(f"--resume {old} --plot old.png").stdout
    outcome = train(f"--resume {old} --plot gap.png --curve-of gap -o new.npz", 2)
    assert ("another version" in outcome.stderr, "wrote new.npz" in outcome.stdout) == (True, True)


def test_a_poor_table_on_a_users_map_gets_the_reason():
    Path("floor.txt").write_text("....#...\n..#.#.#.\n..#...#.\n")
    reported = facts("warehouse --map floor.txt --set goal=2,7 --steps 10")
    assert reported["optimal_runs"] == 0
    assert reported["gap"] == pytest.approx(reported["optimum"] - reported["mean_return"])
    assert "more training" in reported["reason"]


@pytest.mark.usefixtures("interpreted")
def test_the_threshold_is_shown_only_for_the_registered_world():
    assert "threshold      475, not reached" in train("cartpole --steps 50 --seed 0").stdout
    assert facts("CartPole-v0 --steps 50")["threshold"] == 195
    assert facts("cartpole --steps 50 --set max_episode_steps=50")["threshold"] is None


def test_ctrl_c_saves_what_was_learned_and_resume_finishes_it():
    with ctrl_c_when(lambda share: share > 0):
        assert "saved to out.npz" in train("warehouse --seed 2 -o out.npz", 130).stderr
        assert "not saved" in train("warehouse --seed 2", 130).stderr
    whole = gridrl.train(gridrl.Warehouse(), seed=2)
    assert 0 < gridrl.load("out.npz").updates < whole.updates
    train("--resume out.npz -o out.npz")
    np.testing.assert_array_equal(gridrl.load("out.npz").q, whole.q)
    assert facts("--resume out.npz --steps 100")["updates"] == whole.updates + 100


def test_a_sweep_is_summarised_and_written_out():
    reported = facts(f"{SWEEP} -o runs.csv --curves curves.csv --plot a.png --sensitivity b.png")
    grid = {"rule": [gridrl.Sarsa, gridrl.QLearning], "alpha": [0.2, 0.9]}
    expected = gridrl.sweep(CLIFF, None, grid, runs=3, episodes=50, seed=reported["seed"])
    assert (reported["settings"], reported["best"]) == (as_json(list(expected.rows("settings"))), expected.best.label)
    assert (len(rows("runs.csv")), len(rows("curves.csv"))) == (12, 200)
    assert Path("a.png").read_bytes() != Path("b.png").read_bytes()
    assert train(f"{SWEEP} --seed {reported['seed']}").stdout == f"{expected}\n"


def test_an_interrupted_sweep_keeps_its_runs_and_carries_on_from_its_checkpoint():
    with ctrl_c_when(lambda share: share > 0.5):
        partial = facts(f"{SWEEP} --checkpoint kept -o runs.csv", 130)
    assert partial["interrupted"]
    assert [row["rule"] for row in rows("runs.csv")] == ["Sarsa"] * 6
    assert facts(f"{SWEEP} --checkpoint kept")["settings"] == facts(f"{SWEEP} --seed {partial['seed']}")["settings"]


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("", "name a world"),
        ("clif", "did you mean 'cliff'"),
        ("cliff --rule dqn", "the rule must be one of"),
        ("cliff --alpha fast", "alpha must be a number or START:END"),
        ("cliff --alpha nan", "alpha must be a number from 0 to 1"),
        ("cliff --alpha 1:0.1", "give --steps or --episodes"),
        ("cliff --explore softmax --epsilon 0.1", "no setting 'epsilon'"),
        ("cliff --amount 0.1 --epsilon 0.1", "give one"),
        ("cliff --n 4", "n is a setting of --rule sarsa or expected-sarsa"),
        ("cliff --sweep rule=sarsa,dyna-q --lam 0.5", "lam is a setting of"),
        ("cliff --rule sarsa --n 4 --lam 0.5", "give one"),
        ("cliff --traces accumulating", "--lam"),
        ("cliff --rule prioritised-sweeping --alpha 0.5", "takes no alpha"),
        ("cliff --follow random --epsilon 0.1", "says how to act"),
        ("cliff --explore least-tried --amount 1", "no amount"),
        ("cliff --tiles 8", "takes no discretiser"),
        ("cliff --initial gone.npy", "No such file"),
        ("cliff --initial mine.csv", "an .npz or .npy file"),
        ("cliff --initial same.npz -o same.npz", "would be overwritten"),
        ("cliff --curve-of gap", "there is no --plot"),
        ("cliff --changed", "there is no --resume"),
        ("cliff --resume mine.csv", "without --changed"),
        ("cartpole --curve-of gap --plot out.png", "finite world"),
        ("cartpole --follow random", "in a finite world"),
        ("mountaincar --tiles 8 --rule dyna-q", "tiles don't give"),
        ("mountaincar --tiles 8 --bins 8", "not both"),
        ("mountaincar --tiles many", "whole number"),
        ("cliff --steps 1.5", "steps must be a whole number"),
        ("cliff --runs 0", "runs must be"),
        ("cliff --num-envs 0", "num_envs must be"),
        ("cliff --device tpu", "device must be"),
        ("cliff -o mine.csv", "must end in .npz"),
        ("cliff -o nowhere/out.npz", "does not exist"),
        ("cliff --plot mine.csv", "what kind of figure"),
        ("cliff --curves out.png", "must end in .csv"),
        ("warehouse --map mine.csv --curves mine.csv", "would be overwritten"),
        ("cliff --sweep alpha=0.1 -o mine.csv --curves mine.csv", "would be overwritten"),
        ("cliff --sweep alpha=0.1 -o out.npz", "must end in .csv"),
        ("cliff --sweep alpha", "NAME=VALUE"),
        ("cliff --sweep slipery=1", "is-slippery"),
        ("cliff --sweep alpha=0.1 --alpha 0.2", "not both"),
        ("cliff --sweep alpha=0.1 --sweep alpha=0.2", "twice"),
        ("cliff --checkpoint kept", "there is no --sweep"),
        ("--resume mine.csv", "not a gridrl result"),
        ("--resume gone.npz", "gone.npz: No such file"),
        ("--resume mine.csv --seed 0", "leave out --seed"),
    ],
)
def test_bad_input_is_refused_before_any_work(words, message, monkeypatch):
    monkeypatch.setattr(Result, "run", None)
    Path("mine.csv").write_text("mine")
    outcome = train(words, 2)
    assert message in outcome.stderr
    assert not outcome.stdout
    assert {path.name: path.read_text() for path in Path().iterdir()} == {"mine.csv": "mine"}


def test_a_plot_never_replaces_a_ros_maps_image(tmp_path):
    image, ros = tmp_path / "floor.png", tmp_path / "floor.yaml"
    Image.new("L", (4, 4), 255).save(image)
    ros.write_text("image: floor.png\nresolution: 1\norigin: [0, 0, 0]\noccupied_thresh: 0.6\nfree_thresh: 0.2\n")
    before = image.read_bytes()
    result = CliRunner().invoke(app, ["train", "truck", "--map", str(ros), "--plot", str(image)])
    assert (result.exit_code, image.read_bytes()) == (2, before)
    assert "would be overwritten" in result.stderr


def test_ctrl_c_during_the_save_lets_it_finish(monkeypatch):
    compress = np.savez_compressed

    def pressed(*given, **named):
        signal.raise_signal(signal.SIGINT)
        compress(*given, **named)

    monkeypatch.setattr(np, "savez_compressed", pressed)
    assert "wrote cliff.npz" in train("cliff --steps 500 -o cliff.npz", code=130).output
    with pytest.raises(KeyboardInterrupt):
        gridrl.load("cliff.npz").save("again")
    assert gridrl.load("again").updates == 500


def test_a_failed_write_names_its_path_and_costs_no_other_output(monkeypatch):
    def full(*given, **named):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(np, "savez_compressed", full)
    outcome = train("cliff --steps 500 -o cliff.npz --curves curves.csv --json", code=2)
    assert "error: cliff.npz: No space left on device" in outcome.stderr
    assert [json.loads(outcome.stdout)[kind] for kind in ("output", "curves")] == [None, "curves.csv"]
    assert [path.name for path in Path().iterdir()] == ["curves.csv"]


def test_an_archive_is_never_written_under_another_kinds_name():
    with pytest.raises(gridrl.GridrlError, match=r"d\.csv: .* end its name in \.npz"):
        gridrl.train(CLIFF, steps=1).save("d.csv")
    assert not list(Path().iterdir())


@pytest.mark.usefixtures("interpreted")
def test_a_world_of_chance_gets_a_verdict_too():
    assert "verdict        not optimal: " in train("lake --steps 100 --seed 0").output


@pytest.mark.parametrize("words", ["", "--rule sarsa --sweep exploring-starts=no,yes"])
def test_regret_with_exploring_starts_is_refused_before_training(words, monkeypatch):
    for name in ("train", "sweep"):
        monkeypatch.setattr(gridrl, name, None)
    assert "--rule posterior-sampling" in train(f"riverswim {words} --curve-of regret --curves x.csv", 2).stderr
