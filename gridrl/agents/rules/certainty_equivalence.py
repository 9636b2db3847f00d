"""Certainty equivalence (Sutton and Barto, section 6.3): count a model, and solve it as if it were the truth.

The rule only counts. The solving is done whenever training stops, in `gridrl.training.counted_models`.
"""

from dataclasses import dataclass, field
from typing import Any

from gridrl.agents.agent import Agent
from gridrl.agents.explorers import EpsilonGreedy, Follow, LeastTried
from gridrl.agents.explorers.explorer import Explorer
from gridrl.agents.parts import Part
from gridrl.agents.rules.counting import Counting, count, counts
from gridrl.agents.rules.step import Step
from gridrl.agents.tables.table import Table
from gridrl.compile.jit import inlined
from gridrl.compile.stages.program import View
from gridrl.errors import GridrlError

_AT_RANDOM = EpsilonGreedy(1.0)


@inlined
def count_outcome(q: Table, step: Step, settings: View, memory: View) -> None:
    count(memory, step.state * q.actions + step.action, step)


@dataclass(frozen=True, repr=False)
class CertaintyEquivalence(Counting):
    """Tries every state's actions at random, counts what they do, and solves the model that it counted exactly.

    It is for finite worlds. It seeks the table that earns the most within the world's time limit, and with no discount
    and no limit, the best gain where returns are infinite. Its `gamma` is by default the world's own.

    Args:
        otherwise: set only by `default_agent`: the agent that takes its place when given Q-learning's settings.

    Examples:
        >>> gridrl.train(gridrl.RiverSwim(), gridrl.CertaintyEquivalence(), steps=10_000, seed=0).optimal
        True
    """

    explore: Explorer = field(default=_AT_RANDOM)
    exploring_starts: bool | str = "in_turn"
    needs_discount = False

    def __post_init__(self) -> None:
        super().__post_init__()
        if not (self.explore == _AT_RANDOM or isinstance(self.explore, LeastTried | Follow)):
            raise GridrlError(
                "CertaintyEquivalence has no values to act on until training stops, so it explores with "
                f"EpsilonGreedy(1), LeastTried or Follow, not {self.explore!r}"
            )

    @property
    def rule(self) -> Part:
        return Part(count_outcome, memory=lambda sizes, settings: counts(sizes), lanes=1)

    @classmethod
    def _taking(cls, settings: dict[str, Any]) -> Agent:
        return cls(gamma=settings["gamma"], initial=settings["initial"])
