"""Many multi-robot warehouses, and their states as users read and set them."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from gridrl.checks import fits_in_memory
from gridrl.errors import GridrlError
from gridrl.maps.moves import successors
from gridrl.worlds.batches import Batch
from gridrl.worlds.rware import rules
from gridrl.worlds.rware.floor import Plan

NO_SHELF, UNREQUESTED, REQUESTED, NEVER_REQUESTED = range(4)  # in a state's `shelves`

_SHELF_BITS = np.array([0, rules.STOCKED, rules.STOCKED | rules.REQUESTED, 0], np.uint16) | rules.SHELF
_SHELF_BITS[NO_SHELF] = 0
_MOVE_BY_DIRECTION = [0, 2, 3, 1]  # a layout numbers them up, right, down, left
_BYTES_PER_ROBOT = 24
# For a delivery, to the robot and to everyone; and for setting a delivered shelf down.
REWARDS = {"global": (0.0, 1.0, 0.0), "individual": (1.0, 0.0, 0.0), "two_stage": (0.5, 0.0, 0.5)}


class RwareBatch(Batch):
    world: Any  # an `Rware`
    dynamics: Any
    derived = ()

    def __init__(self, world: Any, num_envs: int) -> None:
        self.agents, self._plan, self._margin = (world.n_agents,), world.plan, world.sensor_range
        self._columns = world.grid_size[1] + 2 * self._margin
        super().__init__(world, num_envs)
        self.states[0][:num_envs] = np.arange(num_envs)
        by_robot = [(name, np.int32, self.agents) for name in ("row", "column", "direction", "load")]
        counters = [("steps", np.int32), ("inactive_steps", np.int32)]
        self._state_type = np.dtype([*by_robot, ("shelves", np.int8, world.grid_size), *counters])

    def _new_dynamics(self) -> rules.Rules:
        world, num_envs, plan, columns = self.world, self.num_envs, self._plan, self._columns
        first_floor = self._padded(_SHELF_BITS[np.where(plan.stocked, UNREQUESTED, NEVER_REQUESTED * plan.racks)])
        size = num_envs * (first_floor.nbytes + world.n_agents * _BYTES_PER_ROBOT)
        fits_in_memory(f"{num_envs:,} floors", size, "use fewer environments")
        return rules.Rules(
            np.zeros((num_envs, len(first_floor)), np.uint16),
            rules.new_robots(num_envs, world.n_agents),
            first_floor,
            self._padded(_ground(plan)),
            np.array([-columns, columns, -1, 1], np.int32),
            self._cells(*np.nonzero(~plan.walls)),
            self._cells(*np.nonzero(plan.stocked)),
            self._cells(*np.transpose(plan.stations)),
            world.request_queue_size,
            world.max_steps or 0,
            world.max_inactivity_steps or 0,
            *REWARDS[world.reward_type],
        )

    @property
    def nanoseconds(self) -> float:
        return super().nanoseconds + 10 * self.world.n_agents

    def changing(self, dynamics: Any) -> tuple[Any, ...]:
        return dynamics.floors, dynamics.robots.cell, dynamics.robots.load

    def read(self) -> NDArray[np.void]:
        floors, robots, state = self.dynamics.floors, self.dynamics.robots, np.zeros(self.num_envs, self._state_type)
        state["row"], state["column"] = np.subtract(np.divmod(robots.cell, self._columns), self._margin)
        state["direction"], state["load"] = np.take_along_axis(floors, robots.cell, 1) & rules.DIRECTION, robots.load
        kinds = np.zeros(rules.SHELF_BITS + 1, np.int8)
        kinds[_SHELF_BITS] = range(len(_SHELF_BITS))
        state["shelves"] = kinds[self._inside(floors) & rules.SHELF_BITS]
        state["steps"], state["inactive_steps"] = (field[: self.num_envs] for field in self.states[1:3])
        return state

    def write(self, given: NDArray[Any]) -> None:
        self._check(given.dtype == self._state_type)
        if fault := _fault_in(given, self._plan):
            raise GridrlError(f"that is not a state of the warehouse: {fault}")
        floors, robots = self.dynamics.floors, self.dynamics.robots
        self._inside(floors)[:] = _SHELF_BITS[given["shelves"]]
        robots.cell[:], robots.load[:] = self._cells(given["row"], given["column"]), given["load"]
        words = np.arange(1, self.world.n_agents + 1) << rules.NUMBER_SHIFT | rules.ROBOT | given["direction"]
        floors[np.arange(self.num_envs)[:, None], robots.cell] |= words.astype(np.uint16)
        counts = given["steps"], given["inactive_steps"], (given["shelves"] == UNREQUESTED).sum(axis=(1, 2))
        for field, count in zip(self.states[1:], counts, strict=True):
            field[: self.num_envs] = count

    def _padded(self, grid: NDArray[Any]) -> NDArray[Any]:
        return np.pad(grid, self._margin).ravel()

    def _inside(self, floors: NDArray[np.uint16]) -> NDArray[np.uint16]:
        (rows, columns), margin = self._plan.racks.shape, self._margin
        return floors.reshape(len(floors), -1, self._columns)[:, margin : margin + rows, margin : margin + columns]

    def _cells(self, rows: NDArray[Any], columns: NDArray[Any]) -> NDArray[np.int32]:
        return ((rows + self._margin) * self._columns + columns + self._margin).astype(np.int32)


def _ground(plan: Plan) -> NDArray[np.uint8]:
    after, _ = successors(plan.walls, plan.exits, 4)
    ways = (after != np.arange(len(after))[:, None])[:, _MOVE_BY_DIRECTION] @ (1 << np.arange(4))
    ground = ways.reshape(plan.racks.shape) | rules.HIGHWAY * ~plan.racks
    ground[*np.transpose(plan.stations)] |= rules.STATION
    return ground.astype(np.uint8)


def _fault_in(states: NDArray[Any], plan: Plan) -> str | None:
    """Kernels check no bounds, and rely on all of these."""
    rows, columns = plan.racks.shape
    limits = {"row": rows, "column": columns, "direction": 4, "load": 3, "shelves": 4}
    for name, limit in (limits | {"steps": 2**31 - 1, "inactive_steps": 2**31 - 1}).items():
        if not 0 <= states[name].min() <= states[name].max() < limit:
            return f"{name} must be from 0 to {limit - 1}"
    where = np.arange(len(states))[:, None], states["row"], states["column"]
    if plan.walls[where[1:]].any():
        return "a robot is in a wall"
    if (np.diff(np.sort(states["row"] * columns + states["column"], axis=1), axis=1) == 0).any():
        return "two robots share a cell"
    shelves, carried = states["shelves"] != NO_SHELF, np.zeros(states["shelves"].shape, bool)
    carried[where] = states["load"] != rules.EMPTY
    if (carried & ~shelves).any():
        return "a loaded robot has no shelf in its cell"
    if (shelves & ~carried & ~plan.racks).any():
        return "a shelf that no robot carries is off the racks"
    return None
