"""A value and an arrow for each cell of a map, ready to be plotted."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gridrl.maps.layout import Layout

Floats = NDArray[np.float64]
Mask = NDArray[np.bool_]


@dataclass(frozen=True, eq=False)
class ValueMap:
    """Arrays by `(row, column)`. `x` and `y` are the cells' edges. A plan's rows run down, and a chart's up."""

    values: Floats  # NaN where nobody acts
    actions: NDArray[np.intp]  # -1 where none is preferred
    arrows: Floats | None  # (rows, columns, 2), in rows and columns; None if actions have no direction
    blocked: Mask
    x: Floats
    y: Floats
    marks: dict[str, Mask] = field(default_factory=dict)  # "start", "goal" and "stop"
    axis_names: tuple[str, str] | None = None  # None for a plan
    layout: Layout | None = None  # for its names and partitions
    ticks: list[list[Any]] | None = None  # what the rows and the columns stand for, in a table of pairs
