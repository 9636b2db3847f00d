"""A map with its values and routes, as a picture or as a film of the drive."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from gridrl.errors import GridrlError
from gridrl.files import FilePath, check_writable
from gridrl.maps.layout import Cell, Layout
from gridrl.planning.routes import Route
from gridrl.view.routes.chart import Chart

SUFFIXES = (".png", ".svg", ".gif")


def check_suffix(path: FilePath) -> str:
    """The path's suffix in lower case, or an error if it names no format that `save_routes` writes."""
    suffix = Path(path).suffix.lower()
    if suffix not in SUFFIXES:
        raise GridrlError(f"can't draw to {path}: the name must end in .png, .svg or .gif")
    return suffix


def save_routes(
    path: FilePath,
    layout: Layout,
    routes: Sequence[Route],
    values: ArrayLike | None = None,
    *,
    value_label: str = "learned value",
    title: str = "",
    stops: Sequence[Cell | str] = (),
    names: Mapping[Cell, str] | None = None,
) -> None:
    """Write a PNG or an SVG, or a GIF of the drive. Routes that aren't optimal are dotted.

    Args:
        path: its suffix chooses the format.
        layout: the map. Its places' names are written wherever they fit.
        routes: those to draw.
        values: a `(rows, columns)` array to shade the floor by, with NaN or infinity where a cell has none.
        value_label: what the values are.
        title: written above the map.
        stops: cells or places to number in order, such as a tour's `stops`.
        names: names to write at some cells, however crowded the map is.

    Examples:
        >>> from gridrl.view.route_picture import save_routes
        >>> layout = gridrl.parse_map("S.#\\n..G")
        >>> save_routes("route.svg", layout, [gridrl.solve(gridrl.Warehouse(layout)).route()])
    """
    suffix = check_suffix(path)
    check_writable(path)
    heat = np.full(layout.shape, np.nan, np.float32) if values is None else np.asarray(values)
    if heat.shape != layout.shape:
        raise GridrlError(f"the values have shape {heat.shape} and the map has shape {layout.shape}")
    chart = Chart(layout, title, dpi=90 if suffix == ".gif" else 150)
    chart.add_floor(heat, value_label)
    chart.add_routes(routes, has_stops=bool(stops))
    chart.add_names(routes, stops, names or {})
    chart.save(path, suffix)


def save_traffic(
    path: FilePath, layout: Layout, routes: Sequence[Route], *, title: str = "", names: Mapping[Cell, str] | None = None
) -> None:
    """Draw how often each cell is driven through, for more routes than lines could show.

    Args:
        path: a PNG or an SVG, or a GIF in which all the routes are driven at once.
        layout, routes, title, names: as for `save_routes`.

    Examples:
        >>> from gridrl.view.route_picture import save_traffic
        >>> layout = gridrl.parse_map("...\\n.#.")
        >>> tours = gridrl.learn_tours(layout, (0, 0), {501: [(1, 0), (1, 2)], 502: [(0, 2)]})
        >>> save_traffic("day.png", layout, list(tours.values()))
    """
    suffix = check_suffix(path)
    check_writable(path)
    states = [layout.state(cell) for route in routes for cell in route.cells]
    passes = np.bincount(states, minlength=layout.walls.size).reshape(layout.shape)
    chart = Chart(layout, title, dpi=90 if suffix == ".gif" else 150)
    chart.add_floor(np.where(passes, passes, np.nan), "times driven through", are_counts=True)
    chart.add_routes(routes, has_lines=False)
    chart.add_names(routes, (), names or {})
    chart.save(path, suffix)
