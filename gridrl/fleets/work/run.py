"""Running a fleet on endless work, and what it achieved."""

import functools
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gridrl.checks import Progress, checked_progress, fits_in_memory, whole_number
from gridrl.compile.jit import timing
from gridrl.compile.rng import resolve_seed
from gridrl.compile.threads import ThreadPool, thread_count
from gridrl.errors import GridrlError
from gridrl.fleets import checker, flow
from gridrl.fleets.paths import Paths
from gridrl.fleets.tables import Tables
from gridrl.fleets.work.play import play
from gridrl.fleets.work.practice import Practice
from gridrl.fleets.work.problem import FleetProblem
from gridrl.fleets.work.tasks import Work
from gridrl.fleets.work.traffic import KINDS, Traffic
from gridrl.fleets.workers import Meter, Tick, on_threads
from gridrl.maps.arguments import Place
from gridrl.maps.layout import Layout
from gridrl.training.estimate import Estimate

_STRETCHES = 10  # of a lone run, for its interval
_BYTES_PER_ROBOT_STEP = 48  # at the peak: the tasks, the paths, and the checker's copies
_MOST_RUNS = 10**6


class _Score(NamedTuple):
    cells: checker.Cells | None  # only the first run keeps them
    reached: NDArray[np.int64]
    waiting: float
    longest_wait: int


class FleetRun(Paths):
    """The outcome of `run_fleet`. The checker has passed every run, and the figures are its own.

    Attributes:
        cells: a `(steps + 1, robots, 2)` array of every robot's row and column in the first run.
        throughput: goals a step in the first run.
        estimate: the mean goals a step, with a 95% interval over the runs, or over ten stretches of a lone run.
        reached: a `(runs, steps)` array of the goals reached in each step.
        waiting: the share of their steps that robots stood still, over all runs.
        longest_wait: the most steps that any goal waited for its robot, in any run, whether or not it was reached.
        traffic: the rules that were driven by.
        source: where the goals came from, in words.
        seconds: the time spent practising and playing, apart from compiling.

    Examples:
        >>> gridrl.run_fleet(gridrl.parse_map("G...G"), 1, steps=40, traffic="none", runs=3, seed=0).reached.shape
        (3, 40)
    """

    _filmed = 201

    def __init__(self, work: Work, traffic: Traffic, scores: Sequence[_Score], seed: int) -> None:
        assert scores[0].cells is not None
        self.layout, self.cells, self.source = work.floor.layout, scores[0].cells, work.source
        self.traffic, self.seed, self.seconds = traffic, seed, 0.0
        self.reached = np.array([score.reached for score in scores])
        self.runs, self.steps = self.reached.shape
        self.throughput = float(self.reached[0].mean())
        self.waiting = float(np.mean([score.waiting for score in scores]))
        self.longest_wait = max(score.longest_wait for score in scores)

    @property
    def estimate(self) -> Estimate:
        parts = self.reached if self.runs > 1 else np.array_split(self.reached[0], min(self.steps, _STRETCHES))
        return Estimate(float(self.reached.mean()), Estimate.of(np.array([part.mean() for part in parts])).margin)

    def _title(self) -> str:
        return f"{self.robots:,} robots, {self.steps:,} steps: {self.throughput:.3g} goals a step"

    def __repr__(self) -> str:
        return f"<FleetRun: {self._title()}, traffic {self.traffic.kind}, seed {self.seed}>"


def run_fleet(
    layout: Layout | FleetProblem,
    robots: int | None = None,
    *,
    steps: int = 1000,
    goals: Sequence[Place] | None = None,
    picks: Sequence[Place] | None = None,
    stations: Sequence[Place] = (),
    traffic: str | Traffic = "learned",
    runs: int = 1,
    seed: int | None = None,
    threads: int | None = None,
    progress: Progress | None = None,
) -> FleetRun:
    """Run a fleet in which each robot is given a new goal as soon as it reaches one.

    A seed gives the same rules and the same runs on any number of threads.

    Args:
        layout: the floor, or a problem from `load_fleet_problem`, which has its own starts and tasks.
        robots: how many. They start on cells drawn at random. For a problem, by default its own team.
        steps: the length of a run.
        goals: cells or names to draw the goals from. By default the layout's places and marked cells, or if it has
            fewer than two, every cell of its largest stretch of floor. A lone start and a lone goal don't count.
        picks: in the place of `goals`, a list that is handed out in order, and then over again.
        stations: if given, a robot goes to one of these, at random, after each goal or pick. That is a goal too.
        traffic: "learned" practises on tasks of its own, and keeps lanes or plain costs if they do better there.
            "lanes" makes rows and columns alternate in direction, and "none" takes the cheapest ways. Or a `Traffic`.
        runs: how many, each with its own starts, goals and ties, and all with the same rules.
        seed: by default a fresh one, which the result keeps.
        threads: by default one for each core.
        progress: called with the share of the work that is done, and 0.

    Examples:
        >>> gridrl.run_fleet(gridrl.parse_map("G...G"), 1, steps=400, traffic="none", seed=0).throughput
        0.25
    """
    work = Work(layout, goals, picks, stations)
    if robots is None and not len(work.starts):
        raise GridrlError("say how many robots there are")
    runner = Runner(work, steps, traffic, runs, seed, threads, progress)
    return runner.run(runner.checked(len(work.starts) if robots is None else robots), 0.0, 1.0)


class Runner:
    """Everything about some runs but the size of the fleet. With `plain`, robots step by PIBT as first published."""

    def __init__(
        self,
        work: Work,
        steps: Any,
        traffic: Any,
        runs: Any,
        seed: Any,
        threads: Any,
        progress: Any,
        plain: bool = False,
    ) -> None:
        if not isinstance(traffic, Traffic) and not (isinstance(traffic, str) and traffic in KINDS):
            raise GridrlError(f"traffic must be 'learned', 'lanes', 'none' or a gridrl.Traffic, not {traffic!r}")
        self.work, self.traffic, self.progress, self.plain = work, traffic, checked_progress(progress), plain
        self.steps, self.runs = whole_number("steps", steps), whole_number("runs", runs, 1, _MOST_RUNS)
        self.seed, self.threads, self.seconds = resolve_seed(seed), thread_count(threads), 0.0

    def checked(self, robots: Any) -> int:
        self.work.check(robots := whole_number("robots", robots))
        size = self.steps * (robots * _BYTES_PER_ROBOT_STEP * min(self.runs, self.threads) + 16 * self.runs)
        fits_in_memory(f"{self.steps:,} steps of {robots:,} robots", size, "play fewer steps")
        return robots

    def run(self, robots: int, low: float, high: float) -> FleetRun:
        """`low` and `high` are its share of the progress."""
        work, traffic, self.seconds = self.work, self.traffic, 0.0
        practice, scored = np.random.SeedSequence(self.seed).spawn(2)
        middle = low + (high - low) * (0.8 if traffic in ("learned", "lanes") else 0)
        _compile_kernels()
        if traffic != "none":
            flow.compile_kernels()
        with timing(self), ThreadPool(self.threads) as pool:
            if not isinstance(traffic, Traffic):
                traffic = Practice(work, robots, pool).best(traffic, practice, self.progress, low, middle)
            goals, meter = len(work.cells), Meter(pool, self.progress, self.runs * self.steps, middle, high)
            # A run seldom reaches more goals than one for each robot and crossing of the floor.
            likely = robots * self.runs * (2 + 4 * self.steps // sum(work.floor.layout.shape))
            tables = Tables(work.floor, traffic.costs_on(work.floor), pool, min(robots, goals), min(likely, goals))
            score = functools.partial(_score, work, tables, robots, self.steps, self.plain, meter)
            if tables.room >= goals:  # then no run changes them, so runs can share them
                tables.provide(work.cells, meter)
                scores = on_threads(pool, score, scored.spawn(self.runs), meter)
            else:
                scores = [*map(score, scored.spawn(self.runs))]
        result = FleetRun(work, traffic, scores, self.seed)
        result.seconds = self.seconds
        return result


def _score(
    work: Work, tables: Tables, robots: int, steps: int, plain: bool, tick: Tick, seed: np.random.SeedSequence
) -> _Score:
    floor, random = work.floor, np.random.default_rng(seed)
    starts, deal = work.scored(robots, steps, random)
    paths, claimed = play(tables, starts, deal, steps, random, tick, plain)
    cells = floor.cells_of(paths)
    reached, longest = checker.goals_reached(cells, floor.cells_of(deal.tasks), deal.in_turn, deal.repeats)
    if (fault := checker.first_fault(floor.layout, cells)) or reached.sum() != claimed:
        raise RuntimeError(f"a bug in gridrl: its run fails the checker, since {fault or 'it miscounts its goals'}")
    waiting = np.count_nonzero(checker.stays(cells)) / (steps * robots)
    return _Score(None if seed.spawn_key[-1] else cells, reached, waiting, longest)


@functools.cache
def _compile_kernels() -> None:
    """Use each once on the calling thread, where Ctrl-C can interrupt the compiler."""
    work = Work(Layout([[0, 0]]))
    with ThreadPool(1) as pool:
        tables = Tables(work.floor, work.floor.costs, pool, 2)
        _score(work, tables, 1, 1, False, bool, np.random.SeedSequence(0, spawn_key=[0]))
