"""Learning or planning the way to many goals on one layout, a few at a time, on threads."""

import functools
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from gridrl.checks import Progress, checked_progress, whole_number
from gridrl.compile.jit import timing
from gridrl.compile.rng import resolve_seed
from gridrl.compile.threads import ThreadPool, thread_count
from gridrl.errors import MapError
from gridrl.maps.layout import Cell, Layout
from gridrl.maps.moves import Moves, moves_on
from gridrl.maps.reach import distances_to
from gridrl.planning.routes import Planner, Route
from gridrl.routing.learner import Floor, Learned, SampledModel

Answer = TypeVar("Answer")
Guide = Learned | Planner  # the costs to some goals, and the routes that follow from them

_STATES_PER_BATCH = 2**21  # about a tenth of a second's work for each thread


class Target(NamedTuple):
    """Where routes end: at the nearest of `goals`, and with a turn cost perhaps only in one `heading`."""

    goals: Sequence[Cell]
    heading: int | None = None


class Router:
    """It learns by prioritised sweeping, or with `plan` asks Dijkstra's algorithm.

    Attributes:
        steps, updates, seconds: the moves sampled, the values backed up, and the time taken so far.
        proven: whether every value found so far is known to be right.
    """

    def __init__(
        self,
        moves: Moves,
        *,
        plan: bool = False,
        steps: int | None = None,
        seed: int | None = None,
        threads: int | None = None,
        progress: Progress | None = None,
    ) -> None:
        self.moves, self.plan, self.seed, self.threads = moves, plan, resolve_seed(seed), thread_count(threads)
        self.progress = checked_progress(progress)
        self._most_steps = moves.successor.size if steps is None else whole_number("steps", steps)
        self.steps, self.updates, self.seconds, self.proven = 0, 0, 0.0, True

    @functools.cached_property
    def model(self) -> SampledModel:
        _compile()
        with timing(self):
            floor = Floor(self.moves)
            self.steps = min(self._most_steps, floor.successor.size)
            return SampledModel(floor, floor.sample(self.steps, self.seed))

    def towards(self, goals: Sequence[Cell]) -> Guide:
        """The way to the nearest of `goals`."""
        [[guide]] = self.each([Target(goals)], lambda position, guide: guide)
        return guide

    def between(self, states: Sequence[int], goals: Sequence[Target]) -> NDArray[np.float64]:
        """The cost from `states[i]` to `goals[j]`."""
        origins = np.array(states)
        batches = self.each(goals, lambda position, guide: guide.distances_at(origins))
        return np.transpose([column for batch in batches for column in batch])

    def pairs(self, requests: Sequence[tuple[Cell, Cell]]) -> Iterator[list[Route | MapError]]:
        """The route for each (start, goal), or why there is none: in order, and each few as soon as they are found."""
        layout = self.moves.layout
        found: dict[int, Route | MapError] = {}
        wanting: dict[Cell, list[int]] = {}
        for row, (start, goal) in enumerate(requests):
            try:
                layout.free_cell("start", start)
                wanting.setdefault(layout.free_cell("goal", goal), []).append(row)
            except MapError as error:
                found[row] = error
        rows = list(wanting.values())

        def drive(position: int, guide: Guide) -> None:
            for row in rows[position]:
                try:
                    found[row] = guide.route(requests[row][0])
                except MapError as error:
                    found[row] = error.with_traceback(None)  # which would keep the values in memory

        batches, done = self.each([Target([goal]) for goal in wanting], drive), 0
        while done < len(requests):
            next(batches, None)
            first = done
            while done in found:
                done += 1
            yield [found.pop(row) for row in range(first, done)]

    def each(self, targets: Sequence[Target], use: Callable[[int, Any], Answer]) -> Iterator[list[Answer]]:
        """Find the way to each target, and keep only `use(its position, guide)`. Gives a batch at a time."""
        model, finished = None if self.plan else self.model, 0
        at_once = self.threads * max(1, _STATES_PER_BATCH // self.moves.states)
        answers: dict[int, Answer] = {}
        learning: dict[int, Learned] = {}
        updates: list[int] = []

        def work(positions: Iterator[int], halt: NDArray[np.int64]) -> None:
            for position in positions:
                if halt[0]:
                    return
                if model is None:
                    exact = distances_to(self.moves, self.moves.ends_at(*targets[position]))
                    answers[position] = use(position, Planner(self.moves, targets[position].goals, exact))
                    continue
                learned = learning[position] = Learned(model, *targets[position])
                learned.learn(halt.item)
                if not learned.proven:
                    self.proven = False
                answers[position] = use(position, learned)
                updates.append(learning.pop(position).updates)

        def report() -> None:
            under_way = sum(each.updates for key, each in learning.copy().items() if key not in answers)
            done = finished + len(answers) + (under_way / max(1, model.known_moves) if model else 0)
            self.progress(min(1.0, done / len(targets)), self.updates + sum(updates) + under_way)

        for first in range(0, len(targets), at_once):
            batch = range(first, min(first + at_once, len(targets)))
            with timing(self), ThreadPool(self.threads) as pool:
                pool.run([functools.partial(work, iter(batch), pool.halt)] * min(self.threads, len(batch)), report)
            report()
            finished, self.updates = batch.stop, self.updates + sum(updates)
            updates.clear()
            yield [answers.pop(position) for position in batch]


@functools.cache
def _compile() -> None:
    """Use each kernel once on the calling thread, where Ctrl-C can interrupt the compiler."""
    floor = Floor(moves_on(Layout([[0, 0]])))
    learned = Learned(SampledModel(floor, floor.successor), [(0, 0)])
    learned.learn()
    learned.route((0, 1))
