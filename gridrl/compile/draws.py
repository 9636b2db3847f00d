"""The `random` that worlds, rules and explorers are given: the numbers for one purpose in one step."""

import math
from typing import Any, NamedTuple

import numpy as np
from numba import types
from numba.core import cgutils
from numpy.typing import NDArray

from gridrl.compile.columns import in_place
from gridrl.compile.jit import compiled, inlined, product
from gridrl.compile.maths import F, log_32, sine_32
from gridrl.compile.rng import STEP

U = np.uint32
Halves = tuple[U, U]

PURPOSES = 8  # rng.ACTING and the rest are below this
_HIGH_STEP, _LOW_STEP = map(U, divmod(STEP, 2**32))
_LOW_STRIDE, _HIGH_STRIDE = 0x2C1B3C6D, 0x297A2D39
_JUST_UNDER_ONE = F(2**-31 - 2**-55)  # what 31 bits come to at most, when scaled by this


@compiled
class Random(NamedTuple):
    """Random numbers that follow from the seed alone. Each call gives a fresh one."""

    low: U  # the halves of the stream's position
    high: U
    ahead: NDArray[np.uint32]  # points to how far past that the next draw is

    def word(self) -> U:
        """32 random bits, from 32-bit arithmetic alone: few processors multiply vectors of 64-bit numbers."""
        ahead = self.ahead[0]
        self.ahead[0] = ahead + U(PURPOSES)
        word, high = U(self.low + ahead * U(_LOW_STRIDE)), U(self.high + ahead * U(_HIGH_STRIDE))
        word = U(U(word ^ (word >> U(16))) * U(0x21F0AAAD) + high)
        word = U(U(word ^ (word >> U(15))) * U(0x735A2D97))
        return U(word ^ (word >> U(15)))

    def uniform(self, low: float = 0.0, high: float = 1.0) -> float:
        """A real number from `low` up to `high`."""
        return low + (high - low) * (np.float64(self.word()) * 2.0**-32)

    def integers(self, count: int) -> int:
        """A whole number from 0 to `count - 1`."""
        return np.int64((np.uint64(self.word()) * np.uint64(count)) >> np.uint64(32))  # type: ignore[return-value]

    def normal(self, mean: float = 0.0, deviation: float = 1.0) -> float:
        """A Gaussian number."""
        return mean + deviation * np.float64(standard_normal(self))


@inlined
def fraction(word: U) -> F:
    """Uniform on [0, 1)."""
    return F(np.int32(word >> U(8))) * F(2**-24)


@inlined
def happens(chance: F, word: U) -> bool:
    """Right to one part in two thousand million, since a float holds a small whole number exactly."""
    return product(F(np.int32(word >> U(1))), _JUST_UNDER_ONE) < chance


@inlined
def standard_normal(random: Random) -> F:
    """By the Box-Muller transform."""
    share = (F(np.int32(random.word() >> U(1))) + F(0.5)) * F(2**-31)
    return F(math.sqrt(F(-2) * log_32(share))) * sine_32((fraction(random.word()) - F(0.5)) * F(math.pi))


@inlined
def halves(stream: Any) -> tuple[Any, Any]:
    return U(stream & np.uint64(0xFFFFFFFF)), U(stream >> np.uint64(32))


@inlined
def next_step(stream: Halves) -> Halves:
    """`rng.skip(stream, 1)`, in halves."""
    low = U(stream[0] + _LOW_STEP)
    return low, U(stream[1] + _HIGH_STEP + U(low < _LOW_STEP))


def random_at(stream: Halves, purpose: int) -> Random:
    """The draws for one purpose, at a stream's present step. Compiled, it lives on the caller's stack."""
    return Random(U(stream[0]), U(stream[1]), np.array([purpose], U))


def _random_at(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    ahead = cgutils.alloca_once_value(builder, context.cast(builder, arguments[1], signature.args[1], types.uint32))
    return context.make_tuple(builder, RANDOM, [*cgutils.unpack_tuple(builder, arguments[0], 2), ahead])


RANDOM = types.BaseTuple.from_types([types.uint32, types.uint32, types.CPointer(types.uint32)], Random)
in_place(random_at, lambda stream, purpose: RANDOM, _random_at)
