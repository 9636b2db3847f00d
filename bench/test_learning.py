"""Updates a second: every kind of job beside the last release, and each method beside a careful loop of its own."""

import functools
import itertools
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from bench import careful, learners, learning_jobs
from bench.learning_jobs import GAMMA, JOBS, METHOD_RUNS, METHODS, PLAIN, RUNS, STEPS, TILES, WORLD, ours
from gridrl.planning.judge import Judge

BASELINE = "careful Numba loop"


def theirs(learn, runs=RUNS, steps=STEPS):
    return lambda: len(learn(runs, steps)) * steps


def _tiled(runs, steps):
    careful.tiled_mountain_car(tables := np.zeros((runs, 8 * 81, 3), np.float32), steps)
    return tables


LOOPS = {
    "4-step SARSA": learners.with_loop(careful.n_step_sarsa, 4, False),
    "4-step Expected SARSA": learners.with_loop(careful.n_step_sarsa, 4, True),
    "SARSA(0.8)": learners.with_loop(careful.traced, False),
    "Q(0.8)": learners.with_loop(careful.traced, True),
    "Monte Carlo": learners.with_loop(careful.monte_carlo, WORLD.max_episode_steps),
    "Dyna-Q, 10 planned a step": learners.with_loop(careful.dyna_q, 10, 0.0),
    "Dyna-Q+, 10 planned a step": learners.with_loop(careful.dyna_q, 10, 1e-3),
    "prioritised sweeping": learners.with_loop(careful.prioritised_sweeping, 5),
    TILES: _tiled,
}


@functools.cache
def _jax_learner(runs, steps, initial):
    from bench.jax_learner import make_learner

    return make_learner(runs, steps, initial)


def with_jax(runs, steps, initial=0):
    return np.asarray(_jax_learner(runs, steps, initial)(0))


@pytest.fixture
def compiled_peers(peer):
    peers = {
        "gridrl": learners.with_gridrl,
        BASELINE: learners.with_loop(careful.q_learning),
        "plain Numba loop": learners.with_loop(learners.plain_loop),
    }
    return peers | ({"JAX scan": with_jax} if peer("jax") else {})


def test_peers(race, peer, compiled_peers):
    """Those that take one run at a time are given fewer runs of the same length."""
    jobs = {name: theirs(learn) for name, learn in compiled_peers.items()}
    jobs |= {"vectorised NumPy": theirs(learners.with_numpy), "Python loop": theirs(learners.with_python, 4)}
    if peer("mushroom_rl.algorithms.value"):
        jobs["MushroomRL"] = theirs(learners.with_mushroom, 1)
    if peer("bettermdptools.algorithms.rl"):
        jobs["bettermdptools"] = learners.with_bettermdptools
    race("learning peers", "classic floor", jobs, rounds=5)


@pytest.fixture(scope="module")
def release():
    """Its name, and a function that has it do a job, in a process of its own."""
    if not (folder := os.environ.get("GRIDRL_RELEASE")):
        pytest.skip("GRIDRL_RELEASE names no folder that holds an earlier release's `gridrl` package")
    paths = {"PYTHONPATH": os.pathsep.join([str(Path(folder).resolve()), str(Path(__file__).parents[1])])}
    command, pipe = [sys.executable, "-P", learning_jobs.__file__], subprocess.PIPE
    with subprocess.Popen(command, stdin=pipe, stdout=pipe, text=True, env=os.environ | paths) as other:

        def do(job):
            print(job, file=other.stdin, flush=True)
            return int(other.stdout.readline())

        yield f"release {other.stdout.readline().strip()}", do


@pytest.mark.parametrize("case", JOBS)
def test_beside_the_release(race, release, case):
    name, do = release
    race("learning", case, {"gridrl": JOBS[case], name: functools.partial(do, case)}, rounds=9)


@pytest.mark.parametrize("method", METHODS)
def test_methods(race, method):
    race("methods", method, {"gridrl": METHODS[method], BASELINE: theirs(LOOPS[method], METHOD_RUNS)}, rounds=9)


def test_a_short_run(race):
    race("set-up", "one run of one step", {"gridrl": ours(WORLD, PLAIN, 1, 1)}, rounds=101)
    race("set-up", "one run of 4,000 steps", {"gridrl": ours(WORLD, PLAIN, 1, 4000)}, rounds=101)


@pytest.mark.parametrize("runs", [1, 1024])
def test_time_to_optimal(race, compiled_peers, runs):
    """From optimistic tables, with the budget that each needs for every run found beforehand."""
    judge = Judge(WORLD, GAMMA)

    def job(learn):
        budgets = (int(2000 * 1.25**growth) for growth in itertools.count())
        steps = next(steps for steps in budgets if (judge.share_right(learn(runs, steps, 100)) == 1).all())
        return lambda: len(learn(runs, steps, 100))

    race(
        "time to optimal", f"{runs:,} run{'s' * (runs > 1)}", {name: job(each) for name, each in compiled_peers.items()}
    )
