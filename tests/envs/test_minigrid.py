"""MiniGrid beside the package minigrid, which is the judge."""

import copy
import pickle
import tracemalloc

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env, data_equivalence
from gymnasium.vector import AutoresetMode

import gridrl
from gridrl import GridrlError, MiniGrid
from gridrl.worlds.minigrid.ids import RECIPES
from tests.envs.test_autoreset import assert_same

wrappers = pytest.importorskip("minigrid.wrappers")

pytestmark = pytest.mark.filterwarnings("ignore:.*is out of date")
LEFT_OUT = ("Maze", "GoToObject", "PutNear", "LockedRoom", "Playground", "WFC")


def both(name, **arguments):
    ours = gym.make(f"gridrl/MiniGrid-{name}", **arguments)
    if f"MiniGrid-{name}" not in gym.registry:  # papers register these themselves
        name, arguments = "MultiRoom-N6-v0", RECIPES[name][1] | arguments
    return ours, gym.make(f"MiniGrid-{name}", **arguments)


def reset_alike(ours, theirs, seed):
    assert_same(ours.reset(seed=seed), theirs.reset(seed=seed))
    state, judge = ours.unwrapped.state, theirs.unwrapped
    assert (state["x"], state["y"]) == tuple(judge.agent_pos)
    assert np.array_equal(state["grid"][..., :2], judge.grid.encode()[..., :2])


def play_alike(ours, theirs, actions):
    """Returns the last step."""
    for action in actions:
        mine, other = ours.step(action), theirs.step(action)
        assert mine[1:] == other[1:]
        assert_same(mine[0], other[0])
        if mine[2] or mine[3]:
            break
    return mine


def test_every_id_of_the_families_is_here():
    theirs = {name.removeprefix("MiniGrid-") for name in gym.registry if name.startswith("MiniGrid-")}
    assert {name for name in theirs if not name.startswith(LEFT_OUT)} <= set(RECIPES)
    with pytest.raises(gym.error.NameNotFound, match="doesn't exist"):
        gym.make("gridrl/MiniGrid-LockedRoom-v0")
    with pytest.raises(GridrlError, match="'LockedRoom' is not among"):
        MiniGrid("LockedRoom")


@pytest.mark.parametrize("name", RECIPES)
def test_random_play_through_seeded_and_unseeded_resets(name):
    ours, theirs = both(name)
    assert (ours.action_space, ours.unwrapped.max_steps) == (theirs.action_space, theirs.unwrapped.max_steps)
    random = np.random.default_rng(0)
    for seed in (0, None, None, 2**70, None, None):
        reset_alike(ours, theirs, seed)
        play_alike(ours, theirs, random.integers(ours.action_space.n, size=15))


@pytest.mark.parametrize("name", [name for name in RECIPES if "Dynamic" not in name])
def test_planned_play_opens_the_doors_and_earns_the_best_return(name):
    """Some random steps are mixed in, so that doors close again and objects are left lying about."""
    ours, theirs = both(name)
    world, random = ours.unwrapped.world, np.random.default_rng(1)
    reset_alike(ours, theirs, 3)
    plan = world.shortest_plan(3)
    assert play_alike(ours, theirs, plan)[1] == world.best_return(3) > 0
    reset_alike(ours, theirs, 3)
    if not any(play_alike(ours, theirs, [*plan[: 2 * len(plan) // 3], *random.integers(6, size=8)])[2:4]):
        state = ours.unwrapped.state
        if plan := world.shortest_plan(state=state):
            assert play_alike(ours, theirs, plan)[1] == world.best_return(state=state)


@pytest.mark.parametrize(
    ("name", "arguments"),
    [
        ("Empty-8x8-v0", {"size": 11, "agent_start_pos": (4, 2), "agent_start_dir": 3, "max_steps": 9}),
        ("DoorKey-8x8-v0", {"size": 11}),
        ("LavaCrossingS9N1-v0", {"size": 15, "num_crossings": 9}),
        ("LavaGapS7-v0", {"size": 9, "obstacle_type": pytest.importorskip("minigrid.core.world_object").Wall}),
        ("DistShift1-v0", {"width": 12, "height": 9, "agent_start_pos": None}),
        ("Dynamic-Obstacles-8x8-v0", {"size": 7, "n_obstacles": 9}),
        ("KeyCorridorS3R3-v0", {"room_size": 4, "num_rows": 5}),
        ("MultiRoom-N6-v0", {"minNumRooms": 1, "maxNumRooms": 5, "maxRoomSize": 7, "width": 19, "height": 30}),
        ("MemoryS13Random-v0", {"size": 7}),
        ("RedBlueDoors-8x8-v0", {"size": 5}),
        ("GoToDoor-8x8-v0", {"size": 12}),
        ("Fetch-8x8-N3-v0", {"size": 5, "numObjs": 8}),
        ("ObstructedMaze-Full-v1", {"num_quarters": 3, "agent_room": (1, 2), "blocked": False}),
    ],
)
def test_other_sizes(name, arguments):
    ours, theirs = both(name, **arguments)
    assert ours.unwrapped.max_steps == theirs.unwrapped.max_steps
    for seed in range(8):
        reset_alike(ours, theirs, seed)
        play_alike(ours, theirs, np.random.default_rng(seed).integers(3, size=12))


@pytest.mark.parametrize(
    ("name", "actions", "reward"),
    [
        ("DistShift1-v0", [2, 2], 0),  # lava
        ("Dynamic-Obstacles-16x16-v0", [0, 2], -1),  # a wall
        ("GoToDoor-8x8-v0", [5], 0),
    ],
)
def test_ways_to_fail(name, actions, reward):
    ours, theirs = both(name)
    reset_alike(ours, theirs, 0)
    assert play_alike(ours, theirs, actions)[1:3] == (reward, True)


@pytest.mark.parametrize("name", ["MemoryS7-v0", "RedBlueDoors-6x6-v0", "Fetch-5x5-N2-v0", "GoToDoor-5x5-v0"])
def test_a_wrong_choice_fails(name):
    ours, theirs = both(name, max_steps=400)
    random, failures = np.random.default_rng(0), 0
    for seed in range(12):
        reset_alike(ours, theirs, seed)
        last = play_alike(ours, theirs, random.choice([0, 1, 2, 2, 3, 5, 6], 400))
        failures += last[2] and last[1] == 0
    assert failures


@pytest.mark.parametrize(
    ("observation", "wrapper"),
    [("image", "ImgObsWrapper"), ("flat", "FlatObsWrapper"), ("full", "FullyObsWrapper")],
)
@pytest.mark.parametrize("name", ["BlockedUnlockPickup-v0", "Fetch-8x8-N3-v0"])
def test_observations_are_those_of_the_wrappers(name, observation, wrapper):
    wrapper, (plain, theirs) = getattr(wrappers, wrapper), both(name)
    theirs, contenders = wrapper(theirs), [gym.make(f"gridrl/MiniGrid-{name}", observation=observation)]
    for ours in contenders + [wrapper(plain)] * (observation != "full"):
        spaces = [env.observation_space for env in (ours, theirs)]
        assert spaces[0]["image"] == spaces[1]["image"] if observation == "full" else spaces[0] == spaces[1]
        for seed in range(3):
            reset_alike(ours, theirs, seed)
            play_alike(ours, theirs, plain.unwrapped.world.shortest_plan(seed))


@pytest.mark.parametrize("side", [3, 5, 9, 17])
@pytest.mark.parametrize("name", ["ObstructedMaze-2Dlhb-v1", "Empty-5x5-v0"])
def test_any_odd_view(name, side):
    """The view runs as plain Python here, since each size would compile a kernel."""
    ours, theirs = both(name)[0], gym.make(f"MiniGrid-{name}", agent_view_size=side)
    world = MiniGrid(name, observation="image", agent_view_size=side)
    batch, image = world.batch_class(world, 1), np.zeros(world.observation_space.shape, np.uint8)
    ours.reset(seed=0), theirs.reset(seed=0)
    for action in world.shortest_plan(0):
        ours.step(action)
        batch.write(np.array([ours.unwrapped.state]))
        batch.observations.observer.show(batch.dynamics, (0,), image.ravel(), 0)
        assert np.array_equal(image, theirs.step(action)[0]["image"])


def test_a_wide_view_compiled():
    ours, theirs = both("MultiRoom-N6-v0", agent_view_size=11)
    reset_alike(ours, theirs, 0)
    assert play_alike(ours, theirs, ours.unwrapped.world.shortest_plan(0))[1] > 0


@pytest.mark.parametrize("mode", AutoresetMode)
@pytest.mark.parametrize("name", ["Dynamic-Obstacles-Random-6x6-v0", "Fetch-5x5-N2-v0"])
def test_a_batch_with_a_list_of_seeds_plays_as_gymnasiums_loop_over_minigrid(name, mode):
    ours = gym.make_vec(f"gridrl/MiniGrid-{name}", 5, autoreset_mode=mode, max_steps=6)
    theirs = gym.make_vec(f"MiniGrid-{name}", 5, "sync", {"autoreset_mode": mode}, max_steps=6)
    assert_same(ours.reset(seed=[9, 8, 7, 6, 5]), theirs.reset(seed=[9, 8, 7, 6, 5]))
    ours.action_space.seed(0)
    for _ in range(25):
        actions = ours.action_space.sample()
        assert_same(step := ours.step(actions), theirs.step(actions))
        assert step[0] in ours.observation_space
        if mode is AutoresetMode.DISABLED and (ended := step[2] | step[3]).any():
            assert_same(ours.reset(options={"reset_mask": ended}), theirs.reset(options={"reset_mask": ended}))


def test_one_seed_is_the_first_environments_and_no_two_seeds_share_a_layout():
    envs, single = gym.make_vec("gridrl/MiniGrid-MultiRoom-N6-v0", 50), gym.make("gridrl/MiniGrid-MultiRoom-N6-v0")
    layouts = []
    for seed in (0, 1):
        envs.reset(seed=seed), single.reset(seed=seed)
        assert envs.state[0] == single.unwrapped.state
        layouts += [state["grid"].tobytes() for state in envs.state]
    assert len(set(layouts)) == 100


@pytest.mark.parametrize("clone", [copy.deepcopy, lambda env: pickle.loads(pickle.dumps(env))])
def test_a_copy_made_in_mid_episode_goes_on_alike(clone):
    envs = gym.make_vec("gridrl/MiniGrid-Dynamic-Obstacles-8x8-v0", 4)
    envs.reset(seed=0)
    envs.step([0] * 4)
    plays = [tuple(each.step([2, 1, 2, 2]) for _ in range(30)) for each in (clone(envs), envs)]
    assert data_equivalence(*plays, exact=True)


def test_a_state_carries_the_grid_the_hands_and_the_clock():
    (one, _), (other, _) = both("ObstructedMaze-1Dlhb-v0", max_steps=40), both("ObstructedMaze-1Dlhb-v0", max_steps=40)
    one.reset(seed=0), other.reset(seed=1)
    for action in one.unwrapped.world.shortest_plan(0):
        other.unwrapped.state = one.unwrapped.state
        assert data_equivalence(other.step(action), last := one.step(action), exact=True)
    assert last[1] > 0
    state = one.unwrapped.state
    state["steps"] = 39
    other.unwrapped.state = state
    assert other.step(0)[3]


@pytest.mark.parametrize(
    ("field", "value", "message"),
    [
        ("x", 8, "x must be from 0 to 7"),
        ("y", 0, "can't be walked on"),
        ("mission", 1, "mission must be"),
        ("grid", 200, "no cell has"),
        ("carrying", (2, 5, 0), "can be carried"),
        ("obstacles", 99, "blue ball"),
    ],
)
def test_a_bad_state_or_action_changes_nothing(field, value, message):
    envs = gym.make_vec("gridrl/MiniGrid-Dynamic-Obstacles-8x8-v0", 2)
    envs.reset(seed=0)
    before, bad = envs.state, envs.state
    bad[field][1] = value
    with pytest.raises(GridrlError, match=message):
        envs.state = bad
    with pytest.raises(GridrlError, match="invalid action 3 for environment 1"):
        envs.step([0, 3])
    assert (envs.state == before).all()


@pytest.mark.parametrize(
    ("name", "arguments", "message"),
    [
        ("DoorKey-8x8", {"sise": 9}, r"unexpected keyword argument 'sise' \(did you mean 'size'"),
        ("DoorKey-8x8", {"size": 4}, "size must be"),
        ("DoorKey-8x8", {"agent_view_size": 4}, "must be odd"),
        ("DoorKey-8x8", {"observation": "rgb"}, "observation must be"),
        ("MemoryS7", {"size": 8}, "must be odd"),
        ("Empty-5x5", {"agent_start_pos": (4, 1)}, "agent_start_pos's x"),
        ("Fetch-5x5-N2", {"numObjs": 9}, "numObjs must be"),
        ("MultiRoom-N6", {"minNumRooms": 7}, "maxNumRooms must be"),
        ("MultiRoom-N6", {"minNumRooms": 4, "maxNumRooms": 4, "width": 6, "height": 6}, "no chain"),
    ],
)
def test_bad_arguments(name, arguments, message):
    with pytest.raises(GridrlError, match=message):
        gridrl.Env(MiniGrid(name, **arguments)).reset(seed=0)


def test_gymnasiums_checks_pass():
    check_env(gym.make("gridrl/MiniGrid-GoToDoor-5x5-v0").unwrapped)


def test_frames_show_the_grid_and_light_what_the_agent_sees():
    envs = [gym.make("gridrl/MiniGrid-DoorKey-5x5-v0", render_mode=mode) for mode in ("ansi", "rgb_array")]
    for env in envs:
        env.reset(seed=0)
    assert envs[0].render().splitlines()[1:4] == ["##. Ly. ##", "##Ky##. ##", "##< ##G ##"]
    for action in [1, 3, 2, 2, 1, 5]:  # to the key, and to the door
        before = envs[1].render()
        envs[0].step(action), envs[1].step(action)
    assert envs[0].render().splitlines()[1::4] == ["##> _y. ##", f"{envs[0].unwrapped.missions[0]} (carrying Ky)"]
    beyond_the_door = np.s_[72, 168]
    assert (envs[1].render()[beyond_the_door] > before[beyond_the_door]).all()


def test_an_environment_takes_under_2_kb():
    gym.make_vec("gridrl/MiniGrid-DoorKey-8x8-v0", 1).reset()
    tracemalloc.start()
    envs = gym.make_vec("gridrl/MiniGrid-DoorKey-8x8-v0", 4096)
    envs.reset(seed=0)
    envs.step(np.zeros(4096, int))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 2000 * 4096


def test_stable_baselines_gets_what_its_own_loop_over_minigrid_gives():
    vec_env = pytest.importorskip("stable_baselines3.common.vec_env")
    from gridrl.envs.sb3 import SB3VecEnv

    ours = SB3VecEnv("gridrl/MiniGrid-LavaGapS5-v0", 3, observation="image", max_steps=5)
    theirs = vec_env.DummyVecEnv([lambda: wrappers.ImgObsWrapper(gym.make("MiniGrid-LavaGapS5-v0", max_steps=5))] * 3)
    ours.seed(4), theirs.seed(4)
    assert_same(ours.reset(), theirs.reset())
    for actions in np.random.default_rng(0).integers(3, size=(20, 3)):
        assert_same(ours.step(actions), theirs.step(actions))


def test_threads_change_nothing():
    plays = []
    for threads in (1, 2):
        envs = gym.make_vec("gridrl/MiniGrid-GoToDoor-5x5-v0", 8192, observation="image", threads=threads)
        envs.reset(seed=0)
        plays.append([envs.step(actions)[0] for actions in np.random.default_rng(0).integers(7, size=(6, 8192))])
    assert np.array_equal(*plays)
