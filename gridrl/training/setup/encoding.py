"""Between an environment's observations and actions, and a table's states and columns."""

import math
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from gymnasium import spaces
from numpy.typing import NDArray

from gridrl.agents.encoders.discretiser import Binning, action_levels, bounds_of
from gridrl.agents.encoders.scalar import Actions, Counting, Encoder, Levels, Numbered
from gridrl.agents.parts import Sizes
from gridrl.errors import GridrlError, TooLargeError


class Encoding:
    """Real observations go through `binning`. Whole numbers, alone or several together, are counted off.

    `locate` finds the states of observations in place of either.
    """

    def __init__(
        self,
        observations: spaces.Space[Any],
        actions: spaces.Space[Any],
        binning: Binning | None,
        locate: Callable[[Any], NDArray[np.intp]] | None = None,
    ) -> None:
        self.observations, self.actions, self.binning = observations, actions, binning
        self.levels = action_levels(actions) if binning is None else binning.levels
        self._locate = binning.states_of if binning else locate
        if binning is not None:
            self.sizes = Sizes(binning.states, binning.rows, len(self.levels))
        elif locate is None:
            if not is_discrete(observations):
                raise GridrlError(
                    "observations must be a Box, or whole numbers: Discrete, MultiDiscrete, MultiBinary, "
                    f"an integer Box, or a Tuple or Dict of those; these are {observations}"
                )
            bounds = [bounds_of(part) for part, _ in _parts(observations)]
            self._lowest, self._highest = (np.concatenate(each) for each in zip(*bounds, strict=True))
            self._counts = [int(high) - int(low) + 1 for low, high in zip(self._lowest, self._highest, strict=True)]
            if math.fsum(map(math.log2, self._counts)) > 62:
                raise TooLargeError(f"{observations} has too many values for a table; give a Box a discretiser=")
            self.sizes = Sizes(math.prod(self._counts), math.prod(self._counts), len(self.levels))

    def states_of(self, observations: Any) -> NDArray[np.intp]:
        """The state of one observation, as an array with no axes, or of each in a batch."""
        try:
            parts = [(space.shape or (), np.asarray(part)) for space, part in _parts(self.observations, observations)]
        except (TypeError, LookupError, ValueError):
            raise self._foreign(repr(observations)[:80]) from None
        batch = parts[0][1].shape[: parts[0][1].ndim - len(parts[0][0])]
        for shape, part in parts:
            if part.dtype.kind not in ("iubf" if self._locate else "iub") or part.shape != (*batch, *shape):
                raise self._foreign(f"one of shape {part.shape} and type {part.dtype}")
        rows = np.concatenate([part.reshape(-1, math.prod(shape)) for shape, part in parts], axis=1)
        if self._locate:
            if np.isnan(rows).any():
                raise GridrlError("an observation is NaN")
            return self._locate(rows).reshape(batch)
        if (outside := ((rows < self._lowest) | (rows > self._highest)).any(axis=1)).any():
            raise self._foreign(str(rows[outside][0].squeeze()))
        return ((rows.astype(np.int64) - self._lowest) @ self._strides).reshape(batch)

    def actions_of(self, columns: NDArray[np.integer]) -> NDArray[Any]:
        return (
            self.levels[columns].astype(self.actions.dtype).reshape((*np.shape(columns), *(self.actions.shape or ())))
        )

    def encoder(self) -> Encoder:
        return self.binning.encoder() if self.binning else Counting(tuple(self._lowest.tolist()), self._strides)

    def action_levels(self) -> Actions:
        if not isinstance(self.actions, spaces.Discrete):
            return Levels(self.levels)
        return Levels(self.levels.astype(np.int64)) if self.actions.start else Numbered()

    @property
    def _strides(self) -> tuple[int, ...]:
        return tuple(math.prod(self._counts[later:]) for later in range(1, len(self._counts) + 1))

    def _foreign(self, what: str) -> GridrlError:
        return GridrlError(
            f"this table is for observations in {self.observations}, and got {what}: is it the wrong world?"
        )


def is_discrete(space: spaces.Space[Any]) -> bool:
    kinds = spaces.Discrete | spaces.MultiDiscrete | spaces.MultiBinary | spaces.Box
    parts = [part for part, _ in _parts(space)]
    return bool(parts) and all(isinstance(part, kinds) and np.dtype(part.dtype).kind in "iub" for part in parts)


def _parts(space: spaces.Space[Any], value: Any = ...) -> Iterator[tuple[spaces.Space[Any], Any]]:
    """The spaces within any Tuple or Dict, each with its part of `value`. A batch of tuples is a tuple of batches."""
    if not isinstance(space, spaces.Tuple | spaces.Dict):
        yield space, value
        return
    if value is not ... and len(value) != len(space):
        raise ValueError
    for key in space.keys() if isinstance(space, spaces.Dict) else range(len(space)):
        yield from _parts(space[key], value if value is ... else value[key])  # type: ignore[index]
