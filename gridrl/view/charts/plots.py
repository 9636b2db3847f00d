"""Figures of learning curves, sensitivity and values. Each function returns its figure, and writes it to `path`.

Nothing here touches pyplot or matplotlib's settings, so it needs no display and leaves a program's own plots alone.
"""

import io
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, NullLocator
from numpy.typing import NDArray

from gridrl.agents.encoders.discretiser import Binning
from gridrl.errors import GridrlError
from gridrl.files import FilePath, check_writable, replacing
from gridrl.maps.layout import Layout
from gridrl.view.charts.curve_panels import Curve, draw_panels
from gridrl.view.charts.policy_panels import draw_by_state, draw_pair_policy, draw_pair_values
from gridrl.view.charts.style import INK, LONGEST_LABEL, add_legend, dress, line_style, plain
from gridrl.view.charts.value_map import ValueMap, has_map, value_map
from gridrl.view.routes.partitions import draw_partitions
from gridrl.view.routes.place_names import write_names
from gridrl.worlds.finite.world import FiniteWorld
from gridrl.worlds.world import World

# A parameter's value, the mean there, its margin, and the share of runs that the mean leaves out.
Point = tuple[float | str, float, float, float]

SUFFIXES = (".png", ".svg", ".pdf", ".jpg", ".jpeg", ".webp")

_WALL, _UNUSED = "#3a3f47", "#eceff1"
_SIZE, _DOTS_PER_INCH = (7.0, 4.2), 150
_MOST_ARROWS_ACROSS, _MOST_ARROWS_ON_A_CHART = 36, 24
_MOST_TICKS = 10
_MARKS: dict[str, dict[str, Any]] = {
    "goal": {"marker": "*", "linestyle": "none", "color": "#e4002b", "markeredgecolor": "white"},
    "start": {"marker": "o", "linestyle": "none", "color": "#ff7043", "fillstyle": "none", "markeredgewidth": 2},
    "stop": {"marker": "s", "linestyle": "none", "color": "#e4002b", "fillstyle": "none", "markeredgewidth": 2},
}


class _Figure(Figure):
    def _repr_png_(self) -> bytes:
        """Notebooks show a figure by themselves only once pyplot has been imported."""
        self.savefig(picture := io.BytesIO(), format="png", dpi=100, bbox_inches="tight")
        return picture.getvalue()


def check_path(path: FilePath) -> None:
    if Path(path).suffix.lower() not in SUFFIXES:
        raise GridrlError(f"can't tell what kind of figure {path} is: end its name in {', '.join(SUFFIXES)}")
    check_writable(path)


def check_has_map(world: World, binning: Binning | None) -> None:
    if not has_map(world, binning):
        raise GridrlError(f"{world.name} has no map to draw values on: its states are not cells or two numbers")


def curves(
    lines: Sequence[Curve], path: FilePath | None = None, *, title: str = "", confidence: float = 0.95
) -> Figure:
    """Mean learning curves in their confidence bands."""
    return panels([lines], path, title=title, confidence=confidence)


def panels(
    stacked: Sequence[Sequence[Curve]], path: FilePath | None = None, *, title: str = "", confidence: float = 0.95
) -> Figure:
    """Several measures of the same runs, one above another."""
    figure = new_figure((_SIZE[0], _height(len(stacked))), path)
    draw_panels(figure, figure.add_gridspec()[0], stacked, title, confidence)
    return written(figure, path)


def sensitivity(
    lines: Mapping[str, Sequence[Point]],
    parameter: str,
    measure: str,
    path: FilePath | None = None,
    *,
    title: str = "",
    optimum: float | None = None,
) -> Figure:
    """Labelled lines of means with error bars. Values that span a factor of 20 get a logarithmic axis."""
    figure = new_figure(_SIZE, path)
    axes = figure.add_subplot()
    ticks: list[Any] = list(dict.fromkeys(point[0] for points in lines.values() for point in points))
    numeric = not any(isinstance(tick, str) for tick in ticks)
    place = {tick: tick if numeric else number for number, tick in enumerate(ticks)}
    handles: list[Any] = []
    for number, points in enumerate(lines.values()):
        x, mean, margin, left_out = np.array(sorted((place[value], *rest) for value, *rest in points)).T
        style = line_style(number)
        style["linestyle"] = style["linestyle"] if numeric else "none"
        aside = 0 if numeric else 0.4 * ((number + 0.5) / len(lines) - 0.5)
        handles.append(axes.errorbar(x + aside, mean, margin, marker="o", markersize=4.5, capsize=3, **style))
        for some in np.flatnonzero(left_out % 1):
            beside: dict[str, Any] = {"xytext": (4, 4), "textcoords": "offset points", "color": style["color"]}
            axes.annotate(f"{left_out[some] * 100:.2g}%", (x[some] + aside, mean[some]), fontsize=7.5, **beside)
            axes.set_title("%: runs with no finite figure, left out", loc="right", fontsize=8.5, color="#666666")
        for off in np.flatnonzero(np.isinf(mean)):  # every run loops, so the point is off the chart
            edge: dict[str, Any] = {"transform": axes.get_xaxis_transform(), "clip_on": False, "color": style["color"]}
            axes.plot(x[off] + aside, int(mean[off] > 0), "^" if mean[off] > 0 else "v", **edge)
    labels = list(lines)
    if optimum is not None:
        handles.insert(0, axes.axhline(optimum, color=INK, linewidth=0.9, linestyle=(0, (4, 3)), zorder=1))
        labels.insert(0, "optimum")
    axes.update_datalim([(at, 0) for at in place.values()], updatey=False)
    axes.autoscale_view()
    if numeric and 0 < 20 * min(ticks) <= max(ticks):
        axes.set_xscale("log")
    if not numeric or len(ticks) <= _MOST_TICKS:
        texts = [plain(tick) if isinstance(tick, str) else f"{tick:.3g}" for tick in ticks]
        slant: dict[str, Any] = {"rotation": 20, "ha": "right"} if sum(map(len, texts)) > LONGEST_LABEL else {}
        axes.set_xticks(list(place.values()), texts, parse_math=False, **slant)
        axes.xaxis.set_minor_locator(NullLocator())
    if not numeric:
        axes.set_xlim(-0.5, len(ticks) - 0.5)
    dress(axes, title, parameter, measure)
    add_legend(axes, handles, labels)
    return written(figure, path)


def values(
    world: World,
    q: NDArray[Any],
    binning: Binning | None = None,
    path: FilePath | None = None,
    *,
    title: str = "",
    name: str = "value",
) -> Figure:
    """A heat map of each state's highest entry in a table, with arrows for those actions. `name` says what they are."""
    check_has_map(world, binning)
    laid_out = value_map(world, q, binning)
    if laid_out.ticks:
        figure = new_figure((11.0, _SIZE[1]), path)
        left, right = figure.subplots(1, 2)
        draw_pair_policy(left, laid_out, title or world.name)
        draw_pair_values(right, laid_out, "", name)
        return written(figure, path)
    width, height = _map_size(laid_out, 7.0, 5.5)
    figure = new_figure((max(width + 1.6, 5), height + 1.0), path)
    _draw_values(figure.add_subplot(), laid_out, title or world.name, width, name)
    return written(figure, path)


def values_by_state(world: FiniteWorld, q: NDArray[Any], path: FilePath | None = None, *, title: str = "") -> Figure:
    """One table's values and greedy policy, for a world with no map."""
    figure = new_figure(_SIZE, path)
    draw_by_state(figure.add_subplot(), world, q.max(axis=1), q.argmax(axis=1), title or world.name)
    return written(figure, path)


def training(
    lines: Sequence[Curve],
    world: World,
    q: NDArray[Any],
    binning: Binning | None = None,
    path: FilePath | None = None,
    *,
    name: str = "value",
) -> Figure:
    """A panel for each curve, and where the world has a map, the table as `values` draws it."""
    title, tall = " on ".join(filter(None, (lines[0].label, world.name))), _height(len(lines))
    laid_out = value_map(world, q, binning) if has_map(world, binning) else None
    if laid_out is None:
        figure = new_figure((_SIZE[0], tall), path)
        places = figure.add_gridspec()
    else:
        width, height = _map_size(laid_out, 7.0, min(tall - 0.8, 4.6))
        if width > 1.8 * height:
            figure = new_figure((8.4, height + tall), path)
            places = figure.add_gridspec(2, 1, height_ratios=[tall - 1.6, max(height, 0.6)])
        else:
            figure = new_figure((max(width, 2) + 7.0, tall), path)
            places = figure.add_gridspec(1, 2, width_ratios=[4.8, max(width, 2)])
    draw_panels(figure, places[0], [[line] for line in lines], title, 0.95, legend=False)
    if laid_out is not None and laid_out.ticks:
        acts = (laid_out.actions >= 0).any() or name != "value"
        draw, heading = (draw_pair_policy, "Policy") if acts else (draw_pair_values, "Values")
        draw(figure.add_subplot(places[1]), laid_out, heading)
    elif laid_out is not None:
        acts = (laid_out.actions >= 0).any()
        heading = "Values" + " and greedy policy" * bool(acts) if name == "value" else "Policy"
        _draw_values(figure.add_subplot(places[1]), laid_out, heading, width, name)
    return written(figure, path)


def _height(panels: int) -> float:
    return max(_SIZE[1], 0.8 + 1.9 * panels)


def _draw_values(axes: Axes, laid_out: ValueMap, title: str, inches: float, label: str) -> None:
    """`inches` is about how wide the map will be."""
    x, y, is_plan = laid_out.x, laid_out.y, laid_out.axis_names is None
    known = laid_out.values[np.isfinite(laid_out.values)]
    limits: dict[str, Any] = {"vmin": known.min(), "vmax": known.max()} if len(known) else {"vmin": 0, "vmax": 1}
    axes.set_facecolor(_UNUSED)
    if is_plan:
        extent = (x[0], x[-1], y[-1], y[0])
        heat: Any = axes.imshow(laid_out.values, colormaps["viridis"], extent=extent, interpolation="nearest", **limits)
        walls = np.where(laid_out.blocked, 1.0, np.nan)
        axes.imshow(walls, ListedColormap([_WALL]), extent=extent, interpolation="nearest")
        for axis in (axes.xaxis, axes.yaxis):
            axis.set_major_locator(MaxNLocator("auto", integer=True, min_n_ticks=1, steps=[1, 2, 5, 10]))
        if not 1 / 12 <= len(x) / len(y) <= 12:
            axes.set_aspect("auto")  # a corridor with square cells would be a hairline
    else:
        heat = axes.pcolormesh(x, y, laid_out.values, cmap="viridis", rasterized=True, **limits)
    bar = axes.figure.colorbar(heat, cax=axes.inset_axes((1.03, 0, 0.03, 1)), label=label)
    bar.outline.set_visible(False)
    _draw_policy(axes, laid_out, heat.norm)
    for name, marked in laid_out.marks.items():
        rows, columns = np.nonzero(marked)
        size = np.clip(240 / max(len(x), len(y)), 10, 20)
        axes.plot(x[columns] + 0.5, y[rows] + 0.5, markersize=size, clip_on=False, in_layout=False, **_MARKS[name])
    if laid_out.layout is not None:
        _draw_plan(axes, laid_out.layout, laid_out.marks, 72 * inches / (len(x) - 1))
    dress(axes, title, *(laid_out.axis_names or ("column", "row")))
    axes.grid(False)
    axes.spines[:].set_visible(False)


def _draw_plan(axes: Axes, layout: Layout, marks: Mapping[str, NDArray[np.bool_]], cell_points: float) -> None:
    """The places at the ends and the stops are named even where the other names don't fit."""
    draw_partitions(axes, layout, axes.transData, cell_points)
    marked = np.any(list(marks.values()), axis=0)
    asked = [(cell, name) for name, cell in layout.places.items() if marked[cell]]
    write_names(axes, layout, lambda cells: np.array(cells, float)[:, ::-1], cell_points, [], asked)


def _draw_policy(axes: Axes, laid_out: ValueMap, shade_of: Any) -> None:
    """On a big map, only the cell nearest the middle of each tile gets an arrow."""
    is_plan, shape = laid_out.axis_names is None, np.array(laid_out.actions.shape)
    tile = np.full(2, -(-shape.max() // _MOST_ARROWS_ACROSS)) if is_plan else -(-shape // _MOST_ARROWS_ON_A_CHART)
    cells = np.argwhere(laid_out.actions >= 0)
    if not len(cells):
        return
    cells = cells[np.argsort(np.abs(cells % tile - (tile - 1) / 2).sum(axis=1), kind="stable")]
    rows, columns = cells[np.unique(cells // tile @ (shape[1], 1), return_index=True)[1]].T
    x, y = (laid_out.x[columns] + laid_out.x[columns + 1]) / 2, (laid_out.y[rows] + laid_out.y[rows + 1]) / 2
    on_light = shade_of(laid_out.values[rows, columns]) > (0.6 if tile.max() == 1 else 0.85)  # long ones cross walls
    colours = np.where(on_light, "#1b1b1b", "white")
    if laid_out.arrows is None:
        for *place, action, colour in zip(x, y, laid_out.actions[rows, columns], colours, strict=True):
            axes.annotate(str(action), (place[0], place[1]), ha="center", va="center", fontsize=7, color=colour)
        return
    arrows = laid_out.arrows[rows, columns]
    down, right = (arrows / np.maximum(np.hypot(*arrows.T), 1)[:, None]).T
    length = 0.62 * min(tile[1] / shape[1], 1 if is_plan else 1 / 12)  # as a share of the axes' width
    shaft: dict[str, Any] = {"width": length / 8, "headwidth": 3.6, "headlength": 3.6, "headaxislength": 3.2}
    axes.quiver(x, y, right, -down, color=colours, pivot="mid", units="width", scale=1 / length, **shaft)


def _map_size(laid_out: ValueMap, widest: float, tallest: float) -> tuple[float, float]:
    rows, columns = laid_out.values.shape
    ratio = 1.25 if laid_out.axis_names or laid_out.ticks else float(np.clip(columns / rows, 1 / 12, 12))
    width = min(widest, tallest * ratio)
    return width, width / ratio


def new_figure(size: tuple[float, float], path: FilePath | None = None) -> Figure:
    if path is not None:
        check_path(path)
    return _Figure(size, _DOTS_PER_INCH, layout="constrained")


def written(figure: Figure, path: FilePath | None) -> Figure:
    if path is not None:
        with replacing(path) as draft:
            figure.savefig(draft, bbox_inches="tight")  # square cells can push a label past the edge
    return figure
