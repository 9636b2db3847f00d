"""Stepping a user's simulator: its first steps are checked against plain Python, which also explains its errors."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gridrl.compile import jit, rng
from gridrl.compile.columns import row_of
from gridrl.compile.draws import random_at
from gridrl.compile.users.blame import comparing, explained, quietly
from gridrl.engine.stepping import NEXT_STEP, RESET, SAME_STEP, Episodes, Outputs, stream_of
from gridrl.worlds.dynamics import State

_STEPS_COMPARED = 100  # of the first environment
_MOST_RESETS_REPEATED = 1024
_OUTCOME = "the reward", "terminated"


def watched(advance: Callable[..., int]) -> Callable[..., int]:
    """`advance` takes all of the stepping kernel's arguments but the first."""

    def step(dynamics: Any, observers: Any, episodes: Episodes, tick: int, mode: int, *rest: Any) -> int:
        actions, out, _, first, last = rest
        compares = tick <= _STEPS_COMPARED and first == 0 and jit.ENABLED and (mode != RESET or episodes.ended[0])
        if compares:
            before, moves = row_of(episodes.states, 0), bool(_moving(episodes, mode, 0, 1)[0])
        if mode != RESET:
            out.rewards[first:last] = np.nan  # so that a step that raises shows, by leaving it
        try:
            restarts = advance(observers, episodes, tick, mode, *rest)
        except Exception as error:
            call = _Call(dynamics, episodes, tick, actions, out)
            explanation = explained(error, dynamics.users_code, lambda: call.repeat(mode, first, last), "")
            raise explanation from explanation.__cause__
        if compares and not (mode == SAME_STEP and out.terminated[0] | out.truncated[0]):
            _Call(dynamics, episodes, tick, actions, out).compare(before, moves)
        return restarts

    return step


def _moving(episodes: Episodes, mode: int, first: int, last: int) -> NDArray[np.bool_]:
    return (mode != RESET) > (episodes.ended[first:last] & (mode == NEXT_STEP))


class _Call(NamedTuple):
    """One that the kernel has made."""

    dynamics: Any
    episodes: Episodes
    tick: int
    actions: NDArray[Any]
    out: Outputs

    def repeat(self, mode: int, first: int, last: int) -> None:
        """The step or the reset that raised, which has left its state as it was."""
        unmoved = _moving(self.episodes, mode, first, last) & np.isnan(self.out.rewards[first:last])
        for envs, moves, most in ((unmoved, True, 1), (self.episodes.ended[first:last], False, _MOST_RESETS_REPEATED)):
            for env in np.flatnonzero(envs)[:most] + first:
                self._in_python(env, row_of(self.episodes.states, env), moves)

    def compare(self, before: State, moves: bool) -> None:
        """What it did to the first environment."""
        with comparing(self.dynamics.users_code, self.tick) as check:
            state, *rest = self._in_python(0, before, moves)
            for number, (column, value) in enumerate(zip(self.episodes.states, state, strict=True)):
                check(f"state[{number}]", column[:1], np.array([value]))
            for name, column, value in zip(_OUTCOME, (self.out.rewards, self.out.terminated), rest, strict=False):
                check(name, column[:1], np.array([value]))

    def _in_python(self, env: int, state: State, moves: bool) -> Any:
        with np.errstate(all="ignore"), quietly():
            random = random_at(stream_of(self.episodes, self.tick, env), rng.OUTCOME if moves else rng.START)
            dynamics = self.dynamics
            return dynamics.step(state, self.actions[env], random) if moves else (dynamics.reset(state, random),)
