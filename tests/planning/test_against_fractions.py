"""Every figure and verdict of the planner, on small awkward worlds, against exact arithmetic."""

import math
import random
import warnings
from collections import Counter
from dataclasses import replace
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import gridrl
from gridrl.planning.judge import Judge
from gridrl.planning.solvers import chain, elimination, policy_iteration
from tests.planning import exact

CHANCES = [["1"], ["1/2", "1/2"], ["1/10", "9/10"], ["1/1000", "999/1000"], ["1/3", "1/3", "1/3"]]
PLAIN_REWARDS, EXTREME_REWARDS = [0, 0, 0, -1, -1, -1, -9, 1, 10], ["1e-6", "-1e-6", "-1e15", "-1e30", "1e30"]
CLOSE = Fraction(1, 10**11)  # relative to the rewards that a figure adds up


def random_case(seed):
    """A table in fractions, with a discount, a limit, starts and a policy. Loops and dead ends are common."""
    draw = random.Random(seed)
    states, actions, certain = draw.randint(1, 4), draw.randint(1, 3), draw.random() < 0.4
    rewards = PLAIN_REWARDS + draw.sample(EXTREME_REWARDS, draw.randint(0, 3))

    def outcomes():
        ending = draw.choice([0, 0.2, 0.7])
        listed = [
            (p, draw.randrange(states), draw.random() < ending) for p in draw.choice(CHANCES[: 1 if certain else 5])
        ]
        paid = [Fraction(draw.choice(rewards)) for _ in listed]
        # Most steps that go on cost, or nearly every undiscounted world would have a cycle that pays.
        return [
            (Fraction(p), after, r if ends or draw.random() < 0.2 else -abs(r), ends)
            for (p, after, ends), r in zip(listed, paid, strict=True)
        ]

    P = [[outcomes() if not action or draw.random() < 0.8 else [] for action in range(actions)] for _ in range(states)]
    gamma, limit = Fraction(draw.choice(["0", "0.5", "0.9", "0.999", "1", "1", "1"])), draw.choice([None, None, 3, 14])
    return P, gamma, limit, draw.sample(range(states), draw.randint(1, states)), [*map(draw.choice, exact.legal(P))]


def assert_close(found, wanted, size):
    if isinstance(wanted, float) and not math.isfinite(wanted):
        np.testing.assert_equal(found, wanted)
    else:
        assert abs(Fraction(found) - wanted) <= CLOSE * size


def sizes_of(P, policy, gamma, limit=None):
    """What a policy's rewards add up to when all count as positive, short of any circling for ever."""
    sized = [[[(p, after, abs(r), ends) for p, after, r, ends in outcomes] for outcomes in row] for row in P]
    if limit:
        return exact.values_within(sized, [[action] for action in policy], gamma, limit)
    for state in set().union(*exact.endless_classes(P, policy)[1]) if gamma == 1 else ():
        sized[state][policy[state]] = [(1, state, 0, True)]
    return exact.policy_values(sized, policy, gamma)


def world_of(P, starts, gamma=1, limit=None):
    floats = [[[(float(p), after, float(r), ends) for p, after, r, ends in each] for each in row] for row in P]
    return gridrl.FiniteWorld.from_table(floats, starts, gamma=float(gamma), max_episode_steps=limit)


def table_of(world, policy):
    return np.where(world.model.legal, np.arange(world.model.actions) == np.array(policy)[:, None], -np.inf)


def check(seed):
    P, gamma, limit, starts, policy = random_case(seed)
    world = world_of(P, starts, gamma, limit)
    with warnings.catch_warnings(record=True) as warned:
        warnings.simplefilter("always")
        solution, scored = gridrl.solve(world), gridrl.evaluate(world, policy)
    assert [str(each.message).endswith(solution.reason) for each in warned] == [True] * bool(solution.reason)

    def mean(values):
        return sum(values[start] for start in starts) / Fraction(len(starts))

    # The policy's own figures.
    values, best = exact.policy_values(P, policy, gamma), exact.optimal_values(P, gamma)
    sizes, best_sizes = sizes_of(P, policy, gamma), sizes_of(P, solution.policy, gamma)
    for figures in zip(scored.values, values, sizes, strict=True):
        assert_close(*figures)
    played = exact.values_within(P, [[action] for action in policy], gamma, limit) if limit else values
    size = mean(sizes_of(P, policy, gamma, limit))
    if all(played[start] == played[start] for start in starts):
        assert_close(scored.expected_return, mean(played), size)
    cancels = any({10**30, -(10**30)} <= {r for _, _, r, _ in outcomes} for row in P for outcomes in row)
    if limit and not cancels:  # or the best action's own rounding is far beyond the rest
        most = exact.values_within(P, exact.legal(P), gamma, limit)
        assert_close(scored.gap, mean(most) - mean(played), size + mean([abs(each) for each in most]))

    # The optimum. Where the planner says that it can't tell, it owes no answer.
    doubted = [solution.unsure[list(exact.reach(P, exact.legal(P), state))].any() for state in range(len(P))]
    if any(doubted[start] for start in starts):
        assert "float64" in solution.reason
        return "unsure"
    assert solution.converged == (math.inf not in [best[start] for start in starts])
    if not solution.converged:
        return "unbounded"
    attained, right = exact.policy_values(P, solution.policy, gamma), np.zeros(solution.optimal.shape, bool)
    for state in (state for state in range(len(P)) if not doubted[state] and best[state] != math.inf):
        assert_close(solution.values[state], best[state], best_sizes[state])
        for action in exact.legal(P)[state] if best[state] > -math.inf else ():
            regret = best[state] - exact.backup(P[state][action], best, gamma)
            right[state, action] = marked = solution.optimal[state, action]
            assert regret <= CLOSE * best_sizes[state] if marked else regret > 0
            assert best[state] - attained[state] <= CLOSE * best_sizes[state]
    if mean(best) == -math.inf:
        return "doomed"

    # The verdicts with no time limit. Those with one have a test of their own.
    world = world_of(P, starts, gamma)
    table, scored = table_of(world, policy), gridrl.evaluate(world, policy)
    judge, optimal, size = Judge(world, float(gamma)), {}, mean(sizes)
    for start in starts:
        visited = exact.reach(P, [[action] for action in policy], start)
        stuck = gamma == 1 and not abs(best[start] - values[start]) <= CLOSE * best_sizes[start]
        stuck |= gamma == 1 and any(
            best[each] for group in exact.endless_classes(P, policy)[1] for each in group & visited
        )
        optimal[start] = all(right[state, policy[state]] for state in (visited if gamma else [start])) and not stuck
        assert optimal[start] or values[start] != best[start]
        if world.model.deterministic:
            assert judge.route(table, start).optimal == optimal[start]
            assert replace(solution, world=world).route(start).optimal
    verdict = judge.verdict(table)
    assert verdict.optimal == all(optimal.values()) == (judge.share_right(table[None])[0] == 1) == (not verdict.reason)
    if mean(values) == mean(values):
        assert_close(scored.gap, mean(best) - mean(values), size + mean(best_sizes))
        assert (scored.gap == 0) == verdict.optimal
    return "optimal" if verdict else "not optimal"


@settings(max_examples=150)
@given(st.integers(0, 2**32))
def test_small_worlds(seed):
    check(seed)


@pytest.mark.parametrize("threshold", [(elimination, "ALWAYS_DENSE"), (chain, "LARGE"), (policy_iteration, "LARGE")])
def test_the_methods_for_large_worlds_on_small_ones(monkeypatch, threshold):
    monkeypatch.setattr(*threshold, 0)
    kinds = [check(seed) for seed in range(60)]
    assert kinds.count("unsure") < 6 < min(kinds.count("optimal"), kinds.count("not optimal"))


def plain_case(seed, endings):
    """Up to five states with rewards of one size, in which most cycles pay or cost."""
    draw = random.Random(seed)
    states, widest = draw.randint(2, 5), draw.choice([1, 1, 3, 5])

    def outcomes(state):
        after = [draw.choice([state, state + 1, state + 1, draw.randrange(states)]) % states for _ in range(3)]
        chances, ends = draw.choice(CHANCES[:widest]), draw.random() < endings
        return [(Fraction(p), to, draw.choice([-3, -1, 0, 0, 1, 2, 7]), ends) for p, to in zip(chances, after)]  # noqa: B905

    P = [[outcomes(state) for _ in range(2)] for state in range(states)]
    return P, draw.sample(range(states), draw.randint(1, 2)), draw


def test_under_a_time_limit_the_optimal_tables_are_those_that_no_table_outearns():
    kinds = Counter()
    for seed in range(60):
        P, starts, draw = plain_case(seed, endings=0.25)
        gamma, limit = Fraction(draw.choice(["0.9", "1", "1"])), draw.choice([2, 3, 5, 12])
        world, policies = world_of(P, starts, gamma, limit), list(exact.every_policy(P))
        values = [exact.values_within(P, [[action] for action in policy], gamma, limit) for policy in policies]
        earned = [sum(each[start] for start in starts) for each in values]
        best = [each == max(earned) for each in earned]
        judge, tables = Judge(world, float(gamma)), np.array([table_of(world, policy) for policy in policies])
        assert (judge.share_right(tables) == 1).tolist() == best
        for number in (earned.index(max(earned)), draw.randrange(len(policies))):
            verdict, gap = judge.verdict(tables[number]), gridrl.evaluate(world, policies[number]).gap
            assert verdict.optimal == best[number] == (not verdict.reason)
            assert verdict.optimal or gap > 0
            kinds[verdict.optimal, gap > 0] += 1
            if world.model.deterministic:
                route = judge.route(tables[number], start := draw.randrange(len(P)))
                is_best = values[number][start] == max(each[start] for each in values)
                assert route.optimal == (is_best and route.reached)
                assert not route.reached or route.length <= limit

        most, solution = exact.values_within(P, exact.legal(P), gamma, limit), gridrl.solve(world, horizon=limit)
        ahead, followed = exact.values_within(P, exact.legal(P), gamma, limit - 1), [0] * len(P)
        for actions in solution.policy_by_step[::-1]:
            followed = [exact.backup(row[action], followed, gamma) for row, action in zip(P, actions, strict=True)]
        for state, row in enumerate(P):
            assert_close(solution.values[state], most[state], 100)
            assert_close(float(followed[state]), most[state], 100)
            assert solution.optimal[state].tolist() == [exact.backup(each, ahead, gamma) == most[state] for each in row]
    assert min(kinds[True, False], kinds[True, True], kinds[False, True]) > 5


def test_gains_with_any_number_of_recurrent_classes():
    kinds = Counter()
    for seed in range(60):
        P, starts, draw = plain_case(seed, endings=seed % 2 * 0.15)
        world, policy = world_of(P, starts), [draw.randrange(2) for _ in P]
        best, gains, solution = exact.best_gains(P), exact.policy_gains(P, policy), gridrl.solve(world, average=True)
        assert exact.policy_gains(P, solution.policy) == best
        np.testing.assert_allclose(solution.gains, np.array(best, float), atol=1e-12)
        np.testing.assert_allclose(solution.q.max(axis=1), solution.values, atol=1e-8)  # the optimality equation
        most, ours = (sum(each[start] for start in starts) / Fraction(len(starts)) for each in (best, gains))
        scored, judge = gridrl.evaluate(world, policy), Judge(world, 0.5)
        assert_close(solution.gain, most, 10)
        assert_close(scored.gain, ours, 10)
        kinds["classes"] += len(exact.endless_classes(P, policy)[1]) > 1
        if all(math.isinf(exact.optimal_values(P, 1)[start]) for start in starts):
            assert_close(scored.gap, most - ours, 10)
            assert judge.verdict(table_of(world, policy)).optimal == (ours == most) == (scored.gap == 0)
            kinds[ours == most] += 1
    assert min(kinds["classes"], kinds[True], kinds[False]) > 5


def test_a_policy_of_chances_is_the_chain_that_mixes_its_actions():
    for seed in range(20):
        P, starts, draw = plain_case(seed, endings=seed % 2 * 0.15)
        gamma, limit = draw.choice([(Fraction(9, 10), None), (1, 6), (1, None)])
        shares = [[Fraction(draw.randint(0, 4), 4) for _ in P] for _ in range(3)]
        chances = np.array([[[share, 1 - share] for share in each] for each in shares], float)
        judge = Judge(world_of(P, starts, gamma, limit), 1.0)
        scores, gains = judge.scorer.score(chances), judge.scorer.gains(chances)
        for number, each in enumerate(shares):
            mixed = [
                [
                    [
                        (weight * p, *rest)
                        for weight, outcomes in ((share, one), (1 - share, other))
                        for p, *rest in outcomes
                        if weight
                    ]
                ]
                for share, (one, other) in zip(each, P, strict=True)
            ]
            only = [0] * len(P)
            values = (
                exact.values_within(mixed, [[0]] * len(P), gamma, limit)
                if limit
                else exact.policy_values(mixed, only, gamma)
            )
            assert_close(scores.returns[number], sum(values[start] for start in starts) / Fraction(len(starts)), 1e5)
            assert_close(
                gains[number],
                sum(exact.policy_gains(mixed, only)[start] for start in starts) / Fraction(len(starts)),
                10,
            )
            verdict = judge.verdict(chances[number], chances[number])
            assert verdict.optimal == (judge.share_right(chances, chances)[number] == 1)
            assert limit or judge.scorer.by_gain or verdict.optimal == (scores.gaps[number] == 0)
