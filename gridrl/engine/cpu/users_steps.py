"""Stepping a user's simulator: its first steps are checked against plain Python, which also explains its errors."""

from collections.abc import Callable
from typing import Any

import numpy as np

from gridrl.compile import jit, rng
from gridrl.compile.columns import row_of
from gridrl.compile.draws import random_at
from gridrl.compile.users.blame import differing, explained, quietly
from gridrl.engine.stepping import NEXT_STEP, RESET, SAME_STEP, Episodes, Outputs, stream_of
from gridrl.errors import CodeError

_STEPS_COMPARED = 100  # of the first environment
_MOST_RESETS_REPEATED = 1024


def watched(advance: Callable[..., int]) -> Callable[..., int]:
    """`advance` takes all of the stepping kernel's arguments but the first."""

    def step(dynamics: Any, observers: Any, episodes: Episodes, tick: int, mode: int, *rest: Any) -> int:
        actions, out, _, first, last = rest
        moving = (mode != RESET) > (episodes.ended[first:last] & (mode == NEXT_STEP))

        def in_python(env: int, moves: bool, state: Any) -> Any:
            with np.errstate(all="ignore"), quietly():
                random = random_at(stream_of(episodes, tick, env), rng.OUTCOME if moves else rng.START)
                return dynamics.step(state, actions[env], random) if moves else (dynamics.reset(state, random),)

        def again() -> None:
            """A step that raised has left its state as it was, and its reward unwritten."""
            for env in np.flatnonzero(moving & np.isnan(out.rewards[first:last]))[:1] + first:
                in_python(env, True, row_of(episodes.states, env))
            for env in np.flatnonzero(episodes.ended[first:last])[:_MOST_RESETS_REPEATED] + first:
                in_python(env, False, row_of(episodes.states, env))

        compares = tick <= _STEPS_COMPARED and first == 0 and jit.ENABLED and (moving[0] or episodes.ended[0])
        before = compares and row_of(episodes.states, 0)
        if mode != RESET:
            out.rewards[first:last] = np.nan
        try:
            restarts = advance(observers, episodes, tick, mode, *rest)
        except Exception as error:
            explanation = explained(error, dynamics.users_code, again, "")
            raise explanation from explanation.__cause__
        if compares and not (mode == SAME_STEP and out.terminated[0] | out.truncated[0]):
            _compare(dynamics.users_code, tick, lambda: in_python(0, moving[0], before), episodes, out)
        return restarts

    return step


def _compare(suspects: str, tick: int, in_python: Callable[[], Any], episodes: Episodes, out: Outputs) -> None:
    when = f", at step {tick}"
    try:
        state, *rest = in_python()
    except Exception as error:
        raise explained(error, suspects, None, f"{when} in plain Python, though not compiled") from error
    names = *(f"state[{number}]" for number in range(len(state))), "the reward", "terminated"
    for name, column, value in zip(
        names, (*episodes.states, out.rewards, out.terminated), (*state, *rest), strict=False
    ):
        if difference := differing(name, column[:1], np.array([value])):
            raise CodeError(f"{suspects} doesn't do compiled what it does in plain Python{when}: {difference}")
