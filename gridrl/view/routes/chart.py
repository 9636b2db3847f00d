"""The figure of a map, to which values, routes and names are added."""

import functools
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib import colormaps, patheffects
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.cm import ScalarMappable
from matplotlib.collections import LineCollection, PolyCollection
from matplotlib.colors import ListedColormap, Normalize, PowerNorm, to_rgba_array
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.markers import MarkerStyle
from matplotlib.patches import Patch
from matplotlib.path import Path
from matplotlib.ticker import MaxNLocator
from matplotlib.transforms import Affine2D
from numpy.typing import NDArray
from PIL import Image, ImageColor

from gridrl.drawing import palette
from gridrl.drawing.characters import drawn_exits
from gridrl.files import FilePath, replacing
from gridrl.maps.layout import ALL_EXITS, Cell, Layout
from gridrl.maps.moves import OFFSETS
from gridrl.planning.routes import Route
from gridrl.text import printable
from gridrl.view.frames.film import Film, Picture
from gridrl.view.routes.partitions import draw_partitions
from gridrl.view.routes.place_names import write_names

_MOST_FRAMES, _FILM_SECONDS = 80, 5
_LONGEST_IMAGE_SIDE = 2048
_MOST_STRETCH = 12  # a map that is longer than this many widths is drawn wider than it is
_SMALLEST_ARROW = 3.0  # points
_HEAT = ListedColormap(colormaps["GnBu"](np.linspace(0.05, 0.8, 192)))  # stops well short of the walls' shade
_TRAFFIC = ListedColormap(colormaps["YlOrRd"](np.linspace(0.05, 0.85, 192)))
_POINTS_BETWEEN_ARROWS = 45
_ARROWHEAD = Path([(1, 0), (-0.8, 0.8), (-0.4, 0), (-0.8, -0.8), (1, 0)], closed=True)
_MARGIN, _BLOCKED = "#c9cdd3", "#9b2226"
_MARKERS = {"start": ("o", palette.START), "goal": ("*", palette.GOAL), "didn't arrive": ("X", "#c1121f")}


class Chart:
    def __init__(self, layout: Layout, title: str, dpi: int) -> None:
        self.layout, self.to_axes = layout, _placement(layout)
        rows, columns = layout.shape
        self.extent = (-0.5, columns - 0.5, rows - 0.5, -0.5)
        corners = self.to_axes.transform([(x, y) for x in self.extent[:2] for y in self.extent[2:]])
        span = np.ptp(corners, axis=0)
        inches = np.clip(max(layout.shape) / (3 if layout.labels else 12), 5, 10) * np.maximum(
            span / span.max(), 1 / _MOST_STRETCH
        )
        self.cell_points = 72 * inches.max() / span.max() * (layout.scale or 1)
        self.figure = Figure((max(inches[0] + 2, 5.5), max(inches[1] + 1.3, 3)), dpi=dpi, layout="compressed")
        self.canvas = FigureCanvasAgg(self.figure)
        self.axes: Axes = self.figure.add_subplot(box_aspect=inches[1] / inches[0])
        (left, bottom), (right, top) = corners.min(axis=0), corners.max(axis=0)
        if layout.frame:
            self.axes.set(xlim=(left, right), ylim=(bottom, top), xlabel="x (m)", ylabel="y (m)")
        elif layout.scale:
            self.axes.set(xlim=(left, right), ylim=(top, bottom), xlabel="across (m)", ylabel="down (m)")
        else:
            self.axes.set(xlim=(left, right), ylim=(top, bottom), xlabel="column", ylabel="row")
            for axis in (self.axes.xaxis, self.axes.yaxis):
                axis.set_major_locator(MaxNLocator("auto", integer=True, min_n_ticks=1, steps=[1, 2, 5, 10]))
        self.axes.set_autoscale_on(False)
        self.key: list[Any] = []
        self.words: list[Any] = []
        self.axes.set_title(printable(title, keep="\n"), parse_math=False, usetex=False)

    def add_floor(self, values: NDArray[Any], label: str, are_counts: bool = False) -> None:
        walls = self.layout.walls
        colours = np.array([ImageColor.getrgb(palette.FLOOR), ImageColor.getrgb(palette.WALL)], np.uint8)
        pixels, known = colours[walls.view(np.uint8)], np.isfinite(values) & ~walls
        if known.any():
            least, most = values[known].min(), values[known].max()
            # Every route passes the dock, which on an even scale would leave the aisles all alike.
            scale = PowerNorm(0.5, 0, most) if are_counts else Normalize(least, most)
            shades = ScalarMappable(scale, _TRAFFIC if are_counts else _HEAT)
            bar = self.figure.colorbar(shades, ax=self.axes, ticks=MaxNLocator(integer=True) if are_counts else None)
            bar.set_label(printable(label, keep="\n"), parse_math=False, usetex=False)
            pixels[known] = shades.to_rgba(values[known], bytes=True)[:, :3]
        self._tint(pixels)
        shrink = [-(-side // _LONGEST_IMAGE_SIDE) for side in walls.shape]
        self.axes.imshow(
            Image.fromarray(pixels).reduce((shrink[1], shrink[0])),
            extent=self.extent,
            origin="upper",
            aspect="auto",
            interpolation="nearest" if self.cell_points > 1.5 else "hanning",  # nearest would lose thin walls
            transform=self.to_axes + self.axes.transData,
        )
        draw_partitions(self.axes, self.layout, self.to_axes + self.axes.transData, self.cell_points)
        self._add_one_way_arrows()

    def _tint(self, pixels: NDArray[np.uint8]) -> None:
        layout = self.layout
        costs, obstacles = 1.0 if layout.costs is None else layout.costs, layout.obstacles
        for label, cells, colour, strength in (
            ("too near a wall", layout.walls & ~obstacles, _MARGIN, 1.0),
            ("blocked", obstacles & ~layout.plan.walls, _BLOCKED, 1.0),
            ("costs more", ~layout.walls & (costs > 1), palette.START, 0.45),
            ("costs less", ~layout.walls & (costs < 1), palette.ROUTES[3], 0.45),
        ):
            if cells.any():
                pixels[cells] = (1 - strength) * pixels[cells] + strength * np.array(ImageColor.getrgb(colour))
                self.key.append(Patch(color=colour, alpha=strength, label=label))

    def add_names(self, routes: Sequence[Route], stops: Sequence[Cell | str], names: Mapping[Cell, str]) -> None:
        layout, ends = self.layout, {end for route in routes for end in (route.start, route.goal)}
        cells = [layout.free_cell("stop", stop) for stop in stops]
        asked = [(cell, name) for name, cell in layout.labels.items() if cell in ends] + list(names.items())
        asked += [(layout.places[stop], layout.places.spelling(stop)) for stop in stops if isinstance(stop, str)]
        self.words = write_names(self.axes, layout, self._points, self.cell_points, cells, asked)

    def _add_one_way_arrows(self) -> None:
        if self.cell_points < _SMALLEST_ARROW:
            return
        exits = drawn_exits(self.layout)
        for action, ahead in enumerate(OFFSETS[:4, ::-1]):
            cells = np.argwhere((exits != ALL_EXITS) & (exits >> action & 1 == 1))[:, None, ::-1]
            aside = ahead[::-1]
            triangle = [0.4 * ahead, 0.1 * ahead + 0.18 * aside, 0.1 * ahead - 0.18 * aside]
            place = self.to_axes + self.axes.transData
            self.axes.add_collection(
                PolyCollection(list(cells + triangle), color=palette.WALL, alpha=0.55, linewidth=0, transform=place)
            )

    def add_routes(self, routes: Sequence[Route], has_stops: bool = False, has_lines: bool = True) -> None:
        crowding = max(1, len(routes) / 8) ** 0.25 if has_lines else 1
        width = np.clip(self.cell_points / 4, 1.6, 3.5) / crowding
        self.marker_area = (np.clip(self.cell_points / 2, 8, 14) / crowding) ** 2
        self.paths = [self._points(route.cells) for route in routes]
        self.colours = to_rgba_array(palette.ROUTES)[np.arange(len(routes)) % len(palette.ROUTES)]
        self.lines = LineCollection(
            self.paths,
            colors=self.colours,
            linewidths=width,
            linestyles=["-" if route.optimal else ":" for route in routes] or "-",
            alpha=1 / crowding**0.5,
            joinstyle="round",
            path_effects=[patheffects.withStroke(linewidth=width + 1.4, foreground="white")] if crowding == 1 else [],
        )
        self.lines.set_visible(has_lines)
        self.axes.add_collection(self.lines)
        self.arrows = self._arrows(width) if has_lines else []
        ends = {
            "start": [*dict.fromkeys(route.start for route in routes)],
            "goal": [route.goal for route in routes if route.goal not in (None, route.start)],
            "didn't arrive": [route.cells[-1] for route in routes if not route.reached],
        }
        self.markers = [self._scatter(self._points(cells), *_MARKERS[name]) for name, cells in ends.items()]
        key = [
            Line2D([], [], marker=shape, color=colour, mec=palette.INK, mew=0.6, ms=9, ls="", label=name)
            for name, (shape, colour) in _MARKERS.items()
            if ends[name]
        ]
        if has_stops:
            key.append(Line2D([], [], marker="o", color=palette.PAPER, mec=palette.INK, ms=9, ls="", label="stop"))
        if has_lines and not all(route.optimal for route in routes):
            key.append(
                Line2D([], [], color=palette.INK, ls=":", label="not proven best" if has_stops else "not optimal")
            )
        if key := key + self.key:
            self.figure.legend(handles=key, loc="outside lower center", ncols=min(len(key), 4), frameon=False)

    def _arrows(self, width: float) -> list[Any]:
        """Arrowheads along each route. Where a route comes back the way it went, they point both ways."""
        every = max(1, round(_POINTS_BETWEEN_ARROWS / self.cell_points))
        heads: dict[float, list[tuple[NDArray[np.float64], NDArray[np.float64]]]] = {}
        for path, colour in zip(self.paths, self.colours, strict=True):
            for step in range(min(every, len(path) - 1) // 2, len(path) - 1, every):
                ahead = path[step + 1] - path[step]
                angle = np.degrees(np.arctan2(ahead[1] * (1 if self.layout.frame else -1), ahead[0]))
                # Past the move's middle, so that the arrows of the way there and the way back don't overlap.
                heads.setdefault(round(angle), []).append((path[step] + 0.65 * ahead, colour))
        arrows = []
        for angle, placed in heads.items():
            points, colours = map(np.array, zip(*placed, strict=True))
            shape = MarkerStyle(_ARROWHEAD, transform=Affine2D().rotate_deg(angle))
            (x, y), area = points.T, (2.2 * width + 5) ** 2
            arrows.append(self.axes.scatter(x, y, area, colours, marker=shape, ec="white", lw=0.5, zorder=2.5))
        return arrows

    def save(self, path: FilePath, suffix: str) -> None:
        if suffix == ".gif":
            self._film().save(path)
            return
        with replacing(path) as draft:
            self.figure.savefig(draft, format=suffix[1:], metadata={"Date": None} if suffix == ".svg" else None)

    def _film(self) -> Film:
        """Every route is driven at the same speed. Only what moves is drawn again."""
        for arrows in self.arrows:
            arrows.remove()
        vehicles = self._scatter(self._points([]), "o", palette.PAPER)
        vehicles.set(edgecolor=self.colours, linewidth=self.marker_area**0.5 / 4)
        moving = [self.lines, *self.markers, *self.words, vehicles]
        for artist in moving:
            artist.set_animated(True)
        self.canvas.draw()
        backdrop = self.canvas.copy_from_bbox(self.figure.bbox)

        def after(moves: int) -> Picture:
            driven = [path[: moves + 1] for path in self.paths]
            self.lines.set_segments(driven)
            vehicles.set_offsets(np.reshape([path[-1] for path in driven], (-1, 2)))
            vehicles.set_visible(moves < longest)
            self.canvas.restore_region(backdrop)
            for artist in moving:
                self.axes.draw_artist(artist)
            return np.asarray(self.canvas.buffer_rgba())[..., :3].copy()

        longest = max(map(len, self.paths), default=1) - 1
        moments = np.linspace(0, longest, min(longest + 1, _MOST_FRAMES)).round().astype(int)
        film = Film(max(4, len(moments) / _FILM_SECONDS), colours_of=after(longest))
        for moves in moments:
            film.offer(functools.partial(after, moves))
        return film

    def _points(self, cells: Sequence[Any]) -> NDArray[np.float64]:
        return self.to_axes.transform(np.reshape(np.array(cells, float), (-1, 2))[:, ::-1])

    def _scatter(self, points: NDArray[np.float64], shape: str, colour: str) -> Any:
        area = self.marker_area * (2.6 if shape == "*" else 1)
        edge = min(0.7, self.marker_area**0.5 / 12)
        x, y = points.T
        return self.axes.scatter(x, y, area, colour, marker=shape, ec=palette.INK, lw=edge, zorder=3, clip_on=False)


def _placement(layout: Layout) -> Affine2D:
    """From `(column, row)` to what the axes measure."""
    if layout.frame is None:
        return Affine2D().translate(0.5, 0.5).scale(layout.scale) if layout.scale else Affine2D()
    left, bottom, yaw = layout.frame.origin
    size = layout.frame.cell_size
    return Affine2D().translate(0.5, 0.5 - layout.shape[0]).scale(size, -size).rotate(yaw).translate(left, bottom)
