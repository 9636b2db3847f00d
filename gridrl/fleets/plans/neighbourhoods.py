"""Improving a plan by large-neighbourhood search (Li et al. 2021).

Take out the paths of a late robot and of a few that are in its way, plan them again one by one round all the rest, and
keep the result unless it costs more.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gridrl.checks import fits_in_memory
from gridrl.compile.draws import Random
from gridrl.compile.jit import index, inlined, kernel
from gridrl.fleets.floor import WAIT, Costs, Ints
from gridrl.fleets.pibt import random_from
from gridrl.fleets.plans.intervals import Timetable, find_path, is_taken, toggle
from gridrl.fleets.tables import Tables

_SIZES = (2, 4, 8, 16)  # of a group
_PATHS_AT_ONCE = 128  # between two looks at the clock and at Ctrl-C
_ROUNDING = 1 + 1e-6  # in a float32 table

# `end` is the step of its last arrival, `least` what it would cost alone, and `table` its goal's row.
_ROBOT = np.dtype([("cost", "f8"), ("least", "f8"), ("end", "i8"), ("goal", "i4"), ("table", "i4")], align=True)


class _Plan(NamedTuple):
    robots: NDArray[Any]
    paths: Ints  # by robot and step, up to its `end`
    values: Costs
    group: Ints
    drafts: Ints  # the group's new paths
    draft_ends: NDArray[np.int64]


class Neighbourhoods:
    def __init__(self, tables: Tables, paths: Ints, ends: NDArray[Any], random: np.random.Generator) -> None:
        """`ends` is the step of each robot's last arrival."""
        words, count, most = len(paths) // 64 + 2, paths.shape[1], max(_SIZES)
        size = words * (40 * tables.floor.size + 256 * count)
        fits_in_memory(f"improving a plan of {len(paths):,} steps", size, "allow no time for it")
        robots, by_robot = np.zeros(count, _ROBOT), np.empty((count, 64 * words), np.int32)
        robots["end"], robots["goal"], robots["table"] = ends, paths[-1], tables.row_of[paths[-1]]
        robots["least"], by_robot[:, : len(paths)] = tables.values[robots["table"], paths[0]], paths.T
        drafts = np.zeros(most, np.int32), np.zeros((most, 64 * words), np.int32), np.zeros(most, np.int64)
        self._plan, self._table = _Plan(robots, by_robot, tables.values, *drafts), Timetable.empty(tables.floor, words)
        self._random, self._draws, self._gains = random, random_from(random), np.full(len(_SIZES), 1e3)
        _enter(self._table, self._plan)

    @property
    def cost(self) -> float:
        return float(self._plan.robots["cost"].sum())

    @property
    def meets_bound(self) -> bool:
        return bool((self._plan.robots["cost"] <= self._plan.robots["least"] * _ROUNDING).all())

    @property
    def paths(self) -> Ints:
        """By step and robot."""
        ends = self._plan.robots["end"]
        return self._plan.paths[np.arange(len(ends)), np.minimum(np.arange(ends.max() + 1)[:, None], ends)]

    def advance(self, paths: int = _PATHS_AT_ONCE) -> None:
        """Plan about so many paths again. Sizes of group that have lately saved more are tried more often."""
        weights = self._gains + 0.05 * self._gains.max() + 1e-9
        which, before = self._random.choice(len(_SIZES), p=weights / weights.sum()), self.cost
        _improve(self._table, self._plan, self._draws, _SIZES[which], paths // _SIZES[which])
        self._gains[which] += 0.2 * (max(0, before - self.cost) - self._gains[which])


@kernel
def _enter(table: Timetable, plan: _Plan) -> None:
    for number in range(len(plan.robots)):
        plan.robots[number]["cost"] = toggle(table, plan.paths[number], plan.robots[number]["end"])


@kernel
def _improve(table: Timetable, plan: _Plan, random: Random, most: int, rounds: int) -> None:
    robots, group, drafts = plan.robots, plan.group, plan.drafts
    for _ in range(rounds):
        size, slack = _gather(table, plan, random, most), 0.0
        for place in range(size):
            other = random.integers(place + 1)
            group[place], group[other] = group[other], group[place]
        for number in group[:size]:
            slack += toggle(table, plan.paths[number], robots[number]["end"]) * _ROUNDING - robots[number]["least"]
        planned = 0
        while planned < size:
            robot, drafts[planned, 0] = robots[group[planned]], plan.paths[group[planned], 0]
            values, most_cost = plan.values[robot["table"]], robot["least"] + slack
            end = plan.draft_ends[planned] = find_path(table, values, drafts[planned], robot["goal"], most_cost, random)
            if end < 0:
                break
            slack, planned = most_cost - toggle(table, drafts[planned], end), planned + 1
        for place in range(planned):
            end = plan.draft_ends[place]
            toggle(table, drafts[place], end)
            if planned == size:
                robots[group[place]]["end"] = end
                for time in range(end + 1):
                    plan.paths[group[place], time] = drafts[place, time]
        for number in group[:size]:
            robots[number]["cost"] = toggle(table, plan.paths[number], robots[number]["end"])


@inlined
def _gather(table: Timetable, plan: _Plan, random: Random, most: int) -> int:
    """Fill `group` with a late robot, and those that it would meet on quicker ways. Returns how many there are."""
    robots, group, latest = plan.robots, plan.group, -1.0
    for _ in range(16):
        number = random.integers(len(robots))
        lateness = (robots[number]["cost"] - robots[number]["least"] + 0.01) * random.uniform(0.0, 1.0) ** 4
        group[0], latest = number if lateness > latest else group[0], max(latest, lateness)
    size = 1
    for _ in range(most):
        number = group[random.integers(size)]
        robot, values = robots[number], plan.values[robots[number]["table"]]
        time = random.integers(robot["end"] + 1)
        here = plan.paths[number, time]
        while time < robot["end"] and size < most:
            there, lowest = here, np.inf
            for action in range(5):
                near = table.beside[here, action]
                rank = table.costs[here, action] + values[near] + random.uniform(0.0, 1.2)
                there, lowest = near if rank < lowest else there, min(rank, lowest)
            time += 1
            if is_taken(table, WAIT, there, time) or table.parked[there] <= time:
                size = _add_occupant(plan, size, there, time)
            elif is_taken(table, WAIT, here, time) and is_taken(table, WAIT, there, time - 1):
                size = _add_occupant(plan, size, here, time)
            here = there
    return size


@inlined
def _add_occupant(plan: _Plan, size: Any, cell: Any, time: Any) -> Any:
    number = 0
    while plan.paths[index(number), index(min(time, plan.robots[index(number)]["end"]))] != cell:
        number += 1
    plan.group[size], place = number, 0
    while plan.group[place] != number:
        place += 1
    return size + (place == size)
