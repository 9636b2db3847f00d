"""Worlds, agents and plain data as JSON plus named arrays. Decoding builds only the classes listed here."""

import dataclasses
import functools
from collections.abc import Callable, Mapping
from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces
from numpy.typing import NDArray

from gridrl.agents import custom, explorers, rules, schedules
from gridrl.agents.agent import RandomValues
from gridrl.agents.encoders.discretiser import Binning
from gridrl.agents.encoders.tiles import Tiling
from gridrl.agents.given import Given, GivenPolicy, GivenValues
from gridrl.agents.parts import Memory
from gridrl.errors import GridrlError
from gridrl.maps.layout import Layout
from gridrl.worlds import catalogue
from gridrl.worlds.finite.model import Model
from gridrl.worlds.finite.world import FiniteWorld
from gridrl.worlds.world import World

Arrays = dict[str, NDArray[Any]]

_SETTINGS = (
    *rules.RULES,
    *explorers.EXPLORERS,
    RandomValues,
    schedules.Linear,
    schedules.Exponential,
    schedules.VisitCount,
)


def _without_code(base: Any) -> Callable[..., Any]:
    return lambda settings, **definition: custom.subclass(base, custom.Definition(**definition))(**settings)


_BUILDERS: dict[str, Callable[..., Any]] = {
    **{kind.__name__: kind for kind in (*_SETTINGS, Binning, Tiling, GivenPolicy, GivenValues)},
    **{kind.__name__: kind for kind in (spaces.Discrete, spaces.MultiDiscrete, spaces.MultiBinary, spaces.Tuple)},
    "Box": lambda low, high: spaces.Box(low, high, dtype=low.dtype),
    "Dict": lambda spaces: gymnasium.spaces.Dict(list(spaces.items())),
    "Layout": lambda saved: Layout.from_dict(saved),
    "Model": Model.from_arrays,
    **{kind: functools.partial(catalogue.restored, kind) for kind in (*catalogue.MODULES, "Simulator")},
    "Memory": lambda shape, dtype, per: Memory(*shape, dtype=dtype, per=per),
    "own rule": _without_code(custom.CustomAgent),
    "own explorer": _without_code(custom.CustomExplorer),
    "tuple": lambda items: tuple(items),
    "dict": lambda items: dict(items),
}


def encode(value: Any, arrays: Arrays) -> Any:
    """`value` in JSON's types. Arrays are added to `arrays`, and left as references to it."""
    if isinstance(value, np.generic):
        return value.item()
    if value is None or type(value) in (bool, int, float, str):
        return value
    if isinstance(value, np.ndarray):
        arrays[name := f"array{len(arrays)}"] = value
        return {"array": name}
    if isinstance(value, list | set | range):
        return [encode(item, arrays) for item in value]
    kind, arguments = _describe(value)
    return {"kind": kind, "arguments": {name: encode(each, arrays) for name, each in arguments.items()}}


def decode(saved: Any, arrays: Mapping[str, NDArray[Any]]) -> Any:
    if isinstance(saved, list):
        return [decode(item, arrays) for item in saved]
    if not isinstance(saved, dict):
        return saved
    if "array" in saved:
        return arrays[saved["array"]]
    return _BUILDERS[saved["kind"]](**{name: decode(each, arrays) for name, each in saved["arguments"].items()})


def _describe(value: Any) -> tuple[str, dict[str, Any]]:
    kind = type(value).__name__
    if isinstance(value, tuple):
        return "tuple", {"items": list(value)}
    if isinstance(value, Mapping) and not isinstance(value, spaces.Space):
        return "dict", {"items": [list(pair) for pair in value.items()]}
    if type(value) in (*_SETTINGS, Model, Memory):
        return kind, _fields_of(value)
    if isinstance(value, custom.CustomAgent | custom.CustomExplorer):
        kind, part = ("own rule", value.rule) if isinstance(value, custom.CustomAgent) else ("own explorer", value.part)
        declared = {name: getattr(value.definition, name) for name in ("name", "defaults", "memory", "policy")}
        return kind, declared | {"used": sorted(part.needs), "digest": part.digest, "settings": _fields_of(value)}
    if isinstance(value, Given):
        return kind, {"array": value.array}
    if isinstance(value, FiniteWorld) and (not value.saved_as or not _is_plain(value.labels)):
        # Its class or its states' names are the user's own code, so it is kept as its model.
        labels = value.labels and [each if _is_plain(each) else repr(each) for each in value.labels]
        return "FiniteWorld", FiniteWorld(
            value.model, gamma=value.gamma, max_episode_steps=value.max_episode_steps, labels=labels, name=value.name
        ).arguments
    if isinstance(value, World) and value.saved_as:
        return value.saved_as, value.saved()
    if isinstance(value, Layout):
        return "Layout", {"saved": value.to_dict()}
    if isinstance(value, Binning):
        return kind, value.arguments
    fields = _SPACE_FIELDS.get(kind) if isinstance(value, spaces.Space) else None
    if fields is None:
        raise GridrlError(f"a {kind} can't be saved without pickle: {value!r}")
    return kind, {field: getattr(value, field) for field in fields}


_SPACE_FIELDS = {
    "Discrete": ("n", "start"),
    "MultiDiscrete": ("nvec", "start"),
    "MultiBinary": ("n",),
    "Tuple": ("spaces",),
    "Dict": ("spaces",),
    "Box": ("low", "high"),
}


def _fields_of(value: Any) -> dict[str, Any]:
    return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}


def _is_plain(value: Any) -> bool:
    if isinstance(value, list | tuple):
        return all(map(_is_plain, value))
    return value is None or type(value) in (bool, int, float, str) or isinstance(value, np.generic)
