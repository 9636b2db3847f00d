"""What the planning methods, prediction, warm starts and changed worlds converge to."""

from collections import Counter

import numpy as np
import pytest

import gridrl
from gridrl import DynaQ, EpsilonGreedy, ExpectedSarsa, Follow, PrioritisedSweeping, QLearning, Sarsa
from gridrl.agents.rules.counting import ENDED
from gridrl.training.counted_models import Counted
from tests.naive_learning import random_world, record

FLOOR = gridrl.Warehouse()
MAZE = gridrl.parse_map(".......#G\n..#....#.\nS.#....#.\n..#......\n.....#...\n.........")


def test_sweeping_gives_the_exact_values_of_the_model_that_it_sampled():
    agent = PrioritisedSweeping(gamma=0.9, explore=EpsilonGreedy(1), threshold=0, planning=50)
    result, acting = gridrl.train(FLOOR, agent, steps=100_000, seed=0), FLOOR.model.start > 0
    np.testing.assert_allclose(result.q[0, acting], gridrl.solve(FLOOR, 0.9).q[acting], rtol=1e-6)
    assert result.updates > result.steps[0]


@pytest.mark.parametrize("batch", [0, 25])
def test_sweeping_solves_the_model_that_it_counted(batch):
    agent = PrioritisedSweeping(gamma=0.5, explore=EpsilonGreedy(1), planning=20, threshold=0, batch=batch)
    result, _, steps = record(random_world(states=4, actions=2), agent, steps=100)  # the third batch's step
    q = result.q[0]
    for move in np.ndindex(q.shape):
        samples = [step for step in steps if (step.state, step.action) == move]
        targets = [each.reward + 0.5 * q[each.next_state].max() * (not each.terminated) for each in samples]
        assert q[move] == pytest.approx(np.mean(targets or 0), abs=0.01)


def test_sweeping_keeps_no_link_for_a_move_with_one_outcome(interpreted):
    result = gridrl.train(gridrl.Warehouse(moves=8), PrioritisedSweeping(), steps=300, seed=0)
    assert result.learners.memory.arrays["rule.linked"] == 0


def test_a_sweepers_lists_hold_every_outcome_that_it_saw():
    anywhere = [(0.25, state, 1.0, state == 3) for state in range(4)]
    world = gridrl.FiniteWorld.from_table([[anywhere, [(1.0, 0, 0.1, False)]]] * 4, start=0)
    result, _, steps = record(world, PrioritisedSweeping(explore=EpsilonGreedy(1), planning=0), steps=100)
    entries, links, linked = (
        result.learners.memory.arrays[f"rule.{name}"][0] for name in ("entries", "links", "linked")
    )
    links = links[1 : linked[0] + 1]
    assert ENDED in links["next_state"]
    counted = Counted.of(entries, links).links[["entry", "next_state", "count"]].tolist()
    seen = Counter((2 * step.state + step.action, step.next_state) for step in steps if not step.terminated)
    assert sorted(counted) == sorted((*move, times) for move, times in seen.items())


def test_prediction_finds_the_values_of_the_policy_followed():
    world, policy = gridrl.Warehouse(gridrl.parse_map("..G")), np.tile([0.1, 0.6, 0.1, 0.2], (3, 1))
    result = gridrl.train(world, ExpectedSarsa(1, 1, Follow(policy)), steps=1000, seed=0, debug=True)
    np.testing.assert_allclose((result.q[0] * policy).sum(axis=1), gridrl.evaluate(world, policy).values, atol=0.1)


def test_a_warm_start_begins_from_the_table_given():
    solved = gridrl.train(FLOOR, seed=0)
    for initial in (solved, solved.q, solved.q[0]):
        warm = gridrl.train(FLOOR, QLearning(1, 1, EpsilonGreedy(0), initial), runs=2, steps=1, seed=1)
        assert warm.optimal
    assert not gridrl.train(FLOOR, QLearning(1, 1, EpsilonGreedy(0)), steps=1, seed=1).optimal


@pytest.mark.parametrize("agent", [None, PrioritisedSweeping(initial=100)])
def test_training_carries_on_round_a_blocked_aisle(agent):
    before = gridrl.train(FLOOR, agent, seed=0)
    blocked = gridrl.Warehouse(FLOOR.layout.block([(2, 7)]))
    after = before.resume(world=blocked)
    assert (before.route((5, 7)).length, after.route((5, 7)).length) == (7, 15)
    assert after.optimal
    assert after.steps[0] > before.steps[0]


def test_dyna_forgets_what_a_move_did_before_the_world_changed(interpreted):
    before = gridrl.train(gridrl.Warehouse(gridrl.parse_map("S.G\n...")), DynaQ(1, 1, initial=100), seed=0)
    after = before.resume(world=gridrl.Warehouse(gridrl.parse_map("S#G\n...")))
    assert (before.route().length, after.route().length, after.optimal) == (2, 4, True)


def test_dyna_replays_the_moves_that_it_has_seen_evenly():
    world = gridrl.FiniteWorld.from_function(1, 4, lambda *_: (0, 1, True), 0)
    result = gridrl.train(world, DynaQ(0.001, 0, gridrl.LeastTried(), planning=40), steps=104, seed=0, debug=True)
    updates = np.log1p(-result.q[0, 0].astype(float)) / np.log(0.999)
    assert updates.sum() == pytest.approx(result.updates, abs=1)
    # The first three steps had only one, two and three moves to replay.
    early = 40 * np.array([1 + 1 / 2 + 1 / 3, 1 / 2 + 1 / 3, 1 / 3, 0])
    assert updates - early == pytest.approx([26 + 1010] * 4, abs=5 * 28)


@pytest.mark.parametrize("agent", [DynaQ(), Sarsa(n=2), ExpectedSarsa(), PrioritisedSweeping()])
def test_an_end_with_no_legal_action_is_worth_nothing(agent):
    world = gridrl.FiniteWorld.from_function(2, 2, lambda state, action: None if state else (1, 3, True), 0)
    result = gridrl.train(world, agent.replace(alpha=1, explore=gridrl.LeastTried()), steps=6, debug=True)
    assert result.q[0, 0].tolist() == [3, 3]


def test_episodes_with_no_time_limit_are_played_to_their_end():
    def step(place, action):
        return max(place + (1 if action < 2 else -1), 0) % 50, -1, place == 49 and action < 2

    world = gridrl.FiniteWorld.from_function(50, 4, step, 0)
    result = gridrl.train(world, QLearning(1, 1, EpsilonGreedy(1)), runs=300, episodes=1, seed=0, threads=1)
    assert result.steps.mean() == pytest.approx(50 * 51, rel=0.2)  # of a fair walk, whose deviation is 4/5 of that
    assert not result.cut_episodes.any()


def test_returns_are_summed_in_float64():
    world = gridrl.FiniteWorld.from_function(1, 4, lambda *_: (0, -0.1, False), 0, max_episode_steps=10**6)
    result = gridrl.train(world, QLearning(1, 0.5), episodes=1, seed=0)
    assert result.curve().values[0, 0] == pytest.approx(-100_000, abs=1e-4)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: Sarsa(n=2, lam=0.5), "give one"),
        (lambda: Sarsa(traces="dutch"), "traces must be"),
        (lambda: PrioritisedSweeping(0.5), "takes no alpha"),
        (lambda: gridrl.train(gridrl.MountainCar(), DynaQ(), discretiser=gridrl.TileCoder()), "tiles don't give"),
        (lambda: gridrl.train(FLOOR, Sarsa(explore=Follow([0, 1]))), "121"),
        (lambda: gridrl.train(FLOOR, QLearning(initial=np.zeros((5, 4)))), r"\(5, 4\)"),
        (lambda: gridrl.train(FLOOR, QLearning(initial=np.full((121, 4), np.nan))), "NaN"),
        (
            lambda: gridrl.train(FLOOR, QLearning(), steps=1).resume(world=gridrl.Warehouse(MAZE)),
            "same states and actions",
        ),
        (lambda: gridrl.train(FLOOR, Sarsa(lam=0.5), device="cuda"), "does not run on CUDA"),
    ],
)
def test_what_makes_no_sense_is_refused(call, message):
    with pytest.raises(gridrl.GridrlError, match=message):
        call()
