"""Every built-in world, and its ids. Importing gridrl reads this, so it imports no world."""

import importlib
from collections.abc import Iterator
from typing import Any

from gridrl.worlds.entry import Entry
from gridrl.worlds.minigrid import ids as minigrid_ids
from gridrl.worlds.rware import ids as rware_ids


class OwnLimit(int):
    """In a registration: the time limit is the world's own, which with no arguments is this number."""


MODULES = {
    "Bandit": "finite.classics.bandit",
    "Blackjack": "finite.classics.blackjack",
    "CartPole": "classic_control.cartpole",
    "CliffWalking": "finite.classics.toy_text",
    "DeepSea": "finite.classics.deep_sea",
    "DeliveryTruck": "grid.truck",
    "FiniteWorld": "finite.world",
    "Fleet": "fleet.world",
    "FrozenLake": "finite.classics.toy_text",
    "Graph": "finite.classics.graph",
    "MiniGrid": "minigrid.world",
    "MountainCar": "classic_control.mountain_car",
    "OutsideWorld": "outside",
    "Pendulum": "classic_control.pendulum",
    "RiverSwim": "finite.classics.river_swim",
    "Rooms": "finite.classics.graph",
    "Rware": "rware.world",
    "Taxi": "finite.classics.toy_text",
    "Warehouse": "grid.warehouse",
}
ENTRIES = {
    "Warehouse-v0": Entry("Warehouse", "warehouse", OwnLimit(484), ported=False),
    "DeliveryTruck-v0": Entry("DeliveryTruck", "truck", OwnLimit(676), ported=False),
    "Rooms-v0": Entry("Rooms", "rooms", 100, ported=False),
    "Bandit-v0": Entry("Bandit", "bandit", ported=False),
    "DeepSea-v0": Entry("DeepSea", "deepsea", ported=False),
    "RiverSwim-v0": Entry("RiverSwim", "riverswim", ported=False),
    "Taxi-v4": Entry("Taxi", "taxi", 200, 8),
    "FrozenLake-v1": Entry("FrozenLake", "lake", 100, 0.7, arguments={"map_name": "4x4"}),
    "FrozenLake8x8-v1": Entry("FrozenLake", "lake8x8", 200, 0.85, arguments={"map_name": "8x8"}),
    "CliffWalking-v1": Entry("CliffWalking", "cliff"),
    "Blackjack-v1": Entry("Blackjack", "blackjack"),
    "CartPole-v0": Entry("CartPole", None, 200, 195.0),
    "CartPole-v1": Entry("CartPole", "cartpole", 500, 475.0),
    "MountainCar-v0": Entry("MountainCar", "mountaincar", 200, -110.0),
    "Pendulum-v1": Entry("Pendulum", "pendulum", 200),
}
SHORT_NAMES = {entry.short_name: name for name, entry in ENTRIES.items() if entry.short_name}
# The short names of worlds that are environments only.
FAMILY_NAMES = {"rware": "rware-tiny-2ag-v2", "fleet": "Fleet-v0", "minigrid": "MiniGrid-Empty-8x8-v0"}


def all_entries() -> Iterator[tuple[str, Entry]]:
    yield from ENTRIES.items()
    yield "Fleet-v0", Entry("Fleet", limit=64, ported=False, by_agent=True)
    yield from rware_ids.entries()
    yield from minigrid_ids.entries()


def class_named(name: str) -> Any:
    return getattr(importlib.import_module(f"gridrl.worlds.{MODULES[name]}"), name)


def is_listed(kind: type) -> bool:
    return kind.__name__ in MODULES and class_named(kind.__name__) is kind


def restored(kind: str, /, **saved: Any) -> Any:
    """A world from its `saved_as` and what its `saved` gave."""
    if kind == "Simulator":
        return importlib.import_module("gridrl.worlds.simulator").SavedSimulator(**saved)
    return class_named(kind)(**saved)
