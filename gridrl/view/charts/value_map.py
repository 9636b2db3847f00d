"""A Q-table laid out on its world's map: a value and an arrow for each cell."""

from typing import Any

import numpy as np
from gymnasium import spaces
from numpy.typing import NDArray

from gridrl.agents.encoders.discretiser import Binning
from gridrl.drawing.value_map import Floats, ValueMap
from gridrl.worlds.world import World


def has_map(world: World, binning: Binning | None) -> bool:
    return world.has_map if binning is None else len(binning.shape) == 2


def value_map(world: World, q: NDArray[Any], binning: Binning | None) -> ValueMap:
    """For a world that `has_map`."""
    q = q if binning is None else binning.by_bin(q)
    values = q.max(axis=1).astype(float)
    untouched = (q == q[:, :1]).all(axis=1) & (q.shape[1] > 1)
    actions = np.where(untouched, -1, q.argmax(axis=1))
    if binning is not None:
        return _chart(world, binning, np.where(untouched, np.nan, values), actions)
    return world.value_map(values, actions)


def _chart(world: World, binning: Binning, values: Floats, actions: NDArray[np.intp]) -> ValueMap:
    space = world.observation_space
    assert isinstance(space, spaces.Box)
    x, y = map(_outer_edges, binning.edges, space.low.flat, space.high.flat)
    values, actions = values.reshape(binning.shape).T, actions.reshape(binning.shape).T
    names, moves = world.observation_names or ("observation 0", "observation 1"), world.action_arrows
    arrows = np.array(moves, float)[actions] if len(moves) == len(binning.levels) else None
    return ValueMap(values, actions, arrows, np.zeros(values.shape, bool), x, y, axis_names=names)


def _outer_edges(edges: Floats, low: float, high: float) -> Floats:
    """The outermost bins have no end, so they are drawn as wide as their neighbours."""
    if len(edges) > 1:
        return np.r_[2 * edges[0] - edges[1], edges, 2 * edges[-1] - edges[-2]]
    middle = edges[0] if len(edges) else 0.0
    return np.r_[np.clip(low, middle - 1, middle - 1e-6), edges, np.clip(high, middle + 1e-6, middle + 1)]
