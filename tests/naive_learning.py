"""A slow, obvious learner, which follows what the engine did and shares none of its code or random numbers.

`follow` trains one run in plain Python, and records each step that the rule is told of. A `Textbook` then goes
through them. At each it checks that the world and the explorer could have done that, learns from it in float64, and
must arrive at the engine's table.

To check a new method, subclass `Textbook`, write `learn`, and give the class to `follow`. See `naive_rules.py`.
"""

import dataclasses
import math
from collections import Counter, defaultdict
from types import SimpleNamespace
from unittest import mock

import numpy as np
import pytest
from scipy import special

import gridrl
from gridrl.training.setup.setup import Setup

TOLERANCE = 2e-5  # of one step's arithmetic in float32
_TOTALS = "steps", "episodes", "length", "total_return", "reward"


def random_world(seed=0, states=5, actions=3, *, illegal=0.0, limit=6):
    """With chance, self-loops, ends, unequal starts, and rewards that never tie."""
    random, moves = np.random.default_rng(seed), {}
    for state, action in np.ndindex(states, actions):
        if action == state % actions or random.random() >= illegal:
            outcomes = zip(random.dirichlet([3, 3]), random.integers(states, size=2), strict=True)
            moves[state, action] = [(p, int(to), random.normal(), bool(random.random() < 0.12)) for p, to in outcomes]
    start = {0: 0.7, states - 1: 0.3}
    return gridrl.FiniteWorld.from_function(
        states, actions, lambda *move: moves.get(move), start, gamma=0.9, max_episode_steps=limit
    )


def record(world, agent, **settings):
    """The result of one run, its first tables, and its steps. Each step has the `tables` that it left."""
    steps, tables, make, undo = [], [], Setup.new_learners, []

    def new_learners(setup):
        learners = make(setup)
        rule = learners.agents.rule
        code = rule.code.in_python or rule.code.function

        def watched(q, step, *rest):
            tables.append(learners.values[0].astype(float))
            told = {name: np.asarray(value).item() for name, value in step._asdict().items() if name != "random"}
            steps.append(SimpleNamespace(**told, ends=bool(step.terminated or step.truncated)))
            return code(q, step, *rest)

        function = dataclasses.replace(rule.code, in_python=watched) if rule.checked else watched
        learners.agents.rule = dataclasses.replace(rule, function=function)
        undo.append(rule)
        return learners

    with mock.patch.object(Setup, "new_learners", new_learners):
        result = gridrl.train(world, agent, debug=True, **{"seed": 0} | settings)
    [result.learners.agents.rule] = undo
    for step, left in zip(steps, [*tables[1:], result.learners.values[0].astype(float)], strict=True):
        step.tables = left
    return result, tables[0], steps


def follow(textbook, world, agent, **settings):
    """Returns the textbook learner, which has the engine's `result`. `settings` are `train`'s."""
    result, tables, steps = record(world, agent, **settings)
    learner = textbook(result, tables)
    for number, step in enumerate(steps):
        try:
            learner.take(step)
        except AssertionError as error:
            error.add_note(f"at step {number}: {step}")
            raise
    learner.check_the_whole()
    return learner


def evenly(chosen):
    return chosen / chosen.sum()


class Textbook:
    """
    Attributes:
        tables: `(rows, estimates, actions)`. `q` is the first estimate. Illegal actions hold -inf.
        visits: the same shape. A step is counted before `learn` is called.
        totals: the steps, episodes and so on so far, not counting the step that is being learned from.
        draws: how often `one_of` found each choice.
    """

    def __init__(self, result, tables):
        self.result, self.agent, self.gamma, self.world = result, result.agent, result.agent.gamma, result.world
        self.tables, self.visits, self.draws = tables, np.zeros(tables.shape), Counter()
        self.envs = [SimpleNamespace(episode=[], odds=None) for _ in range(result.setup.num_envs)]
        self.totals, self.history, self.finished = dict.fromkeys(_TOTALS, 0), [], []
        self._surprises = defaultdict(lambda: np.zeros(2))

    def learn(self, step, env):
        """Change `q`. `step` is as a rule gets it, with `ends`, and the explorer's `odds` of each action at the time.

        `env.episode` has the episode's steps, this one last. Anything else may be kept on `env`.
        """
        raise NotImplementedError

    @property
    def q(self):
        return self.tables[:, 0]

    def rows(self, state):
        """The state's own row, or one in each tiling."""
        binning = self.result.setup.binning
        if (count := getattr(binning, "tilings", None)) is None:
            return [state]
        cells = [state // stride % binning.strides[1] for stride in binning.strides]
        across = [count, *(size // count + 1 for size in binning.shape)]
        tiles = [
            [(cell + t * (2 * axis + 1) % count) // count for axis, cell in enumerate(cells)] for t in range(count)
        ]
        return [np.ravel_multi_index([tiling, *tile], across) for tiling, tile in enumerate(tiles)]

    def values(self, state, estimate=None):
        """By action. Unless an estimate is named, they are those that the agent acts on."""
        each = self.tables[self.rows(state)].sum(axis=0)
        return each.mean(axis=0) if estimate is None else each[estimate]

    def now(self, setting):
        """A number, or a schedule's value at this step."""
        if not isinstance(setting, gridrl.Linear | gridrl.Exponential):
            return setting
        done = min(self.totals["steps" if setting.steps else "episodes"] / setting.length, 1)
        if isinstance(setting, gridrl.Linear):
            return setting.start + (setting.end - setting.start) * done
        return setting.start * (setting.end / setting.start) ** done

    def alpha(self, earlier=0):
        """For a weight with this many earlier visits."""
        alpha = self.now(self.agent.alpha)
        if isinstance(alpha, gridrl.VisitCount):
            return alpha.start / (1 + np.maximum(earlier, 0) / alpha.patience) ** alpha.power
        return alpha

    def move(self, state, action, target, estimate=0):
        """One step of gradient descent towards the target."""
        rows = self.rows(state)
        error = (target - self.values(state, estimate)[action]) / len(rows)
        self.tables[rows, estimate, action] += self.alpha(self.visits[rows, estimate, action] - 1) * error

    def target(self, step, bootstrap):
        return step.reward + (0 if step.terminated else self.gamma * bootstrap)

    def expected(self, state, odds=None):
        odds = self.odds(state) if odds is None else odds
        return odds[odds > 0] @ self.values(state)[odds > 0]

    def one_of(self, step, choices, update):
        """For a rule that draws: make `update(choice)` with the first choice that gives the engine's tables."""
        before = self.tables, self.visits
        for choice in choices:
            self.tables, self.visits = (each.copy() for each in before)
            update(choice)
            if self._agrees(step):
                self.draws[choice] += 1
                return
        raise AssertionError("no choice that the rule could have drawn gives the engine's tables")

    def odds(self, state):
        """The explorer's chance of each action. Override this for a method that brings its own explorer."""
        explore, values = self.agent.explore, self.values(state)
        legal, tries = values > -np.inf, self.visits[self.rows(state)].mean(axis=0).sum(axis=0)
        match explore:
            case gridrl.EpsilonGreedy():
                epsilon = self.now(explore.epsilon)
                return epsilon * evenly(legal) + (1 - epsilon) * evenly(values == values.max())
            case gridrl.Softmax():
                return special.softmax(values / self.now(explore.temperature))
            case gridrl.UCB() if (legal & (tries == 0)).any():
                return evenly(legal & (tries == 0))
            case gridrl.UCB():
                bounds = values + self.now(explore.c) * np.sqrt(math.log(tries.sum()) / np.where(legal, tries, 1))
                return evenly(bounds == bounds.max())
            case gridrl.LeastTried():
                return evenly(np.arange(len(values)) == np.where(legal, tries, np.inf).argmin())
            case gridrl.Follow():
                policy = explore.policy.array[state]
                return policy if policy.ndim else evenly(np.arange(len(values)) == policy)
            case gridrl.Noise():  # the chance of each score, times that of all others' being lower
                leads = (values - values.max()) / self.now(explore.scale)
                margins = np.linspace(-8, 8, 161)[:, None] - leads
                below = special.ndtr(margins)
                return evenly((np.exp(-(margins**2) / 2) * below.prod(axis=1, keepdims=True) / below).sum(axis=0))
        raise NotImplementedError(explore)

    def take(self, step):
        """In each round all environments choose on the table as it stands, and then they learn in order."""
        turn = self.totals["steps"] % len(self.envs)
        env = self.envs[turn]
        if turn == 0:
            self._round = SimpleNamespace(tables=self.tables.copy(), visits=self.visits.copy(), totals={**self.totals})
        step.odds = self._odds_at_start_of_round(step.state) if env.odds is None else env.odds
        self._check_world(step, env.episode)
        self._note("action", step.odds, step.action)
        if not math.isnan(step.probability):
            assert step.probability == pytest.approx(step.odds[step.action], abs=TOLERANCE)
        if env.odds is not None:
            assert step.action == env.episode[-1].next_action
        looks_ahead = "next_action" in self.result.setup.batch.needs
        env.odds = self.odds(step.next_state) if looks_ahead and not step.terminated else None
        if env.odds is not None and step.truncated:
            self._note("action", env.odds, step.next_action)

        env.episode.append(step)
        self.visits[self.rows(step.state), 0, step.action] += 1
        self.learn(step, env)
        assert self._agrees(step), f"the textbook has\n{self.tables}"
        self.tables = step.tables.copy()  # so that values which tie there, tie here
        self._count(step, env)

    def check_the_whole(self):
        result, state = self.result, self.result.learners.state()
        _, by_episode, shift = result.learners.curves
        history = self.finished if by_episode else self.history
        points = [history[min(end, len(history)) - 1] for end in range(2**shift, len(history) + 2**shift, 2**shift)]
        for name, total in self.totals.items():
            assert state[f"runs.{name}"][0] == pytest.approx(total, abs=TOLERANCE), name
            curve = state[f"curves.{name}"][0, : len(points)]
            assert curve == pytest.approx([point[name] for point in points], abs=TOLERANCE), name
        for what, (excess, variance) in self._surprises.items():
            assert abs(excess) < 5 * math.sqrt(variance) + 1, f"{what} came up {excess:+.1f} times more than expected"

    def _odds_at_start_of_round(self, state):
        present = {name: getattr(self, name) for name in vars(self._round)}
        vars(self).update(vars(self._round))
        odds = self.odds(state)
        vars(self).update(present)
        return odds

    def _agrees(self, step):
        return np.allclose(self.tables, step.tables, TOLERANCE, TOLERANCE)

    def _note(self, what, odds, drawn):
        """Over the run, each position, and the likeliest, must come up about as often as the odds say."""
        assert odds[drawn] > 0, f"{what} {drawn} has no chance in {odds}"
        for name, position in [*enumerate(range(len(odds))), ("the likeliest", np.argmax(odds))]:
            chance = odds[position]
            self._surprises[what, name] += (drawn == position) - chance, max(chance * (1 - chance), 0)

    def _check_world(self, step, episode):
        world, anywhere = self.world, self.agent.exploring_starts
        assert step.time == len(episode)
        if episode:
            assert step.state == episode[-1].next_state
        if not (anywhere or world.is_external):
            assert step.truncated == (step.time + 1 == world.max_episode_steps and not step.terminated)
        if not world.finite:
            return
        if not (episode or anywhere):
            self._note("start", world.model.start, step.state)
        odds, outcomes = zip(*((each[0], each[1:]) for each in world.P[step.state][step.action]), strict=True)
        reward = mock.ANY if world.model.reward_deviation is not None else pytest.approx(step.reward)
        outcome = (step.next_state, reward, step.terminated)
        assert outcome in outcomes
        self._note("outcome", odds, outcomes.index(outcome))

    def _count(self, step, env):
        totals = self.totals
        totals["steps"] += 1
        totals["reward"] += step.reward
        if step.ends:
            totals["episodes"] += 1
            totals["length"] += len(env.episode)
            totals["total_return"] += sum(each.reward for each in env.episode)
            self.finished.append({**totals})
            env.episode, env.odds = [], None
        self.history.append({**totals})
