"""One robot's best path round the paths of all the others, by A* over safe intervals (Phillips and Likhachev 2011).

A safe interval is a stretch of time in which a cell is free. When cells are taken is kept in bits, one for each step.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gridrl.compile.columns import lowest_bit
from gridrl.compile.draws import Random
from gridrl.compile.jit import i64, index, inlined
from gridrl.fleets.floor import WAIT, Costs, Floor, Ints
from gridrl.planning.distance_kernels import pop, push
from gridrl.planning.route_kernels import Floats

# Arriving in `cell` at `time`, and having to be gone by `end`. `twin` is the node that was last made in the same cell.
_NODE = np.dtype(
    [("cost", "f8"), ("cell", "i4"), ("time", "i4"), ("end", "i4"), ("parent", "i4"), ("twin", "i4")], align=True
)
_MOST_NODES = 2**16


class Timetable(NamedTuple):
    """The floor, when its cells are taken, and room for a search."""

    beside: Ints
    costs: Costs
    cheapest: float
    horizon: int  # every path is shorter than this
    taken: NDArray[np.uint64]  # by action and cell: when a robot leaves it that way, or for WAIT when one is in it
    parked: Ints  # by cell, from when a robot stays in it for good, or else the horizon
    nodes: NDArray[Any]
    latest: Ints  # by cell, its last node, or -1
    keys: Floats
    queue: Ints

    @classmethod
    def empty(cls, floor: Floor, words: int) -> "Timetable":
        horizon, nodes = 64 * words, min(_MOST_NODES, 64 * floor.size)
        taken, parked = np.zeros((5, floor.size, words), np.uint64), np.full(floor.size, horizon, np.int32)
        search = np.zeros(nodes, _NODE), np.full(floor.size, -1, np.int32), np.zeros(nodes), np.zeros(nodes, np.int32)
        return cls(floor.beside, floor.costs, float(floor.costs.min()), horizon, taken, parked, *search)


@inlined
def toggle(table: Timetable, path: Ints, end: Any) -> float:
    """Enter a path that is on its goal from step `end`, or take it out again. Returns its cost."""
    cost = 0.0
    for time in range(end):
        here, word, bit = index(path[index(time)]), index(time >> 6), index(1) << index(time & 63)
        action = WAIT
        for move in range(WAIT):
            there = table.beside[here, index(move)]
            action = move if (there == path[index(time + 1)]) & (there != path[index(time)]) else action
        table.taken[index(action), here, word] ^= bit if action < WAIT else index(0)
        table.taken[WAIT, here, word] ^= bit
        cost += table.costs[here, index(action)]
    table.parked[path[end]] = end if table.parked[path[end]] == table.horizon else table.horizon
    return cost


@inlined
def is_taken(table: Timetable, action: Any, cell: Any, time: Any) -> bool:
    return table.taken[index(action), index(cell), index(time >> 6)] >> index(time & 63) & index(1) == 1


@inlined
def _interval(table: Timetable, cell: Any, time: Any) -> tuple[int, int]:
    """The first step from `time` on at which the cell is free, and the first after that at which it isn't."""
    closes = i64(table.parked[index(cell)])
    start = _next_bit(table.taken, cell, time, closes, ~index(0))
    return start, _next_bit(table.taken, cell, start, closes, index(0))


@inlined
def _next_bit(taken: NDArray[np.uint64], cell: Any, time: Any, limit: Any, flip: Any) -> int:
    while time < limit:
        bits = (taken[WAIT, index(cell), index(time >> 6)] ^ flip) >> index(time & 63)
        if bits:
            return min(limit, time + i64(lowest_bit(bits)))
        time = (time | 63) + 1
    return limit


@inlined
def find_path(table: Timetable, values: Costs, path: Ints, goal: Any, most: float, random: Random) -> int:
    """Write a path from `path[0]` that costs no more than `most`. Returns the step at which it ends, or -1."""
    nodes, free_from, end = table.nodes, 0, i64(0)
    while end < table.horizon:  # the goal must stay free for good
        free_from, end = _interval(table, i64(goal), end)
    node, first_end = nodes[0], _interval(table, i64(path[0]), i64(0))[1]
    node["cost"], node["cell"], node["time"], node["end"], node["parent"] = 0, path[0], 0, first_end, -1
    table.keys[0] = table.queue[0] = 0
    count, size, found = 1, 1, -1
    while size and count < len(nodes):
        number, size = table.queue[0], size - 1
        pop(table.keys, table.queue, size)
        node = nodes[index(number)]
        here = node["cell"]
        if here == goal and node["end"] == table.horizon:
            found = number
            break
        for action in range(WAIT):
            there, end = table.beside[index(here), index(action)], i64(node["time"]) + 1
            while there != here and end <= node["end"] and count < len(nodes):
                time, end = _interval(table, i64(there), end)
                cost = node["cost"] + (time - node["time"] - 1) + table.costs[index(here), index(action)]
                least = cost + max(values[index(there)], (free_from - time) * table.cheapest)
                if time == end or time > node["end"] or least > most:
                    break
                if time == node["end"] and is_taken(table, action ^ 2, there, time - 1):  # they would swap
                    break
                twin = table.latest[index(there)]
                while twin >= 0:
                    other = nodes[index(twin)]
                    if other["end"] == end and other["time"] <= time and other["cost"] <= cost:
                        break
                    twin = other["twin"]
                if twin < 0:
                    new = nodes[index(count)]
                    new["cost"], new["cell"], new["time"], new["end"], new["parent"] = cost, there, time, end, number
                    new["twin"], table.latest[index(there)] = table.latest[index(there)], count
                    nearest_first = (values[index(there)] + random.uniform(0.0, table.cheapest)) * 2.0**-20
                    push(table.keys, table.queue, size, least + nearest_first, count)
                    count, size = count + 1, size + 1
    for number in range(count):
        table.latest[index(nodes[index(number)]["cell"])] = -1
    if found < 0:
        return -1
    time = last = nodes[found]["time"]
    while time > 0:
        path[time], time = nodes[found]["cell"], time - 1
        found = nodes[found]["parent"] if time < nodes[found]["time"] else found
    return last
