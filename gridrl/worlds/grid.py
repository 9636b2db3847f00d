"""What the warehouse and the delivery truck share: a vehicle that moves between the cells of a layout."""

import numbers
from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
from gymnasium import spaces
from numpy.typing import NDArray

from gridrl.checks import fits_in_memory, one_of, real_number, whole_number
from gridrl.errors import MapError
from gridrl.maps.layout import Cell, Layout
from gridrl.maps.moves import moves_on
from gridrl.worlds.finite import FiniteWorld
from gridrl.worlds.model import Model, spread

OBSERVATIONS = ("state", "coordinates", "local")
_PEAK_BYTES_PER_OUTCOME = 64


class GridWorld(FiniteWorld):
    """A subclass says what each move pays, in `rewards`; the rest of the model is built here."""

    def __init__(
        self,
        layout: Layout,
        *,
        goals: Sequence[Cell],
        start: Cell | None,
        moves: int,
        slip: float,
        collision_ends: bool,
        observation: str,
        view_radius: int,
        gamma: float,
        max_episode_steps: int | None,
    ) -> None:
        self.layout = layout
        self.goals = tuple(dict.fromkeys(layout.free_cell("goal", goal) for goal in goals))
        self.start = None if start is None else layout.free_cell("start", start)
        self.slip = real_number("slip", slip, 0, 1)
        self.collision_ends = one_of("collision_ends", collision_ends, (False, True))
        self.observation = one_of("observation", observation, OBSERVATIONS)
        self.view_radius = whole_number("view_radius", view_radius, 1, 32)
        self.moves = moves_on(layout, moves)
        self.is_goal = np.zeros(layout.walls.size, bool)
        self.is_goal[[layout.state(goal) for goal in self.goals]] = True
        if max_episode_steps is None:
            max_episode_steps = 4 * layout.walls.size
        super().__init__(self._build_model(), gamma=gamma, max_episode_steps=max_episode_steps)
        self.arguments = {
            "layout": layout,
            "start": self.start,
            "moves": self.model.actions,
            "slip": self.slip,
            "collision_ends": self.collision_ends,
            "observation": self.observation,
            "view_radius": self.view_radius,
            "max_episode_steps": self.max_episode_steps,
        }

    def rewards(self) -> NDArray[np.float64]:
        """What each of `self.moves` pays, as a `(cells, moves)` array."""
        raise NotImplementedError

    @property
    def goal(self) -> Cell:
        return self.goals[0]

    @property
    def observation_space(self) -> spaces.Space[Any]:
        if self.observation == "coordinates":
            return spaces.Box(0, np.maximum(np.array(self.layout.shape, np.float32) - 1, 1), dtype=np.float32)
        if self.observation == "local":
            return spaces.Box(-1, 1, ((2 * self.view_radius + 1) ** 2 + 2,), np.float32)
        return super().observation_space

    @cached_property
    def can_reach_goal(self) -> NDArray[np.bool_]:
        """By state; true for the goals themselves."""
        return spread(self.moves.graph().T, self.is_goal) >= 0

    def state_of(self, place: Any, role: str = "state") -> int:
        """The state of a free cell from which a goal can be reached."""
        cell = self.layout.free_cell(role, place)
        state = self.layout.state(cell)
        if not self.can_reach_goal[state]:
            raise cut_off(self.layout, self.goals, cell)
        return state

    def start_state(self, place: Any) -> int:
        state = self.state_of(place, "start")
        if self.is_goal[state]:
            raise MapError(f"the start {self.place_of(state)} is already on the goal")
        return state

    def place_of(self, state: int) -> Cell:
        return self.layout.cell(state)

    def _build_model(self) -> Model:
        successor, collides = self.moves
        cells, moves = successor.shape
        # A slip turns the move a quarter to the left or to the right.
        turns, chances = ([0, -1, 1], [1 - self.slip, self.slip / 2, self.slip / 2]) if self.slip else ([0], [1.0])
        fits_in_memory("this world", successor.size * len(turns) * _PEAK_BYTES_PER_OUTCOME, "use a coarser map")
        intended = np.arange(moves)[:, None]
        made = intended // 4 * 4 + (intended + turns) % 4
        reward, terminal = self.rewards(), self.is_goal[successor] | (collides & self.collision_ends)
        # Nobody acts in a wall or on a goal. As in Gymnasium's tables, such states lead to themselves.
        idle = self.layout.walls.ravel() | self.is_goal
        reward[idle], terminal[idle] = 0.0, True
        successor = np.where(idle[:, None], np.arange(cells, dtype=np.int32)[:, None], successor)
        return Model(
            probability=np.broadcast_to(np.array(chances), (cells, *made.shape)),
            successor=successor.take(made, axis=1),
            reward=reward.take(made, axis=1),
            terminal=terminal.take(made, axis=1),
            legal=np.ones((cells, moves), bool),
            start=self._start_distribution(),
        )

    def _start_distribution(self) -> NDArray[np.float64]:
        starts = self.can_reach_goal & ~self.is_goal
        if self.start is not None:
            starts = np.arange(starts.size) == self.start_state(self.start)
        if not starts.any():
            raise cut_off(self.layout, self.goals, None)
        return starts / np.count_nonzero(starts)


def cut_off(layout: Layout, goals: Sequence[Cell], start: Cell | None) -> MapError:
    named = " or ".join(map(str, goals[:4])) + (" or any other" if len(goals) > 4 else "")
    return layout.misplaced(
        f"the goal {named} is unreachable from {f'the start {start}' if start else 'every other cell'}"
    )


def as_layout(layout: Any) -> Layout:
    if not isinstance(layout, Layout):
        raise MapError(
            f"expected a gridrl.Layout, not {type(layout).__name__}: "
            "use gridrl.load_map(path) for a file, or gridrl.Layout(walls) for an array"
        )
    return layout


def as_cells(cells: Any) -> list[Any]:
    """One cell or several, as a list."""
    several = isinstance(cells, Sequence | np.ndarray | set) and not isinstance(cells, str)
    return list(cells) if several and not any(isinstance(part, numbers.Number) for part in cells) else [cells]
