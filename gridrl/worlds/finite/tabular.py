"""The dynamics of finite worlds: look-ups in their models. Several worlds of one size lie end to end."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gridrl.compile.columns import Fixed, fixed, size
from gridrl.compile.draws import Random, random_at
from gridrl.compile.jit import compiled, index
from gridrl.errors import GridrlError
from gridrl.worlds.finite.model import Model

State = tuple[np.int32, np.int32]  # the state's number, and which of the worlds it is in

_MOST_UNROLLED_OUTCOMES = 3


@compiled
class Starts(NamedTuple):
    states: NDArray[np.int32]  # the possible starts, world after world
    cumulative: NDArray[np.float64]  # within each world, rising to exactly 1; empty if all are equally likely
    firsts: NDArray[np.int64]  # where each world's begin, and where the last world's end

    def sample(self, world: Any, random: Random) -> np.int32:
        first, word = self.firsts[index(world)], np.int64(random.word())
        found = first + ((self.firsts[index(world + 1)] - first) * word >> 32)
        if len(self.cumulative):  # then that was only a guess, to walk from
            chance = word * 2.0**-32
            while chance >= self.cumulative[index(found)]:
                found += 1
            while found > first and chance < self.cumulative[index(found - 1)]:
                found -= 1
        return self.states[index(found)]


@compiled
class NoNoise(NamedTuple):
    unused: Fixed = ()

    def added_to(self, reward: float, found: np.uint64, random: Random) -> float:
        return reward


@compiled
class GaussianNoise(NamedTuple):
    deviation: NDArray[np.float64]  # by outcome

    def added_to(self, reward: float, found: np.uint64, random: Random) -> float:
        """A finite world's step has one random word, which the outcome may have used, so it only seeds this draw."""
        return random_at((random.word(), np.uint32(0)), 0).normal(reward, self.deviation[found])


@compiled
class Tabular(NamedTuple):
    """The first four arrays are `(worlds, states, actions, outcomes)`, flattened."""

    successor: NDArray[np.int32]
    reward: NDArray[np.float64]
    terminal: NDArray[np.bool_]
    thresholds: NDArray[np.int32]  # 31 random bits above an outcome's threshold give a later one; empty without chance
    starts: Starts
    states: int
    actions: int
    outcomes: Fixed | int
    noise: NoNoise | GaussianNoise

    def blank(self) -> State:
        return np.int32(0), np.int32(0)

    def reset(self, state: State, random: Random) -> State:
        return self.starts.sample(state[1], random), state[1]

    def outcome(self, state: State, action: Any, random: Random) -> np.uint64:
        """The position in the arrays of what happens."""
        row = index(np.uint32(state[1])) * index(np.uint32(self.states)) + index(np.uint32(state[0]))
        found = first = (row * index(np.uint32(self.actions)) + index(action)) * index(size(self.outcomes))
        chance = np.int32(random.word() >> np.uint32(1))
        for passed in range(size(self.outcomes) - 1):
            found += index(chance > self.thresholds[first + index(passed)])
        return found

    def step(self, state: State, action: Any, random: Random) -> tuple[State, float, bool]:
        return self.step_to(state, self.outcome(state, action, random), random)

    def sample_reward(self, found: np.uint64, random: Random) -> float:
        return self.noise.added_to(self.reward[found], found, random)

    def step_to(self, state: tuple[Any, ...], found: np.uint64, random: Random) -> tuple[Any, float, bool]:
        reward = self.sample_reward(found, random)
        return (self.successor[found],) + state[1:], reward, self.terminal[found]  # noqa: RUF005

    def observe(self, state: State) -> tuple[np.int32]:
        return (state[0],)


def tabulate(models: Sequence[Model], starts: Sequence[NDArray[np.float64]] | None = None) -> Tabular:
    """`starts` are each world's chances of starting in each state, if they are not its own."""
    states, actions = models[0].legal.shape
    for number, model in enumerate(models):
        if model.legal.shape != (states, actions):
            raise GridrlError(
                f"worlds in one batch must be the same size: world 0 has {states} states and {actions} actions, "
                f"and world {number} has {model.states} and {model.actions}"
            )
    width = max(model.successor.shape[2] for model in models)

    def joined(name: str, dtype: Any) -> NDArray[Any]:
        return end_to_end([np.asarray(getattr(model, name), dtype) for model in models], width)

    thresholds = np.zeros(0, np.int32)
    if width > 1:
        cumulative = _cumulative(joined("probability", np.float64).reshape(-1, width))
        thresholds = (np.rint(cumulative * 2**31) - 1).astype(np.int32).ravel()
    return Tabular(
        joined("successor", np.int32),
        joined("reward", np.float64),
        joined("terminal", np.bool_),
        thresholds,
        _starts([model.start for model in models] if starts is None else starts),
        states,
        actions,
        fixed(width) if width <= _MOST_UNROLLED_OUTCOMES else width,
        _noise(models, width),
    )


def _noise(models: Sequence[Model], width: int) -> NoNoise | GaussianNoise:
    if all(model.reward_deviation is None for model in models):
        return NoNoise()
    each = [0 * model.reward if model.reward_deviation is None else model.reward_deviation for model in models]
    return GaussianNoise(end_to_end(each, width).copy())  # writable, as a pickled copy's is


def end_to_end(arrays: Sequence[NDArray[Any]], width: int) -> NDArray[Any]:
    """Arrays of shape `(states, actions, outcomes)`, padded to one width and flattened. One alone isn't copied."""
    if len(arrays) == 1:
        joined = arrays[0]
    else:
        joined = np.zeros((len(arrays), *arrays[0].shape[:2], width), arrays[0].dtype)
        for target, array in zip(joined, arrays, strict=True):
            target[..., : array.shape[2]] = array
    flat = joined.ravel()
    flat.flags.writeable = False  # always, since Numba would compile again for the other kind
    return flat


def _starts(distributions: Sequence[NDArray[np.float64]]) -> Starts:
    states = [np.flatnonzero(each) for each in distributions]
    chances = [each[possible] for each, possible in zip(distributions, states, strict=True)]
    even = all((each == each[0]).all() for each in chances)
    return Starts(
        np.concatenate(states, dtype=np.int32),
        np.zeros(0) if even else np.concatenate([_cumulative(each) for each in chances]),
        np.cumsum([0, *map(len, states)]),
    )


def _cumulative(chances: NDArray[np.float64]) -> NDArray[np.float64]:
    sums = chances.cumsum(axis=-1)
    return sums / sums[..., -1:]
