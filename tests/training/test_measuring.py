"""Reward and regret, memory and users' own measures, and scoring the policy that an agent stands for."""

import numpy as np
import pytest

import gridrl

RIVER, EPISODIC_RIVER = gridrl.RiverSwim(), gridrl.RiverSwim(max_episode_steps=20)
LEFT = gridrl.QLearning(gamma=0.9, explore=gridrl.Follow([0] * 6))
BEST_GAIN, BEST_IN_20 = 0.25717, 2.0386233
# Sutton and Barto's example 13.1, but for the agent's knowing where it is. The second state's actions are swapped.
CORRIDOR = gridrl.FiniteWorld.from_function(
    3, [-1, 1], lambda at, way: (min(max(at + way * (-1 if at == 1 else 1), 0), 2), -1, at + way == 3), 0
)


@gridrl.rule(eta=0.1, memory={"rate": gridrl.Memory(), "seen": gridrl.Memory("states", dtype=int)})
def Differential(q, step, settings, memory):
    error = step.reward - memory.rate[0] + q.best(step.next_state) - q[step.state, step.action]
    q[step.state, step.action] += settings.alpha * error
    memory.rate[0] += settings.eta * settings.alpha * error
    memory.seen[step.state] += 1


@gridrl.rule(policy="explorer")
def Unchanging(q, step, settings, memory):
    pass


def steps_seen(q, memory):
    return memory["seen"].sum()


def going_right(chance, states=3):
    return Unchanging(gamma=1, explore=gridrl.Softmax(1), initial=np.log([[1 - chance, chance]] * states))


@pytest.fixture
def no_rerun(monkeypatch):
    monkeypatch.setattr("gridrl.training.results.rerun.Rerun._stops", None)


def test_a_world_that_never_ends_has_reward_and_regret_against_its_gain(no_rerun, tmp_path):
    result = gridrl.train(RIVER, LEFT, runs=2, steps=700, seed=0).resume(steps=300)
    result.save(tmp_path / "river.npz")
    swept = gridrl.sweep(RIVER, LEFT, runs=2, steps=1000, block_runs=1)
    for each in (result, gridrl.load(tmp_path / "river.npz"), swept.best):
        np.testing.assert_allclose(each.curve("reward").values, 0.005)
        regret = each.curve("regret")
        np.testing.assert_allclose(regret.mean, regret.x * (BEST_GAIN - 0.005), rtol=1e-4)
        assert (regret.x[-1], each.estimate("regret").mean) == (1000, regret.mean[-1])
    assert swept.optimum == pytest.approx(BEST_GAIN, abs=1e-5)
    assert swept.best.greedy == pytest.approx([0.005] * 2)
    assert "greedy gain" in swept.summary()
    assert "inf" not in swept.summary()


@pytest.mark.parametrize("budget", [{"episodes": 50}, {"steps": 1000}], ids=str)
@pytest.mark.parametrize("by", ["episodes", "steps"])
def test_regret_where_there_are_episodes_is_against_the_best_return(budget, by, no_rerun):
    result = gridrl.train(EPISODIC_RIVER, LEFT, seed=0, **budget)
    regret = result.curve("regret", by)
    assert regret.mean[-1] == pytest.approx(50 * (BEST_IN_20 - 0.1))
    np.testing.assert_allclose(regret.mean, regret.x / regret.x[-1] * regret.mean[-1], atol=BEST_IN_20)
    np.testing.assert_allclose(result.curve("reward", by).mean, 0.005)


def test_each_run_regrets_its_own_world():
    bandits = [gridrl.Bandit(means, deviation=0) for means in ([1, 3], [2, 0])]
    result = gridrl.sweep(bandits, LEFT.replace(explore=gridrl.Follow([0])), runs=4, steps=10).best
    assert result.by_run("regret").tolist() == [20, 0, 20, 0]


def test_an_episode_that_circles_is_not_free_of_regret():
    up = gridrl.train(gridrl.CliffWalking(), gridrl.QLearning(explore=gridrl.Follow([0] * 48)), steps=500)
    assert up.by_run("regret").tolist() == [500 - 12]  # it could yet end at -1, and the best is -13


def test_regret_is_refused_where_it_has_no_meaning():
    with pytest.raises(gridrl.GridrlError, match="exploring starts"):
        gridrl.train(EPISODIC_RIVER, LEFT.replace(exploring_starts=True), steps=10).curve("regret")
    with pytest.raises(gridrl.GridrlError, match="changed world"):
        gridrl.train(EPISODIC_RIVER, LEFT, steps=10).resume(world=RIVER, steps=10).curve("regret")


def test_memory_its_snapshots_and_functions_of_it_agree_with_stopping_there():
    agent = Differential(gamma=1, explore=gridrl.EpsilonGreedy(1))
    result, halfway = (gridrl.train(RIVER, agent, runs=3, steps=steps, seed=0) for steps in (512, 256))
    assert {name: array.shape for name, array in result.memory.items()} == {"rate": (3, 1), "seen": (3, 6)}
    np.testing.assert_array_equal(result.memory["seen"], result.visits.sum(axis=2))
    seen = result.snapshots(steps=[256, 0], memory="seen")
    np.testing.assert_array_equal(seen, np.stack([halfway.memory["seen"], np.zeros((3, 6))], axis=1))

    def spoiling(q, memory):
        rate, memory["rate"][0], q[:] = memory["rate"][0], 99, 99
        return rate

    for of in (spoiling, "memory.rate"):
        curve = result.curve(of)
        np.testing.assert_array_equal(curve.values[:, curve.x == 256], halfway.memory["rate"])
        np.testing.assert_array_equal(result.by_run(of), result.memory["rate"][:, 0])
    assert result.curve(steps_seen).to_frame()["steps_seen"].tolist() == curve.x.tolist()
    assert result.to_frame({"n": steps_seen})["n"].tolist() == [512] * 3
    assert result.plot(of=steps_seen).axes[0].get_ylabel() == "steps_seen"
    for of, message in (
        ("memory.seen", r"shape \(6,\)"),
        ("memory.gain", "it has rate, seen"),
        (lambda q, m: None, "one"),
    ):
        with pytest.raises(gridrl.GridrlError, match=message):
            result.curve(of)


@pytest.mark.parametrize("keep_tables", [False, True])
def test_a_sweep_has_memory_and_takes_functions(keep_tables, tmp_path):
    agent, shared = Differential(gamma=1, explore=gridrl.EpsilonGreedy(1)), {"runs": 3, "steps": 300, "seed": 0}
    for _ in ("trained", "read from the checkpoint"):
        result = gridrl.sweep(
            RIVER, agent, {"eta": [0.1, 1]}, keep_tables=keep_tables, block_runs=2, checkpoint=tmp_path, **shared
        )
    alone = gridrl.train(RIVER, agent.replace(eta=1), **shared)
    np.testing.assert_equal(result["eta=1"].memory, alone.memory)
    assert result.to_frame(of="memory.rate")["memory.rate"][3:].tolist() == alone.memory["rate"][:, 0].tolist()
    assert result.to_frame("settings", of=steps_seen)["steps_seen"].tolist() == [300, 300]
    assert result.plot_sensitivity("eta", of=steps_seen).axes[0].get_ylabel() == "steps_seen"


def test_differential_values_are_held_to_the_gain_and_the_bias():
    bias = gridrl.solve(RIVER, average=True).q
    result = gridrl.train(RIVER, Differential(1e-9, 1, initial=bias + 7), steps=10, seed=0)
    assert result.optimal
    assert result.gain() == pytest.approx([BEST_GAIN], abs=1e-5)
    assert result.by_run("error") == pytest.approx([0], abs=1e-5)


def test_an_agent_that_stands_for_its_explorer_is_scored_by_it_everywhere():
    chance = 2 - 2**0.5
    exact = -2 * (2 - chance) / (chance * (1 - chance))  # -11.657, where the greedy policy never ends
    result = gridrl.train(CORRIDOR, going_right(chance), runs=2, steps=100, seed=0)
    assert result.expected_return() == pytest.approx([exact] * 2, rel=1e-4)
    assert result.curve("gap").values == pytest.approx(-3 - exact, rel=1e-4)
    assert result.curve("optimal").values == pytest.approx((chance + 1) / 3, rel=1e-4)
    assert not result.loops().any()
    assert "may take an action that is not optimal" in result.reason

    returns = result.evaluate(4000)
    assert returns.mean() == pytest.approx(exact, abs=4 * returns.std() / 4000**0.5)
    policy = result.policy()
    assert policy(np.zeros(10_000, int)).mean() == pytest.approx(chance, abs=0.02)
    assert {policy(1) for _ in range(50)} == {0, 1}
    assert gridrl.evaluate(CORRIDOR, policy).start_value == pytest.approx(exact, rel=1e-4)
    np.testing.assert_array_equal(*(result.policy(seed=4)(np.zeros(50, int)) for _ in range(2)))

    learned = chance * np.log(chance) + (1 - chance) * np.log(1 - chance)
    errors = learned - gridrl.evaluate(CORRIDOR, policy).values
    assert result.by_run("error") == pytest.approx(np.sqrt(np.mean(errors**2)), rel=1e-4)


def test_a_sweeps_winner_is_the_best_policy_that_is_stood_for():
    result = gridrl.sweep(CORRIDOR, {chance: going_right(chance) for chance in (0.3, 0.6, 0.95)}, runs=2, steps=10)
    assert result.best.label == "0.6"
    assert "Best policy's return: 0.6" in result.summary()


def test_an_off_policy_prediction_is_measured_against_its_target():
    target = [[0.2, 0.8], [0.9, 0.1], [0.3, 0.7]]
    agent = gridrl.Retrace(gridrl.VisitCount(0.7), 0.9, gridrl.Follow([[0.5, 0.5]] * 3), target=target)
    result = gridrl.train(CORRIDOR, agent, steps=200_000, seed=0)
    exact = gridrl.evaluate(CORRIDOR, target, 0.9)
    error = np.sqrt(np.mean(((result.q[0] * target).sum(axis=1) - exact.values) ** 2))
    assert result.curve("error").mean[-1] == pytest.approx(error)
    assert error < 0.05
    assert result.expected_return() == pytest.approx([exact.expected_return])
    np.testing.assert_allclose(result.policy().probabilities, target)


def test_the_winner_of_predictions_has_the_smallest_error():
    at_random = gridrl.Sarsa(gamma=1, explore=gridrl.Follow([[0.5, 0.5]] * 3))
    result = gridrl.sweep(CORRIDOR, at_random, {"alpha": [1e-4, 0.02, 1]}, runs=4, steps=10_000, seed=0)
    assert result.best.label == "alpha=0.02"
    np.testing.assert_array_equal(result.best.by_run("error"), result.best.curve("error").values[:, -1])


def test_preferences_are_not_drawn_or_measured_as_values():
    with pytest.raises(gridrl.GridrlError, match="holds preferences"):
        gridrl.train(CORRIDOR, gridrl.ActorCritic(), steps=10).curve("error")
    cliff, agent = gridrl.CliffWalking(max_episode_steps=50), Unchanging(explore=gridrl.Softmax(1), initial=-50)
    figures = gridrl.train(cliff, agent, steps=10).plot(), gridrl.sweep(cliff, agent, runs=1, steps=10).plot_values()
    for figure in figures:
        [axes] = [each for each in figure.axes if each.images]
        assert axes.child_axes[0].get_ylabel() == "chance of the likeliest action"
        assert axes.images[0].get_array().max() == pytest.approx(0.25)


@pytest.mark.usefixtures("interpreted")
@pytest.mark.parametrize("world", [gridrl.Blackjack, lambda: gridrl.Taxi(fickle_passenger=True)])
def test_a_given_policy_may_leave_out_the_hidden_states(world):
    world, tables = world(), []
    shown = np.random.default_rng(0).dirichlet(np.ones(world.model.actions), world.visible_states)
    for policy in (shown, np.tile(shown, (world.model.states // len(shown), 1))):
        agent = gridrl.MonteCarlo(explore=gridrl.Follow(policy), target=policy.argmax(axis=1))
        tables.append(gridrl.train(world, agent, steps=100, seed=0).q)
    assert world.visible_states < world.model.states
    np.testing.assert_array_equal(*tables)
