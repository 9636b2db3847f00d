"""The floor cell from which a rack is picked."""

import functools
import math
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gridrl.maps.grids import Cell
from gridrl.maps.steps import ahead
from gridrl.maps.table import Box

_SIDES = ((-1, 0), (0, 1), (1, 0), (0, -1))


class Face(NamedTuple):
    cell: Cell
    side: int  # of the rack, as actions run
    stretch: int  # a number that the cells of one connected floor share


def faces_of(
    walls: NDArray[np.bool_], partitions: NDArray[np.uint8] | None, racks: Mapping[str, Box]
) -> dict[str, list[Face]]:
    """For each rack, a floor cell on each side that is open to the floor, the best first.

    The best is on the largest stretch of floor, so not inside a hollow rack, and then on the rack's long side.
    """
    if not racks:
        return {}
    from scipy import ndimage

    stretch = ndimage.label(~walls)[0]
    areas, faces = np.bincount(stretch.ravel()), {}
    open_sides = _open_sides(walls, partitions)
    for name, rack in racks.items():
        found = _open_faces(open_sides, rack)
        if found[1:]:
            row, column = rack.middle
            upright = _run(walls[:, column], row) > _run(walls[row], column)
            found.sort(key=lambda face: (-areas[stretch[face[1]]], face[0] % 2 != upright, face[1]))
        faces[name] = [Face(cell, side, int(stretch[cell])) for side, cell in found]
    return faces


def stopping_cells(
    walls: NDArray[np.bool_], partitions: NDArray[np.uint8] | None, places: Mapping[str, Cell]
) -> dict[str, list[Cell]]:
    """For each place, its own cell if that is floor, or else its faces, of which it may have none."""
    faces = faces_of(walls, partitions, {name: Box.of(cell) for name, cell in places.items() if walls[cell]})
    return {name: [face.cell for face in faces[name]] if name in faces else [cell] for name, cell in places.items()}


def nearest_floor(walls: NDArray[np.bool_], places: Mapping[str, Cell]) -> dict[str, list[Cell]]:
    """`stopping_cells` for a layout saved before 0.3: the nearest floor, even through a wall or a partition."""
    from scipy import ndimage

    stretch, depth = ndimage.label(~walls)[0], ndimage.distance_transform_cdt(walls, "taxicab")
    areas, nearest = np.bincount(stretch.ravel()), {}
    for name, (row, column) in places.items():
        steps, upright = int(depth[row, column]), _run(walls[:, column], row) > _run(walls[row], column)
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


def _open_faces(open_sides: NDArray[np.uint8], rack: Box) -> list[tuple[int, Cell]]:
    row, bottom, column, right = rack
    if bottom - row == right - column == 1:  # as most of a large plan's are
        bits = open_sides.item(row, column)
        return [(side, (row + down, column + across)) for side, (down, across) in enumerate(_SIDES) if bits >> side & 1]
    return [(side, cell) for side in range(4) if (cell := _beside(open_sides, rack, side))]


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


def _run(line: NDArray[np.bool_], index: int) -> int:
    """The length of the unbroken run of walls through `line[index]`."""
    return sum(len(half) if half.all() else int(half.argmin()) for half in (line[index:], line[index::-1])) - 1
