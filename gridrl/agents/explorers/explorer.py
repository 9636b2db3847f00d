"""What every explorer has."""

import math
from dataclasses import dataclass, fields
from typing import Any, ClassVar, NamedTuple

from gridrl.agents.parts import Part
from gridrl.agents.schedules import checked
from gridrl.agents.tables.values import Entry, Values
from gridrl.compile.jit import compiled, inlined
from gridrl.compile.maths import F

ALMOST_ZERO = F(1e-37)


@dataclass(frozen=True, repr=False)
class Explorer:
    """Its first setting may be a number or a schedule."""

    ceiling: ClassVar[float] = math.inf
    tries_every_action: ClassVar[bool] = False  # whether each legal one has a chance, while that setting is above 0

    def __post_init__(self) -> None:
        if self.parameter is not None:
            object.__setattr__(
                self, self.parameter, checked(self.parameter, getattr(self, self.parameter), self.ceiling)
            )

    @property
    def part(self) -> Part:
        raise NotImplementedError

    @property
    def parameter(self) -> str | None:
        """The name of the setting that says how much it explores."""
        return next(iter(self.settings()), None)

    def settings(self) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in fields(self)}

    def __repr__(self) -> str:
        return f"{type(self).__name__}({', '.join(f'{name}={value!r}' for name, value in self.settings().items())})"


@compiled
class Indicator(NamedTuple):
    """1 for one action, and 0 for the rest. An explorer's mean of it is its probability of choosing that action."""

    action: int

    def __getitem__(self, entry: Entry) -> F:  # type: ignore[override]
        return F(entry[1] == self.action)


@inlined
def mean_from(q: Any, state: int, floor: F, of: Values) -> F:
    """Over the actions worth at least `floor`."""
    total, count = F(0), F(0)
    for action in range(q.actions):
        value, counted = of[state, action], q[state, action] >= floor
        total, count = total + (value if counted else F(0)), count + F(counted)
    return total / count


@inlined
def below_best(value: F, best: F, unit: F) -> F:
    """Measured from the best, a weight can't overflow, and noise too small to change a value still breaks its ties."""
    return (value - best) * (F(1) / (unit if unit > ALMOST_ZERO else ALMOST_ZERO))
