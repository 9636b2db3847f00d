"""Playing endless work: robots step by PIBT, and each is dealt a new goal as it reaches one."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gridrl.compile.jit import index, kernel
from gridrl.fleets.floor import Ints
from gridrl.fleets.pibt import NOBODY, Fleet, choose, fleet_on
from gridrl.fleets.tables import Tables
from gridrl.fleets.work.escort import ESCORT, SCRATCH, begin_step, end_step
from gridrl.fleets.workers import Tick

_ROBOT_STEPS_AT_ONCE = 2**19  # between two looks at Ctrl-C


class Deal(NamedTuple):
    """Tasks, and how they are handed out. Robot `k` begins with task `k`."""

    tasks: Ints  # a row for each task, with the cells to reach in order
    in_turn: bool  # a robot takes the next task that nobody has had, and not the one a whole fleet further on
    repeats: bool  # after the last task comes the first again


class Played(NamedTuple):
    paths: Ints  # by step and robot, the cell
    reached: int


class _Shift(NamedTuple):
    order: Ints  # the robots, with the one whose goal has waited longest first
    stops: NDArray[np.int64]  # where each has got to in the tasks, counted in goals
    totals: NDArray[np.int64]  # the goals reached, and the tasks dealt
    escort: NDArray[Any]
    scratch: NDArray[Any]


def play(
    tables: Tables, starts: Ints, deal: Deal, steps: int, random: np.random.Generator, tick: Tick, plain: bool = False
) -> Played:
    """With `plain`, it is PIBT as first published: no swap rule, no escort, and no courtesy."""
    floor, count = tables.floor, len(starts)
    fleet = fleet_on(tables, starts, floor.dead_ends & (not plain), random, courteous=not plain)
    paths = np.empty((steps + 1, count), np.int32)
    paths[0] = starts
    order, stops = random.permutation(count).astype(np.int32), np.arange(count) * deal.tasks.shape[1]
    fleet.robots["goal"] = deal.tasks.take(stops, mode="wrap")
    fleet.robots["goal"][count if deal.repeats else len(deal.tasks) :] = floor.size
    escort = np.zeros(1, ESCORT), np.zeros(0 if plain else floor.size, SCRATCH)
    shift, step = _Shift(order, stops, np.array([0, count]), *escort), 0
    while step < steps:
        tables.provide(fleet.robots["goal"], lambda: tick(0))
        fleet.robots["table"] = tables.row_of[fleet.robots["goal"]]
        until = min(steps, step + 1 + _ROBOT_STEPS_AT_ONCE // count)
        played = _play(fleet, shift, deal, tables.row_of, paths[step + 1 : until + 1])
        tick(played)
        step += played
    return Played(paths, int(shift.totals[0]))


@kernel
def _play(fleet: Fleet, shift: _Shift, deal: Deal, row_of: Ints, paths: Ints) -> int:
    """Fill the rows of `paths`, or as many as come before a goal with no table. Returns how many."""
    order, stops, totals, escort, scratch = shift
    robots, cells, legs, no_goal = fleet.robots, fleet.cells, deal.tasks.shape[1], len(fleet.cells)
    for step in range(len(paths)):
        first, is_table_missing = order[0], False
        gives_up = len(scratch) > 0 and begin_step(fleet, escort[0], scratch, first)
        for number in order:
            if robots[index(number)]["next"] < 0:
                choose(fleet, number)
        end_step(fleet, escort[0], scratch)
        busy = done = 0
        for number in order:
            robot = robots[index(number)]
            cells[index(robot["cell"])]["holds"] = NOBODY
            is_done = (robot["next"] == robot["goal"]) | (robot["goal"] == no_goal) | (gives_up & (number == first))
            order[index(busy)] = fleet.stack[index(done)] = number
            busy, done = busy + (not is_done), done + is_done
        for place in range(done):
            order[index(busy + place)] = fleet.stack[index(place)]
        for number in range(len(robots)):
            robot = robots[index(number)]
            there = paths[index(step), index(number)] = robot["next"]
            robot["cell"], robot["next"] = there, NOBODY
            cells[index(there)]["holds"], cells[index(there)]["claim"] = number, NOBODY
            if there == robot["goal"]:
                task, leg = divmod(stops[index(number)] + 1, legs)
                if leg == 0:
                    task = totals[1] if deal.in_turn else task - 1 + len(robots)
                    totals[1] += 1
                totals[0] += 1
                stops[index(number)] = task * legs + leg
                goal = deal.tasks[task % len(deal.tasks), leg] if deal.repeats or task < len(deal.tasks) else no_goal
                robot["goal"], robot["table"] = goal, row_of[goal]
                is_table_missing |= row_of[goal] < 0
        if is_table_missing:
            return step + 1
    return len(paths)
