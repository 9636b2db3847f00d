"""Throughput against the size of the fleet."""

from collections.abc import Sequence

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from gridrl.drawing import palette
from gridrl.files import FilePath
from gridrl.view.charts.plots import written
from gridrl.view.charts.style import dress
from gridrl.view.fleets.floor_pictures import check_still


def save_sizes(
    path: FilePath, sizes: Sequence[int], estimates: Sequence[tuple[float, float]], alone: float, enough: int | None
) -> None:
    """`estimates` has each size's mean and margin, and `alone` is what a robot does with the floor to itself."""
    check_still(path)
    figure, (means, margins) = Figure((6.4, 4), dpi=150, layout="constrained"), np.transpose(estimates)
    axes = figure.add_subplot()
    dress(axes, "Throughput against the fleet's size", "robots", "goals a step")
    axes.axline((0, 0), slope=alone, color=palette.FAINT, ls="--", lw=1, label="if robots never met")
    axes.errorbar(
        sizes, means, margins, color=palette.AGENT, marker="o", capsize=3, label="measured, with 95% interval"
    )
    if enough is not None:
        axes.axvline(enough, color=palette.DANGER, ls=":", label=f"beyond {enough:,}, more robots add little")
    axes.set(xlim=(0, 1.05 * sizes[-1]), ylim=(0, 1.15 * np.nanmax([*means, *(means + margins)]) or 1))
    axes.xaxis.set_major_locator(MaxNLocator(integer=True, steps=[1, 2, 5, 10]))
    axes.legend(loc="lower right", edgecolor="none", fontsize=9)
    written(figure, path)
