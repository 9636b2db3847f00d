"""Training on the CPU: which kernel suits a job, and how its runs are shared among threads."""

from collections.abc import Callable
from functools import partial
from typing import Self

import numpy as np
from numpy.typing import NDArray

from gridrl import jit
from gridrl.agents.choosing import EpsilonGreedyChooser
from gridrl.engine.barrier import new_gate
from gridrl.engine.lane_kernel import learn_in_lanes
from gridrl.engine.learn_kernels import learn_apart, learn_together, start_walkers
from gridrl.engine.learners import Learners
from gridrl.engine.learning import Job
from gridrl.engine.pacing import Steady
from gridrl.engine.sampling import CertainModels
from gridrl.engine.tasks import FiniteTask
from gridrl.engine.threads import Crew, usable_cores
from gridrl.lanes import WIDTH

Numbers = NDArray[np.int32]
Report = Callable[[], object]

# Runs advance in strides, so that an interrupted batch is about evenly trained.
_UPDATES_PER_STRIDE = 2**26
_SHORTEST_STRIDE = 2**12
_SHARES_PER_THREAD = 4  # more than one, so that a thread that is held up holds back little
_FEWEST_ENVS_PER_THREAD = 512  # with fewer, meeting costs more than it saves


class Cpu:
    """A back end: inside a `with` block, `advance` trains the learners in place."""

    def __init__(self, learners: Learners, threads: int) -> None:
        self._learners, self._crew = learners, Crew(threads)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self._crew.__exit__(*exception)

    def advance(self, steps: NDArray[np.int64], episodes: NDArray[np.int64], report: Report) -> None:
        """Train until each run has made its `steps` or finished its `episodes`."""
        stride = max(_SHORTEST_STRIDE, _UPDATES_PER_STRIDE // len(self._learners))
        while len(numbers := self._learners.aim(steps, episodes, stride)):
            job = self._learners.job()
            (self._train_apart if job.num_envs == 1 else self._train_together)(job, numbers, report)
            report()

    def _train_apart(self, job: Job, numbers: Numbers, report: Report) -> None:
        in_lanes = fits_lanes(self._learners) and len(numbers) >= WIDTH
        halt = self._crew.halt

        def train(share: Numbers) -> None:
            if in_lanes and len(share) >= WIDTH:
                learn_in_lanes(job, share, halt)
            learn_apart(job, share[job.runs["steps"][share] < job.runs["stop"][share]], halt)

        # Compile here, with no work to do: this thread can be interrupted, and the others can't.
        for kernel in (learn_in_lanes, learn_apart) if in_lanes else (learn_apart,):
            kernel(job, numbers[:0], halt)
        self._crew.run([partial(train, share) for share in self._shares(numbers, WIDTH if in_lanes else 1)], report)

    def _train_together(self, job: Job, numbers: Numbers, report: Report) -> None:
        halt, threads = self._crew.halt, self._crew.threads
        learn_together(job, numbers[:0], halt, 0, 1, new_gate())  # compiles
        parts = min(threads, usable_cores(), job.num_envs // _FEWEST_ENVS_PER_THREAD)
        if len(numbers) >= threads or parts < 2:
            shares = self._shares(numbers, 1)
            self._crew.run([partial(learn_together, job, share, halt, 0, 1, new_gate()) for share in shares], report)
            return
        gate = new_gate()
        self._crew.run(
            [partial(learn_together, job, numbers, halt, part, parts, gate) for part in range(parts)], report
        )

    def _shares(self, numbers: Numbers, multiple: int) -> list[Numbers]:
        threads = self._crew.threads
        wanted = threads * (_SHARES_PER_THREAD if threads > 1 and len(numbers) >= 64 * threads else 1)
        size = -(-len(numbers) // (wanted * multiple)) * multiple
        return [numbers[first : first + size] for first in range(0, len(numbers), size)]


def start(learners: Learners) -> None:
    """Put every environment at the start of its first episode."""
    start_walkers(learners.job())


def fits_lanes(learners: Learners) -> bool:
    job = learners.job()
    return (
        jit.ENABLED
        and isinstance(job.task, FiniteTask)
        and isinstance(job.task.models, CertainModels)
        and learners.values.shape[2:] == (1, 4)
        and learners.all_legal
        and isinstance(job.chooser, EpsilonGreedyChooser)
        and isinstance(job.pace, Steady)
        and max(len(job.tables.values), len(job.task.models.outcomes)) < 2**31  # lanes hold 32-bit positions
    )
