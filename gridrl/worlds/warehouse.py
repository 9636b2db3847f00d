"""A robot that drives to a loading dock."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from gridrl.errors import MapError
from gridrl.maps.layout import Cell, Layout
from gridrl.maps.moves import LENGTHS
from gridrl.worlds.grid import GridWorld, as_cells, as_layout
from gridrl.worlds.model import reward_value

# The floor of Daniel Soper's Q-learning lesson.
_CLASSIC_ROWS = [
    "#####.#####",
    "#.........#",
    "#.#####.#.#",
    "#.......#.#",
    "###.###.###",
    "...........",
    "#####.#####",
    "#.........#",
    "###.###.###",
    "...........",
    "###########",
]
CLASSIC_FLOOR = Layout([[symbol == "#" for symbol in row] for row in _CLASSIC_ROWS], goal=(0, 5))


class Warehouse(GridWorld):
    """A robot drives between shelves to a loading dock.

    Actions: 0 up, 1 right, 2 down, 3 left; with `moves=8` also 4 up-right, 5 down-right, 6 down-left,
    7 up-left. Observation: `row * columns + column` by default. Start: uniform over the cells from which a
    dock can be reached. End: at a dock; cut off after four steps per cell of the layout.

    Args:
        layout: the floor; by default the classic 11 x 11 one, with its dock at (0, 5).
        goal: the dock, or a list of docks; by default those marked on the layout.
        start: a cell on which every episode starts.
        step_reward: paid per unit of length moved, and for driving off the edge, which stays in place.
        goal_reward: paid for reaching a dock, in place of one unit of `step_reward`.
        collision_reward: paid for driving into a shelf, across a corner or against a one-way cell.
        collision_ends: whether a collision ends the episode. Either way the robot stays where it was.
        slip: the chance that a move veers a quarter turn, to either side.
        observation: "state", "coordinates", or "local" for the walls within `view_radius` cells.
    """

    def __init__(
        self,
        layout: Layout | None = None,
        goal: Cell | Sequence[Cell] | None = None,
        *,
        start: Cell | None = None,
        moves: int = 4,
        step_reward: float = -1.0,
        goal_reward: float = 100.0,
        collision_reward: float = -100.0,
        collision_ends: bool = False,
        slip: float = 0.0,
        observation: str = "state",
        view_radius: int = 2,
        max_episode_steps: int | None = None,
    ) -> None:
        layout = CLASSIC_FLOOR if layout is None else as_layout(layout)
        goals = list(layout.goals) if goal is None else as_cells(goal)
        if not goals:
            raise MapError("the layout marks no goal, so give one: goal=(row, column)")
        self.step_reward = reward_value("step_reward", step_reward)
        self.goal_reward = reward_value("goal_reward", goal_reward)
        self.collision_reward = reward_value("collision_reward", collision_reward)
        super().__init__(
            layout,
            goals=goals,
            start=start,
            moves=moves,
            slip=slip,
            collision_ends=collision_ends,
            observation=observation,
            view_radius=view_radius,
            gamma=1.0,
            max_episode_steps=max_episode_steps,
        )
        self.arguments |= {
            "goal": list(self.goals),
            "step_reward": self.step_reward,
            "goal_reward": self.goal_reward,
            "collision_reward": self.collision_reward,
        }

    def rewards(self) -> NDArray[np.float64]:
        successor, collides = self.moves
        driving = self.step_reward * LENGTHS[: successor.shape[1]]
        docking = self.goal_reward + (driving - self.step_reward)
        return np.select([collides, self.is_goal[successor]], [self.collision_reward, docking], driving)
