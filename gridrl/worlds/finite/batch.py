"""Many environments of one finite world, or of a pool of them."""

import dataclasses
from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gridrl.checks import fits_in_memory
from gridrl.errors import GridrlError
from gridrl.worlds.batches import Batch, Indices, Start
from gridrl.worlds.finite.lookups import OneWorld, ReportingWorld, table_of
from gridrl.worlds.finite.pool import PoolBuilder, Variations
from gridrl.worlds.finite.world import FiniteWorld
from gridrl.worlds.grid.observers import LocalViews
from gridrl.worlds.grid.stack import Stack
from gridrl.worlds.observers import LastProbability, Observed, Output, WorldNumber

_PEAK_BYTES_PER_STATE = 12  # of each world in a pool


class FiniteBatch(Batch):
    """Environment `i` is in `worlds[i % len(worlds)]`, or with `resample` in one drawn for each episode.

    Unless it is `observed`, it shows the states' numbers, whole, and no info.
    """

    world: FiniteWorld
    worlds: Sequence[FiniteWorld]
    dynamics: Any
    draws_once = True
    derived = ()

    def __init__(self, worlds: Sequence[FiniteWorld], num_envs: int, resample: bool, observed: bool) -> None:
        self.worlds, self.world, self.num_envs, self.resample = worlds, worlds[0], num_envs, resample
        self.time_limits = set()
        self._gather(observed)
        self.states = self._new_states()
        self.world_numbers()[:] = np.arange(num_envs) % len(worlds)

    def world_numbers(self) -> NDArray[np.int32]:
        return self.states[2][: self.num_envs] if len(self.states) > 2 else super().world_numbers()

    def read(self) -> NDArray[np.int64]:
        return self.states[0][: self.num_envs].astype(np.int64)

    def write(self, given: NDArray[Any]) -> None:
        self._check(given.dtype.kind in "iu" and 0 <= given.min() <= given.max() < self.world.model.states)
        self.states[0][: self.num_envs] = given

    def _gather(self, observed: bool) -> None:
        """Make the dynamics and the observers in one pass, since a pool builds each world only when asked."""
        first, count = self.world, len(self.worlds)
        states, actions = first.model.legal.shape
        fits_in_memory(f"{count:,} worlds", count * states * _PEAK_BYTES_PER_STATE, "use fewer, or smaller ones")
        chances = observed and first.reported_probability is not None
        pool = PoolBuilder(count, states, actions) if count > 1 or self.resample else None
        views, infos = _local_views(first, count) if observed else None, defaultdict[str, dict[int, Output]](dict)
        parts: Any = enumerate(self.worlds)
        if pool and isinstance(self.worlds, Variations):
            parts = self.worlds.stacked(pool.kinds_of)
        for number, world in parts:
            if pool and isinstance(world, Stack):  # of grids like the first
                pool.add_kinds(number, world.kinds, world.starts)
                if views:
                    views.add(number, world.walls, world.is_goal)
                continue
            _check_alike(first, world, number)
            self.time_limits.add(world.max_episode_steps)
            chances = chances and world.reported_probability is not None
            if pool:
                pool.add(number, world.model, world.reported_probability)
            if views:
                views.add(number, world.layout.walls[None], world.is_goal[None])
            for key, output in world.info().items() if observed else ():
                infos[key][number] = output
        if pool:
            self.dynamics = pool.finished(self.resample)
        elif chances:
            self.dynamics = ReportingWorld(table_of(first.model), np.array(first.reported_probability).ravel())
        else:
            self.dynamics = OneWorld(table_of(first.model))

        self.observations, self.info = Output(Observed()), {}
        if observed:
            space = first.observation_space
            self.observations = Output.in_space(space, views.finished()) if views else first.observations()
            self.info |= {"prob": Output(LastProbability(), dtype=np.float64)} if chances else {}
            self.info |= {key: self._of_every_world(key, by_number) for key, by_number in infos.items()}
            self.info |= {"layout": Output(WorldNumber())} if self.resample else {}

    def _of_every_world(self, key: str, outputs: dict[int, Output]) -> Output:
        """One entry of `info`, from the tables of the worlds that have it."""
        some: Any = next(iter(outputs.values()))
        if len(self.worlds) == 1:
            return some
        if len(outputs) < len(self.worlds) and key != "action_mask":
            raise GridrlError(f"the worlds in one batch must have the same info, and only some have {key!r}")
        tables = [np.ones_like(some.observer.table)] * len(self.worlds)  # with no mask, every action is legal
        for number, output in outputs.items():
            tables[number] = output.observer.table  # type: ignore[attr-defined]
        rows = some.observer._replace(table=np.concatenate(tables), rows_per_world=self.world.model.states)
        return dataclasses.replace(some, observer=rows)

    def _starting(self, envs: Indices, options: Mapping[str, Any]) -> Start:
        start, layout = options.get("start"), options.get("layout")
        if self.resample and layout is None and start is not None:
            raise GridrlError(
                'a start belongs to a layout, so with resample=True give both: {"layout": 0, "start": ...}'
            )
        numbers = self.world_numbers()[envs] if layout is None else self._chosen_layouts(layout)[envs]
        starts = None if start is None else self._chosen_starts(envs, numbers, start)
        if layout is None:
            return Start(self.dynamics, starts)
        self.world_numbers()[envs] = numbers
        return Start(self.dynamics._replace(drawn_from=0), starts)

    def _chosen_layouts(self, layout: Any) -> NDArray[Any]:
        numbers, count = np.asarray(layout), len(self.worlds)
        whole = numbers.shape in [(), (self.num_envs,)] and numbers.dtype.kind in "iu"
        if not whole or not 0 <= numbers.min() <= numbers.max() < count:
            raise GridrlError(
                f"the reset option layout must be a number from 0 to {count - 1:,}, "
                f"or one for each of the {self.num_envs:,} environments, not {layout!r:.80}"
            )
        return np.broadcast_to(numbers, self.num_envs)

    def _chosen_starts(self, envs: Indices, numbers: NDArray[Any], start: Any) -> NDArray[np.int32]:
        """`start` is one place for all, or a list or array with one for each environment."""
        if not self.world.lists_places(start):
            used, which = np.unique(numbers, return_inverse=True)
            return np.array([self.worlds[number].start_state(start) for number in used], np.int32)[which]
        if len(start) != self.num_envs:
            raise GridrlError(
                f"expected one start, or one for each of the {self.num_envs} environments, not {len(start)}"
            )
        states = np.empty(len(envs), np.int32)
        for position in np.argsort(numbers):  # so that a pool builds each world once
            states[position] = self.worlds[numbers[position]].start_state(start[envs[position]])
        return states


def _local_views(grid: Any, count: int) -> LocalViews | None:
    if grid.observation != "local":
        return None
    return LocalViews(count, grid.layout.shape, grid.view_radius, grid.layer_features)


def _check_alike(first: FiniteWorld, world: FiniteWorld, number: int) -> None:
    if first.view != world.view:
        raise GridrlError(
            "the layouts in one batch must have the same shape, and the same kind of observation; "
            f"entry {number} differs from the first"
        )
    if world.model.legal.shape != first.model.legal.shape:
        raise GridrlError(
            f"worlds in one batch must be the same size: world 0 has {first.model.states} states and "
            f"{first.model.actions} actions, and world {number} has {world.model.states} and {world.model.actions}"
        )
