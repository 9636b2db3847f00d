"""Differential Q-learning, policy gradients, off-policy methods and posterior sampling."""

import numpy as np
import pytest
from scipy import special, stats

import gridrl
from gridrl import (
    ActorCritic,
    DifferentialQLearning,
    EpsilonGreedy,
    Follow,
    GridrlError,
    MonteCarlo,
    PosteriorSampling,
    Reinforce,
    Retrace,
    VisitCount,
)
from gridrl.agents.rules import RULES
from gridrl.cli.train.agent import AgentReader
from tests.agents import naive_research_rules as naive
from tests.engine.twins import assert_compiles_alike
from tests.naive_learning import follow, random_world

WORLD = random_world(3, illegal=0.3)
LEGAL = WORLD.model.legal
AT_RANDOM = LEGAL / LEGAL.sum(axis=1, keepdims=True)
TARGET = np.where(
    np.arange(5)[:, None] == 0, np.eye(3)[0], special.softmax(np.where(LEGAL, [0, 1, 2], -np.inf), axis=1)
)
BY_VISITS, OFTEN = VisitCount(0.6, 0.5, 3), EpsilonGreedy(0.6)


@pytest.mark.parametrize(("alpha", "num_envs"), [(0.3, 1), (BY_VISITS, 3)])
def test_differential_q_learning_against_the_textbook(alpha, num_envs):
    agent = DifferentialQLearning(alpha, explore=OFTEN, eta=0.4)
    learner = follow(naive.Differential, WORLD, agent, steps=120, num_envs=num_envs)
    assert learner.result.memory["rate"][0, 0] == pytest.approx(learner.rate, abs=1e-4)


@pytest.mark.parametrize(
    ("textbook", "agent", "values", "num_envs"),
    [
        (naive.ActorCritic, ActorCritic(0.4, beta=0.3), "critic", 1),
        (naive.ActorCritic, ActorCritic(BY_VISITS), "critic", 3),
        (naive.Reinforce, Reinforce(0.2, beta=0.3), "baseline", 1),
        (naive.Reinforce, Reinforce(BY_VISITS, baseline=False), "baseline", 3),
    ],
)
def test_policy_gradients_against_the_textbook(textbook, agent, values, num_envs):
    learner = follow(textbook, WORLD, agent, steps=120, num_envs=num_envs)
    np.testing.assert_allclose(learner.result.memory[values][0], learner.state_values, atol=1e-4)


@pytest.mark.parametrize(
    ("textbook", "agent", "num_envs"),
    [
        (naive.ImportanceSampling, MonteCarlo(target=TARGET, explore=OFTEN), 1),
        (naive.ImportanceSampling, MonteCarlo(target=TARGET, explore=Follow(AT_RANDOM), weighted=False), 3),
        (naive.ImportanceSampling, MonteCarlo(target="greedy", explore=OFTEN, first_visit=False), 1),
        (naive.Retrace, Retrace(0.3, target=TARGET, explore=gridrl.Softmax(2)), 1),
        (naive.Retrace, Retrace(BY_VISITS, target=TARGET, explore=OFTEN, traces="replacing"), 3),
        (naive.Retrace, Retrace(0.3, explore=OFTEN), 1),
    ],
)
def test_off_policy_rules_against_the_textbook(textbook, agent, num_envs):
    follow(textbook, WORLD, agent, steps=150, num_envs=num_envs)


def test_posterior_samplings_table_against_the_textbook():
    follow(naive.PosteriorSampling, WORLD, PosteriorSampling(horizon=4), steps=60)


@pytest.mark.parametrize(("prior", "noise", "episodes"), [(1, 1, 2), (0.3, 0, 10), (6, 0.1, 10)])
def test_drawn_values_rank_evenly_among_those_of_dense_dirichlet_draws(prior, noise, episodes):
    runs, others = 2000, 9
    agent = PosteriorSampling(prior=prior, noise=noise, horizon=4)
    result = gridrl.train(WORLD, agent, runs=runs, episodes=episodes, seed=0)
    entries, links = (result.learners.memory.arrays[f"rule.{name}"] for name in ("entries", "links"))
    outcomes = np.zeros((runs, 15, 6))
    np.add.at(outcomes, (np.arange(runs)[:, None], links["entry"], links["next_state"]), links["count"])
    outcomes[..., -1] = entries["tries"] - outcomes.sum(axis=-1)
    counted = np.broadcast_to(outcomes.reshape(runs, 5, 3, 6), (others, runs, 5, 3, 6))
    rewards, random = entries["total_reward"].reshape(runs, 5, 3), np.random.default_rng(0)
    theirs = naive.drawn_values(result.agent, LEGAL, counted, rewards, random)
    ours = result.memory["sample"][:, 0]
    assert (ours[:, ~LEGAL] == -np.inf).all()
    # With no noise, nearly all of a draw's chance may fall on one state, and values then tie to within rounding.
    ours, theirs = (each[..., LEGAL] + random.normal(0, 0.01, each[..., LEGAL].shape) for each in (ours, theirs))
    for ranks in (theirs < ours).sum(axis=0).T:
        assert stats.chisquare(np.bincount(ranks, minlength=others + 1)).pvalue > 1e-6


def test_posterior_sampling_acts_by_the_time_that_is_left():
    """Waiting pays 1, and cashing in pays 3 and ends the episode. With 4 steps no table earns more than 4."""
    world = gridrl.FiniteWorld.from_function(
        1, 2, lambda state, cash: [(1.0, 0, 3 if cash else 1, bool(cash))], 0, max_episode_steps=4
    )
    result = gridrl.train(world, PosteriorSampling(gamma=1), runs=4, episodes=500, seed=0)
    assert result.curve("return").mean[-100:].mean() > 5.9


AGENTS = {
    "differential": (DifferentialQLearning(), "eta", [0.1, 0.5]),
    "actor-critic": (ActorCritic(0.1), "beta", [0.1, 0.5]),
    "reinforce": (Reinforce(0.05), "baseline", [True, False]),
    "monte-carlo": (MonteCarlo(target=TARGET, explore=OFTEN), "target", [TARGET, AT_RANDOM]),
    "retrace": (Retrace(target=TARGET, explore=OFTEN), "lam", [0.9, 0.5]),
    "posterior": (PosteriorSampling(), "horizon", [6, 3]),
}


@pytest.mark.parametrize("name", AGENTS)
def test_compiled_resumed_and_swept_runs_are_the_same_runs(name, tmp_path):
    (agent, setting, values), work = AGENTS[name], {"runs": 5, "seed": 1, "threads": 1}
    whole = assert_compiles_alike(WORLD, agent, steps=90, **work)

    gridrl.train(WORLD, agent, steps=41, **work).save(tmp_path / "half.npz")
    resumed = gridrl.load(tmp_path / "half.npz").resume(steps=49, threads=1)
    assert resumed.agent == whole.agent
    np.testing.assert_array_equal(resumed.q, whole.q)
    np.testing.assert_equal(dict(resumed.memory), dict(whole.memory))

    other = gridrl.train(WORLD, agent.replace(**{setting: values[1]}), steps=90, **work)
    assert not np.array_equal(other.q, whole.q)
    for swept, alone in zip(
        gridrl.sweep(WORLD, agent, {setting: values}, steps=90, **work).values(), (whole, other), strict=True
    ):
        np.testing.assert_array_equal(swept.by_run("gap"), alone.by_run("gap"))


@pytest.mark.parametrize("agent", [MonteCarlo(), MonteCarlo(weighted=False), Retrace(VisitCount(0.8))])
def test_off_policy_rules_learn_the_targets_values(agent):
    behaviour = (TARGET + AT_RANDOM) / 2  # near enough for ordinary importance sampling, whose tails are long
    agent = agent.replace(target=TARGET, explore=Follow(behaviour))
    result = gridrl.train(WORLD, agent, runs=5, steps=2_000_000, seed=0, threads=1)
    learned = (np.where(LEGAL, result.q, 0) * TARGET).sum(axis=2)
    exact, uncorrected = (gridrl.evaluate(WORLD, policy).values for policy in (TARGET, behaviour))
    assert abs(learned - exact).max() < 0.1 < abs(uncorrected - exact).max() / 5


@pytest.mark.parametrize("rule", [ActorCritic, Reinforce, Retrace, PosteriorSampling])
def test_the_defaults_close_most_of_the_gap_to_the_optimum(rule):
    steps = 20_000 if rule is PosteriorSampling else 1_000_000
    result = gridrl.train(WORLD, rule(), runs=5, steps=steps, seed=0, threads=1)
    at_random, best = (gridrl.evaluate(WORLD, each).expected_return for each in (AT_RANDOM, gridrl.solve(WORLD).policy))
    assert (result.expected_return() > best - (best - at_random) / 10).all()


def test_differential_q_learnings_defaults_swim_up_the_river():
    result = gridrl.train(gridrl.RiverSwim(), DifferentialQLearning(), steps=1_000_000, seed=0)
    assert result.optimal
    assert result.memory["rate"][0, 0] == pytest.approx(0.25717, abs=0.01)


def test_differential_q_learning_takes_an_end_as_a_step_to_the_next_start():
    """One step for 2 earns more a step than two steps for 3, which earn more an episode."""
    moves = {(0, 0): [(1.0, 0, 2, True)], (0, 1): [(1.0, 1, 0, False)], (1, 0): [(1.0, 1, 3, True)]}
    world = gridrl.FiniteWorld.from_function(2, 2, lambda *move: moves.get(move), 0)
    result = gridrl.train(world, DifferentialQLearning(0.1, explore=OFTEN), steps=3000, seed=0, debug=True)
    assert result.q[0, 0].argmax() == 0
    assert result.memory["rate"][0, 0] == pytest.approx(2, abs=0.01)


def test_a_policy_over_what_is_seen_serves_hidden_states_too():
    world = gridrl.Blackjack()
    to_twenty = [int(world.place_of(state)[0] < 20) for state in range(704)]
    agent = MonteCarlo(target=to_twenty, explore=Follow(np.full((704, 2), 0.5)))
    assert gridrl.train(world, agent, steps=5, debug=True).agent.target.array.tolist() == to_twenty * 2


@pytest.mark.parametrize("rule", [MonteCarlo, Retrace])
@pytest.mark.parametrize(
    ("target", "explore"),
    [
        (AT_RANDOM, Follow(TARGET)),
        ("greedy", Follow(TARGET)),
        (TARGET, EpsilonGreedy(0)),
        (TARGET, gridrl.Softmax(gridrl.Linear(1, 0, steps=10))),
        (TARGET, gridrl.UCB()),
        ("greedy", gridrl.LeastTried()),
    ],
)
def test_a_target_that_the_explorer_does_not_cover_is_refused(rule, target, explore):
    with pytest.raises(GridrlError, match="doesn't cover the target"):
        gridrl.train(WORLD, rule(target=target, explore=explore), steps=1)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: Retrace(target=np.full((5, 3), 1 / 3)), "where it is illegal"),
        (lambda: Retrace(target=[0, 0]), "doesn't fit"),
        (lambda: Retrace(target="best"), "'greedy' or a policy"),
        (lambda: Retrace(target=None), "needs a target"),
        (lambda: DifferentialQLearning(gamma=0.9), "takes no gamma"),
        (lambda: DifferentialQLearning(eta=0), "above 0"),
        (lambda: ActorCritic(explore=OFTEN), "takes no explorer"),
        (lambda: PosteriorSampling(explore=OFTEN), "takes no explorer"),
        (lambda: PosteriorSampling(prior=0), "prior must be"),
    ],
)
def test_settings_that_make_no_sense_are_refused(make, message):
    with pytest.raises(GridrlError, match=message):
        gridrl.train(WORLD, make(), steps=1)


@pytest.mark.parametrize("name", AGENTS)
def test_any_rule_can_take_the_place_of_another(name):
    for rule in RULES:
        assert type(AGENTS[name][0].with_rule(rule)) is rule
        assert type(rule().with_rule(type(AGENTS[name][0]))) is type(AGENTS[name][0])


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"rule": "differential-q", "eta": "0.5"}, DifferentialQLearning(eta=0.5)),
        ({"rule": "actor-critic", "beta": "0.2"}, ActorCritic(beta=0.2)),
        ({"rule": "reinforce", "baseline": "no", "alpha": "0.1"}, Reinforce(0.1, baseline=False)),
        ({"rule": "posterior-sampling", "horizon": "5", "noise": "2"}, PosteriorSampling(horizon=5, noise=2)),
        (
            {"rule": "monte-carlo", "target": "random", "weighted": "no", "epsilon": "0.6"},
            MonteCarlo(target=AT_RANDOM, weighted=False, explore=OFTEN),
        ),
    ],
)
def test_the_command_line_reads_each_rules_settings(options, expected):
    assert AgentReader(WORLD, 100, None).read(options, [])[0] == expected


@gridrl.explorer(memory={"rate": gridrl.Memory(), "seen": gridrl.Memory()})
def WatchesTheRate(q, state, settings, memory, random):
    memory.seen[0] = memory.rate[0]
    return q.best_action(state, random)


def test_a_users_explorer_can_share_the_rate_but_has_no_chances_to_weight_by():
    result = gridrl.train(WORLD, DifferentialQLearning(explore=WatchesTheRate()), steps=20, seed=0, debug=True)
    assert result.memory["seen"] == result.snapshots(steps=[19], memory="rate")[:, 0] != 0
    with pytest.raises(GridrlError, match="needs the chance of each action"):
        gridrl.train(WORLD, Retrace(explore=WatchesTheRate()), steps=1)
