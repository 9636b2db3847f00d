"""A car too weak to climb straight out of a valley (Moore 1990)."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from gymnasium import spaces

from gridrl.agents.defaults import Defaults
from gridrl.agents.encoders.discretiser import Discretiser
from gridrl.agents.explorers import EpsilonGreedy
from gridrl.agents.rules import QLearning
from gridrl.agents.schedules import Exponential
from gridrl.checks import real_number
from gridrl.compile.draws import Random
from gridrl.compile.jit import compiled
from gridrl.compile.maths import sine_and_cosine
from gridrl.worlds.classic_control.continuous import ContinuousWorld, start_range
from gridrl.worlds.dynamics import State
from gridrl.worlds.world import time_limit

LEFT_WALL, FLAG, RIGHT_END = -1.2, 0.5, 0.6
TOP_SPEED = 0.07
ENGINE, GRAVITY = 0.001, 0.0025


@compiled
class MountainCarPhysics(NamedTuple):
    goal_velocity: float
    low: float = -0.6
    high: float = -0.4

    def blank(self) -> State:
        return np.float64(0), np.float64(0)

    def reset(self, state: State, random: Random) -> State:
        return random.uniform(self.low, self.high), 0.0

    def step(self, state: State, action: Any, random: Random) -> tuple[State, float, bool]:
        position, speed = state
        _, slope = sine_and_cosine(3 * position)
        push = 0.0 if action == 1 else -ENGINE if action == 0 else ENGINE
        speed = min(max(speed + (push - slope * GRAVITY), -TOP_SPEED), TOP_SPEED)
        position = min(max(position + speed, LEFT_WALL), RIGHT_END)
        if position == LEFT_WALL:
            speed = max(speed, 0.0)
        return (position, speed), -1.0, (position >= FLAG) & (speed >= self.goal_velocity)

    def observe(self, state: State) -> State:
        return state


class MountainCar(ContinuousWorld):
    """MountainCar-v0.

    Actions: 0 drive left, 1 coast, 2 drive right. Observation: position and speed; it starts at rest between
    -0.6 and -0.4. Reward: -1 a step. End: at 0.5 with at least `goal_velocity`; cut off after 200 steps.

    Args:
        goal_velocity: the least speed at which the car has arrived.
        max_episode_steps: the time limit; None for none.

    Examples:
        >>> gridrl.MountainCar(max_episode_steps=1000).action_space
        Discrete(3)
    """

    gymnasium_id = "MountainCar-v0"
    reset_options = ("low", "high")
    frames_per_second = 30
    observation_names = ("position", "velocity")
    action_arrows = ((0, -1), (0, 0), (0, 1))
    physics: MountainCarPhysics

    def __init__(self, goal_velocity: float = 0.0, *, max_episode_steps: int | None = 200) -> None:
        self.physics = MountainCarPhysics(real_number("goal_velocity", goal_velocity))
        self.max_episode_steps = time_limit(max_episode_steps)
        self.arguments = {
            "goal_velocity": self.physics.goal_velocity,
            "max_episode_steps": self.max_episode_steps,
        }

    @property
    def observation_space(self) -> spaces.Space[Any]:
        return spaces.Box(np.array([LEFT_WALL, -TOP_SPEED], np.float32), np.array([RIGHT_END, TOP_SPEED], np.float32))

    @property
    def action_space(self) -> spaces.Space[Any]:
        return spaces.Discrete(3)

    def defaults(self) -> Defaults:
        steps = 50_000_000
        alpha, epsilon = Exponential(0.8, 0.1, steps=steps), Exponential(0.4, 0.05, steps=steps)
        return Defaults(QLearning(alpha, 1.0, EpsilonGreedy(epsilon)), steps, Discretiser(100))

    def starting(self, options: Mapping[str, Any]) -> MountainCarPhysics:
        return self.physics._replace(**start_range(options, self.physics.low, self.physics.high))
