"""The built-in agents, a file each. A rule is called after each step, and changes the table as it sees fit."""

from gridrl.agents.rules.certainty_equivalence import CertaintyEquivalence
from gridrl.agents.rules.differential_q_learning import DifferentialQLearning
from gridrl.agents.rules.double_q_learning import DoubleQLearning
from gridrl.agents.rules.dyna_q import DynaQ
from gridrl.agents.rules.expected_sarsa import ExpectedSarsa
from gridrl.agents.rules.monte_carlo import MonteCarlo
from gridrl.agents.rules.off_policy.retrace import Retrace
from gridrl.agents.rules.policy_gradient.actor_critic import ActorCritic
from gridrl.agents.rules.policy_gradient.reinforce import Reinforce
from gridrl.agents.rules.posterior_sampling import PosteriorSampling
from gridrl.agents.rules.prioritised_sweeping import PrioritisedSweeping
from gridrl.agents.rules.q_learning import QLearning
from gridrl.agents.rules.sarsa import Sarsa

RULES = (
    ActorCritic,
    CertaintyEquivalence,
    DifferentialQLearning,
    DoubleQLearning,
    DynaQ,
    ExpectedSarsa,
    MonteCarlo,
    PosteriorSampling,
    PrioritisedSweeping,
    QLearning,
    Reinforce,
    Retrace,
    Sarsa,
)
