"""Published and exact results, measured afresh."""

from collections.abc import Callable, Iterator

from gridrl.reproduce import gymnasium_worlds, routes, textbook
from gridrl.reproduce.finding import Finding, Trial

EXPERIMENTS: dict[str, Callable[[Trial], Iterator[Finding]]] = {
    "warehouse": routes.warehouse,
    "rooms": routes.rooms,
    "truck": routes.truck,
    "cliff": textbook.cliff,
    "windy": textbook.windy,
    "taxi": gymnasium_worlds.taxi,
    "lake": gymnasium_worlds.lakes,
    "cartpole": gymnasium_worlds.cartpole,
    "mountaincar": gymnasium_worlds.mountain_car,
    "pendulum": gymnasium_worlds.pendulum,
    "explorers": routes.explorers,
}
