"""The CPU's stepping loops."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gridrl.compile.columns import Fixed, fixed, new_columns, row_of, size
from gridrl.compile.draws import Random, random_at
from gridrl.compile.jit import compiled, index, inlined, kernel
from gridrl.compile.rng import OUTCOME
from gridrl.compile.tuning import tune_vectors
from gridrl.compile.words import word_at
from gridrl.engine.stepping import (
    NEXT_STEP,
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

GROUP = 16  # flags that are tested at once; `ended` is whole groups long

_BLOCK = 1024
_ROOM = fixed(32), fixed(_BLOCK // 32 + 1)  # two factors, since Numba takes no tuple as long as a block


@compiled
class Drawn(NamedTuple):
    """Stands in for a `Random` that is asked for one word. Look-ups don't vectorise, but hashing beforehand does."""

    first: np.uint32

    def word(self) -> np.uint32:
        return self.first


@inlined
def _random_for(draws_once: Fixed, drawn: Drawn, fresh: Random) -> Any:
    if len(draws_once) == 1:  # Numba knows a tuple's length, and compiles only one side
        return drawn
    return fresh


@kernel
def all_within(low: Any, high: Any, actions: NDArray[Any]) -> bool:
    within = True
    for action in actions.flat:
        within &= (action >= low) & (action <= high)
    return within


@kernel
def advance(
    dynamics: Dynamics,
    observers: Observers,
    episodes: Episodes,
    tick: int,
    mode: int,
    actions: NDArray[Any],
    out: Outputs,
    resets: Resets,
    first: int,
    last: int,
) -> int:
    """Do what `mode` says to environments `first` to `last`, and count those that restart.

    A block of them goes through one loop for each stage: without branches, the loops vectorise.
    """
    tune_vectors()
    (listed, words), total = new_columns((np.int32(0), np.uint32(0)), _ROOM[0], _ROOM[1]), 0
    for start in range(first, last, _BLOCK):
        stop, count = min(start + _BLOCK, last), 0
        if mode == NEXT_STEP:
            count = _list_ended(episodes.ended, start, stop, listed)
        if mode != RESET:
            if size(episodes.draws_once):
                for env in range(start, stop):
                    words[index(env - start)] = random_at(stream_of(episodes, tick, env), OUTCOME).word()
            for env in range(start, stop):
                if not (size(episodes.skips_ended) and mode == NEXT_STEP and episodes.ended[index(env)]):
                    fresh, drawn = random_at(stream_of(episodes, tick, env), OUTCOME), Drawn(words[index(env - start)])
                    move(dynamics, episodes, env, actions, _random_for(episodes.draws_once, drawn, fresh), out)
            for env in range(start, stop):
                check_time(episodes, tick, env, out)
        if mode in (SAME_STEP, RESET):
            count = _list_ended(episodes.ended, start, stop, listed)
        for position in range(count):
            restart(dynamics, observers, episodes, tick, mode, start + listed[index(position)], out, resets)
        for env in range(start, stop):
            show(dynamics, observers, row_of(episodes.states, env), out.shown, env)
        total += count
    return total


@inlined
def _list_ended(ended: NDArray[np.bool_], start: int, stop: int, listed: NDArray[np.int32]) -> int:
    """With no branch for each environment, which the processor would often guess wrong."""
    count = 0
    for group in range(start // GROUP, (stop + GROUP - 1) // GROUP):
        if word_at(ended, GROUP * group) | word_at(ended, GROUP * group + 8):
            for env in range(max(GROUP * group, start), min(GROUP * (group + 1), stop)):
                listed[index(count)] = env - start
                count += int(ended[index(env)])
    return count
