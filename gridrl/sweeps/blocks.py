"""Cutting a sweep into blocks of runs, and training one block.

A sweep's runs are numbered setting after setting: job `j` is run `j % runs` of setting `j // runs`.
"""

import dataclasses
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gridrl.checks import Progress
from gridrl.engine.records import TOTALS
from gridrl.engine.task import Counts
from gridrl.training.curves import Floats, History
from gridrl.training.results.figures import prediction_errors
from gridrl.training.results.rerun import fingerprints_of
from gridrl.training.results.result import Result
from gridrl.training.results.scored import scores_of
from gridrl.training.setup.setup import Budget, Setup, grouped
from gridrl.training.train import run_setup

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
    errors: Floats  # NaN unless the agent predicts
    shift: int
    x: Floats
    totals: Floats  # (jobs, totals, len(x)): those of a `History`
    q: NDArray[np.float32] | None
    memory: dict[str, NDArray[Any]] | None
    updates: Counts
    fingerprints: NDArray[np.uint32]  # which a rerun is held to


@dataclass(frozen=True, eq=False)
class Plan:
    """All that decides a sweep's numbers. Each setting has a setup with one run for each of its worlds."""

    setups: list[Setup]
    seed: int
    runs: int
    steps: int | None
    episodes: int | None
    eval_episodes: int
    keep_tables: bool
    code: list[str]

    @property
    def jobs(self) -> int:
        return len(self.setups) * self.runs

    def setup(self, jobs: Counts) -> Setup:
        """Of jobs whose settings have the same worlds."""
        settings, which = np.unique(jobs // self.runs, return_inverse=True)
        parts, run_ids = [self.setups[setting] for setting in settings], jobs % self.runs
        firsts = np.cumsum([0, *(len(part.agents) for part in parts)])
        agent_of = firsts[which] + np.stack([part.agent_of for part in parts])[which, run_ids % len(parts[0].worlds)]
        agents = [agent for part in parts for agent in part.agents]
        return dataclasses.replace(parts[0], agents=agents, agent_of=agent_of, run_ids=run_ids, seed=self.seed)

    @cached_property
    def budgets(self) -> list[Budget]:
        """By setting."""
        return [Budget.of(setup, self.steps, self.episodes) for setup in self.setups]

    def __getstate__(self) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in dataclasses.fields(self)}

    def train(self, jobs: Counts, device: str, threads: int | None, progress: Progress | None = None) -> Result:
        setup = self.setup(jobs)
        return run_setup(setup, Budget.of(setup, self.steps, self.episodes), device, threads, progress)

    def run(self, jobs: Counts, device: str, threads: int | None, progress: Progress | None = None) -> Block:
        result = self.train(jobs, device, threads, progress)
        scores = scores_of(result, self.eval_episodes)
        errors = prediction_errors(result.setup, result.learners)
        history, shift = History.of(result.learners), result.learners.curves.shift
        totals = np.stack([getattr(history, name) for name in TOTALS], axis=1)
        q, memory = (result.q, result.memory) if self.keep_tables else (None, None)
        ends = result.learners.updates, fingerprints_of(result.learners)
        return Block(jobs, result.steps, result.episodes, *scores, errors, shift, history.x, totals, q, memory, *ends)

    def cut(self, jobs: Counts, size_for: Callable[[Counts], int]) -> list[Counts]:
        """`jobs` in blocks. Settings share one where they share their worlds and a kernel.

        `size_for` gives the most runs in a block of some such settings.
        """
        kinds = [self._kind(setting) for setting in range(len(self.setups))]
        numbered = {kind: number for number, kind in enumerate(dict.fromkeys(kinds))}
        blocks = []
        for alike in grouped(np.array([numbered[kind] for kind in kinds])[jobs // self.runs]) if len(jobs) else ():
            size = size_for(np.unique(jobs[alike] // self.runs))
            blocks += np.split(jobs[alike], range(size, len(alike), size))
        return blocks

    def block_size(self, settings: Counts, memory: int, device: str, threads: int, slots: int = 1) -> int:
        """How many runs of `settings` to train at once, in `memory` bytes, when `slots` blocks train side by side."""
        setups, budgets = [self.setups[each] for each in settings], [self.budgets[each] for each in settings]
        steps = max(min(int(each.steps.max()), int(each.episodes.max()) * _GUESSED_EPISODE_LENGTH) for each in budgets)
        size = _UPDATES_PER_BLOCK[device] // (steps * (1 + max(each.batch.planning for each in setups)))
        if slots > 1:
            size = min(size, self.jobs // (slots * _BLOCKS_PER_SLOT))
        full_lanes = -(-setups[0].batch.rule.lanes // 2) * threads
        full_lanes = _RUNS_TO_FILL_A_GPU if device == "cuda" else full_lanes
        size = min(max(size // full_lanes, 1) * full_lanes, -(-self.jobs // slots))
        largest = max(each.batch.bytes_per_run(each.num_envs, each.curve_points) for each in setups)
        return max(1, min(size, memory // (_WORKING_SPACE * largest)))

    def _kind(self, setting: int) -> object:
        # A batch's curves coarsen for as long as any run goes on, which must not cost another setting its detail.
        setup = self.setups[setting]
        alone = self.budgets[setting].until_optimal or len(setup.agents) > 1
        return setting if alone else (*setup.worlds, setup.batch.kind(), str(setup.agents[0].stands_for))


def code_of(setups: list[Setup]) -> list[str]:
    """Digests of whatever users' code the sweep runs."""
    kinds = {(type(agent), type(agent.explore)): agent for setup in setups for agent in setup.agents}.values()
    parts = [part.digest for agent in kinds for part in (agent.rule, agent.explore.part)]
    worlds = dict.fromkeys(setup.worlds[0] for setup in setups)
    return [*parts, *(getattr(world.dynamics(), "digest", "") for world in worlds if not world.finite)]
