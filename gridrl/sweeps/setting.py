"""One setting's runs, put together from the blocks that they were trained in."""

from collections import defaultdict
from collections.abc import Iterable
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gridrl.errors import GridrlError
from gridrl.sweeps.blocks import Block, Plan
from gridrl.sweeps.grid import Setting
from gridrl.training.curves import Floats, History
from gridrl.training.results.figures import heading, optimum_of, predicts
from gridrl.training.results.measures import is_own
from gridrl.training.results.rerun import Rerun
from gridrl.training.results.runs import Of, Runs
from gridrl.training.setup.setup import Setup

Piece = tuple[Block, NDArray[np.intp]]  # a block, and its rows that belong to one setting


class SettingResult(Runs):
    """One setting of a sweep. The arrays have an entry for each run.

    Attributes:
        label, parameters, agent: what it is called, the values that the sweep varies, and the whole agent.
        world, worlds: its first run's world, and all that its runs take in turn.
        run_ids: the runs that finished: all, unless the sweep was interrupted.
        steps, episodes, updates: how long each run trained.
        greedy: the expected return of the policy that the agent stands for, usually the greedy one: exact in a finite
            world, and otherwise sampled. Where the best return is infinite, it is the policy's gain.
            With no time limit and no discount, it is -inf for a policy that may circle for ever at a cost.
        loops: whether that policy may never end the episode.
        online: the mean undiscounted return of the training episodes, or NaN if none finished.

    Examples:
        >>> setting = gridrl.sweep(gridrl.CliffWalking(), runs=2, seed=0).best
        >>> setting.greedy.tolist(), setting.loops.tolist(), setting.estimate("gap").mean
        ([-13.0, -13.0], [False, False], 0.0)
    """

    def __init__(self, setting: Setting, pieces: list[Piece], plan: Plan) -> None:
        self.parameters, self.words, self._setting, self._plan = setting.parameters, setting.words, setting, plan
        # Two processes that shared a checkpoint may both have trained a run.
        jobs, order = np.unique(np.concatenate([block.jobs[rows] for block, rows in pieces]), return_index=True)

        def gathered(name: str) -> NDArray[Any]:
            return np.concatenate([getattr(block, name)[rows] for block, rows in pieces])[order]

        self._jobs, self._fingerprints = jobs, gathered("fingerprints")
        self.steps, self.episodes, self.greedy = map(gathered, ("steps", "episodes", "greedy"))
        self._gaps, self.loops, self._errors = map(gathered, ("gaps", "loops", "errors"))
        self.updates = gathered("updates")
        self._q = gathered("q") if plan.keep_tables else None
        kept = [{name: array[rows] for name, array in (block.memory or {}).items()} for block, rows in pieces]
        self._memory = {name: np.concatenate([each[name] for each in kept])[order] for name in kept[0]}

        # Totals at the coarsest block's points are in every other block too. Past its end, a run's totals stand.
        by = "episodes" if setting.setup.by_episode else "steps"
        end, shift = int(getattr(self, by).max()), max(block.shift for block, _ in pieces)
        x = np.minimum(np.arange(-(-end >> shift) + 1) << shift, end).astype(float)
        totals = np.concatenate(
            [block.totals[rows].take(block.x.searchsorted(x), axis=2, mode="clip") for block, rows in pieces]
        )[order]
        self._totals = History(x, by, *totals.swapaxes(0, 1))
        self.online = self._totals.online

    @cached_property
    def setup(self) -> Setup:  # type: ignore[override]
        return self._plan.setup(self._jobs)

    @property
    def label(self) -> str:
        return self._setting.label

    @property
    def gap(self) -> Floats:
        """How far `greedy` is below the best that any policy can expect. For finite worlds only."""
        return self.by_run("gap")

    @cached_property
    def optimum(self) -> float | None:
        """The most that any policy can expect, as a mean over the runs' worlds. None unless they are finite."""
        worlds = self.worlds
        if not self.world.finite:
            return None
        numbers, runs = np.unique(self.run_ids % len(worlds), return_counts=True)
        return float(np.array([optimum_of(worlds[number]) for number in numbers]) @ (runs / runs.sum()))

    @property
    def median(self) -> float:
        """Of `greedy`, over every run. Unlike a mean, it stands up to a few runs that loop."""
        return median_of(self.greedy)

    @property
    def q(self) -> NDArray[np.number]:
        """`(runs, states, actions)`."""
        if self._q is None:
            raise GridrlError("this sweep kept no tables; pass keep_tables=True, or use retrain() for one run")
        return self._q

    @cached_property
    def memory(self) -> dict[str, NDArray[Any]]:
        """The arrays that the rule and the explorer keep, by name. Without kept tables, the runs are trained again."""
        return self._memory if self._plan.keep_tables else self._rerun.memory()

    @property
    def _title(self) -> str:
        return f"{self.label}: {len(self.run_ids):,} runs on {self.world.name}"

    @property
    def _history(self) -> History:
        return self._totals

    @property
    def _rerun(self) -> Rerun:
        return Rerun(self.setup, self.steps, self._fingerprints)

    def _final(self, measure: Of) -> NDArray[Any]:
        if is_own(measure) or (measure == "error" and not predicts(self.setup)):
            return self._measured([measure], np.array([self.steps.max()]), "steps", slice(None))[0].values[:, 0]
        return getattr(self, {"gap": "_gaps", "error": "_errors"}.get(str(measure), str(measure)))

    def __repr__(self) -> str:
        score = f"{heading('greedy', self.setup)} {self.estimate()}"
        return f"<SettingResult {self.label!r}: {len(self.run_ids):,} runs, {score}>"


@np.errstate(invalid="ignore")
def median_of(merits: Floats) -> float:
    """A run that has no figure counts as the worst."""
    return float(np.median(np.where(np.isnan(merits), -np.inf, merits)))


def pieces_by_setting(blocks: Iterable[Block], runs: int) -> dict[int, list[Piece]]:
    pieces = defaultdict(list)
    for block in blocks:
        settings, firsts = np.unique(block.jobs // runs, return_index=True)
        for setting, rows in zip(settings.tolist(), np.split(np.arange(len(block.jobs)), firsts[1:]), strict=True):
            pieces[setting].append((block, rows))
    return dict(sorted(pieces.items()))
