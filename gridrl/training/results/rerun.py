"""Looking back at training by doing it again, so that training itself pays nothing for being watched.

A run depends only on its setup, however the work is cut. A rerun stops wherever it is asked to, and is believed only
if it ends exactly where the first training did.
"""

import dataclasses
import math
import zlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gridrl.checks import available_memory, fits_in_memory
from gridrl.engine.learners import Learners
from gridrl.engine.memory import PUBLIC
from gridrl.engine.records import NEVER, TOTALS
from gridrl.engine.task import Counts
from gridrl.errors import ReplayError
from gridrl.training.loop import backend_for, with_planning
from gridrl.training.own_code import watching
from gridrl.training.results.resuming import carried_over
from gridrl.training.setup.setup import Setup

Tables = NDArray[np.float32]
Measure = Callable[[Setup, Learners, Counts], NDArray[Any]]  # of some of a setup's runs, as they stand

_MOST_BYTES_AT_ONCE, _ENTRIES_MEASURED_AT_ONCE = 2**30, 2**22


def fingerprints_of(learners: Learners) -> NDArray[np.uint32]:
    """By run. The totals count too, since different paths can lead to one table."""
    totals = np.stack([learners.runs[name] for name in TOTALS], axis=1, dtype=float)
    pairs = zip(learners.values, totals, strict=True)
    return np.array([zlib.crc32(table.data, zlib.crc32(total.data)) for table, total in pairs], np.uint32)


@dataclass(frozen=True, eq=False)
class Rerun:
    """The runs of `setup`, which made `steps` and ended with `fingerprints`."""

    setup: Setup
    steps: Counts
    fingerprints: NDArray[np.uint32]

    def part(self, runs: slice) -> "Rerun":
        whole = self.setup
        earlier = [(worlds, steps[runs], agents, agent_of[runs]) for worlds, steps, agents, agent_of in whole.earlier]
        setup = dataclasses.replace(whole, agent_of=whole.agent_of[runs], run_ids=whole.run_ids[runs], earlier=earlier)
        return Rerun(setup, self.steps[runs], self.fingerprints[runs])

    def measure(self, measure: Measure, out: NDArray[Any], x: Counts, by: str) -> None:
        """Fill `out[run, i]` from the run after `x[i]` steps or episodes, or at its end if that came sooner."""
        at_once = max(1, _ENTRIES_MEASURED_AT_ONCE // math.prod(self.setup.table_shape))
        for block in self._blocks(count_visits=False):
            for setup, learners, due, point in self.part(block)._stops(x, by, count_visits=False):
                for runs in np.split(due, range(at_once, len(due), at_once)):
                    out[block][runs, point[runs]] = measure(setup, learners, runs)

    def visits(self) -> Counts:
        shape = len(self.steps), *self.setup.table_shape
        fits_in_memory("the visits", 8 * math.prod(shape), "use fewer runs")
        visits = np.empty(shape, np.int64)
        for block, learners in self._ends(count_visits=True):
            visits[block] = visits_in(learners)
        return visits

    def memory(self) -> dict[str, NDArray[Any]]:
        parts = [memory_of(learners, np.arange(len(learners))) for _, learners in self._ends(count_visits=False)]
        return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}

    def _ends(self, count_visits: bool) -> Iterator[tuple[slice, Learners]]:
        for block in self._blocks(count_visits):
            for _, learners, _, _ in self.part(block)._stops(np.array([NEVER]), "steps", count_visits):
                yield block, learners

    def _blocks(self, count_visits: bool) -> list[slice]:
        setup = dataclasses.replace(self.setup, count_visits=count_visits)
        if setup.worlds[0].is_external:
            raise ReplayError(f"{setup.worlds[0].name} is a Gymnasium environment, so its training can't be rerun")
        parts = (setup.batch.rule, "rule"), (setup.batch.explorer, "explore")
        missing = [f"{keyword}={part.name}" for part, keyword in parts if part.function is None]
        missing += ["world=your_simulator"] * (not setup.worlds[0].has_code)
        if missing:
            raise ReplayError(f"a saved file holds no code to rerun, so give it again: resume({', '.join(missing)})")
        if not all(worlds[0].has_code for worlds, *_ in setup.earlier):
            raise ReplayError("training began in another simulator, whose code a saved file doesn't hold")
        room = min(_MOST_BYTES_AT_ONCE, available_memory() // 4)
        size = max(1, room // setup.batch.bytes_per_run(setup.num_envs, 2))
        return [slice(first, first + size) for first in range(0, len(self.steps), size)]

    def _stops(self, x: Counts, by: str, count_visits: bool) -> Iterator[tuple[Setup, Learners, Counts, Counts]]:
        """At each stop: the runs that have reached a point of `x`, and by run, which point that is."""
        stages = [*self.setup.earlier, (self.setup.worlds, self.steps, self.setup.agents, self.setup.agent_of)]
        setup = dataclasses.replace(self.setup, curve_points=2, by_episode=False, count_visits=count_visits)
        # Runs may have changed world at different points, so each keeps its own place among them.
        stops, point = np.append(x, NEVER), np.zeros(len(self.steps), np.int64)
        endless, learners = np.full(len(point), NEVER), None
        for number, (worlds, ends, agents, agent_of) in enumerate(stages, 1):
            setup = dataclasses.replace(setup, worlds=worlds, agents=agents, agent_of=agent_of)
            learners = setup.new_learners() if learners is None else carried_over(learners, setup, moved=True)
            with with_planning(backend_for("cpu", None)(learners), setup, learners) as backend:
                while True:
                    steps = np.minimum(stops[point], ends) if by == "steps" else ends
                    with watching(setup, learners, None):
                        backend.advance(steps, endless if by == "steps" else stops[point], lambda: None)
                    arrived = (learners.runs[by] >= stops[point]) | (number == len(stages))
                    if not len(due := np.flatnonzero(arrived & (point < len(x)))):
                        break
                    yield setup, learners, due, point
                    point[due] += 1
        assert learners is not None
        if (fingerprints_of(learners) != self.fingerprints).any():
            raise ReplayError(
                "training was rerun to look back at it, and did not end as it first did: your rule, explorer or "
                "simulator has changed, its tables were edited, or another version of gridrl or a GPU trained it"
            )


def memory_of(learners: Learners, runs: Counts) -> dict[str, NDArray[Any]]:
    """Copies of some runs' public arrays. One that each environment has gains an axis for those."""
    arrays = {}
    for name, array in learners.memory.public().items():
        by_run = learners.memory.declared[PUBLIC + name].per == "run"
        arrays[name] = (array if by_run else array.reshape(len(learners), -1, *array.shape[1:]))[runs]
    return arrays


def visits_in(learners: Learners) -> Counts:
    return learners.visits.reshape(learners.values.shape).sum(axis=2, dtype=np.int64)
