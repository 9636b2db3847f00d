import copy
import pickle
import subprocess
import sys
from unittest.mock import Mock

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env, data_equivalence

import gridrl
from gridrl.envs.registry import register, world_named
from gridrl.worlds.catalogue import ENTRIES

pytestmark = pytest.mark.filterwarnings("ignore:.*CartPole-v0 is out of date")
PORTS = [name for name, entry in ENTRIES.items() if entry.ported]


# Gymnasium says the same of its own CartPole and Pendulum.
@pytest.mark.filterwarnings("error::UserWarning", "ignore:.*infinity", "ignore:.*symmetric and normalized")
@pytest.mark.parametrize("name", ENTRIES)
def test_check_env_passes_in_every_render_mode(name, monkeypatch):
    monkeypatch.setenv("SDL_VIDEODRIVER", "dummy")
    monkeypatch.setattr("pygame.time.Clock", Mock)  # which would wait for each frame
    env = gym.make(f"gridrl/{name}", render_mode="rgb_array").unwrapped
    check_env(env)
    assert {"human", "rgb_array"} <= set(env.metadata["render_modes"])


@pytest.mark.parametrize("name", PORTS)
def test_a_port_looks_like_the_original(name, monkeypatch):
    monkeypatch.setenv("SDL_VIDEODRIVER", "dummy")
    ours, theirs = gym.make(f"gridrl/{name}"), gym.make(name)
    assert (ours.observation_space, ours.action_space) == (theirs.observation_space, theirs.action_space)
    assert ours.spec.max_episode_steps == theirs.spec.max_episode_steps
    assert ours.spec.reward_threshold == theirs.spec.reward_threshold
    assert ours.metadata["render_fps"] == theirs.metadata["render_fps"]
    assert set(ours.metadata["render_modes"]) == set(theirs.metadata["render_modes"])
    assert ours.reset(seed=0)[1].keys() == theirs.reset(seed=0)[1].keys()
    action = theirs.action_space.sample()
    mine, other = ours.step(action), theirs.step(action)
    assert type(mine[0]) is type(other[0])
    assert mine[4].keys() == other[4].keys()


@pytest.mark.parametrize(("asked", "length"), [(None, 484), (10, 10), (700, 700), (-1, None)])
def test_makes_time_limit_replaces_a_grids_own(asked, length):
    env = gym.make("gridrl/Warehouse-v0", max_episode_steps=asked, start=(9, 0))
    env.reset(seed=0)
    assert next((step for step in range(1, 1000) if env.step(2)[3]), None) == length


@pytest.mark.parametrize("name", ["Warehouse-v0", "DeliveryTruck-v0", "Rooms-v0"])
def test_the_registered_limit_is_the_default_worlds(name):
    limit = getattr(gridrl, name[:-3])().max_episode_steps
    assert gym.spec(f"gridrl/{name}").max_episode_steps == gym.make(f"gridrl/{name}").spec.max_episode_steps == limit


@pytest.mark.parametrize(("asked", "limit"), [(None, 600), (484, 484), (7, 7), (-1, None)])
def test_gymnasium_sees_and_applies_the_limit_of_any_layout(asked, limit):
    def length(env):
        env.reset(seed=0)
        return next((step for step in range(1, 2001) if env.step(0)[3]), None)

    arguments = {"layout": gridrl.Layout(np.zeros((10, 15)), goal=(9, 9))}
    arguments |= {"max_episode_steps": asked} if asked else {}
    env = gym.make("gridrl/Warehouse-v0", **arguments)
    assert env.spec.max_episode_steps == length(env) == length(gym.make(env.spec)) == limit
    assert gym.make(env.spec).spec == env.spec
    assert length(gym.wrappers.TimeLimit(env.unwrapped, 2000)) == 2000
    assert gym.make_vec("gridrl/Warehouse-v0", 2, **arguments).max_episode_steps == limit
    assert gym.make_vec("gridrl/Warehouse-v0", 2, "sync", **arguments).envs[1].spec.max_episode_steps == limit
    assert gym.spec("gridrl/Warehouse-v0").max_episode_steps == 484
    if limit:
        assert gym.wrappers.TimeAwareObservation(env).max_timesteps == limit


@pytest.mark.parametrize(
    ("name", "option", "message"),
    [
        ("Warehouse-v0", "strat", r"no reset option 'strat' \(did you mean 'start'\?\)"),
        ("Taxi-v4", "layout", "it takes start"),
        ("CartPole-v1", "start", "it takes low, high"),
        ("Pendulum-v1", "low", "it takes x_init, y_init"),
        ("rware-tiny-2ag-v2", "start", "it takes none"),
    ],
)
def test_an_unknown_reset_option_is_an_error(name, option, message):
    for env in (gym.make(f"gridrl/{name}"), gym.make_vec(f"gridrl/{name}", 2)):
        with pytest.raises(gridrl.GridrlError, match=message):
            env.reset(options={option: 0})


def test_a_world_or_a_function_can_be_given_an_id(monkeypatch):
    def corridor(length=3):
        return gridrl.Warehouse(gridrl.Layout([[0] * length], goal=(0, 0)))

    for id, world in {"mine/Fixed-v0": corridor(5), "mine/Corridor-v0": corridor}.items():
        monkeypatch.setitem(gym.registry, id, None)
        del gym.registry[id]
        register(id, world)
    assert gym.make("mine/Fixed-v0").spec.max_episode_steps == gym.make_vec("mine/Fixed-v0", 2).max_episode_steps == 20
    assert gym.make("mine/Corridor-v0", length=9).spec.max_episode_steps == 36
    assert gym.make_vec("mine/Corridor-v0", 2, length=9).max_episode_steps == 36
    with pytest.raises(gridrl.GridrlError, match="takes no arguments"):
        gym.make("mine/Fixed-v0", length=9)
    with pytest.raises(gridrl.GridrlError, match="expected an id"):
        register(corridor, "mine/Corridor-v0")


def test_importing_needs_none_of_gymnasiums_ids_and_loads_no_compiler():
    script = (
        "import sys, gymnasium as gym; gym.registry.clear(); import gridrl; assert 'numba' not in sys.modules;"
        "print(gym.spec('gridrl/CartPole-v0').max_episode_steps)"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "200\n"


def test_habits_from_gymnasiums_taxi():
    env = gym.make("gridrl/Taxi-v4", fickle_passenger=True, fickle_probability=1.0)
    taxi, original = env.unwrapped, gym.make("Taxi-v4").unwrapped
    observation, info = env.reset(seed=0)
    assert taxi.s == observation
    assert info["action_mask"].tolist() == taxi.action_mask(observation).tolist()
    assert taxi.P == original.P
    np.testing.assert_allclose(taxi.initial_state_distrib, original.initial_state_distrib)
    taxi.s = taxi.encode(2, 2, 4, 1)
    *place, destination = taxi.decode(env.step(2)[0])
    assert place == [2, 3, 4]
    assert destination != 1


def test_a_ports_constants_can_be_read_and_setting_one_is_an_error():
    pole = gym.make("gridrl/CartPole-v1").unwrapped
    assert pole.x_threshold == 2.4
    assert gym.make("gridrl/Pendulum-v1", g=9.0).get_wrapper_attr("g") == 9.0
    with pytest.raises(gridrl.GridrlError, match="length can't be changed"):
        pole.length = 1.0
    pole.notes = "mine"
    assert pole.notes == "mine"
    assert not hasattr(pole, "P")
    assert not hasattr(pole, "s")


@pytest.mark.parametrize("name", ["gridrl/FrozenLake8x8-v1", "gridrl/CartPole-v1"])
@pytest.mark.parametrize("clone", [copy.deepcopy, lambda env: pickle.loads(pickle.dumps(env))])
def test_a_copy_made_in_mid_episode_goes_on_alike(name, clone):
    env = gym.make(name, render_mode="rgb_array")
    env.reset(seed=0)
    env.step(1)
    env.render()
    plays = [tuple((each.step(1), each.step(0), each.reset()) for _ in range(9)) for each in (clone(env), env)]
    assert data_equivalence(*plays, exact=True)


def test_actions_in_other_forms():
    env = gridrl.Env(gridrl.Warehouse(start=(5, 0)))
    with pytest.raises(gym.error.ResetNeeded):
        env.step(1)
    env.reset(seed=0)
    assert [env.step(action)[0] for action in (1, np.uint8(1), np.array(1), np.array([1]), 1.0)] == [56, 57, 58, 59, 60]
    for action in (4, -1, 0.5, None, "up", [1, 1]):
        with pytest.raises(gridrl.GridrlError, match="action"):
            env.step(action)
    assert env.state == 60


def test_frames_can_be_collected_as_a_list():
    env = gym.make("gridrl/Rooms-v0", render_mode="rgb_array_list")
    env.reset(seed=0)
    env.step(3)
    assert len(env.render()) == 2


def test_names():
    assert world_named("gridrl/cartpole-V0").max_episode_steps == 200
    assert world_named("lake8x8").model.states == 64
    with pytest.raises(gridrl.GridrlError, match=r"unknown world 'taxy' \(did you mean 'taxi'\?\)"):
        world_named("taxy")
    for make in (gym.make, world_named):
        with pytest.raises(gridrl.GridrlError, match="make_vec for several"):
            make("gridrl/Warehouse-v0", goals=[(0, 5), (1, 1)])


def test_check_env_passes_with_no_display(monkeypatch):
    for variable in ("DISPLAY", "WAYLAND_DISPLAY", "SDL_VIDEODRIVER"):
        monkeypatch.delenv(variable, raising=False)
    check_env(gym.make("gridrl/Warehouse-v0").unwrapped)


@pytest.mark.filterwarnings("ignore:.*render_mode")
@pytest.mark.parametrize(
    ("name", "arguments", "words"),
    [
        *(
            (name, {"frameskip": 1}, "unexpected keyword argument 'frameskip'")
            for name in ("gridrl/Warehouse-v0", "gridrl/Taxi-v4", "gridrl/rware-tiny-2ag-v2")
        ),
        ("gridrl/CartPole-v1", {"render_mode": "ansi"}, "__init__() got an unexpected keyword argument 'render_mode'"),
    ],
)
def test_a_keyword_that_torchrl_tries_is_refused_in_the_words_on_which_it_tries_again(name, arguments, words):
    with pytest.raises(TypeError) as caught:
        gym.make(name, **arguments)
    assert words in str(caught.value)
    assert isinstance(caught.value, gridrl.GridrlError)
