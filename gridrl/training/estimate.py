"""A mean over runs, with its confidence interval."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gridrl.training.curves import mean_and_margin


class _MeanAndMargin(NamedTuple):
    mean: float
    margin: float


class Estimate(_MeanAndMargin):
    """A mean over all runs, and half the width of its confidence interval. It unpacks as those two.

    One run whose figure is infinite, as when its policy loops for ever, makes the mean infinite. One that has no figure
    makes it NaN. `finite` is then the estimate over the other runs, and printing it shows both.

    Examples:
        >>> print(gridrl.train(gridrl.CliffWalking(), runs=2, seed=0).estimate("greedy"))
        -13 ± 0
    """

    _exceptions = ""  # such as "inf in 4 of 10"
    _rest: "Estimate | None" = None

    @classmethod
    def of(cls, values: NDArray[Any], confidence: float = 0.95) -> "Estimate":
        """Student's interval."""
        finite, others = (values[np.isfinite(values) == wanted].astype(float) for wanted in (True, False))
        if len(values) == 1:  # which has no interval, and so needn't wait for SciPy's import
            return cls(float(values.item()), np.nan)
        if not len(others):
            mean, margin = mean_and_margin(finite, confidence)
            same = len(finite) > 1 and np.ptp(finite) == 0  # where rounding in the mean would leave a trace
            return cls(float(finite[0]), 0.0) if same else cls(float(mean), float(margin))
        whole = cls(sum(others.tolist()), np.nan)
        if len(finite):
            kinds = " or ".join(str(cls(kind, np.nan)) for kind in np.unique(others))
            whole._exceptions, whole._rest = (
                f"{kinds} in {len(others):,} of {len(values):,}",
                cls.of(finite, confidence),
            )
        return whole

    @property
    def finite(self) -> "Estimate":
        """Over only the runs whose figure is finite, if there are any."""
        return self._rest or self

    @property
    def interval(self) -> tuple[float, float]:
        return self.mean - self.margin, self.mean + self.margin

    def __str__(self) -> str:
        if self._exceptions:
            return f"{self._exceptions}, else {self.finite}"
        if np.isnan(self.mean):
            return "none"
        return _figure(self.mean, 4) + ("" if np.isnan(self.margin) else f" ± {_figure(self.margin, 2)}")


def _figure(value: float, digits: int) -> str:
    return f"{value:,.0f}" if 10 ** (digits - 1) <= abs(value) < 1e12 else f"{value:.{digits}g}"
