"""Cutting a sweep into blocks of runs, and training one block.

A sweep's runs are numbered setting after setting: job `j` is run `j % runs` of setting `j // runs`.
"""

import dataclasses
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gridrl.agents.agent import Agent
from gridrl.engine.batch import Agents
from gridrl.engine.cpu.training import WIDTH
from gridrl.engine.task import Counts
from gridrl.errors import GridrlError
from gridrl.training.curves import Floats, History
from gridrl.training.loop import Progress
from gridrl.training.results.rerun import fingerprints_of
from gridrl.training.results.result import Result, scores_of
from gridrl.training.setup.setup import Budget, Setup, grouped
from gridrl.training.train import run_setup
from gridrl.worlds.world import World

# A few seconds' work, which is the most that Ctrl-C or a lost worker should cost.
_UPDATES_PER_BLOCK = {"cpu": 2**28, "cuda": 2**36}
_RUNS_TO_FILL_A_GPU = 2**15  # a thread each; fewer leave part of a large one idle
_GUESSED_EPISODE_LENGTH = 100
_BLOCKS_PER_SLOT = 16  # so that the last block keeps a cluster waiting only briefly
_WORKING_SPACE = 4  # scoring and reading curves copy parts of a block


@dataclass(frozen=True, eq=False)
class Block:
    """What the training of some jobs leaves. Every array but `x` has a row for each job."""

    jobs: Counts
    steps: Counts
    episodes: Counts
    greedy: Floats
    gaps: Floats  # NaN unless the world is finite
    loops: NDArray[np.bool_]
    shift: int
    x: Floats
    totals: Floats  # (jobs, 3, len(x)): `History`'s episodes, length and total_return
    q: NDArray[np.float32] | None
    updates: Counts
    fingerprints: NDArray[np.uint32]  # which a rerun is held to


@dataclass(frozen=True, eq=False)
class Plan:
    """All that decides a sweep's numbers. `shared` is the setup of a single run, for what all have in common."""

    shared: Setup
    agents: list[Agent]
    runs: int
    steps: int | None
    episodes: int | None
    eval_episodes: int
    keep_tables: bool
    code: list[str]

    @property
    def world(self) -> World:
        return self.shared.worlds[0]

    @property
    def jobs(self) -> int:
        return len(self.agents) * self.runs

    def setup(self, jobs: Counts) -> Setup:
        settings, agent_of = np.unique(jobs // self.runs, return_inverse=True)
        agents = [self.agents[setting] for setting in settings]
        return dataclasses.replace(self.shared, agents=agents, agent_of=agent_of, run_ids=jobs % self.runs)

    @cached_property
    def each_alone(self) -> list[Agents]:
        return [Agents([agent], self.shared.sizes) for agent in self.agents]

    @cached_property
    def budget(self) -> Budget:
        """By setting."""
        return Budget.of(self.setup(np.arange(len(self.agents)) * self.runs), self.steps, self.episodes)

    def __getstate__(self) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in dataclasses.fields(self)}

    def train(self, jobs: Counts, device: str, threads: int | None, progress: Progress | None = None) -> Result:
        setup = self.setup(jobs)
        if self.code != code_of(self.world, self.agents):
            raise GridrlError(
                "your rule, explorer or simulator is not as it was when the sweep began; on a cluster, every worker "
                "needs the same version of the module that holds it"
            )
        return run_setup(setup, Budget.of(setup, self.steps, self.episodes), device, threads, progress)

    def run(self, jobs: Counts, device: str, threads: int | None, progress: Progress | None = None) -> Block:
        result = self.train(jobs, device, threads, progress)
        scores = scores_of(result, self.eval_episodes)
        history, shift = History.of(result.learners), result.learners.curves.shift
        totals = np.stack([history.episodes, history.length, history.total_return], axis=1)
        tables = result.q if self.keep_tables else None
        ends = result.learners.updates, fingerprints_of(result.learners)
        return Block(jobs, result.steps, result.episodes, *scores, shift, history.x, totals, tables, *ends)

    def cut(self, jobs: Counts, size: int) -> list[Counts]:
        """`jobs` in blocks of at most `size`. Settings share a block where they share a kernel."""
        # A batch's curves coarsen for as long as any run goes on, which must not cost another setting its detail.
        apart = self.budget.until_optimal
        kinds = [number if apart else each.kind() for number, each in enumerate(self.each_alone)]
        numbered = {kind: number for number, kind in enumerate(dict.fromkeys(kinds))}
        group = np.array([numbered[kind] for kind in kinds])[jobs // self.runs]
        return [jobs[alike[first : first + size]] for alike in grouped(group) for first in range(0, len(alike), size)]

    def block_size(self, memory: int, device: str, threads: int, slots: int = 1) -> int:
        """How many runs to train at once, in `memory` bytes, when `slots` blocks are trained side by side."""
        shared, budget = self.shared, self.budget
        steps = min(int(budget.steps.max()), int(budget.episodes.max()) * _GUESSED_EPISODE_LENGTH)
        size = _UPDATES_PER_BLOCK[device] // (steps * (1 + max(each.planning for each in self.each_alone)))
        if slots > 1:
            size = min(size, self.jobs // (slots * _BLOCKS_PER_SLOT))
        full_lanes = (1 if self.each_alone[0].rule.loops else WIDTH // 2) * threads
        full_lanes = _RUNS_TO_FILL_A_GPU if device == "cuda" else full_lanes
        size = min(max(size // full_lanes, 1) * full_lanes, -(-self.jobs // slots))
        largest = max(each.bytes_per_run(shared.num_envs, shared.curve_points) for each in self.each_alone)
        return max(1, min(size, memory // (_WORKING_SPACE * largest)))


def code_of(world: World, agents: list[Agent]) -> list[str]:
    """Digests of whatever users' code the sweep runs, as it stands now."""
    kinds = {(type(agent), type(agent.explore)): agent for agent in agents}.values()
    parts = [part.digest for agent in kinds for part in (agent.rule, agent.explore.part)]
    return [*parts, "" if world.finite else getattr(world.dynamics(), "digest", "")]
