"""Verdicts under a time limit, and in worlds that never end."""

import numpy as np
import pytest

import gridrl
from gridrl.planning.judge import Judge
from gridrl.planning.solvers import stationary
from gridrl.reproduce.average_reward import access_control_world
from tests.planning import worlds


def table_of(policy, actions=2):
    return np.eye(actions)[policy]


def test_waiting_for_more_than_the_limit_allows_is_not_optimal():
    world = worlds.take_or_wait()
    assert gridrl.evaluate(world, [1]).expected_return == pytest.approx(9.52, abs=0.005)
    assert Judge(world, 1.0).verdict(table_of([0]))
    reason = Judge(world, 1.0).verdict(gridrl.solve(world).q).reason
    assert reason.endswith("gamma=1 is not best within max_episode_steps=100, where another table earns 80.5 more")


def test_a_prize_beyond_the_limit_is_not_arrived_at():
    world = worlds.take_or_walk()
    judge, walks = Judge(world, 1.0), gridrl.solve(world).q
    route = judge.route(walks)
    assert (route.outcome, route.reached, route.optimal, len(route.cells)) == ("truncated", False, False, 11)
    assert not judge.verdict(walks)
    assert judge.route(walks, start=15).optimal  # from there it is in reach


def test_a_gap_of_0_is_optimal():
    cliff, always_up = gridrl.CliffWalking(max_episode_steps=13), np.zeros(48, int)
    assert gridrl.evaluate(cliff, always_up).gap == 0
    assert Judge(cliff, 1.0).verdict(table_of(always_up, 4))


@pytest.mark.parametrize(("limit", "outcome"), [(10, "truncated"), (20, "truncated"), (21, "arrived")])
@pytest.mark.parametrize("slip", [0, 0.1])
def test_a_route_arrives_only_within_the_limit(limit, outcome, slip):
    corridor = gridrl.Warehouse(gridrl.parse_map("S" + "." * 20 + "G"), slip=slip, max_episode_steps=limit)
    route = gridrl.solve(corridor).route()
    assert (route.outcome, route.optimal, route.shortest) == (outcome, limit == 21, 21)
    assert route.reached or f"the time limit cuts it off at (0, {limit})" in route.reason


def test_a_start_that_is_too_far_is_not_blamed_on_the_table():
    corridor = gridrl.Warehouse(gridrl.parse_map("." * 21 + "G"), start=(0, 15), max_episode_steps=10)
    assert gridrl.solve(corridor).route((0, 0)).reason.endswith("(0, 10): even the shortest route is too long")


def test_a_table_is_not_called_optimal_while_a_better_one_may_exist(monkeypatch):
    best = Judge(gridrl.FrozenLake(), 1.0).scorer
    q = table_of(best.mdp.action[best.time_limit.rival.policy], 4)
    assert Judge(gridrl.FrozenLake(), 1.0).verdict(q)
    assert best.gaps(q.argmax(axis=1)[None]) > 0
    monkeypatch.setattr(stationary, "_MOST_WORK", 0)
    verdict = Judge(gridrl.FrozenLake(), 1.0).verdict(q)
    assert (verdict.optimal, verdict.wrong_states) == (False, 0)
    assert "too many to rule one out" in verdict.reason


def test_huge_rewards_that_cancel_prove_nothing():
    gamble = [(0.5, 0, 1e30, True), (0.5, 1, -1e30, False)]
    P = [[[(1, 0, -1, True)], gamble], [[(1, 1, 5, False)], [(1, 1, 7, True)]]]
    judge = Judge(gridrl.FiniteWorld.from_table(P, 0, max_episode_steps=4), 1.0)
    assert not judge.verdict(table_of([0, 0]))
    assert "float64 can't tell" in judge.verdict(table_of([1, 1])).reason


def test_published_gains_and_horizons():
    assert gridrl.solve(access_control_world(), average=True).gain == pytest.approx(2.747642, abs=1e-6)
    assert gridrl.solve(gridrl.RiverSwim(), average=True).gain == pytest.approx(0.25717, abs=5e-6)
    assert gridrl.solve(gridrl.RiverSwim(), horizon=20).start_value == pytest.approx(2.0386233, abs=1e-7)
    assert gridrl.solve(gridrl.FrozenLake(), horizon=100).start_value == pytest.approx(0.744190, abs=1e-6)


@pytest.mark.parametrize("states", [60, 140])
def test_a_start_that_is_hardly_ever_seen_again_costs_no_precision(states):
    solution = gridrl.solve(gridrl.RiverSwim(states), average=True)
    assert solution.gain == pytest.approx(0.6 * 3 / 7, rel=1e-12)
    assert solution.optimal.tolist() == [[False, True]] * states


def test_an_endless_world_is_judged_by_its_gain_whatever_the_agents_discount():
    world = worlds.earn_or_invest(wait=1500, limit=None)
    judge = Judge(world, 0.99)
    assert judge.verdict(gridrl.solve(world, average=True).q)
    reason = judge.verdict(gridrl.solve(world, 0.99).q).reason
    assert reason.endswith("gamma=0.99 is not best in the long run, where another table earns 1 more a step")
    stays = gridrl.evaluate(world, [0] * 1501)
    assert (stays.gain, stays.gap, stays.expected_return) == (1, 1, np.inf)


def test_a_start_with_a_finite_return_is_still_judged_by_it():
    P = [[[(1, 0, 1, False)], [(1, 0, 0, False)]], [[(1, 1, 5, True)], [(1, 1, 3, True)]]]
    judge = Judge(gridrl.FiniteWorld.from_table(P, [0, 1]), 1.0)
    assert [bool(judge.verdict(table_of(policy))) for policy in ([0, 0], [0, 1], [1, 0])] == [True, False, False]


@pytest.mark.parametrize(
    ("ask", "message"),
    [
        (lambda world: gridrl.solve(world, horizon=0), "horizon must be a whole number"),
        (lambda world: gridrl.solve(world, 0.9, average=True), "give no horizon or gamma"),
        (lambda world: gridrl.solve(world, horizon=5, average=True), "give no horizon or gamma"),
        (lambda world: gridrl.solve(world, horizon=5).route(), "use policy_by_step"),
        (lambda world: gridrl.solve(world).policy_by_step, "use policy"),
    ],
)
def test_questions_with_no_answer_are_refused(ask, message):
    with pytest.raises(gridrl.GridrlError, match=message):
        ask(worlds.take_or_walk())
