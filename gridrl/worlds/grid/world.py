"""What the warehouse and the delivery truck share: a vehicle that moves between the cells of a layout."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
from gymnasium import spaces
from numpy.typing import ArrayLike, NDArray

from gridrl.checks import fits_in_memory, one_of, real_number, whole_number
from gridrl.drawing.painter import Painter
from gridrl.drawing.value_map import Floats, ValueMap
from gridrl.errors import MapError
from gridrl.maps.arguments import Place
from gridrl.maps.layout import Cell
from gridrl.maps.moves import Moves, moves_on
from gridrl.maps.reach import check_visitable, cut_off, distances_to
from gridrl.worlds.finite.model import Model
from gridrl.worlds.finite.navigation import Navigation
from gridrl.worlds.finite.world import FiniteWorld
from gridrl.worlds.grid.observers import coordinates_of
from gridrl.worlds.observers import Observations, by_state

OBSERVATIONS = ("state", "coordinates", "local")
_PEAK_BYTES_PER_OUTCOME = 64


class GridWorld(FiniteWorld):
    """A subclass says what each move pays, in `rewards`; the rest of the model is built here.

    A state is `layer * cells + row * columns + column`, where the layer is the heading or the stops made, if the
    world has either. Otherwise there is one layer, and the state is the cell.

    Attributes:
        moves: where each move leads from each state, and what it costs.
        distances: by state, the cost of the cheapest route to a goal, without slip; inf where there is none.
    """

    has_map = True
    scenery = "warehouse"  # or "town"

    def __init__(
        self,
        moves: Moves,
        *,
        goals: Sequence[Place],
        start: Place | None,
        slip: float,
        collision_ends: bool,
        observation: str,
        view_radius: int,
        gamma: float,
        max_episode_steps: int | None,
    ) -> None:
        self.moves, self.layout, self.stops = moves, moves.layout, moves.stops
        self.goals = tuple(dict.fromkeys(self.layout.free_cell("goal", goal) for goal in goals))
        self.start = None if start is None else self.layout.free_cell("start", start)
        self.slip = real_number("slip", slip, 0, 1)
        self.collision_ends = one_of("collision_ends", collision_ends, (False, True))
        self.observation = one_of("observation", observation, OBSERVATIONS)
        self.view_radius = whole_number("view_radius", view_radius, 1, 32)
        self.is_goal = np.zeros(moves.states, bool)
        self.is_goal[moves.ends_at(self.goals)] = True
        self.distances = distances_to(moves, np.flatnonzero(self.is_goal))
        if max_episode_steps is None:
            max_episode_steps = 4 * self.layout.walls.size * (1 + len(self.stops))
        super().__init__(self.model_from(self._starts()), gamma=gamma, max_episode_steps=max_episode_steps)
        self.arguments = {
            "layout": self.layout,
            "start": self.start,
            "moves": moves.actions,
            "slip": self.slip,
            "collision_ends": self.collision_ends,
            "observation": self.observation,
            "view_radius": self.view_radius,
            "max_episode_steps": self.max_episode_steps,
        }

    def rewards(self) -> NDArray[np.float64]:
        """What each of `self.moves` pays, as a new `(states, moves)` array."""
        raise NotImplementedError

    def arrivals(self) -> NDArray[np.bool_]:
        """By state and move, whether it leads to a goal. Indexing would first copy the moves as 64-bit numbers."""
        return np.isin(self.moves.successor, np.flatnonzero(self.is_goal))

    @property
    def goal(self) -> Cell:
        return self.goals[0]

    @property
    def navigation(self) -> Navigation:
        starts_everywhere = self.start is None and self.moves.layers == 1
        return Navigation(self.moves, self.goals, self.distances, self.slip > 0, self.collision_ends, starts_everywhere)

    @cached_property
    def layer_features(self) -> NDArray[np.float32]:
        """By layer, what observations show of it: the heading, one-hot, or a 1 for each stop still to make."""
        layer = np.arange(self.moves.layers)[:, None]
        if self.stops:
            return (layer >> np.arange(len(self.stops)) & 1 == 0).astype(np.float32)
        return (layer == np.arange(1, len(layer))).astype(np.float32)

    @property
    def observation_space(self) -> spaces.Space[Any]:
        features = self.layer_features.shape[1]
        if self.observation == "coordinates":
            highest = np.array([*self.layout.shape, *[2] * features], np.float32) - 1
            return spaces.Box(0, np.maximum(highest, 1), dtype=np.float32)
        if self.observation == "local":
            return spaces.Box(-1, 1, ((2 * self.view_radius + 1) ** 2 + 2 + features,), np.float32)
        return super().observation_space

    def observations(self) -> Observations:
        """Local views are made by the batch, from the floors of all its worlds."""
        if self.observation == "coordinates":
            return by_state(coordinates_of(self.layout.shape, self.layer_features))
        return super().observations()

    @cached_property
    def can_reach_goal(self) -> NDArray[np.bool_]:
        """By state; true for the goals themselves."""
        return np.isfinite(self.distances)

    def state_of(self, place: Any, role: str = "state") -> int:
        """The state of a vehicle that sets off from a free cell, from which a goal can be reached."""
        cell = self.layout.free_cell(role, place)
        state = self.moves.start_at(cell)
        if not self.can_reach_goal[state]:
            raise self._cut_off(cell)
        return state

    def start_state(self, place: Any) -> int:
        state = self.state_of(place, "start")
        if self.is_goal[state]:
            raise MapError(f"the start {self.place_of(state)} is already on the goal")
        return state

    def lists_places(self, given: Any) -> bool:
        listed = isinstance(given, list | np.ndarray | tuple) and len(given) > 0  # so is one cell
        return listed and (isinstance(given[0], str) or np.ndim(given[0]) > 0)

    @property
    def view(self) -> tuple[Any, ...]:
        return self.layout.shape, self.observation, self.view_radius, self.moves.layers, len(self.stops)

    def place_of(self, state: int) -> Cell:
        return self.layout.cell(state % self.layout.walls.size)

    def heading_of(self, state: int) -> int | None:
        """The action that last moved the vehicle; None before it has moved, and in a world with no turn cost."""
        layer = int(state) // self.layout.walls.size
        return layer - 1 if layer and self.moves.turn_cost else None

    def stops_left(self, state: int) -> list[Cell]:
        layer = int(state) // self.layout.walls.size
        return [stop for bit, stop in enumerate(self.stops) if not layer >> bit & 1]

    def states_shown_by(self, coordinates: ArrayLike) -> NDArray[np.intp]:
        """The states behind `observation="coordinates"`, for one observation or an array of them."""
        shown = np.rint(coordinates).astype(np.intp)
        row, column, features = shown[..., 0], shown[..., 1], shown[..., 2:]
        place = np.arange(features.shape[-1])
        layer = (1 - features) @ (1 << place) if self.stops else features @ (1 + place)
        return np.ravel_multi_index((layer, row, column), (self.moves.layers, *self.layout.shape), mode="clip")

    def painter(self) -> Painter:
        from gridrl.worlds.grid import pictures

        return pictures.painter(self)

    def value_map(self, values: Floats, actions: NDArray[np.intp]) -> ValueMap:
        from gridrl.worlds.grid import pictures

        return pictures.value_map(self, values, actions)

    def task_unlike(self, other: Any) -> str:
        if set(self.goals) == set(other.goals):
            return ""
        return f"for the goal {', '.join(map(str, self.goals))}, not {', '.join(map(str, other.goals))}"

    def model_from(self, starts: NDArray[np.bool_]) -> Model:
        """The model of `self.moves`, whose episodes are as likely to begin in any of `starts`."""
        states, actions = self.moves.successor.shape
        # A slip turns the move a quarter to the left or to the right.
        turns, chances = ([0, -1, 1], [1 - self.slip, self.slip / 2, self.slip / 2]) if self.slip else ([0], [1.0])
        size = states * actions * len(turns) * _PEAK_BYTES_PER_OUTCOME
        fits_in_memory(f"this world ({states:,} states)", size, "use a coarser map, or fewer stops")
        intended = np.arange(actions)[:, None]
        made = intended // 4 * 4 + (intended + turns) % 4

        def by_outcome(by_move: NDArray[Any]) -> NDArray[Any]:
            if self.slip:
                return by_move.take(made, axis=1)
            by_move.resize((states, actions, 1), refcheck=False)  # in place: the model would copy a view
            return by_move

        successor, reward = self.moves.successor.copy(), self.rewards()
        terminal = self.arrivals()
        if self.collision_ends:
            terminal |= self.moves.collides
        # Nobody acts in a wall or on a goal. As in Gymnasium's tables, such states lead to themselves.
        goals, idle = np.flatnonzero(self.is_goal), (~self.moves.free | self.is_goal).repeat(actions)
        successor[goals], reward[idle.reshape(states, -1)] = goals[:, None], 0.0
        terminal |= idle.reshape(states, -1)
        return Model(
            probability=np.broadcast_to(np.array(chances), (states, *made.shape)),
            successor=by_outcome(successor),
            reward=by_outcome(reward),
            terminal=by_outcome(terminal),
            legal=np.ones((states, actions), bool),
            start=starts / np.count_nonzero(starts),
        )

    def _starts(self) -> NDArray[np.bool_]:
        starts, cells = np.zeros(self.moves.states, bool), self.layout.walls.size
        if self.start is None:
            starts[:cells] = self.can_reach_goal[:cells] & ~self.is_goal[:cells]
        else:
            starts[self.start_state(self.start)] = True
        if not starts.any():
            raise cut_off(self.layout, self.goals, None)
        return starts

    def _cut_off(self, start: Cell) -> MapError:
        if self.stops:
            plain, places = moves_on(self.layout, self.moves.actions), [start, *self.stops]
            states = [self.layout.state(place) for place in [*places, self.goal]]
            between = np.transpose([distances_to(plain, [state])[states] for state in states])
            check_visitable(self.layout, places, self.goals, between)
        return cut_off(self.layout, self.goals, start)
