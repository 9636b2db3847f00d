"""Small worlds with known answers, on which a judge is easily wrong."""

import numpy as np
import pytest

import gridrl
from gridrl.planning.judge import Judge
from tests.planning.worlds import earn_or_invest

world_of, table_of = gridrl.FiniteWorld.from_function, gridrl.FiniteWorld.from_table
EXPLORER = gridrl.QLearning(1, 1, gridrl.EpsilonGreedy(1))


def walk(top, start, up=0.5):
    def step(at, _):
        return [
            (p, to, float(to == top), to in (0, top)) for p, to in ((up, min(at + 1, top)), (1 - up, max(at - 1, 0)))
        ]

    return world_of(top + 1, 1, step, start)


def test_a_trap_whose_cost_starts_late_is_not_the_optimum():
    result = gridrl.train(gridrl.Graph({"s": {"t": 0, "g": -5}, "t": {"t": -1}, "g": []}, goal="g", start="s"), seed=0)
    assert (result.expected_return()[0], result.gap()[0], result.optimal) == (-5, 0, True)


@pytest.mark.parametrize("limit", [None, 10**9])
def test_a_machine_that_wears_out(limit):
    P = [[[(1, 1, 0, False)]], [[(1, 2, 0, False)]], [[(1, 2, -1, False)]]]
    swept = gridrl.sweep(table_of(P, 0, gamma=0.9, max_episode_steps=limit), EXPLORER, runs=1, steps=10, seed=0)
    assert (swept.optimum, swept.best.greedy[0]) == pytest.approx((-8.1, -8.1), rel=1e-13)
    assert swept.best.gap[0] == 0


def test_a_trap_is_paid_for_up_to_a_distant_limit():
    P = [[[(0.5, 0, -1, False), (0.5, 1, -1, False)]], [[(1, 1, -2, False)]]]
    scored = gridrl.evaluate(table_of(P, 0, max_episode_steps=10**9), [0, 0])
    assert (scored.expected_return, scored.gap, scored.loops) == (pytest.approx(2 - 2e9, abs=1e-3), 0, True)


@pytest.mark.filterwarnings("error")
def test_a_long_fair_walk_is_played_to_its_end():
    result = gridrl.train(walk(100, 50), EXPLORER, steps=10, seed=0)
    assert (result.expected_return()[0], result.gap()[0]) == (pytest.approx(0.5, rel=1e-13), 0)
    assert result.evaluate(400).mean() == pytest.approx(0.5, abs=0.1)


@pytest.mark.parametrize("top", [100, 300])
def test_an_end_that_takes_1e90_steps_to_reach_still_pays(top):
    def step(at, _):
        return [(0.1, min(at + 1, top - 1), float(at + 1 == top), at + 1 == top), (0.9, max(at - 1, 0), 0, False)]

    assert gridrl.solve(world_of(top, 1, step, 0)).values == pytest.approx(1, rel=1e-12)


def test_waiting_wins_a_sweep():
    world = table_of([[[(1, 0, 0.7, True)], [(0.001, 0, 1, True), (0.999, 0, 0, False)]]], 0)
    agents = {"stops": gridrl.QLearning(0.1, 0.5), "waits": gridrl.QLearning(0.1, 1, initial=1)}
    swept = gridrl.sweep(world, agents, runs=2, steps=2000, seed=0)
    assert (swept.best.label, swept.optimum) == ("waits", pytest.approx(1))
    assert swept["stops"].gap == pytest.approx(0.3)


@pytest.mark.parametrize("pit", [-1e15, -1e30])
def test_a_deep_pit_changes_no_other_value(pit):
    costing = [[(0.5, 0, cost, True), (0.5, 0, cost, False)] for cost in (-9, -1)]
    world = table_of([[*costing, [(1, 1, 0, False)]], [[(1, 1, pit, True)]]], 0)
    solution = gridrl.solve(world)
    assert (solution.start_value, solution.optimal[0].tolist(), solution.reason) == (-2, [False, True, False], "")
    assert [gridrl.evaluate(world, [action, 0]).gap for action in (0, 1)] == [16, 0]


def test_a_huge_prize_that_both_actions_lead_to_hides_no_difference():
    world = table_of([[[(1, 1, -9, False)], [(1, 1, -1, False)]], [[(1, 1, 1e30, True)]]], 0)
    assert gridrl.solve(world).optimal[0].tolist() == [False, True]
    assert gridrl.evaluate(world, [0, 0]).gap == 8


def test_what_float64_cannot_tell_is_said():
    edges = {"s": {"a": 0, "b": 0}, "a": {"c": -9}, "b": {"c": -1}, "c": {"g": 1e30}, "g": []}
    world = gridrl.Graph(edges, "g", start="s")
    with pytest.warns(RuntimeWarning, match="float64 can't tell the best actions apart in 1 state"):
        solution = gridrl.solve(world)
    verdict = Judge(world, 1.0).verdict(solution.q)
    assert solution.unsure.tolist() == [True, False, False, False, False]
    assert (verdict.optimal, verdict.wrong_states, verdict.unsure_states) == (False, 0, 1)
    assert "float64" in verdict.reason
    assert "float64" in solution.route().reason


@pytest.mark.parametrize("q", [[10, 9], [9, 10], [10, 10]])
def test_selling_and_keeping_are_both_optimal(q):
    world = table_of([[[(1, 0, 10, True)], [(1, 0, 1, False)]]], 0, gamma=0.9)
    judge, table = Judge(world, 0.9), np.array([q], np.float32)
    assert judge.verdict(table)
    assert judge.route(table).optimal
    assert gridrl.evaluate(world, table.argmax(axis=1)).gap == 0


@pytest.mark.filterwarnings("error")
def test_a_route_ends_where_nothing_more_can_happen():
    world = world_of(4, (-1, 1), lambda at, move: (3, 0, False) if at == 3 else (max(at + move, 0), -1, False), 0)
    result = gridrl.train(world, gridrl.QLearning(1, exploring_starts=True), seed=0)
    for route in (result.route(), gridrl.solve(world).route()):
        assert (route.cells, route.length, route.shortest, route.optimal) == ([0, 1, 2, 3], 3, 3, True)
    assert (result.optimal, result.gap()[0], result.loops()[0], result.evaluate(1)[0, 0]) == (True, 0, False, -3)


def test_a_detour_that_is_right_because_of_slip_is_optimal():
    floor = gridrl.parse_map(".......\n.......\n.......\nS.....G\n#######")
    world = gridrl.Warehouse(floor, start=(3, 0), slip=0.2)
    solution, judge = gridrl.solve(world), Judge(world, 1.0)
    for route in (solution.route(), judge.route(solution.q)):
        assert (route.optimal, route.reached, route.shortest) == (True, True, 6)
        assert route.length > 6
    straight_on = judge.route(gridrl.solve(gridrl.Warehouse(floor)).q)
    assert (straight_on.length, straight_on.optimal) == (6, False)
    assert "the shortest is" not in straight_on.reason


def test_a_noisy_table_is_not_blamed_on_float32():
    """The first two actions do tie in float32, but the table's mistake is the third."""
    coins = [[(0.5, 0, mean + 1, True), (0.5, 0, mean - 1, True)] for mean in (1, 1 - 1e-9, 0.9)]
    reason = Judge(table_of([coins], 0), 1.0).verdict(np.array([[0.8, 0.7, 1.3]], np.float32)).reason
    assert "float32" not in reason
    assert "up to 0.4 from the exact ones" in reason
    assert "step size" in reason


def test_a_cycle_that_pays_out_of_reach_spoils_no_other_value():
    solution = gridrl.solve(table_of([[[(1, 0, 3, True)]], [[(1, 1, 1, False)], [(1, 0, 0, False)]]], 0))
    np.testing.assert_equal(solution.values, [3, np.nan])


def test_a_few_runs_that_loop_do_not_sink_a_sweep():
    agents = {"sarsa": gridrl.Sarsa(0.5, 1), "idle": gridrl.Sarsa(1e-9, 1, gridrl.EpsilonGreedy(1))}
    swept = gridrl.sweep(gridrl.CliffWalking(), agents, runs=40, episodes=500, steps=30_000, seed=0)
    sarsa = swept["sarsa"]
    assert 0 < sarsa.loops.mean() < 0.5
    assert (np.isneginf(sarsa.greedy) == sarsa.loops).all()
    assert (swept.best, sarsa.median) == (sarsa, -17)
    assert f" {sarsa.loops.mean() * 100:g}% " in str(swept)


def test_a_sweeps_table_is_in_one_unit():
    table = str(gridrl.sweep(gridrl.DeliveryTruck(gamma=0.99), runs=1, seed=0))
    assert "greedy return (discounted by 0.99)" in table
    assert "while learning" not in table


@pytest.mark.parametrize(("wait", "limit", "lead"), [(300, 2000, "1.5e+04"), (60, 50, "50")])
def test_a_table_that_a_time_limit_makes_worse_than_another_is_not_optimal(wait, limit, lead):
    world = earn_or_invest(wait, limit, 10)
    judge, q = Judge(world, 0.99), gridrl.solve(world, 0.99).q
    assert judge.share_right(q[None]) < 1
    for verdict in (judge.verdict(q), judge.route(q)):
        assert not verdict.optimal
        assert verdict.reason.endswith(f"max_episode_steps={limit}, where another table earns {lead} more")


def test_the_default_agent_looks_as_far_ahead_as_the_time_limit():
    result = gridrl.train(earn_or_invest(300, 2000, 10), seed=0)
    assert (result.expected_return()[0], result.gap()[0], result.optimal) == (17_000, 0, True)


def test_a_cycle_whose_costs_outweigh_its_pay_needs_no_discount():
    def step(at, move):
        if move == 0:
            return (0, 250, True) if at == 0 else (at - 1, -1, False)
        return (at, 100.5, True) if at == 399 else (at + 1, 0.5, False)

    assert gridrl.train(world_of(400, 2, step, 0), seed=0).expected_return()[0] == 300
