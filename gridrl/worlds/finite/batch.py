"""Many environments of one finite world, or of a pool of them."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gridrl.checks import fits_in_memory
from gridrl.errors import GridrlError
from gridrl.worlds.batches import Batch, Format, Indices, Observers, Start, format_of
from gridrl.worlds.finite.lookups import OneWorld, ReportingWorld, table_of
from gridrl.worlds.finite.pool import PoolBuilder, Variations
from gridrl.worlds.finite.world import FiniteWorld
from gridrl.worlds.grid.stack import Stack
from gridrl.worlds.observers import LastChance, LocalViews, Observed, WorldNumber, coordinates_of, rows_from

_PEAK_BYTES_PER_STATE = 12  # of each world in a pool


class FiniteBatch(Batch):
    """Environment `i` is in `worlds[i % len(worlds)]`, or with `resample` in one drawn for each episode.

    Unless it is `observed`, it shows the states' numbers, whole, and no info.
    """

    world: FiniteWorld
    worlds: Sequence[FiniteWorld]
    dynamics: Any
    derived = ()

    def __init__(self, worlds: Sequence[FiniteWorld], num_envs: int, resample: bool, observed: bool) -> None:
        self.worlds, self.world, self.num_envs, self.resample = worlds, worlds[0], num_envs, resample
        self.observers, self.formats = Observers(Observed()), {"observations": Format((), np.int64)}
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
        views, masks = self._view_grid(first) if observed else None, {}
        parts: Any = self.worlds.stacked() if isinstance(self.worlds, Variations) else enumerate(self.worlds)
        for number, world in parts:
            if pool and isinstance(world, Stack):  # of grids like the first
                pool.add(number, world.model, None)
                if views:
                    for each, (layout, goals) in enumerate(world.floors, number):
                        views.add(each, layout.walls, goals)
                continue
            _check_alike(first, world, number)
            self.time_limits.add(world.max_episode_steps)
            chances = chances and world.reported_probability is not None
            if pool:
                pool.add(number, world.model, world.reported_probability)
            if views:
                views.add(number, world.layout.walls, world.goals)
            if observed and world.action_mask is not None:
                masks[number] = world.action_mask
        if pool:
            self.dynamics = pool.finished(self.resample)
        elif chances:
            self.dynamics = ReportingWorld(table_of(first.model), np.array(first.reported_probability).ravel())
        else:
            self.dynamics = OneWorld(table_of(first.model))

        if views:
            self._show("observations", views.finished(), format_of(first.observation_space))
        elif observed and first.visible_states < states:
            self._show("observations", rows_from(first.as_shown(np.arange(states), 0)), Format((), np.int64))
        if chances:
            self._show("prob", LastChance(), Format((), np.float64))
        if masks:
            every = [masks.get(number, np.ones((states, actions), np.int8)) for number in range(count)]
            self._show("action_mask", rows_from(np.concatenate(every), states), Format((actions,), np.int8))
        if self.resample:
            self._show("layout", WorldNumber(), Format((), np.int64))

    def _view_grid(self, grid: Any) -> LocalViews | None:
        """Show coordinates, or begin on local views, which need every world."""
        if grid.observation == "coordinates":
            table = coordinates_of(grid.layout.shape, grid.layer_features)
            self._show("observations", rows_from(table), format_of(grid.observation_space))
        if grid.observation == "local":
            return LocalViews(len(self.worlds), grid.layout.shape, grid.view_radius, grid.layer_features)
        return None

    def _show(self, name: str, observer: Any, form: Format) -> None:
        self.observers, self.formats[name] = self.observers._replace(**{name: observer}), form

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
