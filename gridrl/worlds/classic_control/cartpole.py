"""A pole balanced on a cart (Barto, Sutton and Anderson 1983)."""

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
from gridrl.checks import one_of
from gridrl.compile.draws import Random
from gridrl.compile.jit import compiled
from gridrl.compile.maths import sine_and_cosine
from gridrl.worlds.classic_control.continuous import ContinuousWorld, start_range
from gridrl.worlds.dynamics import State
from gridrl.worlds.world import time_limit

GRAVITY = 9.8
POLE_MASS, TOTAL_MASS = 0.1, 1.1
HALF_POLE = 0.5
PUSH = 10.0
SECONDS_PER_STEP = 0.02
TRACK_END = 2.4
FALLEN = math.radians(12)


@compiled
class CartPolePhysics(NamedTuple):
    upright_reward: float
    falling_reward: float
    low: float = -0.05
    high: float = 0.05

    def blank(self) -> State:
        return np.float64(0), np.float64(0), np.float64(0), np.float64(0)

    def reset(self, state: State, random: Random) -> State:
        low, high = self.low, self.high
        return (
            random.uniform(low, high),
            random.uniform(low, high),
            random.uniform(low, high),
            random.uniform(low, high),
        )

    def step(self, state: State, action: Any, random: Random) -> tuple[State, float, bool]:
        position, speed, angle, spin = state
        sine, cosine = sine_and_cosine(angle)
        pole_share = POLE_MASS / TOTAL_MASS
        thrust = (PUSH if action == 1 else -PUSH) * (1 / TOTAL_MASS) + pole_share * HALF_POLE * spin * spin * sine
        lightness = 1 / (HALF_POLE * (4 / 3 - pole_share * cosine * cosine))  # divided before the action is known
        spin_up = (GRAVITY * sine - cosine * thrust) * lightness
        speed_up = thrust - pole_share * HALF_POLE * spin_up * cosine
        position, speed = position + SECONDS_PER_STEP * speed, speed + SECONDS_PER_STEP * speed_up
        angle, spin = angle + SECONDS_PER_STEP * spin, spin + SECONDS_PER_STEP * spin_up
        over = (abs(position) > TRACK_END) | (abs(angle) > FALLEN)
        return (position, speed, angle, spin), self.falling_reward if over else self.upright_reward, over

    def observe(self, state: State) -> State:
        return state


class CartPole(ContinuousWorld):
    """CartPole-v1; `max_episode_steps=200` makes it CartPole-v0.

    Actions: 0 push left, 1 push right. Observation: position, speed, angle, angular speed; each starts within
    0.05 of zero. Reward: 1 a step, or with `sutton_barto_reward` 0 a step and -1 at the end. End: the cart is
    over 2.4 from the centre, or the pole over 12 degrees from upright; cut off after 500 steps.

    Args:
        sutton_barto_reward: pay only for the fall, as above.
        max_episode_steps: the time limit; None for none.

    Examples:
        >>> gridrl.CartPole().observation_space.shape
        (4,)
    """

    gymnasium_id = "CartPole-v1"
    reset_options = ("low", "high")
    frames_per_second = 50
    physics: CartPolePhysics

    def __init__(self, sutton_barto_reward: bool = False, *, max_episode_steps: int | None = 500) -> None:
        sparse = one_of("sutton_barto_reward", sutton_barto_reward, (False, True))
        self.physics = CartPolePhysics(0.0, -1.0) if sparse else CartPolePhysics(1.0, 1.0)
        self.max_episode_steps = time_limit(max_episode_steps)
        self.arguments = {"sutton_barto_reward": sparse, "max_episode_steps": self.max_episode_steps}

    @property
    def observation_space(self) -> spaces.Space[Any]:
        bound = np.array([2 * TRACK_END, np.inf, 2 * FALLEN, np.inf], np.float32)
        return spaces.Box(-bound, bound)

    @property
    def action_space(self) -> spaces.Space[Any]:
        return spaces.Discrete(2)

    def defaults(self) -> Defaults:
        steps = 20_000_000
        alpha, epsilon = Exponential(0.5, 0.02, steps=steps), Exponential(0.5, 0.05, steps=steps)
        agent = QLearning(alpha, 0.99, EpsilonGreedy(epsilon), initial=100.0 * self.physics.upright_reward)
        return Defaults(agent, steps, Discretiser((6, 10, 16, 16), (-2.4, -2.5, -0.21, -2.5), (2.4, 2.5, 0.21, 2.5)))

    def starting(self, options: Mapping[str, Any]) -> CartPolePhysics:
        return self.physics._replace(**start_range(options, self.physics.low, self.physics.high))
