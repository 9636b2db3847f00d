"""A batch of environments on the CPU, with none of Gymnasium's conventions."""

import functools
import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from gymnasium import spaces
from numpy.typing import NDArray

from gridrl.checks import fits_in_memory
from gridrl.compile import jit, rng
from gridrl.compile.columns import fixed
from gridrl.compile.users import blaming
from gridrl.engine.cpu import step_kernels
from gridrl.engine.cpu.step_threads import Advance, Sharing
from gridrl.engine.stepping import NEXT_STEP, RESET, Episodes, Outputs, Restarted
from gridrl.errors import GridrlError
from gridrl.worlds.batches import Batch, Indices, Observers, Start
from gridrl.worlds.dynamics import Dynamics
from gridrl.worlds.finite.batch import FiniteBatch
from gridrl.worlds.world import World

_COMPILED = ("accepts", "_advance")
_FLAG = np.dtype(bool)
_USERS_NANOSECONDS = 50  # a generous guess at their step, so that threads get a trial
_PEAK_BYTES_PER_ENV = 128


class Device(ABC):
    """What the CPU's and the GPU's steppers share: the arrays that kernels write, and how users see them."""

    everyone: NDArray[np.bool_]  # a mask that is all true

    def __init__(self, batch: Batch) -> None:
        self.batch, self.num_envs = batch, batch.num_envs
        self.shapes = {name: (self.num_envs, *form.shape) for name, form in batch.formats.items()}
        self.observation_shape = self.shapes["observations"]
        self._rewards = (self.num_envs, *batch.agents) if batch.agents else self.num_envs
        flat = {name: (math.prod(self.shapes[name]), np.dtype(form.dtype)) for name, form in batch.formats.items()}
        self._flat = [flat.get(name, ()) for name in Observers._fields]

    @abstractmethod
    def empty(self, shape: Any, dtype: Any = ...) -> NDArray[Any]: ...

    @abstractmethod
    def zeros(self, size: int, dtype: Any) -> NDArray[Any]: ...

    @abstractmethod
    def copy(self, mask: NDArray[np.bool_]) -> NDArray[np.bool_]: ...

    @abstractmethod
    def final_observations(self, final: Restarted) -> NDArray[Any]: ...

    @abstractmethod
    def step(self, actions: NDArray[Any], out: Outputs, mode: int, restarted: Restarted | None) -> int:
        """How many environments restarted. Unchecked: the actions must be valid, and one for each environment."""

    def new_outputs(self) -> Outputs:
        count, empty, (observations, prob, action_mask, layout) = self.num_envs, self.empty, self._flat
        arrays = (
            empty(*observations),
            empty(self._rewards),
            empty(count, _FLAG),
            empty(count, _FLAG),
            prob and empty(*prob),
            action_mask and empty(*action_mask),
            layout and empty(*layout),
        )
        return tuple.__new__(Outputs, arrays)  # without the Python frame of a named tuple's own constructor

    def new_restarted(self) -> Restarted:
        """All but the observations are zeros where no kernel writes."""
        zeros, (observations, prob, action_mask, layout) = self.zeros, self._flat
        arrays = (
            zeros(self.num_envs, _FLAG),
            self.empty(*observations),
            prob and zeros(*prob),
            action_mask and zeros(*action_mask),
            layout and zeros(*layout),
        )
        return tuple.__new__(Restarted, arrays)

    def shaped(self, name: str, flat: NDArray[Any]) -> NDArray[Any]:
        shape = self.shapes[name]
        return flat if len(shape) == 1 else flat.reshape(shape)


class Stepper(Device):
    """Seed and restart every environment before the first step.

    Given a list of worlds in place of a batch, a finite world's observation is its state.
    """

    empty: Any = staticmethod(np.empty)
    zeros: Any = staticmethod(np.zeros)
    copy: Any = staticmethod(np.ndarray.copy)

    def __init__(
        self, worlds: Batch | Sequence[World], num_envs: int, time_limit: int | None, threads: int = 1
    ) -> None:
        super().__init__(worlds if isinstance(worlds, Batch) else batch_of(worlds, num_envs, observed=False))
        batch, self.tick, self.everyone = self.batch, 0, np.ones(num_envs, bool)
        self.users_code = hasattr(batch.dynamics, "users_code")
        self.episodes = Episodes(
            batch.states,
            streams=np.zeros(num_envs, np.uint64),
            deadlines=np.zeros(num_envs, np.uint32),
            ended=np.zeros(num_envs + -num_envs % step_kernels.GROUP, bool),
            time_limit=time_limit or 0,
            spares_ended=fixed(self.users_code),
            draws_once=fixed(batch.world.finite),
        )
        self.action_type, *self.action_range = _actions_in(batch.world.action_space)
        self.no_actions = np.zeros((0, *batch.agents), self.action_type)
        self.not_restarted = Restarted(np.zeros(0, bool), *(each and np.zeros(0, each[1]) for each in self._flat))
        self._sharing = Sharing(num_envs, batch.nanoseconds + _USERS_NANOSECONDS * self.users_code, threads)

    @property
    def ended(self) -> NDArray[np.bool_]:
        return self.episodes.ended[: self.num_envs]

    def seed(self, envs: Indices, keys: NDArray[np.uint64]) -> None:
        self.episodes.streams[envs] = rng.skip(keys, np.full(1, -self.tick))  # type: ignore[arg-type]

    def restart(self, envs: Indices, observations: NDArray[Any]) -> None:
        """Begin new episodes in `envs`, and write every environment's observation."""
        out = self.new_outputs()._replace(observations=observations)
        self.reset(envs, out, self.new_restarted(), Start(self.batch.dynamics))

    def reset(self, envs: Indices, out: Outputs, restarted: Restarted, start: Start) -> None:
        """Begin new episodes in `envs`, and show every environment."""
        others = self.ended.copy()
        others[envs] = self.ended[:] = False
        self.ended[envs] = True
        advance = self._bound(start.dynamics, RESET, self.no_actions, out, restarted)
        advance(0, self.num_envs)
        if start.states is not None:
            self.episodes.states[0][envs] = start.states
            advance(0, self.num_envs)  # none is left to restart
            for name in self.shapes:
                self.shaped(name, getattr(restarted, name))[envs] = self.shaped(name, getattr(out, name))[envs]
        self.ended[:] = others

    def shown(self) -> Outputs:
        """Every environment's observation and info, as it is now."""
        out = self.new_outputs()
        self.reset(np.zeros(0, np.int64), out, self.not_restarted, Start(self.batch.dynamics))
        return out

    def final_observations(self, final: Restarted) -> NDArray[np.object_]:
        """As Gymnasium has them: None for an environment that goes on."""
        objects, envs = np.empty(self.num_envs, object), final.mask.nonzero()[0]
        rows = self.shaped("observations", final.observations).take(envs, 0)
        objects[envs] = rows if rows.ndim == 1 else np.fromiter(rows, object, len(rows))
        return objects

    def step(
        self, actions: NDArray[Any], out: Outputs, mode: int = NEXT_STEP, restarted: Restarted | None = None
    ) -> int:
        self.tick += 1
        batch, restarted = self.batch, restarted or self.not_restarted
        if self._sharing.others:
            return self._sharing.step(self._bound(batch.dynamics, mode, actions, out, restarted))
        return self._advance(  # a step can be short enough for each call of Python's to show
            batch.dynamics, batch.observers, self.episodes, self.tick, mode, actions, out, restarted, 0, self.num_envs
        )

    def _bound(self, dynamics: Dynamics, *arguments: Any) -> Advance:
        return functools.partial(self._advance, dynamics, self.batch.observers, self.episodes, self.tick, *arguments)

    @functools.cached_property
    def accepts(self) -> Callable[[NDArray[Any]], bool]:
        """Says whether a contiguous array of `action_type` is within range."""
        within = jit.specialised(step_kernels.all_within, *self.action_range, self.no_actions)
        return functools.partial(within, *self.action_range)

    @functools.cached_property
    def _advance(self) -> Callable[..., int]:
        dynamics, observers = self.batch.dynamics, self.batch.observers
        arguments = self.episodes, 0, 0, self.no_actions, self.new_outputs(), self.not_restarted, 0, 0
        advance = jit.specialised(jit.kernel_for(step_kernels.advance, dynamics), dynamics, observers, *arguments)
        return blaming(dynamics)(advance) if self.users_code else advance

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name not in _COMPILED}


def batch_of(worlds: Sequence[Any], num_envs: int, *, resample: bool = False, observed: bool = True) -> Batch:
    """`worlds` are finite and of one size, or else there is just one."""
    first = worlds[0]
    observation = 4 * math.prod(first.observation_space.shape or ()) * observed
    fits_in_memory(f"{num_envs:,} environments", num_envs * (_PEAK_BYTES_PER_ENV + 3 * observation), "use fewer")
    if first.finite:
        return FiniteBatch(worlds, num_envs, resample, observed)
    if resample:
        raise GridrlError(f"resample=True draws from a pool of layouts or finite worlds, and {first.name} is neither")
    return getattr(first, "batch_class", Batch)(first, num_envs)


def _actions_in(space: spaces.Space[Any]) -> tuple[Any, Any, Any]:
    """The type that kernels take, and the lowest and highest. A world clips a real number itself."""
    if isinstance(space, spaces.Discrete):
        return np.int64, int(space.start), int(space.start + space.n) - 1
    if isinstance(space, spaces.MultiDiscrete):
        return np.int64, 0, int(space.nvec.min()) - 1
    largest = float(np.finfo(np.float64).max)
    return np.float64, -largest, largest
