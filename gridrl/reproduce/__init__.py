"""Published and exact results, measured afresh."""

from collections.abc import Callable, Iterator

from gridrl.reproduce import (
    average_reward,
    bandits,
    dyna,
    dynamic_programming,
    exploration,
    fleets,
    gymnasium_worlds,
    off_policy,
    policy_gradient,
    prediction,
    routes,
    textbook,
)
from gridrl.reproduce.finding import Finding, Trial

EXPERIMENTS: dict[str, Callable[[Trial], Iterator[Finding]]] = {
    "warehouse": routes.warehouse,
    "rooms": routes.rooms,
    "truck": routes.truck,
    "testbed": bandits.testbed,
    "ucb": bandits.upper_confidence_bounds,
    "rental": dynamic_programming.car_rental,
    "gambler": dynamic_programming.gambler,
    "blackjack": off_policy.blackjack,
    "cliff": textbook.cliff,
    "windy": textbook.windy,
    "bias": textbook.maximisation_bias,
    "walk": prediction.random_walk,
    "dyna": dyna.dyna_maze,
    "blocking": dyna.blocking,
    "shortcut": dyna.shortcut,
    "sweeping": dyna.sweeping,
    "tiles": textbook.tiles,
    "queue": average_reward.access_control,
    "corridor": policy_gradient.short_corridor,
    "river": exploration.river_swim,
    "deepsea": exploration.deep_sea,
    "taxi": gymnasium_worlds.taxi,
    "lake": gymnasium_worlds.lakes,
    "cartpole": gymnasium_worlds.cartpole,
    "mountaincar": gymnasium_worlds.mountain_car,
    "pendulum": gymnasium_worlds.pendulum,
    "explorers": routes.explorers,
    "pibt": fleets.pibt,
}
