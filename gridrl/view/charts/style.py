"""What every chart has in common: its colours, axes and legend. Users' text stays text."""

import math
from collections.abc import Sequence
from typing import Any

from matplotlib.artist import Artist
from matplotlib.axes import Axes

from gridrl.text import printable

# Okabe and Ito's colours, which readers with colour blindness can tell apart.
_COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#333333")
_DASHES = ("-", "--", ":", "-.")
INK = "#333333"
_MOST_LABELS_INSIDE, _MOST_LABELS, LONGEST_LABEL = 5, 20, 70


def line_style(number: int) -> dict[str, Any]:
    dash, colour = divmod(number, len(_COLOURS))
    return {"color": _COLOURS[colour], "linestyle": _DASHES[dash % len(_DASHES)], "linewidth": 1.5}


def dress(axes: Axes, title: str, across: str, up: str) -> None:
    axes.set_title(plain(title), loc="left", fontsize=11, fontweight="bold", color=INK, parse_math=False)
    axes.set_xlabel(plain(across), parse_math=False)
    axes.set_ylabel(plain(up), parse_math=False)
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(color="#e3e3e3", linewidth=0.7)
    axes.set_axisbelow(True)
    axes.tick_params(labelsize=9, colors=INK)


def add_legend(axes: Axes, handles: Sequence[Artist], labels: Sequence[str], beside: bool = False) -> None:
    named = [(handle, plain(label)) for handle, label in zip(handles, labels, strict=True) if label]
    if not named:
        return
    shown, texts = zip(*named[:_MOST_LABELS], strict=True)
    owner: Any = axes
    placing: dict[str, Any] = {"loc": "best", "frameon": True, "edgecolor": "none"}
    if beside or len(named) > _MOST_LABELS_INSIDE:
        heading = f"first {_MOST_LABELS} of {len(named):,}" if len(named) > _MOST_LABELS else None
        placing = {"loc": "outside right upper", "frameon": False, "title": heading}
        owner = axes.figure
        owner.set_figwidth(owner.get_figwidth() + math.ceil(0.6 + 0.06 * max(map(len, texts))))
    # Matplotlib gives a leading underscore and dollar signs a meaning, so the texts go in afterwards.
    legend = owner.legend(shown, ["label"] * len(shown), fontsize=9 if placing["frameon"] else 8, **placing)
    for entry, text in zip(legend.get_texts(), texts, strict=True):
        entry.set(text=text, parse_math=False)


def plain(text: str) -> str:
    text = printable(text)
    return text if len(text) <= LONGEST_LABEL else text[: LONGEST_LABEL - 1] + "…"
