"""SARSA (Rummery and Niranjan 1994), which bootstraps from the action that is taken next."""

from dataclasses import dataclass, field

from gridrl.agents.parts import Part
from gridrl.agents.rules import n_step
from gridrl.agents.rules.step import Step, td_target
from gridrl.agents.rules.traces import SARSA_LAMBDA, Traced
from gridrl.agents.tables.table import Table
from gridrl.checks import whole_number
from gridrl.compile.jit import inlined
from gridrl.compile.stages.program import View
from gridrl.errors import GridrlError


@inlined
def sarsa(q: Table, step: Step, settings: View, memory: View) -> None:
    q.learn(step.state, step.action, td_target(step, settings.gamma, q[step.next_state, step.next_action]))


@dataclass(frozen=True, repr=False)
class Sarsa(Traced):
    """Learns the values of acting as it does, exploration included.

    Args:
        n: how many rewards a target sums before it bootstraps.
        lam: λ, from 0 to 1. Above 0 this is SARSA(λ), with eligibility traces.
        traces: "replacing" or "accumulating".

    Examples:
        >>> four_step, traced = gridrl.Sarsa(alpha=0.4, n=4), gridrl.Sarsa(lam=0.9)
    """

    n: int = field(default=1, kw_only=True)

    def __post_init__(self) -> None:
        super().__post_init__()
        self._set("n", whole_number("n", self.n, 1, n_step.MOST_STEPS))
        if self.n > 1 and self.lam:
            raise GridrlError("n and lam are two ways of looking further ahead; give one")

    @property
    def rule(self) -> Part:
        return (
            SARSA_LAMBDA
            if self.lam
            else n_step.rule(self.n, "next_action")
            if self.n > 1
            else Part(sarsa, needs=("next_action",), one_step=True)
        )
