"""What a policy makes of a world: a Markov chain with rewards, and its exact values."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
import scipy  # which loads sparse on first use
from numpy.typing import NDArray

from gridrl.planning.solvers.elimination import ALWAYS_DENSE, eliminate, rows_of_entries
from gridrl.planning.solvers.induction import SHORT, backward_induction, never_binds
from gridrl.planning.solvers.relative_values import Relative, centred, relative_value_iteration
from gridrl.planning.solvers.relaxation import relax
from gridrl.worlds.finite.model import spread

Floats = NDArray[np.float64]
Mask = NDArray[np.bool_]

LARGE = 1024  # states, above which sweeps are worth compiling
# The rounding error of a sum, relative to the sizes of its terms: solved directly, and added up step by step.
_SOLVED, STEPPED = 2.0**-46, 2.0**-40
_UNDERFLOW = 2.0**-960
_MIXING_STEPS = 64


class Values(NamedTuple):
    """By state. Each true value is within its own `error` of the one given."""

    values: Floats
    error: Floats


@dataclass(frozen=True, eq=False)
class Chain:
    """The arrays are by state. Several policies' chains may lie end to end, as `blocks` of one size.

    Attributes:
        moves: the chance of going on to each state.
        ending: the chance that the episode ends instead.
        reward: the step's expected reward.
        size: the same with every outcome counted as positive, which is what rounding errors scale with.
        deterministic: whether every step has just one outcome.
    """

    moves: scipy.sparse.csr_array
    ending: Floats
    reward: Floats
    size: Floats
    deterministic: bool
    blocks: int = 1

    @cached_property
    def classes(self) -> NDArray[np.int32]:
        """A number for each set of states that is never left and has no end; -1 for the states in none."""
        count, label = scipy.sparse.csgraph.connected_components(self.moves, connection="strong")
        tails, is_open = label[rows_of_entries(self.moves)], np.zeros(count, bool)
        is_open[label[self.ending > 0]] = is_open[tails[tails != label[self.moves.indices]]] = True
        return np.where(is_open[label], -1, label)

    def reaching(self, states: Mask) -> Mask:
        return spread(self.moves.T, states) >= 0 if states.any() else states

    def reached_from(self, states: Mask) -> Mask:
        return spread(self.moves, states) >= 0

    def stopped(self, states: Mask) -> Self:
        """The same, but that the episode is over in `states`."""
        if not states.any():
            return self
        moves = self.moves.copy()
        moves.data[states.repeat(np.diff(moves.indptr))] = 0
        moves.eliminate_zeros()
        ending = np.where(states, 1.0, self.ending)
        return replace(self, moves=moves, ending=ending, reward=self.reward * ~states, size=self.size * ~states)

    def values(self, gamma: float, guess: Floats | None = None) -> Values:
        """With no time limit. Undiscounted, circling for ever is worth 0, -inf or inf, or NaN if it has no sum."""
        if gamma < 1 or not (closed := self.classes >= 0).any():
            return self._solved(gamma, guess)
        sign = self._gain_sign(closed)
        falls, rises, swings = (self.reaching(closed & each) for each in (sign < 0, sign > 0, np.isnan(sign)))
        values, error = self.stopped(closed | falls | rises | swings)._solved(gamma, guess)
        values[falls], values[rises], values[swings & ~falls & ~rises | falls & rises] = -np.inf, np.inf, np.nan
        return Values(values, error)

    def values_within(self, gamma: float, steps: int | None, wanted: Mask) -> Values:
        """For episodes that are cut off after `steps`, if any. Only the values of the `wanted` states need be right."""
        if steps is None:
            return self.values(gamma)
        if self.deterministic:
            return self._doubled(gamma, steps)
        if self.blocks == 1 and len(self.reward) > LARGE and steps > SHORT and (self.classes < 0).all():
            unlimited = self.values(gamma)
            if never_binds(self.moves, unlimited.values, unlimited.values, steps, unlimited.error[wanted].min()):
                return unlimited

        def total(reward: Floats) -> Floats:
            def backup(values: Floats) -> Floats:
                return (reward + gamma * (self.moves @ values.ravel())).reshape(values.shape)

            return backward_induction(backup, np.zeros(len(reward)).reshape(self.blocks, -1), steps).ravel()

        values = total(self.reward)
        one_sign = (self.size == self.reward).all() or (self.size == -self.reward).all()
        return Values(values, STEPPED * (np.abs(values) if one_sign else total(self.size)))

    def gains(self) -> Values:
        """The reward a step in the long run. It is 0 once the episode has ended."""
        if relative := self._relative:
            return Values(np.full_like(self.reward, relative.shared), np.full_like(self.reward, relative.error))
        if not (closed := self.classes >= 0).any():
            return Values(*np.zeros((2, len(closed))))
        paid, steps = self._laps._solved(1.0), self._laps.paying(closed.astype(float))._solved(1.0)
        home = self._homes[np.maximum(self.classes, 0)]
        with np.errstate(invalid="ignore", divide="ignore"):
            gain = np.where(closed, paid.values[home] / steps.values[home], 0)
            error = np.where(closed, (paid.error[home] + np.abs(gain) * steps.error[home]) / steps.values[home], 0)
        # Any other state's is the mean gain of the classes that it may fall into.
        return self.stopped(closed).paying(gain, error)._solved(1.0)

    def bias(self, gains: Values) -> Values:
        """The expected sum of each step's reward less its state's gain. It averages 0 over each recurrent class."""
        if self._relative and (found := centred(self.moves, self._relative)):
            return Values(found[0], np.full_like(self.reward, found[1]))
        homes = np.zeros(len(self.reward), bool)
        homes[self._homes[self._homes >= 0]] = True
        excess = self.paying(self.reward - gains.values, gains.error + _SOLVED * self.size)
        relative = excess.stopped(homes)._solved(1.0)
        mean = self.paying(*relative).gains()
        return Values(relative.values - mean.values, relative.error + mean.error)

    def paying(self, reward: Floats, error: Any = 0.0) -> Self:
        """The same moves with other rewards, which may be off by `error`."""
        return replace(self, reward=reward, size=np.abs(reward) + error / _SOLVED)

    @property
    def _may_mix(self) -> bool:
        """Whether relative value iteration is worth a try."""
        return self.blocks == 1 and len(self.reward) > ALWAYS_DENSE and not (self.deterministic or self.ending.any())

    @cached_property
    def _relative(self) -> Relative | None:
        return relative_value_iteration(self.moves, self.reward, self.size) if self._may_mix else None

    @cached_property
    def _homes(self) -> NDArray[np.intp]:
        """By class, one of its states, or -1. It is a much visited one, as long ways home would lose precision."""
        closed, backwards = np.flatnonzero(self.classes >= 0), self.moves.T
        share = (self.classes >= 0) + 0.0
        for _ in range(0 if self.deterministic else _MIXING_STEPS):
            share = (share + backwards @ share) / 2
        busiest_first = closed[np.argsort(-share[closed], kind="stable")]
        classes, first = np.unique(self.classes[busiest_first], return_index=True)
        homes = np.full(len(share), -1)
        homes[classes] = busiest_first[first]
        return homes

    @cached_property
    def _laps(self) -> Self:
        """The recurrent classes alone, with episodes that end on coming to a class's home."""
        away = np.ones(len(self.reward))
        away[self._homes[self._homes >= 0]] = 0
        laps = replace(self, moves=self.moves @ scipy.sparse.diags_array(away), ending=self.moves @ (1 - away))
        return laps.stopped(self.classes < 0)

    def _gain_sign(self, closed: Mask) -> Floats:
        """For each state of a closed class, the sign of what a lap pays: 0 if no step does, and NaN if they cancel."""
        label = np.maximum(self.classes, 0)
        pays, costs = (np.bincount(label, closed & each) > 0 for each in (self.reward > 0, self.reward < 0))
        sign = (pays - costs.astype(float))[label]
        if (mixed := closed & (pays & costs)[label]).any():
            lap, error = self._laps.stopped(~mixed)._solved(1.0)
            sign[mixed] = np.where(np.abs(lap) > error, np.sign(lap), np.nan)[self._homes[label[mixed]]]
        return sign

    @np.errstate(all="ignore")  # past 1e308 steps an episode, the values are NaN
    def _solved(self, gamma: float, guess: Floats | None = None) -> Values:
        """Where, undiscounted, every episode ends."""
        if self.deterministic:
            return self._doubled(gamma, 2**80)
        moves, leak = gamma * self.moves, (1 - gamma) + gamma * self.ending
        if gamma < 1 and self._may_mix and (relative := relative_value_iteration(moves, self.reward, self.size, guess)):
            return Values(relative.values + relative.shared / (1 - gamma), relative.error / leak)
        if self.blocks == 1 and len(leak) > LARGE and (found := relax(moves, leak, self.reward, self.size, guess)):
            return Values(*found)
        values, sizes = eliminate(moves, leak, np.column_stack([self.reward, self.size]), self.blocks).T.copy()
        values[np.isinf(values)] = np.nan
        return Values(values, _SOLVED * sizes + _UNDERFLOW)

    def _doubled(self, gamma: float, steps: int) -> Values:
        """Without chance, each pass can double the steps that one hop covers."""
        end = len(self.reward)
        successor = np.full(end + 1, end)
        successor[np.flatnonzero(self.ending == 0)] = self.moves.indices
        hop: Any = np.append(np.column_stack([self.reward, self.size]), [[0, 0]], axis=0)
        total, length = np.zeros_like(hop), 1
        while steps and (weight := math.pow(gamma, length)) and successor.min() < end:
            if steps & 1:
                total = hop + weight * total.take(successor, axis=0)
            hop += weight * hop.take(successor, axis=0)
            successor, steps, length = successor.take(successor), steps >> 1, 2 * length
        values, sizes = (hop if steps else total)[:end].T.copy()
        return Values(values, _SOLVED * sizes + _UNDERFLOW)
