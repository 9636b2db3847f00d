"""A robot that drives to a loading dock."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike, NDArray

from gridrl.errors import MapError
from gridrl.maps.arguments import Place, as_cells, as_layout
from gridrl.maps.layout import Layout, as_costs
from gridrl.maps.moves import moves_on
from gridrl.worlds.finite.model import reward_value
from gridrl.worlds.grid.world import GridWorld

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
    7 up-left. Observation: `row * columns + column` by default; with a turn cost, once the robot has moved,
    plus `cells * (1 + its last move)`. Start: uniform over the cells from which a dock can be reached.
    End: at a dock; cut off after four steps per cell of the layout.

    Args:
        layout: the floor; by default the classic 11 x 11 one, with its dock at (0, 5).
        goal: the dock, or a list of docks, as cells or names of places; by default those marked on the layout.
        start: a cell or place on which every episode starts.
        moves: 4, or 8 for diagonals too.
        costs: a `(rows, columns)` array of what entering each cell costs, for each unit of length;
            by default the layout's own costs, or else 1.
        turn_cost: what each change of heading costs, as a length in cells. The first move is no turn.
        step_reward: paid per unit of cost, and for driving off the edge, which stays in place.
        goal_reward: paid for reaching a dock, in place of one unit of `step_reward`.
        collision_reward: paid for driving into a shelf, across a corner or against a one-way cell.
        collision_ends: whether a collision ends the episode. Either way the robot stays where it was.
        slip: the chance that a move veers a quarter turn, to either side.
        observation: "state", "coordinates", or "local" for the walls round about. With a turn cost, the last
            two end with the heading, one-hot.
        view_radius: how many cells the local view reaches.
        max_episode_steps: the time limit.

    Examples:
        >>> world = gridrl.Warehouse(gridrl.parse_map("S..\\n..G"), costs=[[1, 9, 1], [1, 1, 1]], turn_cost=2)
        >>> route = gridrl.train(world, seed=0).route()
        >>> route.cells, route.length, route.cost
        ([(0, 0), (1, 0), (1, 1), (1, 2)], 3, 5.0)
    """

    def __init__(
        self,
        layout: Layout | None = None,
        goal: Place | Sequence[Place] | None = None,
        *,
        start: Place | None = None,
        moves: int = 4,
        costs: ArrayLike | None = None,
        turn_cost: float = 0.0,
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
        goals, start = self.ends_on(layout, goal, start)
        self.step_reward = reward_value("step_reward", step_reward)
        self.goal_reward = reward_value("goal_reward", goal_reward)
        self.collision_reward = reward_value("collision_reward", collision_reward)
        self.costs = None if costs is None else as_costs(costs, layout.shape)
        super().__init__(
            moves_on(layout, moves, self.costs).with_turn_cost(turn_cost),
            goals=goals,
            start=start,
            slip=slip,
            collision_ends=collision_ends,
            observation=observation,
            view_radius=view_radius,
            gamma=1.0,
            max_episode_steps=max_episode_steps,
        )
        self.turn_cost = self.moves.turn_cost
        self.is_classic = self.moves.uniform and layout == CLASSIC_FLOOR
        self.arguments |= {
            "goal": list(self.goals),
            "costs": self.costs,
            "turn_cost": self.turn_cost,
            "step_reward": self.step_reward,
            "goal_reward": self.goal_reward,
            "collision_reward": self.collision_reward,
        }

    @staticmethod
    def ends_on(
        layout: Layout, goal: Place | Sequence[Place] | None, start: Place | None
    ) -> tuple[list[Place], Place | None]:
        """The goals and the start, with the defaults for those not given."""
        goals: list[Place] = list(layout.goals) if goal is None else as_cells(goal)
        if not goals:
            raise MapError("the layout marks no goal, so give one: goal=(row, column)")
        return goals, start

    def rewards(self) -> NDArray[np.float64]:
        moves = self.moves
        paid = (self.step_reward * moves.costs).repeat(moves.states if moves.uniform else 1, axis=0)
        docks = np.flatnonzero(self.arrivals())
        paid.put(docks, self.goal_reward + (paid.take(docks) - self.step_reward))
        paid.put(np.flatnonzero(moves.collides), self.collision_reward)
        return paid
