"""TD updates per second, and the time to an optimal policy."""

import functools
import itertools

import numpy as np
import pytest

import gridrl
from bench import learners
from gridrl.planning.judge import Judge

RUNS, STEPS = 4096, 4000


def with_jax(runs, steps, initial=0):
    return np.asarray(_jax_learner(runs, steps, initial)(0))


@functools.cache
def _jax_learner(runs, steps, initial):
    pytest.importorskip("jax", reason="jax is not installed")
    from bench.jax_learner import make_learner

    return make_learner(runs, steps, initial)


def ours(**settings):
    return functools.partial(learners.with_gridrl, **settings)


PEERS = {
    "gridrl": ours(),
    "plain Numba loop": learners.with_plain_numba,
    "JAX scan": with_jax,
    "vectorised NumPy": learners.with_numpy,
    "Python loop": learners.with_python,
}
VARIANTS = {
    "gridrl, one thread": ours(threads=1),
    "gridrl, two threads": ours(threads=2),
    "gridrl, SARSA": ours(rule=gridrl.Sarsa),
    "gridrl, Expected SARSA": ours(rule=gridrl.ExpectedSarsa),
    "gridrl, Double Q": ours(rule=gridrl.DoubleQLearning),
    "gridrl, decaying ε": ours(explore=gridrl.EpsilonGreedy(gridrl.Linear(1, 0.1, steps=STEPS))),
    "gridrl, softmax": ours(explore=gridrl.Softmax()),
    "gridrl, UCB": ours(explore=gridrl.UCB()),
    "gridrl, noise": ours(explore=gridrl.Noise()),
}


@pytest.mark.parametrize("name", [*VARIANTS, *PEERS])
def test_updates(race, name):
    learn, runs = (VARIANTS | PEERS)[name], 8 if name == "Python loop" else RUNS
    race("learning", name, "", lambda: len(learn(runs, STEPS)) * STEPS, rounds=3 if name in list(PEERS)[2:] else 11)


@pytest.mark.parametrize("threads", [1, 2])
@pytest.mark.parametrize("side", [11, 256])
def test_one_table(race, side, threads):
    world = gridrl.Warehouse(gridrl.Layout(np.zeros((side, side))), (0, 5)) if side > 11 else gridrl.Warehouse()
    train = functools.partial(gridrl.train, world, num_envs=4096, steps=RUNS * STEPS, threads=threads, seed=0)
    race("one table", "classic floor" if side == 11 else f"{side} x {side} floor", threads, lambda: train().updates)


@pytest.mark.parametrize("name", ["gridrl, 256 runs", "Python loop over Gymnasium"])
def test_cartpole(race, name):
    def fused():
        return gridrl.train(gridrl.CartPole(), runs=256, steps=100_000, seed=0).updates

    def usual():
        learners.cartpole_with_python(20_000, edges)
        return 20_000

    edges = gridrl.train(gridrl.CartPole(), steps=1).setup.binning.edges
    race("cartpole learning", name, "", fused if name.startswith("gridrl") else usual, rounds=5)


@pytest.mark.parametrize("runs", [1, 1024])
@pytest.mark.parametrize("name", PEERS)
def test_time_to_optimal(race, name, runs):
    """From optimistic tables, with the budget that each needs for every run found beforehand."""
    if name == "Python loop" and runs > 1:
        pytest.skip("the Python loop is timed on one run only")
    judge = Judge(learners.WORLD, learners.GAMMA)
    budgets = (int(2000 * 1.25**doubling) for doubling in itertools.count())
    steps = next(steps for steps in budgets if (judge.share_right(PEERS[name](runs, steps, 100)) == 1).all())
    race("time to optimal", name, runs, lambda: len(PEERS[name](runs, steps, 100)) * steps, rounds=5)
