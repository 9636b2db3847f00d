"""Many fleets, and their states as users read and set them."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from gridrl.checks import fits_in_memory
from gridrl.errors import GridrlError
from gridrl.worlds.batches import Batch
from gridrl.worlds.fleet import rules

ON_TARGET = {"finish": rules.FINISH, "nothing": rules.NOTHING, "restart": rules.RESTART}


class FleetBatch(Batch):
    world: Any  # a `Fleet`
    dynamics: Any
    derived = ()
    resample = True  # each episode draws its floor
    runs_on_gpu = False

    def __init__(self, world: Any, num_envs: int) -> None:
        self.agents, self._floors = (world.robots,), world.floors
        super().__init__(world, num_envs)
        self.states[0][:num_envs] = np.arange(num_envs)
        by_robot = [(name, np.int32, self.agents) for name in ("row", "column", "goal_row", "goal_column")]
        self._state_type = np.dtype([("layout", np.int32), *by_robot, ("is_active", bool, self.agents)])

    def _new_dynamics(self) -> rules.Rules:
        floors, by_robot = self._floors, (self.num_envs, self.world.robots)
        by_cell = self.num_envs, floors.walls.shape[1]
        size = self.num_envs * (12 * by_cell[1] + 24 * by_robot[1])
        fits_in_memory(f"{self.num_envs:,} floors", size, "use fewer environments")
        robots = np.zeros(by_robot, rules.ROBOT)
        robots["cell"] = robots["goal"] = floors.listed[0]
        return rules.Rules(
            robots,
            np.full(by_cell, np.array((rules.NOBODY, rules.NOBODY), rules.CELL)),
            np.zeros(by_cell, np.float32),
            np.zeros(by_robot),
            floors.ground,
            floors.walls,
            floors.listed,
            floors.list_starts,
            np.array([0, -floors.columns, floors.columns, -1, 1], np.int32),
            ON_TARGET[self.world.on_target],
        )

    @property
    def reset_options(self) -> tuple[str, ...]:
        return ()

    def read(self) -> NDArray[np.void]:
        robots, state = self.dynamics.robots, np.zeros(self.num_envs, self._state_type)
        state["layout"], state["is_active"] = self.states[1][: self.num_envs], robots["is_active"]
        state["row"], state["column"] = self._floors.rows_and_columns(robots["cell"])
        state["goal_row"], state["goal_column"] = self._floors.rows_and_columns(robots["goal"])
        return state

    def write(self, given: NDArray[Any]) -> None:
        self._check(given.dtype == self._state_type)
        if fault := self._fault_in(given):
            raise GridrlError(f"that is not a state of the fleet: {fault}")
        robots, cells, occupied = self.dynamics[:3]
        robots["cell"], robots["is_active"] = self._floors.cells(given["row"], given["column"]), given["is_active"]
        robots["goal"] = self._floors.cells(given["goal_row"], given["goal_column"])
        envs, numbers = np.nonzero(given["is_active"])
        cells["holds"] = rules.NOBODY
        cells["holds"][envs, robots["cell"][envs, numbers]] = numbers
        occupied[:], self.states[1][: self.num_envs] = cells["holds"] >= 0, given["layout"]

    def _fault_in(self, states: NDArray[Any]) -> str | None:
        """Kernels check no bounds, and rely on all of these."""
        floors, layouts = self._floors, self.world.layouts
        if not 0 <= states["layout"].min() <= states["layout"].max() < len(layouts):
            return f"layout must be from 0 to {len(layouts) - 1}"
        limits = np.array([layouts[number].shape for number in states["layout"]])
        for what, prefix in (("goal", "goal_"), ("robot", "")):
            rows, columns = states[f"{prefix}row"], states[f"{prefix}column"]
            if ((rows < 0) | (rows >= limits[:, :1]) | (columns < 0) | (columns >= limits[:, 1:])).any():
                return f"a {what} is off the map"
            if floors.closed[states["layout"][:, None], (cells := floors.cells(rows, columns))].any():
                return f"a {what} is in a wall"
        if self.world.on_target != "finish" and not states["is_active"].all():
            return "robots leave the floor only with on_target='finish'"
        taken = np.sort(np.where(states["is_active"], cells, -1 - np.arange(cells.shape[1])), axis=1)
        return "two robots share a cell" if (np.diff(taken, axis=1) == 0).any() else None
