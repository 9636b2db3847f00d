"""Sixteen runs at a time in vector registers, for the commonest job.

That is a deterministic world with four legal actions, an ε-greedy agent with one table, and no schedules.
The rule, the explorer and the random streams are the very functions that the general kernel calls, and the
results are the same to the bit. Only ending an episode leaves the registers.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gridrl import rng
from gridrl.agents.rules import UNDECIDED, td_target, td_update
from gridrl.engine.lane_access import (
    as_bits,
    gather_field,
    gather_pairs,
    gather_rows,
    in_lane,
    load,
    lowest_bit,
    scatter,
)
from gridrl.engine.learning import Job, record_episode
from gridrl.jit import compiled, index, inlined, kernel
from gridrl.lanes import WIDTH, cast, where


@compiled
class LaneRows(NamedTuple):
    """One row from each lane's table."""

    columns: Any

    def value(self, action: Any) -> Any:
        up, right, down, left = self.columns
        return where(action < 2, where(action == 0, up, right), where(action == 2, down, left))

    def width(self) -> int:
        return 4

    def average(self) -> Any:
        up, right, down, left = self.columns
        return (up + right + down + left) / 4


@inlined
def _burst(job: Job, numbers: NDArray[np.int32], first: int, rounds: int) -> None:
    """Step runs `numbers[first : first + WIDTH]` together, `rounds` times or until one of them stops."""
    runs, walkers, values, models = job.runs, job.walkers, job.tables.values, job.task.models
    group = load(numbers, first)
    table, time_limit = (
        cast(gather_field(runs, group, "table"), np.int32),
        gather_field(runs, group, "time_limit"),
    )
    alpha, gamma = gather_field(runs, group, "alpha"), gather_field(runs, group, "gamma")
    epsilon = gather_field(runs, group, "explore")
    model = gather_field(walkers, group, "world") * models.entries_per_world
    stream, state = gather_field(walkers, group, "stream"), gather_field(walkers, group, "state")
    elapsed, earned = gather_field(walkers, group, "elapsed"), gather_field(walkers, group, "earned")
    planned = gather_field(walkers, group, "action")

    done = 0
    while done < rounds:
        row = LaneRows(gather_rows(values, table + state * 4))
        chosen = job.chooser.choose(row, epsilon, rng.draw(stream, rng.ACTING))
        action = where(planned == UNDECIDED, chosen, planned) if job.rule.commits() else chosen
        entry = state * 4 + action
        reward, state = gather_pairs(models.outcomes, model + entry)
        terminal = state < 0
        state = where(terminal, 0, state)
        next_row = LaneRows(gather_rows(values, table + state * 4))
        future, next_action = job.rule.future(next_row, job.chooser, epsilon, rng.draw(stream, rng.BACKUP))
        target = where(terminal, reward, td_target(reward, gamma, future))
        scatter(values, table + entry, td_update(row.value(action), target, alpha))

        stream, elapsed, earned, done = rng.skip(stream, 1), elapsed + 1, earned + reward, done + 1
        ended = terminal | (elapsed >= time_limit)
        to_restart = as_bits(ended)
        while to_restart:
            lane = lowest_bit(to_restart)
            to_restart &= to_restart - 1
            number = numbers[index(first + lane)]
            run = runs[index(number)]
            if record_episode(
                job.curves, run, number, run["steps"] + done, in_lane(elapsed, lane), in_lane(earned, lane)
            ):
                rounds = done
            start = job.task.first_state(walkers[index(number)], rng.draw(in_lane(stream, lane), rng.START))
            state = where(group == number, start, state)
        planned, elapsed, earned = (
            where(ended, UNDECIDED, next_action),
            where(ended, 0, elapsed),
            where(ended, 0, earned),
        )

    for lane in range(WIDTH):
        number = index(numbers[first + lane])
        runs[number]["steps"] += done
        walker = walkers[number]
        walker["stream"], walker["state"], walker["action"] = (
            in_lane(stream, lane),
            in_lane(state, lane),
            in_lane(planned, lane),
        )
        walker["elapsed"], walker["earned"] = in_lane(elapsed, lane), in_lane(earned, lane)


@kernel
def learn_in_lanes(job: Job, numbers: NDArray[np.int32], halt: NDArray[np.int64]) -> None:
    """Train the runs in `numbers`, which it reorders, until fewer than `WIDTH` of them have steps left."""
    first = 0  # the runs before this have stopped
    while first + WIDTH <= len(numbers) and not halt[0]:
        rounds, stopped = 2**16, first
        for position in range(first, first + WIDTH):
            run = job.runs[numbers[position]]
            rounds = min(rounds, run["stop"] - run["steps"])
            if run["steps"] >= run["stop"]:
                numbers[position], numbers[stopped] = numbers[stopped], numbers[position]
                stopped += 1
        if stopped == first:
            _burst(job, numbers, first, rounds)
        first = stopped
