"""Machine code gives the interpreter's bits, however the work is cut up.

With the averages of `tests/agents/test_long_runs.py`, which have users' parts, these tests compile every stage.
"""

import numpy as np
import pytest
from numba.core import event
from scipy import special

import gridrl
from gridrl import DoubleQLearning, ExpectedSarsa, Linear, QLearning, RandomValues, Sarsa, VisitCount
from gridrl.engine.cpu import training as cpu
from tests.engine.twins import assert_compiles_alike, assert_same
from tests.naive_learning import random_world

FLOOR, PLAIN, LANES = gridrl.Warehouse(max_episode_steps=9), QLearning(0.5, 0.9), cpu.WIDTH + 3
WORLD, WIDE = random_world(1, illegal=0.3), random_world(1, actions=6, illegal=0.3)
TILES = {"discretiser": gridrl.TileCoder(3, 4)}
JOBS = {
    "one run": (FLOOR, PLAIN, {"steps": 60}),
    "side by side": (FLOOR, PLAIN, {"runs": LANES, "steps": 60}),
    "shared table": (FLOOR, PLAIN, {"runs": 2, "num_envs": LANES, "steps": 160}),
    "two tables, counted": (
        WIDE,
        DoubleQLearning(VisitCount(), explore=gridrl.UCB(Linear(3, 1, episodes=9))),
        {"runs": 2 * LANES, "episodes": 12},
    ),
    "n-step": (gridrl.CartPole(), Sarsa(0.3, explore=gridrl.Softmax(), n=3), {"runs": LANES, "steps": 60}),
    "traces and tiles": (
        gridrl.MountainCar(max_episode_steps=20),
        Sarsa(Linear(0.5, 0.1, steps=40), lam=0.8),
        TILES | {"steps": 60},
    ),
    "expectation, in turn": (
        WORLD,
        ExpectedSarsa(0.3, explore=gridrl.Noise(), exploring_starts="in_turn"),
        {"num_envs": 5, "steps": 60},
    ),
    "Monte Carlo": (WORLD, gridrl.MonteCarlo(), {"steps": 60}),
    "Dyna": (WORLD, gridrl.DynaQ(explore=gridrl.LeastTried(), bonus=0.1), {"steps": 60}),
    "probabilities": (WORLD, gridrl.Retrace(explore=gridrl.EpsilonGreedy(0.4)), {"steps": 60}),
    "sweeping": (FLOOR, gridrl.PrioritisedSweeping(initial=RandomValues()), {"steps": 60}),
}


@pytest.mark.parametrize("job", JOBS)
def test_it_gives_the_interpreters_bits_on_any_threads_and_across_a_save(job, monkeypatch, tmp_path):
    world, agent, settings = JOBS[job]
    unit, settings = "steps" if "steps" in settings else "episodes", settings | {"seed": 0, "curve_points": 4}
    whole = assert_compiles_alike(world, agent, **settings)
    assert len(np.unique(whole.q)) > 3

    monkeypatch.setattr(cpu, "_SHORTEST_STRIDE", 7)
    monkeypatch.setattr(cpu, "_STEPS_PER_STRIDE", 1)
    monkeypatch.setattr(cpu, "_FEWEST_UPDATES_FOR_THREADS", 0)
    gridrl.train(world, agent, threads=2, **settings | {unit: 11}).save(tmp_path / "begun")
    assert_same(gridrl.load(tmp_path / "begun").resume(threads=5, **{unit: settings[unit] - 11}), whole)


def test_an_episode_longer_than_its_buffer(monkeypatch):
    monkeypatch.setattr("gridrl.engine.memory._LEAST_ROOM", 1)
    moves = [(0.5, 0, 1.0, False), (0.5, 1, -2.0, False)]
    world = gridrl.FiniteWorld.from_function(2, 3, lambda *_: moves, 0, gamma=1, max_episode_steps=700)
    result = gridrl.train(world, gridrl.MonteCarlo(gamma=1), episodes=1, seed=0)
    assert result.learners.runs["total_return"][0] in result.q[0, 0]  # the first step's return is the whole episode's


def test_only_an_episode_that_can_no_longer_end_is_cut():
    world = gridrl.FiniteWorld.from_function(2, 4, lambda state, action: (1, -1, state == 0 and action > 0), 0)
    result = gridrl.train(world, QLearning(1, 0.9, gridrl.EpsilonGreedy(1)), runs=8, episodes=40, seed=0, threads=1)
    assert (result.cut_episodes > 0).all()
    np.testing.assert_array_equal(result.steps, 40 + 999 * result.cut_episodes)


def test_an_explorers_probabilities_are_listed_as_its_schedule_stands():
    result = gridrl.train(
        WORLD, QLearning(explore=gridrl.Softmax(Linear(3, 1, steps=40))), runs=2, steps=20, debug=True
    )
    listed = cpu.probabilities(result.learners, np.array([1, 0]), np.array([4, 1]))
    np.testing.assert_allclose(listed, special.softmax(result.q[::-1, [4, 1]] / 2, axis=-1), atol=1e-6)


def test_new_hyperparameters_and_sizes_compile_nothing():
    gridrl.train(FLOOR, PLAIN, runs=16, steps=10, threads=1)
    other, agent = gridrl.DeliveryTruck(max_episode_steps=7), QLearning(1, 1, gridrl.EpsilonGreedy(0), initial=3)
    with event.install_recorder("numba:compile") as compiled:
        gridrl.train(other, agent, runs=33, episodes=5, seed=2**100, threads=1)
    assert compiled.buffer == []
