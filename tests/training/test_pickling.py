"""Results come back from other processes."""

import multiprocessing
import os
import pickle
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from gymnasium.spaces import Discrete

import gridrl

SHARED = {"runs": 2, "steps": 200, "seed": 0}


def own_parts(pay):
    """None of these can be imported by name."""

    @gridrl.rule(memory={"count": gridrl.Memory()})
    def Counting(q, step, settings, memory):
        q[step.state, step.action] += settings.alpha * (step.reward - q[step.state, step.action])
        memory.count[0] += pay

    world = gridrl.Simulator(
        lambda random: (0,), lambda state, action, random: ((action,), pay * action, True), Discrete(2), Discrete(2)
    )
    return world, Counting(gamma=0.5)


def job(own):
    world, agent = own_parts(2.0) if own else (gridrl.CliffWalking(), gridrl.QLearning(0.5, 1.0))
    result, swept = gridrl.train(world, agent, **SHARED), gridrl.sweep(world, agent, {"alpha": [0.5, 1]}, **SHARED)
    _ = result.visits, result.estimate(), swept.summary()  # what these keep must not get in the way
    return result, swept


def assert_whole(returned, here):
    (result, swept), (ours, our_sweep) = returned, here
    np.testing.assert_array_equal(result.resume(steps=50).q, ours.resume(steps=50).q)
    np.testing.assert_array_equal(result.snapshots(steps=[70]), ours.snapshots(steps=[70]))
    np.testing.assert_equal(result.memory, ours.memory)
    assert swept.summary() == our_sweep.summary()
    np.testing.assert_array_equal(swept.retrain().q, our_sweep.retrain().q)


@pytest.mark.parametrize("own", [False, True])
def test_results_come_back_from_a_worker(own):
    here = job(own)
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert_whole(pool.apply(job, [own]), here)
    assert pickle.loads(pickle.dumps(here[1].best)).greedy.tolist() == here[1].best.greedy.tolist()


SCRIPT = """
import multiprocessing, joblib, gridrl

PAY = 1.0

@gridrl.rule
def Paid(q, step, settings, memory):
    q[step.state, step.action] = PAY

def job(seed):
    return gridrl.train(gridrl.CliffWalking(), Paid(gamma=1), steps=5, seed=seed)

if __name__ == "__main__":
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        results = [pool.apply(job, [0]), *joblib.Parallel(2)([joblib.delayed(job)(0)])]
    PAY = 2.0
    assert [result.agent for result in results] == [Paid(gamma=1)] * 2
    assert [result.resume(steps=5).q.max() for result in results] == [1, 1]  # each keeps what it was trained with
    assert job(0).q.max() == 2  # and the script's own rule still sees its globals
"""


def test_a_scripts_rule_comes_back_as_itself(tmp_path):
    (script := tmp_path / "script.py").write_text(SCRIPT)
    variables = {"NUMBA_DISABLE_JIT": "1", "PYTHONPATH": str(Path(gridrl.__file__).parents[1])}
    subprocess.run([sys.executable, script], env=os.environ | variables, check=True)


def test_a_result_that_was_loaded_without_its_code_pickles(tmp_path):
    result, _ = job(own=True)
    result.save(tmp_path / "own.npz")
    np.testing.assert_equal(pickle.loads(pickle.dumps(gridrl.load(tmp_path / "own.npz"))).memory, result.memory)
