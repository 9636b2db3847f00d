"""The default agent earns what a world allows, from its own samples, and `reason` gives advice that works."""

import random
from collections import Counter

import numpy as np
import pytest

import gridrl
from gridrl.reproduce.average_reward import access_control_world
from tests.planning import exact, worlds

table_of = gridrl.FiniteWorld.from_table


def free_loop():
    moves = [[(2, -3), (2, 0)], [(3, -1)], [(2, -3, True), (1, 0)], [(3, 0), (1, -3)]]
    return table_of([[[(1, after, reward, bool(ends))] for after, reward, *ends in row] for row in moves], 0)


def floor(text):
    return gridrl.Warehouse(gridrl.parse_map(text.replace("/", "\n")), start=(0, 0))


def small_world(seed, states, actions):
    """Deterministic, with free self-loops, cycles that pay, traps and tight limits all common."""
    draw = random.Random(seed)
    rewards, ending = draw.choice([[0, 0, -1, -3], [0, 0, 0, 1, -1, 5], [-1, -2, -7], [0, 0, 1]]), draw.choice([0, 0.3])

    def outcome(state):
        return 1, draw.choice([state, *draw.choices(range(states), k=2)]), draw.choice(rewards), draw.random() < ending

    P = [[[outcome(state)] for _ in range(actions)] for state in range(states)]
    terms = {"gamma": draw.choice([1, 1, 1, 0.5, 0.9999]), "max_episode_steps": draw.choice([None, None, 3, 10])}
    return P, table_of(P, draw.sample(range(states), draw.choice([1, 2])), **terms)


@pytest.mark.parametrize(
    ("make", "best"),
    [
        (worlds.take_or_wait, 90),
        (worlds.take_or_walk, 1),
        (lambda: worlds.take_or_walk(approach=5), 1),  # with the whole limit ahead, walking on would be best
        (lambda: worlds.earn_or_invest(1500, limit=5000), 7000),
        (lambda: worlds.earn_or_invest(1500, limit=2500), 2500),
        (free_loop, -1),
        (lambda: gridrl.CliffWalking(max_episode_steps=13), -13),
    ],
)
def test_the_default_agent_earns_what_the_world_allows(make, best):
    result = gridrl.train(make(), seed=0)
    assert (result.expected_return()[0], result.optimal) == (best, True)


@pytest.mark.parametrize(
    ("make", "best"),
    [
        (worlds.take_or_wait, 90),
        (worlds.take_or_walk, 1),
        (lambda: worlds.take_or_walk(approach=5), 1),
        (free_loop, -1),
    ],
)
def test_it_does_so_with_a_budget_in_episodes(make, best):
    result = gridrl.train(make(), episodes=2000, seed=0)
    assert (result.expected_return()[0], result.optimal) == (best, True)
    assert result.steps[0] > result.episodes[0] == 2000


def test_the_default_agent_finds_the_best_gain():
    world = worlds.earn_or_invest(1500, limit=None)
    result = gridrl.train(world, seed=0)
    assert (gridrl.evaluate(world, result.policy()).gain, result.gap()[0], result.optimal) == (2, 0, True)


def test_the_large_lake_gets_its_best_table():
    """Q-learning under the lake's usual discount tends to 0.8900, and the best table earns 0.8936."""
    assert gridrl.train(gridrl.FrozenLake(map_name="8x8"), seed=0).expected_return()[0] > 0.893


def test_every_small_deterministic_world_is_solved_and_solved_again_once_it_changes():
    methods = Counter()
    for seed in range(0, 80, 2):
        (P, world), (_, changed) = small_world(seed, 5, 2), small_world(seed + 1, 5, 2)
        result = gridrl.train(world, seed=seed)
        methods[result.label] += 1
        assert result.optimal, seed
        assert result.resume(world=changed).optimal, seed
        if limit := world.max_episode_steps:
            tables = ([[action] for action in policy] for policy in exact.every_policy(P))
            best = max(world.model.start @ exact.values_within(P, each, world.gamma, limit) for each in tables)
            assert result.expected_return()[0] == pytest.approx(best)
    assert min(methods["QLearning"], methods["CertaintyEquivalence"]) > 5


def test_a_shortcut_is_found_and_the_rerun_follows_the_change_of_method(tmp_path):
    before = gridrl.train(floor("S#G/.#./.#./..."), seed=0)
    before.resume(world=floor("S.G/.#./.#./...")).save(tmp_path / "after.npz")
    after = gridrl.load(tmp_path / "after.npz")
    assert (before.route().length, after.route().length, after.optimal) == (8, 2, True)
    np.testing.assert_array_equal(after.snapshots(steps=[before.steps[0], after.steps[0]])[0], [*before.q, *after.q])
    assert after.visits.sum() == after.steps[0]
    assert after.resume(world=before.world).route().length == 8
    assert before.resume(world=after.world, episodes=100).route().length == 2


@pytest.mark.parametrize("seed", range(6))
def test_shortcuts_are_found_in_mazes(seed):
    [maze] = gridrl.generate_layouts("maze", 1, (11, 11), seed=seed)
    opened = gridrl.Layout(maze.walls & (np.random.default_rng(seed).random(maze.shape) > 0.2))
    start = maze.start if seed % 2 else None
    before = gridrl.train(gridrl.Warehouse(maze, start=start), seed=seed)
    after = before.resume(world=gridrl.Warehouse(opened, maze.goal, start=start))
    assert after.optimal


def test_the_table_holds_the_means_of_its_own_samples_and_not_the_worlds():
    coin = table_of([[[(0.5, 0, 1, True), (0.5, 0, 0, True)]]], 0)
    result = gridrl.train(coin, gridrl.CertaintyEquivalence(), runs=20, steps=7, seed=0)
    np.testing.assert_allclose(result.q.ravel(), result.by_run("online"), rtol=1e-6)
    assert len(np.unique(result.q)) > 2


def test_where_it_stops_changes_nothing():
    world = access_control_world(servers=3)
    whole = gridrl.train(world, runs=2, steps=600, seed=0)
    np.testing.assert_array_equal(gridrl.train(world, runs=2, steps=37, seed=0).resume(steps=563).q, whole.q)
    np.testing.assert_array_equal(gridrl.train(world, steps=600, seed=0).q[0], whole.q[0])
    assert whole.curve("gap").values[:, -1].tolist() == whole.gap().tolist()


def test_ctrl_c_keeps_the_table_of_what_was_counted():
    def interrupt(share, updates):
        if updates:
            raise KeyboardInterrupt

    with pytest.raises(gridrl.Interrupted) as stopped:
        gridrl.train(worlds.take_or_wait(), steps=10**10, seed=0, progress=interrupt)
    assert stopped.value.result.q[0, 0, 0] == 90


def test_a_list_of_worlds_gets_a_method_that_is_right_in_all():
    plain = table_of([[[(1, (state + 1) % 4, -1, state == 3)]] * 2 for state in range(4)], 0)
    assert type(gridrl.default_agent(plain)) is gridrl.QLearning
    assert gridrl.train([plain, free_loop()], seed=0).expected_return().tolist() == [-4, -1]


@pytest.mark.parametrize("make", [free_loop, lambda: gridrl.DeliveryTruck(slip=0.1)])
def test_a_default_agent_is_the_same_once_saved(make, tmp_path):
    agent = gridrl.default_agent(world := make())
    gridrl.train(world, steps=1, seed=0).save(tmp_path / "default.npz")
    loaded = gridrl.load(tmp_path / "default.npz").agent
    assert loaded == agent
    assert loaded.replace(gamma=0.9) == agent.replace(gamma=0.9) == gridrl.default_agent(world, gamma=0.9)
    assert type(agent.replace(gamma=0.9)) is gridrl.QLearning


def fork():
    """The first move decides for good whether a step pays 1 or 2."""
    return table_of(
        [[[(1, 1, 0, False)], [(1, 2, 0, False)]], *([[(1, at, at, False)]] * 2 for at in (1, 2))], 0, gamma=0.5
    )


GREEDY = gridrl.QLearning(1, 1, gridrl.EpsilonGreedy(0), initial=100)


@pytest.mark.parametrize(
    ("train", "advice"),
    [
        (
            lambda: gridrl.train(floor("S#G/.#./..."), GREEDY, seed=0).resume(world=floor("S.G/.#./..."), steps=5000),
            "explore more",
        ),
        (lambda: gridrl.train(gridrl.CliffWalking(), gridrl.Sarsa(), steps=50_000, seed=0), "exploration fall to 0"),
        (
            lambda: gridrl.train(
                free_loop(), gridrl.QLearning(1, 1, gridrl.EpsilonGreedy(1), -9, True), steps=5000, seed=0
            ),
            "a cycle that pays nothing",
        ),
        (lambda: gridrl.train(fork(), gridrl.QLearning(), runs=8, steps=5000, seed=0), "use exploring_starts=True"),
        (
            lambda: gridrl.train(worlds.take_or_walk(), GREEDY.replace(exploring_starts=True), steps=5000, seed=0),
            "within max_episode_steps=10",
        ),
    ],
)
def test_more_training_is_not_advised_where_it_cannot_help(train, advice):
    result = train()
    assert advice in result.reason
    assert "more training" not in result.reason
    assert not result.resume(steps=50_000).optimal


def test_the_default_agent_needs_no_resets_in_a_world_that_never_ends():
    assert gridrl.train(fork(), runs=8, seed=0).optimal


def test_certainty_equivalence_refuses_what_it_cannot_do():
    with pytest.raises(gridrl.GridrlError, match="no values to act on"):
        gridrl.CertaintyEquivalence(explore=gridrl.EpsilonGreedy(0.1))
    with pytest.raises(gridrl.GridrlError, match="CertaintyEquivalence needs a finite world"):
        gridrl.train(gridrl.CartPole(), gridrl.CertaintyEquivalence(exploring_starts=False))
