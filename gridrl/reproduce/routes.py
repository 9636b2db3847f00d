"""The route-finding lessons: the warehouse, the six rooms and the delivery truck."""

import dataclasses
from collections.abc import Iterator

import numpy as np

from gridrl.agents.explorers import UCB, EpsilonGreedy, Noise, Softmax
from gridrl.agents.rules import QLearning
from gridrl.maps.generate import generate_layouts
from gridrl.reproduce.finding import Finding, Trial, every, on_average, typical
from gridrl.worlds.finite.classics.graph import Rooms
from gridrl.worlds.grid.truck import DeliveryTruck
from gridrl.worlds.grid.warehouse import Warehouse

# The lesson gives no such figure. This one is from bench/lesson_reference.py, with five standard errors.
LESSON_SUCCESS, _LESSON_SUCCESS_ERROR = 0.6493, 0.0075

_LESSON_ROUTES = {(3, 9): (7, 48.4585), (5, 0): (14, 17.9605), (9, 5): (17, 10.3832), (5, 2): (12, 24.5192)}
_FEWEST_DOORS = (2, 1, 3, 2, 1)
_PAINLESS_MATRIX = {
    0: {4: 400},
    1: {3: 320, 5: 500},
    2: {3: 320},
    3: {1: 400, 2: 256, 4: 400},
    4: {0: 320, 3: 320, 5: 500},
    5: {1: 400, 4: 400, 5: 500},
}


def warehouse(trial: Trial) -> Iterator[Finding]:
    """Soper's lesson, with its own settings. Its "epsilon 0.9" is the chance of acting greedily."""
    world = Warehouse(collision_ends=True)
    result = trial.train(world, QLearning(0.9, 0.9, EpsilonGreedy(0.1)), runs=10_000, episodes=1000, curve_points=50)
    for start, (moves, value) in _LESSON_ROUTES.items():
        lengths = [result.route(start, run).length for run in range(1001)]
        yield typical(f"warehouse: moves from {start}", "=", moves, lengths)
        values = result.q[:, world.layout.state(start)].max(axis=1)
        yield typical(f"warehouse: value of {start}", "=", value, values, rounding=0.01)
    yield on_average(
        "warehouse: share of seeds right from every cell",
        "=",
        LESSON_SUCCESS,
        result.optimal_runs,
        _LESSON_SUCCESS_ERROR,
    )
    trial.draw("warehouse", result)


def rooms(trial: Trial) -> Iterator[Finding]:
    world = Rooms(step_reward=-1, gamma=0.5)
    result = trial.train(world, QLearning(1.0, 0.5, EpsilonGreedy(0.1)), runs=101, episodes=50)
    for room, moves in enumerate(_FEWEST_DOORS):
        lengths = [result.route(room, run).length for run in range(result.runs)]
        yield typical(f"rooms: moves from room {room}", "=", moves, lengths)
    # The tutorial wanders at random, and goes on from room 5.
    result = trial.train(Rooms(goal_ends=False), QLearning(1.0, 0.8, EpsilonGreedy(1.0)), runs=100, steps=20_000)
    errors = [result.q[:, room, door] - value for room, row in _PAINLESS_MATRIX.items() for door, value in row.items()]
    yield every("rooms: largest error in the Q matrix", 0, np.abs(errors).max(axis=0), rounding=0.001)
    trial.draw("rooms", result)


def truck(trial: Trial) -> Iterator[Finding]:
    kinds = ("city_blocks", "scattered", "aisles", "maze")
    layouts = [layout for kind in kinds for layout in generate_layouts(kind, 250, (15, 15), seed=trial.seed)]
    result = trial.train([DeliveryTruck(layout) for layout in layouts])
    routes = [result.route(run=run) for run in range(result.runs)]
    yield every(
        "truck: moves over the shortest, on 1,000 layouts", 0, [route.length - route.shortest for route in routes]
    )
    trial.draw("truck", result)


def explorers(trial: Trial) -> Iterator[Finding]:
    """Q-learning finds the optimum under any explorer that keeps trying everything. What differs is the cost.

    Tables start at zero, so that the explorer, and not optimism, has to find the better routes. The amounts
    are of the order of the gap that they must bridge, between an untried move's 0 and a known route's 90.
    """
    curves = []
    for explore in (EpsilonGreedy(0.3), Softmax(50), UCB(300), Noise(50)):
        name, agent = type(explore).__name__, QLearning(1.0, 1.0, explore)
        result = trial.train(Warehouse(), agent, runs=200)
        note = (
            f"{explore}: optimal after a median of {np.median(result.steps):,.0f} steps, "
            f"with {1000 * result.episodes.sum() / result.updates:.0f} deliveries in every 1,000"
        )
        yield dataclasses.replace(every(f"explorers: {name}'s gap to the optimum", 0, result.gap()), note=note)
        if trial.figures is not None:
            curves.append(
                dataclasses.replace(trial.train(Warehouse(), agent, runs=200, steps=16_384).curve(), label=name)
            )
    trial.compare("explorers", curves)
