"""Elementary functions in arithmetic alone. A call to libm would keep a loop from vectorising."""

import math
from typing import Any

import numpy as np
from numba import types

from gridrl.compile.columns import in_place
from gridrl.compile.jit import inlined

F = np.float32
_ROUNDER, _ROUNDER_32 = 1.5 * 2**52, F(1.5 * 2**23)  # adding one leaves no bits for a fraction
_LOG_2 = math.log(2)
_ROOT_HALF_BITS = int(F(0.5**0.5).view(np.int32))


def _reinterpreted(number: Any) -> Any:
    """A float32's bits as an int32, or the reverse. Numba would compile a whole function for NumPy's `view`."""
    return number.view(np.int32 if number.dtype == F else F)


in_place(
    _reinterpreted,
    lambda number: types.int32 if number == types.float32 else types.float32,
    lambda context, builder, kinds, given: builder.bitcast(given[0], context.get_value_type(kinds.return_type)),
)


@inlined
def wrapped(angle: float) -> float:
    """The same angle, from -π to π."""
    return angle - math.tau * ((angle * (1 / math.tau) + _ROUNDER) - _ROUNDER)


@inlined
def sine_and_cosine(angle: float) -> tuple[float, float]:
    """Both to 1e-9."""
    quarter = wrapped(angle) / 4
    square = quarter * quarter
    fourth = square * square
    # Taylor series, with the terms paired so that the pairs can be worked out side by side.
    sine = quarter * (
        (1 - square * (1 / 6))
        + fourth * ((1 / 120 - square * (1 / 5040)) + fourth * (1 / 362_880 - square * (1 / 39_916_800)))
    )
    cosine = (1 - square * (1 / 2)) + fourth * (
        (1 / 24 - square * (1 / 720)) + fourth * (1 / 40_320 - square * (1 / 3_628_800))
    )
    sine, cosine = 2.0 * sine * cosine, 1.0 - 2.0 * sine * sine
    return 2.0 * sine * cosine, 1.0 - 2.0 * sine * sine


@inlined
def sine_32(angle: F) -> F:
    """For angles from -π/2 to π/2, to 2e-7."""
    square = angle * angle
    tail = F(1 / 5040) - square * (F(1 / 362_880) - square * F(1 / 39_916_800))
    return angle * (F(1) - square * (F(1 / 6) - square * (F(1 / 120) - square * tail)))


@inlined
def exp_32(power: F) -> F:
    """For powers up to 0, to five digits or more. Below -87, where float32 ends, it is 0."""
    held = power if power > F(-87) else F(-87)
    halvings = (held * F(1 / _LOG_2) + _ROUNDER_32) - _ROUNDER_32
    rest = held - halvings * F(_LOG_2)
    tail = F(1 / 6) + rest * (F(1 / 24) + rest * (F(1 / 120) + rest * F(1 / 720)))
    scale = _reinterpreted(np.int32((np.int32(halvings) + 127) << 23))
    return (F(1) + rest * (F(1) + rest * (F(1 / 2) + rest * tail))) * scale if power > F(-87) else F(0)


@inlined
def log_32(value: F) -> F:
    """For positive values, to six digits."""
    bits = _reinterpreted(F(value))
    doublings = np.int32(np.int32(bits - _ROOT_HALF_BITS) >> 23)
    near_one = _reinterpreted(np.int32(bits - (doublings << 23)))
    ratio = (near_one - F(1)) / (near_one + F(1))
    square = ratio * ratio
    return F(doublings) * F(_LOG_2) + ratio * (F(2) + square * (F(2 / 3) + square * (F(2 / 5) + square * F(2 / 7))))
