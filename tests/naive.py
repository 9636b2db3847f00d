"""Slow, obvious versions of the fast code, in plain Python integers and lists."""

import math
from collections import deque

import numpy as np

import gridrl

F = np.float32
GOLDEN = 0x9E3779B97F4A7C15
ACTING, OUTCOME, BACKUP, START = range(4)


def mix(word):
    word = (word ^ word >> 30) * 0xBF58476D1CE4E5B9 % 2**64
    word = (word ^ word >> 27) * 0x94D049BB133111EB % 2**64
    return word ^ word >> 31


class Stream:
    def __init__(self, seed, run, env):
        self.position = 0
        for part in (0, seed, 0, run, env):
            self.position = mix(((self.position ^ part) + GOLDEN) % 2**64)

    def at(self, purpose):
        return (self.position + (purpose + 1) * GOLDEN) % 2**64

    def uniform(self, purpose):
        return mix(self.at(purpose)) % 2**32 / 2**32

    def word(self, purpose):
        high, word = divmod(self.at(purpose), 2**32)
        word = ((word ^ word >> 16) * 0x21F0AAAD + high) % 2**32
        word = (word ^ word >> 15) * 0x735A2D97 % 2**32
        return word ^ word >> 15

    def advance(self):
        self.position = (self.position + 4 * GOLDEN) % 2**64


def sample(chances, uniform):
    return next(position for position in range(len(chances)) if uniform < sum(chances[: position + 1]))


def epsilon_greedy(values, epsilon, word):
    """`values` maps the legal actions to theirs."""
    exploring = word >> 1 < int(epsilon * (2**31 - 1))
    candidates = [action for action, value in values.items() if exploring or value == max(values.values())]
    return candidates[word % 2**16 * len(candidates) >> 16]


class Learner:
    """One run of an ε-greedy agent on a finite world's P table, straight from the textbook."""

    def __init__(self, world, agent, seed, run=0, num_envs=1):
        self.world, self.agent = world, agent
        self.copies = 2 if isinstance(agent, gridrl.DoubleQLearning) else 1
        self.tables = [
            [{int(action): F(agent.initial) for action in np.flatnonzero(row)} for row in world.model.legal]
            for _ in range(self.copies)
        ]
        self.visits, self.steps, self.returns, self.lengths = {}, 0, [], []
        self.envs = [{"stream": Stream(seed, run, env)} for env in range(num_envs)]
        for env in self.envs:
            self.reset(env)

    @property
    def q(self):
        q = np.full(self.world.model.legal.shape, -np.inf, F)
        for state in range(len(q)):
            for action, value in self.values(state).items():
                q[state, action] = value
        return q

    def values(self, state):
        rows = [table[state] for table in self.tables]
        return {action: sum(row[action] for row in rows) / F(self.copies) for action in rows[0]}

    def now(self, setting):
        if not isinstance(setting, gridrl.Linear | gridrl.Exponential):
            return setting
        done = min((self.steps if setting.steps else len(self.returns)) / setting.length, 1)
        if isinstance(setting, gridrl.Linear):
            return setting.start + (setting.end - setting.start) * done
        return setting.start * (setting.end / setting.start) ** done

    def reset(self, env):
        start = sample(self.world.model.start.tolist(), env["stream"].word(START) / 2**32)
        env.update(state=start, action=None, rewards=[])

    def train(self, steps=math.inf, episodes=math.inf):
        while True:
            for lesson in [self.experience(env) for env in self.envs]:
                if self.steps == steps or len(self.returns) == episodes:
                    return self
                self.learn(*lesson)

    def experience(self, env):
        stream, state, epsilon = env["stream"], env["state"], self.now(self.agent.explore.epsilon)
        action = env["action"]
        if action is None:
            action = epsilon_greedy(self.values(state), epsilon, stream.word(ACTING))
        outcomes = self.world.P[state][action]
        _, after, reward, terminal = outcomes[sample([each[0] for each in outcomes], stream.uniform(OUTCOME))]
        copy, ahead, next_action = mix(stream.at(BACKUP)) % self.copies, self.values(after), None
        if isinstance(self.agent, gridrl.Sarsa):
            next_action = epsilon_greedy(ahead, epsilon, stream.word(BACKUP))
            future = ahead[next_action]
        elif isinstance(self.agent, gridrl.ExpectedSarsa):
            best = max(ahead.values())
            future = best + F(epsilon) * (sum(ahead.values()) / F(len(ahead)) - best)
        elif isinstance(self.agent, gridrl.DoubleQLearning):
            future = self.tables[1 - copy][after][epsilon_greedy(self.tables[copy][after], 0, stream.word(BACKUP))]
        else:
            future = max(ahead.values())
        target = F(reward) if terminal else F(reward) + F(self.agent.gamma) * future
        stream.advance()
        rewards = [*env["rewards"], reward]
        env.update(state=after, action=next_action, rewards=rewards)
        ended = terminal or len(rewards) == self.world.max_episode_steps
        if ended:
            self.reset(env)
        return (copy, state, action), target, rewards if ended else None

    def learn(self, entry, target, episode):
        copy, state, action = entry
        alpha, visits = self.now(self.agent.alpha), self.visits.get(entry, 0)
        if isinstance(alpha, gridrl.VisitCount):
            alpha = F(alpha.start).item() / (1 + visits / alpha.patience) ** alpha.power
        row = self.tables[copy][state]
        row[action] += F(alpha) * (target - row[action])
        self.visits[entry], self.steps = visits + 1, self.steps + 1
        if episode:
            self.returns.append(sum(episode))
            self.lengths.append(len(episode))


def breadth_first(walls, goals):
    """The fewest of four moves from each cell that can reach a goal."""
    distance, queue = dict.fromkeys(goals, 0), deque(goals)
    while queue:
        row, column = cell = queue.popleft()
        for near in ((row - 1, column), (row + 1, column), (row, column - 1), (row, column + 1)):
            if is_free(walls, near) and near not in distance:
                distance[near] = distance[cell] + 1
                queue.append(near)
    return distance


def is_free(walls, cell):
    return 0 <= cell[0] < len(walls) and 0 <= cell[1] < len(walls[0]) and not walls[cell]


def prefers_only_shortest_moves(q, walls, goals):
    """Whether, at every cell that can reach a goal, each action tied for best gets one move nearer."""
    distance = breadth_first(walls, goals)
    rows = q.reshape(*walls.shape, 4).tolist()
    return all(
        distance.get((row + down, column + right)) == moves - 1
        for (row, column), moves in distance.items()
        for value, (down, right) in zip(rows[row][column], ((-1, 0), (0, 1), (1, 0), (0, -1)), strict=True)
        if moves and value == max(rows[row][column])
    )


def driven_length(walls, cells):
    """The length of a route of 4 or 8 moves, which must touch no wall and cut no corner."""
    length = 0.0
    for (row, column), (next_row, next_column) in zip(cells, cells[1:], strict=False):  # noqa: RUF007
        assert max(abs(next_row - row), abs(next_column - column)) == 1
        assert all(is_free(walls, (each, other)) for each in (row, next_row) for other in (column, next_column))
        length += math.hypot(next_row - row, next_column - column)
    return length


def value_iteration(world, gamma, sweeps=5000):
    values = [0.0] * len(world.P)
    for _ in range(sweeps):
        before, values = (
            values,
            [
                max(
                    sum(p * (reward + (0 if end else gamma * values[after])) for p, after, reward, end in outcomes)
                    for action, outcomes in row.items()
                    if world.model.legal[state, action]
                )
                for state, row in world.P.items()
            ],
        )
        if values == before:
            break
    return np.array(values)
