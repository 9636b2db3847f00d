"""The best order of some stops, and the proof that it is the best. Place 0 is the start, and the last is the end."""

from collections.abc import Callable

import numpy as np

from gridrl.routing.order_kernels import fill_subsets
from gridrl.routing.reorder import Floats, Order

_MOST_SUMS = 2**25  # 16 stops, or 13 with a turn cost; beyond that the integer program is sooner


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
    bits, legs = 1 << arrivals // headings, between[1:-1, 1:-1].transpose(1, 3, 0, 2).copy().reshape(len(arrivals), -1)
    least = np.full((2**stops, len(arrivals)), np.inf)
    least[bits, arrivals] = between[0, 1:-1, 0].ravel()
    fill_subsets(least, legs, bits)
    left, last_leg, backwards = len(least) - 1, between[1:-1, -1, :, 0].ravel(), [stops + 1]
    cost = float((least[left] + last_leg).min())
    for _ in range(stops):
        last = int((least[left] + last_leg).argmin())
        backwards.append(1 + last // headings)
        left, last_leg = left ^ bits.item(last), legs[last]
    return Order([0, *backwards[::-1]], cost, True)
