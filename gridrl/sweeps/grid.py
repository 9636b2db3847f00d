"""The labelled settings that a sweep compares: each given agent under each combination of a grid's values."""

import dataclasses
import inspect
import itertools
import math
import numbers
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from gridrl.agents.agent import Agent
from gridrl.agents.explorers.explorer import Explorer
from gridrl.agents.given import Given
from gridrl.errors import GridrlError
from gridrl.training.setup.setup import Setup, complete
from gridrl.worlds.world import World, as_batch

Worlds = World | Sequence[World]
Agents = Agent | Sequence[Agent] | Mapping[str, Agent] | Callable[[World], Agent] | None
Grid = Mapping[str, Iterable[Any]] | None
Prepare = Callable[[list[World], Any], Setup]  # `train`'s, for some worlds and an agent

_MOST_SETTINGS = 10**6
_FEWEST_DIGITS, _ALL_DIGITS = 4, 17


@dataclass(frozen=True, eq=False)
class Setting:
    """`parameters` holds what the sweep varies, as numbers or text. Given several agents, "agent" is one."""

    parameters: dict[str, float | str]
    words: dict[str, str]  # each parameter's part of the label
    setup: Setup  # with one run for each of its worlds

    @property
    def label(self) -> str:
        return ", ".join(self.words.values())


def settings_for(world: Any, agents: Agents, grid: Grid, prepare: Prepare) -> list[Setting]:
    axes = _axes({} if grid is None else grid)
    given = _worlds_by_label(world, (grid or {}).get("world"), axes)
    first = next(iter(given.values()))
    bases = _labelled(agents, first, prepare)
    if (count := len(bases) * math.prod(map(len, axes.values()))) > _MOST_SETTINGS:
        raise GridrlError(f"the grid has {count:,} settings, which is over the limit of {_MOST_SETTINGS:,}")
    of_world = _worlds_names(axes, first[0], [setup.agents[0] for _, setup in bases.values()])
    # Each world is built once, and has its own default agent and discount, as it would in `train`.
    prepared = {}
    for picked in itertools.product(*(axes[name] for name in of_world)):
        chosen = dict(zip(of_world, picked, strict=True))
        worlds = given[chosen.pop("world", "")]
        if chosen:
            worlds = [each.replace(**{name: axes[name][text] for name, text in chosen.items()}) for each in worlds]
        for label, (agent, setup) in bases.items():
            prepared[label, *picked] = setup if worlds is first else _prepared(worlds, agent, prepare)

    settings = []
    for base_label, *texts in itertools.product(bases, *axes.values()):
        chosen = dict(zip(axes, texts, strict=True))
        values = {name: axes[name][text] for name, text in chosen.items()}
        words = {"agent": base_label} if len(bases) > 1 or not axes else {}
        parameters: dict[str, float | str] = dict(words)
        for name, text in chosen.items():
            is_number = isinstance(values[name], numbers.Real)
            parameters[name] = float(values[name]) if is_number else text
            words[name] = text if name in ("rule", "explore", "world") and not is_number else f"{name}={text}"
        base = prepared[base_label, *(chosen[name] for name in of_world)]
        changes = {name: value for name, value in values.items() if name not in of_world}
        settings.append(Setting(parameters, words, _changed(base, **changes)))
    return settings


def _changed(setup: Setup, rule: type[Agent] | None = None, **changes: Any) -> Setup:
    agents = [(agent if rule is None else agent.with_rule(rule)).replace(**changes) for agent in setup.agents]
    world_for = dict(zip(setup.agent_of.tolist(), setup.worlds, strict=True))
    agents = [complete(agent, world_for[number], binning=setup.binning) for number, agent in enumerate(agents)]
    return dataclasses.replace(setup, agents=agents)


def _worlds_by_label(world: Any, labelled: Any, axes: dict[str, dict[str, Any]]) -> dict[str, list[World]]:
    """The grid's worlds by the texts of their labels, or else the one that was given, under ""."""
    if world is None and labelled is None:
        raise GridrlError("a sweep needs a world, or grid={'world': {label: world}}")
    given = {"": world} if labelled is None else {text: labelled[label] for text, label in axes["world"].items()}
    batches = {text: as_batch(each) for text, each in given.items()}
    if outside := [worlds[0].name for worlds in batches.values() if worlds[0].is_external]:
        raise GridrlError(f"a sweep takes gridrl worlds, such as gridrl.CliffWalking(), not {outside[0]}")
    return batches


def _worlds_names(axes: dict[str, dict[str, Any]], world: World, agents: list[Agent]) -> list[str]:
    """Those in the grid that vary the world. A name that an agent has too, such as gamma, is the agent's."""
    explorers = [*(agent.explore for agent in agents), *axes.get("explore", {}).values()]
    rules = [rule for rule in axes.get("rule", {}).values() if dataclasses.is_dataclass(rule)]
    taken = {field.name for each in (*agents, *rules) for field in dataclasses.fields(each)}
    taken.update(*(explore.settings() for explore in explorers if isinstance(explore, Explorer)))
    known = {"world", *inspect.signature(type(world)).parameters} - taken
    return [name for name in axes if name in known]


def _prepared(worlds: list[World], agent: Any, prepare: Prepare) -> Setup:
    return prepare(worlds, agent(worlds[0]) if callable(agent) and not isinstance(agent, type) else agent)


def _labelled(agents: Agents, worlds: list[World], prepare: Prepare) -> dict[str, tuple[Any, Setup]]:
    """Each agent as it was given, and as it is prepared for `worlds`."""
    several = isinstance(agents, Sequence) and not isinstance(agents, str)
    listed: Any = agents.values() if isinstance(agents, Mapping) else agents if several else [agents]
    setups = [_prepared(worlds, agent, prepare) for agent in listed]
    whole = [setup.agents[0] for setup in setups]
    labels = [*map(str, agents)] if isinstance(agents, Mapping) else [_what_sets_apart(each, whole) for each in whole]
    if not labels:
        raise GridrlError("there are no agents to sweep")
    if len(set(labels)) < len(labels):
        raise GridrlError(f"the agent {max(labels, key=labels.count)!r} is given twice")
    return dict(zip(labels, zip(listed, setups, strict=True), strict=True))


def _what_sets_apart(agent: Agent, others: list[Agent]) -> str:
    differing = [
        repr(value) if name == "explore" else f"{name}={value!r}"
        for name, value in agent.all_settings().items()
        if any(getattr(other, name, value) != value for other in others)
    ]
    return ", ".join([type(agent).__name__, *differing])


def _axes(grid: Any) -> dict[str, dict[str, Any]]:
    """For each name, its values by their texts."""
    if not isinstance(grid, Mapping) or not all(isinstance(name, str) for name in grid):
        raise GridrlError(f"grid must map names to lists, such as {{'alpha': [0.1, 0.5]}}, not {grid!r}")
    axes = {}
    for name, given in grid.items():
        values = list(given) if isinstance(given, Iterable) and not isinstance(given, str) else []
        if name == "world" and not isinstance(given, Mapping):
            raise GridrlError(
                "grid['world'] must map labels to worlds, such as {n: gridrl.DeepSea(n) for n in (5, 10)}"
            )
        if not values:
            raise GridrlError(f"grid[{name!r}] must be a list of one or more values, not {given!r}")
        for digits in range(_FEWEST_DIGITS, _ALL_DIGITS + 1):
            axes[name] = {_text(value, digits): value for value in values}
            if len(axes[name]) == len(values):
                break
        else:
            raise GridrlError(f"grid[{name!r}] lists a value twice: {values!r}")
    return axes


def _text(value: Any, digits: int) -> str:
    if isinstance(value, numbers.Real) and not isinstance(value, bool):
        return f"{float(value):.{digits}g}"
    if isinstance(value, np.ndarray):  # such as a target policy, whose own text would fill the screen
        return repr(Given(value))
    return value if isinstance(value, str) else value.__name__ if isinstance(value, type) else repr(value)
