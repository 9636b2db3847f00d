"""The built-in agents, a file each. A rule is called after each step, and changes the table as it sees fit."""

from gridrl.agents.rules.certainty_equivalence import CertaintyEquivalence
from gridrl.agents.rules.double_q_learning import DoubleQLearning
from gridrl.agents.rules.dyna_q import DynaQ
from gridrl.agents.rules.expected_sarsa import ExpectedSarsa
from gridrl.agents.rules.monte_carlo import MonteCarlo
from gridrl.agents.rules.prioritised_sweeping import PrioritisedSweeping
from gridrl.agents.rules.q_learning import QLearning
from gridrl.agents.rules.sarsa import Sarsa

RULES = (CertaintyEquivalence, DoubleQLearning, DynaQ, ExpectedSarsa, MonteCarlo, PrioritisedSweeping, QLearning, Sarsa)
