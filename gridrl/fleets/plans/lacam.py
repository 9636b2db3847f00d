"""A first plan: depth-first search over the robots' joint positions, with PIBT proposing steps (Okumura 2023).

When a position comes up again, the next cells of its first few robots are fixed, in every way in turn, and PIBT moves
the rest. So the search is complete: it finds a plan if there is one, and otherwise runs out of positions.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gridrl.compile.jit import index, inlined, kernel
from gridrl.errors import MapError
from gridrl.fleets.floor import Ints
from gridrl.fleets.pibt import NOBODY, Fleet, choose, fleet_on
from gridrl.fleets.tables import Tables

_ROBOT_STEPS_AT_ONCE = 2**17  # between two looks at Ctrl-C
_GUIDED_LEGS = 4  # of the relay, before the complete search has a turn
_GUIDED_STEPS_AT_ONCE = 16
_RESTART_EVERY = 1000  # positions that were seen before, on average

# `tried` counts the constraints that have been tried from it, and `twin` is the last node before it in its hash slot.
_NODE = np.dtype([("hash", "u8"), ("tried", "i8"), ("parent", "i4"), ("twin", "i4")], align=True)


class _Nodes(NamedTuple):
    links: NDArray[Any]
    cells: Ints  # by node and robot
    orders: Ints  # by node, the robots from the highest priority down
    stack: Ints


def find_paths(
    tables: Tables,
    guide: Tables | None,
    starts: Ints,
    goals: Ints,
    most_steps: int,
    random: np.random.Generator,
    tick: Callable[[], object],
) -> Ints | None:
    """The cell by step and robot, or None if about `most_steps` steps found no plan. Raises if there can be none.

    `tables` count moves. Under uneven costs the last few robots can chase each other for ever, so a `guide` with such
    costs only begins the plan. And in a crowded maze a search can stick, since it keeps its order of priority. So the
    complete search takes turns with a relay of short ones, each going on in a new order from where the last stopped.
    """
    turn = 32 + 2 * int(tables.values[tables.row_of[goals], starts].max())
    search, legs = Search(tables, starts, goals, random), [_guided(guide, starts, goals, random, tick)] if guide else []
    while most_steps > 0:
        if len(legs) > _GUIDED_LEGS or not guide:
            search.advance(2 * turn, tick)
            if search.has_arrived:
                return search.paths
            if search.is_hopeless:
                raise MapError(
                    "there is no plan: in every way of moving them, the robots can't all get past each other"
                )
            legs, most_steps = legs or [search.paths], most_steps - 2 * turn
        relay = Search(tables, legs[-1][-1], goals, random, shuffled=True)
        relay.advance(turn, tick)
        legs[-1:] = legs[-1][:-1], relay.paths
        if relay.has_arrived:
            return np.concatenate(legs)
        most_steps, turn = most_steps - turn, turn + turn // 16
    return None


def _guided(guide: Tables, starts: Ints, goals: Ints, random: np.random.Generator, tick: Callable[[], object]) -> Ints:
    """The beginning of a plan, for as long as the robots get nearer to their goals on the whole."""
    search, before = Search(guide, starts, goals, random), np.inf
    while (left := guide.values[guide.row_of[goals], search.newest].sum(dtype=float)) < before:
        search.advance(_GUIDED_STEPS_AT_ONCE, tick)
        before = left
    return search.paths


class Search:
    """A search that goes on a little at a time. At first the robots that have farthest to go have priority."""

    def __init__(
        self, tables: Tables, starts: Ints, goals: Ints, random: np.random.Generator, shuffled: bool = False
    ) -> None:
        floor, rows = tables.floor, tables.row_of[goals]
        beside_tip = (floor.degrees[floor.neighbours] == 1).any(axis=1)
        self._fleet = fleet_on(tables, starts, (floor.degrees <= 2) | beside_tip, random)
        self._fleet.robots["goal"], self._fleet.robots["table"] = goals, rows
        order = np.argsort(random.random(len(starts)) if shuffled else -tables.values[rows, starts], kind="stable")
        self._nodes = _Nodes(np.zeros(1, _NODE), starts[None], order.astype(np.int32)[None], np.zeros(1, np.int32))
        self._slots, self._count, self._height = np.full(2**16, -1, np.int32), 1, 1
        self.has_arrived = bool((starts == goals).all())

    @property
    def is_hopeless(self) -> bool:
        """Whether it has proved that there is no plan."""
        return not self._height

    def advance(self, most_steps: int, tick: Callable[[], object]) -> None:
        """Go on until there is a plan, there can be none, or `most_steps` more joint steps have been tried."""
        while most_steps and not (self.has_arrived or self.is_hopeless):
            tick()
            steps = min(most_steps, 1 + _ROBOT_STEPS_AT_ONCE // (64 + len(self._fleet.robots)))
            if (room := max(self._count, self._height) + steps + 1) > len(self._nodes.stack):
                self._nodes = _Nodes(*(_grown(each, 2 * room) for each in self._nodes))
            state = _search(self._fleet, self._nodes, self._slots, self._count, self._height, steps)
            (self._count, self._height, self.has_arrived), most_steps = state, most_steps - steps

    @property
    def newest(self) -> Ints:
        return self._nodes.cells[self._count - 1]

    @property
    def paths(self) -> Ints:
        """By step and robot, the way to the newest position, which is the goal if the search has arrived."""
        way, parents = [self._count - 1], self._nodes.links["parent"]
        while way[-1]:
            way.append(parents[way[-1]])
        return self._nodes.cells[way[::-1]]


def _grown(array: NDArray[Any], length: int) -> NDArray[Any]:
    grown = np.empty((length, *array.shape[1:]), array.dtype)
    grown[: len(array)] = array
    return grown


@kernel
def _search(fleet: Fleet, nodes: _Nodes, slots: Ints, count: int, height: int, steps: int) -> tuple[int, int, bool]:
    """Returns the number of nodes, the stack's height, and whether the last node has every robot on its goal."""
    robots, cells = fleet.robots, fleet.cells
    for _ in range(steps):
        if not height:
            break
        node = nodes.stack[height - 1]
        order = nodes.orders[node]
        for number in range(len(robots)):
            robot = robots[index(number)]
            cells[index(robot["cell"])]["holds"] = cells[index(max(robot["next"], 0))]["claim"] = NOBODY
        for number in range(len(robots)):
            robot = robots[index(number)]
            robot["cell"], robot["next"] = nodes.cells[index(node), index(number)], NOBODY
            cells[index(robot["cell"])]["holds"] = number
        is_left, is_legal = _constrain(fleet, nodes.links[node], order)
        height -= not is_left
        for number in order:
            if is_legal and robots[index(number)]["next"] < 0:
                is_legal = choose(fleet, number)
        if not is_legal:
            continue
        code = index(0)
        for number in range(len(robots)):
            there = nodes.cells[index(count), index(number)] = robots[index(number)]["next"]
            code = (code + index(there)) * index(0x9E3779B97F4A7C15)
            code ^= code >> index(29)
        slot = code & index(len(slots) - 1)
        known = slots[slot]
        while known >= 0 and not (
            nodes.links[known]["hash"] == code and _alike(nodes.cells[known], nodes.cells[count])
        ):
            known = nodes.links[known]["twin"]
        if known >= 0:
            nodes.stack[height] = known if fleet.random.integers(_RESTART_EVERY) else 0
            height += 1
            continue
        link = nodes.links[count]
        link["hash"], link["tried"], link["parent"], link["twin"] = code, 0, node, slots[slot]
        slots[slot] = nodes.stack[height] = count
        # Those that are away from their goals keep their order. The rest follow, in the order that all began in.
        away = place = _list(robots, order, False, nodes.orders[count], np.int64(0))
        _list(robots, nodes.orders[0], True, nodes.orders[count], place)
        count, height = count + 1, height + 1
        if not away:
            return count, height, True
    return count, height, False


@inlined
def _constrain(fleet: Fleet, link: Any, order: Ints) -> tuple[bool, bool]:
    """Fix the moves of the node's next constraint. Returns whether there was one, and whether they avoid each other.

    Constraints are counted off: first the empty one, then each move of the first robot, then each pair of moves of the
    first two, and so on.
    """
    which, depth, ways = link["tried"], 0, 1
    while which >= ways:
        if depth == len(order):
            return False, False
        which, ways, depth = which - ways, ways * _option(fleet, order[depth], which)[0], depth + 1
    link["tried"] += 1
    for place in range(depth):
        number = order[place]
        robot, shuffle = fleet.robots[number], np.int64(link["hash"] >> index(place % 48) & index(0xFFFF))
        options = _option(fleet, number, which)[0]
        there = _option(fleet, number, (which + shuffle) % options)[1]
        other = fleet.cells[there]["holds"]
        if fleet.cells[there]["claim"] >= 0 or (other >= 0 and fleet.robots[other]["next"] == robot["cell"]):
            return True, False
        robot["next"], fleet.cells[there]["claim"], which = there, number, which // options
    return True, True


@inlined
def _option(fleet: Fleet, number: Any, which: Any) -> tuple[int, Any]:
    """How many cells the robot can be in next and still reach its goal, and one of them."""
    robot, count = fleet.robots[number], 0
    cell, chosen = fleet.cells[robot["cell"]], robot["cell"]
    for action in range(5):
        if cell["costs"][action] + fleet.values[robot["table"], cell["beside"][action]] < np.inf:
            chosen, count = cell["beside"][action] if count == which else chosen, count + 1
    return count, chosen


@inlined
def _alike(cells: Ints, others: Ints) -> bool:
    is_same = True
    for number in range(len(cells)):
        is_same &= cells[index(number)] == others[index(number)]
    return is_same


@inlined
def _list(robots: NDArray[Any], order: Ints, on_goal: bool, into: Ints, place: Any) -> Any:
    for number in order:
        if (robots[index(number)]["next"] == robots[index(number)]["goal"]) == on_goal:
            into[index(place)], place = number, place + 1
    return place
