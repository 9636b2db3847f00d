"""Gymnasium's environments, with the default agents, against their exact optima and reward thresholds."""

from collections.abc import Iterator

from gridrl.planning.scoring import best_return
from gridrl.reproduce.finding import Finding, Trial, every, typical
from gridrl.worlds.classic_control.cartpole import CartPole
from gridrl.worlds.classic_control.continuous import ContinuousWorld
from gridrl.worlds.classic_control.mountain_car import MountainCar
from gridrl.worlds.classic_control.pendulum import Pendulum
from gridrl.worlds.finite.classics.toy_text import FrozenLake, Taxi

_SEEDS = 4  # for the worlds that take seconds a seed


def taxi(trial: Trial) -> Iterator[Finding]:
    result = trial.train(Taxi(), runs=100)
    yield every("taxi: expected return", 7.93, result.expected_return())
    trial.draw("taxi", result)


def lakes(trial: Trial) -> Iterator[Finding]:
    for size, bound, threshold in (("4x4", 0.744190, 0.70), ("8x8", 0.913220, 0.85)):
        world = FrozenLake(map_name=size)
        yield every(f"lake {size}: planner's best success", bound, [best_return(world)], rounding=5e-7)
        result = trial.train(world, runs=2 * _SEEDS)
        yield typical(f"lake {size}: success", ">=", threshold, result.expected_return())
        trial.draw(f"lake{size}", result)


def cartpole(trial: Trial) -> Iterator[Finding]:
    return _played(trial, CartPole(), 475)


def mountain_car(trial: Trial) -> Iterator[Finding]:
    return _played(trial, MountainCar(), -110)


def pendulum(trial: Trial) -> Iterator[Finding]:
    return _played(trial, Pendulum(), -170)


def _played(trial: Trial, world: ContinuousWorld, threshold: float) -> Iterator[Finding]:
    result, name = trial.train(world, runs=_SEEDS), world.name.lower()
    yield typical(f"{name}: return", ">=", threshold, result.evaluate(1000).mean(axis=1))
    trial.draw(name, result)
