"""Many finite worlds of one size in little memory, for environments to take in turn or to draw from.

Across the layouts of a pool, most states are like many others: the same moves are open, and pay the same. So each
state is stored as the number of its kind, and each kind once, with its next states as distances from the state.
"""

import array
import itertools
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gridrl.compile.draws import Random
from gridrl.compile.jit import compiled, index
from gridrl.worlds.finite.lookups import table_of
from gridrl.worlds.finite.model import Model
from gridrl.worlds.finite.tabular import Starts, Tabular
from gridrl.worlds.grid.stack import STACKABLE, KindsOf, Stack, Stacker
from gridrl.worlds.observers import state_type
from gridrl.worlds.world import World

State = tuple[np.int32, np.float64, np.int32]  # as in `lookups`

_OUTCOME = np.dtype(
    [
        ("probability", "f8"),
        ("reported", "f8"),
        ("reward", "f8"),
        ("noise", "f4"),
        ("distance", "i4"),
        ("terminal", "?"),
    ]
)
_STATES_AT_ONCE = 2**14
_STATES_IN_A_STACK = 2**16
_WORLDS_KEPT = 64


@compiled
class Pool(NamedTuple):
    """The `Dynamics` of a pool."""

    by_kind: Tabular
    reported: NDArray[np.float64]  # by outcome
    kinds: NDArray[Any]  # by world and state
    starts: Starts
    states: int
    drawn_from: int  # how many worlds a reset draws from; 0 if an environment keeps its own

    def blank(self) -> State:
        return np.int32(0), np.float64(0), np.int32(0)

    def reset(self, state: State, random: Random) -> State:
        world = np.int32(random.integers(self.drawn_from)) if self.drawn_from else state[2]
        return np.int32(self.starts.sample(world, random)), np.float64(1), world

    def step(self, state: State, action: Any, random: Random) -> tuple[State, float, bool]:
        table, kind = self.by_kind, self.kinds[index(np.int64(state[2]) * self.states + state[0])]
        found = table.outcome((np.int32(kind), np.int32(0)), action, random)
        after = np.int32(state[0] + table.successor[found])
        return (after, self.reported[found], state[2]), table.sample_reward(found, random), table.terminal[found]

    def observe(self, state: State) -> tuple[np.int32]:
        return (state[0],)

    def world_of(self, state: State) -> np.int64:
        return np.int64(state[2])


class PoolBuilder:
    """Takes `count` worlds in order, a few at a time, so that they needn't all exist at once."""

    def __init__(self, count: int, states: int, actions: int) -> None:
        self._states, self._actions = states, actions
        self._kinds: NDArray[Any] = np.empty((count, states), np.uint16)
        self._numbers: dict[bytes, int] = defaultdict(itertools.count().__next__)
        self._starts = array.array(np.dtype(state_type(states)).char)
        self._firsts = np.zeros(count + 1, np.int64)
        self._uneven: dict[int, NDArray[np.float64]] = {}

    def add(self, number: int, model: Model, reported: NDArray[np.float64] | None) -> None:
        self.add_kinds(number, self.kinds_of(model, np.arange(model.states), reported)[None], model.start[None] > 0)
        if ((chances := model.start[model.start > 0]) != chances[0]).any():
            self._uneven[number] = chances

    def add_kinds(self, number: int, kinds: NDArray[np.int32], starts: NDArray[np.bool_]) -> None:
        """The worlds from `number` on. The arrays are by world and state, and a world's starts are equally likely."""
        if len(self._numbers) > 2**16:
            self._kinds = self._kinds.astype(np.int32, copy=False)
        self._kinds[number:][: len(kinds)] = kinds
        self._firsts[number + 1 :][: len(kinds)] = len(self._starts) + starts.sum(axis=1).cumsum()
        states = np.tile(np.arange(self._states, dtype=self._starts.typecode), len(starts))
        self._starts.frombytes(states.compress(starts.ravel()).tobytes())

    def kinds_of(self, model: Model, states: NDArray[np.intp], reported: Any = None) -> NDArray[np.int32]:
        """The kind of each of these states. A kind that is new gets the next number."""
        parts = (states[first : first + _STATES_AT_ONCE] for first in range(0, len(states), _STATES_AT_ONCE))
        rows = itertools.chain.from_iterable(_kinds_as_bytes(model, reported, part) for part in parts)
        return np.fromiter(map(self._numbers.__getitem__, rows), np.int32, len(states))

    def finished(self, resample: bool) -> Pool:
        longest = max(map(len, self._numbers))  # the padding reads as outcomes that never happen
        rows = np.frombuffer(b"".join(kind.ljust(longest, b"\0") for kind in self._numbers), _OUTCOME)
        rows = rows.reshape(len(self._numbers), -1, self._actions).swapaxes(1, 2)
        probability, reported, reward, noise, distance, terminal = (rows[name].copy() for name in _OUTCOME.names or ())
        legal, start = np.ones(rows.shape[:2], bool), np.eye(1, len(rows))[0]
        by_kind = table_of(Model(probability, np.zeros_like(distance), reward, terminal, legal, start, noise))
        return Pool(
            by_kind._replace(successor=distance.ravel()),
            reported.ravel(),
            self._kinds.ravel(),
            Starts(np.frombuffer(self._starts, self._starts.typecode), self._cumulative(), self._firsts),
            self._states,
            len(self._kinds) if resample else 0,
        )

    def _cumulative(self) -> NDArray[np.float64]:
        if not self._uneven:
            return np.zeros(0)
        counts = enumerate(np.diff(self._firsts))
        sums = (self._uneven.get(number, np.ones(count)).cumsum() for number, count in counts)
        return np.concatenate([each / each[-1] for each in sums])


def _kinds_as_bytes(model: Model, reported: NDArray[np.float64] | None, states: NDArray[np.intp]) -> list[bytes]:
    successor = model.successor[states]
    rows = np.zeros((len(successor), successor.shape[2], model.actions), _OUTCOME)
    outcomes = rows.swapaxes(1, 2)
    outcomes["probability"], outcomes["reward"] = model.probability[states], model.reward[states]
    outcomes["distance"] = successor - states[:, None, None]
    outcomes["terminal"] = model.terminal[states]
    if model.reward_deviation is not None:
        outcomes["noise"] = model.reward_deviation[states]
    if reported is not None:
        outcomes["reported"] = reported[states]
    return np.frombuffer(rows, f"V{rows[0].nbytes}").tolist()


class Variations(Sequence[World]):
    """Worlds that differ in a few arguments, each built when it is wanted: a model is 50 times its layout's size."""

    def __init__(self, build: Callable[..., World], shared: Mapping[str, Any], own: Mapping[str, list[Any]]) -> None:
        self._build, self._shared, self._own = build, shared, own
        self._recent: dict[int, World] = {}

    def __len__(self) -> int:
        return len(next(iter(self._own.values())))

    def __getitem__(self, position: Any) -> Any:
        number = range(len(self))[position]
        if isinstance(number, range):
            return [self[each] for each in number]
        if number not in self._recent:
            if len(self._recent) == _WORLDS_KEPT:
                del self._recent[next(iter(self._recent))]
            self._recent[number] = self._built(number)
        return self._recent[number]

    def __iter__(self) -> Iterator[World]:
        return map(self._built, range(len(self)))

    def stacked(self, kinds_of: KindsOf) -> Iterator[tuple[int, World | Stack]]:
        """Each world with its number, or where they allow it, many at a time with the number of the first."""
        yield 0, (first := self[0])
        size = max(1, _STATES_IN_A_STACK // first.model.states)
        stacker = Stacker(first, kinds_of) if self._build in STACKABLE and size > 1 else None
        shared = {**self._shared, "layout": getattr(first, "layout", None)}
        given = [self._own.get(name) or [shared.get(name)] * len(self) for name in ("layout", "goal", "start")]
        for low in range(1, len(self), size):
            numbers = range(low, min(low + size, len(self)))
            if stacker and (stack := stacker.stack(*(each[low : low + size] for each in given))):
                yield low, stack
            else:
                yield from zip(numbers, map(self._built, numbers), strict=True)

    def _built(self, number: int) -> World:
        try:
            return self._build(**self._shared, **{name: values[number] for name, values in self._own.items()})
        except ValueError as error:
            error.add_note(f"This is entry {number} of {' and '.join(f'{name}s' for name in self._own)}.")
            raise
