"""Several layouts in one batch, each kept or drawn anew for each episode, and what grids show."""

import pickle
import tracemalloc

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.utils.env_checker import data_equivalence
from gymnasium.vector import AutoresetMode
from scipy import stats

import gridrl
from gridrl import GridrlError
from gridrl.envs.registry import build_worlds
from gridrl.worlds.finite import pool
from gridrl.worlds.finite.batch import FiniteBatch
from tests.envs.test_autoreset import ENVS, play_side_by_side

WAREHOUSE, TRUCK = "gridrl/Warehouse-v0", "gridrl/DeliveryTruck-v0"
POOL = gridrl.generate_layouts("scattered", 20, (5, 7), seed=0, random_goal=True)
OPEN = gridrl.Layout(np.zeros((5, 7)))


def view_of(world, state):
    (row, column), reach, (rows, columns) = world.place_of(state), world.view_radius, world.layout.shape
    walls = np.pad(world.layout.walls, reach, constant_values=True)[row:, column:][: 2 * reach + 1, : 2 * reach + 1]
    goal = min(world.goals, key=lambda goal: abs(goal[0] - row) + abs(goal[1] - column))
    features = world.layer_features[state // (rows * columns)]
    return np.float32([*walls.ravel(), (goal[0] - row) / rows, (goal[1] - column) / columns, *features])


@pytest.mark.parametrize(
    ("name", "arguments"),
    [
        (TRUCK, {"layouts": POOL, "slip": 0.3}),
        (WAREHOUSE, {"layouts": POOL, "slip": 0.3, "moves": 8, "turn_cost": 2, "view_radius": 1}),
        (TRUCK, {"layout": OPEN, "goals": [(4, 6), (2, 2)], "stops": [(0, 1), (1, 0)], "view_radius": 4}),
        (WAREHOUSE, {"layout": OPEN, "goals": [(4, 6), [(0, 0), (4, 5)], (1, 1)], "slip": 0.3}),
    ],
)
def test_every_step_and_view_is_that_of_the_layout_drawn(name, arguments):
    envs = gym.make_vec(name, 30, resample=True, observation="local", max_episode_steps=9, **arguments)
    _, info = envs.reset(seed=0)
    envs.action_space.seed(0)
    ended, worlds = np.zeros(30, bool), list(envs.worlds)
    for _ in range(40):
        before, layouts, actions = envs.state, info["layout"], envs.action_space.sample()
        views, rewards, terminated, truncated, info = envs.step(actions)
        assert (info["layout"] == layouts)[~ended].all()
        for env, state in enumerate(envs.state):
            world = worlds[info["layout"][env]]
            assert np.array_equal(views[env], view_of(world, state))
            if ended[env]:
                assert world.model.start[state] > 0
            else:
                assert (state, rewards[env], terminated[env]) in [
                    each[1:] for each in world.P[before[env]][actions[env]]
                ]
        ended = terminated | truncated


@pytest.mark.parametrize("count", [3, 600])
def test_layouts_are_drawn_uniformly_and_anew_whatever_the_number_of_environments(count):
    envs = gym.make_vec(WAREHOUSE, count, layouts=POOL, resample=True, max_episode_steps=1, autoreset_mode="SameStep")
    envs.reset(seed=0)
    infos = [envs.step(np.zeros(count, int))[4] for _ in range(6000 // count)]
    pairs = np.concatenate([20 * info["final_info"]["layout"] + info["layout"] for info in infos])
    assert stats.chisquare(np.bincount(pairs, minlength=400)).pvalue > 1e-4


@pytest.mark.parametrize("mode", AutoresetMode, ids=lambda mode: mode.name)
def test_it_plays_like_a_loop_over_single_environments(mode):
    arguments = {"layouts": POOL, "resample": True, "max_episode_steps": 11}
    envs = gym.make_vec(WAREHOUSE, ENVS, autoreset_mode=mode, **arguments)
    play_side_by_side(envs, lambda: gym.make(WAREHOUSE, **arguments))


CUT_OFF = [gridrl.parse_map(text) for text in ("G.#\n.#.", "..#\nG#.", ".#.\n#.G")]  # but for a corner
ONE_WAY = [gridrl.parse_map(text) for text in (".>.\n.#G", "G<.\n#.G", "S.#\n.>G", ".#G\n#..")]


@pytest.mark.parametrize(
    ("kind", "lists", "arguments"),
    [
        ("Warehouse", {"layout": POOL}, {"slip": 0.2, "moves": 8, "collision_ends": True}),
        ("Warehouse", {"layout": ONE_WAY}, {}),
        ("Warehouse", {"layout": CUT_OFF}, {"moves": 8}),
        ("Warehouse", {"goal": [(0, 0), [(1, 1), (4, 6)], (2, 2)], "start": [(3, 3), None, (0, 0)]}, {"layout": OPEN}),
        ("Warehouse", {"layout": [OPEN, OPEN, gridrl.Layout(OPEN.walls, costs=np.full((5, 7), 2))]}, {"goal": (0, 0)}),
        ("DeliveryTruck", {"layout": POOL}, {"slip": 0.1, "collision_ends": True}),
        ("DeliveryTruck", {"layout": POOL}, {"shaping": "naive"}),
        ("DeliveryTruck", {"layout": POOL}, {"moves": 8, "gamma": 0.9}),
        ("DeliveryTruck", {"layout": [gridrl.parse_map(text) for text in ("S..G", "G.S#", "S>G.", "#S.G")]}, {}),
        ("DeliveryTruck", {"goal": [(12, 12), (0, 12), (12, 0)]}, {}),
    ],
)
def test_layouts_built_together_are_those_built_alone(kind, lists, arguments, monkeypatch):
    monkeypatch.setattr(pool, "_STATES_IN_A_STACK", 350)
    together = build_worlds(
        kind, **{f"{name}s": each for name, each in lists.items()}, observation="local", **arguments
    )
    one, other = (FiniteBatch(worlds, 4, True, True) for worlds in (together, list(together)))
    np.testing.assert_equal((one.dynamics, one.observations.observer), (other.dynamics, other.observations.observer))


def test_plain_layouts_are_built_many_at_a_time():
    examples = []
    stacks = build_worlds("Warehouse", layouts=POOL * 100).stacked(lambda model, states: examples.append(states) or 0)
    assert [number for number, _ in stacks] == [0, 1, 1873]
    assert len(examples) == 1  # the second stack has no situation that is new


def test_worlds_keep_their_own_chances_and_starts():
    def coin(heads, start):
        outcomes = [(heads, 1, 5.0, False), (1 - heads, 0, 0.0, False)] if heads < 1 else [(1.0, 1, 7.0, False)]
        return gridrl.FiniteWorld.from_function(2, 1, lambda *_: outcomes, start)

    envs = gridrl.VectorEnv([coin(1, [0, 1]), coin(0.2, [0.9, 0.1]), coin(0.7, 1)], 30_000)
    np.testing.assert_allclose(envs.reset(seed=0)[0].reshape(-1, 3).mean(axis=0), [0.5, 0.1, 1], atol=0.02)
    np.testing.assert_allclose(envs.step([0] * 30_000)[1].reshape(-1, 3).mean(axis=0), [7, 1, 3.5], atol=0.1)


def test_more_kinds_of_state_than_16_bits_can_number():
    costs = np.random.default_rng(0).uniform(1, 2, (2, 190, 190))
    worlds = [gridrl.Warehouse(gridrl.Layout(np.zeros((190, 190))), (0, 0), costs=each) for each in costs]
    envs = gridrl.VectorEnv(worlds, 2)
    envs.reset(seed=0, options={"start": (189, 188)})
    assert envs.step([1, 1])[1].tolist() == (-costs[:, 189, 189]).tolist()


def test_a_reset_option_chooses_the_layout_for_that_episode_alone():
    envs = gym.make_vec(TRUCK, 4, layouts=POOL, resample=True, max_episode_steps=1, render_mode="ansi")
    assert envs.reset(seed=0, options={"layout": 7})[1]["layout"].tolist() == [7] * 4
    _, info = envs.reset(options={"layout": [1, 2, 3, 4], "reset_mask": np.array([True, True, False, True])})
    assert (info["layout"].tolist(), info["_layout"].tolist()) == ([1, 2, 0, 4], [True, True, False, True])
    walls = [[[symbol == "#" for symbol in line] for line in frame.split()] for frame in envs.render()]
    assert walls == [POOL[number].walls.tolist() for number in (1, 2, 7, 4)]
    twin = pickle.loads(pickle.dumps(envs))
    plays = [tuple(each.step([0] * 4) for _ in range(2)) for each in (envs, twin)]
    assert data_equivalence(*plays, exact=True)
    assert plays[0][1][4]["layout"].tolist() != [1, 2, 7, 4]


def test_a_single_environment_is_in_the_world_drawn():
    env = gym.make(WAREHOUSE, layout=OPEN, goals=[(0, 0), (4, 6), (2, 2)], resample=True)
    assert env.spec.max_episode_steps == 4 * 35
    assert env.reset(seed=0, options={"layout": 1, "start": (0, 0)}) == (0, {"layout": 1})
    assert env.unwrapped.world.goal == (4, 6)
    for options, message in [
        ({"layout": 3}, "from 0 to 2"),
        ({"layout": 0.5}, "from 0 to 2"),
        ({"start": (1, 1)}, "give both"),
        ({"layout": 0, "start": (0, 0)}, "already on the goal"),
    ]:
        with pytest.raises(GridrlError, match=message):
            env.reset(options=options)
    assert env.step(1) == (1, -1, False, False, {"layout": 1})


@pytest.mark.parametrize(
    ("bad", "message"),
    [(OPEN, "marks no goal"), (gridrl.parse_map(".#.....\n" * 3 + "##.....\nG#....."), "unreachable"), ("", "Layout")],
)
def test_a_bad_layout_is_named(bad, message):
    with pytest.raises(GridrlError, match=message) as raised:
        gym.make_vec(WAREHOUSE, 2, layouts=[*POOL, bad], resample=True)
    assert raised.value.__notes__ == ["This is entry 20 of layouts."]


def test_a_spec_has_the_true_time_limit_and_shares_the_layouts():
    envs = gym.make_vec(WAREHOUSE, 2, layouts=POOL, resample=True)
    assert envs.spec.max_episode_steps == gym.make_vec(envs.spec).max_episode_steps == 4 * 35
    assert gym.spec(WAREHOUSE).max_episode_steps == 484
    assert gym.make(WAREHOUSE, layouts=POOL, resample=True).spec.kwargs["layouts"][3] is POOL[3]


def test_each_further_layout_takes_under_1500_bytes():
    """So 100,000 take under 150 MB, beside the layouts themselves."""
    layouts = gridrl.generate_layouts("city_blocks", 100, (16, 16), seed=0)

    def peak(several):
        tracemalloc.start()
        try:
            gym.make_vec(WAREHOUSE, 8, layouts=several, resample=True, observation="local", slip=0.1)
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    peak(layouts[:2])
    assert 500 < (peak(layouts * 20) - peak(layouts * 6)) / 1400 < 1500
