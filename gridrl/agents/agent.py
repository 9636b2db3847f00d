"""What every agent has: a rule, an explorer, and their settings."""

import dataclasses
import numbers
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, ClassVar

from gridrl.agents.explorers import EpsilonGreedy, Follow
from gridrl.agents.explorers.explorer import Explorer
from gridrl.agents.given import GivenPolicy, GivenValues
from gridrl.agents.parts import Part
from gridrl.agents.schedules import Schedule, VisitCount, checked, first_value
from gridrl.checks import one_of, real_number
from gridrl.errors import GridrlError

MOST_PLANNING = 2**20  # updates for each step
_LARGEST_VALUE = 1e38  # tables are float32
_SHARED = ("alpha", "gamma", "explore", "initial", "exploring_starts")


@dataclass(frozen=True)
class RandomValues:
    """Start each table with its own uniform random values.

    Args:
        low, high: their range.

    Examples:
        >>> agent = gridrl.QLearning(initial=gridrl.RandomValues(-1, 1))
    """

    low: float = 0.0
    high: float = 1.0

    def __post_init__(self) -> None:
        object.__setattr__(self, "low", real_number("low", self.low, -_LARGEST_VALUE, _LARGEST_VALUE))
        object.__setattr__(self, "high", real_number("high", self.high, self.low, _LARGEST_VALUE))


@dataclass(frozen=True, repr=False)
class Agent:
    """A tabular agent. Use one of the subclasses, which name the rule, and take these arguments too.

    Args:
        alpha: the step size, above 0 and at most 1: a number, a schedule or `VisitCount`.
        gamma: the discount, from 0 to 1; by default the world's, or 0.99 where its 1 would not do.
        explore: an explorer, by default `EpsilonGreedy(0.1)`.
        initial: the values that tables start with: a number, `RandomValues`, or for a warm start an array or a result.
        exploring_starts: true begins training episodes anywhere in a finite world, and cuts them off after 100 steps.
            "in_turn" goes through the states in order, with a one-step episode for each action.

    Examples:
        >>> gridrl.QLearning(alpha=0.5).replace(epsilon=0.2).with_rule(gridrl.Sarsa)
        Sarsa(alpha=0.5, gamma=None, explore=EpsilonGreedy(epsilon=0.2), initial=0.0, exploring_starts=False)
    """

    alpha: float | Schedule | VisitCount = 0.1
    gamma: float | None = None
    explore: Explorer = field(default_factory=EpsilonGreedy)
    initial: Any = 0.0
    exploring_starts: bool | str = False

    table_holds: ClassVar[str] = "values"  # or "preferences", which say only how likely each action is
    estimates: ClassVar[int] = 1
    takes_tiles: ClassVar[bool] = True
    counts_outcomes: ClassVar[bool] = False
    needs_discount: ClassVar[bool] = True  # false if it is right with gamma=1 even where cycles pay or are free
    has_own_defaults: ClassVar[bool] = False  # whether `default_agent` keeps them, in place of a world's for Q-learning
    waits_for_ends: ClassVar[bool] = False  # whether it learns nothing until an episode is over

    def __post_init__(self) -> None:
        if not isinstance(self.alpha, VisitCount):
            self._set("alpha", checked("alpha", self.alpha, 1))
        if first_value(self.alpha) == 0:
            raise GridrlError("alpha must be above 0, or nothing is learned")
        if self.gamma is not None:
            self._set("gamma", real_number("gamma", self.gamma, 0, 1))
        self._set("exploring_starts", one_of("exploring_starts", self.exploring_starts, (False, True, "in_turn")))
        if not isinstance(self.explore, Explorer):
            raise GridrlError(f"explore must be an explorer such as EpsilonGreedy(0.1), not {self.explore!r}")
        if isinstance(self.initial, numbers.Number):
            self._set("initial", real_number("initial", self.initial, -_LARGEST_VALUE, _LARGEST_VALUE))
        elif not isinstance(self.initial, RandomValues | GivenValues):
            self._set("initial", GivenValues(self.initial))

    @property
    def rule(self) -> Part:
        raise GridrlError("an Agent has no rule; use a subclass such as gridrl.QLearning")

    @property
    def stands_for(self) -> str | GivenPolicy:
        """The policy that it is scored by: "greedy", "explorer" for the explorer's own probabilities, or a target."""
        return "greedy"

    @property
    def planned_updates(self) -> int:
        """About how many updates it makes at each step, besides the step's own."""
        return 0

    def forget(self, memory: Mapping[str, Any], state: int, action: int) -> None:
        """Take a move that was found to be illegal out of one run's model, if the rule keeps one."""

    @property
    def is_on_policy(self) -> bool:
        """Whether it learns the values of acting as it does, exploration included."""
        return bool({"next_action", "expected_value"} & {*self.rule.needs})

    @property
    def predicts(self) -> bool:
        """Whether it learns the values of a policy that it was given to `Follow`, and so seeks no best one."""
        return isinstance(self.explore, Follow) and self.is_on_policy

    def settings(self) -> dict[str, Any]:
        """The rule's own."""
        named = (each.name for each in dataclasses.fields(self) if each.metadata.get("setting", True))
        return {name: getattr(self, name) for name in named if name not in _SHARED}

    def all_settings(self) -> dict[str, Any]:
        """Those that every agent has, and then the rule's own."""
        return {name: getattr(self, name) for name in _SHARED} | self.settings()

    def rule_settings(self) -> dict[str, Any]:
        """As the rule's code reads them."""
        return {"alpha": first_value(self.alpha), "gamma": self.gamma, **self.settings()}

    def replace(self, **changes: Any) -> "Agent":
        """A copy with other settings. The explorer's own, such as `epsilon`, can be named directly."""
        explore = changes.pop("explore", self.explore)
        explorers = explore.settings() if isinstance(explore, Explorer) else {}
        known = [*self.all_settings(), *explorers]
        if unknown := changes.keys() - known:
            raise GridrlError(
                f"{type(self).__name__} with {explore!r} has no setting {min(unknown)!r}; it has {', '.join(known)}"
            )
        if both := changes.keys() & explorers.keys() & self.settings().keys():
            raise GridrlError(f"the rule and the explorer both have a setting {min(both)!r}; rename one of them")
        if named := {name: changes.pop(name) for name in explorers if name in changes}:
            explore = dataclasses.replace(explore, **named)
        return dataclasses.replace(self, explore=explore, **changes)

    def with_rule(self, rule: type["Agent"]) -> "Agent":
        """Another rule, such as `gridrl.Sarsa`, with those of these settings that it has."""
        if not (isinstance(rule, type) and issubclass(rule, Agent)):
            raise GridrlError(f"a rule is an agent class such as gridrl.Sarsa, not {rule!r}")
        return rule._taking(self.all_settings())

    @classmethod
    def _taking(cls, settings: dict[str, Any]) -> "Agent":
        return cls(**{each.name: settings[each.name] for each in dataclasses.fields(cls) if each.name in settings})

    def _set(self, name: str, value: Any) -> None:
        object.__setattr__(self, name, value)

    def __repr__(self) -> str:
        """It leaves out those of our own rules' settings that are at their defaults."""
        usual = {} if hasattr(self, "definition") else {each.name: each.default for each in dataclasses.fields(self)}
        own = [name for name, value in self.settings().items() if value != usual.get(name)]
        return f"{type(self).__name__}({', '.join(f'{name}={getattr(self, name)!r}' for name in (*_SHARED, *own))})"
