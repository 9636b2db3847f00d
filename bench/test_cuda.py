"""Speed on a CUDA GPU, beside JAX on the same card. The rates are in each benchmark's `extra_info`."""

import os

import gymnasium as gym
import numpy as np
import pytest

import gridrl
from gridrl.engine.cuda import require_gpu

# JAX would otherwise take three quarters of the GPU's memory when it starts.
os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")

RUNS = [2**14, 2**16, 2**18]  # their tables take 32, 127 and 508 MB: within a large L2 cache, and beyond it
STEPS = 100_000
ENVS, CALLS = 2**20, 200
AGENT = gridrl.QLearning(alpha=0.9, gamma=0.9, explore=gridrl.EpsilonGreedy(0.1))


@pytest.fixture(scope="module", autouse=True)
def cuda():
    try:
        require_gpu()
    except gridrl.UnavailableError as error:
        pytest.skip(str(error))
    from numba import cuda

    if cuda.config.ENABLE_CUDASIM:
        pytest.skip("the simulator's speed means nothing")
    return cuda


@pytest.fixture
def measure(benchmark, request, capsys):
    """Time a job that returns how much work it did, and print the rate."""

    def measure(job, work):
        assert benchmark.pedantic(job, rounds=3, warmup_rounds=1) == work
        if benchmark.stats:
            benchmark.extra_info["per_second"] = rate = work / benchmark.stats["median"]
            with capsys.disabled():
                print(f"\n{request.node.name}: {rate / 1e6:,.1f} million a second")

    return measure


def training(**settings):
    """The whole call: making the tables, copying them both ways and checking them."""
    world = gridrl.Warehouse()
    return lambda: gridrl.train(world, AGENT, seed=0, device="cuda", **settings).updates


@pytest.mark.parametrize("runs", RUNS)
def test_independent_runs(benchmark, measure, runs):
    benchmark.group = f"{runs:,} runs"
    measure(training(runs=runs, steps=STEPS), runs * STEPS)


@pytest.mark.parametrize("runs", RUNS)
def test_jax_scan(benchmark, measure, runs):
    if pytest.importorskip("jax").default_backend() != "gpu":
        pytest.skip("JAX has no GPU support installed")
    from bench.jax_learner import make_job

    benchmark.group = f"{runs:,} runs"
    measure(make_job(runs, STEPS), runs * STEPS)


@pytest.mark.parametrize("runs", [1, 2**10])
def test_many_environments_for_each_table(measure, runs):
    measure(training(runs=runs, num_envs=256, steps=STEPS), runs * STEPS)


@pytest.mark.parametrize("name", ["Warehouse-v0", "CartPole-v1"])
@pytest.mark.parametrize("copy", [True, False])
def test_stepping(cuda, measure, name, copy):
    envs = gym.make_vec(f"gridrl/{name}", ENVS, device="cuda", copy=copy)
    envs.reset(seed=0)
    drawn = np.random.default_rng(0).integers(envs.single_action_space.n, size=(8, ENVS))
    actions = [cuda.to_device(each) for each in drawn]

    def job():
        for call in range(CALLS):
            envs.step(actions[call % len(actions)])
        return CALLS * ENVS

    measure(job, CALLS * ENVS)
