import copy
import pickle
import re
import subprocess
import sys
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.utils.env_checker import data_equivalence
from gymnasium.vector import AutoresetMode
from PIL import ImageColor
from scipy import stats

import gridrl
from gridrl import GridrlError
from gridrl.drawing import palette
from gridrl.worlds.rware.world import Rware

TINY = "gridrl/rware-tiny-4ag-v2"
SMALL_FLOOR = "x.x.\n.xg.\ng..x\nxx.x"


def started(count, name=TINY, **arguments):
    envs = gym.make_vec(name, count, **arguments)
    envs.reset(seed=0)
    return envs


def play(envs, steps):
    actions = np.random.default_rng(0).choice(5, (steps, *envs.action_space.shape), p=[0, 0.6, 0.1, 0.1, 0.2])
    return (envs.step(each) for each in actions)


def cells_of(state):
    return state["row"] * state["shelves"].shape[-1] + state["column"]


@pytest.mark.parametrize(
    ("count", "arguments"),
    [
        (64, {"layout": SMALL_FLOOR, "n_agents": 12, "request_queue_size": 3}),
        (8, {"n_agents": 80, "request_queue_size": 20}),
        (2, {"layout": gridrl.generate_layouts("aisles", 1, (30, 40), seed=0)[0], "n_agents": 700}),
    ],
)
def test_no_two_share_a_cell_or_swap_and_no_shelf_is_lost(count, arguments):
    envs = started(count, **arguments)
    before, moves = envs.state, 0
    for _ in play(envs, 300):
        after = envs.state
        was, now = cells_of(before), cells_of(after)
        assert (np.diff(np.sort(now), axis=1) > 0).all()
        assert (np.abs(after["row"] - before["row"]) + np.abs(after["column"] - before["column"]) <= 1).all()
        moved_to = np.full((count, after["shelves"][0].size), -1)
        np.put_along_axis(moved_to, was, now, 1)
        assert not ((np.take_along_axis(moved_to, now, 1) == was) & (was != now)).any()
        assert ((after["shelves"] > 0).sum(axis=(1, 2)) == envs.world.plan.racks.sum()).all()
        assert ((after["shelves"] == 2).sum(axis=(1, 2)) == envs.world.request_queue_size).all()
        envs.state = before = after  # which checks that every shelf is carried or on a rack
        moves += (was != now).sum()
    assert moves > 1000


def test_starts_are_uniform():
    state = started(20_000).state
    racks = Rware().plan.racks
    assert (state["load"] == 0).all()
    assert ((state["shelves"] > 0) == racks).all()
    apart = (cells_of(state)[:, 0] - cells_of(state)[:, 3]) % 110
    for counts in (
        *(np.bincount(cells, minlength=110) for cells in cells_of(state).T),
        np.bincount(state["direction"] @ 4 ** np.arange(4), minlength=256),
        np.bincount(apart, minlength=110)[1:],
        (state["shelves"] == 2).sum(axis=0)[racks],
    ):
        assert stats.chisquare(counts).pvalue > 1e-4


def about_to_deliver(count, **arguments):
    """One robot, which carries the shelf from (0, 0) and faces the station."""
    envs = started(count, layout="xxxx\n.g..", n_agents=1, **arguments)
    state = envs.state
    state["row"], state["column"], state["direction"], state["load"] = 1, 0, 3, 1
    return envs, state


def test_a_new_request_is_uniform_over_the_shelves_that_were_not_requested():
    envs, state = about_to_deliver(4000, request_queue_size=2)
    state["shelves"] = [[0, 2, 1, 1], [2, 0, 0, 0]]
    envs.state = state
    assert (envs.step(np.ones((4000, 1), int))[1] == 1).all()
    requested = (envs.state["shelves"] == 2).mean(axis=0)
    np.testing.assert_allclose(requested, [[0, 1, 0.5, 0.5], [0, 0, 0, 0]], atol=0.03)


def test_with_every_shelf_requested_a_delivery_pays_once():
    envs, state = about_to_deliver(1, request_queue_size=4)
    state["shelves"] = [[0, 2, 2, 2], [2, 0, 0, 0]]
    envs.state = state
    assert [envs.step([[action]])[1].item() for action in (1, 0, 0)] == [1, 0, 0]


@pytest.mark.parametrize("mode", AutoresetMode, ids=lambda mode: mode.name)
@pytest.mark.parametrize("limit", [{"max_steps": 40}, {"max_inactivity_steps": 30}, {"max_episode_steps": 40}])
def test_a_batch_plays_like_single_environments(mode, limit):
    arguments, seeds = {"layout": SMALL_FLOOR, "request_queue_size": 5, **limit}, [4, 5, 6]
    envs, singles = (
        gym.make_vec(TINY, 3, autoreset_mode=mode, **arguments),
        [gym.make(TINY, **arguments) for _ in seeds],
    )
    first = [each.reset(seed=seed)[0] for each, seed in zip(singles, seeds, strict=True)]
    assert np.array_equal(envs.reset(seed=seeds)[0], first)
    ended, ends, paid = np.zeros(3, bool), 0, 0
    for actions in np.random.default_rng(0).choice(5, (130, 3, 4), p=[0, 0.6, 0.1, 0.1, 0.2]):
        observations, rewards, terminated, truncated, info = envs.step(actions)
        for env, single in enumerate(singles):
            restarts = mode is AutoresetMode.NEXT_STEP and ended[env]
            seen, *outcome, _ = (
                (single.reset()[0], [0] * 4, False, False, {}) if restarts else single.step(actions[env])
            )
            assert outcome == [rewards[env].tolist(), terminated[env], truncated[env]]
            ended[env] = terminated[env] or truncated[env]
            if ended[env] and mode is AutoresetMode.SAME_STEP:
                assert np.array_equal(info["final_obs"][env], seen)
                seen = single.reset()[0]
            assert np.array_equal(observations[env], seen)
        if mode is AutoresetMode.DISABLED and ended.any():
            observations[ended] = [singles[env].reset()[0] for env in np.flatnonzero(ended)]
            assert np.array_equal(envs.reset(options={"reset_mask": ended})[0], observations)
        assert not (terminated if "max_episode_steps" in limit else truncated).any()
        ends, paid = ends + ended.sum(), paid + rewards.sum()
    assert min(ends, paid) >= 3


def test_copies_and_threads_go_on_alike():
    one, two = (started(3001, layout=SMALL_FLOOR, max_steps=9, threads=threads) for threads in (1, 3))
    list(play(one, 5)), list(play(two, 5))
    plays = [tuple(play(envs, 8)) for envs in (pickle.loads(pickle.dumps(one)), copy.deepcopy(two), two, one)]
    assert all(data_equivalence(plays[0], other, exact=True) for other in plays[1:])
    assert plays[0][0][0] in one.observation_space


def test_a_layout_keeps_its_walls_and_one_way_cells_and_requests_only_what_can_be_fetched():
    layout = gridrl.parse_map("#####\n#####\n#.>.#\n#.#G#\n#####")
    racks = np.zeros((5, 5), bool)
    racks[:2, 2] = racks[3, 2] = True
    envs = started(200, layout=layout, racks=racks, n_agents=1, request_queue_size=1)
    before, visited = envs.state, set()
    for _ in play(envs, 100):
        after = envs.state
        visited |= set(zip(cells_of(before).ravel().tolist(), cells_of(after).ravel().tolist(), strict=True))
        before = after
    assert {there for _, there in visited} == set(np.flatnonzero(racks | ~layout.walls))
    assert {there for here, there in visited if here == 12} == {12, 13}
    assert ((after["shelves"] == 3).sum(axis=(1, 2)) == 1).all()
    assert np.argwhere(Rware(layout).plan.racks).tolist() == [[1, 1], [1, 2], [1, 3], [3, 2]]  # not the outer wall
    assert np.array_equal(Rware(gridrl.Warehouse().layout).plan.racks, gridrl.Warehouse().layout.walls)
    assert Rware(gridrl.parse_map("#<.G#")).plan.stocked.tolist() == [[False] * 4 + [True]]
    assert Rware(layout, stations=(2, 1)).goals == [(1, 2)]


def test_a_blocked_cell_and_an_outer_wall_with_a_dock_in_it_are_no_racks():
    layout = gridrl.parse_map("X,X,X,X,X\nDOCK,.,.,.,X\nX,.,X,X,X\nX,.,.,.,X\nX,X,X,X,X", legend="free=DOCK")
    plan = Rware(layout.block([(1, 3), (2, 3)]), stations="DOCK").plan
    assert np.argwhere(plan.racks).tolist() == [[2, 2]]
    assert plan.walls[1:3, 3].all()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"msg_bits": 2}, "msg_bits must be 0"),
        ({"image_observation_directional": False}, "keyword argument 'image_observation_directional'"),
        ({"reward_type": "shared"}, "'global', 'individual', 'two_stage'"),
        ({"request_queue_size": 33}, "only 32 shelves"),
        ({"n_agents": 111}, "n_agents must be a whole number from 1 to 110"),
        ({"shelf_columns": 4}, "must be odd"),
        ({"shelf_rows": 10**9}, "over the limit"),
        ({"layout": "xx.\n.g"}, "line 2 of the layout has 2 cells"),
        ({"layout": "x#\n.g"}, "line 1 of the layout has '#'"),
        ({"layout": "xx.."}, "no station"),
        ({"layout": gridrl.Layout([[0, 1]])}, "marks no goal"),
        ({"layout": gridrl.Layout([[0, 1]], goal=(0, 0)), "racks": np.ones((1, 2), bool)}, r"\(0, 0\) is free"),
        ({"layout": gridrl.parse_map("G..#").inflate(0.6)}, "leave out the radius"),
        ({"layout": gridrl.parse_map("G..#").block((0, 1))}, "no shelf could ever be delivered"),
        ({"stations": [(0, 0)]}, "need one as layout="),
        ({"resample": True}, "Rware is neither"),
    ],
)
def test_bad_arguments(arguments, message):
    with pytest.raises(GridrlError, match=message):
        gym.make_vec(TINY, 2, **arguments)


def test_training_a_table_says_what_to_do_instead():
    with pytest.raises(gridrl.GridrlError, match="too many states for a table"):
        gridrl.train(gridrl.Rware())


def test_bad_actions_and_states_change_nothing():
    envs = started(2)
    good = envs.state
    with pytest.raises(GridrlError, match="5 for robot 2 of environment 1: it must be a whole number from 0 to 4"):
        envs.step([[1] * 4, [1, 1, 5, 1]])
    with pytest.raises(GridrlError, match=r"shape \(2, 4\), got shape \(2,\)"):
        envs.step([1, 1])
    for changes, message in [
        ({"row": 11}, "row must be from 0 to 10"),
        ({"row": 0, "column": 0}, "share a cell"),
        ({"row": 0, "column": range(4), "load": 1}, "no shelf in its cell"),
        ({"shelves": 1}, "off the racks"),
    ]:
        bad = good.copy()
        for name, value in changes.items():
            bad[name] = value
        with pytest.raises(GridrlError, match=message):
            envs.state = bad
    assert (envs.state == good).all()


def test_frames_show_robots_shelves_requests_and_stations():
    env = gym.make(TINY, layout="xxx.\n..g.", n_agents=2, request_queue_size=1).unwrapped
    env.reset(seed=0)
    state = env.state
    state["row"], state["column"], state["direction"], state["load"] = 1, [0, 3], [3, 0], [1, 0]
    state["shelves"] = [[0, 1, 2, 0], [1, 0, 0, 0]]
    env.state = state
    assert env.render("ansi") == "_x*.\nR.G^\n"
    cells = env.render("rgb_array").reshape(2, 48, 4, 48, 3)
    for colour, where in {palette.AGENT: [[1, 0], [1, 3]], palette.GOAL: [[1, 2]], palette.START: [[0, 2]]}.items():
        assert np.argwhere((cells == ImageColor.getrgb(colour)).all(axis=4).any(axis=(1, 3))).tolist() == where


@pytest.mark.filterwarnings("error::UserWarning")
def test_pettingzoos_own_tests_pass():
    checks = pytest.importorskip("pettingzoo.test")
    from gridrl.envs.pettingzoo import RwareParallelEnv

    checks.parallel_api_test(RwareParallelEnv(TINY, max_steps=50), num_cycles=120)
    checks.parallel_seed_test(lambda: RwareParallelEnv(Rware(n_agents=3)))
    ours, single = RwareParallelEnv(TINY, max_episode_steps=1), gym.make(TINY)
    ours.reset(seed=1), single.reset(seed=1)
    with pytest.raises(GridrlError, match="an action for each"):
        ours.step({"robot_0": 1})
    observations, _, terminated, truncated, _ = ours.step({f"robot_{number}": number for number in (3, 2, 1, 0)})
    assert np.array_equal(list(observations.values()), single.step([0, 1, 2, 3])[0])
    assert ours.state() in ours.state_space
    assert np.array_equal(ours.state(), np.concatenate(list(observations.values())))
    assert (ours.agents, set(terminated.values()), set(truncated.values())) == ([], {False}, {True})


def test_the_key_for_epymarl_and_mava_finds_it_in_a_process_that_has_not_imported_gridrl():
    [key] = set(re.findall(r"gridrl:gridrl/[\w-]+", (Path(__file__).parents[2] / "docs/rware.md").read_text("utf-8")))
    script = f"import gymnasium as gym, rware; print(type(gym.make({key!r}).unwrapped).__module__)"
    assert subprocess.check_output([sys.executable, "-c", script], text=True).startswith("gridrl.")
