"""Bringing the contents of older files up to the present format."""

import dataclasses
from typing import Any

import numpy as np

from gridrl.agents.custom import CustomAgent, CustomExplorer, subclass
from gridrl.agents.rules import counting, n_step

FORMAT = 4


def migrated(kind: str, contents: dict[str, Any], saved_format: int) -> dict[str, Any]:
    steps = _result_from_format_1, _result_from_format_2, _result_from_format_3
    for step in steps[saved_format - 1 :] if kind == "result" else ():
        contents = step(contents)
    return contents


def _result_from_format_1(old: dict[str, Any]) -> dict[str, Any]:
    """A run that stopped in mid-round kept that round's other updates waiting. Never made, they are dropped."""
    world, runs, stream = old["worlds"][0], len(old["run_ids"]), old["walkers.stream"]
    levels = old["ramps.level"] if len(old["ramps.level"]) else np.zeros((runs, 2))  # a constant's is set on loading
    # An environment that Python stepped may have been left in no state.
    states = old["walkers.state"] * (not world.is_external)
    fields = [states] if world.finite or world.is_external else old["walkers.body"].T
    visits = np.minimum(old["visits"], 2**31 - 1)
    return old | {
        "earlier": [],
        "count_visits": False,
        "alpha": levels[:, 0],
        "exploration": levels[:, 1],
        "visits": visits,
        "runs.cut_episodes": np.zeros(runs, np.int64),
        "marks.total_return": old["marks.earned"],
        "envs.stream.0": (stream & 0xFFFFFFFF).astype(np.uint32),
        "envs.stream.1": (stream >> 32).astype(np.uint32),
        **{f"envs.world.{number}": field for number, field in enumerate(fields)},
        "envs.state": states,
        "envs.action": old["walkers.action"],
        "envs.elapsed": old["walkers.elapsed"],
        "envs.episode_return": old["walkers.earned"],
    }


def _result_from_format_2(old: dict[str, Any]) -> dict[str, Any]:
    """Its curves had only finished episodes, so the reward at a point is known only where no other was under way."""
    runs, actions = np.arange(len(old["run_ids"])), old["envs.action"]
    totals = {name: old[f"marks.{name}"][runs, old["runs.last_mark"]] for name in ("length", "total_return")}
    between_episodes = old["by_episode"] and old["num_envs"] == 1
    new = {
        **{f"runs.{name}": total for name, total in totals.items()},
        "runs.reward": totals["total_return"] + old["envs.episode_return"].reshape(len(runs), -1).sum(axis=1),
        **{f"runs.{name}": old[name] for name in ("alpha", "exploration")},
        **{f"curves.{name}": old[f"marks.{name}"] for name in ("episodes", "length", "total_return")},
        "curves.steps": old["marks.length"],
        "curves.reward": old["marks.total_return"] * (1 if between_episodes else np.nan),
        "envs.action": np.maximum(actions, 0),
        "envs.undecided": actions < 0,
        "envs.ended": np.zeros(len(actions), bool),
        "envs.probability": np.ones(len(actions), np.float32),
        "count_visits": bool(old["count_visits"] or len(old["visits"])),
        "rule.first_visits": old.get("rule.pending"),
        "envs.world.turn": old.get("envs.world.2"),
    }
    if "rule.window" in old and not isinstance(old["agents"][0], CustomAgent):  # every n had a ring
        window, back = old["rule.window"], np.arange(old["agents"][0].n)
        if len(back) <= n_step.MOST_SHIFTED:
            window = np.take_along_axis(window, (old["envs.elapsed"][:, None] - 1 - back) % window.shape[1], axis=1)
        new |= {f"rule.{name}s": window[name] for name in ("state", "action", "reward")}
    new = old | new | _with_one_memory(old)
    return new | {"earlier": [(*stage, new["agents"], new["agent_of"]) for stage in old["earlier"]]}


def _with_one_memory(old: dict[str, Any]) -> dict[str, Any]:
    """A user's rule and explorer had separate arrays. Where both used a name, the explorer's gains a prefix."""
    agent = old["agents"][0]
    rules = agent.definition.memory if isinstance(agent, CustomAgent) else {}
    new = {f"memory.{name}": old[f"rule.{name}"] for name in rules}
    if not isinstance(agent.explore, CustomExplorer):
        return new
    definition = agent.explore.definition
    names = {name: f"explorer_{name}" if name in rules else name for name in definition.memory}
    memory = {names[name]: array for name, array in definition.memory.items()}
    renamed = subclass(CustomExplorer, dataclasses.replace(definition, memory=memory))
    agents = [dataclasses.replace(each, explore=renamed(**each.explore.settings())) for each in old["agents"]]
    return new | {f"memory.{names[name]}": old[f"explorer.{name}"] for name in names} | {"agents": agents}


def _result_from_format_3(old: dict[str, Any]) -> dict[str, Any]:
    """A counted entry had a whole `value`, where it now has what that adds to the table's. Its links still serve."""
    saved = old.get("rule.entries")
    if saved is None or isinstance(old["agents"][0], CustomAgent):  # format 2 kept a user's arrays under "rule." too
        return old
    entries, tried = np.zeros(saved.shape, counting.ENTRY), saved["tries"] > 0
    for name in ("total_reward", "tries", "first_from"):
        entries[name] = saved[name]
    tried &= np.isfinite(saved["value"])
    entries["extra"][tried] = saved["value"][tried] - old["values"].reshape(saved.shape)[tried]
    return old | {"rule.entries": entries}
