"""Training on environments that gridrl didn't build."""

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.vector import AutoresetMode, SyncVectorEnv

import gridrl
from gridrl import EpsilonGreedy, QLearning


class Treadmill(gym.Env):
    """Starts in state 5, then stays in state 6. Every step pays 1, and a reset would show as a 0."""

    observation_space, action_space = gym.spaces.Discrete(2, start=5), gym.spaces.Discrete(2, start=-1)

    def reset(self, *, seed=None, options=None):
        return 5, {}

    def step(self, action):
        assert action in (-1, 0)
        return 6, 1.0, False, False, {}


@pytest.mark.parametrize("mode", AutoresetMode)
def test_each_autoreset_mode_bootstraps_from_the_real_last_state(mode):
    envs = SyncVectorEnv([lambda: gym.wrappers.TimeLimit(Treadmill(), 1)] * 3, autoreset_mode=mode)
    result = gridrl.train(envs, QLearning(1, 0.5, EpsilonGreedy(1), initial=8), steps=100, seed=0, debug=True)
    assert result.q.tolist() == [[[5, 5], [8, 8]]]
    assert (result.updates, result.episodes[0]) == (100, 100)


def test_it_solves_gymnasiums_cliff_and_saves(tmp_path):
    env = gym.make("CliffWalking-v1")
    result = gridrl.train(env, QLearning(1, 1), runs=2, episodes=60, seed=0)
    assert not np.array_equal(*result.q)
    result.save(tmp_path / "cliff.npz")
    act, (state, _) = gridrl.load(tmp_path / "cliff.npz").policy(1), env.reset()
    for _ in range(13):
        state, _, terminated, _, _ = env.step(act(state))
    assert terminated


def test_boxed_observations_and_actions_are_binned_and_a_seed_repeats():
    def learn():
        return gridrl.train(
            gym.make_vec("Pendulum-v1", 2), steps=60, seed=0, discretiser=gridrl.Discretiser(4, actions=3), debug=True
        )

    first, env = learn(), gym.make("Pendulum-v1")
    assert first.q.shape == (1, 64, 3)
    assert first.policy()(env.reset()[0]) in env.action_space
    np.testing.assert_array_equal(first.q, learn().q)


def test_tuples_of_discrete_observations():
    agent = QLearning(1, 0, gridrl.LeastTried())
    space = gym.spaces.Tuple([gym.spaces.Discrete(3), gym.spaces.Discrete(2, start=5)])
    env = gym.wrappers.TransformObservation(Treadmill(), lambda state: (1, state), space)
    result = gridrl.train(env, agent, steps=2, debug=True)
    assert result.q[0, :, 0].tolist() == [0, 0, 1, 1, 0, 0]
    assert result.policy()((1, 6)) == -1


def test_action_masks_rule_out_actions():
    result = gridrl.train(
        gym.make("gridrl/Rooms-v0"), QLearning(1, 0.8, EpsilonGreedy(1)), steps=400, seed=0, debug=True
    )
    np.testing.assert_allclose(result.q[0, :5], gridrl.solve(gridrl.Rooms()).q[:5], rtol=1e-6)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: gridrl.train(gym.make("CartPole-v1")), "unbounded"),
        (lambda: gridrl.train(Treadmill(), num_envs=4), "make a vector environment"),
        (lambda: gridrl.train(Treadmill(), steps=1, debug=True).resume(steps=1), "not a gridrl world"),
        (lambda: gridrl.train(gym.wrappers.TransformReward(Treadmill(), lambda _: np.nan), steps=1, debug=True), "NaN"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(gridrl.GridrlError, match=message):
        call()


class Maze(gym.Env):
    """15 x 15 cells, numbered from -7, of which only the first column and the last row are open: 28 moves."""

    action_space = gym.spaces.Discrete(4)

    def __init__(self, as_dict=False, mask=None):
        self.as_dict, self.info = as_dict, {} if mask is None else {"action_mask": mask}
        axis = gym.spaces.Discrete(15, start=-7)
        self.observation_space = gym.spaces.Dict(row=axis, column=axis) if as_dict else gym.spaces.Box(-7, 7, (2,), int)

    def reset(self, *, seed=None, options=None):
        self.cell = np.array([-7, -7])
        return self.seen(), self.info

    def step(self, action):
        ahead = (self.cell + np.array([(-1, 0), (0, 1), (1, 0), (0, -1)][action])).clip(-7, 7)
        self.cell = ahead if ahead[1] == -7 or ahead[0] == 7 else self.cell
        return self.seen(), -1.0, self.cell.tolist() == [7, 7], False, self.info

    def seen(self):
        return {"row": self.cell[0], "column": self.cell[1]} if self.as_dict else self.cell


@pytest.mark.parametrize("as_dict", [False, True])
def test_whole_numbers_are_cells_and_are_never_merged(as_dict):
    env = Maze(as_dict)
    result = gridrl.train(env, QLearning(1, 1, EpsilonGreedy(0)), steps=3000, seed=0)
    assert (result.q.shape, result.q[0, 0].max()) == ((1, 225, 4), -28)
    act, (seen, _) = result.policy(), env.reset()
    for _ in range(28):
        seen, _, terminated, _, _ = env.step(act(seen))
    assert terminated


@pytest.mark.parametrize("mask", [np.ones(3, np.int8), [1] * 5])
def test_a_mask_of_the_wrong_length_is_an_error(mask):
    with pytest.raises(gridrl.GridrlError, match="there are 4 actions"):
        gridrl.train(Maze(mask=mask), QLearning(), steps=5)


class LockedDoor(gym.Env):
    """Action 0 goes along three cells, at a cost. Action 1 is free, and is only then found to be forbidden."""

    observation_space, action_space = gym.spaces.Discrete(4), gym.spaces.Discrete(2)

    def __init__(self):
        self.locked = set()

    def reset(self, *, seed=None, options=None):
        self.cell = 0
        return 0, {}

    def step(self, action):
        assert not (action and self.cell in self.locked)
        self.locked |= {self.cell} if action else set()
        self.cell += 1 - action
        return self.cell, action - 1.0, self.cell == 3, False, {"action_mask": [1, int(self.cell not in self.locked)]}


@pytest.mark.usefixtures("interpreted")
@pytest.mark.parametrize(
    "agent",
    [
        QLearning(0.5, 1),
        QLearning(0.5, 1, lam=0.5),
        gridrl.Sarsa(0.5, 1),
        gridrl.Sarsa(0.5, 1, n=3),
        gridrl.DoubleQLearning(0.5, 1),
        gridrl.MonteCarlo(gamma=1),
        gridrl.DynaQ(0.5, 1),
        gridrl.PrioritisedSweeping(gamma=1),
    ],
    ids=lambda agent: type(agent).__name__,
)
def test_a_mask_may_forbid_the_action_just_taken(agent):
    result = gridrl.train(LockedDoor(), agent.replace(explore=EpsilonGreedy(0.5)), steps=150, seed=0)
    np.testing.assert_allclose(result.q[0, :3], [[-3, -np.inf], [-2, -np.inf], [-1, -np.inf]], atol=0.05)


class ClosingShortcut(gym.Env):
    """Action 0 goes along three cells, at a cost. In the middle one, action 1 ends with a prize until step 60."""

    observation_space, action_space, steps = gym.spaces.Discrete(4), gym.spaces.Discrete(2), 0

    def reset(self, *, seed=None, options=None):
        self.cell, self.mask = 0, [1, 0]
        return 0, {"action_mask": self.mask}

    def step(self, action):
        assert self.mask[action]
        self.cell, self.steps = 3 if action else self.cell + 1, self.steps + 1
        self.mask = [1, int(self.cell == 1 and self.steps < 60)]
        return self.cell, 5.0 if action else -1.0, self.cell == 3, False, {"action_mask": self.mask}


@pytest.mark.usefixtures("interpreted")
@pytest.mark.parametrize("agent", [gridrl.PosteriorSampling(gamma=1, horizon=3), None], ids=["posterior", "default"])
def test_a_counted_model_gives_up_a_move_that_a_mask_forbids_late(agent):
    early, late = (gridrl.train(ClosingShortcut(), agent, steps=steps, seed=0) for steps in (50, 100))
    np.testing.assert_allclose(early.q[0, 0, 0], 4, atol=0.01)
    np.testing.assert_allclose(late.q[0, :3], [[-3, -np.inf], [-2, -np.inf], [-1, -np.inf]], atol=0.01)
    if agent:  # the model that it acts on has lost the prize too
        assert late.memory["sample"][0, 0, 0, 0] < 0
