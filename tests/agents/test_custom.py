"""Users' own rules and explorers."""

import math
import random as python_random
import types
from pathlib import Path

import numpy as np
import pytest

import gridrl
from gridrl import Memory, QLearning

FLOOR = gridrl.Warehouse()
SETTINGS = types.SimpleNamespace(scale=1.0)
SHIFTS = [0.0, 0.0]


def scaled(reward):
    return SETTINGS.scale * reward + SHIFTS[1]


@gridrl.rule(beta=1.0, fault=0, memory={"seen": Memory("states", dtype=int), "sum": Memory(per="episode")})
def Mine(q, step, settings, memory):
    """Q-learning where beta is alpha, with a way to go wrong for each value of `fault`."""
    future = 0.0 if step.terminated else max(q[step.next_state])
    error = scaled(step.reward) + settings.gamma * future - q[step.state, step.action]
    q[step.state, step.action] += (settings.alpha if error > 0 else settings.beta) * error
    memory.seen[step.state] += 1
    memory.sum[0] += 1
    if memory.sum[0] != step.time + 1:
        raise ValueError("an episode must begin with its memory cleared")
    if settings.fault == 1:
        q[q.states, 0] = 0
    elif settings.fault == 2:
        q[step.state, 0] = q[0, -1]
    elif settings.fault == 3:
        q[0, 0] = math.nan
    elif settings.fault == 4:
        memory.seen[q.states] = 1
    elif settings.fault == 5:
        q[0, 0] = q.best(-1)
    elif settings.fault == 6:
        q[0, 0] = 1 // (step.time - 3)
    return error if settings.fault == 7 else None


@gridrl.explorer(chance=0.1, wrong=0, memory={"calls": Memory(dtype=int)})
def Sometimes(q, state, settings, memory, random):
    memory.calls[0] += 1
    if settings.wrong:
        return settings.wrong
    action = random.integers(q.actions)
    return action if random.uniform() < settings.chance and q.is_legal(state, action) else q.best_action(state, random)


@gridrl.rule
def OnPolicy(q, step, settings, memory):
    future = 0.0 if step.terminated else q[step.next_state, step.next_action]
    q[step.state, step.action] += settings.alpha * (step.reward + future - q[step.state, step.action])


def train(agent, **settings):
    return gridrl.train(FLOOR, agent, **{"runs": 2, "steps": 3000, "seed": 0} | settings)


def test_it_gives_the_built_in_rules_tables_where_the_arithmetic_is_exact():
    built_in = train(QLearning(1, 1), runs=70)
    for runs, threads in [(70, 1), (70, 2), (2, 1)]:
        np.testing.assert_array_equal(train(Mine(1, 1), runs=runs, threads=threads).q, built_in.q[:runs])


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        (1, "IndexError in Mine .*no such state"),
        (2, "no such action"),
        (3, "NaN"),
        (4, "IndexError.*out of bounds"),
        (5, "no such state"),
        (6, "ZeroDivisionError"),
        (7, "a rule returns nothing"),
    ],
)
@pytest.mark.parametrize("runs", [2, 70])
def test_what_goes_wrong_raises(fault, message, runs):
    with pytest.raises(gridrl.CodeError, match=message):
        train(Mine(fault=fault), runs=runs)


def test_an_edit_to_anything_that_it_reads_takes_effect(monkeypatch):
    def digest():
        return Mine().rule.digest

    digests = [digest()]
    monkeypatch.setattr(SETTINGS, "scale", 2.0)
    np.testing.assert_array_equal(train(Mine(1, 1)).q, 2 * train(QLearning(1, 1)).q)
    digests.append(digest())
    monkeypatch.setitem(globals(), "SHIFTS", [0.0, 1.0])
    digests.append(digest())
    monkeypatch.setitem(globals(), "scaled", lambda reward: reward)
    digests.append(digest())
    assert len(set(digests)) == 4
    monkeypatch.undo()
    assert digest() == digests[0]


def test_its_own_settings_are_swept_and_checkpointed(tmp_path, monkeypatch):
    def sweep():
        grid = {"beta": [0.1, 1]}
        return gridrl.sweep(FLOOR, Mine(1, 1), grid, runs=2, steps=3000, seed=0, checkpoint=tmp_path, keep_tables=True)

    np.testing.assert_array_equal(sweep()["beta=0.1"].q, train(Mine(1, 1, beta=0.1)).q)
    assert sweep().complete
    monkeypatch.setattr(SETTINGS, "scale", 3.0)
    with pytest.raises(gridrl.SavedFileError, match="differs in its settings"):
        sweep()


def test_a_file_holds_no_code_and_resuming_asks_for_it(tmp_path):
    agent = Mine(0.5, 0.9, Sometimes(gridrl.Linear(1, 0.1, steps=2000)), beta=0.25)
    begun, whole = train(agent, steps=1001), train(agent)
    begun.save(tmp_path / "mine.npz")
    gridrl.load(tmp_path / "mine.npz").save(tmp_path / "again.npz")
    loaded = gridrl.load(tmp_path / "again.npz")
    assert repr(loaded.agent) == repr(agent)
    np.testing.assert_array_equal(loaded.curve().values, begun.curve().values)
    assert (loaded.policy()(42), loaded.gap().tolist()) == (begun.policy()(42), begun.gap().tolist())
    with pytest.raises(gridrl.GridrlError, match=r"resume\(rule=Mine\)"):
        loaded.resume(steps=1)
    with pytest.raises(gridrl.GridrlError, match="must be Mine"):
        loaded.resume(steps=1, rule=QLearning)
    resumed = loaded.resume(steps=1999, rule=Mine, explore=Sometimes)
    np.testing.assert_array_equal(resumed.q, whole.q)
    assert resumed.learners.state()["memory.calls"].tolist() == [[3000], [3000]]
    assert resumed.learners.state()["memory.seen"].sum() == 6000


@pytest.mark.parametrize(("wrong", "message"), [(6, "no such action"), (-1, "no such action"), (2, "illegal action")])
def test_an_explorer_must_choose_a_legal_action(wrong, message):
    with pytest.raises(gridrl.CodeError, match=message):
        gridrl.train(gridrl.Rooms(), QLearning(explore=Sometimes(wrong=wrong)), steps=100, seed=0)


def test_code_that_cannot_be_compiled_is_shown_by_its_line():
    def helper(value):
        return {"a": [value], "b": "text"}["a"].no_such_thing

    @gridrl.rule
    def Misspelt(q, step, settings, memory):
        q[step.state, step.action] = step.rewards

    @gridrl.rule
    def Helped(q, step, settings, memory):
        q[step.state, step.action] = helper(1)

    for rule, function, offset in [(Misspelt, Misspelt.definition.function, 2), (Helped, helper, 1)]:
        with pytest.raises(gridrl.CodeError) as caught:
            train(rule())
        assert f"test_custom.py, line {function.__code__.co_firstlineno + offset})" in str(caught.value)
        assert len(str(caught.value)) < 450


def test_the_usual_slips_are_told_what_to_write():
    @gridrl.rule
    def Chained(q, step, settings, memory):
        q[step.state][step.action] = 1.0

    @gridrl.rule
    def Sliced(q, step, settings, memory):
        q[step.state, step.action] = q[step.next_state, :].max()

    @gridrl.explorer
    def Fractional(q, state, settings, memory, random):
        return random.uniform(0, 4)

    for agent, advice in [
        (Chained(), "read-only"),
        (Sliced(), "read a row"),
        (QLearning(explore=Fractional()), "ints"),
    ]:
        with pytest.raises(gridrl.CodeError, match=advice):
            train(agent)


def test_generators_that_no_seed_governs_are_refused():
    for function in (lambda q, step, settings, memory: np.random.rand(), lambda *_: python_random.random()):  # noqa: NPY002
        with pytest.raises(gridrl.CodeError, match="no seed governs"):
            train(gridrl.rule(function)())


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: gridrl.rule(lambda q, step: None), r"function of \(q, step, settings, memory\)"),
        (lambda: gridrl.rule(alpha=0.5), "already uses that name"),
        (lambda: gridrl.rule(beta="high"), "default of beta"),
        (lambda: gridrl.rule(memory={"a": (3,)}), "gridrl.Memory"),
        (lambda: gridrl.rule(memory={"a": Memory("cells")}), "'cells'"),
        (lambda: Mine(beta=math.nan), "beta must be"),
        (lambda: train(gridrl.ExpectedSarsa(explore=Sometimes())), "chance of each action"),
        (lambda: train(Mine(), device="cuda"), "Mine does not run on CUDA"),
        (lambda: gridrl.sweep(FLOOR, QLearning(explore=Sometimes()), device="cuda"), "Sometimes does not run on CUDA"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(gridrl.GridrlError, match=message):
        call()


def bootstrap(q, moment):
    return 0.0 if moment.terminated else q.best(moment.next_state)


def ahead(*, moment):
    return moment[7]


def unpacking(q, step, settings, memory):
    state, action, reward, reached, ended, _, _, following, _, _, _ = step
    q[state, action] += settings.alpha * (reward + (0.0 if ended else q[reached, following]) - q[state, action])


def passing_on(q, step, settings, memory):
    state, action, reward = step[:3]
    q[state, action] = reward + bootstrap(q, step) + 0 * settings.probability


def with_a_closure(q, step, settings, memory):
    same = step
    return [same.expected_value * each for each in range(2)]


def hiding(q, step, settings, memory):
    for each in (step,):
        q[each[0], each[1]] = each[7] + 10 * each[-1]


@pytest.mark.parametrize(
    ("function", "needs"),
    [
        (unpacking, {"next_action"}),
        (passing_on, set()),
        (with_a_closure, {"expected_value"}),
        (lambda q, step, *_: ahead(moment=step), {"next_action"}),
        (lambda q, step, *_: step[-1], {"probability"}),
        (lambda q, step, *_: step[7:9], {"next_action", "expected_value"}),
        (lambda q, step, *_: getattr(step, "probability") + q.visits(0, 0), {"probability", "visits"}),  # noqa: B009
    ],
)
def test_the_step_is_followed_to_find_what_a_rule_needs(function, needs):
    agent = gridrl.rule(function)(explore=gridrl.Follow([0]))
    assert (agent.rule.needs, agent.rule.may_need) == (needs, ())
    assert agent.predicts == bool(needs & {"next_action", "expected_value"})


def test_a_rule_gets_right_values_however_it_reads_the_step():
    sarsa = train(gridrl.Sarsa(1, 1), steps=150).q
    np.testing.assert_array_equal(train(gridrl.rule(unpacking)(1, 1), steps=150).q, sarsa)
    policy = np.tile([0, 0.25, 0, 0.75], (121, 1))
    q = train(gridrl.rule(hiding)(explore=gridrl.Follow(policy)), steps=50, debug=True).q
    assert {*q[..., 1].flat} == {0, 3.5, 5.5}
    assert {*q[..., 3].flat} == {0, 8.5, 10.5}


def test_a_rule_and_its_explorer_share_an_array_of_one_name():
    @gridrl.explorer(memory={"seen": Memory("states", dtype=int)})
    def Cycling(q, state, settings, memory, random):
        return memory.seen[state] % 4

    visits = train(Mine(explore=Cycling()), steps=300).visits
    assert visits[..., 3].any()
    assert np.ptp(visits, axis=2).max() == 1
    clashing = gridrl.explorer(Cycling.definition.function, memory={"seen": Memory(3)})
    with pytest.raises(gridrl.GridrlError, match=r"share memory\.seen"):
        train(Mine(explore=clashing()))


def test_an_older_file_keeps_two_arrays_of_one_name_apart():
    @gridrl.rule(memory={"count": Memory("states", dtype=int)})
    def Counting(q, step, settings, memory):
        memory.count[step.state] += 1

    def turning(q, state, settings, memory, random):
        memory.explorer_count[1] += 0.5
        return 0

    loaded = gridrl.load(Path(__file__).parents[1] / "saved/format-2-one-name.npz")
    with pytest.raises(gridrl.GridrlError, match=r"must declare memory\.explorer_count"):
        loaded.resume(steps=10, rule=Counting, explore=gridrl.explorer(turning, memory={"count": Memory(2)}))
    renamed = gridrl.explorer(turning, memory={"explorer_count": Memory(2)})
    for result, steps in ((loaded, 100), (loaded.resume(steps=10, rule=Counting, explore=renamed, debug=True), 110)):
        assert result.memory["count"].sum(axis=1).tolist() == [steps] * 2
        assert result.memory["explorer_count"].tolist() == [[0, steps / 2]] * 2


def test_a_rule_that_predicts_does_not_stop_at_an_optimal_table():
    world, policy = gridrl.Warehouse(gridrl.parse_map("..G")), np.tile([0.1, 0.6, 0.1, 0.2], (3, 1))
    result = gridrl.train(world, OnPolicy(gridrl.VisitCount(0.8), 1, gridrl.Follow(policy)), seed=0)
    np.testing.assert_allclose((result.q[0] * policy).sum(axis=1), gridrl.evaluate(world, policy).values, atol=0.05)
