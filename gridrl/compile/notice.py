"""Saying so, in the "gridrl" log, once compiling has taken a second."""

import logging
import threading
import time

from numba.core import event

_PATIENCE = 1.0  # seconds, in all
_log = logging.getLogger("gridrl")


class Notice(event.Listener):
    """Numba compiles on one thread at a time, and a function's callees within it."""

    _depth, _seconds = 0, 0.0

    def on_start(self, compiling: event.Event) -> None:
        self._depth += 1
        if self._depth == 1:
            self._began, self._timer = time.monotonic(), threading.Timer(_PATIENCE - self._seconds, self._say)
            if self._seconds >= 0 and _log.isEnabledFor(logging.INFO):
                self._timer.start()

    def on_end(self, compiling: event.Event) -> None:
        self._depth -= 1
        if self._depth == 0:
            self._timer.cancel()
            self._seconds += time.monotonic() - self._began

    def _say(self) -> None:
        self._seconds = -float("inf")  # so that it is said once
        _log.info("compiling, which the next such run won't need to")
