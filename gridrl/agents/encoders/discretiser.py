"""Turning real observations into table rows, and table columns into real actions."""

import math
from collections.abc import Sequence
from fractions import Fraction
from typing import Any

import numpy as np
from gymnasium import spaces
from numpy.typing import ArrayLike, NDArray

from gridrl.agents.encoders.scalar import Bins, EvenBins, bins_past
from gridrl.checks import real_number, whole_number
from gridrl.errors import GridrlError

_MAX_BINS = 2**20
_UNBOUNDED = 1e30  # some environments write float32's maximum for infinity


class Discretiser:
    """Bins for each dimension of an observation. Values beyond the range go to the outermost bins.

    Args:
        bins: how many equal bins, for all dimensions or for each.
        low, high: the range to cut up, for each dimension. Where they are None, the space's bounds serve, or
            if it has none, the range of a built-in world's default bins.
        edges: instead of the above, each dimension's increasing boundaries: n of them make n + 1 bins.
        actions: for a real-valued action, how many evenly spaced levels, or the levels themselves.

    Examples:
        >>> gridrl.train(gridrl.MountainCar(), discretiser=gridrl.Discretiser((20, 10)), steps=100).q.shape
        (1, 200, 3)
    """

    def __init__(
        self,
        bins: int | Sequence[int] | None = None,
        low: Sequence[float | None] | None = None,
        high: Sequence[float | None] | None = None,
        *,
        edges: Sequence[ArrayLike] | None = None,
        actions: int | Sequence[float] = 5,
    ) -> None:
        if (bins is None) == (edges is None) or (edges is not None and (low is not None or high is not None)):
            raise GridrlError("give a Discretiser either bins, with low and high if needed, or edges")
        self.bins, self.low, self.high, self.edges, self.actions = bins, low, high, edges, actions

    def fit(
        self, observations: spaces.Space[Any], actions: spaces.Space[Any], usual: "Discretiser | None" = None
    ) -> "Binning":
        """`usual` is the world's default, whose range serves where the space is unbounded."""
        if not isinstance(observations, spaces.Box):
            raise GridrlError(f"a Discretiser needs Box observations, and these are {observations}")
        dimensions = math.prod(observations.shape)
        if self.edges is None:
            edges = self._equal_edges(observations, dimensions, usual)
        else:
            edges = [_increasing(each) for each in per_dimension("edges", self.edges, dimensions)]
        return Binning(edges, action_levels(actions, self.actions))

    def _equal_edges(
        self, space: spaces.Box, dimensions: int, usual: "Discretiser | None"
    ) -> list[NDArray[np.float64]]:
        edges = []
        settings = [per_dimension(name, getattr(self, name), dimensions) for name in ("bins", "low", "high")]
        for dimension, (bins, low, high) in enumerate(zip(*settings, strict=True)):
            low = _bound(space.low, usual and usual.low, dimension) if low is None else real_number("low", low)
            high = _bound(space.high, usual and usual.high, dimension) if high is None else real_number("high", high)
            if whole_number("bins", bins, 1, _MAX_BINS) == 1:
                edges.append(np.empty(0))
            elif max(abs(low), abs(high)) > _UNBOUNDED:
                raise GridrlError(f"observation dimension {dimension} is unbounded, so give it a range: low=, high=")
            elif low >= high:
                raise GridrlError(
                    f"observation dimension {dimension} has low {low:g}, which is not below high {high:g}"
                )
            else:
                edges.append(_evenly_spaced(low, high, int(bins)))
        return edges


def _evenly_spaced(low: float, high: float, bins: int) -> NDArray[np.float64]:
    """Worked out in fractions, so that an edge which should be at 0 or 0.5 is not a rounding error above it."""
    ends = Fraction(str(low)), Fraction(str(high))
    unit = ends[0].denominator * ends[1].denominator
    first, last = (int(end * unit) for end in ends)
    return np.array([(first * (bins - edge) + last * edge) / (unit * bins) for edge in range(1, bins)])


def _bound(of_space: NDArray[Any], usual: Any, dimension: int) -> float:
    bound = float(of_space.flat[dimension])
    return usual[dimension] if usual and abs(bound) > _UNBOUNDED else bound


def bounds_of(space: spaces.Space[Any]) -> tuple[Any, Any]:
    """The lowest and highest value of each number in an observation, in the space's own type."""
    if isinstance(space, spaces.MultiBinary):
        return np.zeros(space.shape, np.int64).ravel(), np.ones(space.shape, np.int64).ravel()
    if isinstance(space, spaces.Box):
        kind = np.int64 if space.dtype.kind != "f" else np.float64 if space.dtype == np.float64 else np.float32
        return space.low.astype(kind).ravel(), space.high.astype(kind).ravel()
    start, count = np.ravel(space.start), np.ravel(space.n if isinstance(space, spaces.Discrete) else space.nvec)  # type: ignore[attr-defined]
    return start.astype(np.int64), (start + count - 1).astype(np.int64)


def action_levels(space: spaces.Space[Any], wanted: int | Sequence[float] = 5) -> NDArray[np.float64]:
    """The action that each column of a table stands for."""
    if isinstance(space, spaces.Discrete):
        return np.arange(space.n, dtype=np.float64) + space.start
    if not isinstance(space, spaces.Box) or math.prod(space.shape) != 1 or not space.is_bounded():
        raise GridrlError(f"actions must be Discrete or one bounded real number, and these are {space}")
    low, high = space.low.item(), space.high.item()
    if isinstance(wanted, Sequence | np.ndarray):
        levels = np.array([real_number("an action level", level, low, high) for level in wanted])
    else:
        levels = np.linspace(low, high, whole_number("actions", wanted, 2, _MAX_BINS))
    if len(levels) < 2:
        raise GridrlError("actions must list at least two levels")
    return levels.astype(space.dtype).astype(np.float64)


class Binning:
    """A `Discretiser` fitted to its spaces: the boundaries themselves, and each column's action."""

    tiles: Any = None  # unless it is a `Tiling`

    def __init__(self, edges: Sequence[ArrayLike], levels: ArrayLike) -> None:
        self.edges = [_increasing(each) for each in edges]
        self.levels = np.array(levels, np.float64)
        self.shape = tuple(len(each) + 1 for each in self.edges)
        self.strides = tuple(math.prod(self.shape[dimension + 1 :]) for dimension in range(len(self.shape)))
        self.states = self.rows = math.prod(self.shape)

    @property
    def arguments(self) -> dict[str, Any]:
        return {"edges": self.edges, "levels": self.levels}

    def states_of(self, observations: ArrayLike) -> NDArray[np.intp]:
        """The state of each observation in a `(count, dimensions)` array."""
        values = np.asarray(observations, np.float64)
        if np.isnan(values).any():
            raise GridrlError("an observation is NaN")
        states = np.zeros(len(values), np.intp)
        for edges, stride, column in zip(self.edges, self.strides, values.T, strict=True):
            states += stride * edges.searchsorted(column, side="right")
        return states

    def values_of(self, q: NDArray[np.float32], tables: Any, states: NDArray[np.intp]) -> NDArray[np.float32]:
        """The action values of each state, in its own one of a stack of tables."""
        return q[tables, states]

    def by_bin(self, q: NDArray[np.float32]) -> NDArray[np.float32]:
        """One table's action values, or some other figures that have a row for each state, by bin in C order."""
        states = np.indices(self.shape).reshape(len(self.shape), -1).T @ self.strides
        return q[states] if len(q) == self.states else self.values_of(q[None], 0, states)

    def encoder(self) -> Bins | EvenBins:
        edges = np.full((len(self.edges), max(self.shape)), np.nan, np.float32)
        for row, exact in zip(edges, self.edges, strict=True):
            with np.errstate(over="ignore"):
                nearest = exact.astype(np.float32)
            row[: len(exact)] = np.where(nearest < exact, np.nextafter(nearest, np.float32(np.inf)), nearest)
        counts = tuple(map(len, self.edges))
        axes = [_even_axis(exact, row[: len(exact)]) for exact, row in zip(self.edges, edges, strict=True)]
        narrowest = np.int32 if self.states < 2**31 else np.int64  # which multiplies sooner
        strides: Any = tuple(map(narrowest, self.strides))
        return Bins(edges, counts, strides) if None in axes else EvenBins(tuple(filter(None, axes)), strides)


def _even_axis(exact: NDArray[np.float64], rounded: NDArray[np.float32]) -> tuple[float, float, float, float] | None:
    """None unless the arithmetic is right on both sides of every edge, and so everywhere."""
    if not (count := len(exact)):
        return 0.0, 0.0, 0.0, 0.0
    nearest_zero = int(abs(exact).argmin())  # where float32 is finest
    anchor, scale = float(exact[nearest_zero]), (count - 1) / float(exact[-1] - exact[0]) if count > 1 else 1.0
    sides = np.array([np.nextafter(rounded, np.float32(-np.inf)), rounded], np.float64)
    with np.errstate(all="ignore"):
        found = (bins_past(sides, anchor, scale) + nearest_zero + 1).clip(0, count)
    is_right = (found == np.arange(count) + np.array([[0], [1]])).all()
    return (anchor, scale, nearest_zero + 1.0, float(count)) if is_right else None


def per_dimension(name: str, values: Any, dimensions: int) -> list[Any]:
    if not isinstance(values, Sequence | np.ndarray):
        return [values] * dimensions
    if len(values) != dimensions:
        raise GridrlError(f"{name} has {len(values)} entries, and the observation has {dimensions} dimensions")
    return list(values)


def _increasing(edges: Any) -> NDArray[np.float64]:
    array = np.array(edges, np.float64)
    if array.ndim != 1 or not np.isfinite(array).all() or (np.diff(array) <= 0).any():
        raise GridrlError(f"each dimension's edges must be a list of finite, increasing numbers, not {edges!r}")
    return array
