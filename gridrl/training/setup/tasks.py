"""From worlds to what the engine runs: their dynamics, starts and time limits in training, and their encoding."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from gridrl.agents.encoders.discretiser import Binning
from gridrl.agents.parts import Sizes
from gridrl.engine.learning.sources import Relayed, Simulated, Tabulated
from gridrl.engine.records import NEVER
from gridrl.engine.task import Task
from gridrl.training.setup.encoding import Encoding
from gridrl.training.setup.survey import survey_of
from gridrl.worlds.finite.tabular import tabulate
from gridrl.worlds.finite.world import FiniteWorld
from gridrl.worlds.world import World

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
        return _finite_task(worlds, exploring_starts, waits)
    encoding = Encoding(world.observation_space, world.action_space, binning)
    tiles = binning and binning.tiles
    if world.is_external:
        return Task(Relayed.of(num_envs), encoding.sizes, [NEVER], tiles=tiles, masked=True)
    dynamics = world.dynamics() if world.has_code else None
    blank = world.blank if dynamics is None else dynamics.blank()
    source = Simulated.of(dynamics, blank, encoding.encoder(), encoding.action_levels())
    return Task(source, encoding.sizes, [world.max_episode_steps or NEVER], tiles=tiles)


def _finite_task(worlds: Sequence[FiniteWorld], exploring_starts: Sequence[bool | str], waits: bool) -> Task:
    starts, limits, traps = zip(*map(partial(_as_practised, waits=waits), worlds, exploring_starts), strict=True)
    models = [world.model for world in worlds]
    turns = max(survey_of(world).most_actions for world in worlds) if "in_turn" in exploring_starts else 0
    tabular = tabulate(models, starts)  # which checks that they are of one size
    legal = None if all(model.legal.all() for model in models) else np.stack([model.legal for model in models])
    return Task(Tabulated.of(tabular, turns), sizes_of(worlds[0], None), limits, traps, legal)


def has_episodes(world: World, exploring_starts: bool | str) -> bool:
    """False where training is one stream of steps that never ends."""
    if exploring_starts or world.max_episode_steps or not isinstance(world, FiniteWorld):
        return True
    return not survey_of(world).traps[world.model.start > 0].all()


def _as_practised(world: FiniteWorld, exploring_starts: bool | str, waits: bool) -> tuple[Any, int, Any]:
    """The starts and the time limit that training uses, and the only states in which that limit applies, if not all."""
    limit, start, states = world.max_episode_steps, world.model.start, world.model.states
    if exploring_starts == "in_turn":
        return survey_of(world).acting, 1, None
    if exploring_starts:
        return survey_of(world).worthwhile, min(limit or NEVER, _LONGEST_EXPLORING_EPISODE), None
    if limit is not None or not has_episodes(world, exploring_starts):
        return start, limit or NEVER, None
    if (traps := survey_of(world).traps).any():  # one episode that could no longer end would hide the rest of the world
        return start, max(_SHORTEST_TRAPPED_EPISODE, 4 * states), traps
    if waits:  # a policy that circles would never change, and its episode would fill the memory
        return start, max(_SHORTEST_STUCK_EPISODE, 4 * states), np.ones(states, bool)
    return start, NEVER, None
