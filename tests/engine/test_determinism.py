"""Run i depends on the seed and i, and on nothing else."""

import numpy as np
import pytest

import gridrl

AGENT = gridrl.QLearning(0.5, 0.9)


@pytest.mark.parametrize(("runs", "num_envs"), [(300, 1), (1, 4096), (5, 64)])
def test_any_thread_count_gives_the_same_bits(runs, num_envs):
    one, *others = (
        gridrl.train(gridrl.Warehouse(), AGENT, runs=runs, num_envs=num_envs, steps=50_001, seed=1, threads=threads)
        for threads in (1, 2, 5)
    )
    assert one.updates == runs * 50_001
    for other in others:
        np.testing.assert_array_equal(other.q, one.q)
        np.testing.assert_array_equal(other.curve().values, one.curve().values)


@pytest.mark.parametrize("budget", [{"steps": 3000}, {"episodes": 40}, {}])
def test_the_number_of_runs_changes_no_run(budget):
    agent = AGENT.replace(initial=gridrl.RandomValues(99, 100))
    few, many = (gridrl.train(gridrl.Warehouse(), agent, runs=runs, seed=2, threads=1, **budget) for runs in (3, 70))
    np.testing.assert_array_equal(few.q, many.q[:3])
    np.testing.assert_array_equal(few.steps, many.steps[:3])


def test_neighbouring_seeds_share_no_run():
    tables = [gridrl.train(gridrl.Warehouse(), AGENT, runs=64, steps=200, seed=seed, threads=1).q for seed in (0, 1)]
    assert len({table.tobytes() for table in np.concatenate(tables)}) == 128


def test_an_unseeded_run_reports_the_seed_that_repeats_it():
    first, second = (gridrl.train(gridrl.Warehouse(), AGENT, steps=500) for _ in range(2))
    assert not np.array_equal(first.q, second.q)
    np.testing.assert_array_equal(gridrl.train(gridrl.Warehouse(), AGENT, steps=500, seed=first.seed).q, first.q)
