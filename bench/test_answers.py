"""Time to an answer, with importing and compiling counted, beside writing the careful loop by hand."""

import itertools
import multiprocessing
import subprocess
import sys
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import pytest

from bench.learners import ALPHA, DOCK, GAMMA, REWARD, STARTS, SUCCESSOR

RUNS, STEPS, ROUNDS = 4096, 4000, 3
BASELINE = "careful Numba loop"
CAREFUL = Path(__file__).with_name("careful.py")

BY_HAND = f"""
import runpy, numba, numpy as np
loop = numba.njit(runpy.run_path({str(CAREFUL)!r})["q_learning"].py_func, parallel=True)
floor = [np.load("floor.npz")[name] for name in ("successor", "reward", "starts")]
loop(np.zeros({(RUNS, *SUCCESSOR.shape)}, np.float32), {STEPS}, *floor, {DOCK})
"""
TRAIN = f"gridrl.train(gridrl.Warehouse(), agent({ALPHA}, {GAMMA}), runs={RUNS}, steps={STEPS}, seed=0)"
BUILT_IN = f"import gridrl\nagent = gridrl.QLearning\n{TRAIN}"
OWN_RULE = f"""
import gridrl

@gridrl.rule
def agent(q, step, settings, memory):
    future = 0.0 if step.terminated else q.best(step.next_state)
    error = step.reward + settings.gamma * future - q[step.state, step.action]
    q[step.state, step.action] += (settings.alpha if error > 0 else 0.1) * error

{TRAIN}
"""
OTHERS = ("Sarsa", "Softmax"), ("ExpectedSarsa", "UCB"), ("DoubleQLearning", "Noise")
SCRIPTS = {
    "an edited rule": [OWN_RULE.replace("0.1)", f"0.1{edit})") for edit in range(1 + ROUNDS)],
    "another built-in rule and explorer": [
        f"import gridrl\nagent = lambda *given: gridrl.{rule}(*given, gridrl.{explorer}())\n{TRAIN}"
        for rule, explorer in (("QLearning", "EpsilonGreedy"), *OTHERS)
    ],
}


@pytest.fixture
def empty_cache(tmp_path, monkeypatch):
    """Calling it gives processes that begin later another empty one."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PYTHONPATH", str(CAREFUL.parents[1]))
    np.savez("floor.npz", successor=SUCCESSOR, reward=REWARD, starts=STARTS)
    folders = (str(tmp_path / f"cache{number}") for number in itertools.count())
    return lambda: monkeypatch.setenv("NUMBA_CACHE_DIR", next(folders))


def in_a_new_process(script, before=lambda: None):
    def job():
        before()
        subprocess.run([sys.executable, "-c", script], check=True)
        return RUNS * STEPS

    return job


def test_the_first_process_ever(race, empty_cache):
    jobs = {"gridrl": in_a_new_process(BUILT_IN, empty_cache), BASELINE: in_a_new_process(BY_HAND)}
    race("answers", "the first process ever, with an empty cache", jobs, ROUNDS, warm_up=False)


def test_an_unchanged_script(race, empty_cache):
    empty_cache()
    jobs = {"gridrl": in_a_new_process(OWN_RULE), BASELINE: in_a_new_process(BY_HAND)}
    race("answers", "a new process, with a user's rule that it has met before", jobs, ROUNDS)


@pytest.mark.parametrize("case", SCRIPTS)
def test_within_a_process(race, empty_cache, case):
    """The first script warms it up. It is a process of its own, so that no other race has filled its cache."""
    empty_cache()
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:

        def running(each):
            return lambda: pool.submit(exec, next(each), {}).result() or RUNS * STEPS

        jobs = {"gridrl": running(iter(SCRIPTS[case])), BASELINE: running(itertools.repeat(BY_HAND))}
        race("answers", f"within a process, {case}", jobs, ROUNDS)
