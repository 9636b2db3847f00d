"""Learning traffic rules from a fleet's own traffic, on tasks that it draws for itself.

Rules begin as lanes. The fleet drives by them for a while, each move's cost shifts towards what that traffic says it
should be, and so on. That is done at several strictnesses. Then all the candidates, with plain costs and plain lanes,
drive the same fresh tasks, and the best is kept. Every amount is counted in steps, so a seed gives the same rules.
"""

from typing import NamedTuple

import numpy as np

from gridrl.checks import Progress
from gridrl.compile.threads import ThreadPool
from gridrl.fleets import flow
from gridrl.fleets.floor import Costs, Ints
from gridrl.fleets.flow import Strictness
from gridrl.fleets.tables import Tables
from gridrl.fleets.work.play import Played, play
from gridrl.fleets.work.tasks import Work
from gridrl.fleets.work.traffic import KINDS, Traffic
from gridrl.fleets.workers import Meter, Tick, on_threads


class _Candidate(NamedTuple):
    kind: str
    strictness: Strictness


_STRICTNESSES: dict[str, list[tuple[float, float, float]]] = {
    "none": [(0, 0, 1)],
    "lanes": [(0.3, 0, 1), (2, 0, 2), (6, 0, 4)],
    "learned": [(0.25, 1, 1), (1, 2, 1), (4, 3, 2), (10, 5, 3), (20, 10, 4), (32, 15, 5)],
}
_CANDIDATES = [_Candidate(kind, Strictness(*each)) for kind, listed in _STRICTNESSES.items() for each in listed]
_FIRST_LANES, _STEP_SIZE = 2, np.float32(0.25)
_FEWEST_ROUNDS, _MOST_ROUNDS = 8, 30
_EFFORT = 2**25  # for one candidate: its robots' steps, and the cells of its tables
_VISITS_A_ROUND = 32  # to each cell, on average: fewer would be mostly noise


class Practice:
    def __init__(self, work: Work, robots: int, pool: ThreadPool) -> None:
        self.work, self.floor, self.robots, self.pool = work, work.floor, robots, pool
        size, self._all_goals = self.floor.size, np.sort(work.goals)  # so that their order plays no part
        # On a large floor, each round draws its tasks from a fresh sample of the goals, since each needs a table.
        self.goals = max(64, robots // 16, 2**20 // size)
        self.round_steps = max(120, sum(self.floor.layout.shape) // 2, min(_VISITS_A_ROUND * size, 2**19) // robots)
        effort = robots * self.round_steps + size * min(self.goals, len(work.cells))
        self.rounds = int(np.clip(_EFFORT // effort, _FEWEST_ROUNDS, _MOST_ROUNDS))
        self.is_large = self.rounds * effort > _EFFORT  # then every other candidate is left out
        self.trial_steps = max(2 * self.round_steps, min(12 * self.round_steps, 2**22 // robots))

    def best(self, kind: str, seed: np.random.SeedSequence, progress: Progress, low: float, high: float) -> Traffic:
        """The best rules of this kind, or for "learned" of any. `low` and `high` are its share of the progress."""
        candidates = [each for each in _CANDIDATES[:: 1 + self.is_large] if kind in (each.kind, "learned")]
        if len(candidates) == 1:
            return Traffic.on(self.floor, flow.lanes(self.floor, candidates[0].strictness), kind, self.robots, {})
        learning, trial = seed.spawn(2)
        steps = sum(self.trial_steps + self.rounds * self.round_steps * (each.kind == "learned") for each in candidates)
        meter = Meter(self.pool, progress, steps, low, high)

        def scored(candidate: _Candidate) -> tuple[float, Costs]:
            factors = flow.lanes(self.floor, candidate.strictness)
            if candidate.kind == "learned":
                factors = self._learn(candidate.strictness, np.random.default_rng(learning), meter)
            random = np.random.default_rng(trial)
            played = self._drive(factors, self.work.drawn_starts(self.robots, random), self.trial_steps, random, meter)
            return played.reached / self.trial_steps, factors

        rates, rules = zip(*on_threads(self.pool, scored, candidates[::-1], meter)[::-1], strict=True)  # slowest first
        best = int(np.argmax(rates))  # of equals, the simplest
        by_kind = {
            name: [rate for rate, each in zip(rates, candidates, strict=True) if each.kind == name] for name in KINDS
        }
        practice = {name: max(found) for name, found in by_kind.items() if found}
        return Traffic.on(self.floor, rules[best], candidates[best].kind, self.robots, practice)

    def _learn(self, strictness: Strictness, random: np.random.Generator, tick: Tick) -> Costs:
        factors = flow.lanes(self.floor, strictness._replace(oncoming=min(_FIRST_LANES, strictness.oncoming)))
        cells = self.work.drawn_starts(self.robots, random)
        for _ in range(self.rounds):
            paths = self._drive(factors, cells, self.round_steps, random, tick).paths
            factors += _STEP_SIZE * (flow.answer_to(self.floor, flow.flow_of(self.floor, paths), strictness) - factors)
            cells = paths[-1]
        return factors

    def _drive(self, factors: Costs, starts: Ints, steps: int, random: np.random.Generator, tick: Tick) -> Played:
        work = self.work
        goals = self._all_goals if len(work.cells) <= self.goals else random.choice(self._all_goals, self.goals)
        cells = np.union1d(goals, work.stations)
        tables = Tables(self.floor, self.floor.costs * factors, self.pool, len(cells))
        tables.provide(cells, lambda: tick(0))
        return play(tables, starts, work.drawn(self.robots, steps, random, goals), steps, random, tick)
