"""A user's own functions in the environments."""

import copy
import pickle

import gymnasium as gym
import numpy as np
import pytest
from gymnasium import spaces
from gymnasium.utils.env_checker import check_env, data_equivalence
from gymnasium.vector import AutoresetMode

import gridrl
from gridrl.engine.cpu import step_kernels

NAME = "mine/Walk-v0"
STRIDES = [0.0, 1.0, 50.0]  # the last leaves the observation space, and action 3 has none


def reset(random):
    return random.uniform(0.0, 1.0), 0


def step(state, action, random):
    place, steps = state
    if place >= 4:
        raise ValueError("stepped after its end")
    place += STRIDES[action] + random.uniform(0.0, 0.1)
    return (place, steps + 1), -place, place >= 4


def walk(limit=6):
    return gridrl.Simulator(reset, step, spaces.Box(0, 9, (2,)), spaces.Discrete(4), max_episode_steps=limit)


@pytest.fixture(autouse=True)
def _registered():
    gridrl.register(NAME, walk)
    yield
    del gym.registry[NAME]


def test_it_steps_as_written_and_gymnasium_cuts_it_off():
    env = gym.make(NAME, limit=3)
    before, _ = env.reset(seed=0)
    for steps in (1, 2, 3):
        after, reward, terminated, truncated, _ = env.step(steps % 2)
        assert 0 <= after[0] - before[0] - steps % 2 <= 0.1
        assert (after[1], reward, terminated, truncated) == (steps, pytest.approx(-after[0]), False, steps == 3)
        before = after
    env.unwrapped.action_space = spaces.Discrete(2)
    check_env(env.unwrapped)


@pytest.mark.parametrize("mode", [AutoresetMode.NEXT_STEP, AutoresetMode.SAME_STEP], ids=lambda mode: mode.name)
def test_a_batch_plays_like_single_environments_and_never_steps_an_ended_one(mode):
    ours = gym.make_vec(NAME, 5, autoreset_mode=mode)
    loop = gym.make_vec(NAME, 5, "sync", {"autoreset_mode": mode})
    assert data_equivalence(ours.reset(seed=[*range(5)]), loop.reset(seed=0), exact=True)
    ends = np.zeros(2, int)
    for actions in np.random.default_rng(0).integers(2, size=(60, 5)):
        results = ours.step(actions)
        assert data_equivalence(results[:4], loop.step(actions)[:4], exact=True)
        ends += np.sum(results[2:4], axis=1)
    assert ends.all()


@pytest.mark.parametrize("clone", [copy.deepcopy, lambda envs: pickle.loads(pickle.dumps(envs))])
def test_a_copy_goes_on_alike(clone):
    envs = gridrl.VectorEnv(walk(), 3)
    envs.reset(seed=0), envs.step([1, 0, 1])
    assert data_equivalence(clone(envs).step([1, 1, 0]), envs.step([1, 1, 0]), exact=True)


@pytest.mark.parametrize(("action", "cause"), [(2, "outside its space"), (3, "(?s)IndexError.*action = 3")])
@pytest.mark.parametrize("count", [None, 3, 200_000])
def test_a_fault_names_the_users_function_and_needs_a_reset(action, cause, count):
    env = gym.make(NAME) if count is None else gym.make_vec(NAME, count, threads=2)
    actions = action if count is None else np.append(np.zeros(count - 1, int), action)  # the last thread's
    env.reset(seed=0)
    for _ in range(3):  # threads join in after these
        env.step(actions * 0)
    with pytest.raises(gridrl.CodeError, match=cause) as caught:
        env.step(actions)
    assert f"step ({__file__}, line {step.__code__.co_firstlineno + 4 * (action == 3)})" in str(caught.value)
    with pytest.raises(gym.error.ResetNeeded):
        env.step(actions * 0)
    env.reset()
    assert not np.any(env.step(actions * 0)[2])


def test_its_code_stays_out_of_the_kernel_that_is_cached():
    gridrl.VectorEnv(walk()).reset()
    assert "Simulated" not in str(getattr(step_kernels.advance, "signatures", ""))


def test_it_keeps_the_values_that_it_was_made_with(monkeypatch):
    envs = gridrl.VectorEnv(walk())
    envs.reset(seed=0)
    monkeypatch.setitem(globals(), "STRIDES", [3.0])
    assert envs.step([0])[0][0, 0] < 1.1


def test_it_is_not_drawn():
    with pytest.raises(gridrl.GridrlError, match=r"Simulator.* can't draw it"):
        gym.make_vec(NAME, 2, render_mode="ansi")


def test_cuda_refuses_it():
    pytest.importorskip("numba_cuda")
    from gridrl.envs.cuda import CudaVectorEnv

    with pytest.raises(gridrl.GridrlError, match='your own functions, which need device="cpu"'):
        CudaVectorEnv(walk(), 2)
