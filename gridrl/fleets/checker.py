"""The judge of a fleet's paths. It reads only the layout and the paths, and shares no code with what planned them."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from gridrl.compile.jit import index, kernel
from gridrl.errors import GridrlError
from gridrl.maps.arguments import as_cells, as_layout
from gridrl.maps.layout import Layout

Cells = NDArray[np.int32]  # by step and robot, a row and a column

_OFF_MAP, _ON_WALL, _JUMP, _CLOSED, _SHARED, _SWAP = range(1, 7)
_FAULTS = {
    _OFF_MAP: "robot {robot} is at {there}, which is off the map",
    _ON_WALL: "robot {robot} is at {there}, which is a wall or blocked",
    _JUMP: "robot {robot} jumps from {here} to {there}",
    _CLOSED: "robot {robot} goes from {here} to {there}, against a one-way cell or through a partition",
    _SHARED: "robots {other} and {robot} are both at {there}",
    _SWAP: "robots {other} and {robot} pass through each other, between {here} and {there}",
}
# By 3 * (change of row + 1) + (change of column + 1), the bit of `exits` that the move needs.
_EXIT = np.array([0, 1, 0, 8, 0, 2, 0, 4, 0], np.uint8)


class Verdict(NamedTuple):
    """What `check_fleet` found.

    Attributes:
        fault: the first rule that is broken, in words, or None.
        cost: the sum over the robots of the step of their last arrival. On a layout with costs, a move counts as the
            cost of the cell that it enters, and a wait as 1. It is NaN if there is a fault.
        makespan: the step at which the last robot arrives for good.
    """

    fault: str | None
    cost: float
    makespan: int


def check_fleet(layout: Layout, cells: ArrayLike, starts: Any = None, goals: Any = None) -> Verdict:
    """Check any solver's paths against the layout and each other.

    In a step a robot waits or moves to one of four neighbours. No two may share a cell or exchange cells.

    Args:
        layout: the floor, with its walls, one-way cells, partitions and blocked cells.
        cells: a `(steps + 1, robots, 2)` array of rows and columns.
        starts: cells or names at which the robots must begin. By default anywhere.
        goals: the same, for where they must end.

    Examples:
        >>> gridrl.check_fleet(gridrl.parse_map("..."), [[(0, 0), (0, 2)], [(0, 1), (0, 1)]]).fault
        'at step 1, robots 0 and 1 are both at (0, 1)'
    """
    paths = _as_paths(cells)
    fault = first_fault(as_layout(layout), paths)
    for role, verb, wanted, step in (("start", "begins", starts, 0), ("goal", "ends", goals, -1)):
        ends = [] if wanted is None else [layout.free_cell(role, place) for place in as_cells(wanted)]
        if wanted is not None and len(ends) != paths.shape[1]:
            raise GridrlError(f"the paths are of {paths.shape[1]:,} robots, and there are {role}s for {len(ends):,}")
        for robot, (end, found) in enumerate(zip(ends, map(tuple, paths[step].tolist()), strict=False)):
            if not fault and end != found:
                fault = f"robot {robot} {verb} at {found}, and its {role} is {end}"
    if fault:
        return Verdict(fault, np.nan, len(paths) - 1)
    costs, arrivals = costs_and_arrivals(layout, paths)
    return Verdict(None, costs.sum().item(), int(arrivals.max()))


def _as_paths(cells: ArrayLike) -> Cells:
    try:
        paths = np.asarray(cells)
    except ValueError:
        raise GridrlError("the paths must give every robot's cell at every step") from None
    if paths.ndim != 3 or paths.shape[2] != 2 or not paths.size:
        raise GridrlError(f"the paths must have the shape (steps + 1, robots, 2), not {paths.shape}")
    if paths.dtype != np.int32 and (
        paths.dtype.kind not in "iuf" or not ((paths % 1 == 0) & (abs(paths) < 2**31)).all()
    ):
        raise GridrlError("the paths must hold rows and columns, which are whole numbers")
    return np.require(paths, np.int32, ["C", "W"])


def stays(cells: Cells) -> NDArray[np.bool_]:
    """By step and robot, whether it waits."""
    pairs = cells.view(np.int64)[..., 0]
    return pairs[1:] == pairs[:-1]


def costs_and_arrivals(layout: Layout, cells: Cells) -> tuple[NDArray[Any], NDArray[np.intp]]:
    """By robot, what it pays up to its last move, and the step at which that ends."""
    waits, steps = stays(cells), np.arange(1, len(cells), dtype=np.int32)[:, None]
    arrivals = (~waits * steps).max(axis=0, initial=0).astype(np.intp)
    if layout.costs is None:
        return arrivals, arrivals
    return np.where(waits, steps <= arrivals, layout.costs[cells[1:, :, 0], cells[1:, :, 1]]).sum(axis=0), arrivals


def first_fault(layout: Layout, cells: Cells) -> str | None:
    visits = np.full((2, *layout.shape), -1, np.int64)
    kind, step, robot, other = _first_fault(cells, layout.walls.copy(), layout.exits.copy(), visits)
    here, there = (tuple(cells[each, robot].tolist()) for each in (step - 1, step))
    return f"at step {step}, {_FAULTS[kind].format(robot=robot, other=other, here=here, there=there)}" if kind else None


@kernel
def _first_fault(
    cells: Cells, walls: NDArray[np.bool_], exits: NDArray[np.uint8], visits: NDArray[np.int64]
) -> tuple[int, int, int, int]:
    """`visits` keeps each cell's last visit at an even and at an odd step, as step * robots + robot."""
    robots = cells.shape[1]
    for step in range(len(cells)):
        now, then, before = index(step & 1), index(~step & 1), index(max(0, step - 1))
        for robot in range(robots):
            row, column = np.int64(cells[index(step), index(robot), 0]), np.int64(cells[index(step), index(robot), 1])
            old_row, old_column = cells[before, index(robot), 0], cells[before, index(robot), 1]
            if not (0 <= row < walls.shape[0] and 0 <= column < walls.shape[1]):
                return _OFF_MAP, step, robot, 0
            if walls[index(row), index(column)]:
                return _ON_WALL, step, robot, 0
            if abs(row - old_row) + abs(column - old_column) > 1:
                return _JUMP, step, robot, 0
            if _EXIT[index(3 * (row - old_row) + column - old_column + 4)] & ~exits[index(old_row), index(old_column)]:
                return _CLOSED, step, robot, 0
            sharer = visits[now, index(row), index(column)] - step * robots
            if sharer >= 0:
                return _SHARED, step, robot, sharer
            entered = visits[now, index(old_row), index(old_column)] - step * robots
            if (entered >= 0) & (visits[then, index(row), index(column)] == (step - 1) * robots + entered):
                return _SWAP, step, robot, entered
            visits[now, index(row), index(column)] = step * robots + robot
    return 0, 0, 0, 0


def goals_reached(cells: Cells, tasks: Cells, in_turn: bool, repeats: bool) -> tuple[NDArray[np.int64], int]:
    """Deal the tasks again along the paths. Returns the goals reached in each step, and the longest that one waited.

    `tasks` has the cells of each task's goals. A goal that is still open at the end has waited until then.
    """
    robots, reached = cells.shape[1], np.zeros(len(cells) - 1, np.int64)
    progress = np.zeros((robots, 4), np.int64)
    progress[:, 0] = np.arange(robots)
    return reached, _count(cells.view(np.int64), tasks.view(np.int64), in_turn, repeats, progress, reached)


@kernel
def _count(cells: NDArray[Any], tasks: NDArray[Any], in_turn: bool, repeats: bool, progress: Any, reached: Any) -> int:
    """Each cell is one number. `progress` has each robot's task, its goals done in it, its goal, and since when."""
    robots, longest = len(progress), 0
    dealt = robots
    for robot in range(robots):
        progress[robot, 2] = tasks[robot % len(tasks), 0, 0] if repeats or robot < len(tasks) else -1
    for step in range(1, len(cells)):
        for robot in range(robots):
            if cells[index(step), index(robot), 0] != progress[index(robot), 2]:
                continue
            task, done = progress[robot, 0], progress[robot, 1] + 1
            if done == tasks.shape[1]:
                task, done, dealt = dealt if in_turn else task + robots, 0, dealt + 1
            reached[step - 1], longest = reached[step - 1] + 1, max(longest, step - progress[robot, 3])
            progress[robot, 0], progress[robot, 1], progress[robot, 3] = task, done, step
            progress[robot, 2] = tasks[task % len(tasks), done, 0] if repeats or task < len(tasks) else -1
    for robot in range(robots):
        longest = max(longest, len(reached) - progress[robot, 3] if progress[robot, 2] >= 0 else 0)
    return longest
