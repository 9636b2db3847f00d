"""A world that a user writes as two functions, which are compiled and never tabulated."""

import copy
import functools
import itertools
import json
import math
import numbers
import weakref
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, Self

import numba
import numpy as np
from gymnasium import spaces
from numba import types

from gridrl.agents.encoders.discretiser import action_levels, bounds_of
from gridrl.checks import real_number
from gridrl.compile import jit
from gridrl.compile.columns import like, real
from gridrl.compile.draws import Random, random_at
from gridrl.compile.jit import inlined
from gridrl.compile.stages import linker, store
from gridrl.compile.users.blame import DEBUGGING, explained, located, quietly
from gridrl.compile.users.checks import require
from gridrl.compile.users.draws import CHECKED_RANDOM, CheckedRandom, random_for
from gridrl.compile.users.snapshot import ByValue, Snapshot, checked_function, snapshot_of
from gridrl.compile.users.twins import Twin
from gridrl.errors import CodeError, GridrlError
from gridrl.worlds.dynamics import Dynamics, State
from gridrl.worlds.world import World, time_limit

_FIELDS = {"bool": np.False_, "int64": np.int64(0), "float64": np.float64(0)}
_TRIAL_STEPS = 200
_numbers = itertools.count()


class Simulator(World):
    """A world of your own that is too large to tabulate, or has real-valued states.

    The functions are ordinary Python that Numba compiles. A state is a tuple of numbers. `random` has
    `uniform(low, high)`, `normal(mean, deviation)`, `integers(n)`, `choice(probabilities)`, `gamma(shape, scale)` and
    `beta(a, b)`.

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
    _snapshot: Snapshot | None = None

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
        functions = (
            checked_function("reset", reset, "random"),
            checked_function("step", step, "state", "action", "random"),
            checked_function("observe", observe or _whole_state, "state"),
        )
        self._functions, self._given = ByValue(functions), ByValue(self._given)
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
        """Its functions as they were frozen, or else as they stand now."""
        snapshot, (low, high) = self._snapshot or snapshot_of(*self._functions), bounds_of(self.observation_space)
        action_type = np.int64 if isinstance(self.action_space, spaces.Discrete) else np.float64
        actions = tuple(action_levels(self.action_space)[:_TRIAL_STEPS].tolist())
        return _dynamics(snapshot, low.dtype, tuple(low.tolist()), tuple(high.tolist()), action_type, actions)

    def frozen(self) -> Self:
        world = copy.copy(self)
        world._snapshot = snapshot_of(*self._functions) if self.has_code else None
        return world

    def saved(self) -> dict[str, Any]:
        """All that a file keeps of it, which is no code."""
        dynamics: Any = self.dynamics()
        return self.arguments | {"fields": [each.dtype.name for each in dynamics.blank()], "digest": dynamics.digest}


class SavedSimulator(Simulator):
    """A simulator that was loaded from a file, without its functions."""

    has_code = False

    def __init__(self, fields: Sequence[str], digest: str, **arguments: Any) -> None:
        self._describe(**arguments)
        self.blank = _blank(fields)
        self._saved = self.arguments | {"fields": list(fields), "digest": digest}

    def dynamics(self) -> Dynamics:
        raise GridrlError(f"a saved file holds no code, so give {self.name} again: resume(world=your_simulator)")

    def saved(self) -> dict[str, Any]:
        return self._saved


def _whole_state(state: State) -> State:
    return state


class _Unused(NamedTuple):
    unused: bool = False  # Numba can't call a method of an empty tuple


class _Bounds(NamedTuple):
    low: tuple[Any, ...]  # in the space's own type
    high: tuple[Any, ...]
    whole: bool


@inlined
def _checked(blank: State, floats: State, reached: State) -> State:
    """`floats` is a state of floats. In Python, a field that was taken to be whole may turn out not to be."""
    state = like(blank, reached)
    kept = like(floats, state) == like(floats, reached)
    require(kept, ValueError, "a state has NaN, or a fraction in a field that began whole", reached)
    return state


@inlined
def _check_observation(bounds: _Bounds, exact: tuple[float, ...]) -> None:
    rounded, inside = like(bounds.low, exact), True
    for number in range(len(exact)):
        inside &= (bounds.low[number] <= rounded[number]) & (rounded[number] <= bounds.high[number])
        inside &= (rounded[number] == exact[number]) >= bounds.whole
    require(inside, ValueError, "an observation is outside its space", exact)


@functools.lru_cache(8)
def _dynamics(snapshot: Snapshot, dtype: np.dtype[Any], low: Any, high: Any, action_type: type, actions: Any) -> Any:
    twins = [Twin(snapshot, number) for number in range(3)]
    reset, step, observe = map(weakref.proxy, twins)  # Numba never lets go of the class, so its instance holds these
    key = linker.key_for(repr((snapshot.key, dtype, low, high, action_type)))
    fields, count = _shapes(key, twins, [*map(action_type, actions)])
    if count != len(low):
        raise CodeError(
            f"the observations have {count} numbers, and observation_space has {len(low)}; "
            "agents see what observe= returns, which by default is the whole state"
        )
    blank, floats, exact = _blank(fields), (0.0,) * len(fields), (0.0,) * count
    bounds = _Bounds(tuple(map(dtype.type, low)), tuple(map(dtype.type, high)), dtype.kind == "i")

    class Simulated(_Unused):
        def blank(self) -> State:
            return blank

        def reset(self, state: State, random: Random) -> State:
            first = _checked(blank, floats, reset(random_for(self, random)))
            _check_observation(bounds, like(exact, observe(first)))
            return first

        def step(self, state: State, action: Any, random: Random) -> tuple[State, float, bool]:
            reached, reward, terminated = step(like(blank, state), action_type(action), random_for(self, random))
            require(math.isfinite(reward), ValueError, "a reward is NaN or infinite", reward)
            next_state = _checked(blank, floats, reached)
            _check_observation(bounds, like(exact, observe(next_state)))
            return next_state, real(reward), bool(terminated)

        def observe(self, state: State) -> tuple[Any, ...]:
            return like(bounds.low, observe(like(blank, state)))

        def __reduce__(self) -> Any:
            return _dynamics, (reset.snapshot, dtype, low, high, action_type, actions)

    described: Any = Simulated
    described.__name__ = f"Simulated_{key}_{next(_numbers)}"  # Numba tells such types apart by name alone
    described.code_key, described.digest = f"{snapshot.key} {key}", snapshot.digest
    described.users_code = " or ".join(located(each) for each in snapshot.copies if each.__module__ != __name__)
    vars(dynamics := jit.compiled(Simulated)())["twins"] = twins
    return dynamics


def _shapes(key: str, twins: Sequence[Twin], actions: Sequence[float]) -> tuple[list[str], int]:
    """The type of each field of a state, and how many numbers an observation has."""
    if (saved := store.read(key)) is not None:
        return json.loads(saved)
    try:
        shapes = _found_by(twins, actions[:1], _typed) if jit.ENABLED else None
    except CodeError:
        if not DEBUGGING.get():
            raise
        shapes = None
    if shapes is not None and linker.is_stable(key):
        store.write(key, json.dumps(shapes).encode())
    return shapes or _tried(twins, actions)


def _tried(twins: Sequence[Twin], actions: Sequence[float]) -> tuple[list[str], int]:
    """With no compiler to say what the functions return, play a little and see."""
    try:
        with quietly(), np.errstate(all="ignore"):
            return _found_by(twins, [*actions] * (_TRIAL_STEPS // len(actions)), Twin.__call__)
    except Exception as error:
        if DEBUGGING.get() or isinstance(error, CodeError):
            raise
        raise explained(error, "a simulator", None, "") from error


def _found_by(twins: Sequence[Twin], actions: Sequence[float], call: Callable[..., Any]) -> tuple[list[str], int]:
    """A field has the widest type that `reset`, or any run of `step`, gives it."""
    (reset, step, observe), places = twins, [located(each) for each in twins[0].snapshot.copies]
    random = CheckedRandom(*random_at((np.uint32(0), np.uint32(0)), 0))
    state = call(reset, random)
    if not isinstance(state, tuple) or not (fields := _fields_of(state, places[0], "a state")):
        raise CodeError(f"{places[0]} must return a state, which is a tuple of numbers such as (x,)")
    count = len(_fields_of(call(observe, like(_blank(fields), state)), places[2], "an observation"))
    waiting = list(actions)
    while waiting:
        try:
            outcome = call(step, like(_blank(fields), state), action := waiting.pop(), random)
        except CodeError:
            raise
        except Exception:  # in a trial. If training meets it too, it is reported then
            break
        if not isinstance(outcome, tuple) or len(outcome) != 3 or not isinstance(outcome[0], tuple):
            raise CodeError(f"{places[1]} must return (next_state, reward, terminated), whose state is a tuple")
        if len(given := _fields_of(outcome[0], places[1], "a state")) != len(fields):
            raise CodeError(f"{places[1]} returns a state of {len(given)} numbers, and reset one of {len(fields)}")
        if (wider := [np.result_type(*pair).name for pair in zip(fields, given, strict=True)]) != fields:
            fields, waiting = wider, [*waiting, action]
        state = call(reset, random) if outcome[2] else outcome[0]
    return fields, count


def _blank(fields: Sequence[str]) -> State:
    return tuple(_FIELDS[each] for each in fields)


def _typed(twin: Twin, *arguments: Any) -> Any:
    """Something of the type that the compiled function returns."""
    kinds = (CHECKED_RANDOM if isinstance(each, Random) else numba.typeof(each) for each in arguments)
    return _example(twin.returns(*kinds))


def _example(kind: Any) -> Any:
    if isinstance(kind, types.BaseTuple):
        return tuple(map(_example, kind))
    examples = (types.Boolean, False), (types.Integer, 0), (types.Float, 0.0)
    return next((example for base, example in examples if isinstance(kind, base)), kind)


def _fields_of(value: Any, place: str, what: str) -> list[str]:
    items = value if isinstance(value, tuple) else (value,)
    if not all(isinstance(each, numbers.Real | np.bool_) for each in items):
        raise CodeError(f"{place} must return {what} that is a flat tuple of numbers")
    return [
        "bool" if isinstance(each, bool | np.bool_) else "int64" if isinstance(each, numbers.Integral) else "float64"
        for each in items
    ]
