"""Everything that decides what a batch of runs learns, checked and with the defaults filled in."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from gymnasium import spaces
from numpy.typing import NDArray

from gridrl.agents.agent import Agent
from gridrl.agents.discretiser import Binning, Discretiser
from gridrl.checks import whole_number
from gridrl.engine.learners import Learners, check_fits
from gridrl.engine.records import NEVER
from gridrl.engine.sampling import pack
from gridrl.engine.tasks import BinnedTask, FiniteTask
from gridrl.errors import GridrlError
from gridrl.planning import structure
from gridrl.planning.judge import Judge
from gridrl.planning.scoring import horizon
from gridrl.training.defaults import defaults_for, most_steps, usual_gamma, worthwhile_starts
from gridrl.training.encoding import Encoding
from gridrl.worlds.continuous import ContinuousWorld
from gridrl.worlds.finite import FiniteWorld
from gridrl.worlds.grid import GridWorld
from gridrl.worlds.model import Model
from gridrl.worlds.world import NO_LIMIT, World

Counts = NDArray[np.int64]

_POINTS_BY_STEP, _POINTS_BY_EPISODE = 64, 512
_LONGEST_EXPLORING_EPISODE = 100  # so that time is spread evenly, and not spent wherever episodes drift to


@dataclass(frozen=True, eq=False)
class Setup:
    """Run `i` has the agent `agents[agent_of[i]]`, and the streams and world that `run_ids[i]` names."""

    worlds: list[World]
    agents: list[Agent]
    agent_of: Counts
    run_ids: Counts
    seed: int
    num_envs: int
    binning: Binning | None
    curve_points: int
    by_episode: bool

    def world_of(self, run: int) -> World:
        return self.worlds[self.run_ids[run] % len(self.worlds)]

    @cached_property
    def table_shape(self) -> tuple[int, int]:
        return table_shape(self.worlds[0], self.binning)

    def encoding(self, world: World) -> Encoding:
        binning = self.binning
        if isinstance(world, GridWorld) and world.observation == "local":
            raise GridrlError("a local view doesn't say which cell the table should look up; use another observation")
        if isinstance(world, GridWorld) and world.observation == "coordinates":
            binning = Binning([np.arange(size - 1) + 0.5 for size in world.layout.shape], range(world.model.actions))
        return Encoding(world.observation_space, world.action_space, binning)

    def new_learners(self) -> Learners:
        """Fresh tables, with environments that are seeded and not yet started."""
        world = self.worlds[0]
        task: Any = None
        legal = np.broadcast_to(True, (1, *self.table_shape))
        limits = [world.max_episode_steps or NO_LIMIT]
        if isinstance(world, FiniteWorld):
            agent_of = dict(zip((self.run_ids % len(self.worlds)).tolist(), self.agent_of.tolist(), strict=True))
            practised = [
                _as_practised(each, self.agents[agent_of.get(number, 0)])
                for number, each in enumerate(self.worlds)
                if isinstance(each, FiniteWorld)
            ]
            models, limits = [model for model, _ in practised], [limit for _, limit in practised]
            task, legal = FiniteTask(pack(models)), np.stack([model.legal for model in models])
        elif isinstance(world, ContinuousWorld) and self.binning is not None:
            task = BinnedTask(world.physics, self.binning.for_kernels(), self.binning.levels)
        return Learners(
            task,
            legal,
            limits,
            self.agents,
            agent_of=self.agent_of,
            run_ids=self.run_ids,
            seed=self.seed,
            num_envs=self.num_envs,
            curve_points=self.curve_points,
            by_episode=self.by_episode,
        )

    def judge(self, run: int) -> Judge:
        world, gamma = self.world_of(run), self.agents[self.agent_of[run]].gamma
        if not isinstance(world, FiniteWorld) or gamma is None:
            raise GridrlError(f"the planner can only judge a finite world, and {world.name} is not one")
        if (key := (id(world), gamma)) not in self._judges:
            self._judges[key] = Judge(world, gamma)
        return self._judges[key]

    @cached_property
    def _judges(self) -> dict[tuple[int, float], Judge]:
        return {}

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_judges"}


@dataclass(frozen=True, eq=False)
class Budget:
    """Each run stops at its `steps` or its `episodes`, or if `until_optimal`, once the planner says so."""

    steps: Counts
    episodes: Counts
    until_optimal: bool = False

    @classmethod
    def of(cls, setup: Setup, steps: int | None, episodes: int | None) -> Self:
        runs = len(setup.run_ids)
        if steps is None and episodes is None:
            usual = [defaults_for(world).steps for world in setup.worlds]
            if None in usual and any(usual):
                raise GridrlError("some of these worlds move by chance and some don't, so give a budget: steps=")
            most = [
                most_steps(world, setup.num_envs) if fixed is None and isinstance(world, FiniteWorld) else fixed
                for world, fixed in zip(setup.worlds, usual, strict=True)
            ]
            return cls(np.array(most)[setup.run_ids % len(most)], np.full(runs, NEVER), None in usual)
        return cls(np.full(runs, checked_amount("steps", steps)), np.full(runs, checked_amount("episodes", episodes)))


def _as_practised(world: FiniteWorld, agent: Agent) -> tuple[Model, int]:
    """The model and the time limit that training uses."""
    model, limit = world.model, world.max_episode_steps
    if agent.exploring_starts:
        starts = worthwhile_starts(model)
        return replace(model, start=starts / starts.sum()), min(limit or NO_LIMIT, _LONGEST_EXPLORING_EPISODE)
    if limit is None and (structure.traps(model).any() or not structure.every_step_costs(model)):
        limit = min(horizon(world), NO_LIMIT)  # or one endless episode would hide the rest of the world
    return model, limit or NO_LIMIT


def checked_amount(unit: str, amount: Any) -> int:
    return NEVER if amount is None else whole_number(unit, amount, 1, NEVER // 4)


def prepare(
    worlds: list[World],
    agent: Agent | None,
    *,
    runs: Any,
    num_envs: Any,
    seed: int,
    discretiser: Discretiser | None,
    curve_points: Any,
    by_episode: bool,
) -> Setup:
    """The setup of `runs` runs of one agent. By default there is one run for each world."""
    runs = len(worlds) if runs is None else whole_number("runs", runs, 1, 2**31 - 1)
    num_envs = whole_number("num_envs", num_envs, 1, 2**31 - 1)
    if runs < len(worlds):
        raise GridrlError(f"runs={runs} would leave some of the {len(worlds)} worlds untrained")
    agents = [
        complete(agent, world)
        for world in (worlds if agent is None or getattr(agent, "gamma", 0) is None else worlds[:1])
    ]
    binning, points = fit_bins(worlds[0], discretiser), checked_points(curve_points, by_episode)
    check_fits(agents, *table_shape(worlds[0], binning), runs, num_envs, points)
    distinct = {each: number for number, each in enumerate(dict.fromkeys(agents))}
    run_ids = np.arange(runs)
    agent_of = np.array([distinct[each] for each in agents])[run_ids % len(agents)]
    return Setup(worlds, list(distinct), agent_of, run_ids, seed, num_envs, binning, points, by_episode)


def complete(agent: Agent | None, world: World) -> Agent:
    """The agent, with the world's defaults for whatever it leaves open."""
    if agent is None:
        return defaults_for(world).agent
    if not isinstance(agent, Agent) or not hasattr(agent, "rule"):
        raise GridrlError(f"expected an agent such as gridrl.QLearning(), not {agent!r}")
    if agent.exploring_starts and not isinstance(world, FiniteWorld):
        raise GridrlError(f"exploring_starts needs a finite world, and {world.name} is not one")
    return agent.replace(gamma=usual_gamma(world)) if agent.gamma is None else agent


def fit_bins(world: World, discretiser: Discretiser | None) -> Binning | None:
    if discretiser is not None and not isinstance(discretiser, Discretiser):
        raise GridrlError(f"expected a gridrl.Discretiser, not {discretiser!r}")
    if isinstance(world, FiniteWorld) or not isinstance(world.observation_space, spaces.Box):
        if discretiser is not None:
            raise GridrlError(f"{world.name} has discrete states, so it takes no discretiser")
        return None
    discretiser = discretiser or defaults_for(world).discretiser
    assert discretiser is not None
    return discretiser.fit(world.observation_space, world.action_space)


def table_shape(world: World, binning: Binning | None) -> tuple[int, int]:
    if isinstance(world, FiniteWorld):
        return world.model.states, world.model.actions
    encoding = Encoding(world.observation_space, world.action_space, binning)
    return encoding.states, len(encoding.levels)


def checked_points(curve_points: Any, by_episode: bool) -> int:
    if curve_points is None:
        return _POINTS_BY_EPISODE if by_episode else _POINTS_BY_STEP
    points = whole_number("curve_points", curve_points, 2, 2**30)
    return points + points % 2  # curves halve in pairs
