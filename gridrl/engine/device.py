"""What the CPU's and the GPU's steppers share: the arrays that kernels write, and how users see them."""

import math
from abc import ABC, abstractmethod
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gridrl.engine.stepping import Outputs, Resets, Shown
from gridrl.worlds.batches import Batch
from gridrl.worlds.observers import Output

_FLAG = np.dtype(bool)


class Device(ABC):
    everyone: NDArray[np.bool_]  # a mask that is all true

    def __init__(self, batch: Batch) -> None:
        self.batch, self.num_envs, self.outputs = batch, batch.num_envs, batch.outputs
        self._rewards = (self.num_envs, *batch.agents) if batch.agents else self.num_envs
        self._shapes = [(self.num_envs, *output.shape) for output in self.outputs]
        self._flat = [(self.num_envs * math.prod(output.shape), np.dtype(output.dtype)) for output in self.outputs]
        self.observation_parts = range(len(self.outputs) - len(batch.info))  # this and the next index `outputs`
        self.info_entries = range(len(self.observation_parts), len(self.outputs))
        self.is_one_array = isinstance(batch.observations, Output) and not batch.observations.decode
        self._info = [(key, f"_{key}", number) for key, number in zip(batch.info, self.info_entries, strict=True)]

    @abstractmethod
    def empty(self, shape: Any, dtype: Any = ...) -> NDArray[Any]: ...

    @abstractmethod
    def zeros(self, size: int, dtype: Any) -> NDArray[Any]: ...

    @abstractmethod
    def copy(self, mask: NDArray[np.bool_]) -> NDArray[np.bool_]: ...

    @abstractmethod
    def final_observations(self, resets: Resets) -> NDArray[Any]: ...

    @abstractmethod
    def step(self, actions: NDArray[Any], out: Outputs, mode: int, resets: Resets | None) -> int:
        """How many environments restarted. Unchecked: the actions must be valid, and one for each environment."""

    def new_outputs(self) -> Outputs:
        """A step can be short enough for each call of Python's to show, such as a named tuple's own constructor."""
        count, empty = self.num_envs, self.empty
        shown: Shown = ()
        for size, dtype in self._flat:
            shown += (empty(size, dtype),)
        return tuple.__new__(Outputs, (shown, empty(self._rewards), empty(count, _FLAG), empty(count, _FLAG)))

    def new_resets(self) -> Resets:
        """The entries of `info` are zeros where no kernel writes."""
        shown: Shown = ()
        for size, dtype in self._flat:
            shown += ((self.empty if len(shown) in self.observation_parts else self.zeros)(size, dtype),)
        return tuple.__new__(Resets, (self.zeros(self.num_envs, _FLAG), shown))

    def observations(self, shown: Shown) -> Any:
        if self.is_one_array:
            shape = self._shapes[0]
            return shown[0] if len(shape) == 1 else shown[0].reshape(shape)
        return self.batch.observation_from([self.decoded(shown, number) for number in self.observation_parts])

    def info(self, shown: Shown, mask: NDArray[np.bool_]) -> dict[str, Any]:
        """With Gymnasium's mask beside each entry, which says for which environments it holds."""
        info = {}
        for key, mask_key, number in self._info:
            info[key], info[mask_key] = self.decoded(shown, number), self.copy(mask)
        return info

    def decoded(self, shown: Shown, number: int) -> Any:
        shape, decode = self._shapes[number], self.outputs[number].decode
        array = shown[number] if len(shape) == 1 else shown[number].reshape(shape)
        return decode(array) if decode else array
