"""The finite model: the arrays that every finite world builds, and that the kernels and planner read."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, fields
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import NDArray

from gridrl.checks import fits_in_memory, real_number, whole_number
from gridrl.errors import GridrlError

if TYPE_CHECKING:  # stepping a world needs no SciPy, which takes a while to import
    from scipy.sparse import csr_array

Outcome = tuple[float, int, float, bool]  # probability, next state, reward, terminal: Gymnasium's order

SUM_TOLERANCE = 1e-6  # lets float32 thirds through
_EXACT_SUM = 1e-12  # probabilities that sum to 1 this nearly are left as they are
_LARGEST_REWARD = 3e38  # tables are float32


@dataclass(frozen=True, eq=False)
class Model:
    """The first four arrays are `(states, actions, outcomes)`; unused outcomes have probability 0.

    An illegal action still has an outcome, for environments: agents and the planner never take it.
    With a `reward_deviation`, a number or an array by outcome, rewards are Gaussian and `reward` holds their means.
    Kernels check no bounds, so the arrays are checked here and are read-only from then on.
    """

    probability: NDArray[np.float64]
    successor: NDArray[np.int32]
    reward: NDArray[np.float64]
    terminal: NDArray[np.bool_]
    legal: NDArray[np.bool_]  # (states, actions)
    start: NDArray[np.float64]  # (states,), the chance of starting in each
    reward_deviation: Any = None  # kept as an array by outcome, or as None if every reward is exact

    def __post_init__(self) -> None:
        arrays, shape = {field.name: getattr(self, field.name) for field in fields(self)}, self.successor.shape
        object.__setattr__(self, "reward_deviation", _deviations(arrays.pop("reward_deviation"), shape))
        expected = [("f", shape), ("i", shape), ("f", shape), ("b", shape), ("b", shape[:2]), ("f", shape[:1])]
        if len(shape) != 3 or 0 in shape or [(each.dtype.kind, each.shape) for each in arrays.values()] != expected:
            raise GridrlError("the model's arrays don't fit together")
        if not 0 <= self.successor.min() <= self.successor.max() < self.states:
            raise GridrlError(f"the model's next states must be from 0 to {self.states - 1}")
        if not (self.legal.all() or self.legal.any(axis=1).all()):
            raise GridrlError("every state of the model needs a legal action")
        _distribution(self.start, self.states)
        for name, array in arrays.items():
            object.__setattr__(self, name, _locked(array))

    def __reduce__(self) -> tuple[Any, ...]:
        """Copies are checked and locked too."""
        return type(self), tuple(getattr(self, field.name) for field in fields(self))

    @property
    def states(self) -> int:
        return self.successor.shape[0]

    @property
    def actions(self) -> int:
        return self.successor.shape[1]

    @property
    def deterministic(self) -> bool:
        """Whether one sample says all that there is to know about an action."""
        return self.successor.shape[2] == 1 and self.reward_deviation is None

    @cached_property
    def possible(self) -> NDArray[np.bool_]:
        """The outcomes that a legal action can have."""
        if self.successor.shape[2] == 1:
            return self.legal[..., None]
        return _locked((self.probability > 0) & self.legal[..., None])

    @cached_property
    def reachable(self) -> NDArray[np.bool_]:
        """The states in which an agent can come to act."""
        return _locked(spread(self.graph(self.possible), self.start > 0) >= 0)

    def graph(self, outcomes: NDArray[np.bool_]) -> "csr_array":
        """An edge for each of the chosen outcomes that doesn't end the episode."""
        from scipy.sparse import csr_array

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
        entries: list[tuple[Any, ...]] = []
        for state, row in enumerate(table):
            for action, outcomes in enumerate(row):
                try:
                    entries += [(state * actions + action, *_checked(each, state, states)) for each in outcomes]
                except GridrlError as error:
                    raise GridrlError(f"state {name_of(state)!r}, action {action}: {error}") from None
        pairs, *columns = np.array(entries, float).reshape(-1, 5).T
        return cls.from_entries((states, actions), pairs.astype(np.intp), *columns, start=start, name_of=name_of)

    @classmethod
    def from_entries(
        cls,
        shape: tuple[int, int],
        pairs: NDArray[np.integer],
        *columns: NDArray[Any],
        start: Any,
        name_of: Callable[[int], object] = int,
    ) -> Self:
        """Check and pack outcomes that are listed in order of their `pairs`, which are `state * actions + action`.

        `columns` are their probabilities, next states, rewards and terminal flags. A pair with none is illegal.
        """
        (states, actions), (chances, _, rewards, _) = shape, columns

        def refuse(at_fault: NDArray[np.integer], fault: str, values: NDArray[Any]) -> None:
            if len(at_fault):
                state, action = divmod(int(at_fault[0]), actions)
                raise GridrlError(f"state {name_of(state)!r}, action {action}: {fault.format(values[0])}")

        wrong = ~(chances >= 0)
        refuse(pairs[wrong], "the probability must be a number from 0 to 1, not {:g}", chances[wrong])
        wrong = ~((rewards >= -_LARGEST_REWARD) & (rewards <= _LARGEST_REWARD))
        refuse(pairs[wrong], "the reward must be a finite number that fits float32 tables, not {:g}", rewards[wrong])
        counts, totals = (np.bincount(pairs, each, states * actions) for each in (None, chances))
        legal, off = (counts > 0).reshape(shape), np.abs(totals - 1) * (counts > 0)
        refuse(np.flatnonzero(wrong := off > SUM_TOLERANCE), "the probabilities sum to {:.9g}, not 1", totals[wrong])

        width = max(1, int(counts.max()))
        fits_in_memory("this world's model", states * actions * width * 48, "use fewer states or outcomes")
        dtypes = np.float64, np.int32, np.float64, np.bool_
        probability, successor, reward, terminal = (np.zeros((*shape, width), dtype) for dtype in dtypes)
        successor[:] = np.arange(states)[:, None, None]
        used = np.arange(width) < counts.reshape(*shape, 1)
        for packed, column in zip((probability, successor, reward, terminal), columns, strict=True):
            packed[used] = column
        if off.max() > _EXACT_SUM:
            probability /= np.where(off > _EXACT_SUM, totals, 1).reshape(*shape, 1)
        start = _distribution(start, states)
        if legal.all():
            return cls(probability, successor, reward, terminal, legal, start)
        probability[~legal, 0] = 1.0
        reward[~legal, 0] = rewards.min(initial=-1.0)  # so that standing still never pays
        # A state may be without legal actions only if entering it always ends the episode.
        dead_end, acted_in = ~legal.any(axis=1), start > 0
        if dead_end.any():
            acted_in[successor[(probability > 0) & legal[..., None] & ~terminal]] = True
        if (stuck := np.flatnonzero(dead_end & acted_in)).size:
            raise GridrlError(f"state {name_of(stuck[0])!r} is not terminal and has no legal action")
        legal[dead_end], reward[dead_end], terminal[dead_end] = True, 0.0, True
        return cls(probability, successor, reward, terminal, legal, start)

    @classmethod
    def from_arrays(cls, **arrays: NDArray[Any]) -> Self:
        """A model from arrays of unknown origin, whose numbers are checked too."""
        model = cls(**arrays)
        if not (model.probability.min() >= 0 and np.abs(model.probability.sum(axis=2) - 1).max() <= SUM_TOLERANCE):
            raise GridrlError("the model's probabilities must sum to 1 for each state and action, with none negative")
        reward_value("the reward", float(np.abs(model.reward).max()))
        return model


def _locked(array: NDArray[Any]) -> NDArray[Any]:
    """A read-only view, which NumPy refuses to make writable while the array behind it is read-only."""
    if array.flags.writeable and not array.flags.owndata:
        array = array.copy()
    array.flags.writeable = False
    return array.view()


def _deviations(given: Any, shape: tuple[int, ...]) -> NDArray[np.float64] | None:
    if given is None:
        return None
    deviations = np.asarray(given)
    fits = deviations.dtype.kind in "iuf" and deviations.shape in ((), shape)
    if not fits or not 0 <= deviations.min() <= deviations.max() <= _LARGEST_REWARD:
        raise GridrlError(f"reward_deviation must be a number of 0 or more, or an array of such with shape {shape}")
    return _locked(np.full(shape, deviations, np.float64)) if deviations.any() else None


def spread(graph: "csr_array", sources: Any) -> NDArray[np.int64]:
    """The fewest edges from any source to each state, or -1 where there is no path."""
    from scipy.sparse import csgraph

    hops = csgraph.dijkstra(graph, indices=np.flatnonzero(sources), unweighted=True, min_only=True)
    return np.where(np.isfinite(hops), hops, -1).astype(np.int64)


def _checked(outcome: Any, state: int, states: int) -> Outcome:
    if not isinstance(outcome, tuple | list | Sequence) or len(outcome) != 4:
        raise GridrlError(f"an outcome is (probability, next state, reward, terminal), not {outcome!r}")
    probability, successor, reward, terminal = outcome
    if terminal not in (True, False):
        raise GridrlError(f"terminal must be True or False, not {terminal!r}")
    if terminal and isinstance(successor, int | np.integer) and successor == -1:
        successor = state  # some tables say "nowhere", and an environment must show something
    return (
        real_number("the probability", probability, 0, 1 + SUM_TOLERANCE),
        whole_number("the next state", successor, 0, states - 1),
        reward_value("the reward", reward),
        bool(terminal),
    )


def reward_value(name: str, value: Any) -> float:
    if abs(reward := real_number(name, value)) > _LARGEST_REWARD:
        raise GridrlError(f"{name} {reward:g} is too large for float32 tables")
    return reward


def _distribution(start: Any, states: int) -> NDArray[np.float64]:
    chances = np.asarray(start, np.float64)
    if chances.shape != (states,) or not (chances >= 0).all():
        raise GridrlError(f"the start distribution must be {states} numbers, none negative")
    if abs((total := chances.sum()) - 1) > SUM_TOLERANCE:
        raise GridrlError(f"the start probabilities sum to {total:.9g}, not 1")
    return chances / total
