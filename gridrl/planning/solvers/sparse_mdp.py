"""A model as the planner reads it: one sparse row for each legal action of each state."""

from __future__ import annotations

from functools import cached_property, reduce
from typing import Any

import numpy as np
import scipy  # which loads sparse on first use
from numpy.typing import NDArray

from gridrl.planning.solvers.chain import Chain, Floats, Mask
from gridrl.planning.solvers.elimination import rows_of_entries
from gridrl.worlds.finite.model import Model, spread

Rows = NDArray[np.int32]
# Policies, end to end: the row that each takes in each state, or a sparse matrix of its chances of taking each row.
Choices = Any

ROUNDING = 2.0**-49  # of an expected reward, relative to its size
_FEW_COLUMNS = 8


class SparseMDP:
    """The arrays are by row, as a `Chain`'s are by state. One more row at the end, `stop`, does nothing and ends.

    Attributes:
        state, action: whose row it is. `stop` is said to be the last state's.
        first: where each state's rows begin, and where the last state's end.
        row_of: `(states, actions)`, with `stop` for an illegal action.
    """

    def __init__(self, model: Model) -> None:
        self.states, self.actions, width = model.successor.shape
        self.start, self.deterministic = model.start, width == 1
        pairs = np.flatnonzero(model.legal)
        self.stop, rows = len(pairs), len(pairs) + 1
        padded = np.append(pairs, pairs[-1]).astype(np.int32)
        self.state = padded // np.int32(self.actions)
        self.action = padded - self.state * np.int32(self.actions)
        self.first = np.append(0, np.bincount(self.state[:-1]).cumsum()).astype(np.int32)
        self._row_counts = np.diff(self.first[:-1], append=rows)
        self.row_of = np.full(model.legal.shape, self.stop, np.int32)
        self.row_of[model.legal] = np.arange(self.stop)

        self._pairs = slice(None) if len(pairs) == model.legal.size else pairs
        self._outcomes = model.probability, model.reward
        chance, reward = map(self._of_rows, self._outcomes)
        successor, ends = self._of_rows(model.successor), self._of_rows(model.terminal)
        paid, self.size, self.ending = np.zeros((3, rows))
        totals, going_on = _across(np.add, chance), np.multiply(chance, reward, dtype=float, order="C")
        paid[:-1] = _across(np.add, going_on) / totals  # one large array serves throughout, as fresh memory is slow
        self.size[:-1] = _across(np.add, np.abs(going_on, out=going_on)) / totals
        if ends.any():
            self.ending[:-1] = _across(np.add, np.multiply(chance, ends, out=going_on)) / totals
        self.reward, self.ending[self.stop] = _cancelled(paid, self.size), 1.0
        np.divide(chance, totals[:, None], out=going_on)
        going_on[ends] = 0
        begins = np.minimum(np.arange(rows + 1, dtype=np.int32), np.int32(self.stop)) * np.int32(width)
        self.moves = scipy.sparse.csr_array((going_on.ravel(), successor.flatten(), begins), shape=(rows, self.states))
        self.moves.eliminate_zeros()
        self.moves.sum_duplicates()

    def _of_rows(self, by_outcome: NDArray[Any]) -> NDArray[Any]:
        return by_outcome.reshape(self.states * self.actions, -1)[self._pairs]

    @cached_property
    def smallest_reward(self) -> Floats:
        """The smallest amount, other than 0, that an outcome adds to the row's expected reward."""
        amounts = np.abs(np.multiply(*map(self._of_rows, self._outcomes)))
        amounts[amounts == 0] = np.inf
        return np.append(_across(np.minimum, amounts), np.inf)

    @cached_property
    def legal(self) -> Mask:
        return np.arange(self.stop + 1) < self.stop

    @cached_property
    def absorbing(self) -> Mask:
        """The states in which every action stays and pays nothing: ends that have no terminal flag."""
        row = rows_of_entries(self.moves)
        eventful = (self.ending > 0) | (self.size > 0)
        eventful[row[self.moves.indices != self.state[row]]] = True
        return ~self.any_of(eventful)

    def rows_of(self, actions: NDArray[np.integer]) -> Rows:
        """The row of each state's action, for a policy or a stack of them."""
        return self.row_of[np.arange(self.states), actions]

    def choices_of(self, policies: NDArray[Any]) -> Choices:
        """From `(policies, states)` actions, or `(policies, states, actions)` probabilities."""
        if policies.ndim == 2:
            return self.rows_of(policies)
        chances = policies.reshape(-1, self.actions).astype(float)
        places, actions = np.nonzero(chances)
        weights = chances[places, actions] / chances.sum(axis=1)[places]
        entries = weights, (places.astype(np.int32), self.row_of[places % self.states, actions])
        return scipy.sparse.csr_array(entries, shape=(len(chances), self.stop + 1))

    def chain(self, choices: Choices) -> Chain:
        moves: Any
        if deterministic := isinstance(choices, np.ndarray):
            rows = choices.ravel()
            moves, ending, reward, size = (each[rows] for each in (self.moves, self.ending, self.reward, self.size))
        else:
            moves, ending, reward, size = (choices @ each for each in (self.moves, self.ending, self.reward, self.size))
            reward = _cancelled(reward, size)
        if (blocks := len(reward) // self.states) > 1:
            offsets = (np.arange(blocks, dtype=np.int32) * self.states).repeat(np.diff(moves.indptr[:: self.states]))
            moves = scipy.sparse.csr_array(
                (moves.data, moves.indices + offsets, moves.indptr), shape=(len(reward),) * 2
            )
        return Chain(moves, ending, reward, size, deterministic and self.deterministic, blocks)

    def backed_up(self, gamma: float, values: Floats) -> Floats:
        """By row, its reward and the `values` that follow."""
        return self.reward + gamma * (self.moves @ values)

    def improved(self, policy: Rows, advantage: Floats, noise: Floats) -> Rows:
        """Each state takes its row with the highest advantage, if any is above its `noise`."""
        real = advantage > noise
        return np.where(self.any_of(real), self.best(np.where(real, advantage, -np.inf)), policy)

    def table(self, by_row: NDArray[Any], illegal: Any) -> NDArray[Any]:
        """As `(states, actions)`."""
        return np.append(by_row[:-1], illegal)[self.row_of]

    def by_row(self, by_state: NDArray[Any]) -> NDArray[Any]:
        """Each row gets its state's entry."""
        return by_state.repeat(self._row_counts)

    def rows_in(self, table: Mask) -> Mask:
        return table[self.state, self.action] & self.legal

    def any_of(self, rows: Mask) -> Mask:
        """The states that own any of `rows`."""
        states = np.zeros(self.states, bool)
        states[self.state[rows & self.legal]] = True
        return states

    def highest(self, scores: Floats) -> Floats:
        """By state."""
        if self.stop == self.row_of.size:
            return _across(np.maximum, scores[:-1].reshape(self.row_of.shape))
        return np.maximum.reduceat(scores[:-1], self.first[:-1])

    def best(self, scores: Floats) -> Rows:
        """Each state's first row with its highest score."""
        if self.stop == self.row_of.size:
            return self.first[:-1] + scores[:-1].reshape(self.row_of.shape).argmax(axis=1).astype(np.int32)
        rows = np.flatnonzero(scores == self.by_row(self.highest(scores)))
        return rows[rows.searchsorted(self.first[:-1])].astype(np.int32)

    def leading_to(self, states: Mask) -> Mask:
        """The rows that may go on to one of `states`."""
        return self.moves @ states.astype(float) > 0

    def graph(self, rows: Mask) -> scipy.sparse.csr_array:
        """From state to state, with an edge, perhaps repeated, for each move of `rows`."""
        counts = np.diff(self.moves.indptr)
        begins = np.append(0, (counts * rows).cumsum())[self.first].astype(np.int32)
        heads = self.moves.indices[rows.repeat(counts)]
        return scipy.sparse.csr_array((np.ones(len(heads)), heads, begins), shape=(self.states, self.states))

    def steps_to(self, states: Mask, rows: Mask) -> NDArray[np.int64]:
        """The fewest of `rows` that may lead from each state to one of `states`, or -1."""
        return spread(self.graph(rows).T, states)

    def steps_to_end(self, rows: Mask, resting: Any = False) -> NDArray[np.int64]:
        """The fewest of `rows` before the one that may end the episode, or before a `resting` state; else -1."""
        return self.steps_to(self.any_of(rows & (self.ending > 0)) | resting, rows)

    def sure_to_end(self, resting: Mask) -> tuple[Mask, NDArray[np.int64]]:
        """The rows that leave a sure way to an end or a resting state, and `steps_to_end` using only those."""
        rows = self.legal
        while True:
            hops = self.steps_to_end(rows, resting)
            kept = rows & ~self.leading_to(hops < 0)
            if self.deterministic or np.array_equal(kept, rows):
                return kept, hops
            rows = self._avoiding(hops < 0, rows)

    def end_components(self, rows: Mask) -> Mask:
        """Those of `rows` that an agent can take again and again for ever, using no others: the end components."""
        rows = rows & (self.ending == 0)
        while rows.any():
            graph, row = self.graph(rows), rows_of_entries(self.moves)
            graph.sum_duplicates()
            _, component = scipy.sparse.csgraph.connected_components(graph, connection="strong")
            kept = rows.copy()
            kept[row[component[self.moves.indices] != component[self.state[row]]]] = False
            if self.deterministic or np.array_equal(kept, rows):
                return kept
            rows = self._avoiding(~self.any_of(kept), kept)
        return rows

    def _avoiding(self, states: Mask, rows: Mask) -> Mask:
        """`rows`, less those that may lead to `states`, at once or by a corridor of states that have no choice."""
        forced = rows & (np.bincount(self.state[rows], minlength=self.states) == 1)[self.state]
        return rows & ~self.leading_to(self.steps_to(states, forced) >= 0)


def _across(combine: np.ufunc, table: Floats) -> Floats:
    """Reduce each row. NumPy is slow along short ones, and quicker a column at a time."""
    first, *others = table.T if table.shape[1] <= _FEW_COLUMNS else [combine.reduce(table, axis=1)]
    return reduce(combine, others, first.copy())


def _cancelled(reward: Floats, size: Floats) -> Floats:
    """What rounding leaves of a fair bet must not pass for a cycle that pays."""
    return np.where(np.abs(reward) > ROUNDING * size, reward, 0.0)
