"""What a Dask cluster costs: two one-thread workers against two local threads, on a sweep of a minute."""

import functools
import os

import pytest

import gridrl

distributed = pytest.importorskip("distributed")

SECONDS = float(os.environ.get("GRIDRL_BENCH_SWEEP_SECONDS", 60))


def sweep(runs, **where):
    grid = {"alpha": [0.1, 0.3, 0.5, 0.9], "epsilon": [0.05, 0.2]}
    return gridrl.sweep(gridrl.Taxi(), gridrl.QLearning(gamma=0.99), grid, runs=runs, steps=10**6, seed=0, **where)


@functools.cache
def runs_in_a_minute():
    sweep(1, threads=2)  # compiles
    return max(1, round(16 * SECONDS / sweep(16, threads=2).seconds))


def test_two_threads(race):
    runs = runs_in_a_minute()
    race("cluster", "two threads", "", lambda: sweep(runs, threads=2).updates, rounds=1, warm_up=False)


def test_two_workers(race):
    runs = runs_in_a_minute()
    loopback = {
        "host": "127.0.0.1",
        "dashboard_address": None,
        "scheduler_kwargs": {"dashboard_address": "127.0.0.1:0"},
    }
    with (
        distributed.LocalCluster(n_workers=2, threads_per_worker=1, **loopback) as cluster,
        distributed.Client(cluster) as client,
    ):
        sweep(1, client=client)  # loads the kernels, as they were loaded for the local sweep
        race(
            "cluster", "two one-thread workers", "", lambda: sweep(runs, client=client).updates, rounds=1, warm_up=False
        )
