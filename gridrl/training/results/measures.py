"""Measuring runs at any point of training: against the planner, or by a user's own function."""

import hashlib
import numbers
from collections.abc import Callable, Mapping
from functools import partial, reduce
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gridrl.agents.agent import Agent
from gridrl.agents.explorers import Follow
from gridrl.agents.given import GivenPolicy
from gridrl.engine.learners import Learners
from gridrl.engine.task import Counts
from gridrl.errors import GridrlError
from gridrl.planning.evaluate import evaluate
from gridrl.planning.judge import Judge
from gridrl.planning.scoring import Policies
from gridrl.solving import solve
from gridrl.training.curves import Floats
from gridrl.training.results.policy import distinct, policies_of
from gridrl.training.results.rerun import Measure, Tables, memory_of
from gridrl.training.setup.setup import Setup
from gridrl.training.setup.survey import survey_of
from gridrl.training.setup.tasks import sizes_of
from gridrl.worlds.finite.model import spread

Function = Callable[[Tables, Mapping[str, NDArray[Any]]], Any]  # a user's, of one run's table and memory
Yardstick = Callable[[Tables, Policies], Floats]  # of some tables, and the policies that they stand for

MEMORY = "memory."  # before an array's name, it names a measure


def predicted_policy(agent: Agent, world: Any) -> Floats | None:
    """By state and action, the chances of the fixed policy whose values the agent learns; None if it seeks the best."""
    if not world.finite:
        return None
    if isinstance(target := agent.stands_for, GivenPolicy):
        return target.chances(sizes_of(world, None))
    if isinstance(agent.explore, Follow) and agent.predicts:
        return agent.explore.policy.chances(sizes_of(world, None))
    return world.model.legal.astype(float) if (world.model.legal.sum(axis=1) == 1).all() else None


def state_values(q: Tables, policy: Floats | None) -> Floats:
    by_action = np.moveaxis(q, -1, 0)  # NumPy is slow to reduce along a short last axis
    if policy is None:
        return reduce(np.maximum, by_action).astype(float)
    pairs = zip(by_action, np.moveaxis(policy, -1, 0), strict=True)
    # An illegal action holds -inf, and has no chance.
    return reduce(np.add, (np.where(chance > 0, values, 0) * chance for values, chance in pairs))


def _gap(judge: Judge, agent: Agent) -> Yardstick:
    before: dict[bytes, float] = {}

    def gaps(q: Tables, policies: Policies) -> Floats:
        """A policy is scored once, however many runs have it, and for as long as they keep it."""
        nonlocal before
        policies, which = distinct(policies)
        keys = [hashlib.blake2b(policy).digest() for policy in np.ascontiguousarray(policies)]
        if new := [number for number, key in enumerate(keys) if key not in before]:
            before |= zip([keys[number] for number in new], judge.scorer.gaps(policies[new]), strict=True)
        before = {key: before[key] for key in keys}
        return np.array([before[key] for key in keys])[which]

    return gaps


def _optimal(judge: Judge, agent: Agent) -> Yardstick:
    states = np.flatnonzero(survey_of(judge.world).acting)

    def shares(q: Tables, policies: Policies) -> Floats:
        if policies.ndim == 2:
            return judge.right[states, policies[:, states]].mean(axis=1)
        return (policies.take(states, axis=1) * judge.right[states]).sum(axis=2).mean(axis=1)

    return shares


def _error(judge: Judge, agent: Agent) -> Yardstick:
    if agent.table_holds != "values":
        raise GridrlError(
            f"{type(agent).__name__}'s table holds {agent.table_holds} and not values, so it has no error"
        )
    policy = predicted_policy(agent, judge.world)
    if policy is not None or agent.stands_for == "greedy":
        errors = _errors_from(judge, agent, policy)
        return lambda q, policies: errors(q)
    return lambda q, policies: np.concatenate(
        [_errors_from(judge, agent, own)(table[None]) for table, own in zip(q, policies, strict=True)]
    )


def _errors_from(judge: Judge, agent: Agent, policy: Floats | None) -> Callable[[Tables], Floats]:
    """From the exact values of `policy`, or with none, from the optimal ones."""
    world, model, states = judge.world, judge.world.model, survey_of(judge.world).acting
    # With no discount and no end, a value means something only beside the other states'.
    relative = policy is None and agent.gamma == 1 and judge.scorer.by_gain
    if policy is None:
        exact = solve(world, agent.gamma, average=relative).values
    else:
        exact = evaluate(world, policy, agent.gamma).values
        if not agent.exploring_starts:
            states = states & (spread(model.graph(model.possible & (policy > 0)[..., None]), model.start > 0) >= 0)
    if not (states := states & np.isfinite(exact)).any():
        raise GridrlError(f"with gamma={agent.gamma:g} no state has a finite value to measure an error from")

    def errors(q: Tables) -> Floats:
        # Indexing by a mask would lay the rows out by column, and a run's sum would then depend on how many there are.
        differences = (state_values(q, policy) - exact).compress(states, axis=1)
        return differences.std(axis=1) if relative else np.sqrt((differences**2).mean(axis=1))

    return errors


YARDSTICKS = {"gap": _gap, "error": _error, "optimal": _optimal}


def is_own(of: Any) -> bool:
    """Whether `of` is a user's function, or names an array in memory."""
    return callable(of) or (isinstance(of, str) and of.startswith(MEMORY))


def name_of(of: str | Function) -> str:
    name = of if isinstance(of, str) else getattr(of, "__name__", "")
    return name if isinstance(of, str) or name.isidentifier() else "measure"


def array_named(name: Any, memory: Mapping[str, NDArray[Any]]) -> NDArray[Any]:
    if not isinstance(name, str) or name not in memory:
        raise GridrlError(f"the agent's memory has no array {name!r}; it has {', '.join(memory) or 'none'}")
    return memory[name]


def measure_of(of: str | Function) -> Measure:
    """Each run is measured in its own world, and for its own agent."""
    if callable(of):
        return partial(_each_run, of, name_of(of))
    if is_own(of):
        return partial(_each_run, lambda q, memory: array_named(of.removeprefix(MEMORY), memory), of)
    made: dict[Any, Yardstick] = {}

    def measure(setup: Setup, learners: Learners, runs: Counts) -> Floats:
        values, q = np.empty(len(runs)), learners.q(runs)
        policies = policies_of(setup, learners, runs, q)
        for alike in setup.alike(runs):
            run = runs[alike[0]]
            if (key := (setup.world_of(run), setup.agent_of[run])) not in made:
                made[key] = YARDSTICKS[of](setup.judge(run), setup.agents[setup.agent_of[run]])
            values[alike] = made[key](q[alike], policies[alike])
        return values

    return measure


def _each_run(function: Function, name: str, setup: Setup, learners: Learners, runs: Counts) -> Floats:
    """The function is given copies, so nothing that it does can change training."""
    values, q, memory = np.empty(len(runs)), learners.q(runs), memory_of(learners, runs)
    for run in range(len(runs)):
        value = function(q[run], {key: array[run] for key, array in memory.items()})
        value = value.item() if isinstance(value, np.ndarray | np.generic) and value.size == 1 else value
        if not isinstance(value, numbers.Real):
            gave = f"an array of shape {value.shape}" if isinstance(value, np.ndarray) else repr(value)[:80]
            raise GridrlError(f"{name} must give one number for a run, not {gave}; snapshots() gives whole arrays")
        values[run] = value
    return values
