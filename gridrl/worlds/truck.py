"""A truck that crosses town to a delivery point."""

import numpy as np
from numpy.typing import NDArray

from gridrl.checks import one_of, real_number
from gridrl.maps.generate import city_blocks
from gridrl.maps.layout import Cell, Layout
from gridrl.maps.moves import LENGTHS
from gridrl.worlds.grid import GridWorld, as_layout
from gridrl.worlds.model import reward_value

# Past this, one step's discount is too few float32 rounding steps wide to rank routes.
_LONGEST_HORIZON = 2**16


class DeliveryTruck(GridWorld):
    """A truck drives from one corner of a road grid to the delivery point in the opposite corner.

    Actions and observations are the warehouse's. End: on delivery; cut off after four steps per cell.

    Paying a truck to move, or to move towards its goal, can pay it to circle for ever. The defaults keep
    the shortest route optimal: the move reward is a quarter of what a step's delay costs, and the direction
    bonus is a potential difference (Ng, Harada and Russell 1999). A discount counts moves and not their
    lengths, so with `moves=8` the defaults are no discount and a cost per unit of length.

    Args:
        layout: the roads; by default a 13 x 13 town.
        start, goal: by default those marked on the layout, or else its top-left and bottom-right corners.
        gamma: by default `1 - 1 / horizon`, for a horizon of about half the layout's cells.
        delivery_reward: paid on arrival, in place of one unit of `move_reward`.
        collision_reward: paid for driving into a blocked cell or off the map. The truck stays in place.
        move_reward: paid per unit of length moved.
        direction_reward: paid for getting one row or column nearer to the goal.
        shaping: "potential" also charges for moving away; "naive" only ever pays, and makes the truck circle.
        collision_ends, slip, observation, view_radius: as for the warehouse.
    """

    def __init__(
        self,
        layout: Layout | None = None,
        start: Cell | None = None,
        goal: Cell | None = None,
        *,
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
        if gamma is None:
            # A power of two, so that the learner's float32 discount is exactly the shaping's.
            horizon = min(max(16, 2 ** (rows * columns // 2).bit_length()), _LONGEST_HORIZON)
            gamma = 1 - 1 / horizon if moves == 4 else 1.0
        self.gamma = real_number("gamma", gamma, 0, 1)
        self.delivery_reward = reward_value("delivery_reward", delivery_reward)
        self.collision_reward = reward_value("collision_reward", collision_reward)
        small = (1 - self.gamma) * self.delivery_reward / 4
        self.move_reward = reward_value("move_reward", (small or -1.0) if move_reward is None else move_reward)
        self.direction_reward = reward_value(
            "direction_reward", (small or 0.25) if direction_reward is None else direction_reward
        )
        self.shaping = one_of("shaping", shaping, ("potential", "naive"))
        super().__init__(
            layout,
            goals=[(layout.goal or (rows - 1, columns - 1)) if goal is None else goal],
            start=(layout.start or (0, 0)) if start is None else start,
            moves=moves,
            slip=slip,
            collision_ends=collision_ends,
            observation=observation,
            view_radius=view_radius,
            gamma=self.gamma,
            max_episode_steps=max_episode_steps,
        )
        own = ("gamma", "delivery_reward", "collision_reward", "move_reward", "direction_reward", "shaping")
        self.arguments |= {name: getattr(self, name) for name in ("goal", *own)}

    def rewards(self) -> NDArray[np.float64]:
        successor = self.moves.successor
        stays = successor == np.arange(len(successor))[:, None]
        driving = self.move_reward * LENGTHS[: successor.shape[1]]
        delivering = self.delivery_reward + (driving - self.move_reward)
        paid = np.select([stays, self.is_goal[successor]], [self.collision_reward, delivering], driving)
        return paid + self._direction_bonus()

    def _direction_bonus(self) -> NDArray[np.float64]:
        rows, columns = np.indices(self.layout.shape)
        potential = -(np.abs(rows - self.goal[0]) + np.abs(columns - self.goal[1])).ravel()
        before, after = potential[:, None], potential[self.moves.successor]
        if self.shaping == "naive":
            return np.where(after > before, self.direction_reward, 0.0)
        # The potential must be 0 wherever an episode ends, and that includes a crash.
        after = np.where(self.moves.collides & self.collision_ends, 0, after)
        return self.direction_reward * (self.gamma * after.astype(np.float64) - before)
