"""Pick lists: one route through many stops, in the best order."""

import math
import time
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from gridrl.checks import one_of, real_number
from gridrl.errors import GridrlError
from gridrl.maps.layout import Cell, Layout
from gridrl.maps.moves import Moves, moves_on
from gridrl.maps.reach import check_visitable
from gridrl.planning.routes import Drive, Route, assemble, descend, measured
from gridrl.routing.order import best_order
from gridrl.routing.reorder import best_headings
from gridrl.routing.router import Router, Target
from gridrl.training.loop import Progress
from gridrl.worlds.grid.world import Place, as_cells, as_layout

MOST_STOPS = 200
TIME_LIMIT = 30.0


@dataclass(frozen=True)
class Tour(Route):
    """A `Route` through stops. It is `optimal` only if its order was proven the best.

    Attributes:
        stops: the names or cells that were asked for, in the order in which they are made.
        stop_steps: for each of them, its position in `cells`.
        bound: no order costs less. It is `cost` if the tour is optimal; if not, `shortest` and `cheapest` are NaN.

    Examples:
        >>> tour = gridrl.learn_tour(gridrl.parse_map("....."), (0, 1), [(0, 4), (0, 0)])
        >>> tour.stops, tour.stop_steps, tour.bound
        ([(0, 0), (0, 4)], [1, 5], 5)
    """

    stops: list[Place] = field(default_factory=list)
    stop_steps: list[int] = field(default_factory=list)
    bound: float = math.nan


def learn_tour(
    layout: Layout,
    start: Place,
    stops: Sequence[Place],
    *,
    goal: Place | Sequence[Place] | None = None,
    round_trip: bool = False,
    moves: int = 4,
    turn_cost: float = 0.0,
    time_limit: float = TIME_LIMIT,
    threads: int | None = None,
    progress: Progress | None = None,
) -> Tour:
    """The cheapest route from `start` through all of `stops`.

    The distances between them are learned. Their order comes from an integer program, which proves it the best.

    Args:
        layout: the floor, with any costs and one-way cells.
        start: a cell, or the name of one of the layout's places.
        stops: up to 200 cells or places. One that is listed twice is made once.
        goal: where to end, or a list of which the best is chosen. By default the route ends at its last stop.
        round_trip: whether to end at the start.
        moves: 4, or 8 for diagonals too.
        turn_cost: what each change of heading costs, as a length in cells.
        time_limit: the seconds allowed for the proof. After them, the best order found is given, as not optimal.
        threads: by default one for each core.
        progress: called with the share of the work that is done, and the updates so far.

    Examples:
        >>> tour = gridrl.learn_tour(gridrl.Warehouse().layout, (0, 5), [(9, 0), (3, 9), (5, 0)], round_trip=True)
        >>> tour.length, tour.optimal
        (54, True)
    """
    if one_of("round_trip", round_trip, (False, True)) and goal is not None:
        raise GridrlError("a round trip ends at its start, so it takes no goal")
    router = Router(moves_on(as_layout(layout), moves).with_turn_cost(turn_cost), threads=threads, progress=progress)
    goals = [start] if round_trip else [] if goal is None else as_cells(goal)
    return find_tour(router, start, as_cells(stops), goals, time_limit)


def find_tour(router: Router, start: Place, stops: Sequence[Place], goals: Sequence[Place], seconds: float) -> Tour:
    """It ends at the best of `goals`, or at its last stop if there are none."""
    layout, seconds = router.moves.layout, real_number("the time limit", seconds, 0)
    first, ends = layout.free_cell("start", start), [layout.free_cell("goal", goal) for goal in goals]
    asked = _by_cell(layout, stops)
    places = [first, *(cell for cell in asked if cell != first)]
    progress = router.progress

    router.progress = lambda share, updates: progress(share / 3, updates)
    between = _costs_between(router, places, ends)
    check_visitable(layout, places, ends, between.min(axis=(2, 3)))

    began = time.perf_counter()
    order = best_order(between, seconds, lambda share: progress((1 + share) / 3, router.updates))
    router.seconds += time.perf_counter() - began

    # Each leg is learned again, which costs less than keeping a value for each cell and stop.
    router.progress = lambda share, updates: progress((2 + share) / 3, updates)
    made = [places[place] for place in order.places[:-1]]
    drive, steps = _straightest(router, made, best_headings(between, order.places)[1], ends or made[-1:])
    router.progress = progress

    fields = vars(assemble(drive, drive, True, layout=layout))
    if not (optimal := order.proven and router.proven):
        least = f"{order.bound * layout.scale:g} m" if layout.scale else f"{order.bound:g}"
        reason = f"the order was not proven the best in {seconds:g} s; no order costs less than {least}"
        fields = fields | {"optimal": False, "reason": reason, "shortest": math.nan, "cheapest": math.nan}
    visits = [(stop, step) for cell, step in zip(made, steps, strict=True) for stop in asked.get(cell, [])]
    return Tour(
        **fields,
        stops=[stop for stop, _ in visits],
        stop_steps=[step for _, step in visits],
        bound=drive.cost if optimal else order.bound,
    )


def _by_cell(layout: Layout, stops: Sequence[Place]) -> dict[Cell, list[Place]]:
    """Racks that face each other are picked from one cell."""
    asked: dict[Cell, dict[Place, None]] = {}
    for stop in stops:
        cell = layout.free_cell("stop", stop)
        asked.setdefault(cell, {})[layout.places.spelling(stop) if isinstance(stop, str) else cell] = None
        if len(asked) > MOST_STOPS:
            raise GridrlError(
                f"a route can make at most {MOST_STOPS} stops, and this list has {len(stops):,}; split it"
            )
    if not asked:
        raise GridrlError("give at least one stop")
    return {cell: list(names) for cell, names in asked.items()}


def _costs_between(router: Router, places: Sequence[Cell], goals: Sequence[Cell]) -> NDArray[np.float64]:
    """As `best_order` takes them, from the start, the stops and the goals."""
    moves, stops = router.moves, len(places) - 1
    headings = moves.actions if moves.turn_cost else 1
    arrivals = [_arrival(moves, stop, heading) for stop in places[1:] for heading in range(headings)]
    origins = [moves.start_at(places[0]), *(moves.ends_at(*arrival).item() for arrival in arrivals)]
    learned = np.zeros((len(origins), len(arrivals) + 1))  # with no goals, ending is free
    if targets := arrivals + [Target(goals)] * bool(goals):
        learned[:, : len(targets)] = router.between(origins, targets)
    between: NDArray[np.float64] = np.full(((stops + 2) * headings,) * 2, np.inf)
    of_stops = list(range(headings, (stops + 1) * headings))
    between[np.ix_([0, *of_stops], [*of_stops, (stops + 1) * headings])] = learned
    between = between.reshape(stops + 2, headings, stops + 2, headings).swapaxes(1, 2)
    # A heading saves at most one turn later on, so it is never worth that much more to arrive in.
    least = between.min(axis=3, keepdims=True)
    return np.where((between == least) | (between < least + moves.turn_cost), between, np.inf)


def _arrival(moves: Moves, stop: Cell, heading: int) -> Target:
    return Target([stop], heading if moves.turn_cost else None)


def _straightest(
    router: Router, places: Sequence[Cell], headings: Sequence[int], goals: Sequence[Cell]
) -> tuple[Drive, list[int]]:
    """Of the cheapest drives through `places` to a goal, one with the fewest turns, and its step at each place.

    How best to arrive at a stop depends on how it is left, so all the legs' cheapest ways are joined into one graph.
    A node of it is `leg * moves.states + state`.
    """
    moves = router.moves
    arrivals = [_arrival(moves, stop, heading) for stop, heading in zip(places[1:], headings[1:-1], strict=True)]
    origins = [moves.start_at(places[0]), *(moves.ends_at(*arrival).item() for arrival in arrivals)]
    targets = [*arrivals, Target(goals)]
    ways = (way for batch in router.each(targets, lambda leg, guide: guide.ways_from(origins[leg])) for way in batch)
    states, successors = [], []
    for leg, (here, onwards) in enumerate(ways):
        states.append(here + np.int64(leg * moves.states))
        successors.append(onwards + np.int64(leg * moves.states))
        if leg + 1 < len(places):
            successors[leg][onwards == origins[leg + 1]] += moves.states  # arriving begins the next leg
    nodes, rows = np.unique(np.concatenate(states), return_index=True)
    graph = np.searchsorted(nodes, np.concatenate(successors)[rows]).astype(np.int32)
    is_end = np.isin(nodes, moves.ends_at(goals) + (len(places) - 1) * moves.states)
    way = descend(np.where(is_end, 0.0, 1.0), graph, np.zeros((1, moves.actions)), int(nodes.searchsorted(origins[0])))
    assert way is not None
    legs, driven = np.divmod(nodes[way[0]], moves.states)
    return measured(moves, driven, way[1]), legs.searchsorted(range(len(places))).tolist()
