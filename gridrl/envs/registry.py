"""The environment ids, the short names that the command line takes, and the world behind each."""

import difflib
import importlib
import inspect
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any, NamedTuple

import gymnasium as gym

from gridrl.errors import GridrlError

if TYPE_CHECKING:
    from gridrl.worlds.world import World

NAMESPACE = "gridrl"
PER_ENVIRONMENT = ("layout", "start", "goal")  # arguments whose plural gives each environment its own


class Entry(NamedTuple):
    world: str  # the class's name
    short_name: str | None
    ported: bool = False  # Gymnasium has the same id, whose time limit, threshold and arguments apply


ENTRIES = {
    "Warehouse-v0": Entry("Warehouse", "warehouse"),
    "DeliveryTruck-v0": Entry("DeliveryTruck", "truck"),
    "Rooms-v0": Entry("Rooms", "rooms"),
    "Taxi-v4": Entry("Taxi", "taxi", True),
    "FrozenLake-v1": Entry("FrozenLake", "lake", True),
    "FrozenLake8x8-v1": Entry("FrozenLake", "lake8x8", True),
    "CliffWalking-v1": Entry("CliffWalking", "cliff", True),
    "CartPole-v0": Entry("CartPole", None, True),
    "CartPole-v1": Entry("CartPole", "cartpole", True),
    "MountainCar-v0": Entry("MountainCar", "mountaincar", True),
    "Pendulum-v1": Entry("Pendulum", "pendulum", True),
}
SHORT_NAMES = {entry.short_name: name for name, entry in ENTRIES.items() if entry.short_name}


def register() -> None:
    for name, entry in ENTRIES.items():
        original = gym.registry[name] if entry.ported else None
        gym.register(
            f"{NAMESPACE}/{name}",
            entry_point="gridrl.envs.single:make",
            vector_entry_point="gridrl.envs.vector:make",
            max_episode_steps=original.max_episode_steps if original else None,
            reward_threshold=original.reward_threshold if original else None,
            kwargs={"world": entry.world, **(original.kwargs if original else {})},
        )


def spec_of(name: str) -> gym.envs.registration.EnvSpec:
    """The registration for a short name or an id, with or without its namespace, in any case."""
    known = {each.lower(): each for each in ENTRIES} | SHORT_NAMES
    wanted = name.lower().removeprefix(f"{NAMESPACE}/")
    if wanted not in known:
        raise GridrlError(f"unknown world {name!r}{_hint(wanted, known)}; the worlds are {', '.join(SHORT_NAMES)}")
    return gym.spec(f"{NAMESPACE}/{known[wanted]}")


def world_named(name: str, **arguments: Any) -> "World":
    spec = spec_of(name)
    limit: dict[str, Any] = {} if spec.max_episode_steps is None else {"max_episode_steps": spec.max_episode_steps}
    if "world" in arguments:
        raise GridrlError(f"{name} has no argument 'world'")
    return build_world(**(spec.kwargs | limit | arguments))


def build_world(world: str, **arguments: Any) -> "World":
    first, *others = build_worlds(world, **arguments)
    if others:
        raise GridrlError("one environment has one layout, start and goal; use gymnasium.make_vec for several")
    return first


def build_worlds(world: str, **arguments: Any) -> list["World"]:
    """One world of the named class, or one for each entry of `layouts`, `starts` and `goals`."""
    catalogue = importlib.import_module("gridrl.worlds.catalogue")
    [kind] = [each for each in catalogue.CLASSES if each.__name__ == world]
    accepted = list(inspect.signature(kind).parameters)
    each_own = {
        name: _listed(f"{name}s", arguments.pop(f"{name}s"))
        for name in PER_ENVIRONMENT
        if name in accepted and f"{name}s" in arguments
    }
    for name in arguments:
        if name not in accepted:
            raise GridrlError(
                f"{world} has no argument {name!r}{_hint(name, accepted)}; it takes {', '.join(accepted)}"
            )
        if name in each_own:
            raise GridrlError(f"give either {name} or {name}s, not both")
    counts = {f"{name}s": len(values) for name, values in each_own.items()}
    if len(set(counts.values())) > 1 or 0 in counts.values():
        raise GridrlError(f"these lists must be equally long and not empty: {counts}")
    variations = [dict(zip(each_own, values, strict=True)) for values in zip(*each_own.values(), strict=True)]
    return [kind(**arguments, **variation) for variation in variations or [{}]]


def _listed(name: str, values: Any) -> list[Any]:
    if not isinstance(values, Iterable) or isinstance(values, str):
        raise GridrlError(f"{name} must be a list with an entry for each environment; for one, use {name[:-1]}=")
    return list(values)


def _hint(wrong: str, known: Any) -> str:
    close = difflib.get_close_matches(wrong, list(known), 1)
    return f" (did you mean {close[0]!r}?)" if close else ""
