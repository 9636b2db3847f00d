"""Routes, costs and tours on random floors, held to SciPy's Dijkstra and to brute force."""

import itertools
import math

import numpy as np
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

import gridrl
from gridrl.planning.routes import Planner
from gridrl.routing.order import by_subsets
from gridrl.routing.order_program import by_programming
from gridrl.routing.reorder import best_headings
from gridrl.routing.tours import learn_tour
from tests.routing.obvious import floors

pytestmark = pytest.mark.slow


@settings(max_examples=80)
@given(floors(places=3))
def test_learned_routes_are_legal_and_the_cheapest(floor):
    least = floor.least()
    result = gridrl.learn_goals(floor.layout, floor.places, moves=floor.moves, turn_cost=floor.turn_cost)
    assert result.optimal
    np.testing.assert_allclose(result.distances, [[least[a, b] for b in floor.places] for a in floor.places])
    for start, goal in itertools.product(floor.places, repeat=2):
        if least[start, goal] == math.inf:
            with pytest.raises(gridrl.MapError, match="unreachable"):
                result.route(start, goal)
            continue
        route = result.route(start, goal)
        assert (route.cells[0], route.cells[-1], route.optimal) == (start, goal, True)
        assert (route.length, route.cost) == pytest.approx(floor.driven(route.cells))
        assert route.cost == pytest.approx(least[start, goal])


@settings(max_examples=60)
@given(floors(costs=(None, None, "whole"), turn_costs=(0,)))
def test_of_equally_good_routes_the_one_with_fewest_turns_is_given(floor):
    """A turn cost too small to buy any detour counts the fewest turns."""
    (start, goal), tiny = floor.places, 1e-5
    assume((cost := floor.least()[start, goal]) < math.inf)
    fewest = round((floor.least(tiny)[start, goal] - cost) / tiny)
    assert gridrl.learn_goals(floor.layout, [goal], moves=floor.moves).route(start, goal).turns == fewest


@settings(max_examples=40)
@given(floors(costs=(None, "whole")))
def test_a_warehouse_pays_for_costs_and_turns_and_trains_to_the_cheapest_route(floor):
    start, goal = floor.places
    assume((cost := floor.least()[start, goal]) < math.inf)
    bare = gridrl.Layout(floor.layout.walls, exits=floor.layout.exits)
    world = gridrl.Warehouse(
        bare, goal, start=start, moves=floor.moves, costs=floor.layout.costs, turn_cost=floor.turn_cost
    )
    assert gridrl.solve(world).start_value == pytest.approx(101 - cost)
    result = gridrl.train(world, seed=0)
    route = result.route()
    assert (result.optimal, route.optimal) == (True, True)
    assert (route.cost, floor.driven(route.cells)[1]) == pytest.approx((cost, cost))


@settings(max_examples=40)
@given(floors(places=5, turn_costs=(0,)))
def test_a_truck_makes_every_stop_in_the_best_order(floor):
    start, goal, *stops = floor.places
    best = floor.best_by_trying_all(start, stops, [goal])
    if best == math.inf:
        with pytest.raises(gridrl.MapError, match=r"unreachable|keep each from the other"):
            gridrl.DeliveryTruck(floor.layout, start, goal, stops=stops, moves=floor.moves)
        return
    world = gridrl.DeliveryTruck(floor.layout, start, goal, stops=stops, moves=floor.moves)
    assert Planner(world.moves, world.goals).route(start).cost == pytest.approx(best)
    env, policy, cells = gridrl.Env(world), gridrl.solve(world).policy, [start]
    state, done = env.reset(seed=0)[0], False
    while not done:
        state, _, done, cut, _ = env.step(policy[state])
        cells.append(world.place_of(state))
        assert not cut
    assert (cells[-1], floor.driven(cells)[1]) == (goal, pytest.approx(best))
    assert set(stops) <= set(cells)


@settings(max_examples=80)
@given(floors(places=8), st.sampled_from(["round trip", "one goal", "two goals", "anywhere"]))
def test_a_tour_is_the_best_of_all_orders(floor, ending):
    start, first_goal, second_goal, *stops = floor.places
    goals = {"round trip": [start], "one goal": [first_goal], "two goals": [first_goal, second_goal]}.get(ending, [])
    best = floor.best_by_trying_all(start, stops, goals)
    options = {"round_trip": True} if ending == "round trip" else {"goal": goals or None}
    options |= {"moves": floor.moves, "turn_cost": floor.turn_cost}
    if best == math.inf:
        with pytest.raises(gridrl.MapError, match=r"unreachable|keep each from the other"):
            learn_tour(floor.layout, start, stops, **options)
        return
    tour = learn_tour(floor.layout, start, stops, **options)
    assert (tour.optimal, tour.cost, tour.bound) == (True, pytest.approx(best), pytest.approx(best))
    assert (tour.length, tour.cost) == pytest.approx(floor.driven(tour.cells))
    assert [tour.cells[step] for step in tour.stop_steps] == tour.stops
    assert (sorted(tour.stops), tour.cells[0]) == (sorted(stops), start)
    assert tour.cells[-1] in (goals or stops)


@pytest.mark.parametrize("seed", range(24))
def test_orders_too_hard_for_small_changes_are_proven_and_bounds_hold(seed):
    random = np.random.default_rng(seed)
    places, headings = (8, 3) if seed % 4 == 2 else (13, 1)
    between = random.uniform(1, 30, (places, places, headings, headings))
    between = between + between.swapaxes(0, 1) if seed % 2 else between
    between[0, :, 1:] = between[:, -1, :, 1:] = np.inf  # the start and the end have one heading
    between = [np.rint(between), between * 1e-7, between * 1e7][seed % 3]
    best, order, hurried = by_subsets(between).bound, *(by_programming(between, seconds) for seconds in (30, 0))
    assert (order.proven, sorted(order.places)) == (True, list(range(places)))
    assert best_headings(between, order.places)[0] == pytest.approx(best, rel=1e-9)
    assert hurried.bound <= best * (1 + 1e-12)
