"""Measuring tables against the planner, at any point of training."""

import hashlib
from collections.abc import Callable
from functools import reduce
from typing import Any

import numpy as np

from gridrl.agents.agent import Agent
from gridrl.agents.explorers import Follow
from gridrl.engine.task import Counts
from gridrl.errors import GridrlError
from gridrl.planning.evaluate import evaluate
from gridrl.planning.judge import Judge
from gridrl.solving import solve
from gridrl.training.curves import Floats
from gridrl.training.results.policy import distinct, played_choices
from gridrl.training.results.rerun import Measure, Tables
from gridrl.training.setup.setup import Setup
from gridrl.training.setup.survey import survey_of
from gridrl.training.setup.tasks import sizes_of
from gridrl.worlds.finite.model import spread

Yardstick = Callable[[Tables], Floats]


def predicted_policy(agent: Agent, world: Any) -> Floats | None:
    """By state and action, the chances of the policy whose values the agent learns; None if it seeks the best."""
    if isinstance(agent.explore, Follow) and agent.predicts:
        return agent.explore.policy.chances(sizes_of(world, None))
    return world.model.legal.astype(float) if (world.model.legal.sum(axis=1) == 1).all() else None


def state_values(q: Tables, policy: Floats | None) -> Floats:
    by_action = np.moveaxis(q, -1, 0)  # NumPy is slow to reduce along a short last axis
    if policy is None:
        return reduce(np.maximum, by_action).astype(float)
    terms = (np.where(chance > 0, values, 0) * chance for values, chance in zip(by_action, policy.T, strict=True))
    return reduce(np.add, terms)  # an illegal action holds -inf, and has no chance


def _gap(judge: Judge, agent: Agent) -> Yardstick:
    before: dict[bytes, float] = {}

    def gaps(q: Tables) -> Floats:
        """A policy is scored once, however many runs have it, and for as long as they keep it."""
        nonlocal before
        policies, which = distinct(played_choices(judge.world, q, None))
        keys = [hashlib.blake2b(policy).digest() for policy in np.ascontiguousarray(policies)]
        if new := [number for number, key in enumerate(keys) if key not in before]:
            before |= zip([keys[number] for number in new], judge.scorer.gaps(policies[new]), strict=True)
        before = {key: before[key] for key in keys}
        return np.array(list(before.values()))[which]

    return gaps


def _optimal(judge: Judge, agent: Agent) -> Yardstick:
    states = np.flatnonzero(survey_of(judge.world).acting)
    return lambda q: judge.right[states, played_choices(judge.world, q, None)[:, states]].mean(axis=1)


def _error(judge: Judge, agent: Agent) -> Yardstick:
    world, model = judge.world, judge.world.model
    policy, states = predicted_policy(agent, world), survey_of(world).acting
    if policy is None:
        exact = solve(world, agent.gamma).values
    else:
        exact = evaluate(world, policy, agent.gamma).values
        if not agent.exploring_starts:
            states = states & (spread(model.graph(model.possible & (policy > 0)[..., None]), model.start > 0) >= 0)
    if not (states := states & np.isfinite(exact)).any():
        raise GridrlError(f"with gamma={agent.gamma:g} no state has a finite value to measure an error from")
    # Indexing by a mask would lay the rows out by column, and a run's sum would then depend on how many there are.
    return lambda q: np.sqrt(((state_values(q, policy) - exact).compress(states, axis=1) ** 2).mean(axis=1))


YARDSTICKS = {"gap": _gap, "error": _error, "optimal": _optimal}


def measure_of(name: str) -> Measure:
    """Each run is measured in its own world, and for its own agent."""
    made: dict[Any, Yardstick] = {}

    def measure(setup: Setup, runs: Counts, q: Tables) -> Floats:
        values = np.empty(len(runs))
        for alike in setup.alike(runs):
            run = runs[alike[0]]
            if (key := (setup.world_of(run), setup.agent_of[run])) not in made:
                made[key] = YARDSTICKS[name](setup.judge(run), setup.agents[setup.agent_of[run]])
            values[alike] = made[key](q[alike])
        return values

    return measure
