"""Where a fleet's starts and goals come from."""

from collections.abc import Sequence

import numpy as np
from scipy.sparse import csgraph

from gridrl.errors import GridrlError, MapError
from gridrl.fleets.floor import Floor, Ints
from gridrl.fleets.work.play import Deal
from gridrl.fleets.work.problem import FleetProblem
from gridrl.maps.arguments import Place, as_cells
from gridrl.maps.layout import Layout


class Work:
    """The tasks on one floor.

    Attributes:
        goals: their cells, as often as they are listed.
        stations: where a robot goes after each of them, if there are any.
        cells: every cell that can be a goal, once.
        source: where the goals come from, in words.
    """

    def __init__(
        self,
        source: Layout | FleetProblem,
        goals: Sequence[Place] | None = None,
        picks: Sequence[Place] | None = None,
        stations: Sequence[Place] = (),
    ) -> None:
        self.floor = floor = Floor(source.layout if isinstance(source, FleetProblem) else source)
        self.stations = self.starts = floor.numbers("station", [])
        self._order: tuple[bool, bool] | None = None  # `in_turn` and `repeats`, if the goals are not drawn
        if not floor.size:
            raise MapError("the map has no free cell")
        parts = csgraph.connected_components(floor.graph, connection="strong")[1]
        if isinstance(source, FleetProblem):
            if goals is not None or picks is not None or len(stations):
                raise GridrlError("a problem has its own tasks, so it takes no goals, picks or stations")
            self.starts, self.goals = floor.numbers("start", source.starts), floor.numbers("goal", source.tasks)
            self._order = source.order
            self.source = f"the problem's {len(self.goals):,} tasks, dealt {source.strategy}"
        else:
            self.stations = floor.numbers("station", as_cells(stations))
            self._choose_goals(goals, picks, parts)
        self.cells = np.unique(np.concatenate([self.goals, self.stations]))
        if not len(self.goals) or (len(self.cells) < 2 and not len(self.starts)):
            raise GridrlError("endless work needs at least two different cells for robots to go between")
        self._region = np.flatnonzero(parts == np.bincount(parts[self.cells]).argmax()).astype(np.int32)
        self._check_reach()

    def _choose_goals(self, goals: Sequence[Place] | None, picks: Sequence[Place] | None, parts: Ints) -> None:
        floor, layout = self.floor, self.floor.layout
        if goals is not None and picks is not None:
            raise GridrlError("give goals to draw from, or picks to take in order, but not both")
        if picks is not None:
            self.goals, self._order = floor.numbers("pick", as_cells(picks)), (True, True)
            self.source = f"the {len(self.goals):,} picks, in order and over again"
        elif goals is not None:
            self.goals = np.unique(floor.numbers("goal", as_cells(goals)))
            self.source = f"drawn from the {len(self.goals):,} given"
        else:
            is_one_route = len(layout.starts) <= 1 and len(layout.goals) <= 1
            marks = set() if is_one_route else {*layout.starts, *layout.goals} - {*layout.places.values()}
            named = floor.numbers(
                "goal", [cell for cell in (*layout.places.values(), *sorted(marks)) if not layout.walls[cell]]
            )
            self.goals, kind = named[~np.isin(named, self.stations)], "places and marks of the plan"
            if len(set(self.goals)) < (1 if len(self.stations) else 2):
                largest = np.flatnonzero(parts == np.bincount(parts).argmax()).astype(np.int32)
                self.goals, kind = np.setdiff1d(largest, self.stations), "cells of the floor"
            self.source = f"drawn from the {len(self.goals):,} {kind}"
        if len(self.stations):
            self.source += f", with a trip to {'a' if len(self.stations) > 1 else 'the'} station after each"

    def _check_reach(self) -> None:
        floor, inside = self.floor, np.intersect1d(self.cells, self._region)[0]
        for goal in np.setdiff1d(self.cells, self._region)[:1]:
            raise floor.layout.misplaced(
                f"robots can't drive both to and from the goal {floor.describe(goal)}: there is no way between it "
                f"and {floor.describe(inside)}",
            )
        leads_in = csgraph.breadth_first_order(floor.graph.T, inside, return_predecessors=False)
        for robot in np.flatnonzero(~np.isin(self.starts, leads_in))[:1]:
            raise MapError(f"robot {robot} can't reach the goals from its start {floor.describe(self.starts[robot])}")
        floor.check_apart("start", self.starts)

    def check(self, robots: int) -> None:
        self.floor.check_room(robots, len(np.union1d(self._region, self.starts)))
        if any(not is_ring for _, is_ring in self.floor.corridors(self._region[:robots])):
            raise MapError("the floor is one corridor with no junction, so robots can never pass each other in it")

    def scored(self, robots: int, steps: int, random: np.random.Generator) -> tuple[Ints, Deal]:
        """The starts and the tasks of a run."""
        starts = self.drawn_starts(robots, random, self.starts[:robots])
        if self._order is None:
            return starts, self.drawn(robots, steps, random, self.goals)
        return starts, Deal(self._with_stations(self.goals, random), *self._order)

    def drawn_starts(self, robots: int, random: np.random.Generator, given: Ints | None = None) -> Ints:
        given = self.starts[:0] if given is None else given
        rest = np.setdiff1d(self._region, given, assume_unique=True)
        return np.concatenate([given, random.permutation(rest)[: robots - len(given)]])

    def drawn(self, robots: int, steps: int, random: np.random.Generator, goals: Ints) -> Deal:
        """A task for each robot and step. Each is any of `goals` but that robot's last."""
        jumps = random.integers(1, max(2, len(goals)), (steps + 1, robots), np.uint32)
        jumps[0] = random.integers(len(goals), size=robots)
        which = jumps.cumsum(axis=0, dtype=np.uint32, out=jumps).ravel() % np.uint32(len(goals))
        return Deal(self._with_stations(goals.take(which), random), False, True)

    def _with_stations(self, goals: Ints, random: np.random.Generator) -> Ints:
        return np.column_stack([goals, random.choice(self.stations, len(goals))] if len(self.stations) else [goals])
