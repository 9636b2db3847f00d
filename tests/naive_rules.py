"""The built-in rules as Sutton and Barto state them, for `naive_learning.follow`."""

import copy
import itertools
import math
from collections import Counter, defaultdict
from statistics import fmean
from types import SimpleNamespace

import numpy as np

from tests.naive_learning import TOLERANCE, Textbook


class QLearning(Textbook):
    def learn(self, step, env):
        self.move(step.state, step.action, self.target(step, self.values(step.next_state).max()))


class Sarsa(Textbook):
    """With n steps, of which 1 is the usual."""

    def bootstrap(self, step):
        return self.values(step.next_state)[step.next_action]

    def learn(self, step, env):
        oldest, bootstrap = len(env.episode) - self.agent.n, 0 if step.terminated else self.ahead
        for time in range(max(oldest, 0), len(env.episode) if step.ends else oldest + 1):
            first, *_ = rest = env.episode[time:]
            earned = sum(self.gamma**later * each.reward for later, each in enumerate(rest))
            self.move(first.state, first.action, earned + self.gamma ** len(rest) * bootstrap)

    def take(self, step):
        self.ahead = self.bootstrap(step)  # before the visit is counted, which UCB would notice
        super().take(step)


class ExpectedSarsa(Sarsa):
    def bootstrap(self, step):
        return self.expected(step.next_state)


class DoubleQLearning(Textbook):
    def learn(self, step, env):
        def update(choice):
            estimate, best = choice
            self.visits[self.rows(step.state), estimate, step.action] += 1
            target = self.target(step, self.values(step.next_state, 1 - estimate)[best])
            self.move(step.state, step.action, target, estimate)

        self.visits[self.rows(step.state), 0, step.action] -= 1  # it belongs to the table that the coin picks
        ahead = [self.values(step.next_state, estimate) for estimate in (0, 1)]
        self.one_of(step, [(e, int(a)) for e in (0, 1) for a in np.flatnonzero(ahead[e] == ahead[e].max())], update)


class SarsaLambda(Textbook):
    """With a trace for every weight."""

    def learn(self, step, env):
        self.pass_back(step, env, self.values(step.next_state)[step.next_action], keeps=True)

    def pass_back(self, step, env, bootstrap, keeps):
        rows, error = self.rows(step.state), self.target(step, bootstrap) - self.values(step.state)[step.action]
        env.traces = self.gamma * self.agent.lam * env.traces if step.time and keeps else np.zeros(self.q.shape)
        env.traces[rows, step.action] *= self.agent.traces == "accumulating"
        env.traces[rows, step.action] += 1
        self.q[:] += self.alpha(self.visits[:, 0] - 1) * error / len(rows) * env.traces


class QLambda(SarsaLambda):
    def learn(self, step, env):
        here = self.values(step.state)
        self.pass_back(step, env, self.values(step.next_state).max(), keeps=here[step.action] == here.max())


class MonteCarlo(Textbook):
    def __init__(self, *arguments):
        super().__init__(*arguments)
        self.returns_seen = Counter()

    def learn(self, step, env):
        if not step.ends:
            return
        earned = 0 if step.terminated else self.values(step.next_state)[step.next_action]
        weights = [[(row, each.action) for row in self.rows(each.state)] for each in env.episode]
        for time, each in reversed(list(enumerate(env.episode))):
            earned = each.reward + self.gamma * earned
            error = (earned - self.values(each.state)[each.action]) / len(weights[time])
            for weight in weights[time]:
                if not (self.agent.first_visit and any(weight in earlier for earlier in weights[:time])):
                    self.q[weight] += self.alpha(self.returns_seen[weight]) * error
                    self.returns_seen[weight] += 1


class DynaQ(QLearning):
    """Finding out which moves were replayed takes long unless `planning` is small."""

    def __init__(self, *arguments):
        super().__init__(*arguments)
        self.model = {}

    def learn(self, step, env):
        def replay(moves):
            for move in moves:
                next_state, reward, terminated, tried = self.model[move]
                future = 0 if terminated else self.gamma * self.values(next_state).max()
                self.move(*move, reward + self.agent.bonus * math.sqrt(now - tried) + future)

        super().learn(step, env)
        now = self.totals["steps"] + 1
        for action in np.flatnonzero(self.values(step.state) > -np.inf).tolist() if self.agent.bonus else []:
            self.model.setdefault((step.state, action), (step.state, 0, False, 0))
        self.model[step.state, step.action] = step.next_state, step.reward, step.terminated, now
        changed_first = sorted(
            self.model, key=lambda move: math.isclose(self.q[move], step.tables[:, 0][move], abs_tol=1e-5)
        )
        self.one_of(step, itertools.product(changed_first, repeat=self.agent.planning), replay)


class PrioritisedSweeping(Textbook):
    """Moore and Atkeson's, over values of states. `told` is the value that a state's predecessors were last given.

    Priorities often tie, so it keeps a plan for each order of the ties that has given the engine's tables so far.
    """

    def __init__(self, *arguments):
        super().__init__(*arguments)
        self.samples, self.into = defaultdict(list), defaultdict(list)
        self.plans = [SimpleNamespace(told={}, worth={}, queue={}, updates=0)]

    def learn(self, step, env):
        move, allowed = (step.state, step.action), []
        self.samples[move].append(step)
        if not (step.terminated or move in self.into[step.next_state]):
            self.into[step.next_state].insert(0, move)
        for plan in self.plans:
            plan.q = self.q.copy()
            for state in (step.state, step.next_state):
                plan.told.setdefault(state, plan.q[state].max())
            self.back_up(plan, *move)
            allowed += self.sweeps(plan, self.agent.planning)
        right = [plan for plan in allowed if np.allclose(plan.q, step.tables[:, 0], TOLERANCE, TOLERANCE)]
        self.plans = list(
            {(*plan.told.values(), *sorted(plan.queue.items()), plan.updates): plan for plan in right}.values()
        )
        self.q[:] = (self.plans or allowed)[0].q

    def sweeps(self, before, states):
        if not (states and before.queue):
            yield before
            return
        for state, priority in before.queue.items():
            if priority > max(before.queue.values()) - TOLERANCE:
                plan = SimpleNamespace(**{name: copy.copy(each) for name, each in vars(before).items()})
                del plan.queue[state]
                plan.told[state] = self.best(plan, state)
                for move in self.into[state]:
                    self.back_up(plan, *move)
                yield from self.sweeps(plan, states - 1)

    def back_up(self, plan, state, action):
        samples = self.samples[state, action]
        plan.q[state, action] = value = fmean(self.target(each, plan.told[each.next_state]) for each in samples)
        # The state's own value counts on the action's being repeated until it leads elsewhere.
        stays = self.gamma * fmean(each.next_state == state and not each.terminated for each in samples)
        plan.worth[state, action] = (value - stays * plan.told[state]) / (1 - stays)
        if (change := abs(self.best(plan, state) - plan.told[state])) > plan.queue.get(state, self.agent.threshold):
            plan.queue[state] = change
        plan.updates += 1

    def best(self, plan, state):
        return max(plan.worth.get((state, action), value) for action, value in enumerate(plan.q[state]))

    def check_the_whole(self):
        super().check_the_whole()
        assert self.result.updates in [plan.updates for plan in self.plans]
