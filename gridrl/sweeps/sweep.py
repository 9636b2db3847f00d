"""The one call that trains a grid of settings times many seeds."""

import time
from contextlib import nullcontext
from typing import TYPE_CHECKING

import numpy as np

from gridrl.agents.discretiser import Discretiser
from gridrl.checks import fits_in_memory, one_of, whole_number
from gridrl.compile.rng import resolve_seed
from gridrl.compile.threads import thread_count
from gridrl.engine.cuda import free_gpu_memory
from gridrl.engine.records import MARK
from gridrl.errors import GridrlError, Interrupted
from gridrl.files import FilePath
from gridrl.machine import available_memory
from gridrl.planning.scoring import best_return
from gridrl.sweeps.blocks import Block, Plan, code_of
from gridrl.sweeps.checkpoint import Checkpoint, seed_in
from gridrl.sweeps.cluster import connected
from gridrl.sweeps.grid import Agents, Grid, settings_for
from gridrl.sweeps.result import SweepResult
from gridrl.training.loop import Progress, backend_for, check_device
from gridrl.training.setup.setup import checked_amount, fit_bins, prepare
from gridrl.worlds.finite.world import FiniteWorld
from gridrl.worlds.world import World

if TYPE_CHECKING:
    from distributed import Client


def sweep(
    world: World,
    agent: Agents = None,
    grid: Grid = None,
    *,
    runs: int = 32,
    steps: int | None = None,
    episodes: int | None = None,
    num_envs: int = 1,
    seed: int | None = None,
    threads: int | None = None,
    device: str = "cpu",
    discretiser: Discretiser | None = None,
    curve_points: int | None = None,
    eval_episodes: int = 100,
    keep_tables: bool = False,
    block_runs: int | None = None,
    client: "Client | str | None" = None,
    checkpoint: FilePath | None = None,
    progress: Progress | None = None,
) -> SweepResult:
    """Train every setting on the same seeds, and compare them.

    Each setting's runs equal those of `train(world, its_agent, runs=runs, seed=seed, ...)`, bit for bit, however
    they are spread over blocks, threads and machines.

    Args:
        world: one gridrl world.
        agent: one agent, a list, or a mapping from labels to agents. By default the world's own.
        grid: lists of values for "rule", "explore", and any setting of the agent or its explorer, such as "alpha",
            "n" or "epsilon". Every agent is tried with every combination.
        runs: seeds for each setting.
        steps, episodes, num_envs, seed, device, discretiser, curve_points, progress: as for `train`.
        threads: for each block. On a cluster the default is 1, since a worker trains a block on each of its own.
        eval_episodes: greedy episodes that score each run in a continuous world. A finite one is scored exactly.
        keep_tables: keep every run's Q-table, and not only its curve and scores.
        block_runs: the most runs to train at once; by default a few seconds' work that fits in memory.
        client: a `dask.distributed.Client`, or a scheduler's address, to train the blocks on.
        checkpoint: a folder for finished blocks. The same call with the same folder trains only what is missing.

    Raises:
        Interrupted: on Ctrl-C. It is a `KeyboardInterrupt` whose `result` holds the finished blocks.

    Examples:
        >>> result = gridrl.sweep(gridrl.CliffWalking(), grid={"alpha": [0.5, 1.0]}, runs=2, seed=0)
        >>> result.best.greedy.tolist()
        [-13.0, -13.0]
    """
    began = time.perf_counter()
    if not isinstance(world, World) or world.is_external:
        raise GridrlError(f"a sweep takes one gridrl world, such as gridrl.CliffWalking(), not {world!r}")
    device = one_of("device", device, ("cpu", "cuda"))
    settings = settings_for(world, agent, grid, device, fit_bins(world, discretiser), episodes is not None)
    shared = prepare(
        [world],
        settings[0].agent,
        runs=1,
        num_envs=num_envs,
        seed=resolve_seed(seed_in(checkpoint) if seed is None and checkpoint is not None else seed),
        discretiser=discretiser,
        curve_points=curve_points,
        by_episode=episodes is not None,
    )
    plan = Plan(
        shared,
        [setting.agent for setting in settings],
        whole_number("runs", runs, 1, 2**31 - 1),
        steps,
        episodes,
        whole_number("eval_episodes", eval_episodes, 1, 2**31),
        one_of("keep_tables", keep_tables, (False, True)),
        code_of(world, [setting.agent for setting in settings]),
    )
    threads = thread_count(1 if threads is None and client is not None else threads)
    size = None if block_runs is None else whole_number("block_runs", block_runs)
    _check(plan)
    checked_amount("steps", steps), checked_amount("episodes", episodes)
    for each in plan.each_alone:
        check_device(each, world, device)
        if client is None:
            each.check_fits(min(size or 1, plan.jobs), shared.num_envs, shared.curve_points)
    if client is None:
        backend_for(device, threads)

    with nullcontext() if client is None else connected(client) as cluster:
        ledger = _Ledger(plan, None if checkpoint is None else Checkpoint(checkpoint, plan), progress)
        optimum = best_return(world) if isinstance(world, FiniteWorld) else None
        memory, slots = (_memory_for(device), 1) if cluster is None else (cluster.memory, cluster.slots)
        cuts = plan.cut(np.flatnonzero(~ledger.done), size or plan.block_size(memory, device, threads, slots))
        try:
            ledger.report()
            if cluster is not None:
                cluster.train(plan, cuts, device, threads, ledger.keep)
            else:
                for jobs in cuts:
                    ledger.keep(plan.run(jobs, device, threads, ledger.progress_of(len(jobs))))
        except KeyboardInterrupt:
            partial = SweepResult(plan, settings, ledger.blocks, optimum, time.perf_counter() - began)
            raise Interrupted(partial) from None
    return SweepResult(plan, settings, ledger.blocks, optimum, time.perf_counter() - began)


class _Ledger:
    """The blocks that are finished, beginning with a checkpoint's."""

    def __init__(self, plan: Plan, checkpoint: Checkpoint | None, progress: Progress | None) -> None:
        self._checkpoint, self._progress = checkpoint, progress
        self.blocks = [] if checkpoint is None else checkpoint.blocks()
        self.done, self._updates = np.zeros(plan.jobs, bool), 0
        for block in self.blocks:
            self._count(block)

    def keep(self, block: Block) -> None:
        self.blocks.append(block)
        if self._checkpoint is not None:
            self._checkpoint.add(block)
        self._count(block)
        self.report()

    def report(self, runs_under_way: float = 0, updates: int = 0) -> None:
        if self._progress is not None:
            self._progress(
                (int(np.count_nonzero(self.done)) + runs_under_way) / len(self.done), self._updates + updates
            )

    def progress_of(self, runs: int) -> Progress | None:
        """For a block of `runs` that is being trained."""
        return None if self._progress is None else lambda share, updates: self.report(share * runs, updates)

    def _count(self, block: Block) -> None:
        self._updates += int(block.updates[~self.done[block.jobs]].sum())
        self.done[block.jobs] = True


def _memory_for(device: str) -> int:
    """On a GPU, a block's tables are in its memory and in the computer's."""
    return int(min(available_memory(), free_gpu_memory())) if device == "cuda" else available_memory()


def _check(plan: Plan) -> None:
    """That what is kept of every run fits, twice over while the blocks are put together."""
    states, actions = plan.shared.table_shape
    kept = (plan.shared.curve_points + 3) * MARK.itemsize + plan.keep_tables * states * actions * 4
    advice = "use fewer runs or curve_points" + ", or leave out keep_tables" * plan.keep_tables
    fits_in_memory(f"the results of {plan.jobs:,} runs", 2 * plan.jobs * kept, advice)
