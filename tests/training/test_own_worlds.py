"""The defaults and the verdict on awkward worlds of the kinds that people build."""

import numpy as np
import pytest

import gridrl

pytestmark = pytest.mark.slow

world_of = gridrl.FiniteWorld.from_function


def chain(length, step_reward, end_reward, **settings):
    def step(state, move):
        after = min(max(state + move, 0), length - 1)
        return after, end_reward if after == length - 1 else step_reward, after == length - 1

    return world_of(length, (-1, 1), step, 0, **settings)


def two_prizes():
    def step(state, move):
        after = min(max(state + move, 0), 80)
        return after, {0: 1, 80: 2}.get(after, 0), after in (0, 80)

    return world_of(81, (-1, 1), step, 1)


def roads(seed):
    random = np.random.default_rng(seed)
    edges = {
        node: {int(other): -(10 ** random.uniform(-2, 4)) for other in [*random.integers(60, size=3), (node + 1) % 60]}
        for node in range(60)
    }
    return gridrl.Graph(edges, goal=0)


def cycle_or_exit(**settings):
    return gridrl.Graph({"a": {"b": -0.001, "g": -5000}, "b": ["a"], "g": []}, "g", **settings)


def floor_with_a_one_way_room():
    rows = [list("." * 40) for _ in range(40)]
    for along in range(11):
        rows[10][along] = rows[along][10] = "#"
    rows[10][0] = "^"
    return gridrl.parse_map("\n".join(map("".join, rows)))


DETERMINISTIC = {
    "open floor, one start": lambda: gridrl.Warehouse(gridrl.Layout(np.zeros((20, 20))), (19, 19), start=(0, 0)),
    "one-way room": lambda: gridrl.Warehouse(floor_with_a_one_way_room(), (39, 39)),
    "one-way room, one start": lambda: gridrl.DeliveryTruck(floor_with_a_one_way_room(), (11, 0)),
    "far prize, discounted": lambda: chain(300, 0, 1, gamma=0.9),
    "far prize, undiscounted": lambda: chain(2000, 0, 1),
    "a near prize and a better far one": two_prizes,
    "a cheap cycle and a dear exit": lambda: cycle_or_exit(max_episode_steps=20_000),
    "costs of all sizes": lambda: roads(0),
    "no end": lambda: world_of(5, 2, lambda state, action: (min(4, state + 1), action, False), 0, gamma=0.9),
    "no end and no discount": lambda: world_of(3, 2, lambda state, action: ((state + 1) % 3, -action - 1, False), 0),
    "a trap": lambda: world_of(6, 2, lambda s, a: (5 if a or s == 5 else s + 1, -1, s == 3 and not a), 0),
}


@pytest.mark.parametrize("name", DETERMINISTIC)
def test_the_defaults_find_the_optimum(name):
    result = gridrl.train(DETERMINISTIC[name](), runs=4, seed=0)
    assert result.optimal, result.reason
    assert result.expected_return() == pytest.approx(gridrl.solve(result.world).start_value)


def test_a_short_time_limit_makes_the_cycle_cheaper_than_the_exit():
    result = gridrl.train(cycle_or_exit(max_episode_steps=100), seed=0)
    assert result.optimal
    assert result.expected_return() == pytest.approx(50 * -1.001)
    route = result.route("a")
    assert (route.outcome, route.optimal) == ("loop", False)
    assert "no table earns more" in route.reason


def test_the_defaults_come_near_the_optimum_in_a_slippery_maze():
    [maze] = gridrl.generate_layouts("maze", 1, (21, 21), seed=0)
    result = gridrl.train(gridrl.Warehouse(maze, slip=0.1), runs=2, seed=0)
    assert (result.gap() < 0.02 * np.abs(result.expected_return())).all()


@pytest.mark.parametrize(
    ("world", "agent", "cause"),
    [
        (chain(400, -1, 100, gamma=0.9), None, "float64 can't tell the best actions apart"),
        (gridrl.Warehouse(goal_reward=1e6, step_reward=-0.01), None, "the same value in float32"),
        (two_prizes(), gridrl.QLearning(1, 0.9, gridrl.EpsilonGreedy(1)), "not best with the world's own, 1"),
        (DETERMINISTIC["no end and no discount"](), gridrl.QLearning(1, 1), "use a gamma below 1"),
    ],
)
def test_what_more_training_cannot_cure_is_named(world, agent, cause):
    result = gridrl.train(world, agent, steps=10**6, seed=0)
    assert not result.optimal
    assert cause in result.reason


def test_exploring_starts_give_episodes_to_a_world_that_never_ends():
    agent = gridrl.QLearning(exploring_starts=True)
    assert gridrl.train(DETERMINISTIC["no end"](), agent, episodes=3).episodes[0] == 3


def test_a_discounted_return_is_not_cut_short():
    world = world_of(1, 2, lambda _, action: (0, action, False), 0, gamma=0.999)
    assert gridrl.train(world, seed=0).expected_return() == pytest.approx(1000)


def test_one_huge_penalty_does_not_blur_the_other_values():
    world = gridrl.Graph({"a": {"g": -2.05, "b": -1, "x": -1e15}, "b": ["g"], "x": ["g"], "g": []}, "g", start="a")
    solution = gridrl.solve(world)
    assert (solution.start_value, solution.optimal[0].tolist()) == (-2, [False, True, False, False])


def test_routes_in_a_graph_end_at_its_goal():
    result = gridrl.train(gridrl.Rooms(goal_ends=False), seed=0)
    assert [(result.route(room).length, result.route(room).optimal) for room in (2, 5)] == [(3, True), (0, True)]


def test_start_probabilities_are_not_taken_for_states():
    lake = gridrl.FrozenLake()
    assert gridrl.FiniteWorld.from_table(lake.P, lake.model.start).model.start.tolist() == lake.model.start.tolist()
    with pytest.raises(gridrl.GridrlError, match="repeats a state"):
        gridrl.FiniteWorld.from_table(lake.P, [1] + [0] * 15)
