"""Carrying on from a result: as it was, with a user's code given again, or in a changed world."""

import copy
import dataclasses
from typing import Any

import numpy as np

from gridrl.agents.agent import Agent
from gridrl.agents.custom import CustomAgent, CustomExplorer, frozen
from gridrl.agents.tables.values import ILLEGAL
from gridrl.engine.learners import Learners
from gridrl.errors import GridrlError
from gridrl.training.setup.defaults import carrying_on
from gridrl.training.setup.setup import Setup, complete
from gridrl.training.setup.tasks import sizes_of
from gridrl.worlds.world import World, as_batch


def resumed(
    before: Setup, trained: Learners, world: Any, rule: Any, explore: Any, device: str, by_episode: bool
) -> tuple[Setup, Learners, bool]:
    """A copy of `trained` to train on, its setup, and whether the world has changed.

    On the CPU, a default agent gives way to one that is sure to find what has changed.
    """
    trained.check_finite()
    setup = dataclasses.replace(before, agents=[_with_code(agent, rule, explore) for agent in before.agents])
    if world is not None:
        setup = dataclasses.replace(setup, worlds=_checked([each.frozen() for each in as_batch(world)], before))
    moved = world is not None and not _is_same_simulator(setup.worlds[0], before.worlds[0])
    if moved:
        stages = [*before.earlier, (before.worlds, trained.runs["steps"].copy(), before.agents, before.agent_of)]
        setup = _carrying_on(before, setup, by_episode) if device == "cpu" else setup
        setup = dataclasses.replace(setup, earlier=stages)
    # Code that is given again serves the earlier worlds too.
    earlier = [
        (worlds, steps, [_with_code(agent, rule, explore) for agent in agents], agent_of)
        for worlds, steps, agents, agent_of in setup.earlier
    ]
    setup = dataclasses.replace(setup, earlier=earlier)
    return setup, carried_over(trained, setup, moved), moved


def carried_over(trained: Learners, setup: Setup, moved: bool) -> Learners:
    """New learners for `setup` that go on from `trained`. If the world has `moved` on, they begin new episodes."""
    learners, state, leaving = setup.new_learners(), trained.state(), ("envs.world",) * moved
    if moved:
        was_illegal, is_illegal = trained.values == ILLEGAL, learners.values == ILLEGAL
        state["values"] = np.where(was_illegal | is_illegal, learners.values, trained.values)
        state["remainders"] = np.zeros_like(state["remainders"])
        # A model that counts would blend the two worlds, and any would replay moves that are now illegal.
        if setup.agents[0].counts_outcomes or (learners.agents.planning and (is_illegal > was_illegal).any()):
            declared = learners.memory.declared
            leaving += tuple(
                name for name in declared if name.startswith("rule.") and not declared[name].counts_updates
            )
        if not learners.agents.counts_visits:  # as another agent may have
            leaving += ("visits",)
    try:
        learners.restore(state, trained.curves.shift, leaving=leaving)
    except ValueError as error:
        raise GridrlError(f"the code given keeps other arrays than the code that was trained: {error}") from None
    if moved:
        learners.end_episodes()
    return learners


def _carrying_on(before: Setup, after: Setup, by_episode: bool) -> Setup:
    """`after`, with the agents that go on in its worlds. They must share a rule, or all stay as they are."""
    runs = [
        (after.agents[after.agent_of[run]], before.world_of(run), after.world_of(run))
        for run in range(len(after.run_ids))
    ]
    chosen = {run: carrying_on(*run, by_episode) for run in dict.fromkeys(runs)}
    number = {agent: place for place, agent in enumerate(dict.fromkeys(chosen.values()))}
    if len(set(map(type, number))) > 1:
        return after
    return dataclasses.replace(after, agents=list(number), agent_of=np.array([number[chosen[run]] for run in runs]))


def _with_code(agent: Agent, rule: Any, explore: Any) -> Agent:
    """A part that isn't given again stays as it was frozen."""
    explorer = agent.explore if explore is None else _as(explore, agent.explore, CustomExplorer, "explore")
    agent = copy.copy(agent) if rule is None else _as(rule, agent, CustomAgent, "rule")
    vars(agent)["explore"] = explorer
    return agent


def _as(given: Any, saved: Any, base: Any, keyword: str) -> Any:
    """The saved settings, with the given code."""
    kind: Any = given if isinstance(given, type) else type(given)
    if not isinstance(saved, base):
        raise GridrlError(f"{keyword}= gives your own code again, and this was trained with {type(saved).__name__}")
    if not issubclass(kind, base) or kind.definition.defaults.keys() != saved.settings().keys():
        raise GridrlError(
            f"{keyword} must be {type(saved).__name__}, with the settings {list(saved.settings())}, not {given!r}"
        )
    if lost := saved.definition.memory.keys() - kind.definition.memory.keys():
        raise GridrlError(f"{keyword} must declare memory.{min(lost)}, which {type(saved).__name__} was trained with")
    return frozen(kind(**{field.name: getattr(saved, field.name) for field in dataclasses.fields(saved)}))


def _checked(worlds: list[World], before: Setup) -> list[World]:
    old, new = before.worlds[0], worlds[0]
    if len(worlds) > len(before.run_ids):
        raise GridrlError(f"{len(before.run_ids)} runs would leave some of the {len(worlds)} worlds untrained")
    if new.finite != old.finite or (
        sizes_of(new, None) != before.sizes
        if new.finite
        else (new.observation_space, new.action_space) != (old.observation_space, old.action_space)
    ):
        raise GridrlError(f"the new world must have the same states and actions as {old!r}, and it is {new!r}")
    for world in worlds:
        for agent in before.agents:
            complete(agent, world, binning=before.binning)
    return worlds


def _is_same_simulator(new: World, old: World) -> bool:
    return new.saved_as == old.saved_as == "Simulator" and new.saved() == old.saved()
