"""Short errors that point at users' lines."""

import dis
import itertools
import linecache
import numbers
import re
import reprlib
import sys
import threading
import traceback
import types
from collections.abc import Callable, Iterator
from contextlib import contextmanager, redirect_stdout, suppress
from contextvars import ContextVar
from typing import IO, Any, cast

import numpy as np
from numpy.typing import NDArray

from gridrl.errors import CodeError

DEBUGGING = ContextVar("debugging", default=False)

_QUIET = threading.RLock()
_LIBRARIES = sys.stdlib_module_names - {"__main__"} | {"gridrl", "numba", "numpy", "scipy"}
_LONGEST_CAUSE = 240
# Numba's words for the usual slips name types, and not what to write instead.
_ADVICE = {
    r"setitem\(readonly|changed in place": "rows and outside arrays are read-only: set one q[state, action] at a time",
    r"\(Table, .*slice|setitem\(Table, int": "read a row as q[state], and set one q[state, action] at a time",
    r"\(Table, ": "states and actions must be ints, and an explorer must return one on every path",
}


def is_library(module: str) -> bool:
    return module.partition(".")[0] in _LIBRARIES


def located(function: Any, line: int | None = None) -> str:
    code = getattr(function, "__code__", function)
    return f"{getattr(function, '__name__', code.co_name)} ({code.co_filename}, line {line or code.co_firstlineno})"


@contextmanager
def debugging(wanted: bool) -> Iterator[None]:
    """In the block, plain Python runs users' very own functions, and what they raise goes through as it is."""
    token = DEBUGGING.set(wanted)
    try:
        yield
    finally:
        DEBUGGING.reset(token)


@contextmanager
def quietly() -> Iterator[None]:
    """For running users' code more often than they asked: in this thread, `print` and `breakpoint` do nothing."""
    with _QUIET:  # since the two are the whole process's
        hook, sys.breakpointhook = sys.breakpointhook, lambda *_, **__: None
        try:
            with debugging(False), redirect_stdout(cast(IO[str], _OtherThreads(sys.stdout))):
                yield
        finally:
            sys.breakpointhook = hook


class _OtherThreads:
    """A stream that drops what the thread that made it writes."""

    def __init__(self, stream: IO[str]) -> None:
        self._stream, self._silent = stream, threading.get_ident()

    def write(self, text: str) -> int:
        return len(text) if threading.get_ident() == self._silent else self._stream.write(text)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)


def explained(error: Exception, suspects: str, again: Callable[[], object] | None, when: str) -> CodeError:
    """Compiled code leaves no traceback, so `again` repeats what failed in Python, for the line and the values."""
    if again is not None and _line_of(error) is None:
        try:
            with suppress(KeyboardInterrupt):  # of one who won't wait, and has the compiled code's error at least
                again()
        except Exception as repeated:
            error = repeated
    place, line = _line_of(error) or (suspects, "")
    explanation = CodeError(f"{type(error).__name__} in {place}{when}: {' '.join(map(str, error.args))}{line}")
    explanation.__cause__ = error
    return explanation


@contextmanager
def comparing(suspects: str, step: int) -> Iterator[Callable[[str, NDArray[Any], NDArray[Any]], None]]:
    """Around plain Python's turn at a step that compiled code has made. It gives a check of their results."""

    def check(name: str, compiled: NDArray[Any], plain: NDArray[Any]) -> None:
        """The first axis is for runs or environments. A difference that rounding can explain is none."""
        unequal = compiled != plain
        if unequal.any() and compiled.dtype.kind == "f":
            share = np.finfo(compiled.dtype).eps ** 0.5
            floor = share * np.abs(compiled).max(initial=1, where=np.isfinite(compiled))  # for a sum that cancels
            unequal = ~np.isclose(compiled, plain, share, floor, equal_nan=True)
        if unequal.any():
            where = tuple(np.argwhere(unequal)[0].tolist())
            raise CodeError(
                f"{suspects} doesn't do compiled what it does in plain Python, at step {step}: "
                f"{name}{list(where[1:]) or ''} is {compiled[where]!s} compiled, and {plain[where]!s} in Python"
            )

    try:
        yield check
    except CodeError:
        raise
    except Exception as error:
        raise explained(error, suspects, None, f", at step {step} in plain Python, though not compiled") from error


def _line_of(error: BaseException) -> tuple[str, str] | None:
    """The innermost line of a user's that gridrl called: where it is, and its text and the values that it reads."""
    frames = list(traceback.walk_tb(error.__traceback__))
    theirs = [each for each in frames if not is_library(str(each[0].f_globals.get("__name__")))]
    if not theirs:
        return None
    frame, line = theirs[-1]
    text, values = linecache.getline(frame.f_code.co_filename, line).strip(), ", ".join(_values_on(frame, line))
    return located(frame.f_code, line), (f"\n    {text}" if text else "") + (f"\n    with {values}" if values else "")


def _values_on(frame: types.FrameType, line: int) -> list[str]:
    values, local = dict[str, Any](), frame.f_locals
    for this, following in itertools.pairwise(dis.get_instructions(frame.f_code)):
        if ("LOAD_FAST" in this.opname or this.opname == "LOAD_DEREF") and getattr(this.positions, "lineno", 0) == line:
            *names, last = this.argval if isinstance(this.argval, tuple) else (this.argval,)
            values |= {name: local.get(name) for name in names}
            if following.opname in ("LOAD_ATTR", "LOAD_METHOD"):
                values[f"{last}.{following.argval}"] = getattr(local.get(last), following.argval, None)
            else:
                values[last] = local.get(last)
    return [
        f"{name} = {reprlib.repr(value) if type(value) is tuple else value}"
        for name, value in values.items()
        if isinstance(value, numbers.Number) or type(value) is tuple
    ]


def not_compiled(place: str, error: Exception) -> CodeError:
    text = re.sub(r"\x1b\[[0-9;]*m|Failed in nopython mode pipeline.*", "", str(error))
    text = re.split(r"There are \d+ candidate|\n\s*File \"|\nDuring:", text)[0]
    text = re.sub(r"CheckedTable_\w+", "Table", re.sub(r"ReadOnly_\w+", "settings or memory", text))
    text = re.sub(r"\b(?:Checked)?(Step|Random)\([^\n]*", lambda found: found[1], text)
    text = text.replace("'NoneType' object has no attribute 'args'", "this array can't be changed in place")
    text = re.sub(r"- Resolution failure for literal arguments:", "", text)
    text = " ".join(re.sub(r"Function\(<[^\n]*>\) found for signature:\s*>>>", "", text).split())
    advice = next((f"; {words}" for slip, words in _ADVICE.items() if re.search(slip, text)), "")
    cause = text if len(text) <= _LONGEST_CAUSE else text[: _LONGEST_CAUSE - 3] + "..."
    return CodeError(f"Numba can't compile {place}: {cause}{advice}")
