"""Where a round vehicle fits, and what stands in its way where it doesn't. Lengths here are in cells.

Clearance runs from a cell's centre to the nearest edge or corner of a wall, or to the map's edge.
Along a move it is least at a cell's centre, so a route of cells that fit is clear all the way.
"""

import bisect
import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike, NDArray

from gridrl.maps.grids import Cell
from gridrl.maps.record import LayoutRecord
from gridrl.maps.steps import successors

_ROUNDING = 1e-6  # a vehicle that exactly fits does fit, though 0.15 / 0.1 is not exactly 1.5


def too_close(
    walls: NDArray[np.bool_], radius: float, partitions: NDArray[np.uint8] | None = None
) -> NDArray[np.bool_]:
    """The walls, and the cells whose clearance is less than `radius`."""
    if radius <= 0.5:
        return walls.copy()
    radius = min(radius, sum(walls.shape)) - _ROUNDING
    rows, columns = (np.arange(side, dtype=np.int32) for side in walls.shape)
    far = 4 * sum(walls.shape)
    above = np.maximum.accumulate(np.where(walls, rows[:, None], -far))
    below = np.minimum.accumulate(np.where(walls, rows[:, None], far)[::-1])[::-1]
    rows_away = np.minimum(rows[:, None] - above, below - rows[:, None])
    # A wall that many rows away closes a span of this row, which reaches `half` columns to each side.
    gaps = np.maximum(np.arange(rows_away.max() + 1) - 0.5, 0)
    halves = np.where(gaps < radius, np.ceil(np.sqrt(np.maximum(radius**2 - gaps**2, 0)) - 0.5), -1)
    half = halves.astype(np.int32)[rows_away]
    from_left = np.maximum.accumulate(columns + half, axis=1) >= columns
    from_right = np.minimum.accumulate((columns - half)[:, ::-1], axis=1)[:, ::-1] <= columns
    overhangs = _from_edge(rows, len(rows))[:, None] < radius, _from_edge(columns, len(columns)) < radius
    parted = _from_partitions(partitions, walls.shape) < radius
    return np.asarray(from_left | from_right | overhangs[0] | overhangs[1] | parted)


def clearance_at(walls: NDArray[np.bool_], cell: Cell, partitions: NDArray[np.uint8] | None) -> float:
    gaps = np.maximum(np.abs(np.argwhere(walls) - cell) - 0.5, 0)
    others = min(_from_edge(cell, walls.shape).min(), _from_partitions(partitions, walls.shape)[cell])
    return float(np.hypot(*gaps.T).min(initial=others))


def _from_edge(index: ArrayLike, size: ArrayLike) -> NDArray[np.float64]:
    return np.asarray(np.minimum(index, np.subtract(size, index) - 1) + 0.5)


def _from_partitions(partitions: NDArray[np.uint8] | None, shape: tuple[int, ...]) -> NDArray[np.float64]:
    """Each cell's distance to a partition, on a lattice that holds the cells' centres, corners and mid-sides."""
    if partitions is None or not partitions.any():
        return np.broadcast_to(math.inf, shape)
    from scipy.ndimage import distance_transform_edt

    clear = np.ones((2 * shape[0] + 1, 2 * shape[1] + 1), bool)
    for step in range(3):
        for side, (down, right) in enumerate(((0, step), (step, 2), (2, step), (step, 0))):
            clear[down::2, right::2][: shape[0], : shape[1]] &= partitions >> side & 1 == 0
    return np.asarray(distance_transform_edt(clear)[1::2, 1::2] / 2)


def tightest_cell(
    plan: LayoutRecord, walls: NDArray[np.bool_], radius: float, start: Cell, goals: Sequence[Cell]
) -> Cell | None:
    """The tightest cell on the roomiest route, where none has room for `radius`. None if `walls` leave no route."""
    steps = np.maximum(np.arange(math.ceil(min(radius, max(walls.shape))) + 1) - 0.5, 0)
    clearances = np.unique(np.hypot(steps[:, None], steps))
    radii = [*clearances[(clearances > 0) & (clearances < radius)], radius]

    def fails(radius: float) -> bool:
        closed = too_close(walls, radius, plan.partitions)
        return closed_on_route(plan, closed, closed, start, goals) is None

    first_failing = bisect.bisect_left(radii, True, key=fails)
    if first_failing in (0, len(radii)):
        return None
    fitting, failing = (too_close(walls, radii[index], plan.partitions) for index in (first_failing - 1, first_failing))
    tight = closed_on_route(plan, fitting, failing, start, goals)
    return tight[len(tight) // 2] if tight else None


def closed_on_route(
    plan: LayoutRecord, walls: NDArray[np.bool_], closed: NDArray[np.bool_], start: Cell, goals: Sequence[Cell]
) -> list[Cell] | None:
    """The fewest `closed` cells that a route between `walls` must cross, in order. None if there is no route."""
    from scipy.sparse import csgraph, csr_array

    after = successors(walls, plan.exits, 4)[0].ravel()
    costs = 1.0 + closed.ravel()[after] * float(walls.size)
    graph = csr_array((costs, after, np.arange(0, after.size + 1, 4, dtype=np.int32)), (walls.size, walls.size))
    distances, previous = csgraph.dijkstra(graph, indices=plan.state(start), return_predecessors=True)
    state = min(map(plan.state, goals), key=distances.__getitem__)
    if math.isinf(distances[state]):
        return None
    route = []
    while state >= 0:
        route.append(plan.cell(state))
        state = previous[state]
    return [cell for cell in reversed(route) if closed[cell]]
