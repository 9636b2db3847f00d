"""A new kind of world is one file: this one. It has a Dict observation, an info key and a picture of its own."""

from typing import NamedTuple

import gymnasium as gym
import numpy as np
import pytest
from gymnasium import spaces

import gridrl
from gridrl.compile.jit import compiled
from gridrl.drawing import sprites
from gridrl.drawing.grid_painter import joined, tiles_of
from gridrl.worlds.observers import Output, by_state
from gridrl.worlds.world import World
from tests.envs.test_autoreset import play_side_by_side

KEY, START, DOOR, GOAL = 0, 1, 3, 4  # along a corridor


@compiled
class Corridor(NamedTuple):
    unused: bool = False

    def blank(self):
        return np.int64(0), np.int64(0)

    def reset(self, state, random):
        return START, 0

    def step(self, state, action, random):
        cell = min(max(state[0] + 2 * action - 1, 0), GOAL if state[1] else DOOR - 1)
        return (cell, state[1] | (cell == KEY)), 1.0 * (cell == GOAL), cell == GOAL

    def observe(self, state):
        return state


Corridor.users_code = __file__  # keeps these classes out of the disk cache


@compiled
class Field(NamedTuple):
    number: int

    def show(self, dynamics, state, out, env):
        out[env] = state[self.number]


class KeyAndDoor(World):
    observation_space = spaces.Dict(cell=spaces.Discrete(GOAL + 1), task=spaces.Text(20, charset="keygoal"))
    action_space = spaces.Discrete(2)
    render_modes = ("rgb_array", "ansi")
    max_episode_steps = 9

    def dynamics(self):
        return Corridor()

    def observations(self):
        task = Output(Field(1), decode=lambda has_key: tuple(["key", "goal"][each] for each in has_key))
        return {"cell": Output(Field(0)), "task": task}

    def info(self):
        return {"has_key": Output(Field(1), dtype=bool)}

    def painter(self):
        return self

    def text(self, state, last_action):
        row = "....G" if state[1] else "k..DG"
        return f"{row[: state[0]]}@{row[state[0] + 1 :]}"

    def picture(self, state, last_action):
        tiles = tiles_of([sprites.start, sprites.stop, sprites.wall, sprites.goal, sprites.dot], 16)
        return joined(tiles[[[".kDG@".index(each) for each in self.text(state, last_action)]]])


def test_it_is_played_and_drawn():
    env = gridrl.Env(KeyAndDoor(), render_mode="ansi")
    assert env.reset(seed=0) == ({"cell": START, "task": "key"}, {"has_key": False})
    assert [env.step(1)[0]["cell"] for _ in range(2)] == [2, 2]
    assert env.render() == "k.@DG"
    *_, last = map(env.step, [0, 0, 1, 1, 1, 1])
    assert last == ({"cell": GOAL, "task": "goal"}, 1.0, True, False, {"has_key": True})
    envs = gridrl.VectorEnv(KeyAndDoor(), 2, render_mode="rgb_array")
    envs.reset(seed=0)
    assert envs.step([0, 1])[4]["has_key"].tolist() == [True, False]
    left, right = envs.render()
    assert left.shape == (16, 80, 3)
    assert (left != right).any()


@pytest.mark.parametrize("mode", gym.vector.AutoresetMode)
def test_a_batch_plays_like_a_loop_over_single_environments(mode):
    play_side_by_side(gridrl.VectorEnv(KeyAndDoor(), 9, autoreset_mode=mode), lambda: gridrl.Env(KeyAndDoor()))


def test_each_finite_world_of_a_batch_reports_from_its_own_table():
    class Measured(gridrl.Warehouse):
        def info(self):
            return {"distance": by_state(self.distances)}

    envs = gridrl.VectorEnv([Measured(start=(1, 5)), Measured(start=(1, 5), goal=(1, 9))], 2)
    assert envs.reset(seed=0)[1]["distance"].tolist() == [1, 4]
    with pytest.raises(gridrl.GridrlError, match="only some have 'distance'"):
        gridrl.VectorEnv([Measured(), gridrl.Warehouse()], 2)
