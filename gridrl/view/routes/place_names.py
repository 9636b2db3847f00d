"""Writing the names of places, and the numbers of stops, on a picture of a map."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.text import Text
from numpy.typing import NDArray
from scipy.spatial import KDTree

from gridrl.drawing import palette
from gridrl.maps.layout import Cell, Layout
from gridrl.text import printable

_SMALLEST_TYPE, _LARGEST_TYPE = 4.5, 8.0  # points
_LETTER_WIDTH = 0.7  # as a share of the type's size
_LONGEST_NAME, _MOST_NAMES = 24, 1000
_ASKED, _ON_RACK = "#ffd166", "#c9cdd3"
_TAG = {"boxstyle": "round,pad=0.15", "fc": palette.PAPER, "ec": "none", "alpha": 0.85}
_PLAIN: dict[str, Any] = {"parse_math": False, "usetex": False, "in_layout": False, "ha": "center", "va": "center"}


def write_names(
    axes: Axes,
    layout: Layout,
    points_of: Callable[[Sequence[Cell]], NDArray[np.float64]],
    cell_points: float,
    stops: Sequence[Cell],
    asked: Sequence[tuple[Cell, str]],
) -> list[Text]:
    """Write each place's name where the plan has it, if it fits. Those `asked` for that don't fit get a tag.

    Returns the words that belong on top of the routes.
    """
    asked_names = {name for _, name in asked}
    on_top: list[Text] = []

    def write(text: str, cell: Cell, **style: Any) -> Text:
        return axes.annotate(text, tuple(points_of([cell])[0]), **(_PLAIN | style))

    written = {name: size for name, size in _sizes(layout, cell_points).items() if size >= _SMALLEST_TYPE}
    if len(written) > _MOST_NAMES:
        written = {}
    for name, size in written.items():
        cell, is_asked = layout.labels[name], name in asked_names
        if is_asked and not layout.plan.walls[cell]:
            asked_names.remove(name)  # a marker would hide it there
            continue
        on_rack = {"color": _ASKED if is_asked else _ON_RACK}
        write(_short(name), cell, size=size, zorder=1.5, **(on_rack if layout.plan.walls[cell] else {"bbox": _TAG}))
    tags: dict[Cell, dict[str, None]] = {}
    for cell, name in asked:
        if not (name in written and name in asked_names):
            tags.setdefault(cell, {})[_short(name)] = None
    for cell, names in tags.items():
        above: dict[str, Any] = {"xytext": (0, 9), "textcoords": "offset points", "va": "bottom", "zorder": 4}
        on_top.append(write(", ".join(names), cell, size=7, bbox=_TAG, **above))
    numbers: dict[Cell, list[int]] = {}
    for number, cell in enumerate(stops, 1):
        numbers.setdefault(cell, []).append(number)
    ring = {"boxstyle": "circle,pad=0.2", "fc": palette.PAPER, "ec": palette.INK, "lw": 0.7}
    size = float(np.clip(cell_points / 2.5, 6, 8))
    for cell, (first, *others) in numbers.items():
        text = f"{first}-{others[-1]}" if others else str(first)
        on_top.append(write(text, cell, size=size, bbox=ring, zorder=5))
    return on_top


def _sizes(layout: Layout, cell_points: float) -> dict[str, float]:
    """The largest type in which each name keeps clear of its neighbours, above and beside it."""
    if not layout.labels:
        return {}
    cells, letters = np.array(list(layout.labels.values())), np.array([len(_short(name)) for name in layout.labels])
    _, near = KDTree(cells).query(cells, np.arange(1, min(len(cells), 9) + 1))
    rows, columns = np.moveaxis(np.abs(cells[near] - cells[:, None]) * cell_points, -1, 0)
    room = np.maximum(rows, columns / (_LETTER_WIDTH * (letters[near] + letters[:, None]) / 2))
    room[near == np.arange(len(cells))[:, None]] = np.inf
    return dict(zip(layout.labels, np.minimum(room.min(axis=1), _LARGEST_TYPE).tolist(), strict=True))


def _short(name: str) -> str:
    text = printable(name)
    return text if len(text) <= _LONGEST_NAME else text[: _LONGEST_NAME - 3] + "..."
