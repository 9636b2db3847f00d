"""How an agent explores. Each explorer has one parameter, which may be a number or a schedule."""

import math
from dataclasses import dataclass, fields
from typing import Any, ClassVar

from gridrl.agents import choosing
from gridrl.agents.schedules import Schedule, checked


@dataclass(frozen=True)
class Explorer:
    chooser: ClassVar[Any]
    ceiling: ClassVar[float] = math.inf

    def __post_init__(self) -> None:
        object.__setattr__(self, self.parameter, checked(self.parameter, self.amount, self.ceiling))

    @property
    def parameter(self) -> str:
        return fields(self)[0].name

    @property
    def amount(self) -> float | Schedule:
        return getattr(self, self.parameter)


@dataclass(frozen=True)
class EpsilonGreedy(Explorer):
    """With chance `epsilon` any legal action, and otherwise one of the best."""

    epsilon: float | Schedule = 0.1
    chooser = choosing.EpsilonGreedyChooser()
    ceiling = 1.0


@dataclass(frozen=True)
class Softmax(Explorer):
    """Boltzmann exploration: actions in proportion to `exp(value / temperature)`."""

    temperature: float | Schedule = 1.0
    chooser = choosing.SoftmaxChooser()


@dataclass(frozen=True)
class UCB(Explorer):
    """Untried actions first, then the highest `value + c * sqrt(ln(state's visits) / action's visits)`."""

    c: float | Schedule = 1.0
    chooser = choosing.UcbChooser()


@dataclass(frozen=True)
class Noise(Explorer):
    """The best action after adding Gaussian noise of standard deviation `scale` to each value."""

    scale: float | Schedule = 1.0
    chooser = choosing.NoiseChooser()
