"""One environment's step. Time limits and restarts are written here, once, for every world and device."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gridrl.compile import rng
from gridrl.compile.columns import Columns, Fixed, put_row, row_of, size
from gridrl.compile.draws import Halves, Random, halves, random_at
from gridrl.compile.jit import index, inlined
from gridrl.worlds.dynamics import Dynamics, State
from gridrl.worlds.observers import Observer

# What a kernel does. With NEXT_STEP, environments that had ended restart in place of stepping. With SAME_STEP, those
# that end restart at once. NO_AUTORESET steps them all, and RESET steps none and restarts those marked as ended.
NEXT_STEP, SAME_STEP, NO_AUTORESET, RESET = range(4)

Observers = tuple[Observer, ...]
Shown = tuple[NDArray[Any], ...]  # for each of a batch's outputs, an array with its rows end to end


class Episodes(NamedTuple):
    """Times are counted from one tick that all environments share, so that a step needn't write them."""

    states: Columns
    streams: NDArray[np.uint64]  # each environment's position, as of tick 0
    deadlines: NDArray[np.uint32]  # the tick on which its episode is cut off, modulo 2**32
    ended: NDArray[np.bool_]
    time_limit: int  # 0 for none
    skips_ended: Fixed  # this and the next two are a `Batch`'s flags, as 0 or 1
    draws_once: Fixed
    truncates: Fixed


class Outputs(NamedTuple):
    shown: Shown
    rewards: NDArray[np.float64]
    terminated: NDArray[np.bool_]
    truncated: NDArray[np.bool_]


class Resets(NamedTuple):
    """With SAME_STEP: which environments were reset, and what they showed last. A kernel writes only their rows."""

    mask: NDArray[np.bool_]
    shown: Shown


@inlined
def stream_of(episodes: Episodes, tick: int, env: int) -> Halves:
    return halves(rng.skip(episodes.streams[index(env)], tick))


@inlined
def move(dynamics: Dynamics, episodes: Episodes, env: int, actions: NDArray[Any], random: Random, out: Outputs) -> None:
    outcome = dynamics.step(row_of(episodes.states, env), row_of(actions, env), random)
    put_row(episodes.states, env, outcome[0])
    _put_reward(out.rewards, env, outcome[1])
    out.terminated[index(env)] = outcome[2]
    if size(episodes.truncates):
        out.truncated[index(env)] = outcome[-1]


@inlined
def _put_reward(rewards: NDArray[np.float64], env: int, reward: Any) -> None:
    if rewards.ndim == 1:
        rewards[index(env)] = reward
    else:
        for agent in range(len(reward)):
            rewards[index(env), index(agent)] = reward[index(agent)]


@inlined
def _clear_reward(rewards: NDArray[np.float64], env: int) -> None:
    if rewards.ndim == 1:
        rewards[index(env)] = 0.0
    else:
        for agent in range(rewards.shape[1]):
            rewards[index(env), index(agent)] = 0.0


@inlined
def check_time(episodes: Episodes, tick: int, env: int, out: Outputs) -> None:
    overdue = np.uint32(np.uint64(tick) - episodes.deadlines[index(env)]) < np.uint32(2**31)
    truncated = (episodes.time_limit > 0) & overdue
    if size(episodes.truncates):
        truncated |= out.truncated[index(env)]
    out.truncated[index(env)] = truncated
    episodes.ended[index(env)] = truncated | out.terminated[index(env)]


@inlined
def restart(
    dynamics: Dynamics,
    observers: Observers,
    episodes: Episodes,
    tick: int,
    mode: int,
    env: int,
    out: Outputs,
    resets: Resets,
) -> None:
    last = row_of(episodes.states, env)
    if mode == NEXT_STEP:
        _clear_reward(out.rewards, env)
        out.terminated[index(env)] = out.truncated[index(env)] = False
    else:  # use up a step's draws, so that a seed plays alike in every mode
        episodes.streams[index(env)] = rng.skip(episodes.streams[index(env)], 1)
    if mode == SAME_STEP:
        resets.mask[index(env)] = True
        show(dynamics, observers, last, resets.shown, env)
    put_row(episodes.states, env, dynamics.reset(last, random_at(stream_of(episodes, tick, env), rng.START)))
    episodes.deadlines[index(env)] = (tick + episodes.time_limit) & 0xFFFFFFFF
    episodes.ended[index(env)] = False


@inlined
def show(dynamics: Dynamics, observers: Observers, state: State, shown: Shown, env: int) -> None:
    observers[0].show(dynamics, state, shown[0], env)
    if len(observers) > 1:  # each has a class of its own, so no compiled loop can go through them
        show(dynamics, observers[1:], state, shown[1:], env)
