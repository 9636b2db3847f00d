"""A truck that crosses town to a delivery point."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from gridrl.checks import one_of, real_number
from gridrl.maps.arguments import Place, as_cells, as_layout
from gridrl.maps.generate import city_blocks
from gridrl.maps.layout import Cell, Layout
from gridrl.maps.moves import moves_on
from gridrl.worlds.finite.model import reward_value
from gridrl.worlds.grid.world import GridWorld

# Past this, one step's discount is too few float32 rounding steps wide to rank routes.
_LONGEST_HORIZON = 2**16


class DeliveryTruck(GridWorld):
    """A truck drives from one corner of a road grid to the delivery point in the opposite corner.

    Actions and observations are the warehouse's. With stops, the state adds `cells * made`, where bit `i` of
    `made` says that stop `i` has been made. End: on delivery; cut off after four steps per cell, and as many
    again for each stop.

    Paying a truck to move, or to move towards its goal, can pay it to circle for ever. The defaults keep
    the shortest route optimal: the move reward is a quarter of what a step's delay costs, and the direction
    bonus is a potential difference (Ng, Harada and Russell 1999). A discount counts moves and not their
    lengths, so with `moves=8`, or costs on the layout, the defaults are no discount and a cost per unit of length.

    Args:
        layout: the roads; by default a 13 x 13 town.
        start: a cell or the name of a place; by default the one marked on the layout, or else its top-left corner.
        goal: likewise; by default the one marked, or else the bottom-right corner.
        stops: places to drive through, in any order, before the goal counts. Each doubles the number of states.
            Coordinates and local observations then end with a 1 for each stop still to make.
        moves: 4, or 8 for diagonals too.
        gamma: by default `1 - 1 / horizon`, for a horizon of about the layout's cells, and as many for each stop.
        delivery_reward: paid on arrival, in place of one unit of `move_reward`.
        collision_reward: paid for driving into a blocked cell or off the map. The truck stays in place.
        move_reward: paid per unit of length moved.
        direction_reward: paid for getting one row or column nearer to the goal.
        shaping: "potential" also charges for moving away; "naive" only ever pays, and makes the truck circle.
        collision_ends: whether a collision ends the episode.
        slip: the chance that a move veers a quarter turn, to either side.
        observation: "state", "coordinates" or "local", as for the warehouse.
        view_radius: how many cells the local view reaches.
        max_episode_steps: the time limit.

    Examples:
        >>> world = gridrl.DeliveryTruck(gridrl.parse_map(".S.G"), stops=[(0, 0)])
        >>> gridrl.train(world, seed=0).route().cells
        [(0, 1), (0, 0), (0, 1), (0, 2), (0, 3)]
    """

    scenery = "town"

    def __init__(
        self,
        layout: Layout | None = None,
        start: Place | None = None,
        goal: Place | None = None,
        *,
        stops: Sequence[Place] = (),
        moves: int = 4,
        gamma: float | None = None,
        delivery_reward: float = 100.0,
        collision_reward: float = -10.0,
        move_reward: float | None = None,
        direction_reward: float | None = None,
        shaping: str = "potential",
        collision_ends: bool = False,
        slip: float = 0.0,
        observation: str = "state",
        view_radius: int = 2,
        max_episode_steps: int | None = None,
    ) -> None:
        layout = city_blocks(13, 13, seed=0) if layout is None else as_layout(layout)
        rows, columns = layout.shape
        visits = list(dict.fromkeys(layout.free_cell("stop", stop) for stop in as_cells(stops)))
        roads = moves_on(layout, moves).with_stops(visits)
        if gamma is None:
            # A power of two, so that the learner's float32 discount is exactly the shaping's.
            horizon = min(max(16, 2 ** (rows * columns * (1 + len(visits)) // 2).bit_length()), _LONGEST_HORIZON)
            gamma = 1 - 1 / horizon if roads.actions == 4 and roads.uniform else 1.0
        self.gamma = real_number("gamma", gamma, 0, 1)
        self.delivery_reward = reward_value("delivery_reward", delivery_reward)
        self.collision_reward = reward_value("collision_reward", collision_reward)
        small = (1 - self.gamma) * self.delivery_reward / 4
        self.move_reward = reward_value("move_reward", (small or -1.0) if move_reward is None else move_reward)
        self.direction_reward = reward_value(
            "direction_reward", (small or 0.25) if direction_reward is None else direction_reward
        )
        self.shaping = one_of("shaping", shaping, ("potential", "naive"))
        goals, start = self.ends_on(layout, goal, start)
        super().__init__(
            roads,
            goals=goals,
            start=start,
            slip=slip,
            collision_ends=collision_ends,
            observation=observation,
            view_radius=view_radius,
            gamma=self.gamma,
            max_episode_steps=max_episode_steps,
        )
        own = ("gamma", "delivery_reward", "collision_reward", "move_reward", "direction_reward", "shaping")
        self.arguments |= {name: getattr(self, name) for name in ("goal", *own)} | {"stops": visits}

    @staticmethod
    def ends_on(layout: Layout, goal: Place | None, start: Place | None) -> tuple[list[Place], Place]:
        """The goals and the start, with the defaults for those not given."""
        rows, columns = layout.shape

        def end(role: str, given: Place | None, marked: Place | None, corner: Cell) -> Place:
            if given is None and marked is None and layout.plan.walls[corner]:
                problem = f"the layout marks no {role}, and its corner {corner} is on a wall"
                raise layout.misplaced(f"{problem}, so give one: {role}=(row, column)")
            return (marked or corner) if given is None else given

        return [end("goal", goal, layout.goal, (rows - 1, columns - 1))], end("start", start, layout.start, (0, 0))

    def rewards(self) -> NDArray[np.float64]:
        successor = self.moves.successor
        stays = successor == np.arange(len(successor))[:, None]
        driving = self.move_reward * self.moves.costs
        delivering = self.delivery_reward + (driving - self.move_reward)
        paid = np.select([stays, self.is_goal[successor]], [self.collision_reward, delivering], driving)
        return paid + self._direction_bonus()

    def _direction_bonus(self) -> NDArray[np.float64]:
        cells = np.indices(self.layout.shape).reshape(2, 1, -1)
        goals = cells[:, 0, np.flatnonzero(self.is_goal) % cells.shape[2], None]  # a stack has one on each floor
        potential = np.resize(-np.abs(cells - goals).sum(axis=0), self.moves.states)
        before, after = potential[:, None], potential[self.moves.successor]
        if self.shaping == "naive":
            return np.where(after > before, self.direction_reward, 0.0)
        # The potential must be 0 wherever an episode ends, and that includes a crash.
        after = np.where(self.moves.collides & self.collision_ends, 0, after)
        return self.direction_reward * (self.gamma * after.astype(np.float64) - before)
