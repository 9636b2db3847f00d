"""Double Q-learning (van Hasselt 2010): one of two tables picks the next action, and the other values it."""

from gridrl.agents.agent import Agent
from gridrl.agents.parts import Part
from gridrl.agents.rules.step import Step, td_target
from gridrl.agents.tables.table import Table
from gridrl.compile.jit import inlined
from gridrl.compile.stages.program import View


@inlined
def double_q_learning(q: Table, step: Step, settings: View, memory: View) -> None:
    bootstrap = q.other[step.next_state, q.best_action(step.next_state, step.random)]
    q.learn(step.state, step.action, td_target(step, settings.gamma, bootstrap))


class DoubleQLearning(Agent):
    """Q-learning with two tables, which removes its upward bias under noisy rewards. It acts on their mean.

    Examples:
        >>> agent = gridrl.DoubleQLearning(alpha=0.1)
    """

    estimates = 2

    @property
    def rule(self) -> Part:
        return Part(double_q_learning, one_step=True)
