"""MiniGrid's tables and shortest plans. tests/envs plays the plans in the package minigrid."""

import pickle

import numpy as np
import pytest

import gridrl
from gridrl import GridrlError, MiniGrid
from gridrl.worlds.minigrid.exact.bounds import Bounds
from gridrl.worlds.minigrid.exact.puzzle import nodes_of

SMALL = ["DoorKey-6x6", "LavaCrossingS9N2", "MultiRoom-N4-S5-v1", "MemoryS7", "RedBlueDoors-6x6", "GoToDoor-6x6"]
SMALL += ["Fetch-6x6-N2", "Unlock", "UnlockPickup", "KeyCorridorS3R2", "ObstructedMaze-1Dlh", "ObstructedMaze-1Dlhb"]


def steps_to_succeed(model):
    """By state, by plain relaxation."""
    wins, ends, after = model.reward[..., 0] > 0, model.terminal[..., 0], model.successor[..., 0]
    steps = np.where(wins.any(axis=1), 1, np.inf)
    while ((shorter := np.minimum(steps, 1 + np.where(ends, np.inf, steps[after]).min(axis=1))) < steps).any():
        steps = shorter
    return steps


@pytest.mark.parametrize("name", SMALL)
def test_the_plan_is_the_shortest_and_its_bound_holds_in_every_state(name):
    world = MiniGrid(name)
    table = world.tabulate(seed=1)
    steps = steps_to_succeed(table.model)
    assert len(world.shortest_plan(1)) == steps[0]
    assert (Bounds(table._puzzle).of(nodes_of(table._keys)) <= steps).all()


def test_a_policy_learned_in_the_table_earns_the_best_return_in_the_environment():
    world = MiniGrid("DoorKey-5x5")
    table, env = pickle.loads(pickle.dumps(world.tabulate(seed=2))), gridrl.Env(world)
    assert gridrl.solve(table).start_value == pytest.approx(world.best_return(2))
    policy = gridrl.train(table, seed=0).policy()
    env.reset(seed=2)
    assert table.painter().text(0, np.nan) == world.painter().text(env.state, np.nan)
    while not any((step := env.step(policy(table.state_of(env.state))))[2:4]):
        pass
    assert step[1] == world.best_return(2)
    with pytest.raises(GridrlError, match="can't be reached"):
        table.state_of(env.state)  # on the goal, where the episode is over


def test_there_is_no_plan_if_time_is_too_short_or_a_blocker_has_replaced_the_key():
    assert [MiniGrid("Empty-5x5", max_steps=steps).best_return(0) for steps in (4, 5)] == [0, pytest.approx(0.1)]
    old, new = (MiniGrid(f"ObstructedMaze-2Dlhb-v{version}") for version in (0, 1))
    lost = next(seed for seed in range(100) if old.shortest_plan(seed) is None)
    env = gridrl.Env(old)
    env.reset(seed=lost)
    assert np.count_nonzero(env.state["grid"][..., 0] == 7) == 1  # of two boxes
    assert new.best_return(lost) > 0


def test_an_agent_that_starts_on_lava_can_walk_off_it():
    assert MiniGrid("DistShift1", agent_start_pos=(5, 1)).shortest_plan(0) == [2, 2]


def test_what_has_no_exact_answer_is_refused():
    with pytest.raises(gridrl.TooLargeError, match="may have"):
        MiniGrid("ObstructedMaze-Full-v1").tabulate(0)
    with pytest.raises(GridrlError, match="move at random"):
        MiniGrid("Dynamic-Obstacles-5x5").best_return(0)
    with pytest.raises(GridrlError, match="either the seed"):
        MiniGrid().best_return()
    with pytest.raises(GridrlError, match=r"tabulate\(seed\)"):
        gridrl.train(MiniGrid())
