"""Policies whose actions have no direction: a colour for each action, over pairs of labels or along the states."""

from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.colors import BoundaryNorm
from matplotlib.ticker import FuncFormatter, MaxNLocator
from numpy.typing import NDArray

from gridrl.drawing.value_map import Floats, ValueMap
from gridrl.view.charts.style import dress, plain
from gridrl.worlds.finite.world import FiniteWorld

_MOST_NUMBERS_ACROSS, _MOST_TICKS, _LONGEST_LEVEL_TICKS = 24, 12, 50


def draw_pair_policy(axes: Axes, laid_out: ValueMap, title: str) -> None:
    actions = np.ma.masked_less(laid_out.actions, 0)
    shades = _shades(actions.compressed())
    _add_bar(axes, _draw_pairs(axes, laid_out, actions, title, **shades), "action")
    if max(actions.shape) <= _MOST_NUMBERS_ACROSS:
        for row, column in np.argwhere(laid_out.actions >= 0):
            is_light = np.dot(shades["cmap"](shades["norm"](actions[row, column]))[:3], (0.3, 0.6, 0.1)) > 0.5
            colour = "#1b1b1b" if is_light else "white"
            axes.text(column, row, actions[row, column], ha="center", va="center", fontsize=7, color=colour)


def draw_pair_values(axes: Axes, laid_out: ValueMap, title: str, label: str = "value") -> None:
    _add_bar(axes, _draw_pairs(axes, laid_out, laid_out.values, title, cmap="viridis"), label)


def draw_by_state(axes: Axes, world: FiniteWorld, values: Floats, actions: NDArray[np.intp], title: str) -> None:
    """A point for each state that an episode can reach, at its value and in the colour of its action."""
    states = np.flatnonzero(world.model.reachable & np.isfinite(values))
    size = float(np.clip(4000 / max(len(states), 1), 3, 60))
    shades = _shades(actions[states])
    points = axes.scatter(states, values[states], size, actions[states], edgecolors="#333333", **shades)
    points.set(linewidth=0.4 * (size > 20), rasterized=size < 4)
    _add_bar(axes, points, "action")
    dress(axes, title, "state", "value")
    _name_ticks(axes.xaxis, world.labels or range(world.model.states))


def _shades(actions: NDArray[Any]) -> dict[str, Any]:
    """Neighbouring actions, such as stakes or orders, get neighbouring colours."""
    low, high = (actions.min(), actions.max()) if len(actions) else (0, 0)
    edges = np.arange(low, high + 2) - 0.5
    shades = colormaps["cividis"].resampled(max(2, len(edges) - 1))
    return {"cmap": shades, "norm": BoundaryNorm(edges, shades.N)}


def _draw_pairs(axes: Axes, laid_out: ValueMap, shown: Any, title: str, **shades: Any) -> Any:
    assert laid_out.ticks is not None
    image = axes.imshow(shown, origin="lower", aspect="auto", interpolation="nearest", **shades)
    dress(axes, title, *(laid_out.axis_names or ("second of the pair", "first of the pair")))
    for axis, names in zip((axes.yaxis, axes.xaxis), laid_out.ticks, strict=True):
        _name_ticks(axis, names)
    axes.grid(False)
    return image


def _add_bar(axes: Axes, drawn: Any, label: str) -> None:
    ticks = MaxNLocator(integer=True, min_n_ticks=1) if label == "action" else None
    bar = axes.figure.colorbar(drawn, cax=axes.inset_axes((1.03, 0, 0.03, 1)), label=label, ticks=ticks)
    bar.outline.set_visible(False)
    bar.minorticks_off()


def _name_ticks(axis: Any, names: Any) -> None:
    def name(place: float, _: Any) -> str:
        return plain(str(names[int(place)])).replace("$", r"\$") if 0 <= place < len(names) else ""

    axis.set_major_locator(MaxNLocator(_MOST_TICKS, integer=True, min_n_ticks=1, steps=[1, 2, 5, 10]))
    axis.set_major_formatter(FuncFormatter(name))
    if axis.axis_name == "x" and min(len(names), _MOST_TICKS) * len(str(names[-1])) > _LONGEST_LEVEL_TICKS:
        axis.set_tick_params(labelrotation=90)
