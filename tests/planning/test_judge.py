"""A table or a route that isn't optimal never passes, and the reason names the cause."""

import math

import numpy as np
import pytest

import gridrl
from gridrl.planning.judge import Judge

CORRIDOR = gridrl.Layout(np.array([[0] * 300, [1] * 300]))


@pytest.fixture
def judge():
    return Judge(gridrl.Warehouse(), 1.0)


@pytest.fixture
def q(judge):
    return gridrl.solve(judge.world).q.astype(np.float32)


def test_one_wrong_tie_fails_the_table(judge, q):
    assert judge.verdict(q)
    q[12, 2] = q[12].max()
    verdict = judge.verdict(q)
    assert (verdict.optimal, verdict.wrong_states, verdict.judged_states) == (False, 1, 56)
    assert judge.share_right(q[None])[0] < 1


@pytest.mark.parametrize(("cell", "action", "outcome"), [((1, 9), 2, "loop"), ((1, 8), 0, "collision")])
def test_a_poor_table_ends_the_rollout_at_once(judge, q, cell, action, outcome):
    q[cell[0] * 11 + cell[1], action] = 1000
    route = judge.route(q, (3, 9))
    assert (route.outcome, route.cells[-1], route.length) == (outcome, cell, math.inf)
    assert not route.optimal
    assert not route.reached
    assert outcome in route.reason


def test_a_detour_arrives_and_is_not_optimal(judge, q):
    for column in range(2, 7):
        q[33 + column, 1] = 1000
    q[33 + 7, 0] = 1000
    route = judge.route(q, (3, 2))
    assert (route.reached, route.optimal, route.length, route.shortest) == (True, False, 10, 8)


@pytest.mark.parametrize(
    ("world", "changes", "steps", "cause"),
    [
        ({}, {"gamma": 0.9}, 10**6, "gamma=0.9, float32 values go flat"),
        ({"collision_ends": True}, {}, 10**6, "crashing is worth more than a long route"),
        ({"step_reward": 0}, {}, 10**5, "the best policy is not a shortest route"),
        ({"step_reward": 1}, {}, 10**5, "a cycle pays"),
        ({}, {}, 100, "more training"),
    ],
)
def test_settings_that_cannot_give_shortest_routes_are_named(world, changes, steps, cause):
    agent = gridrl.QLearning(1, 1, initial=100).replace(**changes)
    result = gridrl.train(gridrl.Warehouse(CORRIDOR, (0, 0), **world), agent, steps=steps, seed=0)
    assert not result.optimal
    assert cause in result.reason


def test_circling_on_rewards_of_zero_is_not_optimal():
    result = gridrl.train(
        gridrl.FrozenLake(is_slippery=False), gridrl.QLearning(1, 1, gridrl.EpsilonGreedy(1)), steps=10**5, seed=0
    )
    assert result.q[0, 0].tolist() == [1, 1, 1, 1]
    assert not result.optimal


def test_a_hidden_state_is_judged_by_the_row_that_is_played_there():
    taxi = gridrl.Taxi(fickle_passenger=True)
    q = gridrl.solve(taxi).q
    judge, verdict = Judge(taxi, 1.0), Judge(taxi, 1.0).verdict(q)
    q[500:] = 0
    assert judge.verdict(q) == verdict
