"""How far each state of a layout is from a goal, and the errors for places that no route joins."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from gridrl.errors import MapError
from gridrl.maps.layout import Cell, Layout
from gridrl.maps.moves import Moves
from gridrl.maps.source import quoted


def distances_to(moves: Moves, goals: ArrayLike) -> NDArray[np.float64]:
    """The cost of the cheapest route from each state to the nearest of some states; inf where there is none."""
    if moves.actions == 4 and moves.reversible:
        return _fewest_moves(moves.successor, np.asarray(goals, np.intp))
    from scipy.sparse import csc_array, csgraph, csr_array

    # Failed moves stay in, as loops, which change no distance and take longer to remove than to pass over.
    row_starts = np.arange(0, moves.successor.size + 1, moves.actions, dtype=np.int32)
    costs = moves.costs.repeat(moves.states, axis=0) if moves.uniform else moves.costs
    edges, shape = (costs.ravel(), moves.successor.ravel(), row_starts), (moves.states,) * 2
    backwards = csr_array(edges, shape) if moves.reversible else csc_array(edges, shape).tocsr()
    return csgraph.dijkstra(backwards, indices=goals, min_only=True)


def _fewest_moves(successor: NDArray[np.int32], goals: NDArray[Any]) -> NDArray[np.float64]:
    from gridrl.maps.reach_kernels import count_moves  # reading a map needs no Numba

    distances, queue = np.full(len(successor), np.inf), np.empty(len(successor) + 1, np.int32)
    distances[goals] = 0
    goals = np.flatnonzero(distances == 0)  # each once
    queue[: len(goals)] = goals
    count_moves(distances, successor, queue, len(goals))
    return distances


def cut_off(
    layout: Layout, goals: Sequence[Cell], start: Cell | None, origin: str = "start", target: str = "goal"
) -> MapError:
    named = " or ".join(_named(layout, goal) for goal in goals[:4]) + (" or any other" if len(goals) > 4 else "")
    source = f"the {origin} {_named(layout, start)}" if start else "every other cell"
    return layout.misplaced(f"the {target} {named} is unreachable from {source}", start, goals)


def check_visitable(
    layout: Layout, places: Sequence[Cell], goals: Sequence[Cell], between: NDArray[np.float64]
) -> None:
    """Refuse a start and stops that no route joins to a goal. `between` has the goals as its last place."""
    cut = np.isinf(between)
    for stop in (1 + np.flatnonzero(cut[0, 1:-1])).tolist():
        raise cut_off(layout, [places[stop]], places[0], target="stop")
    for place in np.flatnonzero(cut[:-1, -1]).tolist():
        raise cut_off(layout, goals, places[place], origin="stop" if place else "start")
    for pair in (1 + np.argwhere((cut & cut.T)[1:-1, 1:-1])).tolist():
        one, other = (_named(layout, places[stop]) for stop in pair)
        raise MapError(f"no route makes both the stops {one} and {other}: one-way cells keep each from the other")


def _named(layout: Layout, cell: Cell) -> str:
    position = "({:g}, {:g}) m".format(*layout.frame.position(cell)) if layout.frame else str(cell)
    names = [quoted(name) for name, place in layout.places.items() if place == cell]
    return f"{' and '.join(names[:4])} at {position}" if names else position
