"""The arrays that a rule and its explorer declare, for a whole batch."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gridrl.agents.parts import Array
from gridrl.checks import fits_in_memory
from gridrl.engine.records import NEVER
from gridrl.errors import GridrlError

PUBLIC = "memory."  # what the key of a public array begins with. A private one's begins with its part's role
_LEAST_ROOM = 2**18  # in a growing array, over the batch: kernels return to Python before any run's could fill


def merged(**by_role: Sequence[Mapping[str, Array]]) -> tuple[dict[str, Array], dict[str, dict[str, str]]]:
    """One memory that suits every agent's rule and explorer, and by role, the key of each name that its code uses."""
    arrays: dict[str, Array] = {}
    keys: dict[str, dict[str, str]] = {role: {} for role in by_role}
    for role, (first, *others) in by_role.items():
        for name, array in first.items():
            if others:
                array = replace(array, shape=tuple(map(max, array.shape, *(each[name].shape for each in others))))
            key = keys[role][name] = f"{PUBLIC if array.public else role + '.'}{name}"
            if (kept := arrays.setdefault(key, array)) != array:
                raise GridrlError(
                    f"the rule and the explorer share memory.{name}, and must declare it alike: "
                    f"one has {_described(kept)}, and the other {_described(array)}"
                )
    return arrays, keys


def _described(array: Array) -> str:
    return f"{array.shape} of {np.dtype(array.dtype)} for each {array.per}"


def _beside(key: str, name: str) -> str:
    """The key of another of the same part's arrays."""
    return f"{key.partition('.')[0]}.{name}"


def bytes_of(declared: Mapping[str, Array], num_envs: int) -> int:
    """For one run."""
    return sum(
        _copies(array, 1, num_envs) * math.prod(array.shape) * np.dtype(array.dtype).itemsize
        for array in declared.values()
    )


def _copies(array: Array, runs: int, num_envs: int) -> int:
    return {"batch": 1, "run": runs}.get(array.per, runs * num_envs)


class BatchMemory:
    def __init__(self, declared: Mapping[str, Array], runs: int, num_envs: int, longest_episode: int) -> None:
        self.declared, self._num_envs, self._longest_episode = declared, num_envs, longest_episode
        self.arrays: dict[str, NDArray[Any]] = {}
        for name, array in declared.items():
            copies, (length, *rest) = _copies(array, runs, num_envs), array.shape
            if array.grows_with:
                length = min(max(length, _LEAST_ROOM // copies), self._enough(name))
            self.arrays[name] = np.zeros((copies, length, *rest), array.dtype)
            if array.contents is not None:
                self.arrays[name][0] = array.contents

    def public(self) -> dict[str, NDArray[Any]]:
        return {name.removeprefix(PUBLIC): array for name, array in self.arrays.items() if self.declared[name].public}

    def changing(self) -> dict[str, NDArray[Any]]:
        return {name: array for name, array in self.arrays.items() if self.declared[name].per != "batch"}

    def extra_updates(self) -> Any:
        """By run, those that the rule has made besides one for each step."""
        return sum(self.arrays[name][:, 0] for name, array in self.declared.items() if array.counts_updates)

    def make_room(self) -> int:
        """Grow the arrays that are nearly full, and say for how many steps all have room."""
        steps = NEVER
        for name, array in self.declared.items():
            if array.grows_with and self.arrays[name].shape[1] < self._enough(name):
                used = int(self.arrays[_beside(name, array.grows_with)].max()) + 1
                if 4 * (used + self._num_envs) > 3 * self.arrays[name].shape[1]:
                    self.lengthen(name, 2 * (used + self._num_envs))
                steps = min(steps, self.arrays[name].shape[1] - used)
        return steps

    def lengthen(self, name: str, length: int) -> None:
        old = self.arrays[name]
        if length > old.shape[1]:
            fits_in_memory(
                f"the agent's {name.partition('.')[2]}",
                old.nbytes // old.shape[1] * length,
                "use fewer runs, or a time limit",
            )
            self.arrays[name] = np.zeros((len(old), length, *old.shape[2:]), old.dtype)
            self.arrays[name][:, : old.shape[1]] = old

    def indices(self) -> Iterator[tuple[str, NDArray[Any], int]]:
        """Each array of indices, and what they must stay below."""
        for name, array in self.declared.items():
            limits = array.below.items() if isinstance(array.below, Mapping) else [(None, array.below)]
            for field, limit in limits:
                if limit is not None:
                    values = self.arrays[name] if field is None else self.arrays[name][field]
                    highest, negatives = limit if isinstance(limit, tuple) else (limit, 0)
                    highest = self.arrays[_beside(name, highest)].shape[1] if isinstance(highest, str) else highest
                    yield name, np.where((values < 0) & (~values < negatives), 0, values), highest

    def _enough(self, name: str) -> int:
        """The length at which it need never grow."""
        counter = self.declared[_beside(name, str(self.declared[name].grows_with))]
        return self._longest_episode + 1 if counter.per == "episode" else NEVER
