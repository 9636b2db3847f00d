"""The CPU's stepping loops."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from gridrl.engine.stepping import Clocks, Outputs, check_time, move, restart_instead, restart_now
from gridrl.jit import index, kernel

_GROUP = 8


@kernel
def all_within(actions: NDArray[Any], low: Any, high: Any) -> bool:
    within = True
    for env in range(len(actions)):
        within &= (actions[env] >= low) & (actions[env] <= high)
    return within


@kernel
def step_range(
    fleet: Any, clocks: Clocks, tick: int, actions: NDArray[Any], out: Outputs, first: int, last: int
) -> None:
    """Step environments `first` to `last`, and restart those that had ended instead.

    Each concern has a loop of its own: without branches, they vectorise.
    """
    for env in range(index(first), index(last)):
        move(fleet, clocks, tick, env, actions[env], out)
    for env in range(index(first), index(last)):
        check_time(clocks, tick, env, out)
    for group in range(first, last, _GROUP):
        any_ended = False
        for offset in range(_GROUP):  # `ended` is padded to whole groups
            any_ended |= clocks.ended[index(group + offset)]
        if any_ended:
            for env in range(index(group), index(min(group + _GROUP, last))):
                if clocks.ended[env]:
                    restart_instead(fleet, clocks, tick, env, out)
    for env in range(index(first), index(last)):
        clocks.ended[env] = out.terminated[env] | out.truncated[env]


@kernel
def restart_chosen(fleet: Any, clocks: Clocks, tick: int, chosen: NDArray[np.int64], observations: Any) -> None:
    for env in chosen:
        restart_now(fleet, clocks, tick, index(env), observations)


@kernel
def show_all(fleet: Any, count: int, observations: Any) -> None:
    for env in range(index(count)):
        fleet.show(env, observations)


@kernel
def take_rows(table: NDArray[Any], rows: NDArray[np.int64], out: NDArray[Any]) -> None:
    """`out[:] = table[rows]`. NumPy calls memmove for each row of an odd size, which takes longer than a step."""
    for column in range(table.shape[1]):
        for env in range(len(rows)):
            out[env, column] = table[index(rows[env]), column]
