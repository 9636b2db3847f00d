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

# `cell` is where it is and `next` where it will be, or -1 until it has chosen. `ranks` is by action, the lowest best.
ROBOT = np.dtype([("cell", "i4"), ("next", "i4"), ("goal", "i4"), ("table", "i4"), ("ranks", "f4", 5)], align=True)
# The robot that is there and the one that will be, and whether the swap rule is tried on a robot that wants to enter.
CELL = np.dtype(
    [("beside", "i4", 5), ("costs", "f4", 5), ("holds", "i4"), ("claim", "i4"), ("narrow", "?"), ("tip", "?")],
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
    cells["narrow"], cells["tip"] = narrow, floor.degrees == 1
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
    number, depth, pusher, is_new = i64(first), 0, i64(NOBODY), True
    pulled = NOBODY
    while True:
        robot = robots[index(number)]
        if is_new:
            partner = _rank(fleet, number, pusher)
            pulled, stack[index(depth)], is_new = pulled if depth else partner, number, False
        action = _best(robot)
        if robot["ranks"][action] == _NEVER:  # it stays, and its pusher must think again
            robot["next"], cells[index(robot["cell"])]["claim"] = robot["cell"], number
            if depth == 0:
                return False
            depth -= 1
            number = i64(stack[index(depth)])
            continue
        robot["ranks"][action] = _NEVER
        there = cells[index(robot["cell"])]["beside"][action]
        other = i64(cells[index(there)]["holds"])
        others_next = robots[index(other if other >= 0 else number)]["next"]
        if (cells[index(there)]["claim"] >= 0) | ((other >= 0) & (others_next == robot["cell"])):
            continue
        robot["next"], cells[index(there)]["claim"] = there, number
        if (other < 0) | (other == number) | (others_next >= 0):
            break
        pusher, number, depth, is_new = number, other, depth + 1, True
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
def _rank(fleet: Fleet, number: Any, pusher: Any) -> Any:
    """Fill in the robot's `ranks`. Returns the robot that it should pull after it, or `NOBODY`."""
    robot, cells, values = fleet.robots[index(number)], fleet.cells, fleet.values
    here, table, noise = robot["cell"], index(robot["table"]), i64(fleet.random.word())
    cell, own = cells[index(here)], values[table, index(here)]
    behind = index(fleet.robots[index(pusher)]["table"] if pusher >= 0 else 0)
    for action in range(5):
        there = index(cell["beside"][index(action)])
        hinders = values[behind, there] < values[behind, index(here)]
        extra = F(noise >> 6 * action & 63) * fleet.jitter + F(hinders) * fleet.courtesy
        robot["ranks"][index(action)] = (values[table, there] - own) + cell["costs"][index(action)] + extra
    wanted = cell["beside"][_best(robot)]
    if not cells[index(wanted)]["narrow"] or wanted == here:
        return NOBODY
    partner = i64(cells[index(wanted)]["holds"])
    if not (
        partner >= 0 and fleet.robots[index(partner)]["next"] < 0 and _must_swap(fleet, number, partner, here, wanted)
    ):
        partner = pusher  # which would follow it in, and shut it in
        if not (pusher >= 0 and _must_swap(fleet, pusher, number, here, wanted)):
            return NOBODY
    if not _has_junction(fleet, wanted, here):
        return NOBODY
    behind, can_follow = index(fleet.robots[index(partner)]["table"]), False
    for action in range(5):
        there = cell["beside"][index(action)]
        hinders = values[behind, index(there)] < values[behind, index(here)]
        rank = 3 if there == wanted else 2 if action == WAIT else hinders + (noise >> 6 * action & 63) / 64
        robot["ranks"][index(action)] = rank if robot["ranks"][index(action)] < _NEVER else _NEVER
        can_follow |= cells[index(wanted)]["beside"][index(action)] == here
    return partner if can_follow and values[behind, index(here)] < _NEVER else NOBODY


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
        is_parked_in = cell["tip"] and cell["holds"] >= 0 and fleet.robots[index(cell["holds"])]["goal"] == there
        if there != ahead and there != behind and not is_parked_in:
            ways, onward = ways + 1, there
    return ways, onward
