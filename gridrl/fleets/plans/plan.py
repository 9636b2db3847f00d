"""Planning for a fleet: a first plan at once, and better ones for as long as time is allowed."""

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gridrl.checks import Progress, checked_progress, real_number
from gridrl.compile.jit import timing
from gridrl.compile.rng import resolve_seed
from gridrl.compile.threads import ThreadPool, thread_count
from gridrl.errors import GridrlError, Interrupted, MapError
from gridrl.fleets import checker, flow
from gridrl.fleets.floor import Costs, Floor, Ints
from gridrl.fleets.paths import Paths
from gridrl.fleets.plans.lacam import find_paths
from gridrl.fleets.plans.neighbourhoods import Neighbourhoods
from gridrl.fleets.tables import Tables
from gridrl.maps.arguments import Place, as_cells
from gridrl.maps.layout import Layout
from gridrl.maps.reach import cut_off

_MOST_ROBOT_STEPS, _MOST_STEPS, _ENOUGH_STEPS = 2**27, 2**21, 2**13  # of the search for a first plan
_ROUNDING = 1 + 1e-5  # in a float32 table
# Guidance helps a plan that costs this many times its bound. It gets this share of the time, and this many rounds.
_CONGESTED, _GUIDANCE_SHARE, _GUIDANCE_ROUNDS = 1.5, 0.3, 10
_GUIDANCE = flow.Strictness(oncoming=2, crowded=4, waiting=2)


class FleetPlan(Paths):
    """The outcome of `plan_fleet`. The checker has passed it.

    Attributes:
        cells: a `(steps + 1, robots, 2)` array of every robot's row and column.
        cost: the sum of costs: for each robot, the step of its last arrival at its goal. On a layout with costs, a move
            counts as the cost of the cell that it enters, and a wait as 1.
        bound: what the robots would cost if they could drive through each other. No plan costs less.
        optimal: whether the cost meets the bound. A plan that costs more may still be the best there is.
        makespan: the step at which the last robot arrives.
        first_cost: the cost of the first plan, before any time went on improving it.
        seconds: the time spent, apart from compiling.

    Examples:
        >>> gridrl.plan_fleet(gridrl.parse_map("...\\n..."), [(0, 0), (1, 2)], [(0, 2), (1, 0)]).cells[1].tolist()
        [[0, 1], [1, 1]]
    """

    def __init__(self, floor: Floor, paths: Ints, least: NDArray[Any], seed: int) -> None:
        self.layout, self.cells, self.seed, self.seconds = floor.layout, floor.cells_of(paths), seed, 0.0
        costs, self._arrivals = checker.costs_and_arrivals(self.layout, self.cells)
        self.optimal = bool((costs <= least * (1 if self.layout.costs is None else _ROUNDING)).all())
        self.cost = self.first_cost = costs.sum().item()
        self.bound = self.cost if self.optimal else least.astype(costs.dtype).sum().item()
        self.makespan = int(self._arrivals.max())
        self.cells = self.cells[: self.makespan + 1]

    def _waiting(self) -> NDArray[np.bool_]:
        return checker.stays(self.cells) & (np.arange(self.makespan)[:, None] < self._arrivals)

    def _title(self) -> str:
        return f"{self.robots:,} robots, planned: cost {self.cost:,.10g}, lower bound {self.bound:,.10g}"

    def __repr__(self) -> str:
        return f"<FleetPlan: {self._title()}, {self.makespan:,} steps, seed {self.seed}>"


def plan_fleet(
    layout: Layout,
    starts: Sequence[Place],
    goals: Sequence[Place],
    *,
    seconds: float = 0,
    seed: int | None = 0,
    threads: int | None = None,
    progress: Progress | None = None,
) -> FleetPlan:
    """Plan paths that take each robot from its start to its goal with no collision.

    The first plan comes from LaCAM, and depends only on the seed. How far it is then improved depends on the machine's
    speed too. Ctrl-C during that raises `Interrupted`, whose `result` is the best plan so far.

    Args:
        layout: the floor. Its walls, one-way cells, partitions, blocked cells and costs all hold.
        starts: for each robot, a cell or the name of a place. No two may be the same.
        goals: the same, for where each must end. A robot stays on its goal, but may step aside and return.
        seconds: the time to spend on improving the first plan. It stops sooner if the cost meets the bound.
        seed: breaks ties. None draws a fresh one.
        threads: by default one for each core. They make the goals' tables, and the searches use one.
        progress: called with the share of `seconds` that has gone, and 0.

    Examples:
        >>> plan = gridrl.plan_fleet(gridrl.parse_map("...\\n#.#"), [(0, 0), (0, 2)], [(0, 2), (0, 0)])
        >>> plan.cost, plan.bound, plan.optimal
        (7, 4, False)
    """
    floor, seconds, seed = Floor(layout), real_number("seconds", seconds, 0), resolve_seed(seed)
    starts, goals, report = as_cells(starts), as_cells(goals), checked_progress(progress)
    if len(starts) != len(goals) or not starts:
        raise GridrlError(
            f"give each robot one start and one goal, not {len(starts):,} starts and {len(goals):,} goals"
        )
    floor.check_room(len(starts), floor.size)
    planner = _Planner(floor, floor.numbers("start", starts), floor.numbers("goal", goals), seed)
    with ThreadPool(thread_count(threads)) as pool:
        with timing(planner):
            planner.find_first(pool, lambda: report(0.0, 0))
        try:
            with timing(planner):
                planner.improve(seconds, report)
        except KeyboardInterrupt:
            raise Interrupted(planner.checked()) from None
    return planner.checked()


class _OutOfTime(Exception):
    pass


class _Planner:
    def __init__(self, floor: Floor, starts: Ints, goals: Ints, seed: int) -> None:
        floor.check_apart("start", starts)
        floor.check_apart("goal", goals)
        self.floor, self.starts, self.goals, self.seed, self.seconds = floor, starts, goals, seed, 0.0
        self.random = np.random.default_rng(seed)
        self.refiner: Neighbourhoods | None = None

    def find_first(self, pool: ThreadPool, tick: Callable[[], object]) -> None:
        floor, starts, goals = self.floor, self.starts, self.goals
        self.tables = self._moves = self._tables(floor.costs, pool, tick)
        self.least = self.tables.values[self.tables.row_of[goals], starts]
        for robot in np.flatnonzero(self.least == np.inf)[:1]:
            start, goal = map(tuple, floor.cells[[starts[robot], goals[robot]]].tolist())
            raise MapError(f"robot {robot}: {cut_off(floor.layout, [goal], start)}")
        self._check_corridors()
        if not self.tables.count_moves:
            self._moves = self._tables(np.where(floor.costs < np.inf, np.float32(1), floor.costs), pool, tick)
        guide = None if self.tables.count_moves else self.tables
        steps = max(_ENOUGH_STEPS, min(_MOST_STEPS, _MOST_ROBOT_STEPS // len(starts)))
        if (paths := find_paths(self._moves, guide, starts, goals, steps, self.random, tick)) is None:
            raise MapError(
                f"no plan was found in {steps:,} steps of search, and there may be none: "
                "the floor has too few places to pass for so many robots"
            )
        self.paths = paths
        self.plan = self._measured(self.paths)
        self.first_cost = self.plan.cost

    def _tables(self, costs: Costs, pool: ThreadPool, tick: Callable[[], object]) -> Tables:
        tables = Tables(self.floor, costs, pool, len(self.goals))
        tables.provide(self.goals, tick)
        return tables

    def _check_corridors(self) -> None:
        """The search would prove this too, but in a long corridor only after a very long time."""
        for cells, is_ring in self.floor.corridors(self.starts):
            before, after = (_robots_along(cells, ends) for ends in (self.starts, self.goals))
            after = np.roll(after, -np.argmax(after == before[0]) * is_ring)
            for place in np.flatnonzero(before != after)[:1]:
                raise MapError(
                    f"there is no plan: robots {before[place]} and {after[place]} would have to pass each other, "
                    "in a corridor that is one cell wide and has no junction"
                )

    def improve(self, seconds: float, progress: Progress) -> None:
        if not seconds or self.plan.optimal:
            return
        Neighbourhoods(self.tables, self.paths, self.plan._arrivals, self.random).advance(0)  # compiles
        if is_congested := self.plan.cost > _CONGESTED * self.plan.bound:
            flow.compile_kernels()
        began, share = time.perf_counter(), 1.0

        def tick() -> None:
            if (gone := (time.perf_counter() - began) / seconds) >= share:
                raise _OutOfTime
            progress(gone, 0)

        with suppress(_OutOfTime):
            for paths, plan in self._guided(tick) if is_congested else ():
                share = _GUIDANCE_SHARE  # but the first round, which gains the most, may take longer
                if plan.cost < self.plan.cost:
                    self.paths, self.plan = paths, plan
        self.refiner, share = Neighbourhoods(self.tables, self.paths, self.plan._arrivals, self.random), 1.0
        with suppress(_OutOfTime):
            while not self.refiner.meets_bound:
                tick()
                self.refiner.advance()

    def _guided(self, tick: Callable[[], object]) -> Iterator[tuple[Ints, FleetPlan]]:
        """Plan again with lanes, and then with costs that answer the traffic of the plan before."""
        floor, goals, factors = self.floor, self.goals, flow.lanes(self.floor, _GUIDANCE)
        for _ in range(_GUIDANCE_ROUNDS):
            guide = self._tables(floor.costs * factors, self.tables.pool, tick)
            paths = find_paths(self._moves, guide, self.starts, goals, 8 * len(self.paths), self.random, tick)
            del guide
            if paths is None:
                return
            yield paths, (plan := self._measured(paths))
            busy = paths[: 2 + int(plan._arrivals.mean())]
            factors += np.float32(0.3) * (flow.answer_to(floor, flow.flow_of(floor, busy), _GUIDANCE) - factors)

    def _measured(self, paths: Ints) -> FleetPlan:
        return FleetPlan(self.floor, paths, self.least, self.seed)

    def checked(self) -> FleetPlan:
        plan = self.plan if self.refiner is None else self._measured(self.refiner.paths)
        ends = self.floor.cells[[self.starts, self.goals]]
        if (fault := checker.first_fault(plan.layout, plan.cells)) or (plan.cells[[0, -1]] != ends).any():
            raise RuntimeError(f"a bug in gridrl: its plan fails the checker, since {fault or 'its ends are wrong'}")
        plan.first_cost, plan.seconds = self.first_cost, self.seconds
        return plan


def _robots_along(cells: Ints, positions: Ints) -> NDArray[np.intp]:
    _, along, robots = np.intersect1d(cells, positions, assume_unique=True, return_indices=True)
    return robots[along.argsort()]
