"""One-step actor-critic (Sutton and Barto, section 13.5)."""

from dataclasses import dataclass

from gridrl.agents.parts import Part
from gridrl.agents.rules.policy_gradient.preferences import PolicyGradient, by_state, reinforce_action
from gridrl.agents.rules.step import Step
from gridrl.agents.schedules import Schedule, VisitCount
from gridrl.agents.tables.table import Table
from gridrl.compile.jit import index, inlined
from gridrl.compile.maths import F
from gridrl.compile.stages.program import View


@inlined
def actor_critic(q: Table, step: Step, settings: View, memory: View) -> None:
    ahead = 0.0 if step.terminated else memory.critic[index(step.next_state)]
    error = step.reward + settings.gamma * ahead - memory.critic[index(step.state)]
    memory.critic[index(step.state)] += settings.beta * error
    reinforce_action(q, step.state, step.action, F(error), memory)


@dataclass(frozen=True, repr=False)
class ActorCritic(PolicyGradient):
    """After each step, makes the action more likely if it turned out better than the critic expected.

    The table holds the preferences of a softmax policy, and `memory["critic"]` that policy's state values.

    Args:
        beta: the critic's step size. `alpha` is the policy's.

    Examples:
        >>> gridrl.train(gridrl.Bandit([0, 2, 1]), gridrl.ActorCritic(), steps=200, seed=0).q[0].argmax(axis=1)
        array([1])
    """

    alpha: float | Schedule | VisitCount = 0.01

    @property
    def rule(self) -> Part:
        return Part(actor_critic, memory=lambda sizes, settings: by_state(sizes, "critic"), counts_own_updates=True)
