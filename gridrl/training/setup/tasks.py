"""From worlds to what the engine runs: their dynamics, starts and time limits in training, and their encoding."""

from collections.abc import Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from gridrl.agents.discretiser import Binning
from gridrl.agents.parts import Sizes
from gridrl.engine.sources import InTurn, Looked, Outcomes, Relay
from gridrl.engine.task import Task
from gridrl.training.setup.encoding import Encoding
from gridrl.training.setup.survey import survey_of
from gridrl.worlds.finite.tabular import tabulate
from gridrl.worlds.finite.world import FiniteWorld
from gridrl.worlds.world import NO_LIMIT, World

_LONGEST_EXPLORING_EPISODE = 100  # so that time is spread evenly, and not spent wherever episodes drift to
_SHORTEST_STUCK_EPISODE = 100_000
_SHORTEST_TRAPPED_EPISODE = 1000  # long enough to learn what a trap is worth


def sizes_of(world: World, binning: Binning | None) -> Sizes:
    if isinstance(world, FiniteWorld):
        return Sizes(world.model.states, world.model.states, world.model.actions)
    return Encoding(world.observation_space, world.action_space, binning).sizes


def task_for(
    worlds: Sequence[Any], exploring_starts: Sequence[bool | str], binning: Binning | None, num_envs: int, waits: bool
) -> Task:
    """`exploring_starts` is by world. An agent that `waits` learns nothing until an episode is over."""
    world = worlds[0]
    if world.finite:
        return _finite_task(worlds, exploring_starts, num_envs, waits)
    encoding = Encoding(world.observation_space, world.action_space, binning)
    coding = (binning or Binning).coding
    if world.is_external:
        relay = Relay(np.zeros(num_envs, np.int64), np.zeros(num_envs), np.zeros(num_envs, bool))
        return Task(relay, relay.blank(), encoding.sizes, [NO_LIMIT], seats=_own_number, coding=coding, masked=True)
    dynamics = world.dynamics() if world.has_code else None
    return Task(
        dynamics,
        world.blank if dynamics is None else dynamics.blank(),
        encoding.sizes,
        [world.max_episode_steps or NO_LIMIT],
        encoder=encoding.encoder(),
        actions=encoding.action_levels(),
        coding=coding,
    )


def _finite_task(
    worlds: Sequence[FiniteWorld], exploring_starts: Sequence[bool | str], num_envs: int, waits: bool
) -> Task:
    starts, limits, traps = zip(*map(partial(_as_practised, waits=waits), worlds, exploring_starts), strict=True)
    models = [world.model for world in worlds]
    tabular = tabulate(models, starts)
    in_turn = "in_turn" in exploring_starts
    turns = max(survey_of(world).most_actions for world in worlds) if in_turn else 0
    dynamics: Any = InTurn(tabular, num_envs, turns) if in_turn else Looked(tabular)
    legal = None if all(model.legal.all() for model in models) else np.stack([model.legal for model in models])
    seats: Any = _WorldAndTurn(turns) if in_turn else _own_world
    return Task(
        dynamics,
        dynamics.blank(),
        sizes_of(worlds[0], None),
        limits,
        traps,
        seats,
        legal,
        actions=Outcomes(tabular),
    )


def _as_practised(world: FiniteWorld, exploring_starts: bool | str, waits: bool) -> tuple[Any, int, Any]:
    """The starts and the time limit that training uses, and the only states in which that limit applies, if not all."""
    limit = world.max_episode_steps
    if exploring_starts == "in_turn":
        return survey_of(world).acting, 1, None
    if exploring_starts:
        return survey_of(world).worthwhile, min(limit or NO_LIMIT, _LONGEST_EXPLORING_EPISODE), None
    if (
        limit is None and (traps := survey_of(world).traps).any()
    ):  # one endless episode would hide the rest of the world
        return world.model.start, max(_SHORTEST_TRAPPED_EPISODE, 4 * world.model.states), traps
    if limit is None and waits:  # a policy that circles would never change, and its episode would fill the memory
        return (
            world.model.start,
            max(_SHORTEST_STUCK_EPISODE, 4 * world.model.states),
            np.ones(world.model.states, bool),
        )
    return world.model.start, limit or NO_LIMIT, None


def _own_number(worlds: Any, envs: Any) -> dict[int, Any]:
    return {1: envs}


def _own_world(worlds: Any, envs: Any) -> dict[int, Any]:
    return {1: worlds}


class _WorldAndTurn(NamedTuple):
    actions: int

    def __call__(self, worlds: Any, envs: Any) -> dict[int, Any]:
        return {1: worlds, 2: envs * self.actions}
