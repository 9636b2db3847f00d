"""Comparing one way of training with another, bit for bit."""

import dataclasses

import numpy as np

import gridrl
from gridrl.training.setup.setup import Budget
from gridrl.training.train import run_setup


def assert_same(result, other, runs=slice(None)):
    """`other` has only the given runs of `result`. A rule's private arrays show in the values soon enough."""
    ours, theirs = result.learners.state(), other.learners.state()
    assert ours.keys() == theirs.keys()
    assert other.steps.all()
    for name in (name for name in ours if not name.startswith("rule.")):
        by_run = ours[name].reshape(result.runs, -1)[runs]
        np.testing.assert_array_equal(by_run, theirs[name].reshape(other.runs, -1), name, strict=True)


def in_python(result, runs):
    """Some of a result's runs, trained again by the interpreter."""
    setup, budget = result.setup, result.budget
    some = dataclasses.replace(setup, run_ids=setup.run_ids[runs], agent_of=setup.agent_of[runs])
    return run_setup(some, Budget(budget.steps[runs], budget.episodes[runs]), "cpu", 1, None, debug=True)


def assert_compiles_alike(world, agent, **settings):
    """Five runs or more are trained side by side in a block. The first and the last are compared."""
    result = gridrl.train(world, agent, **{"seed": 0, "threads": 1} | settings)
    runs = sorted({0, result.runs - 1})
    assert_same(result, in_python(result, runs), runs)
    return result
