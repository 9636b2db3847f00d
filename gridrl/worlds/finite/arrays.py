"""A model from a transition array and a reward array, as textbooks and MDP libraries write them."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from gridrl.errors import GridrlError
from gridrl.worlds.finite.model import Model
from gridrl.worlds.finite.reading import listed, numbering, start_distribution, terminal_mask

_SHAPES = "(states, actions, states); or sparse, as that, as (states * actions, states), or as a list by action"


def model_and_labels(P: Any, R: Any, start: Any, terminal: Any, states: Any) -> tuple[Model, list[Any]]:
    """From the arguments of `FiniteWorld.from_arrays`."""
    P = transitions_of(P)
    labels = listed("states", P.shape[1] if states is None else states)
    if len(labels) != P.shape[1]:
        raise GridrlError(f"P has {P.shape[1]:,} states, and {len(labels):,} are named")
    number = numbering(labels)
    model = model_of(P, R, start_distribution(start, number), terminal_mask(terminal, number), labels.__getitem__)
    return model, labels


def transitions_of(P: Any) -> Any:
    """With a row for each pair, numbered `state * actions + action`: dense, or in CSR form."""
    P = _numbers("P", P)
    shape = P.shape
    by_pair = sparse.issparse(P) and len(shape) == 2 and 0 not in shape and shape[0] % shape[1] == 0
    if not (by_pair or (len(shape) == 3 and 0 not in shape and shape[0] == shape[2])):
        swap = "; for (actions, states, states), give P.transpose(1, 0, 2)" * (len(shape) == 3 and shape[1] == shape[2])
        raise GridrlError(f"P must be {_SHAPES}. Its shape is {shape}{swap}")
    P = P.reshape(-1, shape[-1])
    return sparse.csr_array(P, dtype=float) if sparse.issparse(P) else P


def model_of(P: Any, R: Any, start: Any, is_terminal: NDArray[np.bool_], name_of: Callable[[int], object]) -> Model:
    """`P` is from `transitions_of`."""
    states = P.shape[1]
    shape = states, P.shape[0] // states
    R, dropped = _rewards(R, shape), is_terminal.repeat(shape[1])  # nobody acts in a terminal state
    pairs, probability, successor = _entries(P, dropped | np.isneginf(R) if R.ndim == 1 else dropped)
    reward = np.zeros(0)  # SciPy would answer no indices with a sparse array
    if len(pairs):
        reward = R[pairs] if R.ndim == 1 else R[pairs, successor]
    entries: Any = pairs, probability, successor, reward, is_terminal.take(successor)
    if (forbidden := reward == -np.inf).any():
        kept = ~np.isin(pairs, pairs[forbidden])
        entries = tuple(each[kept] for each in entries)
    return Model.from_entries(shape, *entries, start=start, name_of=name_of)


def _entries(P: Any, dropped: NDArray[np.bool_]) -> tuple[NDArray[Any], NDArray[np.float64], NDArray[Any]]:
    """The pair, probability and next state of each outcome that can happen, but for those of `dropped` pairs."""
    if sparse.issparse(P):
        pairs, successor = (entries := P.tocoo()).coords
        kept = (entries.data != 0) & ~dropped[pairs]
        return pairs[kept], entries.data[kept], successor[kept]
    kept = P != 0
    kept[dropped] = False
    pairs = np.arange(len(P)).repeat(np.count_nonzero(kept, axis=1))
    return pairs, P[kept], np.broadcast_to(np.arange(P.shape[1]), P.shape)[kept]


def _rewards(R: Any, shape: tuple[int, int]) -> Any:
    """By pair, or by pair and next state."""
    (states, actions), R = shape, _numbers("R", R)
    if R.shape == shape:
        return (R.toarray() if sparse.issparse(R) else R).ravel()
    if R.shape in ((*shape, states), (states * actions, states)):
        by_pair = R.reshape(-1, states)
        return sparse.csr_array(by_pair) if sparse.issparse(R) else by_pair
    raise GridrlError(
        f"R must be (states, actions), which is {shape}, or have P's shape, with a reward for each next state. "
        f"Its shape is {R.shape}"
    )


def _numbers(name: str, given: Any) -> Any:
    """A dense or a sparse array. Sparse matrices by action are joined into one with a row for each pair."""
    if isinstance(given, Sequence) and given and all(map(sparse.issparse, given)):
        if any(each.shape != given[0].shape[:1] * 2 for each in given):
            raise GridrlError(f"each action's matrix in {name} must be (states, states)")
        return sparse.hstack(given, "coo").reshape(-1, given[0].shape[0])
    if sparse.issparse(given):
        return given
    try:
        return np.asarray(given).astype(float, casting="same_kind", copy=False)
    except (TypeError, ValueError):
        raise GridrlError(f"{name} must be an array of numbers, with rows of one length") from None
