"""Runs that are side by side in a block learn what each would alone. Nothing here is compiled."""

import numpy as np
import pytest

import gridrl
from gridrl import DoubleQLearning, ExpectedSarsa, Linear, QLearning, RandomValues, Sarsa, VisitCount
from tests.engine.test_against_naive import EXPLORERS, GAPPED, RESTLESS, RULES, name
from tests.engine.twins import assert_compiles_alike, assert_same
from tests.naive_learning import random_world

pytestmark = pytest.mark.usefixtures("interpreted")


@pytest.mark.parametrize("agent", [agent for _, agent in RULES], ids=name)
def test_each_rule_side_by_side(agent):
    assert_compiles_alike(GAPPED, agent.replace(explore=RESTLESS, initial=RandomValues()), runs=5, steps=20)


@pytest.mark.parametrize("explore", EXPLORERS, ids=name)
@pytest.mark.parametrize("rule", [Sarsa, ExpectedSarsa, DoubleQLearning])
def test_each_explorer_side_by_side(rule, explore):
    assert_compiles_alike(GAPPED, rule(VisitCount(), explore=explore, initial=RandomValues()), runs=5, steps=12)


@pytest.mark.parametrize("actions", [1, 5, 8, 9])
def test_rows_of_any_length(actions):
    assert_compiles_alike(random_world(2, 3, actions, illegal=0.3), DoubleQLearning(explore=RESTLESS), runs=9, steps=12)


@pytest.mark.parametrize(
    "agent", [Sarsa(0.5, n=2), DoubleQLearning(0.5), QLearning(0.5, explore=gridrl.UCB())], ids=name
)
def test_tiles_side_by_side(agent):
    world, tiles = gridrl.MountainCar(max_episode_steps=5), gridrl.TileCoder(3, 4)
    assert_compiles_alike(world, agent.replace(initial=RandomValues()), discretiser=tiles, runs=5, steps=12)


def test_each_lane_has_its_own_world_and_stops_on_its_own_last_episode():
    worlds = [random_world(0, limit=2), random_world(1, illegal=0.3, limit=5)]
    result = assert_compiles_alike(worlds, Sarsa(Linear(0.9, 0.1, episodes=3), n=2), runs=6, episodes=4)
    assert (result.episodes == 4).all()
    assert result.steps[::2].max() <= 8 < result.steps[1::2].max()
    np.testing.assert_array_equal(np.isfinite(result.q[5]), worlds[1].model.legal)


@pytest.mark.parametrize("agent", [agent for _, agent in RULES], ids=name)
def test_a_shared_table_can_be_saved_in_mid_round(agent, tmp_path):
    def train(steps):
        return gridrl.train(GAPPED, agent.replace(explore=RESTLESS), num_envs=3, steps=steps, curve_points=4, seed=0)

    train(14).save(tmp_path / "begun")
    assert_same(gridrl.load(tmp_path / "begun").resume(steps=17), train(31))


@pytest.mark.parametrize("num_envs", [1, 2])
def test_starts_in_turn_try_each_legal_move_once(num_envs):
    moves = {(0, 0), (0, 1), (1, 1), (2, 0), (3, 0), (3, 1)}
    world = gridrl.FiniteWorld.from_function(4, 2, lambda s, a: ((s + 1) % 4, 1, False) if (s, a) in moves else None, 0)
    agent = QLearning(1, 0, gridrl.LeastTried(), exploring_starts="in_turn")
    result = gridrl.train(world, agent, num_envs=num_envs, steps=8, seed=0)
    assert result.visits[0].tolist() == [[1, 1], [0, 2], [2, 0], [1, 1]]
