"""Opening a saved policy, and finding the world in which to play it."""

from pathlib import Path
from typing import Any

import numpy as np

from gridrl.envs.registry import build_world, spec_of, world_named
from gridrl.errors import GridrlError
from gridrl.loading import load
from gridrl.maps.layout import Layout
from gridrl.training.results.policy import Policy
from gridrl.training.results.result import Result
from gridrl.worlds.world import World


def policy_and_world(path: Path, run: int, name: str, arguments: dict[str, Any]) -> tuple[Policy, World]:
    """The saved world with `arguments` in place of its own, provided that it is the one named."""
    result = load(path)
    if not isinstance(result, Result):
        raise GridrlError(
            f"{path} holds routes to many goals, not one policy; use gridrl.load(path).route(start, goal)"
        )
    policy, saved = result.policy(run), result.setup.world_of(run)
    if saved.is_external:
        world = world_named(name, **arguments)
        difference = (
            _other_spaces(saved, world) if _class_of(saved.name) == type(world).__name__ else _other_world(saved, name)
        )
    elif difference := _other_kind(saved, name) or _other_map(saved, arguments.get("layout")):
        world = saved
    else:
        world = _adjusted(saved, name, arguments)
        difference = _other_spaces(saved, world) or saved.task_unlike(world)
    if difference:
        raise GridrlError(f"the policy in {path} was learned {difference}")
    return policy, world


def _class_of(name: str) -> str | None:
    try:
        return spec_of(name).kwargs["world"]
    except GridrlError:
        return None


def _gymnasium_id(name: str) -> str:
    return spec_of(name).id.partition("/")[2]


def _adjusted(saved: World, name: str, arguments: dict[str, Any]) -> World:
    if _class_of(name) and saved.gymnasium_id not in (None, _gymnasium_id(name)):
        # The time limit is all that sets CartPole-v0 apart from v1.
        arguments = {"max_episode_steps": spec_of(name).max_episode_steps} | arguments
    if "map_name" in arguments:
        arguments = {"desc": None} | arguments
    return build_world(**(saved.arguments | arguments | {"world": type(saved).__name__})) if arguments else saved


def _other_world(saved: World, name: str) -> str:
    return f"in {saved.name}, not in {name}"


def _other_kind(saved: World, name: str) -> str:
    if name.lower() in (saved.name.lower(), type(saved).__name__.lower()):  # a Graph or a FiniteWorld has no id
        return ""
    if _class_of(name) != type(saved).__name__:
        return _other_world(saved, name)
    if saved.gymnasium_id not in (None, _gymnasium_id(name)):
        named = world_named(name)
        return saved.task_unlike(named) if saved.observation_space != named.observation_space else ""
    return ""


def _other_map(saved: World, layout: Any) -> str:
    own, advice = saved.arguments.get("layout"), "; leave out --map to play it on its own"
    if not (isinstance(own, Layout) and isinstance(layout, Layout)):
        return ""
    if own.shape != layout.shape:
        return f"on a map of {_size(own.shape)} cells, and this one has {_size(layout.shape)}{advice}"
    if len(changed := np.argwhere((own.walls != layout.walls) | (own.exits != layout.exits))):
        return f"on another map, which first differs from this one at {tuple(changed[0].tolist())}{advice}"
    return ""


def _other_spaces(saved: World, world: World) -> str:
    for what, was, now in (
        ("observations", saved.observation_space, world.observation_space),
        ("actions", saved.action_space, world.action_space),
    ):
        if was != now:
            return f"with {what} in {was}, and this world's are in {now}"
    return ""


def _size(shape: tuple[int, ...]) -> str:
    return " x ".join(map(str, shape))
