"""Time and peak memory at ten times the size, and what starting costs."""

import os
import subprocess
import sys
import tracemalloc

import numpy as np
import pytest

import gridrl

AGENT = gridrl.QLearning(0.9, 0.9)


def stepping(count):
    envs, actions = gridrl.VectorEnv(gridrl.Warehouse(), count), np.ones(count, int)
    envs.reset(seed=0)
    for _ in range(100):
        envs.step(actions)
    return 100 * count


def open_floor(cells):
    side = round(cells**0.5)
    return gridrl.train(gridrl.Warehouse(gridrl.Layout(np.zeros((side, side))), (0, 0)), seed=0).updates


GROWING = {
    "100,000 environments, 100 steps": lambda scale: stepping(100_000 * scale),
    "4,096 runs of 4,000 steps: runs": lambda scale: (
        gridrl.train(gridrl.Warehouse(), AGENT, runs=4096 * scale, steps=4000).updates
    ),
    "4,096 runs of 4,000 steps: steps": lambda scale: (
        gridrl.train(gridrl.Warehouse(), AGENT, runs=4096, steps=4000 * scale).updates
    ),
    "an open floor of 2,500 cells, to optimal": lambda scale: open_floor(2500 * scale),
}


@pytest.mark.parametrize("scale", [1, 10])
@pytest.mark.parametrize("name", GROWING)
def test_growth(race, name, scale):
    noted = race("growth", name, scale, lambda: GROWING[name](scale), rounds=3)
    tracemalloc.start()
    GROWING[name](scale)
    noted["bytes"] = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()


@pytest.mark.parametrize(
    ("name", "arguments", "cached"),
    [
        ("`gridrl --help`", "--help", True),
        ("`gridrl route`, first ever", "route", False),
        ("`gridrl route`, later", "route", True),
    ],
)
def test_start(race, tmp_path, name, arguments, cached):
    def command():
        environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}
        subprocess.run([sys.executable, "-m", "gridrl", arguments], env=environment, check=True, capture_output=True)
        return 1

    race("start", name, "", command, rounds=3 if cached else 1, warm_up=cached)
