"""A fleet on its floor: where it waits, how it moves, and the rules that it drives by."""

import functools
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.collections import PolyCollection
from matplotlib.colors import to_rgba_array
from matplotlib.lines import Line2D
from numpy.typing import NDArray

from gridrl.drawing import palette
from gridrl.errors import GridrlError
from gridrl.files import FilePath, check_writable
from gridrl.maps.layout import Layout
from gridrl.maps.moves import OFFSETS
from gridrl.view.frames.film import Film, Picture
from gridrl.view.route_picture import check_suffix
from gridrl.view.routes.chart import Chart

_FRAMES_PER_SECOND = 8
_STATES = {"driving": palette.AGENT, "standing": palette.DANGER}
_ARROW = np.array([(0.9, 0), (0.5, 0.2), (0.5, 0.06), (0.1, 0.06), (0.1, -0.06), (0.5, -0.06), (0.5, -0.2)])


def check_still(path: FilePath) -> str:
    """The suffix of a picture that is no film."""
    if (suffix := Path(path).suffix.lower()) not in (".png", ".svg"):
        raise GridrlError(f"can't draw to {path}: the name must end in .png or .svg")
    return suffix


def save_fleet(path: FilePath, layout: Layout, cells: NDArray[Any], waits: NDArray[Any], title: str) -> None:
    """A film of `cells` if the path ends in .gif, and otherwise a heat map of `waits`."""
    suffix = check_suffix(path)
    check_writable(path)
    if suffix == ".gif":
        _FleetChart(layout, title, 90).film(cells).save(path)
        return
    chart = _FleetChart(layout, title, 150, np.where(waits, waits, np.nan))
    chart.add_key([])
    chart.save(path, suffix)


def save_rules(path: FilePath, layout: Layout, arrows: NDArray[np.bool_], title: str) -> None:
    """`arrows` is by row, column and direction. Each is drawn from its cell's middle towards the next cell's."""
    suffix, chart = check_still(path), _FleetChart(layout, title, 150)
    place, key = chart.to_axes + chart.axes.transData, []
    for action, (ahead, name) in enumerate(zip(OFFSETS[:4, ::-1], ("up", "right", "down", "left"), strict=True)):
        shapes = np.argwhere(arrows[..., action])[:, None, ::-1] + _ARROW @ [ahead, ahead[::-1]]
        colour = palette.AGENT if name in ("up", "right") else palette.DANGER
        chart.axes.add_collection(PolyCollection(list(shapes), color=colour, linewidth=0, transform=place))
        key.append(Line2D([], [], marker="^>v<"[action], color=colour, ls="", label=f"prefer {name}"))
    chart.add_key(key)
    chart.save(path, suffix)


class _FleetChart(Chart):
    def __init__(self, layout: Layout, title: str, dpi: int, waits: NDArray[Any] | None = None) -> None:
        super().__init__(layout, title, dpi)
        self.add_floor(
            np.full(layout.shape, np.nan) if waits is None else waits, "steps spent waiting", are_counts=True
        )

    def add_key(self, handles: list[Any]) -> None:
        if handles := handles + self.key:
            self.figure.legend(handles=handles, loc="outside lower center", ncols=min(len(handles), 4), frameon=False)
        self.add_names([], (), {})

    def film(self, cells: NDArray[Any]) -> Film:
        """Only the robots and the clock are drawn again."""
        self.add_key([Line2D([], [], marker="o", color=each, ls="", label=name) for name, each in _STATES.items()])
        robots = self.axes.scatter([], [], max(0.75 * self.cell_points, 1.5) ** 2, lw=0, zorder=6, animated=True)
        clock = self.figure.text(0.01, 0.02, "", animated=True)
        self.canvas.draw()
        backdrop, colours = self.canvas.copy_from_bbox(self.figure.bbox), to_rgba_array(list(_STATES.values()))

        def at(step: int) -> Picture:
            is_standing = (cells[step] == cells[min(step + 1, len(cells) - 1)]).all(axis=1)
            robots.set(offsets=self._points(cells[step]), facecolor=colours[is_standing.astype(int)])
            clock.set_text(f"step {step:,}")
            self.canvas.restore_region(backdrop)
            self.figure.draw_artist(robots)
            self.figure.draw_artist(clock)
            return np.asarray(self.canvas.buffer_rgba())[..., :3].copy()

        film = Film(_FRAMES_PER_SECOND, colours_of=np.vstack([at(0), at(len(cells) - 1)]))
        for step in range(len(cells)):
            film.offer(functools.partial(at, step))
        return film
