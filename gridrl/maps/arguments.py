"""Layouts and places as the functions that take them are given them."""

import numbers
from collections.abc import Sequence
from typing import Any

import numpy as np

from gridrl.errors import MapError
from gridrl.maps.layout import Cell, Layout

Place = Cell | str  # a cell, or the name of one of the layout's places


def as_layout(layout: Any) -> Layout:
    if not isinstance(layout, Layout):
        raise MapError(
            f"expected a gridrl.Layout, not {type(layout).__name__}: "
            "use gridrl.load_map(path) for a file, or gridrl.Layout(walls) for an array"
        )
    return layout


def as_cells(cells: Any) -> list[Any]:
    """One cell or several, as a list."""
    several = isinstance(cells, Sequence | np.ndarray | set) and not isinstance(cells, str)
    return list(cells) if several and not any(isinstance(part, numbers.Number) for part in cells) else [cells]
