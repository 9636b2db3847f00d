"""A world that a user writes as two functions, which are compiled and never tabulated."""

import hashlib
import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numba
import numpy as np
from gymnasium import spaces
from numba import types

from gridrl.agents.encoders.discretiser import action_levels, bounds_of
from gridrl.checks import real_number
from gridrl.compile import jit
from gridrl.compile.columns import like
from gridrl.compile.draws import RANDOM, Random, random_at
from gridrl.compile.users import Snapshot, checked_function, guarded, located
from gridrl.errors import CodeError, GridrlError
from gridrl.worlds.dynamics import Dynamics, State
from gridrl.worlds.world import World, time_limit

_FIELDS = {"int64": np.int64(0), "float64": np.float64(0)}
_compiled: dict[tuple[Any, ...], Any] = {}


class Simulator(World):
    """A world of your own that is too large to tabulate, or has real-valued states.

    The functions are ordinary Python that Numba compiles. A state is a tuple of numbers. `random` has
    `uniform(low, high)`, `normal(mean, deviation)` and `integers(n)`.

    Args:
        reset: `reset(random)` returns a first state.
        step: `step(state, action, random)` returns `(next_state, reward, terminated)`.
        observation_space: a Box, Discrete or MultiDiscrete. An observation outside it is an error.
        action_space: Discrete, or a Box of one bounded number, which `step` is given as a float.
        observe: `observe(state)` returns what agents see; by default the state itself.
        max_episode_steps: its time limit.
        gamma: the discount under which its return is scored.
        name: for titles and reports.

    Examples:
        >>> from gymnasium.spaces import Discrete
        >>> def step(state, action, random):
        ...     place = max(state[0] + 2 * action - 1, 0)
        ...     return (place,), -1.0, place == 4
        >>> corridor = gridrl.Simulator(lambda random: (0,), step, Discrete(5), Discrete(2))
        >>> gridrl.train(corridor, gridrl.QLearning(), steps=5000, seed=0).evaluate(1)
        array([[-4.]])
    """

    saved_as = "Simulator"

    def __init__(
        self,
        reset: Callable[..., Any],
        step: Callable[..., Any],
        observation_space: spaces.Space[Any],
        action_space: spaces.Space[Any],
        *,
        observe: Callable[..., Any] | None = None,
        max_episode_steps: int | None = None,
        gamma: float = 1.0,
        name: str = "Simulator",
    ) -> None:
        self._functions = (
            checked_function("reset", reset, "random"),
            checked_function("step", step, "state", "action", "random"),
            checked_function("observe", observe or _whole_state, "state"),
        )
        self._describe(observation_space, action_space, max_episode_steps, gamma, name)

    def _describe(self, observations: Any, actions: Any, max_episode_steps: Any, gamma: Any, name: Any) -> None:
        if not isinstance(observations, spaces.Box | spaces.Discrete | spaces.MultiDiscrete):
            raise GridrlError(f"observation_space must be a Box, Discrete or MultiDiscrete, not {observations!r}")
        action_levels(actions)
        self.max_episode_steps, self.gamma = time_limit(max_episode_steps), real_number("gamma", gamma, 0, 1)
        self.arguments = {
            "observations": observations,
            "actions": actions,
            "max_episode_steps": self.max_episode_steps,
            "gamma": self.gamma,
            "name": str(name),
        }

    @property
    def name(self) -> str:
        return self.arguments["name"]

    @property
    def observation_space(self) -> spaces.Space[Any]:
        return self.arguments["observations"]

    @property
    def action_space(self) -> spaces.Space[Any]:
        return self.arguments["actions"]

    def dynamics(self) -> Dynamics:
        """Its functions as they stand now."""
        snapshot, (low, high) = Snapshot(*self._functions), bounds_of(self.observation_space)
        discrete = isinstance(self.action_space, spaces.Discrete)
        key = snapshot.digest, low.dtype, low.tobytes(), high.tobytes(), discrete
        if key not in _compiled:
            _compiled[key] = _dynamics(snapshot, self._functions, low, high, 0 if discrete else 0.0)
        return _compiled[key]

    def saved(self) -> dict[str, Any]:
        """All that a file keeps of it, which is no code."""
        dynamics: Any = self.dynamics()
        return self.arguments | {"fields": [each.dtype.name for each in dynamics.blank()], "digest": dynamics.digest}


class SavedSimulator(Simulator):
    """A simulator that was loaded from a file, without its functions."""

    has_code = False

    def __init__(self, fields: Sequence[str], digest: str, **arguments: Any) -> None:
        self._describe(**arguments)
        self.blank = tuple(_FIELDS[each] for each in fields)
        self._saved = self.arguments | {"fields": list(fields), "digest": digest}

    def dynamics(self) -> Dynamics:
        raise GridrlError(f"a saved file holds no code, so give {self.name} again: resume(world=your_simulator)")

    def saved(self) -> dict[str, Any]:
        return self._saved


def _whole_state(state: State) -> State:
    """Not a lambda, which would keep an environment from being pickled."""
    return state


def _dynamics(snapshot: Snapshot, originals: Sequence[Any], low: Any, high: Any, some_action: float) -> Any:
    reset, step, observe = snapshot.functions
    blank = _blank_state(reset, step, originals, some_action)
    seen = _returned(observe, blank)
    if (count := _numbers_in(seen, originals[2], "an observation")) != len(low):
        raise CodeError(
            f"the observations have {count} numbers, and observation_space has {len(low)}; "
            "agents see what observe= returns, which by default is the whole state"
        )
    exact, shown, whole = (np.float64(0),) * len(low), (low.dtype.type(0),) * len(low), low.dtype.kind == "i"

    def checked_state(state: State) -> State:
        seen = like(exact, observe(state))
        rounded = like(shown, seen)
        for number in range(len(low)):
            if not low[number] <= rounded[number] <= high[number] or (whole and rounded[number] != seen[number]):
                raise ValueError("number", number, "of an observation is", seen[number], "which is outside its space")
        if state != state:
            raise ValueError("a state is NaN")
        return state

    check = guarded(checked_state, originals[2])

    def checked_reset(random: Random) -> State:
        return check(like(blank, reset(random)))

    def checked_step(state: State, action: Any, random: Random) -> tuple[State, float, bool]:
        reached, reward, terminated = step(state, action, random)
        if not math.isfinite(reward):
            raise ValueError("a reward is NaN or infinite")
        return check(like(blank, reached)), float(reward), bool(terminated)

    begin, advance = guarded(checked_reset, originals[0]), guarded(checked_step, originals[1])

    class Simulated(NamedTuple):
        unused: bool = False

        def blank(self) -> State:
            return blank

        def vectorises(self) -> bool:
            return False

        def reset(self, state: State, random: Random) -> State:
            return begin(random)

        def step(self, state: State, action: Any, random: Random) -> tuple[State, float, bool]:
            return advance(like(blank, state), type_of_action(action), random)

        def observe(self, state: State) -> tuple[Any, ...]:
            return like(shown, observe(like(blank, state)))

    type_of_action = np.int64 if isinstance(some_action, int) else np.float64
    key = hashlib.sha256(
        repr((snapshot.digest, low.dtype, low.tolist(), high.tolist(), some_action)).encode()
    ).hexdigest()
    Simulated.__name__ = Simulated.code_key = f"Simulated_{key[:16]}"  # type: ignore[attr-defined]  # Numba tells such types apart by name alone
    suspects = " or ".join(located(each) for each in originals if each is not _whole_state)
    Simulated.users_code, Simulated.digest = suspects, snapshot.digest  # type: ignore[attr-defined]
    return jit.compiled(Simulated)()


def _blank_state(reset: Any, step: Any, originals: Sequence[Any], action: float) -> State:
    """A field is a float if `reset` or any run of `step` may make it one."""
    state, before = _returned(reset, random_at((np.uint32(0), np.uint32(0)), 0)), None
    if not isinstance(state, tuple) or not _numbers_in(state, originals[0], "a state"):
        raise CodeError(f"{located(originals[0])} must return a state, which is a tuple of numbers such as (x,)")
    while (kinds := [isinstance(each, float | np.floating) for each in state]) != before:
        before, state = (
            kinds,
            tuple(np.float64(each) if real else np.int64(each) for each, real in zip(state, kinds, strict=True)),
        )
        outcome = _returned(step, state, action, random_at((np.uint32(0), np.uint32(0)), 0))
        if not isinstance(outcome, tuple) or len(outcome) != 3 or not isinstance(outcome[0], tuple):
            raise CodeError(
                f"{located(originals[1])} must return (next_state, reward, terminated), whose state is a tuple"
            )
        if _numbers_in(outcome[0], originals[1], "a state") != len(state):
            raise CodeError(
                f"{located(originals[1])} returns a state of {len(outcome[0])} numbers, and reset one of {len(state)}"
            )
        state = tuple(old + 0 * new for old, new in zip(state, outcome[0], strict=True))
    return state


def _returned(function: Any, *arguments: Any) -> Any:
    """Something of the type that the function returns."""
    if not jit.ENABLED:
        with np.errstate(over="ignore"):
            return function(*arguments)
    kinds = tuple(RANDOM if isinstance(each, Random) else numba.typeof(each) for each in arguments)
    function.compile(kinds)
    return _example(function.overloads[kinds].signature.return_type)


def _example(kind: Any) -> Any:
    if isinstance(kind, types.BaseTuple):
        return tuple(map(_example, kind))
    return 0.0 if isinstance(kind, types.Float) else 0 if isinstance(kind, types.Integer | types.Boolean) else kind


def _numbers_in(value: Any, function: Any, what: str) -> int:
    items = value if isinstance(value, tuple) else (value,)
    if not all(isinstance(each, int | float | np.number | np.bool_) for each in items):
        raise CodeError(f"{located(function)} must return {what} that is a flat tuple of numbers")
    return len(items)
