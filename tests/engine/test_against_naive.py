"""Every built-in rule and explorer, step by step beside the textbook. `test_compiled.py` ties machine code to this."""

import gymnasium as gym
import numpy as np
import pytest

import gridrl
from gridrl import (
    DoubleQLearning,
    DynaQ,
    EpsilonGreedy,
    ExpectedSarsa,
    Exponential,
    Linear,
    MonteCarlo,
    PrioritisedSweeping,
    QLearning,
    RandomValues,
    Sarsa,
    VisitCount,
)
from tests import naive_rules as naive
from tests.naive_learning import follow, random_world

WORLD, GAPPED = random_world(), random_world(1, illegal=0.3)
RESTLESS = EpsilonGreedy(0.4)
RULES = [
    (naive.QLearning, QLearning(0.3)),
    (naive.Sarsa, Sarsa(0.3)),
    (naive.Sarsa, Sarsa(0.3, n=3)),
    (naive.Sarsa, Sarsa(0.3, n=9)),  # longer than any episode
    (naive.ExpectedSarsa, ExpectedSarsa(0.3)),
    (naive.ExpectedSarsa, ExpectedSarsa(0.3, n=2)),
    (naive.DoubleQLearning, DoubleQLearning(0.3)),
    (naive.SarsaLambda, Sarsa(0.3, lam=0.7)),
    (naive.SarsaLambda, Sarsa(0.1, lam=1, traces="accumulating")),
    (naive.QLambda, QLearning(0.3, lam=0.9)),
    (naive.QLambda, QLearning(0.3, lam=0.01, traces="accumulating")),  # its traces fade within an episode
    (naive.MonteCarlo, MonteCarlo()),
    (naive.MonteCarlo, MonteCarlo(0.2, first_visit=False)),
    (naive.DynaQ, DynaQ(0.3, planning=2)),
    (naive.DynaQ, DynaQ(0.3, planning=1, bonus=0.05)),
    (naive.PrioritisedSweeping, PrioritisedSweeping(planning=2, threshold=0.01)),
]
EXPLORERS = [
    gridrl.Softmax(Linear(3, 0.3, steps=60)),
    gridrl.UCB(Exponential(3, 1, episodes=9)),
    gridrl.Noise(0.7),
    gridrl.LeastTried(),
    gridrl.Follow(GAPPED.model.legal / GAPPED.model.legal.sum(axis=1, keepdims=True)),
    gridrl.Follow([0, 1, 2, 0, 1]),
]


def name(value):
    own = value.settings().values() if isinstance(value, gridrl.Agent) else ()
    return "-".join([getattr(value, "__name__", type(value).__name__), *map(str, own)])


@pytest.mark.parametrize(("textbook", "agent"), RULES, ids=name)
def test_each_rule(textbook, agent):
    learner = follow(textbook, GAPPED, agent.replace(explore=RESTLESS), steps=120, curve_points=8)
    assert learner.totals["episodes"] > 120 / 6  # so some ended before the time limit
    assert len(np.unique(learner.q)) > 8


@pytest.mark.parametrize(("textbook", "agent"), RULES, ids=name)
def test_each_rule_with_a_shared_table_and_falling_step_sizes(textbook, agent):
    alpha = {} if isinstance(agent, PrioritisedSweeping) else {"alpha": VisitCount(0.7, 0.6, patience=3)}
    explore = EpsilonGreedy(Linear(0.9, 0.2, steps=70))
    agent = agent.replace(explore=explore, initial=RandomValues(), **alpha)
    follow(textbook, WORLD, agent, num_envs=3, steps=100, curve_points=4)


@pytest.mark.parametrize("explore", EXPLORERS, ids=name)
@pytest.mark.parametrize(("textbook", "agent"), [RULES[4], RULES[6]], ids=name)
def test_each_explorer_and_its_mean(textbook, agent, explore):
    follow(textbook, GAPPED, agent.replace(explore=explore), steps=80)


@pytest.mark.parametrize(
    ("alpha", "epsilon", "num_envs"),
    [
        (Linear(0.9, 0.1, steps=70), Exponential(1.0, 0.05, episodes=10), 1),
        (Exponential(0.9, 0.1, episodes=15), Linear(0.1, 0.8, steps=90), 1),
        (Linear(0.2, 0.9, episodes=15), Exponential(1.0, 0.05, episodes=10), 4),
        (1e-4, 0.3, 1),
    ],
)
def test_schedules(alpha, epsilon, num_envs):
    follow(
        naive.ExpectedSarsa, WORLD, ExpectedSarsa(alpha, explore=EpsilonGreedy(epsilon)), num_envs=num_envs, steps=120
    )


@pytest.mark.parametrize(("num_envs", "episodes"), [(1, 21), (5, 21), (70, 50)])
@pytest.mark.parametrize(("textbook", "agent"), RULES[:2], ids=name)
def test_an_episode_budget_stops_on_its_last_step(textbook, agent, num_envs, episodes):
    learner = follow(textbook, random_world(limit=2), agent, num_envs=num_envs, episodes=episodes, curve_points=4)
    assert learner.finished[-1] == learner.totals
    assert learner.totals["episodes"] == episodes


@pytest.mark.parametrize(("budget", "unit"), [((1000, 4), "episodes"), ((30, 1000), "steps")])
def test_of_two_budgets_the_first_to_run_out_holds(budget, unit):
    steps, episodes = budget
    assert follow(naive.QLearning, WORLD, QLearning(), steps=steps, episodes=episodes).totals[unit] == min(budget)


def test_actions_outcomes_and_starts_come_up_as_often_as_they_should():
    learner = follow(naive.DoubleQLearning, random_world(limit=2), DoubleQLearning(explore=RESTLESS), steps=600)
    first_table = sum(count for (estimate, _), count in learner.draws.items() if estimate == 0)
    assert first_table == pytest.approx(300, abs=5 * 12.3)


@pytest.mark.parametrize("n", [8, 9])
def test_long_returns_in_longer_episodes(n):
    learner = follow(
        naive.Sarsa, gridrl.CliffWalking(max_episode_steps=25), Sarsa(0.3, 0.9, RESTLESS, RandomValues(), n=n), steps=60
    )
    assert learner.totals["length"] == 50


def test_more_actions_than_are_unrolled():
    world = random_world(2, 3, 11, illegal=0.3)
    follow(naive.ExpectedSarsa, world, ExpectedSarsa(0.5, explore=RESTLESS), steps=80)


@pytest.mark.parametrize(("planning", "threshold"), [(0, 0.01), (1, 0.001), (6, 0.2)])
def test_sweeping_takes_the_largest_change_first(planning, threshold):
    agent = PrioritisedSweeping(
        explore=EpsilonGreedy(1), initial=RandomValues(), planning=planning, threshold=threshold
    )
    follow(naive.PrioritisedSweeping, random_world(3, 14, 2, limit=20), agent, steps=150)


def test_sweeping_misses_nothing_when_moves_repeat_for_a_while_and_then_differ():
    def outcomes(state, action):
        usual = (0.85, (state + action) % 4, 0.1 * state - action, state + action == 4)
        return [usual, (0.05, usual[1], 2.0, usual[3]), (0.05, 0, 0.3, False), (0.05, 0, usual[2], True)]

    agent = PrioritisedSweeping(explore=EpsilonGreedy(1), initial=RandomValues(), planning=2, threshold=0.01)
    follow(naive.PrioritisedSweeping, gridrl.FiniteWorld.from_function(4, 2, outcomes, 0, gamma=0.9), agent, steps=150)


@pytest.mark.parametrize(("textbook", "agent"), [RULES[n] for n in (0, 2, 4, 6, 7, 9, 11)], ids=name)
def test_tiles(textbook, agent):
    agent = agent.replace(alpha=VisitCount(0.6, 0.5), explore=RESTLESS, initial=RandomValues())
    follow(textbook, gridrl.MountainCar(max_episode_steps=20), agent, discretiser=gridrl.TileCoder(3, 9), steps=45)


@pytest.mark.parametrize(("textbook", "agent"), [RULES[n] for n in (0, 2, 9, 11)], ids=name)
@pytest.mark.parametrize("num_envs", [1, 3])
def test_environments_that_python_steps(textbook, agent, num_envs):
    def make():
        return gym.wrappers.TransformReward(gym.make("FrozenLake-v1", max_episode_steps=5), lambda reward: reward + 0.3)

    envs = gym.vector.SyncVectorEnv([make] * num_envs, autoreset_mode=gym.vector.AutoresetMode.SAME_STEP)
    follow(textbook, envs, agent.replace(explore=RESTLESS, initial=RandomValues()), steps=62)


@pytest.mark.parametrize("num_envs", [1, 3])
def test_a_rule_is_told_the_chance_that_its_action_had(num_envs):
    @gridrl.rule
    def Weighted(q, step, settings, memory):
        future = 0.0 if step.terminated else q[step.next_state, step.next_action]
        error = step.reward + settings.gamma * future - q[step.state, step.action]
        q[step.state, step.action] += settings.alpha * step.probability * error

    class Textbook(naive.Textbook):
        def learn(self, step, env):
            error = self.target(step, self.q[step.next_state, step.next_action]) - self.q[step.state, step.action]
            alpha = self.alpha(self.visits[step.state, 0, step.action] - 1)
            self.q[step.state, step.action] += alpha * step.odds[step.action] * error

    follow(Textbook, GAPPED, Weighted(VisitCount(), explore=gridrl.Softmax(0.5)), num_envs=num_envs, steps=80)


@pytest.mark.parametrize(("textbook", "agent"), [(naive.QLearning, Sarsa()), (naive.SarsaLambda, QLearning(lam=0.9))])
def test_the_textbook_notices_another_rule(textbook, agent):
    with pytest.raises(AssertionError, match="the textbook has"):
        follow(textbook, WORLD, agent.replace(explore=RESTLESS), steps=60)


def test_the_textbook_notices_another_epsilon():
    class Calmer(naive.QLearning):
        def now(self, setting):
            return 0.1 if setting == 0.4 else setting

    with pytest.raises(AssertionError, match="more than expected"):
        follow(Calmer, WORLD, QLearning(explore=RESTLESS), steps=200)
