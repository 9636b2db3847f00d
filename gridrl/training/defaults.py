"""The agent, budget and bins that solve each world with no tuning."""

from dataclasses import dataclass
from functools import singledispatch

import numpy as np
from numpy.typing import NDArray

from gridrl.agents.agent import Agent, QLearning
from gridrl.agents.discretiser import Discretiser
from gridrl.agents.explorers import EpsilonGreedy
from gridrl.agents.schedules import Exponential, Linear, VisitCount
from gridrl.planning import structure
from gridrl.worlds.cartpole import CartPole
from gridrl.worlds.finite import FiniteWorld
from gridrl.worlds.grid import GridWorld
from gridrl.worlds.model import Model, spread
from gridrl.worlds.mountain_car import MountainCar
from gridrl.worlds.pendulum import Pendulum
from gridrl.worlds.toy_text import CliffWalking, FrozenLake, Taxi
from gridrl.worlds.world import World, as_batch

_BARELY_DISCOUNTED = 1 - 2**-16  # still hundreds of float32 rounding steps below 1
_EVEN_COST_RATIO = 200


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
    model, gamma = world.model, usual_gamma(world)
    # From its own starts, a greedy walk all but never reaches the outermost of its tied routes. The ports are
    # small enough not to need more, and their learning curves are known ones.
    anywhere = not isinstance(world, Taxi | CliffWalking) and bool((worthwhile_starts(model) > (model.start > 0)).any())
    _, highest = _bounds(model, gamma)
    if not model.deterministic:
        steps = max(4_000_000, int(_entries(model) * 200 * max(20, _lookahead(model, gamma).mean())))
        alpha, explore = Exponential(0.3, 0.0003, steps=steps), EpsilonGreedy(0.15)
        return Defaults(QLearning(alpha, gamma, explore, highest, anywhere), steps)
    # One sample says all there is about a move, so α is 1.
    if isinstance(world, GridWorld) or (gamma == 1 and _has_even_costs(model)):
        # Values that start too high make each move look worth a try, until it is known not to be.
        return Defaults(QLearning(1.0, gamma, EpsilonGreedy(0.0), highest, anywhere), None)
    # They come down by a step's cost a visit, though, and here that can be next to nothing. Values that start
    # too low rise at once, and moves are tried at random instead.
    gamma = _BARELY_DISCOUNTED if gamma != world.gamma and not _is_unbounded(model) else gamma
    return Defaults(QLearning(1.0, gamma, EpsilonGreedy(1.0), _bounds(model, gamma)[0], exploring_starts=True), None)


@defaults_for.register
def _(world: FrozenLake) -> Defaults:
    if world.model.deterministic:
        return defaults_for.dispatch(FiniteWorld)(world)
    steps = 200_000 * max(16, world.model.states)
    alpha = Exponential(0.3, 0.001, steps=steps)
    return Defaults(QLearning(alpha, 0.998, EpsilonGreedy(0.3), _bounds(world.model, 0.998)[1]), steps)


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
    steps = 30_000_000
    agent = QLearning(Exponential(0.5, 0.02, steps=steps), 0.99, EpsilonGreedy(Exponential(0.2, 0.1, steps=steps)))
    return Defaults(agent, steps, Discretiser((31, 41, 81), actions=3))


def usual_gamma(world: World) -> float:
    """The discount of an agent that names none: the world's own, unless circling would then be as good as progress."""
    if not isinstance(world, FiniteWorld):
        return defaults_for(world).agent.gamma or 0.0
    model = world.model
    if world.gamma < 1 or isinstance(world, GridWorld):
        return world.gamma
    free = model.legal & (structure.expected_reward(model) >= 0) & model.reachable[:, None]
    return 0.99 if structure.endless(model, free).any() or _is_unbounded(model) else 1.0


def worthwhile_starts(model: Model) -> NDArray[np.bool_]:
    """Where exploring starts are: not in traps, if there is anywhere else. Falling in teaches all there is."""
    traps = structure.traps(model)
    return model.reachable if traps[model.start > 0].any() else model.reachable & ~traps


def most_steps(world: FiniteWorld, num_envs: int) -> int:
    """When to give up on a deterministic world: several times what the default agent needs.

    News travels about one move for each visit to every entry, and one move for each round of a batch.
    """
    model = world.model
    lookahead = _lookahead(model, usual_gamma(world))
    uneven = 1 if isinstance(world, GridWorld) else 8
    return int(2_000_000 + 24 * uneven * _entries(model) * lookahead.mean() + 64 * num_envs * lookahead.max())


def _entries(model: Model) -> int:
    return int(model.legal[model.reachable].sum())


def _lookahead(model: Model, gamma: float) -> NDArray[np.float64]:
    """For each reachable state, how many steps its value depends on: to the best end, or else to the horizon."""
    ends = model.possible & model.terminal & model.reachable[:, None, None]
    best_ends = ends & (model.reward >= model.reward[ends].max(initial=-np.inf) - 1)
    hops = spread(model.graph(model.possible).T, best_ends.any(axis=(1, 2)))[model.reachable]
    horizon = min(1 / (1 - gamma), 10_000) if gamma < 1 else hops.max()
    return np.where(hops < 0, horizon, hops) + 1.0


def _is_unbounded(model: Model) -> bool:
    """Whether, undiscounted, an episode may have to go on for ever, or may be paid to."""
    if structure.traps(model)[model.start > 0].any():
        return True
    circling = model.possible & structure.endless(model, model.legal & model.reachable[:, None])[..., None]
    return bool((structure.on_a_cycle(model, circling) & (model.reward > 0)).any())


def _has_even_costs(model: Model) -> bool:
    outcomes = model.possible & model.reachable[:, None, None]
    cheapest = -model.reward.max(initial=-np.inf, where=outcomes & ~model.terminal)
    return bool(cheapest * _EVEN_COST_RATIO > np.abs(model.reward[outcomes]).max())


def _bounds(model: Model, gamma: float) -> tuple[float, float]:
    """Values that no state is below or above, from the rewards alone."""
    outcomes = model.possible & model.reachable[:, None, None]

    def furthest(rewards: NDArray[np.float64]) -> float:
        at_the_end = rewards.max(initial=0, where=outcomes & model.terminal)
        on_the_way = rewards.max(axis=(1, 2), initial=0, where=outcomes & ~model.terminal)
        total = at_the_end + on_the_way.sum() if gamma == 1 else max(at_the_end, on_the_way.max() / (1 - gamma))
        return float(min(total, 1e38))

    return 0.0 - furthest(-model.reward), furthest(model.reward)
