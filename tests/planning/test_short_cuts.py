"""Each of the planner's short cuts, beside the long way round."""

import numpy as np
import pytest
from scipy.sparse.csgraph import dijkstra

import gridrl
from gridrl.maps.moves import moves_on
from gridrl.maps.reach import distances_to
from gridrl.planning.judge import Judge
from gridrl.planning.scoring import Scorer, scorer_of
from gridrl.planning.solvers.relative_values import centred
from gridrl.training.setup.survey import survey_of


def mixing(states, halves=1):
    """Moves stay within their half of the states, and all halves are alike."""
    random = np.random.default_rng(0)
    P = random.random((states, 2, states)) * (random.random((states, 2, states)) < 0.05) + np.eye(states)[:, None]
    P, R = P / P.sum(axis=2, keepdims=True), random.normal(1, size=(states, 2))
    return np.stack([np.kron(np.eye(halves), P[:, action]) for action in range(2)], axis=1), np.tile(R, (halves, 1))


@pytest.mark.parametrize("seed", range(5))
def test_breadth_first_distances_are_dijkstras(seed):
    random = np.random.default_rng(seed)
    moves = moves_on(gridrl.Layout(random.random((9, 14)) < 0.35))
    goals = random.choice(np.flatnonzero(moves.free), seed + 1)
    np.testing.assert_array_equal(distances_to(moves, goals), dijkstra(moves.graph(), indices=goals, min_only=True))


@pytest.mark.parametrize("world", [gridrl.Warehouse, lambda: gridrl.DeliveryTruck(stops=[(0, 12)])])
def test_a_grids_distances_give_the_lookahead_that_its_model_does(world):
    grid = world()
    surveys = survey_of(grid), survey_of(plain := gridrl.FiniteWorld(grid.model))
    hops = np.zeros((2, plain.model.states))
    for row, survey in zip(hops, surveys, strict=True):
        row[survey.acting] = survey.lookahead(1.0)
    np.testing.assert_array_equal(*hops[:, plain.model.reachable])


@pytest.mark.parametrize("gamma", [0, 0.9, 1])
@pytest.mark.parametrize("horizon", [1, 2, 7, 200, 400])
@pytest.mark.parametrize("halves", [1, 2])
def test_a_horizon_in_a_world_that_never_ends(gamma, horizon, halves):
    (P, R), values = mixing(100, halves), np.zeros(100 * halves)
    R[100:] += 1  # so that two halves never change alike
    for _ in range(horizon):
        values = (R + gamma * P @ values).max(axis=1)
    solved = gridrl.solve(gridrl.FiniteWorld.from_arrays(P, R, 0, gamma=gamma), horizon=horizon)
    np.testing.assert_allclose(solved.values, values, rtol=1e-12)


@pytest.mark.parametrize("halves", [1, 2])
def test_the_bias_of_a_chain_that_mixes_is_within_its_bound(halves):
    P, R = mixing(300, halves)
    mdp = scorer_of(gridrl.FiniteWorld.from_arrays(P, R, 0)).mdp
    chain, moves, reward = mdp.chain(mdp.first[:-1]), P[:, 0], R[:, 0]
    limit = np.linalg.matrix_power(moves, 1024)
    exact = np.linalg.solve(np.eye(len(P)) - moves + limit, reward - limit @ reward)
    bias = chain.bias(chain.gains())
    assert (centred(chain.moves, chain._relative) is None) == (halves == 2)
    assert (np.abs(bias.values - exact) <= bias.error).all()
    assert bias.error.max() < 1e-8


@pytest.mark.parametrize("seed", range(4))
def test_one_step_worlds_are_scored_as_the_planner_would(seed):
    random = np.random.default_rng(seed)
    rewards = random.integers(3, size=(4, 3, 2)) if seed % 2 else random.normal(size=(4, 3, 2))
    table = [[[(0.5, 0, float(each), True) for each in action] for action in state] for state in rewards]
    table[1][2] = []
    world = gridrl.FiniteWorld.from_table(table, {0: 0.2, 1: 0.5, 3: 0.3})
    q = np.where(world.model.legal, random.normal(size=(40, 4, 3)), -np.inf)
    for policies in (q.argmax(axis=2), np.exp(q) / np.exp(q).sum(axis=2, keepdims=True)):
        np.testing.assert_allclose(scorer_of(world).score(policies), Scorer(world.model, 1, None).score(policies))
    best = Scorer(world.model, 1, None).gaps(q.argmax(axis=2)) == 0
    assert 0 < best.sum() < 40
    np.testing.assert_array_equal(Judge(world, 1).share_right(q) == 1, best)


def test_from_one_start_only_the_mistakes_on_its_routes_count():
    world = gridrl.Warehouse(gridrl.parse_map("....G"), start=(0, 2))
    tables = np.tile(gridrl.solve(world).q, (3, 1, 1))
    tables[1, 0, 0] = tables[2, 3, 0] = 1000  # behind the start, and ahead of it
    assert (Judge(world, 1).share_right(tables) == 1).tolist() == [True, True, False]
