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
    from scipy.sparse import csc_array, csgraph, csr_array

    # Failed moves stay in, as loops, which change no distance and take longer to remove than to pass over.
    row_starts = np.arange(0, moves.successor.size + 1, moves.actions, dtype=np.int32)
    if moves.reversible and moves.actions == 4:
        return _fewest_moves(moves.successor, row_starts, np.unique(goals))
    costs = moves.costs.repeat(moves.states, axis=0) if moves.uniform else moves.costs
    edges, shape = (costs.ravel(), moves.successor.ravel(), row_starts), (moves.states,) * 2
    backwards = csr_array(edges, shape) if moves.reversible else csc_array(edges, shape).tocsr()
    return csgraph.dijkstra(backwards, indices=goals, min_only=True)


def _fewest_moves(successor: NDArray[np.int32], row_starts: NDArray[np.int32], goals: NDArray[Any]) -> NDArray[Any]:
    """By breadth-first search, from one extra state that leads to every goal. It is several times quicker."""
    from scipy.sparse import csgraph, csr_array

    states, heads = len(successor), np.concatenate([successor.ravel(), goals], dtype=np.int32, casting="unsafe")
    edges = np.broadcast_to(1.0, len(heads)), heads, np.append(row_starts, np.int32(len(heads)))
    order, parents = csgraph.breadth_first_order(csr_array(edges, (states + 1,) * 2), states)
    # SciPy gives no depths. Each level's states are together in the order, and end where the last level's children do.
    children_end = 1 + np.bincount(parents[order[1:]], minlength=states + 1)[order].cumsum()
    level_ends = [1]
    while level_ends[-1] < len(order):
        level_ends.append(children_end.item(level_ends[-1] - 1))
    distances = np.full(states, np.inf)
    distances[order[1:]] = np.arange(len(level_ends) - 1.0).repeat(np.diff(level_ends))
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
