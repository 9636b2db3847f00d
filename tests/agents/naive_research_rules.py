"""Slow, obvious versions of the average-reward, policy-gradient, off-policy and Bayesian rules."""

from collections import defaultdict

import numpy as np
from scipy import special

from tests.naive_learning import Textbook, evenly


class Differential(Textbook):
    rate = restart = 0.0

    def learn(self, step, env):
        if step.time == 0:
            self.restart += 0.05 * (self.values(step.state).max() - self.restart)
        ahead = self.restart if step.terminated else self.values(step.next_state).max()
        error = step.reward - self.rate + ahead - self.q[step.state, step.action]
        change = self.alpha(self.visits[step.state, 0, step.action] - 1) * error
        self.q[step.state, step.action] += change
        self.rate += self.agent.eta * change


class _PolicyGradient(Textbook):
    def __init__(self, result, tables):
        super().__init__(result, tables)
        self.state_values, self.updates = np.zeros((2, len(tables)))

    def climb(self, step, advantage):
        """By the gradient as finite differences give it."""
        row, nudges = self.q[step.state], 1e-5 * np.eye(self.q.shape[1])
        above, below = (special.log_softmax(row + sign * nudges, axis=1)[:, step.action] for sign in (1, -1))
        row += self.alpha(self.updates[step.state]) * advantage * (above - below) / 2e-5
        self.updates[step.state] += 1


class ActorCritic(_PolicyGradient):
    def learn(self, step, env):
        error = self.target(step, self.state_values[step.next_state]) - self.state_values[step.state]
        self.state_values[step.state] += self.agent.beta * error
        self.climb(step, error)


def _return(steps, gamma, bootstrap):
    rewards = [*(each.reward for each in steps), 0 if steps[-1].terminated else bootstrap]
    return sum(gamma**later * reward for later, reward in enumerate(rewards))


class Reinforce(_PolicyGradient):
    def learn(self, step, env):
        bootstrap = self.state_values[step.next_state]
        for time, past in enumerate(env.episode if step.ends else []):
            advantage = _return(env.episode[time:], self.gamma, bootstrap) - self.state_values[past.state]
            self.state_values[past.state] += self.agent.baseline * self.agent.beta * advantage
            self.climb(past, advantage)


class _OffPolicy(Textbook):
    def aim(self, state):
        values, target = self.values(state), self.agent.target
        return evenly(values == values.max()) if target == "greedy" else target.array[state]

    def ratio(self, step):
        return self.aim(step.state)[step.action] / step.odds[step.action]


class ImportanceSampling(_OffPolicy):
    """It keeps every return and its weight, and averages them afresh."""

    def __init__(self, result, tables):
        super().__init__(result, tables)
        self.samples = defaultdict(list)

    def learn(self, step, env):
        moves, ratios = [(each.state, each.action) for each in env.episode], []
        bootstrap = self.expected(step.next_state, self.aim(step.next_state))
        for time, move in reversed([*enumerate(moves if step.ends else [])]):
            if moves.index(move) == time or not self.agent.first_visit:
                self.samples[move].append((np.prod(ratios), _return(env.episode[time:], self.gamma, bootstrap)))
                weights, returns = np.transpose(self.samples[move])
                if divisor := weights.sum() if self.agent.weighted else len(weights):
                    self.q[move] = weights @ returns / divisor
            ratios.append(self.ratio(env.episode[time]))


class Retrace(_OffPolicy):
    def learn(self, step, env):
        fading = self.gamma * self.agent.lam * min(1, self.ratio(step))
        env.traces = env.traces * fading if step.time else np.zeros(self.q.shape)
        env.traces[step.state, step.action] *= self.agent.traces == "accumulating"
        env.traces[step.state, step.action] += 1
        ahead = self.expected(step.next_state, self.aim(step.next_state))
        error = self.target(step, ahead) - self.q[step.state, step.action]
        self.q[:] += self.alpha(self.visits[:, 0] - 1) * error * env.traces


class PosteriorSampling(Textbook):
    """Only the table. What it acts on is random, and `drawn_values` is the slow version of that."""

    def __init__(self, result, tables):
        super().__init__(result, tables)
        self.samples = defaultdict(list)

    def take(self, step):
        self.taken = step.action
        super().take(step)

    def odds(self, state):
        return np.eye(self.q.shape[1])[self.taken] * (self.q[state] > -np.inf)

    def learn(self, step, env):
        self.samples[step.state, step.action].append(step)
        for move in sorted(self.samples) if step.ends or (step.time + 1) % self.agent.horizon == 0 else []:
            self.q[move] = np.mean([self.target(each, self.q[each.next_state].max()) for each in self.samples[move]])


def drawn_values(agent, legal, outcomes, total_rewards, random):
    """The first step's values in a drawn model. `outcomes` counts by state, action and next state, with ends last."""
    states, tries = len(legal), outcomes.sum(axis=-1)
    weights = random.gamma(outcomes + np.r_[np.full(states, agent.prior / states), 0])
    chances = (weights / weights.sum(axis=-1, keepdims=True))[..., :states]
    rewards = np.where(legal, random.normal(total_rewards / (tries + 1), agent.noise / np.sqrt(tries + 1)), -np.inf)
    q = rewards
    for _ in range(agent.horizon - 1):
        q = rewards + agent.gamma * np.einsum("...san,...n->...sa", chances, q.max(axis=-1))
    return q
