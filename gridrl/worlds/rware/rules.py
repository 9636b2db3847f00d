"""The multi-robot warehouse's rules and sensors, as kernels run them. A step's time is linear in the robots.

A floor is one 16-bit word a cell, with a margin as wide as the sensors reach. Shelves have no names: a shelf is
its three bits, which move with it.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gridrl.compile.columns import Fixed, copy_items, fixed, row_of, size
from gridrl.compile.draws import Random
from gridrl.compile.jit import compiled, index, inlined
from gridrl.worlds.dynamics import Dynamics

# Which row of the arrays is the environment's; the episode's steps; those since the last delivery; and how many
# shelves could still be requested.
State = tuple[np.int32, np.int32, np.int32, np.int32]
Floor = NDArray[np.uint16]
wide: Any = np.int64  # for arithmetic: Numba would keep an unsigned word unsigned, and NumPy would keep it narrow

WAIT, FORWARD, TURN_LEFT, TURN_RIGHT, LIFT = range(5)
UP, DOWN, LEFT, RIGHT = range(4)

# A cell's word. The robot's number, plus one, is above the flags. Only a stocked shelf is ever requested.
DIRECTION, ROBOT, SHELF, REQUESTED, STOCKED = 3, 4, 8, 16, 32
NUMBER_SHIFT = 6
MOST_ROBOTS = 2 ** (16 - NUMBER_SHIFT) - 1
SHELF_BITS, SENSED_BITS = SHELF | REQUESTED | STOCKED, DIRECTION | ROBOT | SHELF | REQUESTED
# A cell's ground, which never changes. Bit `d` says that it may be left in direction `d`.
HIGHWAY, STATION = 16, 32
# A robot's load.
EMPTY, LOADED, DELIVERED = range(3)

_FREE, _STAYS = -1, -2  # in place of the robot ahead
_TURNED = {TURN_LEFT: (LEFT, RIGHT, DOWN, UP), TURN_RIGHT: (RIGHT, LEFT, UP, DOWN)}
# Two bits for each action and direction: the direction afterwards.
_AFTER = sum(_TURNED.get(action, range(4))[way] << 2 * (4 * action + way) for action in range(5) for way in range(4))
_TWO, _SIX, _SEVEN = fixed(2), fixed(6), fixed(7)


class Robots(NamedTuple):
    """Arrays of shape `(environments, robots)`, or one environment's rows. Those after `load` last for one step."""

    cell: NDArray[np.int32]
    load: NDArray[np.uint8]
    reward: NDArray[np.float64]
    movers: NDArray[np.int16]  # a list of those that try to drive forward
    ahead: NDArray[np.int16]  # the robot in the cell that it wants
    behind: NDArray[np.int16]  # the first of the longest queue for its cell, or -1
    queue: NDArray[np.int16]  # that queue's length
    unmeasured: NDArray[np.int16]  # how many queues for its cell are still to be measured; -1 once it is passed


def new_robots(num_envs: int, robots: int) -> Robots:
    return Robots(*(np.zeros((num_envs, robots), kind) for kind in (np.int32, np.uint8, np.float64, *[np.int16] * 5)))


@compiled
class Rules(NamedTuple):
    """The `Dynamics`. Floors are too big to pass around, so they are kept here, and a state says which is its own."""

    floors: Floor  # (environments, cells)
    robots: Robots
    first_floor: Floor
    ground: NDArray[np.uint8]
    strides: NDArray[np.int32]  # by direction
    open_cells: NDArray[np.int32]
    stocked_racks: NDArray[np.int32]
    stations: NDArray[np.int32]
    requests: int
    max_steps: int  # 0 for no limit
    max_inactivity: int
    own_reward: float  # for a delivery
    everyones_reward: float
    return_reward: float  # for setting a delivered shelf down

    def blank(self) -> State:
        return np.int32(0), np.int32(0), np.int32(0), np.int32(0)

    def reset(self, state: State, random: Random) -> State:
        floor, robots = row_of(self.floors, state[0]), row_of(self.robots, state[0])
        for cell in range(len(floor)):
            floor[index(cell)] = self.first_floor[index(cell)]
        for robot in range(len(robots.cell)):
            cell = _draw(floor, self.open_cells, ROBOT, 0, random)
            floor[index(cell)] |= np.uint16((robot + 1) << NUMBER_SHIFT | ROBOT | random.integers(4))
            robots.cell[index(robot)], robots.load[index(robot)] = cell, EMPTY
        for _ in range(self.requests):
            floor[index(_draw(floor, self.stocked_racks, REQUESTED, 0, random))] |= REQUESTED
        return state[0], np.int32(0), np.int32(0), np.int32(len(self.stocked_racks) - self.requests)

    def step(self, state: State, action: Any, random: Random) -> tuple[State, Any, bool]:
        floor, robots = row_of(self.floors, state[0]), row_of(self.robots, state[0])
        movers = _turn_and_lift(self, floor, robots, action)
        if movers:
            _drive(self, floor, robots, movers)
        delivers, spare = False, state[3]
        for cell in robots.cell:
            delivers |= (floor[index(cell)] & REQUESTED != 0) & (self.ground[index(cell)] & STATION != 0)
        if delivers:
            spare = _deliver(self, floor, robots, spare, random)
        steps, idle = np.int32(state[1] + 1), np.int32(0 if delivers else state[2] + 1)
        over = bool(0 < self.max_steps <= steps or 0 < self.max_inactivity <= idle)
        return (state[0], steps, idle, spare), robots.reward, over

    def observe(self, state: State) -> State:
        """The robots' observations are too many for a tuple: see `Sensors`."""
        return state


@inlined
def _draw(floor: Floor, cells: NDArray[np.int32], bits: int, wanted: int, random: Random) -> int:
    """One of the `cells` whose `bits` are as `wanted`, uniformly. There must be one."""
    while True:
        cell = wide(cells[index(random.integers(len(cells)))])
        if floor[index(cell)] & bits == wanted:
            return cell


@inlined
def _turn_and_lift(rules: Rules, floor: Floor, robots: Robots, actions: NDArray[np.int64]) -> int:
    """Do all that needs no other cell, and list the robots that try to drive. Returns how many those are."""
    movers = 0
    for number in range(len(actions)):
        robot = index(number)
        action, cell = wide(actions[robot]), index(robots.cell[robot])
        word, ground, load = wide(floor[cell]), wide(rules.ground[cell]), robots.load[robot]
        floor[cell] = word & ~DIRECTION | _AFTER >> 2 * (4 * action + (word & DIRECTION)) & DIRECTION
        robots.reward[robot], robots.ahead[robot], robots.behind[robot] = 0.0, _STAYS, -1
        robots.queue[robot] = robots.unmeasured[robot] = 0
        robots.movers[index(movers)] = number
        movers += wide(action == FORWARD) & ground >> (word & DIRECTION)
        if (action == LIFT) & (word & SHELF != 0) & ((load == EMPTY) | (ground & HIGHWAY == 0)):
            robots.load[robot] = LOADED if load == EMPTY else EMPTY
            robots.reward[robot] = rules.return_reward if load == DELIVERED else 0.0
    return movers


@inlined
def _drive(rules: Rules, floor: Floor, robots: Robots, count: int) -> None:
    """Each robot wants one cell, so they form trees of queues, which lead to a free cell, a ring or a standstill."""
    for position in range(count):
        robot = index(robots.movers[index(position)])
        word = wide(floor[_wanted(rules, floor, robots, robot)])
        ahead = (word >> NUMBER_SHIFT) - 1
        stands = word & SHELF != 0 and robots.load[robot] != EMPTY and (ahead < 0 or robots.load[ahead] == EMPTY)
        if not stands:
            robots.ahead[robot] = ahead
            if ahead >= 0:
                robots.unmeasured[index(ahead)] += 1
    for position in range(count):
        _measure_from(rules, floor, robots, wide(robots.movers[index(position)]))
    for position in range(count):
        first = wide(robots.movers[index(position)])
        ahead = wide(robots.ahead[index(first)])
        if ahead == _FREE and wide(floor[_wanted(rules, floor, robots, index(first))]) >> NUMBER_SHIFT == first + 1:
            robots.ahead[index(first)] = _STAYS
            while first >= 0:
                _put(rules, floor, robots, first, _take(floor, robots, first))
                first = wide(robots.behind[index(first)])
        elif ahead >= 0 and robots.unmeasured[index(first)] > 0 and robots.ahead[index(ahead)] != first:
            _turn_ring(rules, floor, robots, first)


@inlined
def _wanted(rules: Rules, floor: Floor, robots: Robots, robot: Any) -> np.uint64:
    cell = robots.cell[robot]
    return index(cell + rules.strides[index(floor[index(cell)] & DIRECTION)])


@inlined
def _measure_from(rules: Rules, floor: Floor, robots: Robots, robot: int) -> None:
    """Walk forward from the tail of a queue, as far as every queue behind is measured. No walk gets into a ring.

    The head of the longest queue for a free cell leaves its number there. In a tie, the first to do so keeps it.
    """
    while robots.unmeasured[index(robot)] == 0 and robots.ahead[index(robot)] != _STAYS:
        ahead, length = wide(robots.ahead[index(robot)]), robots.queue[index(robot)] + 1
        robots.unmeasured[index(robot)] = -1
        if ahead == _FREE:
            cell = _wanted(rules, floor, robots, index(robot))
            rival = (wide(floor[cell]) >> NUMBER_SHIFT) - 1
            if rival < 0 or length > robots.queue[index(rival)] + 1:
                floor[cell] = wide(floor[cell]) & SHELF_BITS | (robot + 1) << NUMBER_SHIFT
            return
        if length > robots.queue[index(ahead)]:
            robots.queue[index(ahead)], robots.behind[index(ahead)] = length, robot
        robots.unmeasured[index(ahead)] -= 1
        robot = ahead


@inlined
def _turn_ring(rules: Rules, floor: Floor, robots: Robots, first: int) -> None:
    robot, taken = first, _take(floor, robots, first)
    while robots.unmeasured[index(robot)] > 0:
        ahead = wide(robots.ahead[index(robot)])
        displaced = 0 if ahead == first else _take(floor, robots, ahead)
        _put(rules, floor, robots, robot, taken)
        robots.unmeasured[index(robot)] = -1
        robot, taken = ahead, displaced


@inlined
def _take(floor: Floor, robots: Robots, robot: int) -> int:
    """Take a robot off the floor, with any shelf that it carries, and return their bits."""
    cell = index(robots.cell[index(robot)])
    word = wide(floor[cell])
    left = word & (SHELF_BITS if robots.load[index(robot)] == EMPTY else 0)
    floor[cell] = left
    return word ^ left


@inlined
def _put(rules: Rules, floor: Floor, robots: Robots, robot: int, taken: int) -> None:
    """Put what `_take` took on the cell ahead."""
    cell = robots.cell[index(robot)] + rules.strides[index(taken & DIRECTION)]
    floor[index(cell)] = wide(floor[index(cell)]) & SHELF_BITS | taken
    robots.cell[index(robot)] = cell


@inlined
def _deliver(rules: Rules, floor: Floor, robots: Robots, spare: np.int32, random: Random) -> np.int32:
    for station in rules.stations:
        word = wide(floor[index(station)])
        if word & REQUESTED:
            if spare:
                floor[index(_draw(floor, rules.open_cells, STOCKED | REQUESTED, STOCKED, random))] |= REQUESTED
            else:  # every shelf was requested, so from now on one fewer is
                spare = np.int32(1)
            floor[index(station)] = word & ~REQUESTED
            robot = index((word >> NUMBER_SHIFT) - 1)
            robots.load[robot] = DELIVERED
            robots.reward[robot] += rules.own_reward
            if rules.everyones_reward:
                for each in range(len(robots.reward)):
                    robots.reward[index(each)] += rules.everyones_reward
    return spare


@compiled
class Sensors(NamedTuple):
    """The `Observer`. Each piece of an observation is copied whole from a small table."""

    positions: NDArray[np.float32]  # by cell: x and y
    selves: NDArray[np.float32]  # by whether on a highway, whether loaded, and direction: six numbers
    sensed: NDArray[np.float32]  # by a cell's `SENSED_BITS`: seven numbers
    columns: int  # with the margin
    side: Fixed

    def show(self, dynamics: Dynamics, state: State, out: NDArray[Any], env: int) -> None:
        rules: Any = dynamics
        floor, robots, side = row_of(rules.floors, state[0]), row_of(rules.robots, state[0]), size(self.side)
        for robot in range(len(robots.cell)):
            first, cell = (env * len(robots.cell) + robot) * (8 + 7 * side * side), wide(robots.cell[index(robot)])
            own = 8 * wide(rules.ground[index(cell)] & HIGHWAY != 0) + 4 * wide(robots.load[index(robot)] != EMPTY)
            copy_items(out, first, self.positions, 2 * cell, _TWO)
            copy_items(out, first + 2, self.selves, 6 * (own + (wide(floor[index(cell)]) & DIRECTION)), _SIX)
            corner = cell - side // 2 * (self.columns + 1)
            for row in range(side):
                for column in range(side):
                    seen = wide(floor[index(corner + row * self.columns + column)]) & SENSED_BITS
                    copy_items(out, first + 8 + 7 * (row * side + column), self.sensed, 7 * seen, _SEVEN)


def sensors_for(shape: tuple[int, int], reach: int, normalised: bool) -> Sensors:
    rows, columns = np.indices((shape[0] + 2 * reach, shape[1] + 2 * reach)) - reach
    scale = np.maximum(np.subtract(shape[::-1], 1), 1) if normalised else 1
    one_hot = np.eye(4)
    selves = [[loaded, *one_hot[way], highway] for highway in (0, 1) for loaded in (0, 1) for way in range(4)]
    sensed = [
        [bits & ROBOT > 0, *one_hot[bits & DIRECTION], bits & SHELF > 0, bits & REQUESTED > 0]
        for bits in range(SENSED_BITS + 1)
    ]
    positions = np.stack([columns, rows], axis=-1) / scale
    places, own, others = (np.array(table, np.float32).ravel() for table in (positions, selves, sensed))
    return Sensors(places, own, others, rows.shape[1], fixed(2 * reach + 1))
