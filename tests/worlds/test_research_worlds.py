"""The bandit, DeepSea, RiverSwim and Blackjack, and the Gaussian rewards that the bandit needs."""

import dataclasses
import itertools
from collections import Counter

import gymnasium as gym
import numpy as np
import pytest
from scipy import stats

import gridrl

ARMS = [0.5, -2.0, 3.0]


def test_noise_is_gaussian_and_independent_of_the_outcome_and_of_other_worlds():
    coin = gridrl.FiniteWorld.from_table([[[(0.5, 0, 0.0, False), (0.5, 0, 1000.0, False)]]], start=0)
    noisy = gridrl.FiniteWorld(dataclasses.replace(coin.model, reward_deviation=[[[1.0, 3.0]]]))
    envs = gridrl.VectorEnv([noisy, coin], 100_000)
    envs.reset(seed=0)
    rewards, exact = envs.step(np.zeros(100_000, int))[1].reshape(-1, 2).T
    assert set(exact) == {0, 1000}
    assert stats.kstest(rewards[rewards < 500], "norm").pvalue > 1e-3
    assert stats.kstest(rewards[rewards > 500], "norm", (1000, 3)).pvalue > 1e-3


def test_a_learner_meets_the_noise_and_the_planner_only_the_means(tmp_path):
    bandit = gridrl.Bandit(ARMS, deviation=2)
    last_reward = gridrl.QLearning(alpha=1, explore=gridrl.EpsilonGreedy(1))
    result = gridrl.train(bandit, last_reward, runs=4000, steps=100, seed=0)
    assert stats.kstest((result.q[:, 0] - ARMS).ravel(), "norm", (0, 2)).pvalue > 1e-3
    assert set(result.gap()) == {0, 2.5, 5}
    result.save(tmp_path / "bandit.npz")
    np.testing.assert_array_equal(gridrl.load(tmp_path / "bandit.npz").resume(steps=9).q, result.resume(steps=9).q)


def test_deep_sea_pays_only_for_going_right_all_the_way():
    sea = gridrl.DeepSea(5, seed=3)
    returns = []
    for actions in itertools.product(range(2), repeat=5):
        state, total, ends = 0, 0, []
        for action in actions:
            [(_, state, reward, ended)] = sea.P[state][action]
            total, ends = total + reward, [*ends, ended]
        assert ends == [False] * 4 + [True]
        returns.append(round(total, 9))
    assert Counter(returns) == {0: 1, -0.002: 5, -0.004: 10, -0.006: 10, -0.008: 5, 0.99: 1}
    best = [gridrl.solve(gridrl.DeepSea(12, seed)).policy[::13].tolist() for seed in (0, 0, 1)]
    assert best[0] == best[1] != best[2]
    assert set(best[0]) == {0, 1}


def test_river_swims_best_return_over_twenty_steps():
    staying = gridrl.evaluate(gridrl.RiverSwim(max_episode_steps=20), [0] * 6)
    assert staying.expected_return + staying.gap == pytest.approx(2.0386233, abs=1e-7)


def test_blackjacks_state_of_figure_5_3():
    world = gridrl.Blackjack()
    to_twenty = [int(world.place_of(state)[0] < 20) for state in range(704)]
    assert gridrl.evaluate(world, to_twenty).values[world.state_of((13, 2, 1))] == pytest.approx(-0.2772042, abs=1e-7)


class Dealt(Exception):
    """The cards given have run out."""


def every_deal(play, monkeypatch):
    """The exact chance of each thing that `play` returns, by giving Gymnasium every sequence of cards in turn."""
    chances, waiting, left = Counter(), [()], []

    def draw(random):
        if not left:
            raise Dealt
        return left.pop(0)

    monkeypatch.setattr("gymnasium.envs.toy_text.blackjack.draw_card", draw)
    while waiting:
        left[:] = cards = waiting.pop()
        try:
            chances[play()] += 4 ** cards.count(10) / 13 ** len(cards)
        except Dealt:
            waiting += [(*cards, card) for card in range(1, 11)]
    return dict(chances)


@pytest.mark.parametrize("rules", [{}, {"sab": False}, {"sab": False, "natural": True}], ids=str)
def test_blackjack_has_gymnasiums_exact_chances(rules, monkeypatch):
    world, theirs = gridrl.Blackjack(**rules), gym.make("Blackjack-v1", **rules).unwrapped
    assert (world.observation_space, world.action_space) == (theirs.observation_space, theirs.action_space)
    module = gym.envs.toy_text.blackjack
    hands = [[1, 10], [1, 4, 6], [10, 5, 6], [1, 1], [2, 2], [5, 6], [10, 7], [1, 6], [10, 10]]
    for hand, shown, action in itertools.product(hands, [1, 7, 10], range(2)):

        def play(hand=hand, shown=shown, action=action):
            theirs.player, theirs.dealer = list(hand), [shown, module.draw_card(None)]
            return theirs.step(action)[:3]

        seen = (module.sum_hand(hand), shown, module.usable_ace(hand), *["natural"] * module.is_natural(hand))
        ours = Counter()
        for chance, state, reward, ended in world.P[world.state_of(seen)][action]:
            ours[world.place_of(state)[:3], reward, ended] += chance
        assert dict(ours) == pytest.approx(every_deal(play, monkeypatch))


def test_blackjack_starts_as_gymnasiums_does(monkeypatch):
    world, theirs = gridrl.Blackjack(), gym.make("Blackjack-v1").unwrapped
    dealt = every_deal(lambda: (*theirs.reset()[0], *["natural"] * (sorted(theirs.player) == [1, 10])), monkeypatch)
    ours = {world.place_of(state): chance for state, chance in enumerate(world.model.start) if chance}
    assert ours == pytest.approx(dealt)


def test_blackjacks_environments_show_and_pay_what_gymnasiums_do():
    world = gridrl.Blackjack()
    best = gridrl.solve(world)

    def play(envs, rounds):
        seen, paid = envs.reset(seed=0)[0], []
        for _ in range(rounds):
            assert envs.observation_space.contains(seen)
            seen, reward, ended, _, _ = envs.step(best.policy[np.ravel_multi_index(seen, (32, 11, 2))])
            paid += reward[ended].tolist()
        return np.mean(paid), stats.sem(paid)

    for envs, rounds in (gym.make_vec("gridrl/Blackjack-v1", 500), 2000), (gym.make_vec("Blackjack-v1", 4), 1500):
        mean, error = play(envs, rounds)
        assert mean == pytest.approx(best.start_value, abs=4 * error)


def test_blackjacks_frames_are_gymnasiums(monkeypatch):
    monkeypatch.setenv("SDL_VIDEODRIVER", "dummy")
    ours, theirs = (gym.make(f"{who}Blackjack-v1", render_mode="rgb_array").unwrapped for who in ("gridrl/", ""))
    for seed in range(20):
        ours.reset(seed=seed)
        ours.state = ours.world.state_of(theirs.reset(seed=seed)[0])
        theirs.dealer_top_card_suit = "S"
        theirs.dealer_top_card_value_str = theirs.dealer_top_card_value_str.replace("J", "K").replace("Q", "K")
        np.testing.assert_array_equal(ours.render(), theirs.render())


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: gridrl.Bandit([]), "means must be"),
        (lambda: gridrl.Bandit([[1, 2]]), "means must be"),
        (lambda: gridrl.Bandit([1, np.nan]), "an arm's mean"),
        (lambda: gridrl.Bandit(2.5), "number of arms"),
        (lambda: gridrl.Bandit(deviation=-1), "deviation"),
        (lambda: gridrl.DeepSea(0), "size"),
        (lambda: gridrl.RiverSwim(1), "states"),
        (lambda: dataclasses.replace(gridrl.RiverSwim().model, reward_deviation=[1, 2]), "reward_deviation"),
    ],
)
def test_bad_arguments_are_named(make, message):
    with pytest.raises(gridrl.GridrlError, match=message):
        make()
