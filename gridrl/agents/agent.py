"""The agents that users build: a rule, with its hyperparameters."""

import dataclasses
from dataclasses import dataclass, field
from typing import Any, ClassVar, Self

from gridrl.agents import rules
from gridrl.agents.explorers import EpsilonGreedy, Explorer
from gridrl.agents.schedules import Schedule, VisitCount, checked, first_value
from gridrl.checks import one_of, real_number
from gridrl.errors import GridrlError

_LARGEST_VALUE = 1e38  # tables are float32


@dataclass(frozen=True)
class RandomValues:
    """Start each table with its own uniform random values."""

    low: float = 0.0
    high: float = 1.0

    def __post_init__(self) -> None:
        object.__setattr__(self, "low", real_number("low", self.low, -_LARGEST_VALUE, _LARGEST_VALUE))
        object.__setattr__(self, "high", real_number("high", self.high, self.low, _LARGEST_VALUE))


@dataclass(frozen=True)
class Agent:
    """A tabular agent. Use one of the subclasses, which name the rule.

    Args:
        alpha: the step size, above 0 and at most 1: a number, a schedule or `VisitCount`.
        gamma: the discount, from 0 to 1; by default the world's, or 0.99 where its 1 would not do.
        explore: `EpsilonGreedy`, `Softmax`, `UCB` or `Noise`.
        initial: the value that tables start with, or `RandomValues`.
        exploring_starts: begin training episodes anywhere in a finite world, and cut them off after 100 steps.
    """

    alpha: float | Schedule | VisitCount = 0.1
    gamma: float | None = None
    explore: Explorer = field(default_factory=EpsilonGreedy)
    initial: float | RandomValues = 0.0
    exploring_starts: bool = False

    rule: ClassVar[Any]

    def __post_init__(self) -> None:
        if not isinstance(self.alpha, VisitCount):
            object.__setattr__(self, "alpha", checked("alpha", self.alpha, 1))
        if first_value(self.alpha) == 0:
            raise GridrlError("alpha must be above 0, or nothing is learned")
        if self.gamma is not None:
            object.__setattr__(self, "gamma", real_number("gamma", self.gamma, 0, 1))
        object.__setattr__(self, "exploring_starts", one_of("exploring_starts", self.exploring_starts, (False, True)))
        if not isinstance(self.explore, Explorer):
            raise GridrlError(f"explore must be an explorer such as EpsilonGreedy(0.1), not {self.explore!r}")
        if not isinstance(self.initial, RandomValues):
            object.__setattr__(self, "initial", real_number("initial", self.initial, -_LARGEST_VALUE, _LARGEST_VALUE))

    def replace(self, **changes: Any) -> Self:
        """A copy with other settings. The explorer's parameter, such as `epsilon`, can be named directly."""
        explore = changes.pop("explore", self.explore)
        if isinstance(explore, Explorer) and explore.parameter in changes:
            explore = type(explore)(changes.pop(explore.parameter))  # type: ignore[call-arg]
        if unknown := changes.keys() - {"alpha", "gamma", "initial", "exploring_starts"}:
            known = (
                f"alpha, gamma, explore, initial, exploring_starts and {getattr(explore, 'parameter', 'its parameter')}"
            )
            raise GridrlError(f"an agent with {explore!r} has no setting {min(unknown)!r}; it has {known}")
        return dataclasses.replace(self, explore=explore, **changes)

    def with_rule(self, rule: type["Agent"]) -> "Agent":
        """The same settings under another rule, such as `gridrl.Sarsa`."""
        if not (isinstance(rule, type) and issubclass(rule, Agent)):
            raise GridrlError(f"a rule is an agent class such as gridrl.Sarsa, not {rule!r}")
        return rule(self.alpha, self.gamma, self.explore, self.initial, self.exploring_starts)


class QLearning(Agent):
    """Learns the values of acting greedily, whatever it does to explore."""

    rule = rules.QLearningRule()


class Sarsa(Agent):
    """Learns the values of acting as it does, exploration included."""

    rule = rules.SarsaRule()


class ExpectedSarsa(Agent):
    """Learns what SARSA learns, with less variance."""

    rule = rules.ExpectedSarsaRule()


class DoubleQLearning(Agent):
    """Q-learning with two tables, which removes its upward bias under noisy rewards."""

    rule = rules.DoubleQRule()
