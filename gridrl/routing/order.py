"""The best order of some stops, and the proof that it is the best. Place 0 is the start, and the last is the end."""

import functools
from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from gridrl.routing.reorder import Floats, Order

_MOST_SUMS = 2**23  # 15 stops, or 11 with a turn cost; beyond that the integer program is sooner


def best_order(between: Floats, seconds: float, report: Callable[[float], object] = bool) -> Order:
    """`between[i, j, a, b]` is the cost from place i in heading a to place j in heading b, or inf.

    Without a turn cost there is one heading, and the start and the end use only the first. Some order must be
    possible. `report` is told the bound as a share of the best cost so far.
    """
    stops, headings = len(between) - 2, between.shape[2]
    if 2**stops * (stops * headings) ** 2 <= _MOST_SUMS:
        return by_subsets(between)
    from gridrl.routing.order_program import by_programming  # SciPy's solvers take a while to import

    return by_programming(between, seconds, report)


def by_subsets(between: Floats) -> Order:
    """Held and Karp (1962): the least cost of making each set of stops, for each stop and heading that it ends in."""
    stops, headings = len(between) - 2, between.shape[2]
    if not stops:
        return Order([0, 1], float(between[0, 1, 0, 0]), True)
    arrivals = np.arange(stops * headings)  # each is `stop * headings + heading`
    bits, sets = 1 << arrivals // headings, np.arange(2**stops)
    legs = between[1:-1, 1:-1].swapaxes(1, 2).reshape(len(arrivals), -1)
    least = np.full((len(arrivals), len(sets)), np.inf)  # of making a set, and then going on to an arrival
    least[:, 0] = between[0, 1:-1, 0].ravel()

    def ending(made: NDArray[np.int_]) -> Floats:
        """By the last arrival. One outside the set reads a larger set's entry, which is still infinite."""
        return least.ravel().take((made ^ bits[:, None]) + arrivals[:, None] * len(sets))

    sizes = np.bitwise_count(sets)
    for size in range(1, stops):
        made = np.flatnonzero(sizes == size)
        onwards = (costs + leg[:, None] for costs, leg in zip(ending(made), legs, strict=True))
        least[:, made] = functools.reduce(lambda best, other: np.minimum(best, other, out=best), onwards)
    left, last_leg, backwards = sets[-1:], between[1:-1, -1, :, 0].ravel(), [stops + 1]
    cost = float((ending(left)[:, 0] + last_leg).min())
    while left[0]:
        last = int(np.where(left & bits, ending(left)[:, 0] + last_leg, np.inf).argmin())
        backwards.append(1 + last // headings)
        left, last_leg = left ^ bits[last], legs[:, last]
    return Order([0, *backwards[::-1]], cost, True)
