"""Published and exact results, measured afresh."""

from collections.abc import Callable, Iterator

from gridrl.reproduce import bandits, dyna, dynamic_programming, fleets, gymnasium_worlds, prediction, routes, textbook
from gridrl.reproduce.finding import Finding, Trial

EXPERIMENTS: dict[str, Callable[[Trial], Iterator[Finding]]] = {
    "warehouse": routes.warehouse,
    "rooms": routes.rooms,
    "truck": routes.truck,
    "testbed": bandits.testbed,
    "ucb": bandits.upper_confidence_bounds,
    "rental": dynamic_programming.car_rental,
    "gambler": dynamic_programming.gambler,
    "cliff": textbook.cliff,
    "windy": textbook.windy,
    "bias": textbook.maximisation_bias,
    "walk": prediction.random_walk,
    "dyna": dyna.dyna_maze,
    "blocking": dyna.blocking,
    "shortcut": dyna.shortcut,
    "sweeping": dyna.sweeping,
    "tiles": textbook.tiles,
    "taxi": gymnasium_worlds.taxi,
    "lake": gymnasium_worlds.lakes,
    "cartpole": gymnasium_worlds.cartpole,
    "mountaincar": gymnasium_worlds.mountain_car,
    "pendulum": gymnasium_worlds.pendulum,
    "explorers": routes.explorers,
    "pibt": fleets.pibt,
}
