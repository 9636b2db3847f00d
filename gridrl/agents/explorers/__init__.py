"""How an agent chooses actions: a file for each way."""

from gridrl.agents.explorers.best_in_sample import BestInSample
from gridrl.agents.explorers.epsilon_greedy import EpsilonGreedy
from gridrl.agents.explorers.follow import Follow
from gridrl.agents.explorers.least_tried import LeastTried
from gridrl.agents.explorers.noise import Noise
from gridrl.agents.explorers.softmax import Softmax
from gridrl.agents.explorers.ucb import UCB

EXPLORERS = (BestInSample, EpsilonGreedy, Follow, LeastTried, Noise, Softmax, UCB)
