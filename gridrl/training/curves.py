"""Learning curves, from the running totals that the kernels keep."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from gridrl.checks import one_of, real_number
from gridrl.engine.learners import Learners
from gridrl.engine.records import TOTALS
from gridrl.view.tables import frame

Floats = NDArray[np.float64]


@dataclass(frozen=True, eq=False)
class Curve:
    """How each run stood at the points `x`, which count steps or episodes.

    Of "return" or "length", `values[run, i]` is the mean over the episodes that ended after `x[i - 1]` and by `x[i]`,
    or NaN. Of "reward" it is the mean over the steps between them, and of "regret" the sum up to `x[i]`. None of those
    is discounted. Of anything else, it measures the run as it was at `x[i]`.

    Examples:
        >>> curve = gridrl.train(gridrl.CliffWalking(), episodes=200, seed=0).curve("length")
        >>> float(curve.x[-1]), float(curve.mean[-1])
        (200.0, 13.0)
    """

    x: Floats
    values: Floats
    of: str
    by: str  # "steps" or "episodes"
    label: str = ""

    @property
    def mean(self) -> Floats:
        """Over the runs that have a value at each point."""
        return mean_and_margin(self.values)[0]

    def interval(self, confidence: float = 0.95) -> tuple[Floats, Floats]:
        """Student's confidence interval for `mean`; NaN where fewer than two runs have a value."""
        mean, margin = mean_and_margin(self.values, confidence)
        return mean - margin, mean + margin

    def finite(self) -> "Curve":
        """Without its infinite values, such as the gaps of policies that loop, any of which makes `mean` infinite."""
        return replace(self, values=np.where(np.isinf(self.values), np.nan, self.values))

    def rows(self, confidence: float = 0.95) -> Iterator[dict[str, Any]]:
        """The mean and its interval at each point, and how many runs have a value there."""
        counts = (~np.isnan(self.values)).sum(axis=0)
        for x, mean, low, high, runs in zip(self.x, self.mean, *self.interval(confidence), counts, strict=True):
            yield {self.by: int(x), self.of: float(mean), "low": float(low), "high": float(high), "runs": int(runs)}

    def to_frame(self, confidence: float = 0.95) -> Any:
        """`rows` as a pandas `DataFrame`."""
        return frame(self.rows(confidence))


@dataclass(frozen=True, eq=False)
class History:
    """Each run's `TOTALS` at the positions `x`, as `(runs, len(x))` arrays."""

    x: Floats  # from 0, in the unit that the budget was in
    by: str
    steps: Floats
    episodes: Floats  # that have finished, and which the next two are over
    length: Floats
    total_return: Floats
    reward: Floats  # of every step

    @classmethod
    def of(cls, learners: Learners) -> Self:
        points, by_episode, shift = learners.curves
        by = "episodes" if by_episode else "steps"
        end = int(learners.runs[by].max())
        count = -(-end >> shift)
        x = np.minimum(np.arange(count + 1) << shift, end).astype(float)
        points = np.concatenate([np.zeros((len(points), 1), points.dtype), points[:, :count]], axis=1)
        # Where a point was never written, the totals before it still stand. Past a run's end, its last do.
        latest = np.maximum.accumulate(np.where(points["steps"] > 0, np.arange(count + 1), 0), axis=1)
        points, ended = np.take_along_axis(points, latest, axis=1), x >= learners.runs[by][:, None]
        totals = {name: np.where(ended, learners.runs[name][:, None], points[name]).astype(float) for name in TOTALS}
        return cls(x, by, **totals)

    def unit(self, by: str | None) -> str:
        return self.by if by is None else one_of("by", by, ("steps", "episodes"))

    @property
    def online(self) -> Floats:
        """By run, the mean return of all its episodes."""
        return _ratio(self.total_return[:, -1], self.episodes[:, -1])

    @property
    def mean_reward(self) -> Floats:
        """By run, over all its steps."""
        return _ratio(self.reward[:, -1], self.steps[:, -1])

    def curve(self, of: str = "return", by: str | None = None, label: str = "") -> Curve:
        """Of "return", "length" or "reward": the mean over each stretch."""
        by_episode = self.length if of == "length" else self.total_return, self.episodes
        x, total, count = self.at_points(by, *((self.reward, self.steps) if of == "reward" else by_episode))
        return Curve(x[1:], _ratio(np.diff(total), np.diff(count)), of, self.unit(by), label)

    def at_points(self, by: str | None, *totals: Floats) -> list[Floats]:
        """A curve's points from 0, and some totals there: exact in the budget's own unit, and else interpolated."""
        x = self.x
        if self.unit(by) != self.by:
            position = self.steps if by == "steps" else self.episodes
            x = np.unique(np.linspace(0, position.max(), len(x)).round())
            return [x, *(np.array([np.interp(x, *run) for run in zip(position, each, strict=True)]) for each in totals)]
        if len(x) > 2 and 2 * (x[-1] - x[-2]) < x[1] - x[0]:
            # The few episodes of a last sliver would draw a spike, so they join the stretch before.
            return [np.delete(each, -2, axis=-1) for each in (x, *totals)]
        return [x, *totals]


@np.errstate(invalid="ignore")  # an infinite mean has no interval
def mean_and_margin(values: Floats, confidence: float = 0.95) -> tuple[Any, Any]:
    """The mean along the first axis, leaving out NaN, and half the width of Student's interval for it."""
    from scipy.special import stdtrit

    count = np.count_nonzero(~np.isnan(values), axis=0)
    mean = _ratio(np.nansum(values, axis=0), count)
    variance_of_mean = _ratio(np.nansum((values - mean) ** 2, axis=0), count * (count - 1) * np.isfinite(mean))
    quantile = stdtrit(np.maximum(count - 1, 1), (1 + real_number("confidence", confidence, 0, 1)) / 2)
    return mean[()], (quantile * np.sqrt(variance_of_mean))[()]


def _ratio(above: Any, below: Any) -> Floats:
    return np.divide(above, below, out=np.full(np.shape(above), np.nan), where=np.asarray(below) > 0)
