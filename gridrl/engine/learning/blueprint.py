"""A batch as its program sees it: a blueprint, from which the program is made once, and the data that it is run on."""

import dataclasses
from typing import Any, NamedTuple, Self

import numpy as np

from gridrl.agents.parts import Part
from gridrl.engine.learners import Learners
from gridrl.engine.task import Source

MOST_UNROLLED = 8  # actions, or items of an array


class _Mapping(dict[Any, Any]):
    def __hash__(self) -> int:  # type: ignore[override]
        return hash(tuple(self.items()))


class Kept(NamedTuple):
    """One array of the memory."""

    per: str
    dtype: np.dtype[Any]
    size: int  # for one run or environment, or 0 if that is too many to unroll


class Blueprint(NamedTuple):
    """All that the program depends on, and no arrays. See `Agents` and `Learners` for what is not explained here."""

    width: int  # of a block
    shared: bool  # whether its lanes are one run's environments, and not runs of their own
    source: Source
    rule: Part
    explorer: Part
    needs: frozenset[str]
    settings: _Mapping
    constants: _Mapping  # the values of the settings that are compiled in
    scheduled: _Mapping
    memory_keys: _Mapping
    memory: _Mapping
    columns: _Mapping  # by a name such as "runs.steps", the array that it is a row of, that row, and its type
    flat: tuple[str, ...]
    actions: int  # or 0 if they are too many to unroll
    estimates: int
    tilings: int  # or 0 with no tiles
    alpha_by_visits: bool
    has_traps: bool
    has_users_code: bool

    @classmethod
    def of(cls, learners: Learners, width: int, shared: bool) -> Self:
        agents, task, memory = learners.agents, learners.task, learners.memory
        kept = {
            key: Kept(memory.declared[key].per, array.dtype, _if_few(array[0].size))
            for key, array in memory.arrays.items()
        }
        return cls(
            width,
            shared,
            dataclasses.replace(task.source, data={}),  # type: ignore[type-var]
            agents.rule,
            agents.explorer,
            frozenset(agents.needs),
            _Mapping({role: _Mapping(keys) for role, keys in agents.settings.items()}),
            _Mapping({name: learners.constants[f"rule.{name}"][0].item() for name in agents.rule.constants}),
            _Mapping({unit: tuple(names) for unit, names in agents.scheduled.items()}),
            _Mapping({role: _Mapping(keys) for role, keys in agents.memory_keys.items()}),
            _Mapping(kept),
            _Mapping(learners.runs.places | learners.constants.places | learners.envs.places),
            tuple(learners.flat),
            _if_few(task.sizes.actions),
            agents.estimates,
            0 if task.tiles is None else task.tilings,
            agents.alpha_by_visits,
            len(learners.traps) > 0,
            bool(learners.users_code),
        )


def data_of(learners: Learners, **more: Any) -> dict[str, Any]:
    """By the names that programs use. `more` has the runs' `numbers`, and a `halt` flag in an array of one."""
    task, memory = learners.task, learners.memory.arrays
    return {
        **learners.runs.arrays,
        **learners.constants.arrays,
        **learners.envs.arrays,
        **learners.flat,
        **memory,
        **{f"size of {key}": array[0].size for key, array in memory.items()},
        **task.source.data,
        **task.sizes._asdict(),
        "stride": task.sizes.actions * learners.agents.estimates,
        "num_envs": learners.num_envs,
        "tiles": task.tiles,
        "traps": learners.traps,
        "curves": learners.curves.points,
        "curve_shift": learners.curve_shift,
        "by_episode": learners.curves.by_episode,
        "failure": learners.failure,
        **more,
    }


def _if_few(count: int) -> int:
    return count if count <= MOST_UNROLLED else 0
