"""Giving a layout a scale in metres, and merging its cells into larger ones."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gridrl.checks import real_number
from gridrl.errors import MapError
from gridrl.maps.grids import Cell, check_size
from gridrl.maps.layout import Layout
from gridrl.maps.places.faces import cells_around
from gridrl.maps.source import quoted
from gridrl.maps.steps import ahead

_ROUNDING = 1e-4  # in pixels; ROS keeps the resolution in single precision


class Coarsening:
    """From cells or pixels of `resolution` metres to cells of `cell_size` metres, counted from the first corner."""

    def __init__(self, resolution: float, cell_size: float | None) -> None:
        self.resolution = real_number("the resolution", resolution, 1e-6, 1e6)
        self.size = self.resolution if cell_size is None else real_number("the cell size", cell_size, 0, 1e6)
        # A ratio that is whole but for rounding must not drift across a large image.
        ratio = self.size / self.resolution
        self.ratio = round(ratio) if math.isclose(ratio, round(ratio), rel_tol=1e-6) else ratio
        if self.ratio < 1:
            raise MapError(f"the cell size {self.size:g} m is finer than the map's resolution of {resolution:g} m")

    def check_shape(self, rows: int, columns: int) -> None:
        if self.ratio > min(rows, columns):
            raise MapError(f"the cell size {self.size:g} m is larger than the map")
        try:
            check_size(self._cells_over(rows), self._cells_over(columns))
        except MapError as error:
            raise MapError(f"{error}; give a larger cell size") from None

    def overhangs(self, shape: tuple[int, ...]) -> bool:
        return any(self._cells_over(side) * self.ratio > side + _ROUNDING for side in shape)

    def highest(self, grid: NDArray[Any]) -> NDArray[Any]:
        """The highest value that each cell touches. Past the grid's edge is 1, which as a wall means blocked."""
        return np.ascontiguousarray(self._merge_rows(self._merge_rows(grid).T).T)

    def cell(self, fine: Cell) -> Cell:
        return int((fine[0] + 0.5) / self.ratio), int((fine[1] + 0.5) / self.ratio)

    def notes(self, shape: tuple[int, ...]) -> list[str]:
        notes = [f"Rows and columns count cells of {self.size:g} m, not the file's own."] * (self.ratio > 1)
        return notes + ["Cells that reach past the bottom or right edge are blocked."] * self.overhangs(shape)

    def _cells_over(self, pixels: int) -> int:
        return math.ceil((pixels - _ROUNDING) / self.ratio)

    def _merge_rows(self, grid: NDArray[Any]) -> NDArray[Any]:
        """A row on the border between two cells counts in both."""
        edges = np.arange(self._cells_over(len(grid)) + 1) * self.ratio
        first = np.floor(edges[:-1] + _ROUNDING).astype(int).clip(max=len(grid) - 1)
        last = np.ceil(edges[1:] - _ROUNDING).astype(int) - 1
        cells = np.maximum(np.maximum.reduceat(grid, first), grid[last.clip(max=len(grid) - 1)])
        cells[last >= len(grid)] = cells[last >= len(grid)].clip(min=1)
        return np.asarray(cells)


def scaled(layout: Layout, coarsening: Coarsening) -> Layout:
    """`layout`, fresh from a reader, with a scale and perhaps with larger cells."""
    if coarsening.ratio == 1:
        layout.scale = coarsening.size
        return layout
    coarsening.check_shape(*layout.shape)
    if any((~layout.walls & ahead(~layout.walls, way) & (layout.exits >> way & 1 == 0)).any() for way in range(4)):
        raise MapError("one-way cells and borders can't be merged into larger cells, so leave out the cell size")
    walls = coarsening.highest(layout.walls)

    def moved(what: str, cell: Cell) -> Cell:
        """Its own larger cell or, if that holds a wall, the nearest on the same side of the wall."""
        for near in map(coarsening.cell, cells_around(layout.walls, cell, math.ceil(coarsening.ratio))):
            if not walls[near]:
                return near
        raise MapError(f"cells of {coarsening.size:g} m leave no floor at the {what}; give a smaller cell size")

    return Layout(
        walls,
        starts=[moved(f"start {cell}", cell) for cell in layout.starts],
        goals=[moved(f"goal {cell}", cell) for cell in layout.goals],
        places={name: moved(f"place {quoted(name)}", cell) for name, cell in layout.places.items()},
        labels={name: coarsening.cell(cell) for name, cell in layout.labels.items() if name in layout.places},
        costs=None if layout.costs is None else coarsening.highest(layout.costs),
        scale=coarsening.size,
        notes=[*layout.notes, *coarsening.notes(layout.shape)],
        hint=layout.hint,
    )
