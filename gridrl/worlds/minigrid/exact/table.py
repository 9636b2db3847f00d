"""One layout as a finite world."""

import itertools
import math
from collections import defaultdict
from typing import Any

import numpy as np

from gridrl.checks import fits_in_memory
from gridrl.drawing.painter import Painter, Picture
from gridrl.errors import GridrlError, TooLargeError
from gridrl.worlds.finite.model import Model
from gridrl.worlds.finite.world import FiniteWorld
from gridrl.worlds.minigrid.cells import BOX, CLOSED_DOOR, KEY, KEY_BOX, KIND, LOCKED_DOOR, OPAQUE, WALL
from gridrl.worlds.minigrid.exact.puzzle import ACTIONS, AT_ONCE, Puzzle, X, keys_of, nodes_of
from gridrl.worlds.minigrid.rules import CHOOSE, FETCH, GOES_ON, STAND_BY, SUCCESS, TIME_COST

_BYTES_PER_STATE = 500  # beside its node


class Tabulated(FiniteWorld):
    """States are numbered as they are found, from 0 at the start. An episode's last step stays in its state."""

    def __init__(self, puzzle: Puzzle, max_states: int) -> None:
        world, bound = puzzle.world, _most_states(puzzle)
        if bound > max_states:
            raise TooLargeError(
                f"this layout of {world.name} may have {bound:.1e} states, and max_states is {max_states:,}; "
                "shortest_plan and best_return need no table"
            )
        fits_in_memory(f"{bound:,} states", bound * (len(puzzle.start) + _BYTES_PER_STATE), "use a smaller layout")
        self._puzzle, self._keys = puzzle, [puzzle.start.tobytes()]
        numbers = defaultdict(itertools.count(1).__next__, {self._keys[0]: 0})
        successors, outcomes, done = [], [], 0
        while done < len(self._keys):
            parents = nodes_of(self._keys[done : done + AT_ONCE])
            children, successor = puzzle.children(parents), np.arange(done, done + len(parents)).repeat(ACTIONS)
            moves = np.flatnonzero(children.differ & (children.outcomes == GOES_ON))
            successor[moves] = [*map(numbers.__getitem__, keys_of(children.nodes[moves]))]
            self._keys += reversed([*itertools.islice(reversed(numbers), len(numbers) - len(self._keys))])
            successors.append(successor.astype(np.int32))
            outcomes.append(children.outcomes)
            done += len(parents)
        self._numbers = dict(numbers)
        after = np.concatenate(successors).reshape(-1, ACTIONS, 1)
        outcome = np.concatenate(outcomes).reshape(-1, ACTIONS, 1)
        reward, legal = (outcome == SUCCESS) - TIME_COST / world.max_steps, np.ones((done, ACTIONS), bool)
        model = Model(np.ones(outcome.shape), after, reward, outcome != GOES_ON, legal, np.eye(1, done)[0])
        super().__init__(model, max_episode_steps=world.max_steps, name=f"{world.name}, seed {puzzle.seed}")

    def state_of(self, place: Any, role: str = "state") -> int:
        """From a state's number, or from the `state` of an environment that is in this layout."""
        if not isinstance(place, np.void):
            return super().state_of(place, role)
        if (key := self._puzzle.node_of(place).tobytes()) not in self._numbers:
            raise GridrlError(f"that {role} can't be reached in {self.name}")
        return self._numbers[key]

    def painter(self) -> Painter:
        return _ByNumber(self._puzzle, self._keys)


class _ByNumber:
    def __init__(self, puzzle: Puzzle, keys: list[bytes]) -> None:
        self._painter = puzzle.world.painter()
        self._whole = lambda state: puzzle.state_of(nodes_of([keys[state]])[0])

    def picture(self, state: Any, last_action: Any) -> Picture:
        return self._painter.picture(self._whole(state), last_action)

    def text(self, state: Any, last_action: Any) -> str:
        return self._painter.text(self._whole(state), last_action)


def _most_states(puzzle: Puzzle) -> int:
    """The agent's poses, times each door's states, times the places of each object that can be moved."""
    grid, ending = puzzle.start[:X], puzzle.task.kind
    cells = grid[puzzle.region(grid != WALL, puzzle.places(puzzle.start))].tolist()

    def ways_to_be(cell: int) -> int:
        kind = cell & KIND
        if ending in (CHOOSE, FETCH, STAND_BY):  # where touching anything ends the episode, or does nothing
            return 1
        if KEY <= kind < OPAQUE:
            places = 1 if cell == puzzle.task.wanted[puzzle.mission] else len(cells)
            return {BOX: places + 1, KEY_BOX: 2 * places}.get(kind, places)
        return {CLOSED_DOOR: 2, LOCKED_DOOR: 3}.get(kind, 1)

    return 4 * len(cells) * math.prod(map(ways_to_be, cells))
