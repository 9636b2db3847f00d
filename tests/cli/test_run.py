import json
import os
import subprocess
import sys
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
from PIL import Image
from typer.testing import CliRunner

import gridrl
from gridrl.cli import app
from gridrl.envs.registry import world_named
from gridrl.worlds.catalogue import FAMILY_NAMES, SHORT_NAMES

FLOOR = "S..#\n.#..\n...G\n"


def run(line):
    return CliRunner().invoke(app, ["run", *line.split()])


def played(line):
    done = run(f"{line} --json")
    assert done.exit_code == 0, done.output
    return json.loads(done.stdout)


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    folder = tmp_path_factory.mktemp("saved")
    for name, text in {"floor": FLOOR, "moved": FLOOR.replace(".#.", "..#"), "small": "SG\n"}.items():
        (folder / f"{name}.txt").write_text(text)
    layout = gridrl.parse_map(FLOOR)
    worlds = {
        "floor": gridrl.Warehouse(layout, start=(0, 0)),
        "lake": gridrl.FrozenLake(is_slippery=False, reward_schedule=(1, -50, -1)),
        "graph": gridrl.Graph({"a": ["b"], "b": ["a", "c"], "c": []}, "c", start="a"),
    }
    for name, world in worlds.items():
        gridrl.train(world, seed=0).save(folder / f"{name}.npz")
    gridrl.train(gridrl.CliffWalking(), steps=1, seed=0).save(folder / "untrained.npz")
    gridrl.train(gym.make("CliffWalking-v1"), steps=10, seed=0).save(folder / "outside.npz")
    gridrl.learn_goals(layout, [(2, 3)], seed=0).save(folder / "goals.npz")
    return folder


@pytest.fixture
def among_saved_files(saved, monkeypatch):
    monkeypatch.chdir(saved)


@pytest.mark.parametrize("name", [*SHORT_NAMES, "gridrl/CartPole-v0"])
def test_every_world_plays_and_a_seed_repeats_it(name):
    report = played(f"{name} --episodes 2 --max-steps 30 --observations")
    assert report == played(f"{name} --episodes 2 --max-steps 30 --observations --seed {report['seed']}")
    for episode in report["episodes"]:
        assert len(episode["observations"]) == episode["steps"] + 1
        assert episode["terminated"] or episode["steps"] == 30
    assert report["mean_steps"] == np.mean([episode["steps"] for episode in report["episodes"]])


@pytest.mark.parametrize("name", FAMILY_NAMES)
def test_a_family_has_a_short_name_too(name):
    assert world_named(name).name.lower().startswith(name)


def test_short_commands_wait_for_none_of_scipys_modules():
    route = ["route", "racks.csv", "--legend=wall=A*,wall=B*,free=DOCK,free=PACK", "--start=DOCK", "--visit=A1"]
    code = f"""if True:
        import sys, gridrl.cli
        for command in {route}, ["route"], ["run", "lake", "--episodes=1"]:
            assert not gridrl.cli.app(command, standalone_mode=False)
        assert not {{"scipy.sparse", "scipy.ndimage"}} & set(sys.modules)"""
    plans, environment = Path(__file__).parents[1] / "plans", os.environ | {"NUMBA_DISABLE_JIT": "1"}
    subprocess.run([sys.executable, "-c", code], cwd=plans, env=environment, check=True)


def test_random_play_goes_only_through_doors():
    doors = gridrl.Rooms().model.legal
    walks = [episode["observations"] for episode in played("rooms --episodes 50 --observations --seed 0")["episodes"]]
    assert all(doors[walk[:-1], walk[1:]].all() for walk in walks)
    assert len(set(map(tuple, walks))) > 10


def test_the_report_and_the_terminal(among_saved_files):
    lines = run("warehouse --policy floor.npz --episodes 1 --seed 3 --observations --show terminal").stdout.splitlines()
    assert lines[:5] == ["Warehouse, the policy in floor.npz, seed 3", "  0", "@..#", ".#..", "...G"]
    assert "...@" in lines
    assert lines[-1] == "episode 1: ended after 5 steps, return 96"
    assert played("warehouse --policy floor.npz --show terminal")["mean_steps"] == 5


def test_a_gif_and_a_window_together(among_saved_files, monkeypatch):
    monkeypatch.setenv("SDL_VIDEODRIVER", "dummy")
    played("graph --policy graph.npz --episodes 1 --gif walk.gif --show window")
    with Image.open("walk.gif") as film:
        assert film.n_frames == 3


@pytest.mark.parametrize(
    ("line", "steps"),
    [
        ("warehouse --policy floor.npz", 5),
        ("gridrl/Warehouse-v0 --policy floor.npz --map floor.txt --set start=2,1", 2),
        ("lake --policy lake.npz", 6),
        ("Graph --policy graph.npz", 2),
        ("cliff --policy untrained.npz", 10_000),
        ("cliff --policy outside.npz --max-steps 7", 7),
    ],
)
def test_a_policy_plays_in_the_world_that_it_was_learned_in(among_saved_files, line, steps):
    assert played(f"{line} --episodes 1")["mean_steps"] == steps


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("taxy", "unknown world 'taxy' (did you mean 'taxi'?)"),
        ("taxi --set rainy=true", "Taxi got an unexpected keyword argument 'rainy'"),
        ("taxi --episodes 0", "--episodes must be"),
        ("taxi --max-steps -1", "--max-steps must be"),
        ("taxi --run 1", "needs --policy"),
        ("taxi --gif floor.txt", "ends in .gif"),
        ("taxi --gif missing/a.gif", "does not exist"),
        ("cartpole --show terminal", "can't be drawn as text"),
        ("taxi --policy missing.npz", "missing.npz"),
        ("taxi --policy floor.txt", "floor.txt"),
        ("truck --policy floor.npz", "learned in Warehouse, not in truck"),
        ("taxi --policy outside.npz", "learned in CliffWalking-v1, not in taxi"),
        ("rooms --policy graph.npz", "learned in Graph, not in rooms"),
        ("warehouse --policy floor.npz --map small.txt", "map of 3 x 4 cells, and this one has 1 x 2"),
        ("warehouse --policy floor.npz --map moved.txt", "first differs from this one at (1, 1)"),
        ("warehouse --policy floor.npz --set goal=2,0", "for the goal (2, 3), not (2, 0)"),
        ("warehouse --policy floor.npz --set moves=8", "actions in Discrete(4)"),
        ("warehouse --policy floor.npz --run 1", "run must be"),
        ("lake8x8 --policy lake.npz", "lake of 4 x 4 cells"),
        ("lake --policy lake.npz --set map_name=8x8", "observations in Discrete(16)"),
        ("lake --policy lake.npz --set desc=['SFFF','FFFF','FFFF','FFFG']", "another lake"),
        ("warehouse --policy goals.npz", "routes to many goals"),
    ],
)
def test_bad_input(among_saved_files, line, message):
    done = run(line)
    assert (done.exit_code, done.stdout) == (2, "")
    assert message in done.stderr
