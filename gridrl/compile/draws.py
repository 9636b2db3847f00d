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

    def gamma(self, shape: float, scale: float = 1.0) -> float:
        """A number from the gamma distribution, whose mean is `shape * scale`. It is NaN unless `shape` is above 0."""
        if shape >= 1:
            return scale * _gamma_from_one(self, shape)
        return scale * math.exp(_log_gamma(self, shape))

    def beta(self, a: float, b: float) -> float:
        """A number from 0 to 1, from the beta distribution. It is NaN unless `a` and `b` are above 0."""
        log_odds = _log_gamma(self, a) - _log_gamma(self, b)  # with small shapes, the numbers themselves could be 0
        odds = math.exp(-abs(log_odds))
        return (1.0 if log_odds > 0 else odds) / (1 + odds)

    def choice(self, probabilities: Any) -> int:
        """An index into `probabilities`, drawn in proportion to them. They need not sum to 1."""
        total = 0.0
        for probability in probabilities:
            total += probability
        drawn, passed, chosen = self.uniform() * total, 0.0, 0
        for position in range(len(probabilities) - 1):
            passed += probabilities[position]
            chosen += int(passed <= drawn)
        return chosen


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
def _gamma_from_one(random: Random, shape: float) -> float:
    """For shapes of 1 or more, by the rejection method of Marsaglia and Tsang (2000)."""
    mode = shape - 1 / 3
    spread = 1 / math.sqrt(9 * mode)
    while True:
        normal = np.float64(standard_normal(random))
        root, square, share = 1 + spread * normal, normal * normal, _above_zero(random)
        cube = root * root * root
        if root > 0 and (
            share < 1 - 0.0331 * square * square or math.log(share) < square / 2 + mode * (1 - cube + math.log(cube))
        ):
            return float(mode * cube)


@inlined
def _log_gamma(random: Random, shape: float) -> float:
    """The logarithm of a gamma number of any shape."""
    if not shape > 0:
        return math.nan
    return math.log(_gamma_from_one(random, shape + 1)) + math.log(_above_zero(random)) / shape


@inlined
def _above_zero(random: Random) -> float:
    """Uniform on (0, 1)."""
    return (np.float64(random.word()) + 0.5) * 2.0**-32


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
