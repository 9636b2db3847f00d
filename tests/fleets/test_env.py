import os
import pickle
import subprocess
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest

import gridrl
from tests.fleets import obvious
from tests.fleets.obvious import floor

FIELDS = ("row", "column", "goal_row", "goal_column", "is_active")


def make(num_envs, **arguments):
    """All with one radius, which is compiled in."""
    return gym.make_vec("gridrl/Fleet-v0", num_envs, obs_radius=3, **arguments)


def cells_of(state, prefix=""):
    return np.stack([state[f"{prefix}row"], state[f"{prefix}column"]], axis=-1)


@pytest.mark.parametrize("on_target", ["finish", "nothing", "restart"])
def test_every_step_is_pogemas(tmp_path, on_target):
    if not os.environ.get("GRIDRL_POGEMA"):
        pytest.skip("set GRIDRL_POGEMA to a Python that has pogema")
    script = Path(__file__).with_name("pogema_games.py")
    subprocess.run([os.environ["GRIDRL_POGEMA"], "-I", script, on_target, tmp_path / "games.npz"], check=True)
    games = dict(np.load(tmp_path / "games.npz"))
    envs = make(len(games["layout"]), layouts=map(gridrl.Layout, games["floors"]), robots=12, on_target=on_target)
    envs.reset(seed=0)
    state = envs.state
    state["layout"] = games["layout"]
    for place, name in enumerate(FIELDS):
        state[name] = games["before"][:, place]
    envs.state = state
    seen, rewards, terminated, _, info = envs.step(games["actions"])
    np.testing.assert_array_equal(rewards, games["rewards"])
    np.testing.assert_array_equal(terminated, games["terminated"])
    np.testing.assert_array_equal(info["is_active"], games["after"][:, 4])
    np.testing.assert_array_equal(cells_of(envs.state), games["after"][:, :2].swapaxes(1, 2))
    same_goal = (rewards == 0) | (on_target != "restart")  # new goals are each library's own draws
    np.testing.assert_array_equal(seen[:, :, :2], games["seen_with_followers"][:, :, :2])
    np.testing.assert_array_equal(seen[:, :, 2][same_goal], games["seen"][:, :, 2][same_goal])
    assert rewards.sum() > 20
    assert terminated.any() == (on_target != "restart")
    assert (games["seen"] < games["seen_with_followers"]).any()  # the one difference, which the manual states


@pytest.mark.parametrize("on_target", ["nothing", "restart"])
def test_random_play_is_legal_on_a_pool_of_many_sizes(on_target):
    random = np.random.default_rng(0)
    pool = [obvious.random_floor(random, (5 + extra, 6), 0.1, one_way=True) for extra in range(3)]
    envs = make(12, layouts=pool, resample=True, robots=8, on_target=on_target)
    _, info = envs.reset(seed=0)
    states = [envs.state]
    for _ in range(64):
        *_, truncated, _ = envs.step(random.integers(5, size=(12, 8)))
        states.append(envs.state)
    assert truncated.all()
    assert set(info["layout"]) == {0, 1, 2}
    for env, number in enumerate(info["layout"]):
        assert gridrl.check_fleet(pool[number], cells_of(np.array(states))[:, env]).fault is None


def test_starts_and_goals_are_all_different_evenly_drawn_and_joined():
    envs = make(6000, layout=floor("...#..#. ..##..##"), robots=4, on_target="restart")
    envs.reset(seed=0)
    starts, goals = cells_of(envs.state), cells_of(envs.state, "goal_")
    ends = np.concatenate([starts, goals], axis=1) @ (8, 1)
    assert (np.diff(np.sort(ends), axis=1) > 0).all()
    assert ((starts[..., 1] < 3) == (goals[..., 1] < 3)).all()
    assert np.unique(ends[:, 0], return_counts=True)[1] == pytest.approx([6000 / 9] * 9, rel=0.15)
    before = envs.state
    rewards = envs.step(np.random.default_rng(0).integers(5, size=(6000, 4)))[1]
    renewed = (cells_of(envs.state, "goal_") != cells_of(before, "goal_")).any(axis=2)
    np.testing.assert_array_equal(renewed, rewards == 1)
    assert ((starts[..., 1] < 3) == (envs.state["goal_column"] < 3)).all()


def test_a_copy_plays_on_alike():
    envs = make(3)
    envs.reset(seed=1)
    twin, actions = pickle.loads(pickle.dumps(envs)), np.random.default_rng(0).integers(5, size=(80, 3, 4))
    for step in actions:
        np.testing.assert_array_equal(envs.step(step)[0], twin.step(step)[0])


@pytest.mark.parametrize(
    ("name", "value", "message"),
    [
        ("layout", 1, "layout must be"),
        ("row", 2, "off the map"),
        ("goal_column", 3, "in a wall"),
        ("column", 0, "share"),
    ],
)
def test_a_state_that_cannot_be_is_refused(name, value, message):
    envs = make(1, layout=floor("...#.."), robots=2)
    envs.reset(seed=0)
    state = envs.state
    state[name] = value
    with pytest.raises(gridrl.GridrlError, match=message):
        envs.state = state


def test_too_many_robots_are_refused():
    with pytest.raises(gridrl.MapError, match="starts and goals of 2 robots, not 3"):
        gridrl.Fleet(floor("...#..#."), 3)


def test_one_environment_renders():
    env = gym.make("gridrl/Fleet-v0", obs_radius=3, render_mode="rgb_array")
    observations, _ = env.reset(seed=0)
    assert observations in env.observation_space
    assert env.render().shape == (384, 384, 3)
    env = gym.make("gridrl/Fleet-v0", obs_radius=3, render_mode="ansi")
    env.reset(seed=0)
    assert env.render().count("@") == env.render().count("G") == 4


def test_pettingzoo_takes_it():
    checks = pytest.importorskip("pettingzoo.test")
    from gridrl.envs.pettingzoo import RwareParallelEnv

    env = RwareParallelEnv("gridrl/Fleet-v0", obs_radius=3, robots=3)
    checks.parallel_api_test(env, 200)
    assert env.reset(seed=0)[1]["robot_2"]["is_active"]
