"""The best order of many stops, by integer programming.

A free leg from the end back to the start makes the route a circuit.
The integer program has a variable for each leg, and gains a constraint against each shorter circuit that turns up in
a solution (Dantzig, Fulkerson and Johnson 1954).
"""

import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import optimize, sparse
from scipy.sparse import csgraph

from gridrl.routing.reorder import Order, best_headings, improved, total

Floats = NDArray[np.float64]
Mask = NDArray[np.bool_]

_PRECISION = 1e-6  # the solver's, on costs scaled so that a good order costs `_SCALED_TOTAL`
_SCALED_TOTAL = 1e4


def by_programming(between: Floats, seconds: float, report: Callable[[float], object] = bool) -> Order:
    """The arguments are those of `best_order`."""
    deadline, count, least_legs = time.monotonic() + seconds, len(between), between.min(axis=(2, 3))

    def cost_of(order: list[int]) -> float:
        return best_headings(between, order)[0]

    # A stop that leads to more places must come first, so this order is possible, and improving keeps it so.
    by_reach = 1 + np.argsort(np.isinf(least_legs[1:-1, 1:-1]).sum(axis=1), kind="stable")
    best = improved(least_legs, [0, *by_reach.tolist(), count - 1])
    if not (cost := cost_of(best)):
        return Order(best, cost, True)
    scale = _SCALED_TOTAL / cost
    program = _Program(between * scale)
    whole = bool((between == np.rint(between)).all())
    bound, relaxed = program.first_bound, True

    def least() -> float:
        """Whole legs make a whole total."""
        return float(np.ceil((bound - _PRECISION) / scale) if whole else bound / scale)

    while (cost - least()) * scale > 2 * _PRECISION:
        report(least() / cost)
        if (left := deadline - time.monotonic()) <= 0:
            return Order(best, least(), False)
        # Linear programs are quick, and find most of the constraints that the integer ones need.
        flow, lowest = program.relax(left) if relaxed else program.solve(left, cost * scale)
        if flow is None:
            return Order(best, least(), False)
        found = _followed(least_legs, flow, best)
        best = min(best, found, improved(least_legs, found), key=cost_of)
        cost, bound = cost_of(best), max(bound, lowest)
        relaxed &= program.forbid_circuits(flow if program.two_way else flow + flow.T)
    return Order(best, cost, True)


class _Program:
    """Where costs are the same both ways, a leg has no direction, which halves the variables and solves far sooner."""

    def __init__(self, between: Floats) -> None:
        count, headings = between.shape[1:3]
        self.count = count
        among_stops = between[1:-1, 1:-1, 0, 0]
        self.two_way = headings == 1 and np.allclose(among_stops, among_stops.T, rtol=1e-12, atol=0)
        pairs = np.triu(np.ones((count, count), bool), 1) if self.two_way else ~np.eye(count, dtype=bool)
        pairs[-1], pairs[:, 0], pairs[0, -1] = False, False, False
        usable = np.isfinite(between) & pairs[..., None, None]
        self.tails, self.heads, leaving_in, arriving_in = np.nonzero(usable)
        self.costs, legs = between[usable], np.arange(len(self.tails))
        others = np.where(np.eye(count, dtype=bool), np.inf, between.min(axis=(2, 3)))
        self.first_bound = float(others[:-1, 1:-1].min(axis=0).sum())  # each stop must be reached

        def touching(rows: NDArray[np.intp], size: int) -> sparse.csr_array:
            return sparse.csr_array((np.ones(len(legs)), (rows, legs)), (size, len(legs)))

        leaves, enters = touching(self.tails, count), touching(self.heads, count)
        is_left, is_entered = 1.0 * (np.arange(count) < count - 1), 1.0 * (np.arange(count) > 0)
        if self.two_way:
            self.degrees, self.wanted = leaves + enters, is_left + is_entered
        else:  # each place is left once, and each stop in the heading in which it was reached
            through = touching(self.heads * headings + arriving_in, count * headings)
            through -= touching(self.tails * headings + leaving_in, count * headings)
            self.degrees = sparse.vstack([leaves, through[headings:-headings]], format="csr")
            self.wanted = np.r_[is_left, np.zeros((count - 2) * headings)]
        self.insides, self.most_inside = sparse.csr_array((0, len(legs))), np.zeros(0)
        self.least_with = np.zeros(len(legs))  # no order that uses the leg costs less

    def relax(self, seconds: float) -> tuple[Floats | None, float]:
        """Solve with fractions of legs allowed. Returns the share of each leg, as a matrix, and a bound."""
        constraints = self.insides, self.most_inside, self.degrees, self.wanted
        found = optimize.linprog(self.costs, *constraints, bounds=(0, 1), options={"time_limit": seconds})
        if not found.success:
            return None, 0.0
        self.least_with = found.fun + found.lower.marginals
        return self._flow(found.x), found.fun

    def solve(self, seconds: float, to_beat: float) -> tuple[Floats | None, float]:
        """As `relax`, in whole legs, and without those that can be in no order as good as `to_beat`."""
        found = _aside(
            optimize.milp,
            self.costs,
            integrality=1,
            bounds=(0, 1.0 * (self.least_with <= to_beat + 1e3 * _PRECISION)),
            constraints=[(self.degrees, self.wanted, self.wanted), (self.insides, -np.inf, self.most_inside)],
            options={"time_limit": seconds, "mip_rel_gap": 0},
        )
        if found.x is None:
            return None, 0.0
        taken = np.rint(found.x)
        return self._flow(taken), self.costs @ taken if found.success else found.mip_dual_bound

    def forbid_circuits(self, joined: Floats) -> bool:
        """Among any few places there is one leg fewer than places. Add that for each set that breaks it."""
        joined[0, -1] = joined[-1, 0] = 1.0
        parts, part_of = csgraph.connected_components(sparse.csr_array(joined > 1e-9))
        sets = [part_of == part for part in range(parts)] if parts > 1 else list(_loosely_joined(joined))
        for inside in sets:
            inside = inside if 2 * inside.sum() <= self.count else ~inside
            row = sparse.csr_array(1.0 * (inside[self.tails] & inside[self.heads])[None])
            self.insides = sparse.vstack([self.insides, row], format="csr")
            self.most_inside = np.append(self.most_inside, inside.sum() - 1 - int(inside[0] & inside[-1]))
        return bool(sets)

    def _flow(self, shares: Floats) -> Floats:
        flow = np.zeros((self.count, self.count))
        np.add.at(flow, (self.tails, self.heads), shares)
        return flow + flow.T if self.two_way else flow


def _aside(function: Callable[..., Any], *arguments: Any, **options: Any) -> Any:
    """Call it on another thread, so that this one hears Ctrl-C. The solver then runs on unheard to its time limit."""
    answer: Future[Any] = Future()

    def call() -> None:
        try:
            answer.set_result(function(*arguments, **options))
        except Exception as error:
            answer.set_exception(error)

    threading.Thread(target=call, daemon=True).start()
    return answer.result()


def _loosely_joined(joined: Floats) -> Iterator[Mask]:
    """Sets of places with less than two legs to the rest, from the phases of Stoer and Wagner's minimum cut."""
    joined, members = joined.copy(), np.eye(len(joined), dtype=bool)
    merged = np.zeros(len(joined), bool)
    for others in range(len(joined) - 1, 0, -1):
        pull, last = np.where(merged, -np.inf, 0.0), 0
        for _ in range(others):
            pull += joined[last]
            pull[last] = -np.inf
            before, last = last, int(pull.argmax())
        if pull[last] < 2 - 1e-4:
            yield members[last].copy()
        joined[before] += joined[last]
        joined[:, before] += joined[:, last]
        members[before] |= members[last]
        merged[last] = True


def _followed(between: Floats, flow: Floats, otherwise: list[int]) -> list[int]:
    """An order that takes the solution's legs where it can, and else the nearest stop."""
    order, left = [0], list(range(1, len(between) - 1))
    while left:
        order.append(left.pop(np.lexsort((between[order[-1], left], -flow[order[-1], left]))[0]))
    order.append(len(between) - 1)
    return order if total(between, order) < np.inf else otherwise
