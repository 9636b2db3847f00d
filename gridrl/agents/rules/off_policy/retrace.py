"""Retrace(λ) (Munos, Stepleton, Harutyunyan and Bellemare 2016), online and with eligibility traces."""

from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass
from typing import Any

from gridrl.agents.parts import Array, Part, Sizes
from gridrl.agents.rules.off_policy.target import Targeted, target_memory, target_probability, target_value
from gridrl.agents.rules.step import Step
from gridrl.agents.rules.traces import FAINTEST_TRACE, Traced, pass_back, trace_memory
from gridrl.agents.tables.table import Table
from gridrl.compile.jit import inlined
from gridrl.compile.maths import F
from gridrl.compile.stages.program import View
from gridrl.errors import GridrlError


def _memory(sizes: Sizes, settings: Mapping[str, Any]) -> dict[str, Array]:
    return trace_memory(sizes, settings) | target_memory(sizes, settings)


@inlined
def retrace(q: Table, step: Step, settings: View, memory: View) -> None:
    ratio = target_probability(q, step.state, step.action, settings, memory) / F(step.probability)
    if ratio < FAINTEST_TRACE:
        memory.live[0], ratio = 0, F(1)
    pass_back(q, step, settings, memory, target_value(q, step.next_state, settings, memory), min(ratio, F(1)))


@dataclass(frozen=True, repr=False)
class Retrace(Targeted, Traced):
    """Learns a target policy's values with traces, which fade faster where the target is less likely than the explorer.

    Args:
        target: "greedy", which seeks the best policy; `(states,)` actions; `(states, actions)` probabilities; or a
            result's `policy()`. The explorer must have a chance of each action that the target takes.
        lam: λ, from 0 to 1.
        traces: "accumulating" or "replacing".

    Examples:
        >>> always_up = gridrl.Retrace(target=[0] * 48, lam=0.8, explore=gridrl.EpsilonGreedy(1))
    """

    _: KW_ONLY
    target: Any = "greedy"
    lam: float = 0.9
    traces: str = "accumulating"

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.target is None:
            raise GridrlError("Retrace needs a target: 'greedy' or a policy")

    @property
    def rule(self) -> Part:
        return Part(retrace, needs=("probability",), memory=_memory, lanes=16, constants=("greedy",))

    @classmethod
    def _taking(cls, settings: dict[str, Any]) -> Any:
        """Another rule's `lam` of 0 says only that it had no traces."""
        unset = {"target"} if settings.get("target") is None else set()
        unset |= set() if settings.get("lam") else {"lam", "traces"}
        return super()._taking({name: value for name, value in settings.items() if name not in unset})
