"""The one call that trains a grid of settings times many seeds."""

import math
import time
from contextlib import nullcontext
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from gridrl.agents.encoders.discretiser import Discretiser
from gridrl.checks import Progress, fits_in_memory, one_of, whole_number
from gridrl.compile.rng import resolve_seed
from gridrl.compile.threads import thread_count
from gridrl.engine.cuda import free_gpu_memory
from gridrl.engine.records import CURVE_POINT
from gridrl.errors import GridrlError, Interrupted
from gridrl.files import FilePath
from gridrl.machine import available_memory
from gridrl.sweeps.blocks import Block, Plan, code_of
from gridrl.sweeps.checkpoint import Checkpoint
from gridrl.sweeps.cluster import connected
from gridrl.sweeps.grid import Agents, Grid, Worlds, settings_for
from gridrl.sweeps.result import SweepResult
from gridrl.training.loop import backend_for, check_device
from gridrl.training.setup.setup import prepare

if TYPE_CHECKING:
    from distributed import Client

_USUAL_RUNS = 32


def sweep(
    world: Worlds | None = None,
    agent: Agents = None,
    grid: Grid = None,
    *,
    runs: int | None = None,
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
        world: a gridrl world, or a list of finite worlds of one size, which each setting's runs take in turn.
        agent: one agent, a list, or a mapping from labels to agents. By default each world's own. In place of an
            agent, a function is given a setting's world, or the first of its list, and returns the agent for it.
        grid: lists of values for "rule", "explore", and any setting of the agent or its explorer, such as "alpha",
            "n" or "epsilon"; and for any other argument of the world, such as "slip". "world" maps labels to worlds,
            or to lists of them, in place of `world`; they may differ in size. Every agent is tried with every
            combination.
        runs: seeds for each setting: by default 32, or one for each world in a list.
        steps, episodes, num_envs, seed, device, discretiser, curve_points, progress: as for `train`.
        threads: for each block. On a cluster the default is 1, since a worker trains a block on each of its own.
        eval_episodes: greedy episodes that score each run in a continuous world. A finite one is scored exactly.
        keep_tables: keep every run's Q-table, and not only its curve and scores.
        block_runs: the most runs to train at once; by default a few seconds' work that fits in memory.
        client: a `dask.distributed.Client`, or a scheduler's address, to train the blocks on.
        checkpoint: a folder for finished blocks. The same call with the same folder trains only what is missing.

    Raises:
        Interrupted: on Ctrl-C. It is a `KeyboardInterrupt` whose `result` holds the finished blocks. So does that
            of an error in mid-sweep, such as a full disk's.

    Examples:
        >>> result = gridrl.sweep(gridrl.CliffWalking(), grid={"alpha": [0.5, 1.0]}, runs=2, seed=0)
        >>> result.best.greedy.tolist()
        [-13.0, -13.0]
    """
    began = time.perf_counter()
    device, drawn = one_of("device", device, ("cpu", "cuda")), resolve_seed(seed)
    shared: dict[str, Any] = {"num_envs": num_envs, "discretiser": discretiser, "curve_points": curve_points}
    shared |= {"runs": None, "seed": drawn, "by_episode": episodes is not None, "device": device}
    settings = settings_for(world, agent, grid, partial(prepare, **shared))
    setups = [setting.setup for setting in settings]
    plan = Plan(
        setups,
        drawn,
        _checked_runs(runs, max(len(setup.worlds) for setup in setups)),
        steps,
        episodes,
        whole_number("eval_episodes", eval_episodes, 1, 2**31),
        one_of("keep_tables", keep_tables, (False, True)),
        code_of(setups),
    )
    threads = thread_count(1 if threads is None and client is not None else threads)
    size = None if block_runs is None else whole_number("block_runs", block_runs)
    _check(plan)
    for setup, _ in zip(setups, plan.budgets, strict=True):  # which checks the budgets too
        check_device(setup, device)
        if client is None:
            setup.batch.check_fits(min(size or 1, plan.jobs), setup.num_envs, setup.curve_points)
    for setup in {id(setup.worlds): setup for setup in setups if len(setup.worlds) > 1}.values():
        _ = setup.task  # which refuses a list of worlds that can't share a batch
    if client is None:
        backend_for(device, threads)

    with nullcontext() if client is None else connected(client) as cluster:
        folder = None if checkpoint is None else Checkpoint(checkpoint, plan, any_seed=seed is None)
        plan = plan if folder is None else folder.plan
        ledger = _Ledger(plan, folder, progress)
        memory, slots = (_memory_for(device), 1) if cluster is None else (cluster.memory, cluster.slots)
        cuts = plan.cut(
            np.flatnonzero(~ledger.done), lambda alike: size or plan.block_size(alike, memory, device, threads, slots)
        )

        def so_far() -> SweepResult:
            return SweepResult(plan, settings, ledger.blocks, time.perf_counter() - began)

        try:
            ledger.report()
            if cluster is not None:
                cluster.train(plan, cuts, device, threads, ledger.keep)
            else:
                for jobs in cuts:
                    ledger.keep(plan.run(jobs, device, threads, ledger.progress_of(len(jobs))))
        except KeyboardInterrupt:
            raise Interrupted(so_far()) from None
        except (OSError, GridrlError) as error:
            error.result = so_far()  # type: ignore[union-attr]
            error.add_note("This exception's `result` holds the sweep's runs that had finished.")
            raise
    return so_far()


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


def _checked_runs(runs: Any, worlds: int) -> int:
    if runs is None:
        return worlds if worlds > 1 else _USUAL_RUNS
    if (count := whole_number("runs", runs, 1, 2**31 - 1)) < worlds:
        raise GridrlError(f"runs={count} would leave some of the {worlds:,} worlds untrained")
    return count


def _check(plan: Plan) -> None:
    """That what is kept of every run fits, twice over while the blocks are put together."""
    kept = sum(
        (setup.curve_points + 3) * CURVE_POINT.itemsize + plan.keep_tables * math.prod(setup.table_shape) * 4
        for setup in plan.setups
    )
    advice = "use fewer runs or curve_points" + ", or leave out keep_tables" * plan.keep_tables
    fits_in_memory(f"the results of {plan.jobs:,} runs", 2 * plan.runs * kept, advice)
