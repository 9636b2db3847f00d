import math
from types import SimpleNamespace

import numpy as np
import pytest

import gridrl
from gridrl.routing import order_program
from gridrl.routing.tours import learn_tour

RING = gridrl.parse_map(">>v\n^#v\n^<<")
SHOP = gridrl.Layout(
    [[1, 1, 1, 0], [0, 0, 0, 0], [1, 1, 1, 0]],
    places={"A1": (0, 0), "B1": (2, 0), "Dock": (0, 3)},
    scale=0.5,
)


def scattered_stops(count):
    [layout] = gridrl.generate_layouts("aisles", 1, (31, 41), seed=0)
    start, *stops = np.random.default_rng(0).choice(np.argwhere(~layout.walls), count + 1, replace=False)
    return layout, start, stops


@pytest.mark.parametrize("kept", [0, 2])
def test_ways_that_are_not_kept_are_learned_again(kept, monkeypatch):
    def tour():
        return gridrl.learn_tour(gridrl.Warehouse().layout, (0, 5), [(9, 0), (3, 9), (5, 0)], round_trip=True)

    expected = tour()
    monkeypatch.setattr("gridrl.routing.tours._MOST_VALUES_KEPT", kept * 11 * 11)
    assert tour() == expected


def test_one_way_aisles_fix_the_order():
    tour = learn_tour(RING, (0, 0), [(1, 0), (2, 2), (0, 1)], round_trip=True)
    assert (tour.stops, tour.length, tour.optimal) == ([(0, 1), (2, 2), (1, 0)], 8, True)


def test_names_repeats_and_racks_that_share_a_cell():
    tour = learn_tour(SHOP, "dock", ["a1", "B1", "A1", "Dock"], round_trip=True)
    assert (tour.stops, tour.stop_steps) == (["Dock", "A1", "B1"], [0, 4, 4])
    assert (tour.length, tour.metres) == (8, 4)


def test_a_stop_is_reached_in_the_heading_that_saves_a_turn():
    for last in ((2, 5), (5, 2)):
        assert learn_tour(gridrl.Layout(np.zeros((6, 6))), (0, 0), [(2, 2), last]).turns == 1


def test_turning_at_a_stop_costs_as_it_does_anywhere():
    tour = learn_tour(gridrl.parse_map("..."), (0, 0), [(0, 2)], round_trip=True, turn_cost=3)
    assert (tour.length, tour.turns, tour.cost) == (4, 1, 7)


def test_a_stop_at_the_start_needs_no_move():
    tour = learn_tour(SHOP, "Dock", ["Dock"])
    assert (tour.cells, tour.length, tour.optimal) == ([(0, 3)], 0, True)


def test_an_order_that_is_not_proven_in_time_is_not_called_optimal():
    proven, hurried = (learn_tour(*scattered_stops(30), time_limit=seconds) for seconds in (30, 0))
    assert (proven.optimal, hurried.optimal) == (True, False)
    assert hurried.bound < proven.cost <= hurried.cost
    assert f"no order costs less than {hurried.bound:g}" in hurried.reason
    assert math.isnan(hurried.cheapest)
    assert sorted(hurried.stops) == sorted(proven.stops)


@pytest.mark.parametrize("has_an_order", [False, True])
def test_a_solver_that_runs_out_of_time_proves_nothing(monkeypatch, has_an_order):
    between = np.random.default_rng(8).uniform(1, 30, (13, 13, 1, 1))  # linear programs don't settle this one
    solve, clock = order_program.optimize.milp, [0]

    def out_of_time(*arguments, **options):
        found, clock[0] = solve(*arguments, **options), 99
        found.update(success=False, mip_dual_bound=found.fun / 2, x=found.x if has_an_order else None)
        return found

    best = order_program.by_programming(between, 30)
    monkeypatch.setattr(order_program.optimize, "milp", out_of_time)
    monkeypatch.setattr(order_program, "time", SimpleNamespace(monotonic=lambda: clock[0]))
    hurried = order_program.by_programming(between, 30)
    assert (best.proven, hurried.proven) == (True, False)
    assert hurried.bound < best.bound


@pytest.mark.parametrize(
    ("layout", "stops", "options", "message"),
    [
        (SHOP, ["A2"], {}, "the stop 'A2' is not a place on this map; the nearest names are 'A1'"),
        (SHOP, [], {}, "at least one stop"),
        (SHOP, [(0, 1)], {}, r"the stop \(0, 1\) is on a wall"),
        (SHOP, ["A1"], {"goal": "B1", "round_trip": True}, "takes no goal"),
        (SHOP, ["A1"], {"time_limit": math.nan}, "time limit must be"),
        (
            SHOP.block((1, 2)),
            ["A1"],
            {},
            r"the stop 'A1' and 'B1' at \(1, 0\) is unreachable.*blocked cell at \(1, 2\)",
        ),
        (gridrl.parse_map("..<."), [(0, 0)], {"round_trip": True}, r"unreachable from the stop \(0, 0\)"),
        (gridrl.parse_map("..<.>."), [(0, 0), (0, 5)], {}, r"both the stops \(0, 0\) and \(0, 5\)"),
        (gridrl.Layout([[0] * 300]), [(0, column) for column in range(201)], {}, "at most 200 stops"),
    ],
)
def test_bad_input_is_named(layout, stops, options, message):
    with pytest.raises(gridrl.GridrlError, match=message):
        learn_tour(layout, (0, 3), stops, **options)


@pytest.mark.parametrize("turn_cost", [0, 2])
def test_orders_that_share_stops_get_the_tours_that_each_would_alone(turn_cost):
    layout, start, stops = scattered_stops(8)
    orders = {"a": stops[:5], 7: stops[3:], "c": [stops[4], start]}
    tours = gridrl.learn_tours(layout, start, orders, round_trip=True, turn_cost=turn_cost)
    assert tours == {
        order: learn_tour(layout, start, its_stops, round_trip=True, turn_cost=turn_cost)
        for order, its_stops in orders.items()
    }


def test_an_error_names_its_order():
    with pytest.raises(gridrl.MapError, match="order 502: the stop 'A2' is not a place"):
        gridrl.learn_tours(SHOP, "Dock", {501: ["A1"], 502: ["A2"]})
