"""The observations of a grid other than its state's number: coordinates, and the local view."""

from typing import Any, NamedTuple

import numpy as np
import scipy  # which loads ndimage on first use
from numpy.typing import NDArray

from gridrl.compile.columns import Fixed, copy_items, fixed, size
from gridrl.compile.jit import compiled, index
from gridrl.worlds.dynamics import State
from gridrl.worlds.observers import FiniteDynamics, state_type

_FOUR = fixed(4)
_FLOORS_AT_ONCE = 1024


@compiled
class LocalView(NamedTuple):
    """On a grid: the blocked cells round about, the offset to the nearest goal, and any heading or stops."""

    walls: NDArray[np.uint8]  # padded floors; bit k says whether the cell k to the right is blocked
    as_floats: NDArray[np.float32]  # the four bits of each number up to 15
    corners: NDArray[np.int32]  # by state, where its window begins on a padded floor
    coordinates: NDArray[np.float32]  # by state: its row, its column, and its layer's features
    goals: NDArray[Any]  # the nearest one's state: by world, or by world and state if any has several
    goals_per_world: int
    padded_cells: int
    padded_columns: int
    rows: np.float32
    columns: np.float32
    side: Fixed
    features: int

    def show(self, dynamics: FiniteDynamics, state: State, out: NDArray[Any], env: int) -> None:
        here, world, side, known = np.int64(state[0]), dynamics.world_of(state), size(self.side), 2 + self.features
        first = env * (side * side + known)
        corner = world * self.padded_cells + self.corners[index(here)]
        for row in range(side):
            for piece in range((side + 3) // 4):
                # The last four overlap those before. A row of three spills on to what is written next.
                column = max(min(4 * piece, side - 4), 0)
                bits = np.int64(self.walls[index(corner + row * self.padded_columns + column)])
                copy_items(out, first + row * side + column, self.as_floats, 4 * bits, _FOUR)
        nearest = self.goals[index(world * self.goals_per_world + (here if self.goals_per_world > 1 else 0))]
        own, goal, rest = here * known, np.int64(nearest) * known, first + side * side
        coordinates = self.coordinates
        out[index(rest)] = (coordinates[index(goal)] - coordinates[index(own)]) / self.rows
        out[index(rest + 1)] = (coordinates[index(goal + 1)] - coordinates[index(own + 1)]) / self.columns
        for feature in range(2, known):
            out[index(rest + feature)] = coordinates[index(own + feature)]


def coordinates_of(shape: tuple[int, int], layer_features: NDArray[np.float32]) -> NDArray[np.float32]:
    """By state of a grid: its row, its column, and its layer's features."""
    table = np.empty((len(layer_features), shape[0] * shape[1], 2 + layer_features.shape[1]), np.float32)
    table[..., :2] = np.indices(shape, np.float32).reshape(2, -1).T
    table[..., 2:] = layer_features[:, None]
    return table.reshape(-1, table.shape[2])


class LocalViews:
    """Gathers the floors of `count` grids, a few at a time, into a `LocalView`."""

    def __init__(self, count: int, shape: tuple[int, int], radius: int, layer_features: NDArray[np.float32]) -> None:
        self._shape, self._radius, self._features = shape, radius, layer_features
        self._walls = np.ones((count, shape[0] + 2 * radius, shape[1] + 2 * radius), np.uint8)
        self._states = len(layer_features) * shape[0] * shape[1]
        self._goals = np.zeros((count, 1), state_type(self._states))

    def add(self, number: int, walls: NDArray[np.bool_], is_goal: NDArray[np.bool_]) -> None:
        """The floors from `number` on. `walls` is by floor, row and column, and `is_goal` by floor and state."""
        these, inside = slice(number, number + len(walls)), slice(self._radius, -self._radius)
        self._walls[these, inside, inside] = walls
        is_goal = is_goal[:, -walls[0].size :]  # the last layer has every goal
        self._goals[these] = is_goal.argmax(axis=1, keepdims=True)
        for floor in np.flatnonzero(is_goal.sum(axis=1) > 1):
            if self._goals.shape[1] == 1:
                self._goals = self._goals.repeat(self._states, axis=1)
            elsewhere = ~is_goal[floor].reshape(self._shape)
            rows, columns = scipy.ndimage.distance_transform_cdt(elsewhere, "taxicab", return_indices=True)[1]
            self._goals[number + floor] = np.resize(rows * self._shape[1] + columns, self._states)

    def finished(self) -> LocalView:
        for first in range(0, len(self._walls), _FLOORS_AT_ONCE):
            floors = self._walls[first : first + _FLOORS_AT_ONCE]
            for shift in (1, 2):
                floors[..., :-shift] |= floors[..., shift:] << shift
        rows, columns = np.indices(self._shape, np.int32)
        padded_columns = self._walls.shape[2]
        return LocalView(
            self._walls.ravel(),
            (np.arange(16)[:, None] >> np.arange(4) & 1).astype(np.float32).ravel(),
            np.resize(rows * padded_columns + columns, self._states),
            coordinates_of(self._shape, self._features).ravel(),
            self._goals.ravel(),
            self._goals.shape[1],
            self._walls[0].size,
            padded_columns,
            rows=np.float32(self._shape[0]),
            columns=np.float32(self._shape[1]),
            side=fixed(2 * self._radius + 1),
            features=self._features.shape[1],
        )
