"""The labelled agents that a sweep compares: each given agent under each combination of a grid's values."""

import itertools
import math
import numbers
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

from gridrl.agents.agent import Agent
from gridrl.agents.discretiser import Binning
from gridrl.errors import GridrlError
from gridrl.training.setup.setup import complete
from gridrl.worlds.world import World

Agents = Agent | Sequence[Agent] | Mapping[str, Agent] | None
Grid = Mapping[str, Iterable[Any]] | None

_MOST_SETTINGS = 10**6
_FEWEST_DIGITS, _ALL_DIGITS = 4, 17


@dataclass(frozen=True, eq=False)
class Setting:
    """`parameters` holds what the sweep varies, as numbers or text. Given several agents, "agent" is one."""

    parameters: dict[str, float | str]
    words: dict[str, str]  # each parameter's part of the label
    agent: Agent

    @property
    def label(self) -> str:
        return ", ".join(self.words.values())


def settings_for(
    world: World, agents: Agents, grid: Grid, device: str, binning: Binning | None, by_episode: bool
) -> list[Setting]:
    completed = partial(complete, world=world, device=device, binning=binning, by_episode=by_episode)
    bases, axes = _labelled(agents, completed), _axes({} if grid is None else grid)
    if (count := len(bases) * math.prod(map(len, axes.values()))) > _MOST_SETTINGS:
        raise GridrlError(f"the grid has {count:,} settings, which is over the limit of {_MOST_SETTINGS:,}")
    settings = []
    for (base_label, base), *texts in itertools.product(bases.items(), *axes.values()):
        chosen = dict(zip(axes, texts, strict=True))
        values = {name: axes[name][text] for name, text in chosen.items()}
        agent = base.with_rule(values["rule"]) if "rule" in values else base
        agent = agent.replace(**{name: value for name, value in values.items() if name != "rule"})
        words = {"agent": base_label} if len(bases) > 1 or not axes else {}
        parameters: dict[str, float | str] = dict(words)
        for name, text in chosen.items():
            parameters[name] = float(values[name]) if isinstance(values[name], numbers.Real) else text
            words[name] = text if name in ("rule", "explore") else f"{name}={text}"
        settings.append(Setting(parameters, words, completed(agent)))
    return settings


def _labelled(agents: Agents, completed: Callable[[Any], Agent]) -> dict[str, Agent]:
    if isinstance(agents, Mapping):
        labels, listed = [str(label) for label in agents], [completed(agent) for agent in agents.values()]
    else:
        several = isinstance(agents, Sequence) and not isinstance(agents, str)
        listed = [completed(agent) for agent in (agents if several else [agents])]  # type: ignore[union-attr]
        labels = [_what_sets_apart(agent, listed) for agent in listed]
    if not listed:
        raise GridrlError("there are no agents to sweep")
    if len(set(labels)) < len(labels):
        raise GridrlError(f"the agent {max(labels, key=labels.count)!r} is given twice")
    return dict(zip(labels, listed, strict=True))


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
    return value if isinstance(value, str) else value.__name__ if isinstance(value, type) else repr(value)
