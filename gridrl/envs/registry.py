"""The environment ids, the short names that the command line takes, and the world behind each."""

import dataclasses
import inspect
from collections.abc import Callable, Iterable, Sequence
from typing import TYPE_CHECKING, Any

import gymnasium as gym
from gymnasium.envs.registration import ENV_ID_RE, EnvSpec, WrapperSpec

from gridrl.errors import GridrlError, unexpected
from gridrl.text import hint
from gridrl.worlds import catalogue
from gridrl.worlds.catalogue import SHORT_NAMES, OwnLimit

if TYPE_CHECKING:
    from gridrl.worlds.world import World

NAMESPACE = "gridrl"
PER_ENVIRONMENT = ("layout", "start", "goal")  # arguments whose plural gives each environment its own

_ENTRY_POINTS = "gridrl.envs.entry_points"
_VECTOR = f"{_ENTRY_POINTS}:vector"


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
    spec = _spec(id, limit, {"world": world})
    gym.register(**{field.name: getattr(spec, field.name) for field in dataclasses.fields(spec) if field.init})


def register_built_in() -> None:
    """Without `gymnasium.register`, which reads the whole registry at each call."""
    for name, entry in catalogue.all_entries():
        spec = _spec(f"{NAMESPACE}/{name}", entry.limit, {"world": entry.world, **entry.arguments})
        spec.reward_threshold, gym.registry[spec.id] = entry.threshold, spec
        if entry.by_agent:  # Gymnasium's checker would warn of a list of rewards
            spec.entry_point, spec.disable_env_checker = f"{_ENTRY_POINTS}:by_agent", True


def _spec(id: str, limit: int | None, arguments: dict[str, Any]) -> EnvSpec:
    return EnvSpec(
        id,
        entry_point=f"{_ENTRY_POINTS}:single",
        vector_entry_point=_VECTOR,
        max_episode_steps=limit,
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
    names = SHORT_NAMES | catalogue.FAMILY_NAMES
    ours = (id for id, spec in gym.registry.items() if spec.vector_entry_point == _VECTOR)
    known = {id.lower().removeprefix(f"{NAMESPACE}/"): id for id in ours}
    known |= {short: f"{NAMESPACE}/{id}" for short, id in names.items()}
    wanted = name.lower().removeprefix(f"{NAMESPACE}/")
    if wanted not in known:
        raise GridrlError(f"unknown world {name!r}{hint(wanted, known)}; the worlds are {', '.join(names)}")
    return gym.spec(known[wanted])


def registered_limit(spec: EnvSpec) -> int | None:
    """None if it is the world's own."""
    return None if isinstance(spec.max_episode_steps, OwnLimit) else spec.max_episode_steps


def world_named(name: str, **arguments: Any) -> "World":
    spec = spec_of(name)
    if "world" in arguments:
        raise unexpected(name, "world", "")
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

    build = catalogue.class_named(world) if isinstance(world, str) else world
    if not callable(build):
        check_no_arguments(arguments)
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
            advice = f"{hint(name, accepted)}; it takes {', '.join(accepted) or 'none'}"
            raise unexpected(getattr(build, "__name__", "the world"), name, advice)
        if name in each_own:
            raise GridrlError(f"give either {name} or {name}s, not both")
    counts = {f"{name}s": len(values) for name, values in each_own.items()}
    if len(set(counts.values())) > 1 or 0 in counts.values():
        raise GridrlError(f"these lists must be equally long and not empty: {counts}")
    return Variations(build, arguments, each_own) if each_own else [build(**arguments)]


def check_no_arguments(arguments: Iterable[str]) -> None:
    for name in arguments:
        raise unexpected("the world", name, "; one that is already made takes no arguments")


def _listed(name: str, values: Any) -> list[Any]:
    if not isinstance(values, Iterable) or isinstance(values, str):
        raise GridrlError(f"{name} must be a list with an entry for each environment; for one, use {name[:-1]}=")
    return list(values)
