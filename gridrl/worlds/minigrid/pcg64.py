"""NumPy's default generator (O'Neill 2014) and its ways of drawing, which MiniGrid's layouts follow from."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gridrl.compile.jit import i64, inlined

U = np.uint64
Generator = Any  # a record with these fields
FIELDS = [(name, U) for name in ("high", "low", "step_high", "step_low", "spare")]

_HIGH_FACTOR, _LOW_FACTOR = U(0x2360ED051FC65DA4), U(0x4385DF649FCCF645)
_HALF, _LOW_HALF = U(32), U(0xFFFFFFFF)
_HELD = U(2**32)  # beside the half of a draw that is kept for the next one


def seeded_as_numpy(seeds: Iterable[int]) -> NDArray[np.uint64]:
    """For each seed, a row of the fields."""
    states = [np.random.PCG64(seed).state["state"] for seed in seeds]
    rows = [(*divmod(each["state"], 2**64), *divmod(each["inc"], 2**64), 0) for each in states]
    return np.array(rows, U).reshape(-1, len(FIELDS))


def put(records: NDArray[np.void], which: Any, rows: NDArray[np.uint64]) -> None:
    for (name, _), column in zip(FIELDS, rows.T, strict=True):
        records[name][which] = column


@inlined
def _word(generator: Generator) -> np.uint64:
    """32 random bits. A step of the generator makes 64, whose low half is used first."""
    spare = generator["spare"]
    if spare:
        generator["spare"] = 0
        return spare & _LOW_HALF
    old = generator["low"]
    # The 128-bit state is multiplied in halves, and its low word in quarters.
    top, bottom = old >> _HALF, old & _LOW_HALF
    middle = top * (_LOW_FACTOR & _LOW_HALF) + (bottom * (_LOW_FACTOR & _LOW_HALF) >> _HALF)
    carried = (middle >> _HALF) + (bottom * (_LOW_FACTOR >> _HALF) + (middle & _LOW_HALF) >> _HALF)
    low = old * _LOW_FACTOR + generator["step_low"]
    high = generator["high"] * _LOW_FACTOR + old * _HIGH_FACTOR + top * (_LOW_FACTOR >> _HALF) + carried
    high += generator["step_high"] + U(low < generator["step_low"])
    generator["high"], generator["low"] = high, low
    mixed, turn = high ^ low, high >> U(58)
    drawn = mixed >> turn | mixed << (U(64) - turn & U(63))
    generator["spare"] = drawn >> _HALF | _HELD
    return drawn & _LOW_HALF


@inlined
def integer(generator: Generator, low: int, high: int) -> int:
    """As `Generator.integers(low, high)`, by Lemire's method (2019). A range of one number uses no draw."""
    count = U(high - low)
    while count > U(1):
        scaled = _word(generator) * count
        if scaled & _LOW_HALF >= count or scaled & _LOW_HALF >= _HELD % count:
            return low + i64(scaled >> _HALF)
    return low


@inlined
def shuffle(generator: Generator, items: NDArray[Any], first: int, count: int) -> None:
    """As `Generator.shuffle` does a list, for `count` items from `first` on."""
    last, mask = count - 1, 2**32 - 1
    while last > 0:
        while mask >> 1 >= last:
            mask >>= 1
        other = i64(_word(generator)) & mask
        if other <= last:
            items[first + last], items[first + other] = items[first + other], items[first + last]
            last -= 1
