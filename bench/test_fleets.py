"""Fleets: plans beside SciPy's Dijkstra from the same goals, endless work, and Fleet-v0 beside pogema."""

import os
import subprocess
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
from scipy.sparse.csgraph import dijkstra

import gridrl
from gridrl.maps.moves import moves_on

# The map, the robots, and the sum of costs over its bound of lacam3's first plan. None came within 6 s for two.
PLANS = [
    ("warehouse-10-20-10-2-1", 100, 1.007),
    ("warehouse-10-20-10-2-1", 500, 1.30),
    ("warehouse-10-20-10-2-1", 1000, 1.97),
    ("warehouse-20-40-10-2-2", 1000, None),
    ("random-64-64-20", 400, 1.16),
    ("maze-32-32-2", 100, 1.52),
    ("room-32-32-4", 200, 2.41),
    ("Berlin_1_256", 1000, None),
]
# Goals a step of the traffic-flow method's own C++ (Chen et al. 2024).
PROBLEMS = {f"warehouse_small_{robots}": rate for robots, rate in ((100, 2.60), (200, 5.24), (400, 6.87), (800, 4.97))}
PROBLEMS["random_400"] = None

POGEMA = """
import json, sys
import numpy as np
from pogema import GridConfig, pogema_v0
walls = json.loads(input())
env = pogema_v0(GridConfig(map=walls, num_agents=32, collision_system="soft", on_target="restart", seed=0))
actions = np.random.default_rng(0).integers(5, size=(64, 32))
for _ in sys.stdin:
    for episode in range(10):
        env.reset()
        for step in actions.tolist():
            env.step(step)
    print(10 * actions.size, flush=True)
"""


@pytest.fixture
def maps():
    if not os.environ.get("GRIDRL_MAPS"):
        pytest.skip("GRIDRL_MAPS does not name the folder of public maps")
    return Path(os.environ["GRIDRL_MAPS"])


def scenario(maps, name, robots):
    layout = gridrl.load_map(maps / f"movingai/{name}.map")
    rows = gridrl.load_scenario(maps / f"movingai/{name}-random-1.scen", layout)[:robots]
    return layout, [row.start for row in rows], [row.goal for row in rows]


def test_first_plans(race, maps):
    cases = [scenario(maps, name, robots) for name, robots, _ in PLANS]
    graphs = [(moves_on(layout).graph(), [*map(layout.state, goals)]) for layout, _, goals in cases]
    jobs = {
        "Dijkstra": lambda: sum(len(dijkstra(graph, indices=goals)) for graph, goals in graphs),
        "gridrl": lambda: sum(gridrl.plan_fleet(*case, threads=2).robots for case in cases),
    }
    race("first plans", "all eight cases", jobs, rounds=3)


@pytest.mark.parametrize(("name", "robots", "peers"), PLANS)
def test_ten_seconds_of_improving(race, maps, name, robots, peers):
    case, plans = scenario(maps, name, robots), []
    gridrl.plan_fleet(*case, seconds=0.01)  # compiles

    def job():
        plans.append(gridrl.plan_fleet(*case, seconds=10, threads=2))
        return robots

    [record] = race("plan costs", f"{name}, {robots:,} robots", {"gridrl": job}, rounds=1, warm_up=False).values()
    [plan] = plans
    record["figures"] = {
        "Lower bound": [plan.bound],
        "First plan": [plan.first_cost / plan.bound],
        "After 10 s": [plan.cost / plan.bound],
        "lacam3's first plan": [peers] if peers else [],
    }


@pytest.mark.parametrize("name", PROBLEMS)
def test_learned_traffic(race, maps, name):
    """On seeds that played no part in choosing the defaults."""
    problem, seeds, runs = gridrl.load_fleet_problem(maps / f"league/{name}.json"), range(9000, 9003), []
    others = {
        kind: [gridrl.run_fleet(problem, traffic=kind, seed=seed).throughput for seed in seeds]
        for kind in ("none", "lanes")
    }

    def job():
        runs.append(gridrl.run_fleet(problem, seed=seeds[len(runs)], threads=2))
        return 1

    [record] = race("traffic", name, {"gridrl": job}, rounds=len(seeds), warm_up=False).values()
    record["figures"] = {
        "No rules": others["none"],
        "Lanes": others["lanes"],
        "Learned": [run.throughput for run in runs],
        "Traffic flow, in C++": [PROBLEMS[name]] if PROBLEMS[name] else [],
    }


@pytest.mark.parametrize("name", ["warehouse_small_100", "warehouse_small_800", "random_400"])
def test_playing(race, maps, name):
    """With the tables, the checker and the figures."""
    problem = gridrl.load_fleet_problem(maps / f"league/{name}.json")

    def job(traffic):
        return lambda: gridrl.run_fleet(problem, steps=10_000, traffic=traffic, threads=1).robots * 10_000

    jobs = {"gridrl, no rules": job("none"), "gridrl, learned rules": job(gridrl.run_fleet(problem, steps=1).traffic)}
    race("robot steps", name, jobs, rounds=3)


@pytest.mark.parametrize("traffic", ["none", "learned"])
def test_ten_thousand_robots(race, maps, traffic):
    """Any of the floor's 38,586 cells may be a goal, so tables are made all the time."""
    layout, runs = gridrl.load_map(maps / "movingai/warehouse_large.map"), []
    gridrl.run_fleet(layout, 1, steps=1, traffic="lanes")  # compiles

    def job():
        runs.append(gridrl.run_fleet(layout, 10_000, traffic=traffic, seed=0, threads=2).throughput)
        return 1

    [record] = race(
        "large fleet", f"traffic {traffic}", {"gridrl": job}, 1, memory=traffic == "none", warm_up=False
    ).values()
    record["figures"] = {"Goals a step": runs[:1]}


def test_the_environment(race, maps):
    """Episodes of 64 steps with their resets, 32 robots, and views of 11 x 11."""
    if not os.environ.get("GRIDRL_POGEMA"):
        pytest.skip("GRIDRL_POGEMA does not name a Python that has pogema")
    layout = gridrl.load_map(maps / "league/maps/random-32-32-20.map")
    envs = gym.make_vec("gridrl/Fleet-v0", 64, layout=layout, robots=32, on_target="restart", threads=1)
    actions = np.random.default_rng(0).integers(5, size=(64, 64, 32))

    def ours():
        for _ in range(10):
            envs.reset()
            for step in actions:
                envs.step(step)
        return 10 * actions.size

    def theirs():
        print(file=peer.stdin, flush=True)
        return int(peer.stdout.readline())

    command = [os.environ["GRIDRL_POGEMA"], "-I", "-c", POGEMA]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as peer:
        print(layout.walls.astype(int).tolist(), file=peer.stdin)
        race("fleet environment", "32 robots", {"gridrl": ours, "pogema": theirs})
