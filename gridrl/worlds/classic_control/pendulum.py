"""A pendulum to swing up and hold upright."""

import math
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
from gridrl.compile.maths import sine_and_cosine, wrapped
from gridrl.worlds.classic_control.continuous import ContinuousWorld
from gridrl.worlds.dynamics import State
from gridrl.worlds.world import time_limit

TOP_SPIN, TOP_TORQUE = 8.0, 2.0
SECONDS_PER_STEP = 0.05


@compiled
class PendulumPhysics(NamedTuple):
    gravity: float
    start_angle: float = math.pi
    start_spin: float = 1.0

    def blank(self) -> State:
        return np.float64(0), np.float64(0)

    def reset(self, state: State, random: Random) -> State:
        return random.uniform(-self.start_angle, self.start_angle), random.uniform(-self.start_spin, self.start_spin)

    def step(self, state: State, action: Any, random: Random) -> tuple[State, float, bool]:
        angle, spin = state
        torque = min(max(action, -TOP_TORQUE), TOP_TORQUE)
        tilt = wrapped(angle)
        cost = tilt * tilt + 0.1 * spin * spin + 0.001 * torque * torque
        sine, _ = sine_and_cosine(angle)
        # A uniform rod of unit mass and length has a moment of inertia of 1/3 about its end.
        spin_up = 3 * (self.gravity / 2 * sine + torque)
        spin = min(max(spin + spin_up * SECONDS_PER_STEP, -TOP_SPIN), TOP_SPIN)
        return (angle + spin * SECONDS_PER_STEP, spin), 0 - cost, False

    def observe(self, state: State) -> State:
        sine, cosine = sine_and_cosine(state[0])
        return cosine, sine, state[1]


class Pendulum(ContinuousWorld):
    """Pendulum-v1, under gravity `g`.

    Action: a torque, clipped to [-2, 2]. Observation: the cosine and sine of the angle from upright, and the
    angular speed; it starts at any angle, with a speed within 1. Reward: minus the sum of angle squared,
    0.1 speed squared and 0.001 torque squared. It never ends, and is cut off after 200 steps.

    Args:
        g: the acceleration of gravity.
        max_episode_steps: the time limit; None for none.

    Examples:
        >>> gridrl.Pendulum(g=9.81).action_space
        Box(-2.0, 2.0, (1,), float32)
    """

    gymnasium_id = "Pendulum-v1"
    reset_options = ("x_init", "y_init")
    frames_per_second = 30
    physics: PendulumPhysics

    def __init__(self, g: float = 10.0, *, max_episode_steps: int | None = 200) -> None:
        self.physics = PendulumPhysics(real_number("g", g))
        self.max_episode_steps = time_limit(max_episode_steps)
        self.arguments = {"g": self.physics.gravity, "max_episode_steps": self.max_episode_steps}

    @property
    def observation_space(self) -> spaces.Space[Any]:
        bound = np.array([1.0, 1.0, TOP_SPIN], np.float32)
        return spaces.Box(-bound, bound)

    @property
    def action_space(self) -> spaces.Space[Any]:
        return spaces.Box(-TOP_TORQUE, TOP_TORQUE, (1,), np.float32)

    def defaults(self) -> Defaults:
        steps = 30_000_000
        alpha, epsilon = Exponential(0.5, 0.02, steps=steps), Exponential(0.2, 0.1, steps=steps)
        return Defaults(QLearning(alpha, 0.99, EpsilonGreedy(epsilon)), steps, Discretiser((31, 41, 81), actions=3))

    def starting(self, options: Mapping[str, Any]) -> PendulumPhysics:
        return self.physics._replace(
            start_angle=real_number("x_init", options.get("x_init", self.physics.start_angle), 0),
            start_spin=real_number("y_init", options.get("y_init", self.physics.start_spin), 0),
        )

    def _pose(self, original: Any, state: Any, last_action: float | None) -> None:
        original.state, most = state, original.max_torque
        original.last_u = None if last_action is None else np.clip(last_action, -most, most)
