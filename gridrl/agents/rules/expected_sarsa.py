"""Expected SARSA (van Seijen and others 2009), which bootstraps from the mean of what might be taken next."""

from dataclasses import dataclass, field

from gridrl.agents.agent import Agent
from gridrl.agents.parts import Part
from gridrl.agents.rules import n_step
from gridrl.agents.rules.step import Step, td_target
from gridrl.agents.tables.table import Table
from gridrl.checks import whole_number
from gridrl.compile.jit import inlined
from gridrl.compile.maths import F
from gridrl.compile.stages.program import View


@inlined
def expected_sarsa(q: Table, step: Step, settings: View, memory: View) -> None:
    q.learn(step.state, step.action, td_target(step, settings.gamma, F(step.expected_value)))


@dataclass(frozen=True, repr=False)
class ExpectedSarsa(Agent):
    """Learns what SARSA learns, with less variance.

    Args:
        n: how many rewards a target sums before it bootstraps.

    Examples:
        >>> agent = gridrl.ExpectedSarsa(alpha=1, n=2)
    """

    n: int = field(default=1, kw_only=True)

    def __post_init__(self) -> None:
        super().__post_init__()
        self._set("n", whole_number("n", self.n, 1, n_step.MOST_STEPS))

    @property
    def rule(self) -> Part:
        return (
            n_step.rule(self.n, "expected_value")
            if self.n > 1
            else Part(expected_sarsa, needs=("expected_value",), one_step=True)
        )
