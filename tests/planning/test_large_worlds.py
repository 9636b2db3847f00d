"""The methods for large worlds, against plain ones."""

import numpy as np
import pytest

import gridrl
from gridrl.planning import time_limit
from gridrl.planning.scoring import Scorer
from gridrl.planning.solvers import chain, relaxation


def induction(world, steps, chances=None):
    model, values = world.model, np.zeros(world.model.states)
    for _ in range(steps):
        q = (model.probability * (model.reward + world.gamma * values[model.successor] * ~model.terminal)).sum(axis=2)
        values = q.max(axis=1) if chances is None else (q * chances).sum(axis=1)
    return values


def floor(**settings):
    return gridrl.Warehouse(gridrl.Layout(np.zeros((34, 34))), (33, 33), **settings)


def test_sweeps_agree_with_value_iteration():
    world = floor(slip=0.2)
    solution = gridrl.solve(world)
    np.testing.assert_allclose(solution.values, induction(world, 300), atol=1e-10)
    assert solution.optimal[0].tolist() == [False, True, True, False]  # a real tie, by symmetry
    assert gridrl.evaluate(world, solution.policy).gap == 0


def test_a_walk_too_slow_for_sweeps_is_solved_by_elimination():
    def step(at, _):
        return [(0.5, max(at - 1, 0), -1, at == 0), (0.5, min(at + 1, 1999), -1, at == 1999)]

    at = np.arange(2000)
    solution = gridrl.solve(gridrl.FiniteWorld.from_function(2000, 1, step, 0))
    np.testing.assert_allclose(solution.values, -(at + 1) * (2000 - at), rtol=1e-12)


@pytest.mark.parametrize(("slip", "limit", "skipped"), [(0.1, 4000, True), (0.7, 300, False)])
def test_a_time_limit_is_skipped_only_where_it_changes_nothing(monkeypatch, slip, limit, skipped):
    world, said, never_binds = floor(slip=slip, max_episode_steps=limit), [], time_limit.never_binds
    monkeypatch.setattr(time_limit, "never_binds", lambda *given: said.append(never_binds(*given)) or said[-1])
    best = world.model.start @ induction(world, 300)
    assert Scorer(world.model, 1.0, limit).optimum == pytest.approx(best, abs=1e-9)
    assert said == [skipped]


@pytest.mark.parametrize("world", [gridrl.FrozenLake(), gridrl.CliffWalking(is_slippery=True), gridrl.CliffWalking()])
def test_a_policys_scores_do_not_depend_on_its_batch(world):
    scorer = Scorer(world.model, world.gamma, world.max_episode_steps)
    policies = np.random.default_rng(0).integers(4, size=(20, world.model.states))
    policies[0] = gridrl.solve(world).policy
    alone = [np.ravel(scorer.score(policy[None])) for policy in policies]
    np.testing.assert_array_equal(np.transpose(scorer.score(policies)), alone)


def test_windows_cover_each_state_equally_and_change_no_value(monkeypatch):
    covered = np.bincount(np.concatenate([np.arange(*each) for each in relaxation.windows(np.array([130, -5]), 5000)]))
    assert covered.tolist() == [16] * 5000
    world = gridrl.Warehouse(gridrl.Layout(np.zeros((6, 200))), (5, 199), slip=0.2)
    whole = gridrl.solve(world)
    monkeypatch.setattr(relaxation, "_SHORTEST_STRIDE", 1)
    sliding = gridrl.solve(world)
    np.testing.assert_allclose(sliding.values, whole.values, atol=1e-10)
    np.testing.assert_array_equal(sliding.optimal, whole.optimal)


@pytest.mark.parametrize(("gamma", "pit", "settles"), [(0.95, 0, True), (0.9999, 0, True), (0.95, -1e30, False)])
def test_relative_value_iteration_is_used_only_where_it_is_as_precise(monkeypatch, gamma, pit, settles):
    """State 0, which nothing leads to, may be a pit."""
    random, found, iterate = np.random.default_rng(0), [], chain.relative_value_iteration
    P, R = random.random((200, 3, 200)) * (random.random((200, 3, 200)) < 0.05), random.normal(size=(200, 3))
    P[..., 0], P[..., 1], R[0] = 0, 0.01, R[0] + pit
    world = gridrl.FiniteWorld.from_arrays(P / P.sum(axis=2, keepdims=True), R, 1, gamma=gamma)
    monkeypatch.setattr(chain, "relative_value_iteration", lambda *given: found.append(iterate(*given)) or found[-1])
    solution = gridrl.solve(world)
    assert (found[-1] is not None) == settles
    gains = gridrl.solve(world, average=True).gains
    monkeypatch.setattr(chain, "ALWAYS_DENSE", 200)
    np.testing.assert_allclose(gains, gridrl.solve(world, average=True).gains, rtol=1e-13)
    eliminated = gridrl.solve(world)
    np.testing.assert_allclose(solution.values, eliminated.values, rtol=1e-14)
    np.testing.assert_array_equal(solution.optimal, eliminated.optimal)
