"""Training on the GPU: what is copied when, and how the work is cut into short launches."""

from collections.abc import Callable
from time import perf_counter
from typing import Any, Self

import numpy as np
from numba import cuda
from numpy.typing import NDArray

from gridrl.engine.cuda.launching import gpu_program, launch
from gridrl.engine.cuda.memory import download, on_gpu, room_for, size_of, upload
from gridrl.engine.learners import Learners
from gridrl.engine.learning.programs import program_for, training
from gridrl.engine.records import NEVER

# A launch can't be interrupted, and on a GPU that drives a display the system ends one that takes 2 s.
_SECONDS_PER_LAUNCH = 0.1
_FIRST_ALLOWANCE = 64  # steps for each run
_FASTEST_GROWTH = 16


class Gpu:
    """A back end. The tables go to the GPU once, and come back whenever `advance` or the `with` block ends."""

    def __init__(self, learners: Learners) -> None:
        self._learners = learners
        self._host_is_behind = False

    def __enter__(self) -> Self:
        learners = self._learners
        self._numbers, halt = np.arange(len(learners)), np.zeros(1, np.int64)  # launches are too short to halt
        self._program = program_for(training, learners, 1, learners.num_envs > 1, numbers=self._numbers, halt=halt)
        hosted = tuple(self._program.arguments)
        advice = "use fewer runs, environments or states, or gridrl.sweep, which works in batches"
        with room_for(f"{len(learners):,} runs", size_of(hosted), advice):
            self._arguments = on_gpu(hosted)
        self._launch(1, 0)  # compiles, so that the launches that are timed don't
        return self

    def __exit__(self, *exception: object) -> None:
        self._catch_up()
        del self._arguments

    def advance(self, steps: NDArray[np.int64], episodes: NDArray[np.int64], report: Callable[[], object]) -> None:
        """Train until each run has made its `steps` or finished its `episodes`."""
        learners = self._learners
        while len(numbers := learners.aim(steps, episodes, NEVER // 2)):
            self._numbers[: len(numbers)] = numbers
            # Aiming sets the stops, and may have halved the curves' resolution.
            upload(
                self._pairs(self._numbers, *learners.runs.arrays.values(), learners.curves.points, learners.curve_shift)
            )
            self._host_is_behind = True
            self._train_to_stops(len(numbers), report)
            self._catch_up()

    def _train_to_stops(self, count: int, report: Callable[[], object]) -> None:
        runs, allowance = self._learners.runs, _FIRST_ALLOWANCE
        while (runs["steps"] < runs["stop"]).any():
            began = perf_counter()
            self._launch(count, allowance)
            allowance = next_allowance(allowance, perf_counter() - began)
            download(self._pairs(*runs.arrays.values()))
            report()

    def _launch(self, count: int, allowance: int) -> None:
        launch(gpu_program(self._program), count, count, allowance, self._arguments)
        cuda.synchronize()

    def _catch_up(self) -> None:
        """The GPU's state is whole between launches, so a download that Ctrl-C cuts short is just made again."""
        if self._host_is_behind:
            learners = self._learners
            columns = *learners.runs.arrays.values(), *learners.envs.arrays.values()
            download(self._pairs(*learners.flat.values(), learners.curves.points, *columns))
            self._host_is_behind = False

    def _pairs(self, *arrays: NDArray[Any]) -> list[tuple[NDArray[Any], Any]]:
        """Those that the kernel uses, each with its copy on the GPU."""
        places = {id(each): place for place, each in enumerate(self._program.arguments)}
        return [(each, self._arguments[places[id(each)]]) for each in arrays if id(each) in places]


def next_allowance(allowance: int, seconds: float) -> int:
    """The steps that should fill a launch, given how long the last took."""
    return max(1, int(allowance * _SECONDS_PER_LAUNCH / max(seconds, _SECONDS_PER_LAUNCH / _FASTEST_GROWTH)))
