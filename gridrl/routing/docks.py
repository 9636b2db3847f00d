"""Routes from some starts to the nearest of some docks, by a table or by a router."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gridrl.compile.jit import timing
from gridrl.maps.layout import Cell
from gridrl.maps.moves import Moves
from gridrl.planning.routes import Route, cost_map
from gridrl.routing.router import Router

SWEEPING = "prioritised sweeping"
_LARGEST_FOR_A_TABLE = 1000  # free cells


@dataclass(frozen=True)
class Work:
    """What finding some routes took.

    Attributes:
        learner: the method's name, or None if nothing was learned.
        values: gives a value for each cell, for a picture.
        returns: with slip, the learned policy's expected return and the best possible.
    """

    learner: str | None
    updates: int
    seconds: float
    values: Callable[[], NDArray[Any]] | None = None
    returns: tuple[float, float] | None = None

    @classmethod
    def of(cls, router: Router, values: Callable[[], NDArray[Any]] | None = None) -> "Work":
        return cls(None if router.plan else SWEEPING, router.updates, router.seconds, values)


def suits_q_learning(moves: Moves) -> bool:
    """Its values come down by the cheapest move's cost a visit, so uneven costs slow it as a large map does."""
    return moves.uniform and int(moves.free.sum()) <= _LARGEST_FOR_A_TABLE


def by_router(router: Router, starts: Sequence[Cell], docks: Sequence[Cell]) -> tuple[list[Route], Work]:
    guide = router.towards(docks)
    with timing(router):
        routes = [guide.route(start) for start in starts]
    return routes, Work.of(router, lambda: cost_map(router.moves.layout, guide.distances_at))


def by_table(
    moves: Moves,
    starts: Sequence[Cell],
    docks: Sequence[Cell],
    slip: float,
    agent_changes: Mapping[str, float],
    **run: Any,
) -> tuple[list[Route], Work]:
    """Train on a warehouse: one table that leads from every cell to the nearest dock. `run` goes to `train`."""
    # A router needs none of these, which take longer to import than it takes to find a route.
    from gridrl.agents.rules import CertaintyEquivalence, PrioritisedSweeping
    from gridrl.training.setup.defaults import default_agent
    from gridrl.training.train import train
    from gridrl.worlds.grid.warehouse import Warehouse

    layout = moves.layout
    # With slip the figures are expectations, and those from the one start that was asked for say most.
    only = starts[0] if slip and len(starts) == 1 and starts[0] not in docks else None
    world = Warehouse(layout, docks, start=only, moves=moves.actions, turn_cost=moves.turn_cost, slip=slip)
    for start in starts:
        world.state_of(start, "start")
    agent = default_agent(world).replace(**agent_changes)
    result = train(world, agent, **run)

    def values() -> NDArray[Any]:
        known = np.where(world.model.reachable, result.q[0].max(axis=1), np.nan)
        return np.fmax.reduce(known.reshape(-1, *layout.shape))  # each cell in its best heading

    returns = (earned := result.expected_return().item(), earned + result.gap().item()) if slip else None
    routes = [result.route(start) for start in starts]
    learner = {PrioritisedSweeping: SWEEPING, CertaintyEquivalence: "certainty equivalence"}.get(
        type(agent), "Q-learning"
    )
    return routes, Work(learner, result.updates, result.seconds, values, returns)
