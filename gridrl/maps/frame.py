"""Where a layout's cells lie in a robot's map frame."""

import math
from dataclasses import dataclass

from gridrl.checks import real_number
from gridrl.errors import MapError

_ROUNDING = 1e-9  # in cells: 0.3 m is the start of the fourth 0.1 m cell, though 0.3 / 0.1 < 3


@dataclass(frozen=True)
class Frame:
    """Converts between cells and metres.

    Attributes:
        shape: the layout's `(rows, columns)`.
        cell_size: a cell's side in metres.
        origin: `(x, y, yaw)` of the map's lower-left corner, in metres and anticlockwise radians.
    """

    shape: tuple[int, int]
    cell_size: float
    origin: tuple[float, float, float] = (0.0, 0.0, 0.0)

    def __post_init__(self) -> None:
        if not (0 < self.cell_size < math.inf and len(self.origin) == 3):
            raise MapError("a frame needs a cell size above 0 and an origin of (x, y, yaw)")
        for value in self.origin:
            real_number("each part of the origin", value)

    def cell_at(self, x: float, y: float) -> tuple[int, int]:
        """The cell that holds a point. A cell includes its lower and left edges."""
        left, bottom, yaw = self.origin
        east, north = real_number("x", x) - left, real_number("y", y) - bottom
        across = (east * math.cos(yaw) + north * math.sin(yaw)) / self.cell_size + _ROUNDING
        up = (north * math.cos(yaw) - east * math.sin(yaw)) / self.cell_size + _ROUNDING
        rows, columns = self.shape
        if not (0 <= across < columns and 0 <= up < rows):
            raise MapError(f"the point ({x:g}, {y:g}) is off the map, which {self._extent()}")
        return rows - 1 - int(up), int(across)

    def position(self, cell: tuple[int, int]) -> tuple[float, float]:
        """The `(x, y)` of a cell's centre."""
        row, column = cell
        rows, columns = self.shape
        if not (0 <= row < rows and 0 <= column < columns):
            raise MapError(f"the cell ({row}, {column}) is off the map of {rows} x {columns} cells")
        return self._point(column + 0.5, rows - row - 0.5)

    def _point(self, across: float, up: float) -> tuple[float, float]:
        left, bottom, yaw = self.origin
        x = left + self.cell_size * (across * math.cos(yaw) - up * math.sin(yaw))
        y = bottom + self.cell_size * (across * math.sin(yaw) + up * math.cos(yaw))
        return round(float(x), 9), round(float(y), 9)

    def _extent(self) -> str:
        rows, columns = self.shape
        corners = [self._point(*corner) for corner in ((0, 0), (columns, 0), (columns, rows), (0, rows))]
        if self.origin[2]:
            return "has corners at " + ", ".join(f"({x:g}, {y:g})" for x, y in corners) + " m"
        (left, bottom), (right, top) = corners[0], corners[2]
        return f"covers x from {left:g} to {right:g} m and y from {bottom:g} to {top:g} m"
