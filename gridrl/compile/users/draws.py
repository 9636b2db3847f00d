"""The `random` that users' code is given, which checks its arguments and gives Python's own numbers."""

import math
from typing import Any

import numpy as np
from numba import types

from gridrl.compile.columns import in_place, real
from gridrl.compile.draws import RANDOM, Random
from gridrl.compile.users.checks import require

_MOST_FROM_ONE_WORD = 2**20  # choices, which are then equally likely to one part in 4,096


class CheckedRandom(Random):
    """Random numbers that follow from the seed alone. Each call gives a fresh one."""

    def uniform(self, low: float = 0.0, high: float = 1.0) -> float:
        return real(_unchecked(self).uniform(low, high))

    def normal(self, mean: float = 0.0, deviation: float = 1.0) -> float:
        return real(_unchecked(self).normal(mean, deviation))

    def integers(self, count: int) -> int:
        require(0 < count | 0 <= 2**63 - 1, ValueError, "random.integers needs a count from 1 to 2 ** 63 - 1", count)
        if count <= _MOST_FROM_ONE_WORD:
            return int(_unchecked(self).integers(count))
        whole = int(np.int64(count))
        while True:
            drawn = int(np.int64(self.word())) << 31 | int(np.int64(self.word())) >> 1
            if drawn - drawn % whole <= 2**63 - 1 - (whole - 1):  # the last, partial cycle would favour low numbers
                return drawn % whole

    def gamma(self, shape: float, scale: float = 1.0) -> float:
        require(0 < shape < math.inf, ValueError, "random.gamma needs a shape above 0", shape)
        return real(_unchecked(self).gamma(shape, scale))

    def beta(self, a: float, b: float) -> float:
        require(0 < a < math.inf and 0 < b < math.inf, ValueError, "random.beta needs a and b above 0", (a, b))
        return real(_unchecked(self).beta(a, b))

    def choice(self, probabilities: Any) -> int:
        total = 0.0
        for probability in probabilities:
            require(probability >= 0, ValueError, "random.choice needs probabilities of 0 or more", probability)
            total += probability
        require(0 < total < math.inf, ValueError, "random.choice needs probabilities that sum to above 0", total)
        return _unchecked(self).choice(probabilities)


CHECKED_RANDOM = types.BaseTuple.from_types(RANDOM.types, CheckedRandom)


def _unchecked(random: CheckedRandom) -> Random:
    return Random(*random)


def random_for(owner: Any, random: Random) -> Random:
    """Checked, if the class of the table or the dynamics that goes with it is for `users_code`."""
    return CheckedRandom(*random) if hasattr(type(owner), "users_code") else random


def _relabelled(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    return arguments[-1]


in_place(_unchecked, lambda random: RANDOM, _relabelled)
in_place(
    random_for,
    lambda owner, random: CHECKED_RANDOM if hasattr(owner.instance_class, "users_code") else random,
    _relabelled,
)
