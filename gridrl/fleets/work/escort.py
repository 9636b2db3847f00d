"""Getting the robot that has waited longest to its goal, where PIBT goes round in circles.

That happens in crowded dead ends. Then the robot's route is closed to all others, and those that are on it are shunted
to the nearest empty cells off it. If they can get there only through the robot's own cell, it is shunted back too. Once
the route is clear, it drives. On a floor with no one-way cells, this can fail only if fewer cells are empty than the
route is long.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from gridrl.compile.jit import i64, index, inlined
from gridrl.fleets.floor import WAIT
from gridrl.fleets.pibt import NOBODY, Fleet

_PATIENCE = 8  # steps in which the first robot gets no nearer to its goal
_MOST_CROSSINGS = 16  # after the time for so many of its longest route, the escort gives up and others have a turn

# The `robot` that is first, the `nearest` that it has been to its `goal`, and for how many steps it has got no nearer.
# While it `is_on`, the escort takes the robot as far as the value `until`, and has closed `length` cells for that.
ESCORT = np.dtype(
    [(name, "i8") for name in ("robot", "goal", "stalled", "length", "longest", "search")]
    + [("nearest", "f4"), ("until", "f4"), ("is_on", "?")],
    align=True,
)
# By cell, the last `search` that saw it and the cell that it was reached from. `route` and `queue` are lists of cells.
SCRATCH = np.dtype([("search", "i8"), ("link", "i4"), ("route", "i4"), ("queue", "i4"), ("is_closed", "?")], align=True)


@inlined
def begin_step(fleet: Fleet, escort: Any, scratch: NDArray[Any], first: Any) -> bool:
    """Watch the first robot, and if it is stuck make the moves that free it. Returns whether that has failed."""
    robot = fleet.robots[first]
    values = fleet.values[robot["table"]]
    is_new = escort["robot"] != first or escort["goal"] != robot["goal"]
    escort["robot"], escort["goal"], escort["stalled"] = first, robot["goal"], escort["stalled"] + 1
    if is_new or values[robot["cell"]] < escort["nearest"]:
        escort["nearest"], escort["stalled"], escort["longest"] = values[robot["cell"]], 0, 0
    if is_new or values[robot["cell"]] <= escort["until"]:
        escort["is_on"] = False
    if not escort["is_on"]:
        if escort["stalled"] < _PATIENCE:
            return False
        # With little room, it goes a part of the way: how far is left to chance, since some stages may be impossible.
        empty = len(fleet.cells) - len(fleet.robots)
        stage = 1 + fleet.random.integers(2 * empty + 1)
        escort["is_on"], cell = True, i64(robot["cell"])
        for _ in range(min(stage, empty)):
            cell = _onward(fleet, values, cell)
        escort["until"] = values[cell]
    cell, is_clear = i64(robot["cell"]), True
    while values[cell] > escort["until"] and escort["length"] < len(scratch):
        cell = _onward(fleet, values, cell)
        scratch[escort["length"]]["route"], scratch[cell]["is_closed"] = cell, True
        escort["length"] += 1
    escort["longest"] = max(escort["length"], escort["longest"])
    has_failed = escort["stalled"] > _MOST_CROSSINGS * (_PATIENCE + escort["longest"]) or not escort["length"]
    for place in range(escort["length"]):
        cell = scratch[place]["route"]
        other = fleet.cells[cell]["holds"]
        if other >= 0 and fleet.robots[other]["next"] < 0:
            for attempt in range(2 if is_clear else 1):
                if _shunt(fleet, escort, scratch, values, cell, NOBODY if attempt else first):
                    break
                has_failed |= attempt == 1
            is_clear = False
    if robot["next"] < 0:
        robot["next"] = scratch[0]["route"] if is_clear and escort["length"] else robot["cell"]
        fleet.cells[robot["next"]]["claim"] = first
    for place in range(escort["length"]):
        cell = scratch[place]["route"]
        other, fleet.cells[cell]["claim"] = fleet.cells[cell]["holds"], first
        if other >= 0 and fleet.robots[other]["next"] < 0:
            fleet.robots[other]["next"] = cell
    escort["robot"] = NOBODY if has_failed else first
    return has_failed


@inlined
def end_step(fleet: Fleet, escort: Any, scratch: NDArray[Any]) -> None:
    for place in range(escort["length"]):
        cell = scratch[place]["route"]
        fleet.cells[cell]["claim"], scratch[cell]["is_closed"] = NOBODY, False
    escort["length"] = 0


@inlined
def _onward(fleet: Fleet, values: NDArray[Any], here: Any) -> Any:
    """The next cell of the best route. At the goal it is the goal."""
    best, lowest = here, np.inf
    for action in range(WAIT):
        there = fleet.cells[here]["beside"][action]
        value = fleet.cells[here]["costs"][action] + values[there]
        if value < lowest and values[there] < values[here]:
            best, lowest = there, value
    return best


@inlined
def _shunt(fleet: Fleet, escort: Any, scratch: NDArray[Any], values: NDArray[Any], start: Any, spared: Any) -> bool:
    """Move the robot at `start`, and those in line with it, a step towards the nearest empty cell off the route.

    The way there avoids the robot `spared`, and all that have chosen already. Returns whether there is one.
    """
    escort["search"] += 1
    scratch[0]["queue"], scratch[start]["search"], done, size = start, escort["search"], 0, 1
    while done < size:
        here, done = scratch[index(done)]["queue"], done + 1
        if fleet.cells[here]["holds"] < 0 and not scratch[here]["is_closed"]:
            head = ahead = here  # the line ends at the first empty cell on the way
            while ahead != start:
                head, ahead = ahead if fleet.cells[ahead]["holds"] < 0 else head, scratch[ahead]["link"]
            while head != start:
                mover = fleet.cells[scratch[head]["link"]]["holds"]
                fleet.robots[mover]["next"], fleet.cells[head]["claim"], head = head, mover, scratch[head]["link"]
            return True
        for action in range(WAIT):
            there = fleet.cells[here]["beside"][action]
            other = fleet.cells[there]["holds"]
            is_fixed = other >= 0 and (other == spared or fleet.robots[other]["next"] >= 0)
            is_open = fleet.cells[there]["claim"] < 0 and not is_fixed and values[there] < np.inf
            if is_open and scratch[there]["search"] != escort["search"]:
                scratch[there]["search"], scratch[there]["link"] = escort["search"], here
                scratch[index(size)]["queue"], size = there, size + 1
    return False
