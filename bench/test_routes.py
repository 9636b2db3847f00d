"""Learning routes, beside SciPy's Dijkstra on a ready graph, which gives distances only.

Commands run in this process, so their times hold reading the map, learning, the proof and printing, but not Python's
start.
"""

import os
import subprocess
import sys
from pathlib import Path

import numba
import numpy as np
import pytest
from scipy.sparse.csgraph import dijkstra
from typer.testing import CliRunner

import gridrl
from gridrl.cli import app
from gridrl.maps.moves import moves_on

PLANS = Path(__file__).parent.parent / "tests" / "plans"


@pytest.fixture
def maps():
    if not os.environ.get("GRIDRL_MAPS"):
        pytest.skip("GRIDRL_MAPS does not name the folder of public maps")
    return Path(os.environ["GRIDRL_MAPS"]) / "movingai"


def command(*arguments, work=1):
    def job():
        result = CliRunner().invoke(app, ["route", *map(str, arguments), "--seed", "0"], catch_exceptions=False)
        assert result.exit_code == 0, result.output  # every route is proven the best, and as published
        return work

    return job


@pytest.mark.parametrize(
    ("name", "limit"),
    [("warehouse-10-20-10-2-1", None), ("maze-128-128-1", None), ("Berlin_1_256", 64), ("Berlin_1_256", None)],
)
def test_scenario(race, maps, name, limit):
    path, scenario = maps / f"{name}.map", maps / f"{name}-random-1.scen"
    layout = gridrl.load_map(path)
    goals = [layout.state(row.goal) for row in gridrl.load_scenario(scenario, layout)[:limit]]
    graph, arguments = moves_on(layout, 8).graph(), (path, "--scen", scenario, "--limit", len(goals))
    jobs = {
        "Dijkstra": lambda: len(dijkstra(graph, indices=goals)),
        "gridrl route": command(*arguments, work=len(goals)),
        "gridrl route, one thread": command(*arguments, "--threads", 1, work=len(goals)),
    }
    is_long = len(goals) * graph.nnz > 1e8
    race("scenarios", f"{name}, {len(goals):,} rows", jobs, rounds=1 if is_long else 3, warm_up=not is_long)


@pytest.mark.parametrize("side", [256, 1024, 2048])
def test_big_map(race, tmp_path, side):
    [layout] = gridrl.generate_layouts("scattered", 1, (side, side), seed=0)
    layout.save(path := tmp_path / "floor.map", walls_only=True)
    graph, ends = moves_on(layout).graph(), ["{},{}".format(*end) for end in (layout.start, layout.goal)]

    def plan():
        return np.isfinite(dijkstra(graph, indices=layout.state(layout.goal))[layout.state(layout.start)])

    def train():
        assert gridrl.train(gridrl.Warehouse(layout), seed=0).route().optimal  # training stops only at the proof
        return 1

    jobs = {"Dijkstra": plan, "gridrl route": command(path, "--start", ends[0], "--goal", ends[1]), "train": train}
    race("big maps", f"{side:,} x {side:,}", jobs, rounds=7 if side == 256 else 3, memory=True)


def test_slippery_warehouse(race, maps):
    """On ten seeds that played no part in choosing the defaults."""
    layout = gridrl.load_map(maps / "warehouse-10-20-10-2-1.map")
    world, seeds, results = gridrl.Warehouse(layout, (16, 10), start=(57, 143), slip=0.1), iter(range(9000, 9010)), []
    gridrl.train(world, steps=1)  # compiles

    def train():
        results.append(gridrl.train(world, seed=next(seeds)))
        return results[-1].updates

    [record] = race("chance", "warehouse-10-20-10-2-1, slip 0.1", {"train": train}, rounds=10, warm_up=False).values()
    record["gaps"] = [result.gap().item() for result in results]
    assert max(record["gaps"]) < 3
    assert all(result.route().reached for result in results)


@pytest.mark.parametrize("stops", [30, 100])
def test_pick_list(race, maps, stops):
    """Each round has another list, since some are far harder to prove than others."""
    path = maps / "warehouse-10-20-10-2-1.map"
    free, random = np.argwhere(~gridrl.load_map(path).walls), np.random.default_rng(0)

    def job():
        start, *visits = ("{},{}".format(*cell) for cell in random.choice(free, stops + 1, replace=False))
        return command(path, "--start", start, *(f"--visit={visit}" for visit in visits), "--round-trip")()

    race("pick lists", f"{stops} stops", {"gridrl route": job}, rounds=21 if stops == 30 else 5)


@numba.njit
def shortest_round_trip(between):
    """Held and Karp's method, from and to the last place."""
    stops = len(between) - 1
    least = np.full((1 << stops, stops), np.inf)
    for made in range(1, 1 << stops):
        for last in range(stops):
            if made >> last & 1:
                before = made ^ 1 << last
                best = np.inf if before else between[stops, last]
                for previous in range(stops):
                    best = min(best, least[before, previous] + between[previous, last])
                least[made, last] = best
    return (least[-1] + between[:stops, stops]).min()


def test_a_day_of_orders(race):
    """200 orders over 600 slots. Both read the plan and the list; the peer finds the lengths, and not the routes."""
    plan, orders, legend = PLANS / "day.xlsx", PLANS / "day-orders.csv", "wall=black,wall=#4472C4,free=#70AD47"
    arguments = [plan, "--legend", legend, "--resolution", "1.2", "--start", "DOCK", "--round-trip", "--places", orders]

    def by_hand():
        layout = gridrl.load_map(plan, legend=legend)
        dock, lists = layout.places["DOCK"], gridrl.load_pick_list(orders, layout).orders.values()
        tours = [[layout.state(cell) for cell in [*{*cells}, dock]] for cells in lists]
        states = np.unique(np.concatenate(tours))
        distances = dijkstra(moves_on(layout).graph(), indices=states)
        lengths = [shortest_round_trip(distances[np.ix_(states.searchsorted(tour), tour)]) for tour in tours]
        assert sum(lengths) * 1.2 == pytest.approx(48_012)
        return len(lengths)

    def in_a_new_process():
        subprocess.run([sys.executable, "-m", "gridrl", "route", *arguments], check=True, capture_output=True)
        return 200

    race("orders", "200 orders", {"gridrl route": command(*arguments, work=200), "Dijkstra and Held-Karp": by_hand})
    race("start", "gridrl route, 200 orders", {"gridrl": in_a_new_process}, rounds=3)


def test_reading_a_plan_of_many_racks(race, tmp_path):
    aisle, racks = ["."] * 302, [[".", *(f"A{row}-{bay}" for bay in range(300)), "."] for row in range(100)]
    rows = [aisle, *(row for first in range(0, 100, 2) for row in (*racks[first : first + 2], aisle))]
    (path := tmp_path / "racks.csv").write_text("\n".join(map(",".join, rows)))
    jobs = {"load_map": lambda: len(gridrl.load_map(path, legend="wall=A*").places)}
    race("stops", "reading a plan of 30,000 racks", jobs, rounds=3)


def test_building_a_truck_with_stops(race, maps):
    layout = gridrl.load_map(maps / "warehouse_small.map")
    start, goal, *stops = np.random.default_rng(0).choice(np.argwhere(~layout.walls), 10, replace=False)
    jobs = {"DeliveryTruck": lambda: gridrl.DeliveryTruck(layout, start, goal, stops=stops).model.states}
    race("stops", "8 stops on warehouse_small", jobs, rounds=3, memory=True)
