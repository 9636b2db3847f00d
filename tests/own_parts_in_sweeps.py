"""A user's script: their rule, explorer and simulator in a sweep, a checkpoint, a cluster and a rerun."""

import sys
from pathlib import Path

import numpy as np
import pytest
from gymnasium import spaces

import gridrl

SCALE = 1.0


@gridrl.rule(beta=0.1, memory={"updates": gridrl.Memory(dtype=int)})
def Hysteretic(q, step, settings, memory):
    future = 0.0 if step.terminated else q.best(step.next_state)
    error = SCALE * step.reward + settings.gamma * future - q[step.state, step.action]
    q[step.state, step.action] += (settings.alpha if error > 0 else settings.beta) * error
    memory.updates[0] += 1


@gridrl.explorer(chance=0.1)
def SometimesBack(q, state, settings, memory, random):
    return 0 if random.uniform() < settings.chance else q.best_action(state, random)


def reset(random):
    return (random.integers(2),)


def step(state, action, random):
    reached = min(max(state[0] + 2 * action - 1, 0), 5)
    return (reached,), random.normal(-1.0, 0.1), reached == 5


WORLD = gridrl.Simulator(reset, step, spaces.Discrete(6), spaces.Discrete(2), max_episode_steps=20)
SHARED = {"runs": 2, "steps": 100, "seed": 0}


def sweep(**where):
    agent, grid = Hysteretic(0.5, 0.9, SometimesBack()), {"beta": [0.1, 0.4], "chance": [0.1, 0.3]}
    return gridrl.sweep(WORLD, agent, grid, keep_tables=True, eval_episodes=3, block_runs=4, **SHARED, **where)


def tables(result):
    return np.array([setting.q for setting in result.values()])


def on_a_cluster(folder):
    from distributed import Client

    from tests.test_cluster import local_cluster

    with local_cluster(1) as cluster, Client(cluster) as client:
        np.testing.assert_array_equal(tables(sweep(client=client)), tables(sweep()))


def on_this_machine(folder):
    global SCALE
    result = sweep(checkpoint=folder / "blocks")
    assert len(np.unique(tables(result), axis=0)) == 4
    for setting in result.values():
        alone = gridrl.train(WORLD, setting.agent, **SHARED)
        np.testing.assert_array_equal(setting.q, alone.q)
    np.testing.assert_array_equal(tables(sweep(checkpoint=folder / "blocks")), tables(result))

    alone.save(folder / "alone.npz")
    loaded = gridrl.load(folder / "alone.npz")
    with pytest.raises(gridrl.ReplayError, match="rule=Hysteretic, explore=SometimesBack, world="):
        loaded.snapshots(steps=[50])
    again = loaded.resume(rule=Hysteretic, explore=SometimesBack, world=WORLD)
    np.testing.assert_array_equal(again.snapshots(steps=[50]), setting.snapshots(steps=[50]))

    SCALE = 2.0
    with pytest.raises(gridrl.SavedFileError, match="code"):
        sweep(checkpoint=folder / "blocks")
    np.testing.assert_array_equal(result.retrain(setting.label).q[0], setting.q[0])  # with the code that it began with
    np.testing.assert_array_equal(alone.snapshots(steps=[50]), again.snapshots(steps=[50]))
    with pytest.raises(gridrl.ReplayError, match="has changed"):
        loaded.resume(rule=Hysteretic, explore=SometimesBack, world=WORLD).snapshots(steps=[50])


if __name__ == "__main__":
    globals()[sys.argv[1]](Path(sys.argv[2]))
