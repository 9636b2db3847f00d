import importlib
import pickle
import sys

import gymnasium as gym
import numpy as np
import pytest

import gridrl

pytest.importorskip("stable_baselines3")

import torch
from stable_baselines3 import PPO
from stable_baselines3.common.evaluation import evaluate_policy
from stable_baselines3.common.monitor import Monitor
from stable_baselines3.common.vec_env import DummyVecEnv, VecMonitor, VecNormalize

from gridrl.envs.sb3 import SB3VecEnv

CASES = {
    "both ends": ("gridrl/CartPole-v1", {"max_episode_steps": 14}),
    "masks": ("gridrl/Taxi-v4", {"max_episode_steps": 9}),
    "chances": ("gridrl/FrozenLake-v1", {"max_episode_steps": 6}),
    "coordinates": ("gridrl/DeliveryTruck-v0", {"max_episode_steps": 7, "observation": "coordinates"}),
    "torques": ("gridrl/Pendulum-v1", {"max_episode_steps": 11}),
}


def with_reference(name, arguments, count=5):
    """The adapter, and Stable-Baselines3's own loop over single environments."""
    return SB3VecEnv(name, count, **arguments), DummyVecEnv([lambda: gym.make(name, **arguments)] * count)


def history(envs, steps=60):
    envs.seed(3)
    envs.action_space.seed(4)
    seen = [envs.reset(), list(envs.reset_infos)]
    for _ in range(steps):
        seen += [*envs.step(np.array([envs.action_space.sample() for _ in range(envs.num_envs)]))]
        seen.append(list(envs.reset_infos))
    return seen


@pytest.mark.parametrize(("name", "arguments"), CASES.values(), ids=CASES)
def test_every_output_equals_dummy_vec_envs(name, arguments):
    # Comparing after the last step also shows that no step overwrites an earlier one's arrays or dicts.
    ours, theirs = map(history, with_reference(name, arguments))
    np.testing.assert_equal(ours, theirs)
    assert [(each.dtype, each.shape) for each in ours[2:5]] == [(each.dtype, each.shape) for each in theirs[2:5]]
    assert any(info["TimeLimit.truncated"] for infos in ours[5::5] for info in infos)


def test_normalised_outputs_equal_dummy_vec_envs():
    ours, theirs = (history(VecNormalize(envs)) for envs in with_reference(*CASES["both ends"]))
    np.testing.assert_equal(ours, theirs)


def test_an_end_on_the_last_allowed_step_is_no_truncation():
    envs = SB3VecEnv("cartpole", 2, max_episode_steps=1)
    envs.reset()
    envs.set_attr("state", [0, 0, 0.3, 0], indices=0)
    observations, _, dones, infos = envs.step(np.array([0, 0]))
    assert dones.all()
    assert [info["TimeLimit.truncated"] for info in infos] == [False, True]
    assert infos[0]["terminal_observation"][2] == pytest.approx(0.3)
    assert np.abs(observations).max() <= 0.05


def test_an_id_brings_its_arguments_and_time_limit():
    assert SB3VecEnv("lake8x8").observation_space == gym.spaces.Discrete(64)
    assert SB3VecEnv("gridrl/CartPole-v0").get_attr("max_episode_steps") == [200]
    assert SB3VecEnv("gridrl/CartPole-v0", max_episode_steps=-1).get_attr("max_episode_steps") == [None]
    assert SB3VecEnv(gridrl.CartPole(max_episode_steps=7)).get_attr("max_episode_steps") == [7]


def test_seeds_and_options_apply_to_one_reset():
    envs = SB3VecEnv("cartpole", 3)
    assert envs.seed(8) == [8, 9, 10]
    first = envs.reset()
    assert (envs.reset() != first).all()
    envs.set_options({"low": 0.1, "high": 0.1})
    assert envs.reset() == pytest.approx(0.1)
    assert np.abs(envs.reset()).max() <= 0.05


def test_each_environment_takes_its_own_options():
    pair = with_reference("gridrl/Taxi-v4", {}, 3)
    for envs in pair:
        envs.seed(1)
        envs.set_options([{"start": 6}, {}, {"start": 328}])
    ours, theirs = ((envs.reset(), envs.reset_infos) for envs in pair)
    assert ours[0][[0, 2]].tolist() == [6, 328]
    np.testing.assert_equal(ours, theirs)


def test_masks_describe_the_state_to_act_in_even_after_an_end():
    envs, taxi = SB3VecEnv("taxi", 4, max_episode_steps=3), gym.make("Taxi-v4").unwrapped
    wrapped = VecMonitor(envs)
    assert wrapped.has_attr("action_masks")  # these two calls are sb3-contrib's
    envs.seed(0)
    states = wrapped.reset()
    for step in range(10):
        masks = np.stack(wrapped.env_method("action_masks"))
        assert masks.dtype == bool
        np.testing.assert_array_equal(masks, [taxi.action_mask(state) for state in states])
        states, *_ = wrapped.step(np.full(4, step % 4))


def test_masks_follow_each_environments_world():
    edges = [{0: [1], 1: [2], 2: []}, {0: [0, 2], 1: [2], 2: []}]
    envs = SB3VecEnv([gridrl.Graph(each, 2, start=0) for each in edges], 3)
    envs.reset()
    assert envs.action_masks().tolist() == [[0, 1, 0], [1, 0, 1], [0, 1, 0]]
    assert envs.get_attr("world", [0, 1, 2])[0] is envs.get_attr("world", 2)[0]


def test_worlds_without_masks_allow_everything_or_have_none():
    assert SB3VecEnv("cartpole", 3).action_masks().tolist() == [[True, True]] * 3
    assert not SB3VecEnv("pendulum").has_attr("action_masks")


def test_attributes_and_methods_go_by_environment():
    envs = SB3VecEnv("rooms", 3)
    envs.reset()
    envs.set_attr("state", 2)
    envs.set_attr("state", 4, indices=[-1])
    assert envs.get_attr("state") == [2, 2, 4]
    assert envs.step(np.array([3, 3, 0]))[0].tolist() == [3, 3, 0]
    envs.set_attr("note", "mine", indices=np.int64(1))
    assert envs.get_attr("note", 1) == ["mine"]
    assert not envs.has_attr("note")
    assert envs.get_attr("gamma", [0, 2]) == [0.8, 0.8]
    assert envs.env_method("state_of", 3, indices=0) == [3]
    assert envs.env_is_wrapped(Monitor) == [False] * 3


def test_a_pickled_copy_goes_on_alike():
    envs = SB3VecEnv("cartpole", 3)
    envs.reset()
    copy = pickle.loads(pickle.dumps(envs))
    for _ in range(20):
        np.testing.assert_equal(copy.step(np.ones(3, int)), envs.step(np.ones(3, int)))


def test_frames_are_each_environments_and_render_tiles_them():
    envs, reference = with_reference("gridrl/FrozenLake-v1", {"render_mode": "rgb_array"}, 4)
    for each in envs, reference:
        each.set_options([{"start": state} for state in range(4)])
        each.reset()
    frames = envs.get_images()
    assert (frames[0] != frames[1]).any()
    np.testing.assert_array_equal(frames, reference.get_images())
    np.testing.assert_array_equal(envs.render(), reference.render())
    assert envs.metadata["render_fps"] == reference.metadata["render_fps"]
    envs.close()


def test_images_without_a_render_mode_warn():
    with pytest.warns(UserWarning, match="render_mode='rgb_array'"):
        assert SB3VecEnv("cartpole", 2).get_images() == [None, None]


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda envs: SB3VecEnv("cartpol"), "did you mean 'cartpole'"),
        (lambda envs: SB3VecEnv("cartpole", copy=False), "keyword argument 'copy'"),
        (lambda envs: SB3VecEnv(gridrl.CartPole(), slip=0.1), "'slip'; one that is already made"),
        (lambda envs: SB3VecEnv("pendulum").action_masks(), "continuous"),
        (lambda envs: envs.step(np.array([0, 2])), "invalid action 2 for environment 1"),
        (lambda envs: envs.get_attr("state", 2), "index"),
        (lambda envs: envs.set_attr("state", [0, 0]), r"shape \(4,\)"),
        (lambda envs: envs.set_attr("max_episode_steps", 5), "fixed"),
        (lambda envs: envs.set_attr("sutton_barto_reward", True), "fixed"),
        (lambda envs: envs.set_options([{}]), "each of 2 environments"),
    ],
)
def test_mistakes_are_named(mistake, message):
    envs = SB3VecEnv("cartpole", 2)
    envs.reset()
    with pytest.raises(gridrl.GridrlError, match=message):
        mistake(envs)


def test_a_missing_extra_is_named(monkeypatch):
    monkeypatch.delitem(sys.modules, "gridrl.envs.sb3")
    monkeypatch.setitem(sys.modules, "stable_baselines3.common.vec_env.base_vec_env", None)
    with pytest.raises(gridrl.UnavailableError, match=r"\.\[sb3\]"):
        importlib.import_module("gridrl.envs.sb3")


def test_the_monitor_reports_whole_episodes():
    envs = VecMonitor(SB3VecEnv("mountaincar", 3, max_episode_steps=12))
    returns, lengths = evaluate_policy(PPO("MlpPolicy", envs), envs, 6, return_episode_rewards=True)
    assert (returns, lengths) == ([-12] * 6, [12] * 6)


def test_ppo_learns_a_policy_that_works_in_gymnasium(request):
    threads = torch.get_num_threads()
    request.addfinalizer(lambda: torch.set_num_threads(threads))
    torch.set_num_threads(1)
    envs = VecMonitor(SB3VecEnv("cartpole", 64))
    settings = {"n_steps": 32, "batch_size": 512, "n_epochs": 8, "learning_rate": 0.002, "gae_lambda": 0.8}
    model = PPO("MlpPolicy", envs, seed=0, **settings)
    exam = VecMonitor(DummyVecEnv([lambda: gym.make("CartPole-v1")] * 20))
    exam.seed(0)
    # Actions are sampled, as an untrained network's greedy ones can balance by luck.
    before, _ = evaluate_policy(model, exam, 20, deterministic=False)
    after, _ = evaluate_policy(model.learn(20_000), exam, 20, deterministic=False)
    assert before < 40
    assert after > 90


def test_an_algorithm_takes_the_id_of_a_world_that_is_not_drawn(monkeypatch):
    """It asks for "rgb_array" first, and tries again only after a TypeError."""
    world = gridrl.CartPole()
    world.render_modes = ()
    monkeypatch.setattr(gym.envs.registration, "registry", dict(gym.registry))
    gridrl.register("mine/Unseen-v0", world)
    assert PPO("MlpPolicy", "mine/Unseen-v0").env.render_mode is None
