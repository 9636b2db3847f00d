"""gridrl's Gymnasium vector environment. Autoreset and info are written here, for the CPU and the GPU alike."""

import dataclasses
import math
from collections.abc import Sequence
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium import spaces
from gymnasium.envs.registration import EnvSpec
from gymnasium.vector import AutoresetMode
from gymnasium.vector.utils import batch_space
from numpy.typing import NDArray

from gridrl.checks import one_of, whole_number
from gridrl.compile.rng import resolve_seed
from gridrl.compile.threads import thread_count
from gridrl.engine import stepping
from gridrl.engine.device import Device
from gridrl.engine.stepping import SAME_STEP
from gridrl.envs.core import Core
from gridrl.envs.seeds import Seeding, own_seeds, shared_seed
from gridrl.errors import GridrlError
from gridrl.worlds.batches import Indices
from gridrl.worlds.world import World

Array = NDArray[Any]
Info = dict[str, Any]

_FEWEST_BOUNDS_TO_SHARE = 2**16
_MODES = {
    AutoresetMode.NEXT_STEP: stepping.NEXT_STEP,
    AutoresetMode.SAME_STEP: stepping.SAME_STEP,
    AutoresetMode.DISABLED: stepping.NO_AUTORESET,
}


class VectorEnv(gym.vector.VectorEnv[Any, Any, Array]):
    """Many environments stepped by one compiled loop.

    Args:
        world: a world, or a list of finite worlds of one size, which environments take in turn.
        num_envs: how many environments.
        resample: whether each episode draws its world from the list instead. `info["layout"]` says which.
        max_episode_steps: by default the world's; -1 for no limit.
        autoreset_mode: a `gymnasium.vector.AutoresetMode`, or its value.
        render_mode: "rgb_array", "ansi" or "human", where the world has it.
        copy: false reuses the returned arrays, which the next step then overwrites.
        threads: the most to use; by default one for each core. Light steps use one.

    Examples:
        >>> envs = gridrl.VectorEnv(gridrl.Warehouse(start=(5, 0)), num_envs=3)
        >>> envs.reset(seed=0)[0].tolist()
        [55, 55, 55]
        >>> states, rewards, terminated, truncated, info = envs.step([1, 0, 3])
        >>> states.tolist(), rewards.tolist()
        ([56, 55, 55], [-1.0, -100.0, -1.0])
    """

    _spec: EnvSpec | None = None

    def __init__(
        self,
        world: World | Sequence[World],
        num_envs: int = 1,
        *,
        resample: bool = False,
        max_episode_steps: int | None = None,
        autoreset_mode: AutoresetMode | str = AutoresetMode.NEXT_STEP,
        render_mode: str | None = None,
        copy: bool = True,
        threads: int | None = None,
    ) -> None:
        self.num_envs = whole_number("num_envs", num_envs, 1, 2**31 - 1)
        self.autoreset_mode = _checked_mode(autoreset_mode)
        self._core = core = Core(world, self.num_envs, max_episode_steps, render_mode, resample, thread_count(threads))
        self.world, self.worlds, self.max_episode_steps = core.batch.world, core.batch.worlds, core.time_limit
        self._mode, self._copy, self.render_mode = _MODES[self.autoreset_mode], copy, render_mode
        self._use(core.stepper)
        self.metadata = core.metadata | {"autoreset_mode": self.autoreset_mode}
        self.single_observation_space, self.single_action_space = self.world.observation_space, self.world.action_space
        self.observation_space = _batched(self.single_observation_space, self.num_envs)
        self.action_space = _batched(self.single_action_space, self.num_envs)

    @property
    def spec(self) -> EnvSpec | None:
        """The registration, with the time limit that these environments have."""
        return self._spec

    @spec.setter
    def spec(self, spec: EnvSpec | None) -> None:
        self._spec = spec and dataclasses.replace(spec, max_episode_steps=self.max_episode_steps)

    @property
    def state(self) -> Array:
        """A copy of the environments' states, one a row. Assign to it to put them in others."""
        return self._core.state

    @state.setter
    def state(self, state: Any) -> None:
        self._core.state = state

    def reset(
        self, *, seed: int | Sequence[int | None] | None = None, options: Info | None = None
    ) -> tuple[Array, Info]:
        """Options: `reset_mask`; `start` for finite worlds; `layout` with `resample`; a port's own."""
        options = dict(options or {})
        mask = self._checked_mask(options.pop("reset_mask", None))
        envs, stepper = np.flatnonzero(mask), self._core.stepper
        seedings, seed = self._seedings(seed, envs)
        out = self._core.reset(envs, options, seedings)
        if seed is not None:
            super().reset(seed=seed)
        if self.render_mode == "human":
            self.render()
        return stepper.observations(out.shown), stepper.reset_info(out.shown, mask)

    def step(self, actions: Any) -> tuple[Array, Array, Array, Array, Info]:
        core = self._core
        actions, stepper = core.checked_actions(actions), core.stepper
        if self._mode == stepping.NO_AUTORESET and stepper.ended.any():
            raise has_ended(int(stepper.ended.argmax()))
        if self.render_mode is None and not core.users_code:
            return self._step(actions)
        restarting = stepper.ended.copy()
        with core.running_users_code():
            results = self._step(actions)
        if core.last_actions is not None:
            core.last_actions[:] = actions
            core.last_actions[results[2] | results[3] if self._mode == SAME_STEP else restarting] = np.nan
        if self.render_mode == "human":
            self.render()
        return results

    def render(self) -> tuple[Any, ...] | None:
        return self._core.render()

    def close_extras(self, **kwargs: Any) -> None:
        self._core.close()

    def _use(self, device: Device) -> None:
        self._device, self._buffers = device, None if self._copy else device.new_outputs()

    def _step(self, actions: Array) -> tuple[Array, Array, Array, Array, Info]:
        device = self._device
        out = self._buffers or device.new_outputs()
        resets = device.new_resets() if self._mode == SAME_STEP else None
        count = device.step(actions, out, self._mode, resets)
        info = device.info(out.shown, device.everyone) if device.batch.info else {}
        if resets and count:
            info["final_obs"], info["_final_obs"] = device.final_observations(resets), resets.mask
            info["final_info"], info["_final_info"] = device.info(resets.shown, resets.mask), device.copy(resets.mask)
        return device.observations(out.shown), out.rewards, out.terminated, out.truncated, info

    def _checked_mask(self, mask: Any) -> Array:
        if mask is None:
            return np.ones(self.num_envs, bool)
        mask = np.array(mask)
        if mask.shape != (self.num_envs,) or mask.dtype != bool:
            raise GridrlError(
                f"reset_mask must be {self.num_envs} booleans, not shape {mask.shape} and type {mask.dtype}"
            )
        if not self._core.started and not mask.all():
            raise gym.error.ResetNeeded("the first reset() must reset every environment")
        return mask

    def _seedings(self, seed: Any, envs: Indices) -> tuple[list[Seeding], int | None]:
        """Which environments get new streams, and the one seed to report, if there is one."""
        listed = isinstance(seed, Sequence) or np.ndim(seed) > 0
        if listed and len(seed) != self.num_envs:
            raise GridrlError(
                f"expected one seed, or one for each of the {self.num_envs} environments, not {len(seed)}"
            )
        shared = None if listed else seed
        seedings = []
        if shared is not None or not self._core.started:  # otherwise environments go on with their streams
            shared = resolve_seed(shared)
            seedings.append(shared_seed(envs, shared))
        if listed:  # these come last, and so win
            seeds = np.fromiter(seed.tolist() if isinstance(seed, np.ndarray) else seed, object, self.num_envs)
            own = envs[np.not_equal(seeds[envs], None)]  # type: ignore[call-overload]
            seedings.append(own_seeds(own, seeds[own].tolist()))
        return seedings, shared


def _batched(space: gym.Space[Any], count: int) -> gym.Space[Any]:
    """In a large batch, all rows of the bounds share one: they would take more memory than the environments."""
    if isinstance(space, spaces.Dict):
        return spaces.Dict([(key, _batched(part, count)) for key, part in space.items()])
    if isinstance(space, spaces.Text):  # Gymnasium would copy it for each environment
        return spaces.Tuple([space] * count)
    if isinstance(space, spaces.Tuple) or count * math.prod(space.shape or ()) < _FEWEST_BOUNDS_TO_SHARE:
        return batch_space(space, count)
    batch = batch_space(space, 1)
    for name, bounds in vars(batch).items():
        if isinstance(bounds, np.ndarray):
            setattr(batch, name, np.broadcast_to(bounds, (count, *bounds.shape[1:])))
    batch._shape = (count, *(space.shape or ()))
    return batch


def has_ended(env: int) -> gym.error.ResetNeeded:
    return gym.error.ResetNeeded(
        f"environment {env} has ended and autoreset is disabled: "
        'call reset(options={"reset_mask": terminated | truncated}) first'
    )


def _checked_mode(mode: Any) -> AutoresetMode:
    if isinstance(mode, AutoresetMode):
        return mode
    return AutoresetMode(one_of("autoreset_mode", mode, [each.value for each in AutoresetMode]))
