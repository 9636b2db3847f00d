"""Pick lists: one route through many stops, in the best order."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from gridrl.checks import Progress, one_of, real_number
from gridrl.compile.jit import timing
from gridrl.errors import GridrlError
from gridrl.maps.arguments import Place, as_cells, as_layout
from gridrl.maps.layout import Cell, Layout
from gridrl.maps.moves import Moves, moves_on
from gridrl.maps.reach import check_visitable
from gridrl.maps.source import quoted
from gridrl.planning.routes import Drive, Route, assemble, descend, measured
from gridrl.routing.order import best_order
from gridrl.routing.reorder import Order, best_headings
from gridrl.routing.router import Guide, Router, Target

MOST_STOPS = 200
TIME_LIMIT = 30.0
_MOST_VALUES_KEPT = 2**23

Key = TypeVar("Key")
Question = tuple[Target, Any]  # about the way to a target from some states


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

    The distances between them are learned. Their order is then found exactly, which proves it the best.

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
    options: dict[str, Any] = {"goal": goal, "round_trip": round_trip, "moves": moves, "turn_cost": turn_cost}
    return learn_tours(
        layout, start, {None: stops}, **options, time_limit=time_limit, threads=threads, progress=progress
    )[None]


def learn_tours(
    layout: Layout,
    start: Place,
    orders: Mapping[Key, Sequence[Place]],
    *,
    goal: Place | Sequence[Place] | None = None,
    round_trip: bool = False,
    moves: int = 4,
    turn_cost: float = 0.0,
    time_limit: float = TIME_LIMIT,
    threads: int | None = None,
    progress: Progress | None = None,
) -> dict[Key, Tour]:
    """The cheapest route for each of several orders. It is sooner than calling `learn_tour` for each.

    Args:
        orders: the stops of each order, by its name or number, such as a pick list's `orders`.
        layout, start, goal, round_trip, moves, turn_cost, threads, progress: as for `learn_tour`.
        time_limit: the seconds allowed for each order's proof.

    Examples:
        >>> tours = gridrl.learn_tours(gridrl.parse_map("....."), (0, 1), {501: [(0, 4), (0, 0)], 502: [(0, 2)]})
        >>> {order: tour.length for order, tour in tours.items()}
        {501: 5, 502: 1}
    """
    if one_of("round_trip", round_trip, (False, True)) and goal is not None:
        raise GridrlError("a round trip ends at its start, so it takes no goal")
    if not isinstance(orders, Mapping):
        raise GridrlError(f"orders must map each order to its stops, as in {{501: ['A1', 'B2']}}, not {quoted(orders)}")
    router = Router(moves_on(as_layout(layout), moves).with_turn_cost(turn_cost), threads=threads, progress=progress)
    goals = [start] if round_trip else [] if goal is None else as_cells(goal)
    return find_tours(router, start, {order: as_cells(stops) for order, stops in orders.items()}, goals, time_limit)


def find_tours(
    router: Router, start: Place, orders: Mapping[Key, Sequence[Place]], goals: Sequence[Place], seconds: float
) -> dict[Key, Tour]:
    """Each ends at the best of `goals`, or at its last stop if there are none."""
    layout, seconds = router.moves.layout, real_number("the time limit", seconds, 0)
    first, ends = layout.free_cell("start", start), [layout.free_cell("goal", goal) for goal in goals]
    asked, places = {}, {}
    for order, stops in orders.items():
        with _naming(order):
            asked[order] = _by_cell(layout, stops)
        places[order] = [first, *(cell for cell in asked[order] if cell != first)]
    progress, kept = router.progress, dict[Target, Guide]()

    router.progress = lambda share, updates: progress(share / 3, updates)
    costs = dict(zip(orders, _costs_between(router, [*places.values()], ends, kept), strict=True))
    for order, between in costs.items():
        with _naming(order):
            check_visitable(layout, places[order], ends, between.min(axis=(2, 3)))

    best: dict[Key, Order] = {}
    with timing(router):
        for order, between in costs.items():
            progress((1 + len(best) / len(orders)) / 3, router.updates)
            best[order] = best_order(
                between, seconds, lambda share: progress((1 + (len(best) + share) / len(orders)) / 3, router.updates)
            )

    router.progress = lambda share, updates: progress((2 + share) / 3, updates)
    made = {order: [places[order][place] for place in best[order].places[:-1]] for order in orders}
    legs = [_legs(router.moves, made[each], best_headings(costs[each], best[each].places)[1], ends) for each in orders]
    ways = _ask(router, legs, lambda guide, origins: guide.ways_from(origins), kept)
    router.progress = progress
    progress(1.0, router.updates)

    tours = {}
    with timing(router):
        for order, its_legs, its_ways in zip(orders, legs, ways, strict=True):
            drive, steps = _straightest(router.moves, its_legs, its_ways)
            visits = [
                (stop, step)
                for cell, step in zip(made[order], steps, strict=True)
                for stop in asked[order].get(cell, [])
            ]
            tours[order] = _tour(router, drive, visits, best[order], seconds)
    return tours


@contextmanager
def _naming(order: object) -> Iterator[None]:
    try:
        yield
    except GridrlError as error:
        if order is None:
            raise
        raise type(error)(f"order {quoted(order)}: {error}") from None


def _tour(router: Router, drive: Drive, visits: Sequence[tuple[Place, int]], order: Order, seconds: float) -> Tour:
    layout = router.moves.layout
    fields = vars(assemble(drive, drive, True, layout=layout))
    if not (optimal := order.proven and router.proven):
        least = f"{order.bound * layout.scale:g} m" if layout.scale else f"{order.bound:g}"
        reason = f"the order was not proven the best in {seconds:g} s; no order costs less than {least}"
        fields = fields | {"optimal": False, "reason": reason, "shortest": math.nan, "cheapest": math.nan}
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


def _ask(
    router: Router, tours: Sequence[Sequence[Question]], answer: Callable[[Guide, Any], Any], kept: dict[Target, Guide]
) -> list[list[Any]]:
    """The answers to each tour's questions. The way to a target is found once, however many tours share it.

    As many ways as take little memory go into `kept`, for later questions. The rest are then learned again.
    """
    asking: dict[Target, list[tuple[int, int]]] = {}
    for tour, questions in enumerate(tours):
        for position, (target, _) in enumerate(questions):
            asking.setdefault(target, []).append((tour, position))
    answers, unknown = [[None] * len(questions) for questions in tours], [each for each in asking if each not in kept]
    room = _MOST_VALUES_KEPT // router.moves.states - len(kept)

    def use(target: Target, guide: Guide, keep: bool = False) -> None:
        for tour, position in asking[target]:
            answers[tour][position] = answer(guide, tours[tour][position][1])
        if keep:
            kept[target] = guide

    with timing(router):
        for target in asking.keys() & kept.keys():
            use(target, kept[target])
    for _ in router.each(unknown, lambda position, guide: use(unknown[position], guide, position < room)):
        pass
    return answers


def _costs_between(
    router: Router, tours: Sequence[Sequence[Cell]], goals: Sequence[Cell], kept: dict[Target, Guide]
) -> Iterator[NDArray[np.float64]]:
    """As `best_order` takes them, from each tour's start and stops, and the goals."""
    moves = router.moves
    headings = moves.actions if moves.turn_cost else 1
    questions = []
    for start, *stops in tours:
        arrivals = [_arrival(moves, stop, heading) for stop in stops for heading in range(headings)]
        origins = np.array(_origins(moves, start, arrivals))
        questions.append([(target, origins) for target in arrivals + [Target(tuple(goals))] * bool(goals)])
    answers = _ask(router, questions, lambda guide, origins: guide.distances_at(origins), kept)
    for places, columns in zip(tours, answers, strict=True):
        size, of_stops = len(places) + 1, list(range(headings, len(places) * headings))
        columns += [np.zeros(1 + len(of_stops))] * (not goals)  # with no goals, ending is free
        between: NDArray[np.float64] = np.full((size * headings,) * 2, np.inf)
        between[np.ix_([0, *of_stops], [*of_stops, len(places) * headings])] = np.transpose(columns)
        between = between.reshape(size, headings, size, headings).swapaxes(1, 2)
        # A heading saves at most one turn later on, so it is never worth that much more to arrive in.
        least = between.min(axis=3, keepdims=True)
        yield np.where((between == least) | (between < least + moves.turn_cost), between, np.inf)


def _arrival(moves: Moves, stop: Cell, heading: int) -> Target:
    return Target((stop,), heading if moves.turn_cost else None)


def _origins(moves: Moves, start: Cell, arrivals: Sequence[Target]) -> list[int]:
    states = (moves.start_at(stop) if heading is None else moves.headed(stop, heading) for [stop], heading in arrivals)
    return [moves.start_at(start), *states]


def _legs(moves: Moves, places: Sequence[Cell], headings: Sequence[int], goals: Sequence[Cell]) -> list[Question]:
    """Each leg's end, and the state in which it begins."""
    arrivals = [_arrival(moves, stop, heading) for stop, heading in zip(places[1:], headings[1:-1], strict=True)]
    targets = [*arrivals, Target(tuple(goals or places[-1:]))]
    return list(zip(targets, _origins(moves, places[0], arrivals), strict=True))


def _straightest(moves: Moves, legs: Sequence[Question], ways: Sequence[Any]) -> tuple[Drive, list[int]]:
    """Of the cheapest drives along the legs, one with the fewest turns, and the step at which each leg begins.

    How best to arrive at a stop depends on how it is left, so all the legs' cheapest ways are joined into one graph.
    A node of it is `leg * moves.states + state`.
    """
    origins = np.array([*(origin for _, origin in legs), -1])
    leg = np.arange(len(legs)).repeat([len(states) for states, _ in ways])
    states, onwards = map(np.concatenate, zip(*ways, strict=True))
    leg_after = leg[:, None] + (onwards == origins[leg + 1, None])  # arriving begins the next leg
    nodes, rows = np.unique(leg * moves.states + states, return_index=True)
    graph = nodes.searchsorted((leg_after * moves.states + onwards)[rows]).astype(np.int32)
    is_end = (nodes[:, None] == moves.ends_at(*legs[-1][0]) + (len(legs) - 1) * moves.states).any(axis=1)
    way = descend(np.where(is_end, 0.0, 1.0), graph, np.zeros((1, moves.actions)), int(nodes.searchsorted(origins[0])))
    assert way is not None
    in_leg, driven = np.divmod(nodes[way[0]], moves.states)
    return measured(moves, driven, way[1]), in_leg.searchsorted(range(len(legs))).tolist()
