"""Learn once, then ask for the route from any cell to any of many goals."""

from collections.abc import Mapping, Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from gridrl.checks import Progress, fits_in_memory
from gridrl.errors import GridrlError, Interrupted
from gridrl.files import FilePath
from gridrl.maps.arguments import Place, as_cells, as_layout
from gridrl.maps.layout import Cell, Layout
from gridrl.maps.moves import moves_on
from gridrl.planning.routes import Route, cost_map
from gridrl.routing.learner import Floor, Learned, SampledModel
from gridrl.routing.router import Router, Target
from gridrl.storage import archive

_BYTES_PER_STATE_AND_GOAL = 8
_SAVED = ("layout", "goals", "moves", "turn_cost", "seed", "steps", "updates", "seconds")


def learn_goals(
    layout: Layout,
    goals: Sequence[Place],
    *,
    moves: int = 4,
    turn_cost: float = 0.0,
    steps: int | None = None,
    seed: int | None = None,
    threads: int | None = None,
    progress: Progress | None = None,
) -> "GoalResult":
    """Learn the best routes to all of `goals`, by prioritised sweeping over one sample of each move.

    The result is the same on any number of threads, and takes 8 bytes for each free cell and goal.

    Args:
        layout: the floor. If it has costs, the best route is the cheapest.
        goals: cells, or names of the layout's places.
        moves: 4, or 8 for diagonals too.
        turn_cost: what each change of heading costs, as a length in cells. It takes `moves + 1` times the memory.
        steps: the most moves to sample; by default all of them.
        seed: chooses which moves are sampled, if `steps` doesn't cover them all.
        threads: by default one for each core.
        progress: called with the share of the work that is done, and the updates so far.

    Examples:
        >>> result = gridrl.learn_goals(gridrl.Warehouse().layout, [(0, 5), (5, 0)])
        >>> result.distances.tolist(), result.route((3, 9), (0, 5)).length
        ([[0.0, 14.0], [14.0, 0.0]], 7)
    """
    true_moves = moves_on(as_layout(layout), moves).with_turn_cost(turn_cost)
    router = Router(true_moves, steps=steps, seed=seed, threads=threads, progress=progress)
    result = GoalResult(router.model, goals, router.seed)
    distinct = sorted(set(result.goals))
    try:
        for _ in router.each([Target([goal]) for goal in distinct], lambda position, learned: result._keep(learned)):
            pass
    except KeyboardInterrupt:
        raise Interrupted(result) from None
    finally:
        result.steps, result.seconds = router.steps, router.seconds
        result.updates = sum(learned.updates for learned in result._learned.values())
    return result


class GoalResult:
    """The outcome of `learn_goals`.

    Distances are in cells. On a layout with costs, or with a turn cost, they are the costs of the cheapest routes.

    Attributes:
        goals: their cells, in the order given, repeats included.
        steps: moves sampled.
        updates: values backed up: for each goal, one for each sampled move from which it can be reached.
        seconds: the time spent learning and proving.

    Examples:
        >>> floor = gridrl.Layout([[0, 0, 0]], places={"dock": (0, 0), "door": (0, 2)}, scale=0.5)
        >>> gridrl.learn_goals(floor, ["dock", "door"]).metres.tolist()
        [[0.0, 1.0], [1.0, 0.0]]
    """

    def __init__(self, model: SampledModel, goals: Sequence[Place], seed: int) -> None:
        self._model, self._moves, self.seed = model, model.floor.moves, seed
        self.layout, self.moves, self.turn_cost = self._moves.layout, self._moves.actions, self._moves.turn_cost
        self.goals = [self.layout.free_cell("goal", goal) for goal in as_cells(goals)]
        if not self.goals:
            raise GridrlError("give at least one goal")
        self.steps, self.updates, self.seconds = 0, 0, 0.0
        count, states = len(set(self.goals)), len(model.seen)
        size = count * states * _BYTES_PER_STATE_AND_GOAL
        fits_in_memory(f"{count:,} goals on {states:,} free states", size, "learn fewer goals at a time")
        self._learned: dict[Cell, Learned] = {}

    @property
    def optimal(self) -> bool:
        """Whether the planner proves every value, from every cell to every goal, neither too high nor too low."""
        return all(goal in self._learned and self._learned[goal].proven for goal in self.goals)

    @property
    def distances(self) -> NDArray[np.float64]:
        """The learned distance from `goals[i]` to `goals[j]`; inf where there is no route."""
        return self.distances_from(self.goals)

    @property
    def metres(self) -> NDArray[np.float64] | None:
        """`distances` in metres, or None on a map with no scale."""
        return None if self.layout.scale is None else self.distances * self.layout.scale

    def distances_from(self, starts: Sequence[Place]) -> NDArray[np.float64]:
        """The learned distance from `starts[i]` to `goals[j]`."""
        states = [self._moves.start_at(self.layout.free_cell("start", start)) for start in as_cells(starts)]
        return np.transpose([self._towards(goal).distances_at(states) for goal in self.goals])

    def distance_map(self, goal: Place) -> NDArray[np.float64]:
        """The learned distance from every cell to `goal`, as a `(rows, columns)` array with NaN on walls."""
        return cost_map(self.layout, self._towards(goal).distances_at)

    def route(self, start: Place, goal: Place) -> Route:
        """Follow the learned values from `start` to one of the goals, and have the planner judge the route."""
        return self._towards(goal).route(self.layout.free_cell("start", start))

    def save(self, path: FilePath) -> None:
        """Write one .npz file that `gridrl.load` opens. A file already there is replaced only by a whole one."""
        values = np.array([self._towards(goal).distances for goal in sorted(set(self.goals))])
        own = {name: getattr(self, name) for name in _SAVED}
        archive.write(path, "goals", own | {"values": np.negative(values, out=values), "seen": self._model.seen})

    @classmethod
    def from_saved(cls, saved: Mapping[str, Any]) -> Self:
        moves = moves_on(as_layout(saved["layout"]), saved["moves"]).with_turn_cost(saved.get("turn_cost", 0))
        result = cls(SampledModel.from_saved(Floor(moves), saved["seen"]), saved["goals"], saved["seed"])
        result.steps, result.updates, result.seconds = saved["steps"], saved["updates"], saved["seconds"]
        for goal, values in zip(sorted(set(result.goals)), saved["values"], strict=True):
            learned = result._keep(Learned(result._model, [goal]))
            learned.distances[...] = 0.0 - values
            learned.prove()
        return result

    def __repr__(self) -> str:
        return f"<GoalResult: {len(self.goals):,} goals on {self.layout!r}, {self.updates:,} updates, seed {self.seed}>"

    def _keep(self, learned: Learned) -> Learned:
        self._learned[learned.goals[0]] = learned
        return learned

    def _towards(self, goal: Any) -> Learned:
        cell = self.layout.free_cell("goal", goal)
        if cell in self._learned:
            return self._learned[cell]
        if cell not in self.goals:
            raise GridrlError(f"{goal if isinstance(goal, str) else cell!r} is not one of the goals that were learned")
        return Learned(self._model, [cell])  # learning was interrupted before its turn
