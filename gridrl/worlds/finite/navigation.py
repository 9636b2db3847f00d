"""What makes a finite world one of routes."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gridrl.maps.layout import Cell
from gridrl.maps.moves import Moves


class Navigation(NamedTuple):
    """What a vehicle on a layout tells the planner, so that it is judged by its routes.

    Attributes:
        distances: by state, the cost of the cheapest route to a goal, without slip; inf where there is none.
        starts_everywhere: whether an episode may start in every state from which a goal can be reached.
    """

    moves: Moves
    goals: Sequence[Cell]
    distances: NDArray[np.float64]
    slips: bool
    collision_ends: bool
    starts_everywhere: bool

    def routes_fit(self, starts: NDArray[np.bool_], limit: float) -> bool:
        """Whether the cheapest routes from all of `starts` are sure to take at most `limit` moves."""
        if limit >= self.moves.layout.walls.size * (1 + len(self.moves.stops)):
            return True
        return bool(self.distances[starts].max() <= limit * self.moves.costs.min())
