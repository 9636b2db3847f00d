"""Sharing a fleet's work among threads, with progress and Ctrl-C."""

import threading
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

from gridrl.checks import Progress
from gridrl.compile.threads import ThreadPool

Answer = TypeVar("Answer")
Tick = Callable[[int], object]  # is told of the steps played since it was last called, and raises to stop the work

_thread = threading.local()


def is_worker() -> bool:
    return hasattr(_thread, "is_worker")


def on_threads(
    pool: ThreadPool, work: Callable[[Any], Answer], items: Sequence[Any], report: Callable[[], object]
) -> list[Answer]:
    """`work(item)` for each. The calling thread only waits, and calls `report` now and then."""
    answers: dict[int, Answer] = {}
    waiting = enumerate(items)

    def take_turns() -> None:
        _thread.is_worker = True
        for position, item in waiting:
            if not pool.halt[0]:
                answers[position] = work(item)

    pool.run([take_turns] * min(pool.threads, len(items)), report)
    return [answers[position] for position in range(len(items))]


class Meter:
    """A `Tick` for any thread. It reports `steps` steps as the share of all the work from `low` to `high`."""

    def __init__(self, pool: ThreadPool, progress: Progress, steps: int, low: float, high: float) -> None:
        self._halt, self._progress, self._done = pool.halt, progress, 0
        self._low, self._each = low, (high - low) / steps

    def __call__(self, steps: int = 0) -> None:
        self._done += steps
        if self._halt[0]:
            raise KeyboardInterrupt  # the calling thread has heard it, and is waiting for this one
        if not is_worker():
            self._progress(self._low + self._done * self._each, 0)
