"""Improving an order of stops by small changes. It proves nothing, but gives the proof something to beat."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]

_LONGEST_MOVED = 3


class Order(NamedTuple):
    places: list[int]  # from the start to the end
    bound: float  # no order costs less
    proven: bool


def total(between: Floats, order: list[int]) -> float:
    return math.fsum(between[order[:-1], order[1:]].tolist())


def best_headings(between: Floats, order: list[int]) -> tuple[float, list[int]]:
    """The least cost of an order, and the heading at each of its places, given the costs by heading too."""
    so_far, came_from = np.where(np.arange(between.shape[2]) == 0, 0.0, np.inf), []
    for leg in between[order[:-1], order[1:]]:
        options = so_far[:, None] + leg
        so_far = options.min(axis=0)
        came_from.append(options.argmin(axis=0))
    headings = [0]
    for previous in reversed(came_from):
        headings.append(int(previous[headings[-1]]))
    return float(so_far[0]), headings[::-1]


def improved(between: Floats, order: list[int]) -> list[int]:
    """Reverse or move runs of stops for as long as that helps. The first and last places stay."""
    cost = total(between, order)
    capped = np.minimum(between, 2 * cost)  # inf - inf would be NaN
    while len(order) > 3:
        changed = min(_changes(capped, order), key=lambda each: total(capped, each))
        if not total(capped, changed) < cost * (1 - 1e-12):
            break
        order, cost = changed, total(capped, changed)
    return order


def _changes(between: Floats, order: list[int]) -> Iterator[list[int]]:
    """The best change of each kind."""
    cost = between[np.ix_(order, order)]
    legs, ends = np.diagonal(cost, 1), np.arange(len(order) - 1)
    # By legs i and j: the places between them are driven the other way round, which one-way aisles make dearer.
    backwards = np.r_[0, np.cumsum(np.diagonal(cost, -1) - legs)]
    extra = cost[:-1, :-1] + cost[1:, 1:] - legs[:, None] - legs + backwards[:-1] - backwards[1:, None]
    i, j = _lowest(extra, ends[:, None] < ends)
    yield order[: i + 1] + order[j:i:-1] + order[j + 1 :]
    for length in range(1, min(_LONGEST_MOVED, len(order) - 3) + 1):
        # By leg i and leg j: the run that follows the first is put into the second.
        before = ends[:-length]
        first, last = before + 1, before + length
        saved = legs[before] + legs[last] - cost[before, last + 1]
        extra = cost[:-1, first].T + cost[last, 1:] - legs - saved[:, None]
        i, j = _lowest(extra, (ends < before[:, None]) | (ends > last[:, None]))
        run, rest = order[i + 1 : i + 1 + length], order[: i + 1] + order[i + 1 + length :]
        place = rest.index(order[j]) + 1
        yield rest[:place] + run + rest[place:]


def _lowest(values: Floats, allowed: NDArray[np.bool_]) -> tuple[int, int]:
    return divmod(int(np.where(allowed, values, np.inf).argmin()), values.shape[1])
