"""In a simulator or a Gymnasium environment, the default agent plans for the time limit that its episodes show."""

import itertools
import random

import gymnasium as gym
import numpy as np
import pytest

import gridrl
from tests.planning import exact

pytestmark = pytest.mark.usefixtures("interpreted")


class Played(gym.Env):
    """Plays a table of outcomes, and tells nothing of it. Only its `truncated` flag shows that there is a limit."""

    def __init__(self, P, starts, limit):
        self.table, self.starts, self.limit = P, starts, limit
        self.observation_space, self.action_space = gym.spaces.Discrete(len(P)), gym.spaces.Discrete(len(P[0]))

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.state, self.time = int(self.np_random.choice(self.starts)), 0
        return self.state, {}

    def step(self, action):
        outcomes = self.table[self.state][action]
        _, self.state, reward, ends = outcomes[self.np_random.choice(len(outcomes), p=[each[0] for each in outcomes])]
        self.time += 1
        return self.state, reward, ends, self.time == self.limit, {}

    def earned_by(self, actions):
        values = exact.values_within(self.table, [[action] for action in actions], 1, self.limit)
        return float(np.mean([values[start] for start in self.starts]))


def take_or_walk(at, walks):
    """At 0 a prize of 1 is at hand, and one of 100 is 6 steps away."""
    return (min(at + 1, 5), 100 * (at == 5), at == 5) if walks or at else (0, 1, True)


def simulator():
    """With a limit of 4, only the episodes that begin at 3 can reach the larger prize."""

    def step(state, action, random):
        at, reward, ends = take_or_walk(state[0], action)
        return (at,), reward, ends

    spaces = gym.spaces.Discrete(6), gym.spaces.Discrete(2)
    return gridrl.Simulator(lambda random: (3 * random.integers(2),), step, *spaces, max_episode_steps=4)


TAKE_OR_WALK = [[[(1, *take_or_walk(at, walks))] for walks in range(2)] for at in range(6)]
TAKE_OR_WAIT = [[[(1, 0, 50, True)], [(0.1, 0, 100, True), (0.9, 0, 0, False)]]]
PAY_OR_SIT_IT_OUT = [[[(1, 0, -5, True)], [(1, 0, -1, False)]]]


@pytest.mark.parametrize(
    ("P", "starts", "limit", "best"),
    [
        (TAKE_OR_WALK, [0, 3], 5, 50.5),
        (TAKE_OR_WALK, [0, 3], 6, 100),
        (TAKE_OR_WAIT, [0], 3, 50),
        (PAY_OR_SIT_IT_OUT, [0], 3, -3),
    ],
)
def test_an_environment_earns_what_its_limit_allows(P, starts, limit, best):
    env = Played(P, starts, limit)
    assert env.earned_by(gridrl.train(env, steps=200, seed=0).q[0].argmax(axis=1)) == best


@pytest.mark.parametrize(("limit", "sits"), [(60, 1), (200, 0), (-1, 0)])
def test_a_stated_limit_counts_though_no_episode_has_reached_it(limit, sits):
    P = [[[(1, 0, -100, True)], [(1, 0, -1, False)]]]
    spec = gym.envs.registration.EnvSpec("Sit-v0", lambda: Played(P, [0], None), max_episode_steps=1000)
    for env in (gym.make(spec, max_episode_steps=limit), gym.make_vec(spec, 2, max_episode_steps=limit)):
        assert gridrl.train(env, steps=40, seed=0).policy()(0) == sits


@pytest.mark.parametrize("mode", gym.vector.AutoresetMode)
def test_the_limit_is_learned_to_the_step_in_every_autoreset_mode(mode):
    for limit, walks in ((5, 0), (6, 1)):
        envs = gym.vector.SyncVectorEnv([lambda at=limit: Played(TAKE_OR_WALK, [0, 3], at)] * 4, autoreset_mode=mode)
        assert gridrl.train(envs, steps=120, seed=0).policy()(0) == walks


@pytest.mark.parametrize("seed", range(3))
def test_no_table_earns_more_in_a_small_world(seed):
    draw = random.Random(seed)
    moves = [[(1, draw.randrange(4), draw.choice([0, 0, 1, -1, 5]), draw.random() < 0.2)] for _ in range(8)]
    env = Played([moves[first : first + 2] for first in range(0, 8, 2)], [0], draw.choice([2, 3, 4]))
    best = max(map(env.earned_by, itertools.product(range(2), repeat=4)))
    assert env.earned_by(gridrl.train(env, steps=150, seed=0).q[0].argmax(axis=1)) == best


def test_a_simulator_earns_it_too_and_where_it_stops_changes_nothing(tmp_path):
    world = simulator()
    agent = gridrl.default_agent(world).replace(planning=10, epsilon=0.5)  # so that it acts on its table
    whole = gridrl.train(world, agent, runs=2, steps=120, seed=0)
    plain = gridrl.train(world, agent.replace(within_limit=False), runs=2, steps=120, seed=0)
    assert (whole.policy(1)(0), plain.policy(1)(0)) == (0, 1)  # only the plain one walks from 0
    np.testing.assert_array_equal(whole.by_run("online"), plain.by_run("online"))

    gridrl.train(world, agent, runs=2, steps=70, seed=0).save(tmp_path / "part.npz")
    resumed = gridrl.load(tmp_path / "part.npz").resume(world=world, steps=50)
    np.testing.assert_array_equal(resumed.by_run("online"), whole.by_run("online"))
    np.testing.assert_array_equal(resumed.snapshots(steps=[50, 120])[:, 1], whole.q)


def test_the_limit_of_exploring_starts_is_not_taken_for_the_worlds():
    with pytest.raises(gridrl.GridrlError, match="takes no exploring_starts"):
        gridrl.PrioritisedSweeping(exploring_starts=True, within_limit=True)
