"""The environment ids, the short names that the command line takes, and the world behind each."""

import importlib
import inspect
import itertools
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import gymnasium as gym
from gymnasium.envs.registration import ENV_ID_RE, EnvSpec, WrapperSpec

from gridrl.errors import GridrlError
from gridrl.text import hint

if TYPE_CHECKING:
    from gridrl.worlds.world import World

NAMESPACE = "gridrl"
PER_ENVIRONMENT = ("layout", "start", "goal")  # arguments whose plural gives each environment its own

_SINGLE, _VECTOR = "gridrl.envs.single:make", "gridrl.envs.vector:make"
_RWARE_BLOCKS = {"tiny": (1, 3), "small": (2, 3), "medium": (2, 5), "large": (3, 5)}
_RWARE_REQUESTS = {"-easy": 2, "": 1, "-hard": 0.5}  # for each robot


class OwnLimit(int):
    """In a registration: the time limit is the world's own, which with no arguments is this number."""


class Entry(NamedTuple):
    world: str  # the class's name
    short_name: str | None
    limit: int | None = None
    threshold: float | None = None
    ported: bool = True  # Gymnasium has the same id, with the same limit, threshold and arguments
    map_name: str | None = None


ENTRIES = {
    "Warehouse-v0": Entry("Warehouse", "warehouse", OwnLimit(484), ported=False),
    "DeliveryTruck-v0": Entry("DeliveryTruck", "truck", OwnLimit(676), ported=False),
    "Rooms-v0": Entry("Rooms", "rooms", 100, ported=False),
    "Bandit-v0": Entry("Bandit", "bandit", ported=False),
    "DeepSea-v0": Entry("DeepSea", "deepsea", ported=False),
    "RiverSwim-v0": Entry("RiverSwim", "riverswim", ported=False),
    "Taxi-v4": Entry("Taxi", "taxi", 200, 8),
    "FrozenLake-v1": Entry("FrozenLake", "lake", 100, 0.7, map_name="4x4"),
    "FrozenLake8x8-v1": Entry("FrozenLake", "lake8x8", 200, 0.85, map_name="8x8"),
    "CliffWalking-v1": Entry("CliffWalking", "cliff"),
    "CartPole-v0": Entry("CartPole", None, 200, 195.0),
    "CartPole-v1": Entry("CartPole", "cartpole", 500, 475.0),
    "MountainCar-v0": Entry("MountainCar", "mountaincar", 200, -110.0),
    "Pendulum-v1": Entry("Pendulum", "pendulum", 200),
}
SHORT_NAMES = {entry.short_name: name for name, entry in ENTRIES.items() if entry.short_name}


def register(id: str, world: "World | Callable[..., World]") -> None:
    """Give a world of your own an id, for `gymnasium.make`, `gymnasium.make_vec` and `SB3VecEnv`.

    Args:
        id: such as "Puddle-v0" or "mine/Puddle-v0".
        world: a world; or a function that returns one, which is then given `make`'s other keyword arguments.

    Examples:
        >>> import gymnasium as gym
        >>> gridrl.register("mine/Slippery-v0", gridrl.Warehouse(slip=0.2, max_episode_steps=50))
        >>> gym.make("mine/Slippery-v0").spec.max_episode_steps
        50
    """
    from gridrl.worlds.world import NO_LIMIT, World

    if not isinstance(id, str) or not ENV_ID_RE.fullmatch(id):
        raise GridrlError(f"expected an id such as 'Puddle-v0' or 'mine/Puddle-v0', not {id!r}")
    if not (isinstance(world, World) or callable(world)):
        raise GridrlError(f"expected a world, or a function that returns one, not {world!r}")
    limit = world.max_episode_steps if isinstance(world, World) else OwnLimit(NO_LIMIT)
    _register(id, limit, None, {"world": world})


def register_built_in() -> None:
    for name, entry in ENTRIES.items():
        arguments = {"map_name": entry.map_name} if entry.map_name else {}
        _register(f"{NAMESPACE}/{name}", entry.limit, entry.threshold, {"world": entry.world, **arguments})
    # `gymnasium.register` reads the whole registry at each call. Its checker would warn of a list of rewards.
    for name, arguments in _rware_ids():
        spec = EnvSpec(name, "gridrl.envs.rware:make", disable_env_checker=True, vector_entry_point=_VECTOR)
        spec.kwargs, gym.registry[name] = arguments, spec


def _rware_ids() -> Iterator[tuple[str, dict[str, Any]]]:
    for size, difficulty, robots in itertools.product(_RWARE_BLOCKS, _RWARE_REQUESTS, range(1, 20)):
        rows, columns = _RWARE_BLOCKS[size]
        shelves = 16 * (rows * columns - 1)  # rware asks for more in three ids, which it then can't reset
        requests = min(int(robots * _RWARE_REQUESTS[difficulty]), shelves)
        arguments = {"shelf_rows": rows, "shelf_columns": columns, "n_agents": robots, "request_queue_size": requests}
        yield f"{NAMESPACE}/rware-{size}-{robots}ag{difficulty}-v2", {"world": "Rware", **arguments}


def _register(name: str, limit: int | None, threshold: float | None, arguments: dict[str, Any]) -> None:
    gym.register(
        name,
        entry_point=_SINGLE,
        vector_entry_point=_VECTOR,
        max_episode_steps=limit,
        reward_threshold=threshold,
        additional_wrappers=_LastStepOfMake() if isinstance(limit, OwnLimit) else (),
        kwargs=arguments,
    )


class _LastStepOfMake(tuple[WrapperSpec, ...]):
    """A registration holds one time limit, and a grid's follows from its layout.

    Only an additional wrapper can tell the registered limit from one that the caller gave, since it sees the
    `TimeLimit` that `make` applied. But `make_vec` refuses a registration that lists one. So this list is empty,
    but for the slice that `make` applies, which holds `with_own_limit`.
    """

    def __getitem__(self, position: Any) -> Any:
        if isinstance(position, slice) and position.stop is None:
            return (WrapperSpec("TimeLimit", f"{__name__}:with_own_limit", {}),)
        return super().__getitem__(position)


def with_own_limit(env: Any) -> gym.Env[Any, Any]:
    """Give Gymnasium's `TimeLimit` the world's own limit, unless the caller of `make` chose another."""
    if not isinstance(getattr(env, "_max_episode_steps", None), OwnLimit):
        return env
    limits = env.unwrapped.time_limits
    if len(limits) > 1:
        raise GridrlError("the worlds' time limits differ, so give one: max_episode_steps=")
    [limit] = limits
    return env.env if limit is None else gym.wrappers.TimeLimit(env.env, limit)


def spec_of(name: str) -> EnvSpec:
    """The registration for a short name or an id, with or without gridrl's namespace, in any case."""
    ours = (id for id, spec in gym.registry.items() if spec.vector_entry_point == _VECTOR)
    known = {id.lower().removeprefix(f"{NAMESPACE}/"): id for id in ours}
    known |= {short: f"{NAMESPACE}/{id}" for short, id in (SHORT_NAMES | {"rware": "rware-tiny-2ag-v2"}).items()}
    wanted = name.lower().removeprefix(f"{NAMESPACE}/")
    if wanted not in known:
        raise GridrlError(
            f"unknown world {name!r}{hint(wanted, known)}; the worlds are {', '.join(SHORT_NAMES)}, rware"
        )
    return gym.spec(known[wanted])


def registered_limit(spec: EnvSpec) -> int | None:
    """None if it is the world's own."""
    return None if isinstance(spec.max_episode_steps, OwnLimit) else spec.max_episode_steps


def world_named(name: str, **arguments: Any) -> "World":
    spec = spec_of(name)
    if "world" in arguments:
        raise GridrlError(f"{name} has no argument 'world'")
    if isinstance(spec.kwargs["world"], str) and (limit := registered_limit(spec)):
        arguments = {"max_episode_steps": limit} | arguments
    return build_world(**(spec.kwargs | arguments))


def build_world(world: Any, **arguments: Any) -> "World":
    worlds = build_worlds(world, **arguments)
    if len(worlds) > 1:
        raise GridrlError("one environment has one layout, start and goal; use gymnasium.make_vec for several")
    return worlds[0]


def build_worlds(world: Any, **arguments: Any) -> Sequence["World"]:
    """One world, or one for each entry of `layouts`, `starts` and `goals`.

    `world` is a built-in class's name, a function that returns a world, or a world.
    """
    from gridrl.worlds.finite.pool import Variations

    build = _class_named(world) if isinstance(world, str) else world
    if not callable(build):
        if arguments:
            raise GridrlError(
                f"a world that is already made takes no arguments, so it can't use {', '.join(arguments)}"
            )
        return [world]
    accepted = inspect.signature(build).parameters
    takes_any = any(each.kind is each.VAR_KEYWORD for each in accepted.values())
    each_own = {
        name: _listed(f"{name}s", arguments.pop(f"{name}s"))
        for name in PER_ENVIRONMENT
        if name in accepted and f"{name}s" in arguments and f"{name}s" not in accepted
    }
    for name in arguments:
        if name not in accepted and not takes_any:
            raise GridrlError(
                f"{getattr(build, '__name__', 'the world')} has no argument {name!r}{hint(name, accepted)}; "
                f"it takes {', '.join(accepted) or 'none'}"
            )
        if name in each_own:
            raise GridrlError(f"give either {name} or {name}s, not both")
    counts = {f"{name}s": len(values) for name, values in each_own.items()}
    if len(set(counts.values())) > 1 or 0 in counts.values():
        raise GridrlError(f"these lists must be equally long and not empty: {counts}")
    return Variations(build, arguments, each_own) if each_own else [build(**arguments)]


def _class_named(name: str) -> type["World"]:
    if name == "Rware":
        return importlib.import_module("gridrl.worlds.rware.world").Rware
    [kind] = [each for each in importlib.import_module("gridrl.worlds.catalogue").CLASSES if each.__name__ == name]
    return kind


def _listed(name: str, values: Any) -> list[Any]:
    if not isinstance(values, Iterable) or isinstance(values, str):
        raise GridrlError(f"{name} must be a list with an entry for each environment; for one, use {name[:-1]}=")
    return list(values)
