"""The finite model: the arrays that every finite world builds, and that the kernels and planner read."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csgraph, csr_array

from gridrl.checks import fits_in_memory, real_number, whole_number
from gridrl.errors import GridrlError

Outcome = tuple[float, int, float, bool]  # probability, next state, reward, terminal: Gymnasium's order

_SUM_TOLERANCE = 1e-6  # lets float32 thirds through
_LARGEST_REWARD = 3e38  # tables are float32


@dataclass(frozen=True, eq=False)
class Model:
    """The first four arrays are `(states, actions, outcomes)`; unused outcomes have probability 0.

    An illegal action still has an outcome, for environments: agents and the planner never take it.
    """

    probability: NDArray[np.float64]
    successor: NDArray[np.int32]
    reward: NDArray[np.float64]
    terminal: NDArray[np.bool_]
    legal: NDArray[np.bool_]  # (states, actions)
    start: NDArray[np.float64]  # (states,), the chance of starting in each

    @property
    def states(self) -> int:
        return self.successor.shape[0]

    @property
    def actions(self) -> int:
        return self.successor.shape[1]

    @property
    def deterministic(self) -> bool:
        return self.successor.shape[2] == 1

    @cached_property
    def possible(self) -> NDArray[np.bool_]:
        """The outcomes that a legal action can have."""
        return (self.probability > 0) & self.legal[..., None]

    @cached_property
    def reachable(self) -> NDArray[np.bool_]:
        """The states in which an agent can come to act."""
        return spread(self.graph(self.possible), self.start > 0) >= 0

    def graph(self, outcomes: NDArray[np.bool_]) -> csr_array:
        """An edge for each of the chosen outcomes that doesn't end the episode."""
        going_on = outcomes & ~self.terminal
        ends = np.nonzero(going_on)[0].astype(np.int32), self.successor[going_on]
        return csr_array((np.ones(len(ends[0])), ends), shape=(self.states, self.states))

    @classmethod
    def from_outcomes(
        cls,
        table: Sequence[Sequence[Sequence[Outcome]]],
        start: Any,
        name_of: Callable[[int], object] = int,
    ) -> Self:
        """Check and pack `table[state][action]`, a list of outcomes that is empty for an illegal action."""
        states, actions = len(table), max(map(len, table), default=0)
        if not actions:
            raise GridrlError("a world needs at least one state and one action")
        width = max(1, max(len(outcomes) for row in table for outcomes in row))
        fits_in_memory("this world's model", states * actions * width * 48, "use fewer states or outcomes")
        packed = np.zeros((states, actions, width, 4))
        packed[..., 1] = np.arange(states)[:, None, None]
        for state, row in enumerate(table):
            for action, outcomes in enumerate(row):
                try:
                    checked = _checked(outcomes, states)
                except GridrlError as error:
                    raise GridrlError(f"state {name_of(state)!r}, action {action}: {error}") from None
                if checked:
                    packed[state, action, : len(checked)] = checked
        probability, successor, reward, terminal = np.moveaxis(packed, -1, 0).copy()
        legal = probability.sum(axis=2) > 0
        probability[~legal, 0] = 1.0
        reward[~legal, 0] = min(-1.0, reward.min())  # so that standing still never pays
        model = cls(
            probability,
            successor.astype(np.int32),
            reward,
            terminal != 0,
            legal,
            _distribution(start, states),
        )
        return model._with_dead_ends_closed(name_of)

    @classmethod
    def from_arrays(cls, **arrays: NDArray[Any]) -> Self:
        """A model from arrays of unknown origin, checked as far as kernels rely on them."""
        model = cls(**arrays)
        kinds = [(array.dtype.kind, array.shape) for array in vars(model).values()]
        shape = model.successor.shape
        expected = [
            ("f", shape),
            ("i", shape),
            ("f", shape),
            ("b", shape),
            ("b", shape[:2]),
            ("f", shape[:1]),
        ]
        if len(shape) != 3 or kinds != expected or not 0 <= model.successor.min() <= model.successor.max() < shape[0]:
            raise GridrlError("the model's arrays don't fit together")
        _distribution(model.start, model.states)
        return model

    def _with_dead_ends_closed(self, name_of: Callable[[int], object]) -> Self:
        """Refuse a state without legal actions unless entering it always ends the episode."""
        dead_end = self.legal.sum(axis=1) == 0
        acted_in = self.start > 0
        acted_in[self.successor[self.possible & ~self.terminal]] = True
        if (stuck := np.flatnonzero(dead_end & acted_in)).size:
            raise GridrlError(f"state {name_of(stuck[0])!r} is not terminal and has no legal action")
        legal = self.legal | dead_end[:, None]
        self.reward[dead_end], self.terminal[dead_end] = 0.0, True
        return type(self)(self.probability, self.successor, self.reward, self.terminal, legal, self.start)


def spread(graph: csr_array, sources: Any) -> NDArray[np.int64]:
    """The fewest edges from any source to each state, or -1 where there is no path."""
    hops = csgraph.dijkstra(graph, indices=np.flatnonzero(sources), unweighted=True, min_only=True)
    return np.where(np.isfinite(hops), hops, -1).astype(np.int64)


def _checked(outcomes: Iterable[Any], states: int) -> list[Outcome]:
    checked = []
    for outcome in outcomes:
        if not isinstance(outcome, Sequence) or len(outcome) != 4:
            raise GridrlError(f"an outcome is (probability, next state, reward, terminal), not {outcome!r}")
        probability, successor, reward, terminal = outcome
        if terminal not in (True, False):
            raise GridrlError(f"terminal must be True or False, not {terminal!r}")
        checked.append(
            (
                real_number("the probability", probability, 0, 1 + _SUM_TOLERANCE),
                whole_number("the next state", successor, 0, states - 1),
                reward_value("the reward", reward),
                bool(terminal),
            )
        )
    total = sum(outcome[0] for outcome in checked)
    if checked and abs(total - 1) > _SUM_TOLERANCE:
        raise GridrlError(f"the probabilities sum to {total:.9g}, not 1")
    return checked if abs(total - 1) < 1e-12 else [(p / total, *rest) for p, *rest in checked]  # type: ignore[misc]


def reward_value(name: str, value: Any) -> float:
    if abs(reward := real_number(name, value)) > _LARGEST_REWARD:
        raise GridrlError(f"{name} {reward:g} is too large for float32 tables")
    return reward


def _distribution(start: Any, states: int) -> NDArray[np.float64]:
    chances = np.array(start, np.float64)
    if chances.shape != (states,) or not (chances >= 0).all():
        raise GridrlError(f"the start distribution must be {states} numbers, none negative")
    if abs(chances.sum() - 1) > _SUM_TOLERANCE:
        raise GridrlError(f"the start probabilities sum to {chances.sum():.9g}, not 1")
    return chances / chances.sum()
