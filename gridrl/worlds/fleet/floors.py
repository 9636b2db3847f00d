"""A pool of layouts as the fleet's kernels read them."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csgraph, csr_array

from gridrl.checks import fits_in_memory
from gridrl.maps.layout import Layout
from gridrl.maps.moves import successors
from gridrl.worlds.fleet.rules import GROUND

_ACTION_BITS = 1 << np.array([1, 4, 2, 3])  # a layout's moves are up, right, down and left
_PEAK_BYTES_PER_CELL = 128


class Floors:
    """Each layout, in the top left of a grid that fits the largest, inside a margin.

    Attributes:
        walls: by floor and cell, as robots see them. One ring of the margin is a wall, and the rest reads as free.
        room: by floor, how many robots can each have a start and a goal of their own.
    """

    def __init__(self, layouts: Sequence[Layout], margin: int) -> None:
        rows, self.columns = (int(side) + 2 * margin for side in np.max([each.shape for each in layouts], axis=0))
        shape, self.margin = (len(layouts), rows, self.columns), margin
        fits_in_memory(f"{len(layouts):,} layouts", _PEAK_BYTES_PER_CELL * int(np.prod(shape)), "use fewer")
        closed, exits, walls = np.ones(shape, bool), np.zeros(shape, np.uint8), np.zeros(shape, np.float32)
        for number, layout in enumerate(layouts):
            bottom, right = margin + layout.shape[0], margin + layout.shape[1]
            inside = number, slice(margin, bottom), slice(margin, right)
            walls[number, margin - 1 : bottom + 1, margin - 1 : right + 1] = 1
            closed[inside], walls[inside], exits[inside] = layout.walls, layout.walls, layout.exits
        self.closed, self.walls = closed.reshape(len(layouts), -1), walls.reshape(len(layouts), -1)
        count, cells = self.closed.shape
        after = successors(closed, exits, 4)[0]
        self.ground = np.zeros(self.closed.shape, GROUND)
        self.ground["ways"] = (after != np.arange(cells)[:, None]) @ _ACTION_BITS
        # All the floors are one graph, so that one call finds every region.
        targets = (after + cells * np.arange(count)[:, None, None]).ravel()
        graph = csr_array((np.ones(len(targets), bool), targets, np.arange(0, len(targets) + 1, 4)))
        graph.sum_duplicates()
        regions = csgraph.connected_components(graph, connection="strong")[1]
        sizes = np.bincount(regions)
        listed = np.flatnonzero(sizes[regions] > 1)
        listed = listed[np.lexsort((regions[listed], listed // cells))]
        firsts, begins = np.zeros(len(sizes), np.int32), np.flatnonzero(np.diff(regions[listed], prepend=-1))
        firsts[regions[listed[begins]]] = begins
        self.ground["first"], self.ground["count"] = (
            firsts[regions].reshape(count, -1),
            sizes[regions].reshape(count, -1),
        )
        self.listed = (listed % cells).astype(np.int32)
        self.list_starts = np.searchsorted(listed // cells, np.arange(count + 1)).astype(np.int32)
        self.room = np.bincount(listed[begins] // cells, sizes[regions[listed[begins]]] // 2, count).astype(int)

    def cells(self, rows: NDArray[Any], columns: NDArray[Any]) -> NDArray[Any]:
        return (rows + self.margin) * self.columns + columns + self.margin

    def rows_and_columns(self, cells: NDArray[Any]) -> NDArray[Any]:
        return np.subtract(np.divmod(cells, self.columns), self.margin)
