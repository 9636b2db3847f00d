import copy
import dataclasses
import itertools
import pickle

import gymnasium as gym
import numpy as np
import pytest

import gridrl
from gridrl import FiniteWorld
from gridrl.worlds.finite.drawn.labelled_cells import labelled_cells


def blown(cell, move):
    wind = (0, 0, 0, 1, 1, 1, 2, 2, 1, 0)[cell[1]]
    after = min(max(cell[0] + move[0] - wind, 0), 6), min(max(cell[1] + move[1], 0), 9)
    return after, -1, after == (3, 7)


def test_the_windy_gridworld_takes_15_moves():
    cells, moves = itertools.product(range(7), range(10)), [(-1, 0), (0, 1), (1, 0), (0, -1)]
    world = FiniteWorld.from_function(cells, moves, blown, (3, 0))
    solution, env = gridrl.solve(world), gridrl.Env(world)
    assert solution.start_value == -15
    env.reset(seed=0)
    assert [env.step(solution.policy[env.state])[2] for _ in range(15)] == [False] * 14 + [True]
    assert world.place_of(env.state) == (3, 7)


def test_a_world_of_chance_with_illegal_actions():
    def bet(coins, stake):
        if 0 < stake <= coins < 3:
            return [(0.25, min(coins + stake, 3), 1, coins + stake >= 3), (0.75, coins - stake, 0, coins == stake)]

    envs = gridrl.VectorEnv(FiniteWorld.from_function(4, 3, bet, {1: 0.2, 2: 0.8}), 20_000)
    coins, info = envs.reset(seed=0)
    assert (coins == 2).mean() == pytest.approx(0.8, abs=0.015)
    np.testing.assert_array_equal(info["action_mask"], np.where(coins[:, None] == 2, [0, 1, 1], [0, 1, 0]))
    assert envs.step(np.ones(20_000, int))[1].mean() == pytest.approx(0.25, abs=0.015)


def test_a_world_from_gymnasium_or_from_a_table():
    lake = FiniteWorld.from_gymnasium(gym.make("FrozenLake-v1", max_episode_steps=33))
    assert (lake.P, lake.max_episode_steps) == (gridrl.FrozenLake().P, 33)
    assert FiniteWorld.from_table(lake.P, 0).P == lake.P
    warehouse = FiniteWorld.from_gymnasium("gridrl/Warehouse-v0")
    assert gridrl.solve(warehouse).start_value == pytest.approx(gridrl.solve(gridrl.Warehouse()).start_value)


def test_a_table_that_leaves_out_part_of_the_rules_is_refused():
    with pytest.raises(gridrl.GridrlError, match="no transition table"):
        FiniteWorld.from_gymnasium("CartPole-v1")
    for name in ("Taxi-v4", "gridrl/Taxi-v4"):
        with pytest.raises(gridrl.GridrlError, match="fickle"):
            FiniteWorld.from_gymnasium(gym.make(name, fickle_passenger=True))


@pytest.mark.parametrize(
    ("returned", "start", "message"),
    [
        ([(0.5, "a", 0, False), (0.4, "b", 0, True)], "a", "state 'a', action 0: the probabilities sum to 0.9, not 1"),
        ([(1.5, "a", 0, False), (-0.5, "b", 0, True)], "a", "probability must be"),
        (("c", 0, False), "a", r"step\('a', 0\) leads to 'c', which is not one of the states"),
        (("b", 0), "a", r"expected \(next_state, reward, terminal\)"),
        (("b", np.inf, False), "a", "reward must be a finite number"),
        (("b", 0, "yes"), "a", "terminal must be True or False"),
        (None, "a", "state 'a' is not terminal and has no legal action"),
        (("b", 0, True), "z", "the start is 'z'"),
        (("b", 0, True), {"a": 0.5}, "start probabilities sum to 0.5"),
    ],
)
def test_bad_worlds(returned, start, message):
    with pytest.raises(gridrl.GridrlError, match=message):
        FiniteWorld.from_function(["a", "b"], 1, lambda state, action: returned, start)


def test_a_wrappers_own_table_is_the_one_taken():
    wrapped = gym.Wrapper(gym.make("CliffWalking-v1"))
    wrapped.P = {
        s: {a: [(p, to, 2 * r, ends) for p, to, r, ends in row[a]] for a in row}
        for s, row in wrapped.unwrapped.P.items()
    }
    assert gridrl.solve(FiniteWorld.from_gymnasium(gym.Wrapper(wrapped))).start_value == -26


def test_only_an_outcome_that_ends_may_lead_to_minus_1():
    assert FiniteWorld.from_table([[[(1.0, -1, 5, True)]]], 0).P == {0: {0: [(1.0, 0, 5.0, True)]}}
    with pytest.raises(gridrl.GridrlError, match="next state must be"):
        FiniteWorld.from_table([[[(1.0, -1, 5, False)]]], 0)


def test_a_step_that_draws_random_numbers_is_refused():
    draw = np.random.default_rng(0)
    with pytest.raises(gridrl.GridrlError, match="differently when asked twice"):
        FiniteWorld.from_function(9, 2, lambda state, action: (draw.integers(9), -1, False), 0)


@pytest.mark.parametrize("twin", [lambda world: world, copy.deepcopy, lambda world: pickle.loads(pickle.dumps(world))])
@pytest.mark.parametrize("world", [gridrl.Warehouse(), gridrl.Rooms()])
def test_a_model_cannot_be_edited(world, twin):
    model = twin(world).model
    for field in dataclasses.fields(model)[:-1]:  # these worlds have no reward_deviation
        with pytest.raises(ValueError, match="read-only"):
            getattr(model, field.name)[0] = 1
    with pytest.raises(gridrl.GridrlError, match="next states must be from 0"):
        dataclasses.replace(model, successor=model.successor + 1000)
    with pytest.raises(gridrl.GridrlError, match="needs a legal action"):
        dataclasses.replace(model, legal=~model.legal & model.legal)


def test_a_name_is_shown_and_saved(tmp_path):
    for world in (
        gridrl.Graph({0: [1], 1: []}, 1, name="Commute"),
        FiniteWorld.from_gymnasium("CliffWalking-v1", name="Commute"),
    ):
        gridrl.train(world, steps=10, seed=0).save(tmp_path / "named.npz")
        assert "on Commute" in repr(gridrl.load(tmp_path / "named.npz"))


def test_pairs_are_drawn_as_a_map_only_if_they_are_cells():
    def restock(state, order):
        stock, day = state
        return (min(max(stock + order - 1, 0), 5), min(day + 1, 6)), -order, day == 6

    cells, moves = itertools.product(range(7), range(10)), [(-1, 0), (0, 1), (1, 0), (0, -1)]
    assert labelled_cells(FiniteWorld.from_function(cells, moves, blown, (3, 0))) is not None
    assert labelled_cells(FiniteWorld.from_function(itertools.product(range(6), range(7)), 3, restock, (0, 0))) is None
