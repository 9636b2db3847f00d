"""Drawing the thin walls between cells on a picture of a map."""

import numpy as np
from matplotlib import patheffects
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.transforms import Transform

from gridrl.drawing import palette
from gridrl.maps.layout import Layout
from gridrl.maps.moves import OFFSETS


def draw_partitions(axes: Axes, layout: Layout, place: Transform, cell_points: float) -> None:
    """`place` takes `(column, row)` to the screen."""
    if layout.partitions is None:
        return
    width = np.clip(cell_points / 8, 0.8, 3)
    halo = [patheffects.withStroke(linewidth=width + 1.4, foreground="white")]  # values may be as dark as a wall
    for action, ahead in enumerate(OFFSETS[:4, ::-1]):
        cells = np.argwhere(layout.partitions >> action & 1)[:, None, ::-1]
        edges = cells + np.array([ahead + ahead[::-1], ahead - ahead[::-1]]) / 2
        lines = LineCollection(list(edges), color=palette.WALL, linewidth=width, transform=place, path_effects=halo)
        axes.add_collection(lines, autolim=False)
