"""A learned table as something to play."""

from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gridrl.agents.encoders.discretiser import Binning
from gridrl.checks import fits_in_memory
from gridrl.engine.cpu.training import probabilities
from gridrl.engine.learners import Learners
from gridrl.engine.task import Counts
from gridrl.training.curves import Floats
from gridrl.training.setup.encoding import Encoding
from gridrl.training.setup.setup import Setup


class Policy:
    """Maps an observation, or a batch of them, to an action.

    Given `probabilities` by state and action, it draws from those. Otherwise it is greedy, and of tied actions it takes
    the first.
    """

    def __init__(
        self, q: NDArray[np.float32], encoding: Encoding, probabilities: Floats | None = None, seed: Any = None
    ) -> None:
        self._policies = greedy_choices(q[None], encoding.binning) if probabilities is None else probabilities[None]
        self._encoding, self._random = encoding, np.random.default_rng(seed)
        self._remembers = probabilities is None and encoding.actions.shape == ()
        self._remembered: dict[int, Any] = {}

    @cached_property
    def choices(self) -> NDArray[Any]:
        """The chosen column in each of the table's states; or if it draws its actions, its `probabilities`."""
        return self._policies[0]

    @property
    def probabilities(self) -> Floats:
        """`(states, actions)`."""
        return self.choices if draws(self._policies) else np.eye(len(self._encoding.levels))[self.choices]

    def __call__(self, observation: Any) -> Any:
        if self._remembers and isinstance(observation, int | np.integer):
            # NumPy takes longer over one number than Gymnasium takes over a step.
            if observation not in self._remembered:
                self._remembered[int(observation)] = self._look_up(observation)
            return self._remembered[int(observation)]
        return self._look_up(observation)

    def _look_up(self, observation: Any) -> Any:
        states = self._encoding.states_of(observation)
        action = self._encoding.actions_of(chosen(self._policies, 0, states, lambda: self._random.random(states.shape)))
        return action.item() if action.ndim == 0 else action


def draws(policies: Any) -> bool:
    """Whether a stack of policies is probabilities, and not one action for each state."""
    return isinstance(policies, np.ndarray) and policies.ndim == 3


def chosen(policies: Any, which: Any, states: Any, uniform: Callable[[], Any]) -> NDArray[np.intp]:
    """The column that the policies `which` take in `states`. `uniform` gives a random fraction for each."""
    if not draws(policies):
        return policies[which, states]
    sums = policies[which, states].cumsum(axis=-1)
    return (sums <= np.asarray(uniform())[..., None] * sums[..., -1:]).sum(axis=-1)


def chances_of(setup: Setup, learners: Learners, runs: Counts) -> Floats | None:
    """`(runs, states, actions)` probabilities of the policies that the runs stand for, or None if they are greedy."""
    stands_for = [agent.stands_for for agent in setup.agents]
    if all(each == "greedy" for each in stands_for):
        return None
    states, _, actions = setup.sizes
    fits_in_memory("the policies' probabilities", 20 * len(runs) * states * actions, "use fewer runs or states")
    if stands_for[0] == "explorer":
        chances = probabilities(learners, runs, np.arange(states)).astype(float)
        return chances / chances.sum(axis=2, keepdims=True)
    targets: Any = stands_for
    return np.stack([targets[number].chances(setup.sizes) for number in setup.agent_of[runs]])


def policies_of(setup: Setup, learners: Learners, runs: Counts, q: NDArray[np.float32] | None = None) -> Any:
    """What the runs stand for, as it is played: a policy can't tell a hidden state from the one that it is shown as.

    `q` is their tables, if those are at hand.
    """
    if (policies := chances_of(setup, learners, runs)) is None:
        policies = greedy_choices(learners.q(runs) if q is None else q, setup.binning)
    world: Any = setup.world_of(runs[0])
    return world.as_shown(policies, 1) if world.finite else policies


def greedy_choices(q: NDArray[np.float32], binning: Binning | None) -> Any:
    """`[table, state]` gives the first best column, in a stack of tables."""
    return q.argmax(axis=2) if binning is None or binning.states == binning.rows else _TiledChoices(q, binning)


def distinct(choices: NDArray[Any]) -> tuple[NDArray[Any], NDArray[np.intp]]:
    """The different policies among many, and which of them each one is. Runs mostly come to share a few."""
    kind = choices.dtype if draws(choices) else np.min_scalar_type(choices.max())
    small = np.ascontiguousarray(choices.reshape(len(choices), -1), kind)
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
