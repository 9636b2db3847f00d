"""The floor cell from which a rack is picked."""

import functools
import math
from collections.abc import Mapping
from itertools import islice
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gridrl.maps.grids import Cell
from gridrl.maps.regions import regions
from gridrl.maps.steps import ahead
from gridrl.maps.table import Box

_SIDES = ((-1, 0), (0, 1), (1, 0), (0, -1))


class Faces(NamedTuple):
    """By rack, a floor cell on each side that is open to the floor, the best first. The rest of a row means nothing."""

    counts: NDArray[np.intp]
    cells: NDArray[np.intp]  # by rack and face, a row and a column
    sides: NDArray[np.intp]  # of the rack, as actions run
    stretches: NDArray[np.int32]  # a number that the cells of one connected floor share


def faces_of(walls: NDArray[np.bool_], partitions: NDArray[np.uint8] | None, racks: NDArray[np.intp]) -> Faces:
    """`racks` has a `Box` in each row.

    The best face is on the largest stretch of floor, so not inside a hollow rack, and then on the rack's long side.
    """
    top, bottom, left, right = racks.T
    open_sides, stretch, sides = _open_sides(walls, partitions), regions(~walls), np.arange(4)
    is_open, cells = open_sides[top, left, None] >> sides & 1 == 1, racks[:, None, ::2] + _SIDES
    for number in np.flatnonzero((bottom - top) * (right - left) > 1).tolist():  # most of a large plan's are one cell
        found = [_beside(open_sides, Box(*racks[number].tolist()), side) for side in range(4)]
        is_open[number], cells[number] = [cell is not None for cell in found], [cell or (0, 0) for cell in found]
    rows, columns = np.moveaxis(cells * is_open[..., None], 2, 0)
    stretches, upright = stretch[rows, columns], _are_upright(walls, (top + bottom - 1) // 2, (left + right - 1) // 2)
    areas = np.bincount(stretch.ravel())[stretches]
    best = np.lexsort((columns, rows, sides % 2 != upright[:, None], -areas, ~is_open))
    each = np.arange(len(racks))[:, None]
    return Faces(is_open.sum(axis=1), cells[each, best], best, stretches[each, best])


def stopping_cells(
    walls: NDArray[np.bool_], partitions: NDArray[np.uint8] | None, places: Mapping[str, Cell]
) -> dict[str, list[Cell]]:
    """For each place, its own cell if that is floor, or else its faces, of which it may have none."""
    racks, stops = {name: cell for name, cell in places.items() if walls[cell]}, {}
    if racks:
        faces = faces_of(walls, partitions, np.repeat([*racks.values()], 2, axis=1) + np.array([0, 1, 0, 1]))
        cells = zip(*faces.cells[np.arange(4) < faces.counts[:, None]].T.tolist(), strict=True)
        stops = {name: [*islice(cells, count)] for name, count in zip(racks, faces.counts.tolist(), strict=True)}
    return {name: stops[name] if name in racks else [cell] for name, cell in places.items()}


def nearest_floor(walls: NDArray[np.bool_], places: Mapping[str, Cell]) -> dict[str, list[Cell]]:
    """`stopping_cells` for a layout saved before 0.3: the nearest floor, even through a wall or a partition."""
    from scipy import ndimage

    stretch, depth = regions(~walls), ndimage.distance_transform_cdt(walls, "taxicab")
    areas, nearest = np.bincount(stretch.ravel()), {}
    uprights = _are_upright(walls, *np.array([*places.values()], np.intp).reshape(-1, 2).T)
    for (name, (row, column)), upright in zip(places.items(), uprights, strict=True):
        steps = int(depth[row, column])
        downs = range(-steps, steps + 1)
        ring = {(row + down, column + side * (steps - abs(down))) for down in downs for side in (-1, 1)}
        nearest[name] = sorted(
            (cell for cell in ring if _is_free(walls, cell)),
            key=lambda cell: (-areas[stretch[cell]], abs(cell[0] - row if upright else cell[1] - column), cell),
        )
    return nearest


def pointed_at(walls: NDArray[np.bool_], partitions: NDArray[np.uint8] | None, rack: Box, side: int) -> Cell | None:
    """The first floor straight out from one side of a rack, unless a partition or the map's edge comes first."""
    (row, column), (down, right) = rack.middle, _SIDES[side]
    while partitions is None or not partitions[row, column] >> side & 1:
        row, column = row + down, column + right
        if not (0 <= row < walls.shape[0] and 0 <= column < walls.shape[1]):
            return None
        if not walls[row, column]:
            return row, column
    return None


def _open_sides(walls: NDArray[np.bool_], partitions: NDArray[np.uint8] | None) -> NDArray[np.uint8]:
    """For each cell, a bit for each side that has floor beyond it and no partition."""
    sides = np.packbits([ahead(~walls, side) for side in range(4)], axis=0, bitorder="little")[0]
    return np.asarray(sides if partitions is None else sides & ~partitions)


def _beside(open_sides: NDArray[np.uint8], rack: Box, side: int) -> Cell | None:
    """The floor along that side which is nearest to the rack's middle."""
    (top, bottom, left, right), (down, across) = rack, _SIDES[side]
    if across:
        edge = [(row, right - 1 if across > 0 else left) for row in range(top, bottom)]
    else:
        edge = [(bottom - 1 if down > 0 else top, column) for column in range(left, right)]
    floor = [(row + down, column + across) for row, column in edge if open_sides.item(row, column) >> side & 1]
    return min(floor, key=functools.partial(math.dist, rack.middle)) if floor else None


def cells_around(
    walls: NDArray[np.bool_], cell: Cell, reach: int, partitions: NDArray[np.uint8] | None = None
) -> list[Cell]:
    """The floor up to `reach` rows and columns from `cell`, without crossing a wall, the nearest first."""
    found, seen = ([cell] if not walls[cell] else []), {cell}
    for row, column in found:
        for side, (down, right) in enumerate(_SIDES):
            if partitions is not None and partitions[row, column] >> side & 1:
                continue
            step = row + down, column + right
            if step not in seen and max(abs(step[0] - cell[0]), abs(step[1] - cell[1])) <= reach:
                seen.add(step)
                if _is_free(walls, step):
                    found.append(step)
    return found


def _is_free(walls: NDArray[np.bool_], cell: Cell) -> bool:
    return 0 <= cell[0] < walls.shape[0] and 0 <= cell[1] < walls.shape[1] and not walls[cell]


def _are_upright(walls: NDArray[np.bool_], rows: NDArray[np.intp], columns: NDArray[np.intp]) -> NDArray[np.bool_]:
    """For each of these walls, whether its unbroken run of walls is longer down the plan than across it."""
    return _runs(walls.T, columns, rows) > _runs(walls, rows, columns)


def _runs(walls: NDArray[np.bool_], rows: NDArray[np.intp], columns: NDArray[np.intp]) -> NDArray[np.intp]:
    gaps = np.flatnonzero(~np.pad(walls, 1))
    after = gaps.searchsorted((rows + 1) * (walls.shape[1] + 2) + columns + 1)
    return gaps[after] - gaps[after - 1] - 1
