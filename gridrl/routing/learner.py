"""Learning routes on a floor without slip: try each move once, then plan on what was seen."""

from collections.abc import Callable, Sequence
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike, NDArray

from gridrl.errors import MapError
from gridrl.maps.layout import Cell
from gridrl.maps.moves import Moves
from gridrl.maps.reach import cut_off
from gridrl.planning import distance_kernels, routes
from gridrl.planning.route_kernels import Floats, States, are_least
from gridrl.planning.routes import Drive, Planner, Route

_UPDATES_AT_ONCE = 2**19  # about a hundredth of a second, between two looks at Ctrl-C
_FIRST_QUEUE = 2**13


class Floor:
    """The true moves, with only the free states numbered. It is sampled, and it judges; nothing plans on it."""

    def __init__(self, moves: Moves) -> None:
        self.moves, free = moves, moves.free
        self.states = np.flatnonzero(free).astype(np.int32)
        self.number = np.cumsum(free, dtype=np.int32) - 1
        self.successor = self.number[moves.successor.take(self.states, axis=0)]
        self.costs = moves.costs if moves.uniform else moves.costs.take(self.states, axis=0)
        self.cheapest = self.costs.min(initial=1)

    def sample(self, steps: int, seed: int) -> States:
        """Try each move once, or `steps` of them at random. Returns where each led; an untried one stays put."""
        if steps >= self.successor.size:
            return self.successor.copy()
        seen = self.staying()
        tried = np.random.default_rng(seed).choice(seen.size, steps, replace=False)
        seen.flat[tried] = self.successor.flat[tried]
        return seen

    def staying(self) -> States:
        return np.arange(len(self.states), dtype=np.int32)[:, None].repeat(self.moves.actions, axis=1)


class SampledModel:
    """Where each move that was tried led, and what it cost. A move is the same for any goal, so all goals share it."""

    def __init__(self, floor: Floor, seen: ArrayLike) -> None:
        self.floor, self.seen = floor, np.ascontiguousarray(seen, np.int32)
        self.firsts, self.arrivals = np.zeros(len(self.seen) + 2, np.int32), np.empty(self.seen.size, np.int32)
        distance_kernels.list_arrivals(self.seen, self.firsts, self.arrivals)

    @classmethod
    def from_saved(cls, floor: Floor, seen: NDArray[np.integer]) -> "SampledModel":
        if seen.shape != floor.successor.shape or not ((seen == floor.successor) | (seen == floor.staying())).all():
            raise MapError("its moves are not this layout's")
        return cls(floor, seen)

    @property
    def known_moves(self) -> int:
        """How many of the sampled moves led somewhere: the most updates that one goal can take."""
        return int(self.firsts[-1])


class Learned:
    """The learned cost from every free state to the nearest of some goals, or to arriving there in a given heading."""

    def __init__(self, model: SampledModel, goals: Sequence[Cell], heading: int | None = None) -> None:
        self.model, self.goals, self.updates, self.proven = model, goals, 0, False
        self._floor, self.moves = model.floor, model.floor.moves
        self._ends = self._floor.number[self.moves.ends_at(list(dict.fromkeys(goals)), heading)]
        self.distances: Floats = np.full(len(model.seen), np.inf)
        self.distances[self._ends] = 0.0

    def learn(self, halted: Callable[[], object] = bool) -> None:
        """Sweep out from the goals until nothing changes or `halted()` is true, then try for the proof."""
        model, size = self.model, len(self._ends)
        queue = distance_kernels.Queue.empty(size + _FIRST_QUEUE, self._floor.cheapest)
        queue.states[:size] = self._ends
        while size and not halted():
            size, updates = distance_kernels.sweep(
                self.distances, model.firsts, model.arrivals, self._floor.costs, queue, size, _UPDATES_AT_ONCE
            )
            self.updates += updates
            queue = queue.with_room_for(size)
        self.prove()

    def prove(self) -> None:
        self.proven = bool(are_least(self.distances, self._floor.successor, self._floor.costs, self._ends))

    def distances_at(self, states: ArrayLike) -> Floats:
        return self.distances[self._floor.number[np.asarray(states, np.intp)]]

    def drive(self, state: int) -> Drive:
        """Follow the values over the sampled moves. Where they lead to no goal, the drive stays at its start."""
        floor = self._floor
        way = routes.descend(self.distances, self.model.seen, floor.costs, floor.number[state])
        if way and way[0][-1] in self._ends:
            return routes.measured(self.moves, floor.states[way[0]], way[1])
        if self.proven:
            raise cut_off(self.moves.layout, self.goals, self.moves.cells_of([state])[0])
        return routes.measured(self.moves, [state], [], "loop")

    def ways_from(self, state: int) -> tuple[States, States]:
        floor = self._floor
        states, onwards = routes.ways_down(self.distances, self.model.seen, floor.costs, floor.number[state])
        return floor.states[states], floor.states[onwards]

    def route(self, start: Cell) -> Route:
        drive = self.drive(self.moves.start_at(start))
        if self.proven:
            return routes.assemble(drive, drive, True, layout=self.moves.layout)
        return self._planner.judge(drive, lambda: "it needs more steps")

    @cached_property
    def _planner(self) -> Planner:
        return Planner(self.moves, self.goals)
