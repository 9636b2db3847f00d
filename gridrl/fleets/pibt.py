"""One collision-free step for all robots: priority inheritance with backtracking (PIBT, Okumura et al. 2022).

Each robot ranks its moves by its goal's table. Robots choose in order of priority, and one that wants an occupied cell
makes the occupant choose at once. Pushing is no use in a dead end, so there the swap rule (Okumura 2023) has the robot
back out to a junction and pull the other after it.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gridrl.compile.draws import Random, halves, random_at
from gridrl.compile.jit import i64, index, inlined
from gridrl.compile.rng import ACTING
from gridrl.fleets.floor import WAIT, Costs, Ints
from gridrl.fleets.tables import Tables

F = np.float32
NOBODY = -1
_NEVER = F(np.inf)
_NEVER_IF = np.array([0, _NEVER], F)

# `cell` is where it is and `next` where it will be, or -1 until it has chosen. `ranks` is by action, the lowest best.
ROBOT = np.dtype([("cell", "i4"), ("next", "i4"), ("goal", "i4"), ("table", "i4"), ("ranks", "f4", 5)], align=True)
# It `holds` a robot now, and one may have a `claim` to it. The swap rule applies on entering one that `is_narrow`.
CELL = np.dtype(
    [("beside", "i4", 5), ("costs", "f4", 5), ("holds", "i4"), ("claim", "i4")]
    + [(name, "?") for name in ("is_narrow", "is_by_narrow", "is_tip")],
    align=True,
)


class Fleet(NamedTuple):
    """Everything that a step reads and writes."""

    robots: NDArray[Any]
    cells: NDArray[Any]
    values: Costs  # the goals' tables
    stack: Ints  # the chain of robots that are pushing each other
    random: Random
    jitter: F  # breaks ties
    courtesy: F  # what a robot will pay to keep out of another's way


def fleet_on(
    tables: Tables, starts: Ints, narrow: NDArray[np.bool_], random: np.random.Generator, courteous: bool = True
) -> Fleet:
    floor, cheapest = tables.floor, tables.costs.min()
    robots, cells = np.zeros(len(starts), ROBOT), np.zeros(floor.size, CELL)
    robots["cell"], robots["next"] = starts, NOBODY
    cells["beside"], cells["costs"] = floor.beside, tables.costs
    cells["is_narrow"], cells["is_by_narrow"] = narrow, narrow[floor.beside].any(axis=1)
    cells["is_tip"] = floor.degrees == 1
    cells["holds"] = cells["claim"] = NOBODY
    cells["holds"][starts] = np.arange(len(starts))
    stack, jitter, courtesy = np.zeros(len(starts), np.int32), F(cheapest * 2**-14), F(cheapest * courteous / 2)
    return Fleet(robots, cells, tables.values, stack, random_from(random), jitter, courtesy)


def random_from(generator: np.random.Generator) -> Random:
    return random_at(halves(generator.integers(2**64, dtype=np.uint64)), ACTING)


@inlined
def choose(fleet: Fleet, first: Any) -> bool:
    """Choose the next cell of robot `first`, and of all that it pushes.

    Returns whether it found one, which it always does unless a move into its own cell was fixed beforehand.
    """
    robots, cells, stack = fleet.robots, fleet.cells, fleet.stack
    number, depth, pusher, pulled, is_new = i64(first), 0, i64(NOBODY), NOBODY, True
    while True:
        robot = robots[index(number)]
        cell = cells[index(robot["cell"])]
        if is_new:
            _rank(fleet, robot, pusher)
            partner = _back_out(fleet, number, pusher) if cell["is_by_narrow"] else NOBODY
            pulled, stack[index(depth)] = pulled if depth else partner, number
        for action in range(5):  # with no branch, since which cells are taken is hard to predict
            near = cells[index(cell["beside"][index(action)])]
            is_taken = (near["claim"] >= 0) | ((cell["claim"] >= 0) & (near["holds"] == cell["claim"]))
            robot["ranks"][index(action)] += _NEVER_IF[index(is_taken)]
        best = _best(robot)
        is_stuck = robot["ranks"][best] == _NEVER
        there = robot["next"] = robot["cell"] if is_stuck else cell["beside"][best]
        cells[index(there)]["claim"], other = number, i64(cells[index(there)]["holds"])
        if is_stuck:  # it stays, and its pusher must think again
            if depth == 0:
                return False
            number, depth, is_new = i64(stack[index(depth - 1)]), depth - 1, False
        elif robots[index(other if other >= 0 else number)]["next"] < 0:
            pusher, number, depth, is_new = number, other, depth + 1, True
        else:
            break
    left = robots[index(first)]["cell"]
    if pulled >= 0 and robots[index(pulled)]["next"] < 0 and cells[index(left)]["claim"] < 0:
        robots[index(pulled)]["next"], cells[index(left)]["claim"] = left, pulled
    return True


@inlined
def _best(robot: Any) -> Any:
    best, lowest = index(0), robot["ranks"][0]
    for action in range(1, 5):
        rank = robot["ranks"][index(action)]
        best, lowest = index(action) if rank < lowest else best, rank if rank < lowest else lowest
    return best


@inlined
def _rank(fleet: Fleet, robot: Any, pusher: Any) -> None:
    """A move's rank is what it adds to the cost of the robot's trip. A pushed robot would rather step aside."""
    here, noise = index(robot["cell"]), i64(fleet.random.word())
    cell, own = fleet.cells[here], fleet.values[index(robot["table"])]
    pushers = fleet.values[index(fleet.robots[index(pusher)]["table"] if pusher >= 0 else 0)]
    for action in range(5):
        there = index(cell["beside"][index(action)])
        extra = F(noise >> 6 * action & 63) * fleet.jitter + F(pushers[there] < pushers[here]) * fleet.courtesy
        robot["ranks"][index(action)] = (own[there] - own[here]) + cell["costs"][index(action)] + extra


@inlined
def _back_out(fleet: Fleet, number: Any, pusher: Any) -> Any:
    """The swap rule. If it applies, rank backing out first. Returns the robot to pull after it, or `NOBODY`."""
    robot, cells = fleet.robots[index(number)], fleet.cells
    here, beside = robot["cell"], cells[index(robot["cell"])]["beside"]
    wanted = beside[_best(robot)]
    if not cells[index(wanted)]["is_narrow"] or wanted == here:
        return NOBODY
    partner = i64(cells[index(wanted)]["holds"])
    is_ahead = partner >= 0 and fleet.robots[index(partner)]["next"] < 0
    if not (is_ahead and _must_swap(fleet, number, partner, here, wanted)):
        partner = pusher  # which would follow it in, and shut it in
        if not (pusher >= 0 and _must_swap(fleet, pusher, number, here, wanted)):
            return NOBODY
    if not _has_junction(fleet, wanted, here):
        return NOBODY
    partners, can_follow = fleet.values[index(fleet.robots[index(partner)]["table"])], False
    for action in range(5):
        there = beside[action]
        aside = (partners[there] < partners[here]) + fleet.random.uniform(0.0, 1.0)
        if robot["ranks"][action] < _NEVER:
            robot["ranks"][action] = 3 if there == wanted else 2 if action == WAIT else aside
        can_follow |= cells[wanted]["beside"][action] == here
    return partner if can_follow and partners[here] < _NEVER else NOBODY


@inlined
def _must_swap(fleet: Fleet, pusher: Any, pushed: Any, behind: Any, ahead: Any) -> bool:
    """Imagine pushing on from `behind` to `ahead`. Does it end, with no junction, where the other must come back?"""
    own = fleet.values[index(fleet.robots[index(pusher)]["table"])]
    others = fleet.values[index(fleet.robots[index(pushed)]["table"])]
    while own[index(ahead)] < own[index(behind)]:
        ways, onward = _ways_on(fleet, behind, ahead)
        if ways > 1:
            return False
        if ways == 0:
            break
        behind, ahead = ahead, onward
    is_in_the_way = own[index(behind)] == 0 or own[index(ahead)] < own[index(behind)]
    return is_in_the_way and others[index(behind)] <= others[index(ahead)]


@inlined
def _has_junction(fleet: Fleet, behind: Any, ahead: Any) -> bool:
    """Whether going on from `behind` to `ahead` reaches one before a dead end or a full loop."""
    for _ in range(len(fleet.cells)):
        ways, onward = _ways_on(fleet, behind, ahead)
        if ways != 1:
            return ways > 1
        behind, ahead = ahead, onward
    return False


@inlined
def _ways_on(fleet: Fleet, behind: Any, ahead: Any) -> tuple[int, Any]:
    """How many there are, and one of them. The tip of a dead end, with a robot on its goal in it, is no way on."""
    ways, onward = 0, ahead
    for action in range(WAIT):
        there = fleet.cells[index(ahead)]["beside"][index(action)]
        cell = fleet.cells[index(there)]
        is_parked_in = cell["is_tip"] and cell["holds"] >= 0 and fleet.robots[index(cell["holds"])]["goal"] == there
        if there != ahead and there != behind and not is_parked_in:
            ways, onward = ways + 1, there
    return ways, onward
