"""Q-learning (Watkins 1989), which bootstraps from the best next action."""

from gridrl.agents.parts import Part
from gridrl.agents.rules.step import Step, td_target
from gridrl.agents.rules.traces import Q_LAMBDA, Traced
from gridrl.agents.tables.table import Table
from gridrl.compile.jit import inlined
from gridrl.compile.stages.program import View


@inlined
def q_learning(q: Table, step: Step, settings: View, memory: View) -> None:
    q.learn(step.state, step.action, td_target(step, settings.gamma, q.best(step.next_state)))


class QLearning(Traced):
    """Learns the values of acting greedily, whatever it does to explore.

    Args:
        lam: λ, from 0 to 1. Above 0 this is Watkins's Q(λ), whose eligibility traces end at each exploring action.
        traces: "replacing" or "accumulating".

    Examples:
        >>> gridrl.train(gridrl.CliffWalking(), gridrl.QLearning(alpha=1), seed=0).expected_return()
        array([-13.])
    """

    @property
    def rule(self) -> Part:
        return Q_LAMBDA if self.lam else Part(q_learning, one_step=True)
