"""The floor cell from which a rack is picked."""

from collections.abc import Mapping

import numpy as np
from numpy.typing import NDArray

from gridrl.errors import MapError
from gridrl.maps.grids import Cell
from gridrl.maps.source import quoted

_SIDES = ((-1, 0), (0, 1), (1, 0), (0, -1))


def cells_beside(walls: NDArray[np.bool_], labels: Mapping[str, Cell]) -> dict[str, list[Cell]]:
    """For each label, its own cell if that is free, or else all the nearest free cells, the best first.

    The best is on the largest stretch of floor, so not inside a hollow rack, and then on the rack's long side.
    """
    beside = {name: [cell] for name, cell in labels.items()}
    if not (on_walls := {name: cell for name, cell in labels.items() if walls[cell]}):
        return beside
    if walls.all():
        raise MapError(f"the place {quoted(next(iter(on_walls)))} has no free cell beside it: the map has no floor")
    from scipy import ndimage

    stretch = ndimage.label(~walls)[0]
    areas = np.bincount(stretch.ravel())
    depth = ndimage.distance_transform_cdt(walls, "taxicab")
    for name, (row, column) in on_walls.items():
        steps = int(depth[row, column])
        ring = {
            (row + down, column + side * (steps - abs(down))) for down in range(-steps, steps + 1) for side in (-1, 1)
        }
        free = [cell for cell in ring if _is_free(walls, cell)]
        if len(free) > 1:
            upright = _run(walls[:, column], row) > _run(walls[row], column)
            free.sort(
                key=lambda cell: (-areas[stretch[cell]], abs(cell[0] - row if upright else cell[1] - column), cell)
            )
        beside[name] = free
    return beside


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
