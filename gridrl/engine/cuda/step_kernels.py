"""The GPU's stepping loops: one thread for each environment."""

from typing import Any, NamedTuple

import numpy as np
from numba import cuda

from gridrl.compile.columns import row_of
from gridrl.compile.draws import random_at
from gridrl.compile.jit import inlined
from gridrl.compile.rng import OUTCOME
from gridrl.engine.cuda.launching import gpu_kernel
from gridrl.engine.cuda.memory import DeviceArray
from gridrl.engine.stepping import (
    NEXT_STEP,
    NO_AUTORESET,
    RESET,
    SAME_STEP,
    Episodes,
    Observers,
    Outputs,
    Resets,
    check_time,
    move,
    restart,
    show,
    stream_of,
)
from gridrl.worlds.dynamics import Dynamics

INVALID, ENDED = range(2)  # the faults that stop a step


class Intake(NamedTuple):
    """What `check_actions` writes. The first two are flat."""

    ready: DeviceArray  # the actions, in the type that `advance` takes
    refused: DeviceArray  # those that are invalid: numba-cuda can't read one from a reversed view
    faults: DeviceArray  # each is lowered to the first action, or environment, that has it


@gpu_kernel
def check_actions(given: DeviceArray, low: Any, high: Any, mode: int, ended: DeviceArray, intake: Intake) -> None:
    position = cuda.grid(1)
    ready, refused, faults = intake
    if position >= len(ready):
        return
    action = np.float64(_in_reading_order(given, position))
    within = low <= action <= high
    if within:
        ready[position] = action
    if not within or ready[position] != action:  # a fraction doesn't survive conversion to an integer
        refused[position] = action
        cuda.atomic.min(faults, INVALID, position)
    if mode == NO_AUTORESET and position < len(given) and ended[position]:
        cuda.atomic.min(faults, ENDED, position)


@inlined
def _in_reading_order(array: DeviceArray, position: int) -> Any:
    """numba-cuda's own `squeeze` and `ravel` walk a strided array in Python."""
    if array.ndim == 1:
        return array[position]
    return array[position // array.shape[1], position % array.shape[1]]


@gpu_kernel
def advance(
    dynamics: Dynamics,
    observers: Observers,
    episodes: Episodes,
    tick: int,
    mode: int,
    actions: DeviceArray,
    out: Outputs,
    resets: Resets,
    chosen: DeviceArray,
) -> None:
    """Do what `mode` says to every environment. RESET restarts those in the mask `chosen`."""
    env = cuda.grid(1)
    if env >= len(actions):
        return
    restarts = chosen[env] if mode == RESET else mode == NEXT_STEP and episodes.ended[env]
    if mode != RESET and not restarts:
        move(dynamics, episodes, env, actions, random_at(stream_of(episodes, tick, env), OUTCOME), out)
        check_time(episodes, tick, env, out)
        restarts = mode == SAME_STEP and episodes.ended[env]
    if restarts:
        restart(dynamics, observers, episodes, tick, mode, env, out, resets)
    show(dynamics, observers, row_of(episodes.states, env), out.shown, env)


@gpu_kernel
def clear(array: DeviceArray) -> None:
    position = cuda.grid(1)
    if position < len(array):
        array[position] = 0


@gpu_kernel
def keep_chosen_rows(flat: DeviceArray, chosen: DeviceArray, copy_of_chosen: DeviceArray) -> None:
    """Clear the other environments' rows."""
    env, width = cuda.grid(1), len(flat) // len(chosen)
    if env < len(chosen):
        copy_of_chosen[env] = chosen[env]
        if not chosen[env]:
            for position in range(env * width, (env + 1) * width):
                flat[position] = 0
