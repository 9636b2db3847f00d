"""Costs of moves that follow from a fleet's own traffic."""

import functools
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gridrl.compile.jit import index, kernel
from gridrl.compile.threads import ThreadPool
from gridrl.fleets.floor import WAIT, Costs, Floor, Ints
from gridrl.fleets.tables import Tables
from gridrl.maps.layout import Layout

Flow = NDArray[np.float64]  # by cell and action, robots a step

_BUSIEST = 5  # times the average stream; a busier one is no dearer to go against


def flow_of(floor: Floor, paths: Ints) -> Flow:
    counts = np.zeros(floor.beside.shape, np.int32)
    _count(paths, floor.beside, counts)
    return counts / max(1, len(paths) - 1)


@functools.cache
def compile_kernels() -> None:
    """Those that only uneven costs need. Call it where Ctrl-C can interrupt the compiler, and no clock is running."""
    floor = Floor(Layout([[0, 0]]))
    with ThreadPool(1) as pool:
        Tables(floor, floor.costs * np.float32(2), pool, 1).provide(floor.beside[0, :1])
    flow_of(floor, floor.beside[:1])


@kernel
def _count(paths: Ints, beside: Ints, counts: Ints) -> None:
    """A closed move is counted with each wait, since both stay in the cell."""
    for step in range(len(paths) - 1):
        for robot in range(paths.shape[1]):
            here, there = index(paths[index(step), index(robot)]), paths[index(step + 1), index(robot)]
            for action in range(5):
                counts[here, index(action)] += beside[here, index(action)] == there


class Strictness(NamedTuple):
    """How much dearer than 1 a move can get. Light traffic does best with little, and heavy traffic with much."""

    oncoming: float  # for going against a stream of average strength
    crowded: float  # for entering a cell that is always taken
    waiting: float  # the cost of a wait, beside that of a detour


def lanes(floor: Floor, strictness: Strictness) -> Costs:
    """Rows and columns alternate in their direction. Like `answer_to`, it gives factors on the layout's costs."""
    rows, columns = floor.cells.T % 2
    against = np.stack([columns, rows, 1 - columns, 1 - rows], axis=1)
    return np.column_stack([1 + strictness.oncoming * against, np.full(floor.size, strictness.waiting)]).astype(
        np.float32
    )


def answer_to(floor: Floor, flow: Flow, strictness: Strictness) -> Costs:
    """What each move should cost in this traffic. The busier of two directions wins a passage almost outright."""
    along, against = flow[floor.sources, floor.actions], flow[floor.targets, floor.actions ^ 2]
    against = np.where(floor.costs[floor.targets, floor.actions ^ 2] < np.inf, against, 0)
    along, against = along + 1e-4, against + 1e-4
    oncoming = np.minimum((along + against) / (along + against).mean(), _BUSIEST) / (1 + (along / against) ** 4)
    taken = np.where(floor.costs < np.inf, flow, 0).sum(axis=1)
    factors = np.ones(flow.shape, np.float32)
    factors[floor.sources, floor.actions] += (
        strictness.oncoming * oncoming + strictness.crowded * taken[floor.targets] ** 2
    )
    factors[:, WAIT] = strictness.waiting
    return factors
