"""The exact value of any policy, so that a learner of your own can be judged."""

from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from gridrl.checks import real_number
from gridrl.errors import GridrlError
from gridrl.planning.scoring import Played, Scores, scorer_of
from gridrl.worlds.finite.model import SUM_TOLERANCE
from gridrl.worlds.finite.world import FiniteWorld


class Evaluation:
    """What `evaluate` finds. With γ = 1, a policy that may circle for ever at a cost is worth -inf.

    Each figure is worked out when it is first asked for.

    Attributes:
        gamma: the discount of `values`.

    Examples:
        >>> always_up = gridrl.evaluate(gridrl.CliffWalking(), [0] * 48)
        >>> always_up.start_value, always_up.loops
        (-inf, True)
    """

    def __init__(self, world: FiniteWorld, chances: NDArray[np.float64], gamma: float) -> None:
        self.gamma, self._scorer = gamma, scorer_of(world)
        self._policies = (chances.argmax(axis=1) if np.count_nonzero(chances) == len(chances) else chances)[None]
        self._choices = self._scorer.mdp.choices_of(self._policies)

    @cached_property
    def values(self) -> NDArray[np.float64]:
        """By state, under `gamma` and with no time limit, as a `Solution`'s are. Prediction tends to these."""
        return self._scorer.mdp.chain(self._choices).values(self.gamma).values

    @property
    def start_value(self) -> float:
        """The mean of `values` over the start distribution."""
        return float(self._scorer.mean_at_start(self.values)[0])

    @property
    def expected_return(self) -> float:
        """Of an episode as an environment plays it, under the world's own γ and time limit."""
        return float(self._played.returns[0])

    @property
    def gap(self) -> float:
        """How far `expected_return` is below the best that any policy can expect; or if that is infinite, `gain`."""
        return float(self._scores.gaps[0])

    @cached_property
    def gain(self) -> float:
        """The expected reward a step in the long run, with no discount or time limit. An ended episode earns 0."""
        return float(self._scorer.gains(self._policies)[0])

    @property
    def loops(self) -> bool:
        """Whether an episode may get to where the policy never ends it."""
        return bool(self._scores.loops[0])

    @cached_property
    def _played(self) -> Played:
        return self._scorer.play(self._choices)

    @cached_property
    def _scores(self) -> Scores:
        return self._scorer.scores_of(self._played, self._choices)

    def __repr__(self) -> str:
        return f"<Evaluation: start value {self.start_value:.6g} with gamma={self.gamma:g}>"


def evaluate(world: FiniteWorld, policy: ArrayLike, gamma: float | None = None) -> Evaluation:
    """Score a policy exactly, from the world's model. Nothing is sampled.

    Args:
        world: any finite world.
        policy: `(states,)` actions, `(states, actions)` probabilities, or a result's `policy()`. It must keep to the
            legal actions.
        gamma: the discount for `values`; by default the world's.

    Examples:
        >>> lake = gridrl.FrozenLake()
        >>> round(gridrl.evaluate(lake, [[0.25] * 4] * 16).start_value, 6)
        0.01394
    """
    if not isinstance(world, FiniteWorld):
        raise GridrlError(f"a policy can be scored exactly only in a finite world, and {world!r} is not one")
    gamma = world.gamma if gamma is None else real_number("gamma", gamma, 0, 1)
    return Evaluation(world, _chances(world, policy), gamma)


def _chances(world: FiniteWorld, policy: Any) -> NDArray[np.float64]:
    (states, actions), shown = world.model.legal.shape, world.visible_states
    wanted = f"the policy must be ({shown},) actions or ({shown}, {actions}) probabilities"
    try:
        chances = np.array(getattr(policy, "choices", policy), np.float64)
    except (TypeError, ValueError):
        raise GridrlError(f"{wanted}, not a {type(policy).__name__}") from None
    if chances.shape not in ((shown,), (states,), (shown, actions), (states, actions)):
        raise GridrlError(f"{wanted}, and its shape is {chances.shape}")
    chances = chances[np.arange(states) % len(chances)]  # a hidden state acts as the one that it is shown as
    if chances.ndim == 1:
        chances, fault = (chances[:, None] == np.arange(actions)) + 0.0, f"is not an action from 0 to {actions - 1}"
    else:
        fault = "is not probabilities that sum to 1"
    total = chances.sum(axis=1)
    _refuse(world, ~(np.abs(total - 1) <= SUM_TOLERANCE) | (chances < 0).any(axis=1), fault)
    _refuse(world, ((chances > 0) & ~world.model.legal).any(axis=1), "may take an illegal action")
    return chances / total[:, None]


def _refuse(world: FiniteWorld, states: Any, fault: str) -> None:
    if states.any():
        raise GridrlError(f"the policy for state {world.place_of(int(states.argmax()))!r} {fault}")
