"""The agent, budget and bins that solve each world with no tuning."""

from dataclasses import dataclass
from functools import singledispatch

import numpy as np

from gridrl.agents.agent import Agent, QLearning
from gridrl.agents.discretiser import Discretiser
from gridrl.agents.explorers import EpsilonGreedy
from gridrl.agents.schedules import Exponential, Linear, VisitCount
from gridrl.planning import structure
from gridrl.worlds.cartpole import CartPole
from gridrl.worlds.finite import FiniteWorld
from gridrl.worlds.model import Model, spread
from gridrl.worlds.mountain_car import MountainCar
from gridrl.worlds.pendulum import Pendulum
from gridrl.worlds.toy_text import FrozenLake
from gridrl.worlds.world import World, as_batch

_LARGEST_FOR_OWN_STARTS = 500


@dataclass(frozen=True)
class Defaults:
    agent: Agent
    steps: int | None  # None: until the planner finds the table optimal
    discretiser: Discretiser | None = None


def default_agent(world: World) -> Agent:
    """The agent that `train` uses when given none. Vary it with `replace` and `with_rule`."""
    return defaults_for(as_batch(world)[0]).agent


@singledispatch
def defaults_for(world: World) -> Defaults:
    """For an environment about which nothing is known."""
    steps = 200_000
    explore = EpsilonGreedy(Linear(1.0, 0.05, steps=steps // 2))
    return Defaults(QLearning(VisitCount(0.7, patience=4), 0.99, explore), steps, Discretiser(10))


@defaults_for.register
def _(world: FiniteWorld) -> Defaults:
    model = world.model
    gamma = 0.99 if world.gamma == 1 and _can_idle_for_free(model) else world.gamma
    if model.deterministic:
        # One sample says all there is about a move, and values that start too high make every move look
        # worth a try until it is known not to be. A discount of 1 keeps far-off values apart in float32.
        # In a large world, a walk from the start all but never reaches the outermost of its tied routes.
        anywhere = model.states > _LARGEST_FOR_OWN_STARTS
        return Defaults(QLearning(1.0, gamma, EpsilonGreedy(0.0), _ceiling(model, gamma), anywhere), None)
    depth = _depths(model).mean() + 1
    steps = int(np.count_nonzero(model.reachable) * model.actions * max(2000, 40 * depth))
    steps = max(steps, 2_000_000)
    explore = EpsilonGreedy(Linear(0.5, 0.1, steps=steps // 2))
    return Defaults(QLearning(VisitCount(0.8, patience=max(10, depth)), gamma, explore, _ceiling(model, gamma)), steps)


@defaults_for.register
def _(world: FrozenLake) -> Defaults:
    if world.model.deterministic:
        return defaults_for.dispatch(FiniteWorld)(world)
    steps = 200_000 * max(16, world.model.states)
    alpha = Exponential(0.3, 0.001, steps=steps)
    return Defaults(QLearning(alpha, 0.998, EpsilonGreedy(0.3), _ceiling(world.model, 0.998)), steps)


@defaults_for.register
def _(world: CartPole) -> Defaults:
    steps = 20_000_000
    ceiling = 100.0 * world.physics.upright_reward
    agent = QLearning(
        Exponential(0.5, 0.02, steps=steps), 0.99, EpsilonGreedy(Exponential(0.5, 0.05, steps=steps)), ceiling
    )
    return Defaults(agent, steps, Discretiser((6, 10, 16, 16), (-2.4, -2.5, -0.21, -2.5), (2.4, 2.5, 0.21, 2.5)))


@defaults_for.register
def _(world: MountainCar) -> Defaults:
    steps = 50_000_000
    agent = QLearning(Exponential(0.8, 0.1, steps=steps), 1.0, EpsilonGreedy(Exponential(0.4, 0.05, steps=steps)))
    return Defaults(agent, steps, Discretiser(100))


@defaults_for.register
def _(world: Pendulum) -> Defaults:
    steps = 10_000_000
    agent = QLearning(Exponential(0.5, 0.02, steps=steps), 0.98, EpsilonGreedy(Exponential(0.1, 0.01, steps=steps)))
    return Defaults(agent, steps, Discretiser((16, 21, 63), actions=5))


def most_steps(world: FiniteWorld, num_envs: int) -> int:
    """When to give up on a deterministic world: several times what the default agent needs.

    A value comes down by about one step's cost a visit, and every round of a batch moves news one step.
    """
    depths = _depths(world.model) + 1
    return int(2_000_000 + 24 * world.model.actions * depths.sum() + 64 * num_envs * depths.max())


def _depths(model: Model) -> np.ndarray:
    """How many steps each reachable state is from the nearest end that pays the most."""
    ends = model.possible & model.terminal & model.reachable[:, None, None]
    best_ends = ends & (model.reward >= model.reward[ends].max(initial=-np.inf) - 1)
    return np.maximum(spread(model.graph(model.possible).T, best_ends.any(axis=(1, 2))), 0)[model.reachable]


def _can_idle_for_free(model: Model) -> bool:
    free = model.legal & (structure.expected_reward(model) >= 0) & model.reachable[:, None]
    return bool(structure.endless(model, free).any())


def _ceiling(model: Model, gamma: float) -> float:
    """A value that no state exceeds, from the largest rewards alone."""
    outcomes = model.possible & model.reachable[:, None, None]
    at_the_end = model.reward.max(initial=0, where=outcomes & model.terminal)
    on_the_way = model.reward.max(axis=(1, 2), initial=0, where=outcomes & ~model.terminal)
    ceiling = at_the_end + on_the_way.sum() if gamma == 1 else max(at_the_end, on_the_way.max() / (1 - gamma))
    return float(min(ceiling, 1e38))
