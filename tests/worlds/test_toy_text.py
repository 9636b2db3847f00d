from collections import Counter

import gymnasium as gym
import numpy as np
import pytest
from scipy import stats

import gridrl
from gridrl.envs.registry import world_named
from gridrl.planning.scoring import best_return

SURPRISE = 1e-6  # a p-value that a right sampler all but never gives
VARIANTS = [
    ("Taxi-v4", {}),
    ("Taxi-v4", {"is_rainy": True}),
    ("Taxi-v4", {"is_rainy": True, "rainy_probability": 0.5}),
    ("FrozenLake-v1", {}),
    ("FrozenLake-v1", {"is_slippery": False}),
    ("FrozenLake-v1", {"map_name": "8x8", "success_rate": 0.7, "reward_schedule": (5, -3, -0.1)}),
    ("FrozenLake-v1", {"desc": ["SFHS", "FFFG", "SHFF"]}),
    ("FrozenLake-v1", {"desc": np.asarray(["SF", "HG"], dtype="c"), "success_rate": 1.0}),
    ("FrozenLake8x8-v1", {}),
    ("CliffWalking-v1", {}),
    ("CliffWalking-v1", {"is_slippery": True}),
]


def assert_drawn_from(draws, chances):
    counts = Counter(draws)
    assert set(counts) <= set(chances)
    if len(chances) > 1:
        expected = np.array(list(chances.values())) * len(draws)
        assert stats.chisquare([counts[key] for key in chances], expected).pvalue > SURPRISE


def possible(table):
    return {
        (state, action): [(float(np.round(chance, 12)), *rest) for chance, *rest in outcomes if chance > 0]
        for state, row in table.items()
        for action, outcomes in row.items()
    }


@pytest.mark.parametrize(("name", "arguments"), VARIANTS)
def test_the_whole_table_is_gymnasiums(name, arguments):
    world, original = world_named(name, **arguments), gym.make(name, **arguments).unwrapped
    assert possible(world.P) == possible(original.P)
    np.testing.assert_allclose(world.model.start, original.initial_state_distrib)


@pytest.mark.parametrize(("name", "arguments"), [*VARIANTS, ("Taxi-v4", {"fickle_passenger": True})])
def test_starts_are_drawn_like_gymnasiums(name, arguments):
    chances = gym.make(name, **arguments).unwrapped.initial_state_distrib
    envs = gym.make_vec(f"gridrl/{name}", 30_000, max_episode_steps=1, **arguments)
    first, _ = envs.reset(seed=0)
    envs.step(np.zeros(30_000, int))
    for starts in (first, envs.step(np.zeros(30_000, int))[0]):
        assert_drawn_from(starts.tolist(), {state: chances[state] for state in np.flatnonzero(chances)})


@pytest.mark.parametrize(("name", "arguments"), VARIANTS)
def test_every_state_and_action_is_sampled_and_reported_like_gymnasiums(name, arguments):
    original = gym.make(name, **arguments).unwrapped
    pairs = possible(original.P)
    states, actions = np.tile(np.transpose(list(pairs)), 120_000 // len(pairs))
    envs = gym.make_vec(f"gridrl/{name}", len(states), **arguments)
    envs.reset(seed=0)
    envs.state = states
    after, rewards, terminated, _, info = envs.step(actions)
    chances = Counter()
    for pair, outcomes in pairs.items():
        for outcome in outcomes:
            chances[*pair, *outcome] += outcome[0] / len(pairs)
    columns = states, actions, info["prob"].round(12), after, rewards, terminated
    assert_drawn_from(list(zip(*(column.tolist() for column in columns), strict=True)), chances)
    if name == "Taxi-v4":
        masks = np.array([original.action_mask(state) for state in range(500)])
        np.testing.assert_array_equal(info["action_mask"], masks[after], strict=True)


@pytest.mark.parametrize("rainy", [False, True])
def test_a_fickle_passenger_changes_their_mind_like_gymnasiums(rainy):
    arguments = {"is_rainy": rainy, "fickle_passenger": True, "fickle_probability": 0.6}
    actions = [4, 1, 0, 2]  # pick up, drive into the wall, and drive on
    taxi = gym.make("Taxi-v4", **arguments).unwrapped
    at_the_stand = taxi.encode(0, 0, 0, 2)
    envs = gym.make_vec("gridrl/Taxi-v4", 20_000, **arguments)
    envs.reset(seed=0)
    envs.state = envs.state // 500 * 500 + at_the_stand
    steps = [envs.step(np.full(20_000, action)) for action in actions]
    columns = [part.tolist() for step in steps for part in (step[0], step[4]["prob"].round(9))]
    ours, theirs = Counter(zip(*columns, strict=True)), Counter()
    for seed in range(3000):
        taxi.reset(seed=seed)
        taxi.s = at_the_stand
        theirs[tuple(part for step in map(taxi.step, actions) for part in (step[0], round(step[4]["prob"], 9)))] += 1
    common = [path for path in ours | theirs if ours[path] + theirs[path] > 100]
    assert len(common) >= 4
    assert stats.chi2_contingency([[counts[path] for path in common] for counts in (ours, theirs)]).pvalue > SURPRISE


@pytest.mark.parametrize(("name", "best"), [("taxi", 7.93), ("lake", 0.744190), ("lake8x8", 0.913220), ("cliff", -13)])
def test_the_best_returns_are_the_known_ones(name, best):
    assert best_return(world_named(name)) == pytest.approx(best, abs=1e-6)


def test_a_random_lake_is_rebuilt_from_its_arguments():
    lake = gridrl.FrozenLake(map_name=None)
    assert gridrl.FrozenLake(**lake.arguments).P == lake.P


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"desc": ["SF", "G"]}, "equally long rows"),
        ({"desc": ["FF", "FG"]}, "with an S"),
        ({"desc": 4}, "desc must be"),
        ({"map_name": "5x5"}, "map_name must be"),
        ({"success_rate": 1.5}, "success_rate must be"),
        ({"reward_schedule": (1, 0)}, "goal, hole, ice"),
        ({"reward_schedule": 1}, "goal, hole, ice"),
    ],
)
def test_bad_lakes(arguments, message):
    with pytest.raises(gridrl.GridrlError, match=message):
        gridrl.FrozenLake(**arguments)
