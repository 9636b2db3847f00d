import json

import numpy as np
import pytest
from scipy.sparse import csgraph

import gridrl
from gridrl.fleets import tables
from gridrl.fleets.floor import Floor
from gridrl.fleets.work import practice
from gridrl.fleets.work.problem import FleetProblem
from gridrl.fleets.work.run import Runner
from gridrl.fleets.work.tasks import Work
from gridrl.reproduce.fleets import PUBLISHED
from tests.fleets import obvious
from tests.fleets.obvious import floor

AISLES = floor("........... " + ".##.##.##.. " * 3 + "........... " + ".##.##.##.. " * 3 + "...........")


@pytest.fixture
def little_practice(monkeypatch):
    monkeypatch.setattr(practice, "_MOST_ROUNDS", 8)


@pytest.mark.parametrize("strategy", ["roundrobin", "roundrobin_fixed", "greedy"])
def test_runs_are_legal_and_counted_as_the_league_deals(strategy):
    random, played = np.random.default_rng(0), 0
    for seed in range(40):
        layout = obvious.random_floor(random, (5, 6), 0.15, seed % 2, seed % 3 == 0)
        free = random.permutation(np.argwhere(~layout.walls))
        problem = FleetProblem(layout, free[: random.integers(1, 12)], random.choice(free[:6], 1 + seed), strategy)
        try:
            run = gridrl.run_fleet(problem, steps=60, traffic="none", seed=seed)
        except gridrl.MapError as error:
            assert "can't" in str(error)  # noqa: PT017  the floor is in pieces
            continue
        assert obvious.is_legal_throughout(layout, run.cells)
        assert run.cells[0].tolist() == problem.starts.tolist()
        assert (run.reached.sum(), run.longest_wait) == obvious.goals_reached(run.cells, problem.tasks, strategy)
        assert run.waits.sum() == round(run.waiting * 60 * run.robots) == (np.diff(run.cells, axis=0) == 0).all(2).sum()
        played += 1
    assert played > 20


def test_robots_with_no_task_left_make_way():
    problem = FleetProblem(floor("..... ##.## ##.##"), [(0, 0), (2, 2), (1, 2)], [(2, 2)], "greedy")
    assert gridrl.run_fleet(problem, steps=100, traffic="none", seed=0).reached.sum() == 1


@pytest.mark.parametrize("traffic", ["none", "lanes"])
@pytest.mark.parametrize(
    ("text", "robots"),
    [
        ("....... ###.### ###.###", 3),
        ("..........." + " .#.#.#.#.#." * 4, 16),
        ("........... ..........." + " .#.#.#.#.#." * 4, 32),
        ("...#####... ........... ...#####...", 12),
        (".....###.. .......... .....##### .....#####", 18),
        ("..... .###. .....", 11),
        (".....### .###.... .....###", 8),
        (">>>>v ^#.#v ^#.#v ^<<<<", 8),
    ],
)
def test_no_goal_starves_in_dead_ends_and_corridors(text, robots, traffic):
    run = gridrl.run_fleet(floor(text), robots, steps=5000, traffic=traffic, runs=3, seed=0)
    assert run.longest_wait < 700


def test_no_goal_starves_on_random_floors_and_in_mazes():
    random = np.random.default_rng(0)
    mazes = [gridrl.Layout(each.walls) for each in gridrl.generate_layouts("maze", 10, (9, 9), seed=0)]
    floors = [obvious.random_floor(random, (10, 10), 0.25, one_way=seed % 2) for seed in range(30)]
    for seed, layout in enumerate(mazes + floors):
        moves = csgraph.shortest_path(Floor(layout).graph, unweighted=True)
        region = max(np.isfinite(moves + moves.T), key=sum)
        room = int(region.sum() - moves[region][:, region].max())  # as many cells stay empty as the longest route has
        run = gridrl.run_fleet(layout, min(room, region.sum() // 3), steps=8000, traffic="none", seed=seed)
        assert run.longest_wait < 2000


def test_a_seed_gives_the_same_on_any_threads_and_with_little_memory(monkeypatch, little_practice):
    first, second = (gridrl.run_fleet(AISLES, 20, steps=200, runs=3, seed=5, threads=count) for count in (1, 2))
    np.testing.assert_array_equal(first.traffic.factors, second.traffic.factors)
    np.testing.assert_array_equal(first.reached, second.reached)
    assert len({row.tobytes() for row in first.reached}) == 3
    room = tables.Tables.__init__
    monkeypatch.setattr(tables.Tables, "__init__", lambda *given: room(*given[:5]))  # only for the goals under way
    again = gridrl.run_fleet(AISLES, 20, steps=200, runs=2, seed=5, traffic=first.traffic)
    np.testing.assert_array_equal(again.cells, first.cells)
    np.testing.assert_array_equal(again.reached, first.reached[:2])


def test_practice_never_sees_the_order_of_the_scored_tasks_or_the_starts(little_practice):
    random = np.random.default_rng(0)
    free = np.argwhere(~AISLES.walls)
    tasks = random.choice(free, 500)
    problems = [FleetProblem(AISLES, random.permutation(free)[:20], random.permutation(tasks)) for _ in range(2)]
    first, second = (gridrl.run_fleet(problem, steps=10, seed=0).traffic for problem in problems)
    assert first.kind == "learned"
    np.testing.assert_array_equal(first.factors, second.factors)


def test_plain_costs_are_kept_where_rules_only_lengthen_the_way(little_practice):
    assert gridrl.run_fleet(AISLES, 1, steps=10, seed=0).traffic.kind == "none"


def test_learned_rules_beat_lanes_and_plain_costs_in_the_leagues_warehouse(public_maps, little_practice):
    problem = gridrl.load_fleet_problem(public_maps / "league/warehouse_small_400.json")
    learned, lanes, plain = (gridrl.run_fleet(problem, traffic=kind, seed=0) for kind in ("learned", "lanes", "none"))
    assert plain.throughput + 2 < lanes.throughput < 9 < learned.throughput


@pytest.mark.parametrize(("robots", "published"), PUBLISHED.items())
def test_plain_pibt_delivers_what_was_published(public_maps, robots, published):
    work = Work(gridrl.load_fleet_problem(public_maps / f"league/warehouse_small_{robots}.json"))
    run = Runner(work, 1000, "none", 4, 0, None, None, plain=True).run(robots, 0, 1)
    assert run.estimate.mean == pytest.approx(published, rel=0.05)


def test_rules_are_saved_and_serve_the_same_plan_with_a_cell_blocked(tmp_path):
    traffic = gridrl.run_fleet(AISLES, 20, steps=10, traffic="lanes", seed=0).traffic
    traffic.save(tmp_path / "rules.npz")
    loaded = gridrl.load(tmp_path / "rules.npz")
    assert (loaded.kind, loaded.robots, loaded.practice) == ("lanes", 20, traffic.practice)
    assert loaded.arrows[0, :-1, 1].all()  # the top row runs right
    assert not loaded.arrows[0, :, 3].any()
    run = gridrl.run_fleet(AISLES.block((4, 4)), 20, steps=100, traffic=loaded)
    assert not (run.cells == (4, 4)).all(axis=2).any()
    with pytest.raises(gridrl.MapError, match="another floor"):
        gridrl.run_fleet(floor("... ..."), 2, traffic=loaded)
    traffic.factors[0, 0, 0] = np.nan
    traffic.save(tmp_path / "rules.npz")
    with pytest.raises(gridrl.SavedFileError, match="factors"):
        gridrl.load(tmp_path / "rules.npz")


def test_picks_are_taken_in_order_with_a_station_after_each():
    layout = gridrl.Layout(np.zeros((1, 5)), places={"dock": (0, 0), "A": (0, 2), "B": (0, 4), "C": (0, 1)})
    run = gridrl.run_fleet(layout, 1, steps=100, picks=["A", "B", "C"], stations=["dock"], traffic="none", seed=0)
    assert run.cells[1:, 0, 1][run.reached[0] > 0][:8].tolist() == [2, 0, 4, 0, 1, 0, 2, 0]


def test_drawn_goals_are_the_places_and_none_comes_twice_running():
    layout = gridrl.Layout(np.zeros((1, 9)), places={"A": (0, 0), "B": (0, 4), "C": (0, 8), "D": (0, 2)})
    run = gridrl.run_fleet(layout, 1, goals=["A", "B", "C", "A"], steps=500, traffic="none", seed=0)
    visits = run.cells[1:, 0, 1][run.reached[0] > 0]
    assert set(visits) == {0, 4, 8}
    assert np.diff(visits).all()
    run = gridrl.run_fleet(layout, 1, steps=500, traffic="none", seed=0)
    assert set(run.cells[1:, 0, 1][run.reached[0] > 0]) == {0, 2, 4, 8}


def test_one_routes_ends_are_not_a_fleets_goals():
    assert "6 cells of the floor" in gridrl.run_fleet(floor("S.. ..G"), 2, steps=1, traffic="none").source
    assert "3 places and marks" in gridrl.run_fleet(floor("S.G ..G"), 2, steps=1, traffic="none").source


def test_sizing_names_the_size_beyond_which_robots_add_little():
    settings = {"traffic": "none", "seed": 0, "runs": 2}
    sizing = gridrl.size_fleet(AISLES, [50, 2, 20, 5], **settings)
    assert (list(sizing.runs), sizing.enough) == ([2, 5, 20, 50], 20)
    assert sizing.runs[5].estimate == gridrl.run_fleet(AISLES, 5, **settings).estimate
    assert 0.85 < sizing.rows()[0]["added"] < 1.05
    assert gridrl.size_fleet(AISLES, [1, 2], **settings).enough is None


def test_ctrl_c_keeps_the_sizes_that_were_finished():
    def press_ctrl_c(share, updates):
        if share > 0.5:
            raise KeyboardInterrupt

    large = gridrl.Layout(np.zeros((40, 40)))  # its tables are made on demand, so progress is told at every step
    with pytest.raises(gridrl.Interrupted) as stop:
        gridrl.size_fleet(large, [2, 3], steps=50, traffic="none", progress=press_ctrl_c)
    assert list(stop.value.result.runs) == [2]


@pytest.mark.parametrize(
    ("text", "arguments", "message"),
    [
        ("... ...", {"robots": 7}, "7 robots don't fit in the 6 cells"),
        ("... ...", {"robots": 10**6}, "up to 100,000 robots"),
        ("... ...", {}, "how many robots"),
        (".....", {"robots": 2}, "one corridor with no junction"),
        ("G.#G ..##", {"robots": 1}, r"can't drive both to and from the goal \(0, 3\)"),
        ("... ...", {"robots": 1, "goals": [(0, 0), (0, 0)]}, "two different cells"),
        ("... ...", {"robots": 1, "picks": []}, "two different cells"),
        ("... ...", {"robots": 1, "traffic": "fast"}, "traffic must be"),
        ("... ...", {"robots": 2, "steps": 10**13}, "play fewer steps"),
    ],
)
def test_impossible_work_is_refused(text, arguments, message):
    with pytest.raises(gridrl.GridrlError, match=message):
        gridrl.run_fleet(floor(text), **arguments)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"version": "2024 LoRR"}, "newer format .* the version '2024 LoRR'"),
        ({"delayConfig": {}}, "newer format .* 'delayConfig'"),
        ({"tasks": "# version for LoRR 2024\n2\n1,2\n3,0"}, "line 3: .* newer format .* several stops"),
        ({"numTasksReveal": 3}, "numTasksReveal is 3"),
        ({"taskAssignmentStrategy": "best"}, "taskAssignmentStrategy must be one of"),
        ({"teamSize": 3}, "lists only 2 robots"),
        ({"agents": "2\n0\n0"}, "share the start"),
        ({"agents": "2\n0\n5"}, r"line 3: cell 5 is \(1, 2\), a wall"),
        ({"tasks": "2\n1\n6"}, "off the map"),
        ({"tasks": "3\n1"}, "a count and that many cells"),
        ({"mapFile": "lost.map"}, "lost.map"),
    ],
)
def test_a_problem_that_cannot_be_played_is_refused(tmp_path, changes, message):
    floor("... ..#").save(tmp_path / "floor.map")
    given = {
        "mapFile": "floor.map",
        "agentFile": "agents",
        "taskFile": "tasks",
        "agents": "2\n0\n1",
        "tasks": "2\n2\n3",
    }
    given |= changes
    for name in ("agents", "tasks"):
        (tmp_path / name).write_text(given.pop(name))
    (tmp_path / "problem.json").write_text(json.dumps(given))
    with pytest.raises(gridrl.GridrlError, match=message):
        gridrl.run_fleet(gridrl.load_fleet_problem(tmp_path / "problem.json"))
