"""Between an environment's observations and actions, and a table's rows and columns."""

import math
from typing import Any

import numpy as np
from gymnasium import spaces
from numpy.typing import NDArray

from gridrl.agents.discretiser import Binning, action_levels
from gridrl.errors import GridrlError


class Encoding:
    """Box observations go through `binning`. Discrete ones, alone or several together, are counted off."""

    def __init__(self, observations: spaces.Space[Any], actions: spaces.Space[Any], binning: Binning | None) -> None:
        self.observations, self.actions, self.binning = observations, actions, binning
        self.levels = action_levels(actions) if binning is None else binning.levels
        if binning is None:
            self._lowest, self._counts = _ranges(observations)
            self.states = math.prod(map(int, self._counts))
        else:
            self.states = binning.states
        self.shape = (len(observations),) if isinstance(observations, spaces.Tuple) else observations.shape or ()

    def states_of(self, observations: Any) -> NDArray[np.intp]:
        """The row of one observation, as an array with no axes, or of each in a batch."""
        values = np.asarray(observations)
        if isinstance(self.observations, spaces.Tuple):
            values = values.T  # a batch of tuples is a tuple of batches
        batch = values.shape[: values.ndim - len(self.shape)]
        if values.dtype.kind not in ("iub" if self.binning is None else "iubf") or values.shape != (
            *batch,
            *self.shape,
        ):
            raise self._foreign(f"one of shape {values.shape} and type {values.dtype}")
        rows = values.reshape(-1, math.prod(self.shape))
        if self.binning is not None:
            return self.binning.states_of(rows).reshape(batch)
        counted = rows.astype(np.int64) - self._lowest
        outside = ((counted < 0) | (counted >= self._counts)).any(axis=1)
        if outside.any():
            raise self._foreign(str(rows[outside][0].reshape(self.shape)))
        return np.ravel_multi_index(tuple(counted.T), tuple(self._counts)).reshape(batch)

    def actions_of(self, columns: NDArray[np.integer]) -> NDArray[Any]:
        return (
            self.levels[columns].astype(self.actions.dtype).reshape((*np.shape(columns), *(self.actions.shape or ())))
        )

    def _foreign(self, what: str) -> GridrlError:
        return GridrlError(
            f"this table is for observations in {self.observations}, and got {what}: is it the wrong world?"
        )


def _ranges(space: spaces.Space[Any]) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """Each component's lowest value and number of values."""
    if isinstance(space, spaces.MultiDiscrete):
        return space.start.ravel().astype(np.int64), space.nvec.ravel().astype(np.int64)
    if isinstance(space, spaces.MultiBinary):
        return np.zeros(math.prod(space.shape), np.int64), np.full(math.prod(space.shape), 2)
    parts: Any = space.spaces if isinstance(space, spaces.Tuple) else [space]
    if not all(isinstance(part, spaces.Discrete) for part in parts):
        raise GridrlError(
            f"observations must be Box, Discrete, MultiDiscrete, MultiBinary or a Tuple of Discrete, not {space}"
        )
    return np.array([part.start for part in parts]), np.array([part.n for part in parts])
