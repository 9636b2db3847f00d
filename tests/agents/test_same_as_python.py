"""Compiled, users' code gives what Python gives, or raises an error that says where."""

import math
import os
import pickle
import signal
import threading

import numpy as np
import pytest
from gymnasium import spaces

import gridrl
from gridrl import Memory
from gridrl.compile import jit

compiled = pytest.mark.skipif(not jit.ENABLED, reason="it is about compiled code")

FLOOR = gridrl.Warehouse()
A, B, ROWS = [1, 2], [3, 4], [[1, 2], [3, 4]]
PAY = 1.0


class OwnError(KeyError):
    pass


def doubled(items):
    return (items * 2)[0]


@gridrl.rule(case=0, n=1, after=0, memory={"out": Memory(4), "steps": Memory(dtype=int)})
def Cases(q, step, settings, memory):
    """One function for many cases, so that it is compiled once. They begin `after` some steps."""
    memory.steps[0] += 1
    case, n, out = settings.case if memory.steps[0] > settings.after else 0, settings.n, memory.out
    if n > 1:
        sometimes = 1.0 + sum([each * 0 for each in A])
    n += sum([each * 0 for each in B])  # from Python 3.12, this first reads `each`, which may be unset
    if case == 1:
        out[0], out[1], out[2], out[3] = (A + B)[n], (A * 2)[n + 1], len(ROWS[0] + B[:1]), (A * out[:2])[0] * 0 + 7
    elif case == 2:
        out[0] = 2**-n
    elif case == 3:
        out[0] = 10**n / 1e17
    elif case == 4:
        out[0] = sometimes
    elif case == 5:
        out[0] = min(1.0, math.sqrt(-n))
    elif case == 6:
        drawn = step.random.integers(n)
        out[0], out[1] = max(out[0], drawn), out[1] + drawn / n
    elif case == 7:
        out[0] = n * n / 1e18
    elif case == 8:
        out[0] = doubled(A)
    elif case == 9:
        out[step.time + n] = 1
    elif case == 10:
        q[step.state + n, 0] = 1
    elif case == 11:
        raise OwnError("no good:", n)
    elif case == 12:
        out[0] = step.reward / out[1]
    elif case == 13:
        while n > 0:
            out[0] += 1
    elif case == 14:
        for _ in range(2**62, 0, -1):
            out[0] = math.cos(out[0])


def run(runs=1, steps=200, num_envs=1, debug=False, **settings):
    return gridrl.train(FLOOR, Cases(**settings), runs=runs, steps=steps, num_envs=num_envs, seed=0, debug=debug)


def kept(result):
    return result.learners.memory.public()["out"][0].tolist()


def line_of(text):
    with open(__file__) as source:
        return next(number for number, line in enumerate(source, 1) if text in line)


def test_outside_lists_stay_lists():
    assert kept(run(case=1, n=0)) == kept(run(case=1, n=0, steps=1, debug=True)) == [1, 2, 3, 7]


@pytest.mark.parametrize("after", [0, 150], ids=["at once", "after the steps that are compared"])
@pytest.mark.parametrize(
    ("case", "n", "message"),
    [
        pytest.param(2, 1, "make its base a float", marks=compiled),
        pytest.param(3, 19, "make its base a float", marks=compiled),
        (4, 1, "UnboundLocalError.*sometimes"),
        (5, 1, "ValueError.*(domain|nonnegative)"),
        (6, 0, "integers needs a count from 1.*: 0"),
        (6, -1, "integers needs a count from 1.*: -1"),
        (11, 5, "OwnError.*no good: 5"),
        (12, 1, r"ZeroDivisionError.*\n +out\[0\] = step.reward / out\[1\]"),
    ],
)
def test_what_python_refuses_or_numba_gets_wrong_raises(case, n, message, after):
    with pytest.raises(gridrl.CodeError, match=message) as caught:
        run(case=case, n=n, after=after)
    assert f"at step {after + 1} of run 0" in str(caught.value)
    assert "debug=True" in str(caught.value)


def test_powers_that_fit_are_allowed():
    assert kept(run(case=3, n=18))[0] == 10


@compiled
@pytest.mark.parametrize(
    ("case", "n", "values"), [(7, 2**32, "0.0 compiled, and 18.4"), (8, 1, "2.0 compiled, and 1.0 in Python")]
)
def test_any_other_difference_is_found_in_the_first_steps(case, n, values):
    for _ in range(2):  # a failed comparison is not remembered as done
        with pytest.raises(gridrl.CodeError, match=rf"plain Python, at step 41: memory.out\[0\] is {values}"):
            run(case=case, n=n, after=40)


@pytest.mark.parametrize("count", [10**12, 3 * 2**30])
def test_integers_cover_the_whole_range(count):
    highest, total, *_ = kept(run(case=6, n=count, steps=2000))
    assert 0.99 * count < highest < count
    assert total / 2000 == pytest.approx(0.5, abs=0.03)


@pytest.mark.parametrize(("runs", "num_envs"), [(1, 1), (2, 70)])
def test_an_index_error_names_the_line_and_the_index(runs, num_envs):
    with pytest.raises(gridrl.CodeError, match=r"index [5-9]\d\d is out of bounds") as caught:
        run(runs, 1000, num_envs, case=9, n=500, after=700)
    assert f"Cases ({__file__}, line {line_of('out[step.time + n]')})" in str(caught.value)
    with pytest.raises(gridrl.CodeError, match=r"no such state: 10\d\d\d\n.*\n +with step.state = \d+, n = 10000"):
        run(runs, 500, num_envs, case=10, n=10_000, after=700).resume(steps=500)


def test_debugging_lets_the_real_traceback_through():
    for call in (lambda: run(case=11, debug=True), lambda: run(case=11, after=200).resume(steps=1, debug=True)):
        with pytest.raises(OwnError) as caught:
            call()
        assert caught.traceback[-1].lineno + 1 == line_of('raise OwnError("no good')


@compiled
@pytest.mark.parametrize(("case", "steps"), [(13, 10**6), (14, 200)], ids=["on another thread", "on this one"])
def test_ctrl_c_leaves_a_loop_that_never_ends(case, steps):
    run()
    timer = threading.Timer(0.3, os.kill, (os.getpid(), signal.SIGINT))
    timer.start()
    with pytest.raises(gridrl.Interrupted):
        run(case=case, after=150, steps=steps)


def test_runaway_recursion_is_an_error():
    def deeper(n):
        return 0 if n == 0 else 1 + deeper(n - 1)

    @gridrl.rule(depth=0)
    def Deep(q, step, settings, memory):
        q[0, 0] = deeper(settings.depth)

    assert gridrl.train(FLOOR, Deep(depth=100), steps=5, seed=0).q[0, 0, 0] == 100
    with pytest.raises(gridrl.CodeError, match="RecursionError in deeper"):
        gridrl.train(FLOOR, Deep(depth=-1), steps=5, seed=0)


def switch_on(random):
    return 0.0, True


def toggle(state, action, random):
    """Its first field has a last digit that differs compiled."""
    return (math.hypot(state[0], 0.1 + random.uniform()) % 1, not state[1]), PAY * (state[1] is True), False


def toggling():
    space = spaces.Box(0, 1, (2,))
    return gridrl.Simulator(switch_on, toggle, space, spaces.Discrete(2), max_episode_steps=1)


def test_a_result_keeps_the_values_that_it_was_trained_with_and_a_boolean_stays_one(monkeypatch, tmp_path):
    result = gridrl.train(toggling(), gridrl.QLearning(1), steps=300, seed=0)
    digest = result.world.saved()["digest"]
    monkeypatch.setitem(globals(), "PAY", 2.0)
    for each in (result, pickle.loads(pickle.dumps(result))):
        assert each.evaluate(1) == each.resume(steps=10).q.max() == 1
    result.save(tmp_path / "toggle.npz")
    assert gridrl.load(tmp_path / "toggle.npz").world.saved()["digest"] == digest != toggling().saved()["digest"]


def test_a_result_keeps_its_rules_values(monkeypatch):
    result = run(case=1, n=0)
    monkeypatch.setitem(globals(), "A", [5, 6])
    for each in (result, pickle.loads(pickle.dumps(result))):
        assert kept(each.resume(steps=1))[0] == 1
        assert each.snapshots(steps=[5]).shape == (1, 1, 121, 4)
    assert kept(gridrl.train(FLOOR, result.agent, steps=1, debug=True))[0] == 5


@compiled
def test_an_environment_is_compared_too():
    def step(state, action, random):
        return (state[0] + 1,), state[0] ** 3 * 2**60 / 2**60, False

    env = gridrl.Env(gridrl.Simulator(lambda random: (0,), step, spaces.Discrete(9), spaces.Discrete(1)))
    env.reset(seed=0), env.step(0), env.step(0)
    with pytest.raises(gridrl.CodeError, match=r"at step 3: the reward is -8.0 compiled, and 8.0 in Python"):
        env.step(0)


def test_debugging_runs_the_very_functions_with_pythons_own_numbers():
    seen = []

    def step(state, action, random):
        seen.extend([*state, action, random.uniform(), random.normal(), random.integers(3), random.choice([1, 2])])
        return (state[0] + 0.5, state[1], 1), 0, state[0] > 0

    @gridrl.explorer(chance=0.5, whole=1, flag=True)
    def First(q, state, settings, memory, random):
        seen.extend([state, settings.chance, settings.whole, settings.flag, q.states, q.actions, q[state, 0]])
        return 0

    @gridrl.rule
    def Watching(q, step, settings, memory):
        seen.extend([settings.alpha, settings.gamma, *step[:7], q.best(0), q.best_action(0, step.random)])

    world = gridrl.Simulator(lambda random: (0, True, 0), step, spaces.Box(0, 1, (3,)), spaces.Discrete(2))
    gridrl.train(world, Watching(explore=First()), steps=2, seed=0, debug=True)
    assert len(seen) == 2 * 26
    assert {*map(type, seen)} == {int, float, bool}
    assert seen[33:36] == [0.5, True, 1]


@pytest.mark.parametrize(
    "draw",
    [
        lambda random: random.gamma(0),
        lambda random: random.beta(1, -1),
        lambda random: random.choice([]),
        lambda random: random.choice([0, 0]),
        lambda random: random.choice([2, -1]),
    ],
)
def test_draws_refuse_what_has_no_distribution(draw):
    rule = gridrl.rule(lambda q, step, settings, memory: draw(step.random))
    with pytest.raises(ValueError, match=r"random\.\w+ needs"):
        gridrl.train(FLOOR, rule(), steps=1, debug=True)


def test_changing_a_whole_row_gets_advice():
    @gridrl.rule
    def Whole(q, step, settings, memory):
        q[step.state] += 1

    with pytest.raises(gridrl.CodeError, match=rf"line {line_of('q[step.state] += 1')}\).*read-only"):
        gridrl.train(FLOOR, Whole(), steps=1)


def test_every_draw_compiles_and_print_is_heard_once(capsys):
    @gridrl.explorer
    def Chatty(q, state, settings, memory, random):
        print("drew", random.gamma(2.0) > 0, 0 < random.beta(1.0, 2.0) < 1, np.isfinite(random.normal()))
        return random.choice(A)

    gridrl.train(FLOOR, gridrl.QLearning(explore=Chatty()), steps=3, seed=0)
    assert capsys.readouterr().out == "drew True True True\n" * 3
