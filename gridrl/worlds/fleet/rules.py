"""The fleet's rules and what its robots see, as kernels run them. A step's time is linear in the robots.

Every floor has one size, with a margin as wide as the robots see, and a cell is its place in reading order.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gridrl.compile.columns import Fixed, copy_items, size
from gridrl.compile.draws import Random
from gridrl.compile.jit import compiled, i64, index, inlined

State = tuple[np.int32, np.int32]  # which row of the arrays is the environment's, and which floor it is on

FINISH, NOTHING, RESTART = range(3)  # what happens on a goal
NOBODY = -1
_TRIES = 16  # at drawing a free goal, before the next free one is taken

ROBOT = np.dtype([("cell", "i4"), ("goal", "i4"), ("wants", "i4"), ("is_active", "?")], align=True)
# `claim` is the robot that may enter. Between steps it is `NOBODY`.
CELL = np.dtype([("holds", "i4"), ("claim", "i4")], align=True)
# The floors' cells are listed by region: those that can all reach each other. `first` and `count` say where in the list
# the cell's region is. Bit `a` of `ways` says that action `a` leaves the cell.
GROUND = np.dtype([("first", "i4"), ("count", "i4"), ("ways", "u1")], align=True)


@compiled
class Rules(NamedTuple):
    """The `Dynamics`. The first four arrays have a row for each environment, and the next two for each floor."""

    robots: NDArray[Any]
    cells: NDArray[Any]
    occupied: NDArray[np.float32]  # as robots see it
    rewards: NDArray[np.float64]
    ground: NDArray[Any]
    walls: NDArray[np.float32]
    listed: NDArray[np.int32]
    list_starts: NDArray[np.int32]  # by floor, with the list's length last
    strides: NDArray[np.int32]  # by action
    on_target: int

    def blank(self) -> State:
        return np.int32(0), np.int32(0)

    def reset(self, state: State, random: Random) -> State:
        """All starts and goals are different cells, and each goal is in its robot's region."""
        env, floor = index(state[0]), random.integers(len(self.ground))
        robots, cells, occupied = self.robots[env], self.cells[env], self.occupied[env]
        for robot in robots:
            cells[robot["cell"]]["holds"], occupied[robot["cell"]] = NOBODY, 0
        first, placed = self.list_starts[floor], 0
        while placed < len(robots):
            start = self.listed[first + random.integers(self.list_starts[floor + 1] - first)]
            if cells[start]["claim"] >= 0:
                continue
            cells[start]["claim"], region, place = placed, self.ground[floor, start], 0
            for attempt in range(_TRIES + region["count"]):
                place = random.integers(region["count"]) if attempt < _TRIES else (place + 1) % region["count"]
                goal = self.listed[region["first"] + place]
                if cells[goal]["claim"] < 0:
                    robot = robots[placed]
                    robot["cell"], robot["goal"], robot["is_active"] = start, goal, True
                    cells[start]["holds"], cells[goal]["claim"], occupied[start] = placed, placed, 1
                    placed += 1
                    break
            cells[start]["claim"] = NOBODY if cells[start]["holds"] < 0 else cells[start]["claim"]
        for robot in robots:
            cells[robot["cell"]]["claim"] = cells[robot["goal"]]["claim"] = NOBODY
        return state[0], np.int32(floor)

    def step(self, state: State, action: Any, random: Random) -> tuple[State, Any, bool]:
        env, ground = index(state[0]), self.ground[index(state[1])]
        robots, cells, occupied, rewards = self.robots[env], self.cells[env], self.occupied[env], self.rewards[env]
        _settle(robots, cells, ground, self.strides, action)
        for robot in robots:
            if robot["is_active"]:
                cells[index(robot["cell"])]["holds"], occupied[index(robot["cell"])] = NOBODY, 0
        arrived = 0
        for number in range(len(robots)):
            robot, rewards[index(number)] = robots[index(number)], 0.0
            if not robot["is_active"]:
                arrived += 1
                continue
            there = robot["cell"] = robot["wants"]
            cells[index(there)]["claim"] = NOBODY
            if there == robot["goal"]:
                arrived, rewards[index(number)], region = arrived + 1, 1.0, ground[index(there)]
                robot["is_active"] = self.on_target != FINISH
                while self.on_target == RESTART and robot["goal"] == there and region["count"] > 1:
                    robot["goal"] = self.listed[region["first"] + random.integers(region["count"])]
            if robot["is_active"]:
                cells[index(there)]["holds"], occupied[index(there)] = number, 1
        is_over = arrived == len(robots) and self.on_target != RESTART
        if self.on_target == NOTHING:
            for number in range(len(robots)):
                rewards[index(number)] = is_over
        return state, rewards, is_over

    def observe(self, state: State) -> State:
        """What the robots see is too much for a tuple: see `Views`."""
        return state


@inlined
def _settle(robots: NDArray[Any], cells: NDArray[Any], ground: NDArray[Any], strides: Any, actions: Any) -> None:
    """Leave in `wants` where each robot ends up. Of several that want one cell, the lowest number gets it."""
    for number in range(len(robots) - 1, -1, -1):
        robot, action = robots[index(number)], index(actions[index(number)])
        is_open = i64(ground[index(robot["cell"])]["ways"]) >> i64(action) & 1
        robot["wants"] = robot["cell"] + strides[action] * is_open
        if robot["is_active"]:
            cells[index(robot["wants"])]["claim"] = number
    for number in range(len(robots)):
        robot = robots[index(number)]
        if not robot["is_active"]:
            continue
        wanted = cells[index(robot["wants"])]
        meets = wanted["holds"] >= 0 and robots[index(wanted["holds"])]["wants"] == robot["cell"]  # or meets itself
        stopped = number if meets or wanted["claim"] != number else NOBODY
        while stopped >= 0:  # it stays, and so must the robot that would have followed it
            robot = robots[index(stopped)]
            if cells[index(robot["wants"])]["claim"] == stopped:
                cells[index(robot["wants"])]["claim"] = NOBODY
            robot["wants"], follower = robot["cell"], i64(cells[index(robot["cell"])]["claim"])
            cells[index(robot["cell"])]["claim"], stopped = stopped, follower


@compiled
class Views(NamedTuple):
    """For each robot, three squares that are centred on it: the walls, the robots, and its goal."""

    side: Fixed
    columns: int

    def show(self, dynamics: Rules, state: State, out: NDArray[Any], env: int) -> None:
        robots, occupied = dynamics.robots[index(state[0])], dynamics.occupied[index(state[0])]
        walls, side, columns = dynamics.walls[index(state[1])], size(self.side), self.columns
        reach, square = side // 2, side * side
        for number in range(len(robots)):
            cell, goal = i64(robots[index(number)]["cell"]), i64(robots[index(number)]["goal"])
            at, corner = (env * len(robots) + number) * 3 * square, cell - reach * (columns + 1)
            for row in range(side):
                copy_items(out, at + row * side, walls, corner + row * columns, self.side)
                copy_items(out, at + square + row * side, occupied, corner + row * columns, self.side)
            for place in range(square):
                out[index(at + 2 * square + place)] = 0
            down = i64(index(goal) // index(columns)) - i64(index(cell) // index(columns))
            right = goal - cell - down * columns
            down, right = max(-reach, min(reach, down)), max(-reach, min(reach, right))
            out[index(at + 2 * square + (reach + down) * side + reach + right)] = 1


@compiled
class Active(NamedTuple):
    unused: Fixed = ()

    def show(self, dynamics: Rules, state: State, out: NDArray[Any], env: int) -> None:
        robots = dynamics.robots[index(state[0])]
        for number in range(len(robots)):
            out[index(env * len(robots) + number)] = robots[index(number)]["is_active"]


@compiled
class FloorNumber(NamedTuple):
    unused: Fixed = ()

    def show(self, dynamics: Rules, state: State, out: NDArray[Any], env: int) -> None:
        out[index(env)] = state[1]
