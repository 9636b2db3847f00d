"""Everything that decides what a batch of runs learns, checked and with the defaults filled in."""

from dataclasses import dataclass, field, fields
from functools import cached_property
from typing import Any, Self

import numpy as np

from gridrl.agents.agent import Agent
from gridrl.agents.custom import frozen
from gridrl.agents.encoders.discretiser import Binning, Discretiser
from gridrl.agents.encoders.tiles import Tiling
from gridrl.agents.explorers import Follow
from gridrl.agents.parts import Sizes
from gridrl.agents.rules import CertaintyEquivalence
from gridrl.checks import whole_number
from gridrl.engine.batch import Agents
from gridrl.engine.learners import Learners
from gridrl.engine.records import NEVER
from gridrl.engine.task import Counts, Task
from gridrl.errors import GridrlError
from gridrl.planning.judge import Judge
from gridrl.training.setup.defaults import agent_for, budget_for, defaults_for, exact_planner_for, filled_in
from gridrl.training.setup.encoding import Encoding, is_discrete
from gridrl.training.setup.given_policies import with_policies_fitted
from gridrl.training.setup.tasks import has_episodes, sizes_of, task_for
from gridrl.worlds.finite.world import FiniteWorld
from gridrl.worlds.world import World

_POINTS_BY_STEP, _POINTS_BY_EPISODE = 64, 512


@dataclass(frozen=True, eq=False)
class Setup:
    """Run `i` has the agent `agents[agent_of[i]]`, and the streams and world that `run_ids[i]` names.

    `earlier` has the worlds that training was moved on from, each with the steps that the runs had made by then,
    and the `agents` and `agent_of` that they had there.
    Users' code in its worlds and agents is frozen.
    """

    worlds: list[World]
    agents: list[Agent]
    agent_of: Counts
    run_ids: Counts
    seed: int
    num_envs: int
    binning: Binning | None
    curve_points: int
    by_episode: bool
    count_visits: bool = False
    earlier: list[tuple[list[World], Counts, list[Agent], Counts]] = field(default_factory=list)

    def world_of(self, run: int) -> World:
        return self.worlds[self.run_ids[run] % len(self.worlds)]

    def alike(self, runs: Counts) -> list[Counts]:
        """Positions in `runs`, in groups that share a world and an agent."""
        return grouped(self.run_ids[runs] % len(self.worlds) * len(self.agents) + self.agent_of[runs])

    @cached_property
    def sizes(self) -> Sizes:
        return sizes_of(self.worlds[0], self.binning)

    @property
    def table_shape(self) -> tuple[int, int]:
        return self.sizes[1:]

    def encoding(self, world: World) -> Encoding:
        shown = getattr(world, "observation", "state")
        if shown == "local":
            raise GridrlError("a local view doesn't say which cell the table should look up; use another observation")
        locate = world.states_shown_by if shown == "coordinates" else None  # type: ignore[attr-defined]
        return Encoding(world.observation_space, world.action_space, self.binning, locate)

    @cached_property
    def batch(self) -> Agents:
        return Agents(self.agents, self.sizes, self.count_visits)

    @cached_property
    def task(self) -> Task:
        agent_in = np.zeros(len(self.worlds), int)
        agent_in[self.run_ids % len(self.worlds)] = self.agent_of
        starts = [self.agents[number].exploring_starts for number in agent_in]
        return task_for(self.worlds, starts, self.binning, self.num_envs, self.agents[0].waits_for_ends)

    def new_learners(self) -> Learners:
        """Fresh tables, with environments that are seeded and not yet started."""
        self.batch.check_fits(len(self.run_ids), self.num_envs, self.curve_points)
        shared = ("agent_of", "run_ids", "seed", "num_envs", "curve_points", "by_episode")
        return Learners(self.task, self.batch, **{name: getattr(self, name) for name in shared})

    def judge(self, run: int) -> Judge:
        world, agent = self.world_of(run), self.agents[self.agent_of[run]]
        if not isinstance(world, FiniteWorld) or agent.gamma is None:
            raise GridrlError(f"the planner can only judge a finite world, and {world.name} is not one")
        if (key := (id(world), self.agent_of[run])) not in self._judges:
            self._judges[key] = Judge(world, agent.gamma, agent=agent)
        return self._judges[key]

    @cached_property
    def _judges(self) -> dict[tuple[int, int], Judge]:
        return {}

    def __getstate__(self) -> dict[str, Any]:
        return {each.name: getattr(self, each.name) for each in fields(self)}


@dataclass(frozen=True, eq=False)
class Budget:
    """Each run stops at its `steps` or its `episodes`, or if `until_optimal`, once the planner says so."""

    steps: Counts
    episodes: Counts
    until_optimal: bool = False

    @classmethod
    def of(cls, setup: Setup, steps: int | None, episodes: int | None) -> Self:
        runs = len(setup.run_ids)
        if steps is None and episodes is not None:
            for run, *_ in setup.alike(np.arange(runs)):
                if not has_episodes(setup.world_of(run), setup.agents[setup.agent_of[run]].exploring_starts):
                    raise GridrlError(
                        f"{setup.world_of(run).name} never ends, so it has no episodes to count: "
                        "give steps=, or give the world max_episode_steps"
                    )
        if steps is not None or episodes is not None:
            return cls(
                np.full(runs, checked_amount("steps", steps)), np.full(runs, checked_amount("episodes", episodes))
            )
        most, until_optimal = np.empty(runs, np.int64), np.empty(runs, bool)
        for alike in setup.alike(np.arange(runs)):
            world, agent = setup.world_of(alike[0]), setup.agents[setup.agent_of[alike[0]]]
            most[alike], until_optimal[alike] = budget_for(world, agent, setup.num_envs)
        if until_optimal.any() != until_optimal.all():
            raise GridrlError(
                "some of these runs predict or move by chance, and some do neither, so give a budget: steps="
            )
        return cls(most, np.full(runs, NEVER), bool(until_optimal[0]))


def grouped(keys: Counts) -> list[Counts]:
    """The positions of each distinct key."""
    order = np.argsort(keys, kind="stable")
    return np.split(order, np.flatnonzero(np.diff(keys[order])) + 1)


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
    device: str = "cpu",
) -> Setup:
    """The setup of `runs` runs of one agent. By default there is one run for each world."""
    worlds = [world.frozen() for world in worlds]
    runs = len(worlds) if runs is None else whole_number("runs", runs, 1, 2**31 - 1)
    num_envs = whole_number("num_envs", num_envs, 1, 2**31 - 1)
    if runs < len(worlds):
        raise GridrlError(f"runs={runs} would leave some of the {len(worlds)} worlds untrained")
    binning, points = fit_bins(worlds[0], discretiser), checked_points(curve_points, by_episode)
    agents = [complete(agent, world, device, binning, by_episode) for world in worlds]
    if len({type(each) for each in agents}) > 1:  # a batch has one rule
        exactly = any(isinstance(each, CertaintyEquivalence) for each in agents)
        agents = [exact_planner_for(world, by_episode) if exactly else defaults_for(world).agent for world in worlds]
    distinct = {each: number for number, each in enumerate(dict.fromkeys(agents))}
    # Python's steps are so slow that counting is free, and they can't be made again to count later.
    count_visits = worlds[0].is_external
    batch = Agents(list(distinct), sizes_of(worlds[0], binning), count_visits)
    batch.check_fits(runs, num_envs, points)
    run_ids = np.arange(runs)
    agent_of = np.array([distinct[each] for each in agents])[run_ids % len(agents)]
    setup = Setup(worlds, list(distinct), agent_of, run_ids, seed, num_envs, binning, points, by_episode, count_visits)
    vars(setup)["batch"] = batch
    return setup


def complete(
    agent: Agent | None, world: World, device: str = "cpu", binning: Binning | None = None, by_episode: bool = False
) -> Agent:
    """The agent, with the world's defaults for whatever it leaves open, if the two make sense together."""
    if agent is None:
        agent = agent_for(world, device, by_episode, binning is not None)
    if not isinstance(agent, Agent) or type(agent) is Agent:
        raise GridrlError(f"expected an agent such as gridrl.QLearning(), not {agent!r}")
    if (agent.exploring_starts or isinstance(agent, CertaintyEquivalence)) and not world.finite:
        culprit = "CertaintyEquivalence" if isinstance(agent, CertaintyEquivalence) else "exploring_starts"
        raise GridrlError(f"{culprit} needs a finite world, and {world.name} is not one")
    if agent.waits_for_ends and not has_episodes(world, agent.exploring_starts):
        raise GridrlError(
            f"{type(agent).__name__} learns when an episode ends, and {world.name} never ends: "
            "give the world max_episode_steps, or use another rule"
        )
    if isinstance(binning, Tiling) and not (agent.takes_tiles and not isinstance(agent.explore, Follow)):
        culprit = type(agent.explore if agent.takes_tiles else agent).__name__
        raise GridrlError(f"{culprit} needs a list of states, which tiles don't give; use a Discretiser")
    return frozen(filled_in(with_policies_fitted(agent, world, binning), world))


def fit_bins(world: World, discretiser: Discretiser | None) -> Binning | None:
    if discretiser is not None and not isinstance(discretiser, Discretiser):
        raise GridrlError(f"expected a gridrl.Discretiser or TileCoder, not {discretiser!r}")
    if world.finite or type(world.observation_space).__name__ != "Box":
        if discretiser is not None:
            raise GridrlError(f"{world.name} has discrete states, so it takes no discretiser")
        return None
    if discretiser is None and is_discrete(world.observation_space):  # an integer Box is a set of cells
        return None
    usual = defaults_for(world).discretiser
    return (discretiser or usual).fit(world.observation_space, world.action_space, usual)  # type: ignore[union-attr]


def checked_points(curve_points: Any, by_episode: bool) -> int:
    if curve_points is None:
        return _POINTS_BY_EPISODE if by_episode else _POINTS_BY_STEP
    points = whole_number("curve_points", curve_points, 2, 2**30)
    return points + points % 2  # curves halve in pairs
