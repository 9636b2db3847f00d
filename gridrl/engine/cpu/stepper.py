"""A batch of environments on the CPU, with none of Gymnasium's conventions."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np
from gymnasium import spaces
from numpy.typing import NDArray

from gridrl.checks import fits_in_memory
from gridrl.compile import jit, rng
from gridrl.compile.columns import fixed
from gridrl.compile.stages.linker import with_users_code
from gridrl.engine.cpu import step_kernels
from gridrl.engine.cpu.step_threads import Advance, Sharing
from gridrl.engine.cpu.users_steps import watched
from gridrl.engine.device import Device
from gridrl.engine.stepping import NEXT_STEP, RESET, Episodes, Outputs, Resets, Shown
from gridrl.worlds.batches import Batch, Indices, Start
from gridrl.worlds.dynamics import Dynamics

_COMPILED = ("accepts", "_advance")
_USERS_NANOSECONDS = 50  # a generous guess at their step, so that threads get a trial
_OUTPUTS_ALIVE = 3  # the last step's, this one's, and its final observations


class Stepper(Device):
    """Seed and reset every environment before the first step."""

    empty: Any = staticmethod(np.empty)
    zeros: Any = staticmethod(np.zeros)
    copy: Any = staticmethod(np.ndarray.copy)

    def __init__(self, batch: Batch, time_limit: int | None, threads: int = 1) -> None:
        super().__init__(batch)
        num_envs, shown_bytes = batch.num_envs, sum(size * dtype.itemsize for size, dtype in self._flat)
        fits_in_memory(f"{num_envs:,} environments", _OUTPUTS_ALIVE * shown_bytes, "use fewer")
        self.observers = tuple(output.observer for output in self.outputs)
        self.tick, self.everyone = 0, np.ones(num_envs, bool)
        self.users_code = hasattr(batch.dynamics, "users_code")
        self.episodes = Episodes(
            batch.states,
            streams=np.zeros(num_envs, np.uint64),
            deadlines=np.zeros(num_envs, np.uint32),
            ended=np.zeros(num_envs + -num_envs % step_kernels.GROUP, bool),
            time_limit=time_limit or 0,
            skips_ended=fixed(batch.skips_ended or self.users_code),
            draws_once=fixed(batch.draws_once),
            truncates=fixed(batch.truncates),
        )
        self.action_type, *self.action_range = _actions_in(batch.world.action_space)
        self.no_actions = np.zeros((0, *batch.agents), self.action_type)
        self.no_resets = Resets(np.zeros(0, bool), tuple(np.zeros(0, dtype) for _, dtype in self._flat))
        self._sharing = Sharing(num_envs, batch.nanoseconds + _USERS_NANOSECONDS * self.users_code, threads)

    @property
    def ended(self) -> NDArray[np.bool_]:
        return self.episodes.ended[: self.num_envs]

    def seed(self, envs: Indices, keys: NDArray[np.uint64]) -> None:
        self.episodes.streams[envs] = rng.skip(keys, np.full(1, -self.tick))  # type: ignore[arg-type]

    def reset(self, envs: Indices, start: Start | None = None) -> Outputs:
        """Begin new episodes in `envs`, and show every environment."""
        start, others, out = start or Start(self.batch.dynamics), self.ended.copy(), self.new_outputs()
        others[envs] = self.ended[:] = False
        self.ended[envs] = True
        advance = self._bound(start.dynamics, RESET, self.no_actions, out, self.no_resets)
        advance(0, self.num_envs)
        if start.states is not None:
            self.episodes.states[0][envs] = start.states
            advance(0, self.num_envs)  # none is left to reset
        self.ended[:] = others
        return out

    def reset_info(self, shown: Shown, mask: NDArray[np.bool_]) -> dict[str, Any]:
        """As in Gymnasium, it has zeros for the environments that were not reset."""
        for number in self.info_entries:
            shown[number].reshape(self.num_envs, -1)[~mask] = 0
        return self.info(shown, mask)

    def final_observations(self, resets: Resets) -> NDArray[np.object_]:
        """As Gymnasium has them: None for an environment that goes on."""
        objects, envs, parts = np.empty(self.num_envs, object), resets.mask.nonzero()[0], []
        for number in self.observation_parts:
            rows, decode = resets.shown[number].reshape(self._shapes[number]).take(envs, 0), self.outputs[number].decode
            parts.append(decode(rows) if decode else rows)
        if self.is_one_array:
            objects[envs] = rows if rows.ndim == 1 else np.fromiter(rows, object, len(envs))
        else:
            objects[envs] = np.fromiter(map(self.batch.observation_from, zip(*parts, strict=True)), object, len(envs))
        return objects

    def step(self, actions: NDArray[Any], out: Outputs, mode: int = NEXT_STEP, resets: Resets | None = None) -> int:
        self.tick += 1
        batch, resets = self.batch, resets or self.no_resets
        if self._sharing.others:
            return self._sharing.step(self._bound(batch.dynamics, mode, actions, out, resets))
        return self._advance(  # a step can be short enough for each call of Python's to show
            batch.dynamics, self.observers, self.episodes, self.tick, mode, actions, out, resets, 0, self.num_envs
        )

    def _bound(self, dynamics: Dynamics, *arguments: Any) -> Advance:
        return functools.partial(self._advance, dynamics, self.observers, self.episodes, self.tick, *arguments)

    @functools.cached_property
    def accepts(self) -> Callable[[NDArray[Any]], bool]:
        """Says whether a contiguous array of `action_type` is within range."""
        within = jit.specialised(step_kernels.all_within, *self.action_range, self.no_actions)
        return functools.partial(within, *self.action_range)

    @functools.cached_property
    def _advance(self) -> Callable[..., int]:
        dynamics, observers = self.batch.dynamics, self.observers
        arguments = self.episodes, 0, 0, self.no_actions, self.new_outputs(), self.no_resets, 0, 0
        if self.users_code:
            return watched(with_users_code(step_kernels.advance, dynamics, observers, *arguments))
        return jit.specialised(step_kernels.advance, dynamics, observers, *arguments)

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name not in _COMPILED}


def _actions_in(space: spaces.Space[Any]) -> tuple[Any, Any, Any]:
    """The type that kernels take, and the lowest and highest. A world clips a real number itself."""
    if isinstance(space, spaces.Discrete):
        return np.int64, int(space.start), int(space.start + space.n) - 1
    if isinstance(space, spaces.MultiDiscrete):
        return np.int64, 0, int(space.nvec.min()) - 1
    largest = float(np.finfo(np.float64).max)
    return np.float64, -largest, largest
