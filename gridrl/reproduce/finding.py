"""What an experiment is given, what it reports, and the statistics behind its verdicts."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from gridrl.checks import Progress
from gridrl.sweeps.result import SweepResult
from gridrl.sweeps.sweep import sweep
from gridrl.training.curves import Curve
from gridrl.training.results.result import Result
from gridrl.training.train import train

if TYPE_CHECKING:
    from matplotlib.figure import Figure

STANDARD_ERRORS = 5  # a right answer then misses by chance about once in a million runs
_EXACT = 1e-9


@dataclass(frozen=True)
class Finding:
    """`measured` is held to `expected` by `relation`, give or take `tolerance`."""

    name: str
    relation: str  # "=", ">=" or "<="
    expected: float
    measured: float
    tolerance: float
    statistic: str  # how the seeds' values became `measured`
    seeds: int
    low: float  # the seeds' own lowest and highest values
    high: float
    note: str = ""

    @property
    def ok(self) -> bool:
        too_low, too_high = self.expected - self.tolerance, self.expected + self.tolerance
        return (self.relation == "<=" or self.measured >= too_low) and (
            self.relation == ">=" or self.measured <= too_high
        )


def _finding(
    name: str, relation: str, expected: float, values: Any, measured: Any, tolerance: float, statistic: str
) -> Finding:
    return Finding(
        name,
        relation,
        expected,
        float(measured),
        tolerance,
        statistic,
        values.size,
        float(values.min()),
        float(values.max()),
    )


def every(name: str, expected: float, values: ArrayLike, rounding: float = _EXACT) -> Finding:
    """Each seed must give the value, to within the `rounding` with which it was published."""
    each = np.asarray(values, float).ravel()
    return _finding(name, "=", expected, each, each[np.abs(each - expected).argmax()], rounding, "worst")


def typical(name: str, relation: str, expected: float, values: ArrayLike, rounding: float = _EXACT) -> Finding:
    """For results that a published method gives on most seeds, but not on all."""
    each = np.asarray(values, float)
    return _finding(name, relation, expected, each, np.median(each), rounding, "median")


def on_average(
    name: str, relation: str, expected: float, values: ArrayLike, rounding: float = 0.0, their_runs: float = math.inf
) -> Finding:
    """If `expected` is itself the mean of a sample, `their_runs` is that sample's size."""
    each = np.asarray(values, float)
    margin = STANDARD_ERRORS * each.std(ddof=1) * math.sqrt(1 / each.size + 1 / their_runs)
    return _finding(name, relation, expected, each, each.mean(), float(margin + rounding), "mean")


def clearly_positive(name: str, values: ArrayLike) -> Finding:
    """The mean must be above zero by more than chance explains."""
    mean = on_average(name, ">=", 0, values)
    return _finding(name, ">=", mean.tolerance, np.asarray(values, float), mean.measured, 0.0, "mean")


@dataclass(frozen=True)
class Trial:
    seed: int
    threads: int | None
    figures: Path | None  # a folder to draw in
    progress: Progress

    def train(self, world: Any, agent: Any = None, **settings: Any) -> Result:
        return train(world, agent, seed=self.seed, threads=self.threads, progress=self.progress, **settings)

    def sweep(self, world: Any, agent: Any, grid: Any, **settings: Any) -> SweepResult:
        return sweep(world, agent, grid, seed=self.seed, threads=self.threads, progress=self.progress, **settings)

    def draw(self, name: str, result: Result) -> None:
        if self.figures is not None:
            result.plot(self.figures / f"{name}.png")

    def compare(self, name: str, curves: Sequence[Curve], title: str = "", whole: bool = False, **axes: Any) -> None:
        """With `whole`, a poor opening stays on the chart. `axes` are matplotlib's settings."""
        if self.figures is not None:
            from gridrl.view.charts import plots

            figure = plots.curves(curves, title=title or name)
            figure.axes[0].set(**axes)
            if whole:
                figure.axes[0].autoscale(axis="y")
            self.keep(name, figure)

    def keep(self, name: str, figure: "Figure") -> None:
        from gridrl.view.charts import plots

        assert self.figures is not None
        plots.written(figure, self.figures / f"{name}.png")
