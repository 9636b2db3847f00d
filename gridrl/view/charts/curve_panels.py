"""Drawing mean curves in their confidence bands, with a panel for each measure."""

import math
from collections.abc import Sequence
from typing import Any, Protocol

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter, MaxNLocator

from gridrl.errors import GridrlError
from gridrl.view.charts.style import INK, add_legend, dress, line_style, plain
from gridrl.view.charts.value_map import Floats

_AXIS_NAMES = {
    "return": "undiscounted return\nper episode",
    "length": "length per episode",
    "reward": "reward per step",
    "regret": "regret so far",
    "gap": "policy's gap\nto the optimum",
    "optimal": "share of states with\nan optimal action",
    "error": "RMS error of the values",
}
_WHY_LEFT_OUT = {"gap": "that loop", "reward": "that had stopped"} | dict.fromkeys(
    ("return", "length"), "that ended none"
)
_LONGEST_TITLE_BESIDE = 20  # a longer one moves up a line, to clear the note on the runs
_OPENING = 0.06  # of a curve


class Curve(Protocol):
    @property
    def x(self) -> Floats: ...
    @property
    def values(self) -> Floats: ...
    @property
    def mean(self) -> Floats: ...
    @property
    def of(self) -> str: ...
    @property
    def by(self) -> str: ...
    @property
    def label(self) -> str: ...
    def interval(self, confidence: float) -> tuple[Floats, Floats]: ...
    def finite(self) -> "Curve": ...


def draw_panels(
    figure: Figure, place: Any, stacked: Sequence[Sequence[Curve]], title: str, confidence: float, legend: bool = True
) -> None:
    if not all(stacked):
        raise GridrlError("there are no curves to plot")
    places, said = place.subgridspec(len(stacked), 1), ""
    for number, lines in enumerate(stacked):
        axes, last = figure.add_subplot(places[number]), number == len(stacked) - 1
        handles = _draw_curves(axes, lines, confidence)
        axes.set_xlim(0, max(curve.x.max(initial=1) for panel in stacked for curve in panel))
        runs = {len(curve.values) for curve in lines}
        dress(axes, "" if number else title, lines[0].by * last, "")
        if max(runs) > 1 and not number and len(title) > _LONGEST_TITLE_BESIDE * (2 if legend else 1):
            axes.set_title(plain(title) + "\n", loc="left", fontsize=11, fontweight="bold", color=INK)
        axes.set_ylabel(_AXIS_NAMES.get(lines[0].of) or plain(lines[0].of), parse_math=False)
        axes.tick_params(labelbottom=last)
        note = f"mean of {'up to ' * (len(runs) > 1)}{max(runs):,} runs, {confidence * 100:g}% interval"
        if max(runs) > 1 and note != said:
            axes.set_title(said := note, loc="right", fontsize=8.5, color="#666666")
        if legend and not number:
            add_legend(axes, handles, [curve.label for curve in lines], beside=len(stacked) > 1)


def _draw_curves(axes: Axes, lines: Sequence[Curve], confidence: float) -> list[Any]:
    handles, shares = [], None
    for number, curve in enumerate(lines):
        style, endless = line_style(number), np.isinf(curve.values).any()
        share = (~np.isfinite(curve.values)).mean(axis=0)
        if endless or (share % 1).any():  # one such run would hide all the others, so the mean is of the rest
            why = _WHY_LEFT_OUT.get(curve.of, "with no finite value")
            shares = shares or _axes_for_shares(axes, why)
            shares.fill_between(curve.x, share, color=style["color"], alpha=0.15 / len(lines), linewidth=0)
            shares.plot(curve.x, share, color=style["color"], linestyle=":", linewidth=1)
            curve = curve.finite()
        mean = curve.mean
        known = ~np.isnan(mean)
        low, high = curve.interval(confidence)
        handles += axes.plot(curve.x[known], mean[known], marker="o" if known.sum() == 1 else "", **style)
        axes.fill_between(curve.x[known], low[known], high[known], color=style["color"], alpha=0.22, linewidth=0)
    means = [np.asarray(handle.get_ydata()) for handle in handles]
    if not any(map(len, means)):
        nothing = "no episode finished" if shares is None else "infinite throughout"
        axes.text(0.5, 0.5, nothing, transform=axes.transAxes, ha="center", color=INK)
    if lines[0].of == "optimal":
        axes.set_ylim(0, 1.04)
    elif lines[0].of in ("gap", "error"):
        _rise_from_zero(axes, np.concatenate(means))
    elif lines[0].of in ("return", "length"):
        _look_past_opening(axes, means, lines[0].of)
    axes.xaxis.set_major_formatter(EngFormatter(sep=""))
    axes.xaxis.set_major_locator(MaxNLocator(6, integer=True, steps=[1, 2, 2.5, 5, 10]))
    return handles


def _rise_from_zero(axes: Axes, means: Floats) -> None:
    """An early gap can be thousands of times a late one, and then the scale is logarithmic but near 0."""
    above = means[means > 0]
    top, usual = (above.max(), np.median(above)) if len(above) else (1, 1)
    if top > 30 * usual:
        linear = 10.0 ** math.floor(math.log10(max(usual, top / 1e4)))
        axes.set_yscale("symlog", linthresh=linear)
        axes.set_ylim(-0.15 * linear, 1.5 * top)
    else:
        axes.set_ylim(-0.04 * top, 1.1 * top)


def _axes_for_shares(axes: Axes, why: str) -> Any:
    shares = axes.twinx()
    shares.set_ylim(-0.04, 1.04)
    shares.set_ylabel(f"dotted: share of runs\n{why}, left out", fontsize=9, color="#666666")
    shares.tick_params(labelsize=9, colors="#666666")
    shares.spines[:].set_visible(False)
    return shares


def _look_past_opening(axes: Axes, means: list[Floats], of: str) -> None:
    """The first few episodes can be so bad that they would flatten the rest, so those may run off the chart."""
    later = np.concatenate([mean[math.ceil(_OPENING * len(mean)) :] for mean in means])
    if not len(later):
        return
    everything, room = np.concatenate(means), 0.5 * np.ptp(later)
    low, high = (later.min() - room, everything.max()) if of == "return" else (everything.min(), later.max() + room)
    # Curves that are flat after their opening have nothing else to show.
    if np.ptp(everything) / 100 < high - low < np.ptp(everything) / 3:
        axes.set_ylim(low - 0.06 * (high - low), high + 0.12 * (high - low))
