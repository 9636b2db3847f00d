"""A learned table as something to play."""

from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gridrl.agents.encoders.discretiser import Binning
from gridrl.training.setup.encoding import Encoding
from gridrl.worlds.finite.world import FiniteWorld
from gridrl.worlds.world import World


class Policy:
    """Maps an observation, or a batch of them, to the greedy action. Of tied actions it takes the first."""

    def __init__(self, q: NDArray[np.float32], encoding: Encoding) -> None:
        self._greedy, self._encoding = greedy_choices(q[None], encoding.binning), encoding
        self._remembered: dict[int, Any] = {}

    @cached_property
    def choices(self) -> NDArray[np.intp]:
        """The chosen column in each of the table's states."""
        return self._greedy[0]

    def __call__(self, observation: Any) -> Any:
        if isinstance(observation, int | np.integer) and self._encoding.actions.shape == ():
            # NumPy takes longer over one number than Gymnasium takes over a step.
            if observation not in self._remembered:
                self._remembered[int(observation)] = self._look_up(observation)
            return self._remembered[int(observation)]
        return self._look_up(observation)

    def _look_up(self, observation: Any) -> Any:
        action = self._encoding.actions_of(self._greedy[0, self._encoding.states_of(observation)])
        return action.item() if action.ndim == 0 else action


def greedy_choices(q: NDArray[np.float32], binning: Binning | None) -> Any:
    """`[table, state]` gives the first best column, in a stack of tables."""
    return q.argmax(axis=2) if binning is None or binning.states == binning.rows else _TiledChoices(q, binning)


def played_choices(world: World, q: NDArray[np.float32], binning: Binning | None) -> Any:
    """`greedy_choices`, for a policy that can't tell a hidden state from the one that it is shown as."""
    choices = greedy_choices(q, binning)
    return world.as_shown(choices, 1) if isinstance(world, FiniteWorld) else choices


def distinct(choices: NDArray[np.intp]) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """The different policies among many, and which of them each one is. Runs mostly come to share a few."""
    small = np.ascontiguousarray(choices, np.min_scalar_type(choices.max()))
    _, first, which = np.unique(small.view(f"V{small[0].nbytes}").ravel(), return_index=True, return_inverse=True)
    return choices[first], which


class _TiledChoices:
    """Tiles make too many states to list, so each choice is worked out when it is asked for."""

    def __init__(self, q: NDArray[np.float32], binning: Binning) -> None:
        self._q, self._binning = q, binning

    def __len__(self) -> int:
        return len(self._q)

    def __getitem__(self, where: Any) -> Any:
        if isinstance(where, tuple):
            return self._binning.values_of(self._q, *where).argmax(axis=-1)
        return _TiledChoices(self._q[where], self._binning)
