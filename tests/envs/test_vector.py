import copy
import pickle
import tracemalloc

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.utils.env_checker import data_equivalence
from gymnasium.wrappers import vector as wrappers

import gridrl
from gridrl import GridrlError

LAKE, POLE = "gridrl/FrozenLake8x8-v1", "gridrl/CartPole-v1"
both_kinds = pytest.mark.parametrize("name", [LAKE, POLE])


def started(name, count=4, seed=0, **arguments):
    envs = gym.make_vec(name, count, **arguments)
    envs.reset(seed=seed)
    return envs


def play(envs, steps=40):
    actions = np.random.default_rng(0).integers(2, size=(steps, envs.num_envs))
    return tuple(envs.step(each) for each in actions)


def alike(one, other):
    return data_equivalence(one, other, exact=True)


@both_kinds
def test_a_partial_reset_touches_neither_the_others_nor_the_options(name):
    envs, twin = started(name), started(name)
    before = play(envs, 3)[-1][0]
    play(twin, 3)
    mask = np.array([True, False, True, False])
    options = {"reset_mask": mask}
    observations, _ = envs.reset(seed=9, options=options)
    assert list(options) == ["reset_mask"]
    assert mask.tolist() == [True, False, True, False]
    assert alike(observations[~mask], before[~mask])
    assert alike(observations[mask], gym.make_vec(name, 4).reset(seed=9)[0][mask])
    assert np.array_equal(*([step[0][~mask] for step in play(each)] for each in (envs, twin)))


def test_a_bad_reset_mask_is_refused():
    with pytest.raises(gym.error.ResetNeeded, match="first reset"):
        gym.make_vec(LAKE, 2).reset(options={"reset_mask": np.array([True, False])})
    for mask in (np.array([1, 0]), np.array([True])):
        with pytest.raises(GridrlError, match="reset_mask must be 2 booleans"):
            started(LAKE, 2).reset(options={"reset_mask": mask})


@both_kinds
def test_a_seed_repeats_a_run_whatever_came_before(name):
    envs = started(name)
    first = play(envs)
    envs.reset(seed=np.int64(0))
    assert alike(play(envs), first)
    envs.reset()
    assert not alike(play(envs), first)


def test_neighbouring_seeds_share_no_stream():
    starts = np.concatenate([started(POLE, 4096, seed).state for seed in (0, 1)])
    assert len(np.unique(starts, axis=0)) == 8192


def test_an_environments_stream_does_not_depend_on_the_size_of_the_batch():
    assert alike(started(POLE, 3).state, started(POLE, 300).state[:3])


def test_unseeded_runs_differ_and_report_their_seeds():
    one, other = started(POLE, seed=None), started(POLE, seed=None)
    assert not alike(one.state, other.state)
    assert alike(started(POLE, seed=one.np_random_seed).state, one.state)


def test_a_list_gives_each_environment_its_own_seed():
    states = started(POLE, 4, [7, None, 7, None]).state
    assert alike(states[0], states[2])
    assert len(np.unique(states, axis=0)) == 3
    with pytest.raises(GridrlError, match="each of the 4 environments, not 2"):
        started(POLE, 4, [1, 2])
    with pytest.raises(GridrlError, match="seed must be"):
        started(POLE, 4, -1)


@both_kinds
@pytest.mark.parametrize("clone", [copy.deepcopy, lambda envs: pickle.loads(pickle.dumps(envs))])
def test_a_copy_made_in_mid_episode_goes_on_alike_and_apart(name, clone):
    envs = started(name, max_episode_steps=11, render_mode="rgb_array")
    play(envs, 7)
    frames = envs.render()
    twin = clone(envs)
    assert alike(twin.render(), frames)
    assert alike(play(twin), play(envs))


@pytest.mark.parametrize("name", ["gridrl/Taxi-v4", POLE])
@pytest.mark.parametrize("mode", ["NextStep", "SameStep"])
def test_returned_arrays_never_change_and_may_be_written_to(name, mode):
    envs, twin = (started(name, max_episode_steps=3, autoreset_mode=mode) for _ in range(2))
    first = play(envs, 3)
    kept = copy.deepcopy(first)
    play(envs, 6)
    assert alike(first, kept)
    for *arrays, info in play(twin, 3) + play(twin, 6):
        for array in (*arrays, *(each for each in info.values() if isinstance(each, np.ndarray))):
            array[:] = 1
    assert alike(play(twin), play(envs))


@both_kinds
def test_copy_false_reuses_the_arrays(name):
    envs, twin = started(name, copy=False), started(name)
    first, second = play(envs, 2)
    assert all(np.shares_memory(old, new) for old, new in zip(first[:4], second[:4], strict=True))
    assert alike(second, play(twin, 2)[-1])


def test_every_info_value_has_a_row_for_each_environment_and_a_mask():
    envs = gym.make_vec("gridrl/Taxi-v4", 5, is_rainy=True)
    for info in (envs.reset(seed=0)[1], envs.step([0] * 5)[4]):
        assert {key: (value.shape, value.dtype) for key, value in info.items()} == {
            "prob": ((5,), np.float64),
            "_prob": ((5,), bool),
            "action_mask": ((5, 6), np.int8),
            "_action_mask": ((5,), bool),
        }


@pytest.mark.parametrize(
    "convert",
    [
        list,
        tuple,
        *(np.dtype(kind).type for kind in ("u1", "i1", "i4", "u8", "f4", bool)),
        lambda actions: np.array(actions, ">i8"),
        lambda actions: np.repeat(actions, 3)[::3],
        lambda actions: np.frombuffer(np.array(actions).tobytes(), np.int64),  # read-only
        lambda actions: pytest.importorskip("torch").tensor(actions),
    ],
)
def test_actions_come_in_many_forms(convert):
    assert alike(started(POLE).step(convert([0, 1, 1, 0])), started(POLE).step(np.array([0, 1, 1, 0])))


@pytest.mark.parametrize(
    ("name", "actions", "message"),
    [
        (LAKE, [0, 1, 2], r"shape \(4,\), got shape \(3,\)"),
        (LAKE, [[0], [1], [2], [3]], r"got shape \(4, 1\)"),
        (LAKE, 1, r"got shape \(\)"),
        (LAKE, [0, 1, [2], 3], "array of numbers"),
        (LAKE, ["0"] * 4, "type <U1"),
        (LAKE, [0, 1, 2.5, 3], "2.5 for environment 2"),
        (LAKE, [0, 1, 2, np.nan], "nan for environment 3"),
        (LAKE, [0, 1e300, 2, 3], "environment 1"),
        (LAKE, [0, 1, 2, 4], "4 for environment 3: it must be a whole number from 0 to 3"),
        (LAKE, [-1, 1, 2, 3], "-1 for environment 0"),
        (LAKE, np.array([0, 2**63 + 1, 0, 0], np.uint64), "environment 1"),
        (LAKE, [0, 2**32, 0, 0], "environment 1"),
        ("gridrl/Pendulum-v1", [[0], [np.nan], [0], [0]], "nan for environment 1: it must be a finite number"),
        ("gridrl/Pendulum-v1", np.zeros((4, 2)), r"shape \(4, 1\)"),
    ],
)
def test_bad_actions_are_refused_before_anything_changes(name, actions, message):
    envs = started(name)
    with pytest.raises(GridrlError, match=message):
        envs.step(actions)
    assert alike(play(envs), play(started(name)))


def test_a_step_before_reset_is_refused():
    with pytest.raises(gym.error.ResetNeeded):
        gym.make_vec(LAKE, 2).step([0, 0])


@pytest.mark.parametrize(("name", "state"), [(LAKE, [0, 0, 0, 64]), (LAKE, [0, 0]), (POLE, np.full((4, 4), np.nan))])
def test_a_state_that_a_kernel_could_not_step_is_refused(name, state):
    with pytest.raises(GridrlError, match="state"):
        started(name).state = state


@both_kinds
def test_threads_change_nothing(name):
    one, three = (started(name, 200_003, max_episode_steps=3, threads=threads) for threads in (1, 3))
    assert alike(play(one, 6), play(three, 6))


@pytest.mark.parametrize("name", ["gridrl/Warehouse-v0", POLE])
def test_a_million_environments_take_under_64_bytes_each(name):
    play(started(name), 1)  # so that compiling isn't counted
    actions = np.zeros(10**6, np.int64)
    tracemalloc.start()
    try:
        envs = started(name, 10**6)
        envs.step(actions)
        held, _ = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert 8 < held / 10**6 < 64
    assert envs.step(envs.action_space.sample())[0] in envs.observation_space
    assert envs.observation_space.sample() in envs.observation_space


@pytest.mark.parametrize("mode", ["NextStep", "SameStep"])
def test_episode_statistics_as_a_list(mode):
    envs = gym.make_vec("gridrl/Taxi-v4", 3, max_episode_steps=4, autoreset_mode=mode)
    envs = wrappers.DictInfoToList(wrappers.RecordEpisodeStatistics(envs))
    envs.reset(seed=0)
    infos = [info for step in play(envs, 9) for info in step[4]]
    assert [(info["episode"]["r"], info["episode"]["l"]) for info in infos if "episode" in info] == [(-4, 4)] * 6
    assert all(info["action_mask"].shape == (6,) for info in infos)


def test_normalising_wrappers():
    envs = wrappers.NormalizeReward(wrappers.NormalizeObservation(gym.make_vec(POLE, 256)))
    envs.reset(seed=0)
    steps = play(envs, 200)[100:]
    observations = np.concatenate([step[0] for step in steps])
    np.testing.assert_allclose(observations.mean(axis=0), 0, atol=0.15)
    np.testing.assert_allclose(observations.std(axis=0), 1, atol=0.15)
    assert 0 < np.mean([step[1] for step in steps]) < 0.5


def test_record_video(tmp_path):
    moviepy = pytest.importorskip("moviepy")
    envs = gym.make_vec("gridrl/DeliveryTruck-v0", 2, max_episode_steps=5, render_mode="rgb_array")
    envs = wrappers.RecordVideo(envs, str(tmp_path / "videos"), episode_trigger=lambda episode: episode == 0)
    envs.reset(seed=0)
    play(envs, 7)
    envs.close()
    [video] = (tmp_path / "videos").glob("*.mp4")
    with moviepy.VideoFileClip(video) as clip:
        frames = list(clip.iter_frames())
    assert len(frames) >= 5
    assert np.abs(frames[0].astype(int) - frames[4]).max() > 100


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"num_envs": 0}, "num_envs must be"),
        ({"max_episode_steps": 0}, "max_episode_steps must be"),
        ({"autoreset_mode": "next"}, "'NextStep', 'SameStep', 'Disabled'"),
        ({"render_mode": "ascii"}, "render_mode must be"),
        ({"slipp": 0.1}, r"unexpected keyword argument 'slipp' \(did you mean 'slip'\?\)"),
        ({"goal": (0, 5), "goals": [(0, 5)]}, "either goal or goals"),
        ({"goals": [(0, 5)], "starts": [(1, 1), (1, 2)]}, "equally long"),
        ({"goals": [(0, 5)] * 5}, "leave some of the 5 worlds unused"),
        ({"goals": (0, 5)}, "goal must be two whole numbers"),
        ({"layouts": gridrl.Layout([[0, 0]], goal=(0, 1))}, "layouts must be a list"),
        ({"layouts": [gridrl.Layout(np.zeros(shape), goal=(0, 1)) for shape in [(2, 3), (3, 2)]]}, "same shape"),
        ({"layouts": [gridrl.Layout(np.zeros(shape), goal=(0, 1)) for shape in [(2, 3), (3, 3)]]}, "same shape"),
    ],
)
def test_bad_arguments(arguments, message):
    with pytest.raises(GridrlError, match=message):
        gym.make_vec("gridrl/Warehouse-v0", **({"num_envs": 4} | arguments))
