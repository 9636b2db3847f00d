"""Checks on arguments, shared so that every error reads the same way."""

import math
import numbers
from collections.abc import Callable, Collection
from typing import Any, TypeVar

from gridrl.errors import GridrlError, TooLargeError
from gridrl.machine import available_memory

Choice = TypeVar("Choice")
Progress = Callable[[float, int], object]  # the share of the work that is done, and the updates so far


def whole_number(name: str, value: Any, low: int = 1, high: int = 2**62) -> int:
    """`value` as an int. A float such as 1e6 passes if it is whole."""
    if not _is_finite_number(value) or value != int(value) or not low <= value <= high:
        limits = f"from {low} to {high:,}" if _is_finite_number(value) and value > high else f"of {low} or more"
        raise GridrlError(f"{name} must be a whole number {limits}, not {value!r}")
    return int(value)


def real_number(name: str, value: Any, low: float = -math.inf, high: float = math.inf) -> float:
    """`value` as a finite float from `low` to `high`, both included."""
    if not _is_finite_number(value) or not low <= value <= high:
        if math.isfinite(high):
            wanted = f"a number from {low:g} to {high:g}"
        else:
            wanted = f"a number of {low:g} or more" if math.isfinite(low) else "a finite number"
        raise GridrlError(f"{name} must be {wanted}, not {value!r}")
    return float(value)


def one_of(name: str, value: Any, choices: Collection[Choice]) -> Choice:
    for choice in choices:
        if value == choice:
            return choice
    raise GridrlError(f"{name} must be one of {', '.join(map(repr, choices))}, not {value!r}")


def checked_progress(progress: Any) -> Progress:
    if progress is not None and not callable(progress):
        raise GridrlError(f"progress must be a function of the share done and the updates made, not {progress!r}")
    return progress or (lambda share, updates: None)


def fits_in_memory(what: str, size: int, advice: str) -> None:
    """Refuse `size` bytes before allocating them: the system would grant them, then end the process."""
    if size > 2**26 and size > (available := available_memory()):
        raise TooLargeError(
            f"{what} would need {size / 1e9:,.1f} GB of memory and {available / 1e9:,.1f} GB is free; {advice}"
        )


def _is_finite_number(value: Any) -> bool:
    if type(value) is int or isinstance(value, float):  # the abstract classes below are ten times as slow to test
        return -math.inf < value < math.inf
    if isinstance(value, bool) or not isinstance(value, numbers.Real):
        return False
    return isinstance(value, numbers.Integral) or math.isfinite(value)
