import numpy as np
import pytest
from scipy.sparse import csgraph, csr_array

import gridrl
from gridrl.compile.threads import ThreadPool
from gridrl.fleets.floor import Floor
from gridrl.fleets.plans import plan as planning
from gridrl.fleets.plans.neighbourhoods import Neighbourhoods
from gridrl.fleets.tables import Tables
from tests.fleets import obvious
from tests.fleets.obvious import floor


def ends(random, layout, robots):
    free = np.argwhere(~layout.walls)
    return ([tuple(cell) for cell in random.permutation(free)[:robots].tolist()] for _ in range(2))


def scenario(maps, name, robots):
    layout = gridrl.load_map(maps / f"movingai/{name}.map")
    rows = gridrl.load_scenario(maps / f"movingai/{name}-random-1.scen", layout)[:robots]
    return layout, [row.start for row in rows], [row.goal for row in rows]


def test_small_cases_agree_with_a_search_of_the_joint_states():
    random, found = np.random.default_rng(0), {"none": 0, "optimal": 0, "dearer": 0}
    for case in range(100):
        layout = obvious.random_floor(random, (2, 4) if case % 2 else (3, 3), 0.2, case % 3 == 0, case % 5 == 0)
        starts, goals = ends(random, layout, random.integers(1, 4))
        if (least := obvious.least_cost(layout, starts, goals)) is None:
            with pytest.raises(gridrl.MapError, match=r"there is no plan|unreachable"):
                gridrl.plan_fleet(layout, starts, goals, seed=case)
            found["none"] += 1
            continue
        plan = gridrl.plan_fleet(layout, starts, goals, seconds=0.002 * (case % 4 > 0), seed=case)
        assert obvious.is_legal_throughout(layout, plan.cells)
        assert obvious.as_tuples(plan.cells[[0, -1]]) == [tuple(starts), tuple(goals)]
        assert plan.bound <= least <= plan.cost == obvious.cost_of(layout, plan.cells) <= plan.first_cost
        assert plan.optimal == (plan.cost == plan.bound)
        found["optimal" if plan.optimal else "dearer"] += 1
    assert min(found.values()) > 12


@pytest.mark.parametrize("seed", range(4))
def test_improving_keeps_a_crowded_plan_legal_and_never_dearer(seed):
    random = np.random.default_rng(seed)
    costs = random.choice([0.5, 1, 3.25], (9, 80)) if seed % 2 else None
    exits = np.full((9, 80), 15)
    exits[4, 1:-1] = 0b0111  # never leftwards
    layout = gridrl.Layout(np.outer(np.arange(9) % 4 == 1, np.arange(80) % 5 > 0), exits=exits, costs=costs)
    starts, goals = ends(random, layout, 150)
    with ThreadPool(1) as pool:
        planner = planning._Planner(ground := Floor(layout), ground.numbers("", starts), ground.numbers("", goals), 0)
        planner.find_first(pool, bool)
    refiner, costs = Neighbourhoods(planner.tables, planner.paths, planner.plan._arrivals, random), []
    for _ in range(6):
        refiner.advance()
        costs.append(refiner.cost)
    cells = ground.cells[refiner.paths]
    assert obvious.is_legal_throughout(layout, cells)
    assert costs == sorted(costs, reverse=True)
    assert costs[-1] == obvious.cost_of(layout, cells) < 0.97 * planner.first_cost


@pytest.mark.parametrize("widest", [1, 3, 900])
def test_tables_are_dijkstras(widest):
    random = np.random.default_rng(widest)
    ground = Floor(obvious.random_floor(random, (30, 30), one_way=True))
    costs = (ground.costs * widest ** random.random(ground.costs.shape)).astype(np.float32)
    backwards = csr_array((costs[ground.sources, ground.actions], (ground.targets, ground.sources)), ground.graph.shape)
    with ThreadPool(2) as pool:
        tables = Tables(ground, costs, pool, needed=300)
        for _ in range(3):  # later goals take the rows of earlier ones
            tables.provide(goals := random.permutation(ground.size)[:300].astype(np.int32))
            np.testing.assert_allclose(
                tables.values[tables.row_of[goals]], csgraph.dijkstra(backwards, indices=goals), 1e-5
            )


@pytest.mark.parametrize(
    ("name", "robots", "bound", "worst"),
    [
        ("warehouse-10-20-10-2-1", 1000, 80_355, 3.2),
        ("maze-32-32-2", 100, 5_889, 1.8),
        ("room-32-32-4", 200, 5_022, 2.7),
    ],
)
def test_first_plans_on_public_maps(public_maps, name, robots, bound, worst):
    case = scenario(public_maps, name, robots)
    plans = [gridrl.plan_fleet(*case, threads=threads) for threads in (1, 2)]
    assert plans[0].bound == bound < plans[0].cost < worst * bound
    np.testing.assert_array_equal(plans[0].cells, plans[1].cells)


def test_a_crowded_maze_of_one_wide_corridors_is_solved(public_maps):
    assert gridrl.plan_fleet(*scenario(public_maps, "maze-128-128-1", 700)).robots == 700


def test_ctrl_c_keeps_the_best_plan_so_far(public_maps):
    case, calls = scenario(public_maps, "room-32-32-4", 200), iter(range(60))

    def press_ctrl_c_soon(share, updates):
        if next(calls, None) is None:
            raise KeyboardInterrupt

    with pytest.raises(gridrl.Interrupted) as stop:
        gridrl.plan_fleet(*case, seconds=1000, progress=press_ctrl_c_soon)
    plan = stop.value.result
    assert gridrl.check_fleet(case[0], plan.cells, *case[1:]).cost == plan.cost < 0.9 * plan.first_cost


def test_robots_go_round_a_dear_cell_and_may_begin_on_their_goals():
    layout = gridrl.Layout(np.zeros((2, 4)), costs=[[1, 9, 1, 1], [1, 1, 1, 1]], places={"A": (0, 0), "B": (0, 2)})
    plan = gridrl.plan_fleet(layout, ["A", (0, 3)], ["B", (0, 3)])
    assert (plan.cost, plan.optimal, plan.makespan, plan.waits.sum()) == (4, True, 4, 0)
    assert gridrl.plan_fleet(layout, ["A"], ["A"], seconds=9).cells.tolist() == [[[0, 0]]]


def test_a_full_ring_turns_at_once():
    ring = [(0, 0), (0, 1), (1, 1), (1, 0)]
    assert gridrl.plan_fleet(floor(".. .."), ring, ring[1:] + ring[:1]).makespan == 1


LINE = [(0, column) for column in range(0, 200, 5)]


@pytest.mark.parametrize(
    ("text", "starts", "goals", "message"),
    [
        ("...", [(0, 0), (0, 0)], [(0, 1), (0, 2)], r"robots 0 and 1 share the start \(0, 0\)"),
        ("...", [(0, 0), (0, 1)], [(0, 2), (0, 2)], r"robots 0 and 1 share the goal \(0, 2\)"),
        (".#.", [(0, 0)], [(0, 2)], r"robot 0: the goal \(0, 2\) is unreachable from the start \(0, 0\)"),
        ("..", [(0, 0)] * 3, [(0, 1)] * 3, "3 robots don't fit in the 2 cells"),
        ("..", [(0, 0)], [], "one start and one goal"),
        (".#.", [(0, 0)], [(0, 1)], "on a wall"),
        ("." * 200, LINE, LINE[:-2] + LINE[:-3:-1], "robots 38 and 39 would have to pass each other"),
        (".. ..", [(0, 0), (0, 1), (1, 1)], [(0, 1), (0, 0), (1, 1)], "would have to pass each other"),
        ("... #.#", [(0, 0), (0, 2), (1, 1)], [(0, 2), (0, 0), (1, 1)], "can't all get past each other"),
    ],
)
def test_what_has_no_plan_is_refused(text, starts, goals, message):
    with pytest.raises(gridrl.GridrlError, match=message):
        gridrl.plan_fleet(floor(text), starts, goals)


def test_a_search_that_finds_nothing_ends_and_claims_no_proof(monkeypatch):
    monkeypatch.setattr(planning, "_MOST_STEPS", 1)
    line = [(0, column) for column in range(40)]
    with pytest.raises(gridrl.MapError, match=r"no plan was found in .* and there may be none"):
        gridrl.plan_fleet(floor("." * 50 + " #." + "#" * 48), line, line[::-1])
