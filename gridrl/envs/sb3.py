"""gridrl's worlds as a Stable-Baselines3 `VecEnv`. Needs the `sb3` extra."""

import warnings
from collections.abc import Iterable, Sequence
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.vector import AutoresetMode

from gridrl.checks import whole_number
from gridrl.envs.registry import build_worlds, check_no_arguments, registered_limit, spec_of
from gridrl.envs.vector import Array, Info, VectorEnv
from gridrl.errors import GridrlError, UnavailableError
from gridrl.worlds.world import World

try:
    from stable_baselines3.common.vec_env.base_vec_env import VecEnv, VecEnvIndices
except ImportError as error:
    raise UnavailableError(
        f'the adapter needs Stable-Baselines3 ({error}); in gridrl\'s folder, run pip install ".[sb3]"'
    ) from error

_TRUNCATED = "TimeLimit.truncated"
_SETTINGS = ("resample", "max_episode_steps", "render_mode", "threads")
_SHARED = ("render_mode", "metadata", "spec", "max_episode_steps", "observation_space", "action_space")


class SB3VecEnv(VecEnv):
    """Many environments stepped by one compiled loop, with Stable-Baselines3's conventions.

    Args:
        world: an id or short name; a world; or a list of finite worlds of one size, which environments take in turn.
        num_envs: how many environments.
        arguments: `resample`, `max_episode_steps`, `render_mode` and `threads`, as for `gridrl.VectorEnv`; with an
            id, the world's arguments too.

    Examples:
        >>> from gridrl.envs.sb3 import SB3VecEnv
        >>> SB3VecEnv("gridrl/CartPole-v1", num_envs=8).reset().shape
        (8, 4)
    """

    def __init__(self, world: str | World | Sequence[World], num_envs: int = 1, **arguments: Any) -> None:
        self._envs = envs = _vector_env(world, num_envs, arguments)
        self.spec, self.max_episode_steps = envs.spec, envs.max_episode_steps
        self.render_mode = envs.render_mode
        self._own: dict[int, dict[str, Any]] = {}  # what set_attr stored, by environment
        self._actions: Any = None
        super().__init__(envs.num_envs, envs.single_observation_space, envs.single_action_space)
        self.metadata = {key: envs.metadata[key] for key in ("render_modes", "render_fps")}

    def set_options(self, options: list[Info] | Info | None = None) -> None:
        if not isinstance(options, dict | None) and len(options) != self.num_envs:
            raise GridrlError(f"expected one dict, or one for each of {self.num_envs} environments, not {len(options)}")
        super().set_options(options)

    def seed(self, seed: int | None = None) -> Sequence[int | None]:
        """Seed environment `i` with `seed + i` at the next `reset()`."""
        first = int(np.random.default_rng().integers(2**32)) if seed is None else whole_number("seed", seed, 0, 2**127)
        self._seeds = list(range(first, first + self.num_envs))
        return self._seeds

    def reset(self) -> Array:
        # One dict given to set_options is still one object here, so it costs one call.
        groups: dict[int, list[int]] = {0: list(range(self.num_envs))}
        if any(self._options):
            groups.clear()
            for env, options in enumerate(self._options):
                groups.setdefault(id(options) if options else 0, []).append(env)
        if len(groups) > 1:
            self._envs.reset(seed=self._seeds)  # a partial reset can't be the first
        for group in groups.values():
            mask = np.zeros(self.num_envs, bool)
            mask[group] = True
            options = {**(self._options[group[0]] or {}), "reset_mask": mask}
            observations, info = self._envs.reset(seed=self._seeds, options=options)
            self._note_reset(info, group)
        self._reset_seeds()
        if any(self._options):
            self._reset_options()
        return observations

    def step_async(self, actions: Array) -> None:
        self._actions = actions

    def step_wait(self) -> tuple[Array, Array, Array, list[Info]]:
        observations, rewards, terminated, truncated, info = self._envs.step(self._actions)
        dones = terminated | truncated
        infos: list[Info] = [{_TRUNCATED: False} for _ in range(self.num_envs)]
        _deal(info, slice(None), infos)
        if "final_obs" in info:
            ended, last = np.flatnonzero(dones).tolist(), info["final_obs"]
            self._note_reset(info, ended)
            for env in ended:
                infos[env] = {_TRUNCATED: not terminated[env], "terminal_observation": last[env]}
            _deal(info["final_info"], ended, [infos[env] for env in ended])
        return observations, rewards.astype(np.float32), dones, infos

    def action_masks(self) -> Array:
        """Which actions each environment's present state allows: all of them, in a world that reports no masks."""
        if not isinstance(self.action_space, gym.spaces.Discrete):
            raise GridrlError(f"{self._envs.world.name}'s actions are continuous, so it has no action masks")
        core = self._envs._core
        if "action_mask" not in core.batch.info:
            return np.ones((self.num_envs, self.action_space.n), bool)
        stepper = core.stepper
        return stepper.info(stepper.reset(np.zeros(0, np.int64)).shown, stepper.everyone)["action_mask"].view(bool)

    def get_images(self) -> Sequence[Array | None]:
        if self.render_mode != "rgb_array":
            warnings.warn(f"images need render_mode='rgb_array', not {self.render_mode!r}", stacklevel=2)
            return [None] * self.num_envs
        return self.env_method("render")

    def close(self) -> None:
        self._envs.close()

    def get_attr(self, attr_name: str, indices: VecEnvIndices = None) -> list[Any]:
        """`state`, `world`, what the batch shares, what `set_attr` stored, or an attribute of the world."""
        chosen = self._chosen(indices)
        if attr_name == "state":
            return list(self._envs.state[chosen])
        return [self._attribute(env, attr_name) for env in chosen]

    def set_attr(self, attr_name: str, value: Any, indices: VecEnvIndices = None) -> None:
        """Set `state`, or keep a value of your own under a new name."""
        chosen = self._chosen(indices)
        if attr_name == "state":
            states = list(self._envs.state)
            if np.shape(value) != np.shape(states[0]):
                raise GridrlError(f"expected a state of shape {np.shape(states[0])}, not {np.shape(value)}")
            for env in chosen:
                states[env] = value
            self._envs.state = states
            return
        world = self._envs.world
        if (
            attr_name in (*_SHARED, "world", *world.arguments)
            or hasattr(world, attr_name)
            or self._is_method(attr_name)
        ):
            raise GridrlError(f"{attr_name} is fixed when the environments are made; make new ones to change it")
        for env in chosen:
            self._own.setdefault(env, {})[attr_name] = value

    def has_attr(self, attr_name: str) -> bool:
        return self._is_method(attr_name) or super().has_attr(attr_name)

    def env_method(
        self, method_name: str, *method_args: Any, indices: VecEnvIndices = None, **method_kwargs: Any
    ) -> list[Any]:
        """Call `action_masks`, `render`, or a method of each environment's world."""
        if not self._is_method(method_name):
            return [method(*method_args, **method_kwargs) for method in self.get_attr(method_name, indices)]
        chosen = self._chosen(indices)
        results = (self._envs.render if method_name == "render" else self.action_masks)(*method_args, **method_kwargs)
        return [None if results is None else results[env] for env in chosen]

    def env_is_wrapped(self, wrapper_class: type[gym.Wrapper], indices: VecEnvIndices = None) -> list[bool]:
        return [False] * len(self._chosen(indices))

    def _is_method(self, name: str) -> bool:
        """Whether the batch answers `name` for all its environments in one call."""
        return name == "render" or (name == "action_masks" and isinstance(self.action_space, gym.spaces.Discrete))

    def _attribute(self, env: int, name: str) -> Any:
        world = self._envs._core.world_of(env)
        if name in _SHARED:
            return getattr(self, name)
        if name in self._own.get(env, ()):
            return self._own[env][name]
        return world if name == "world" else getattr(world, name)

    def _chosen(self, indices: VecEnvIndices) -> list[int]:
        count = self.num_envs
        if indices is None:
            return list(range(count))
        listed = indices if isinstance(indices, Iterable) else [indices]
        return [whole_number("an environment's index", env, -count, count - 1) % count for env in listed]

    def _note_reset(self, info: Info, envs: list[int]) -> None:
        for env in envs:
            self.reset_infos[env] = {}
        _deal(info, envs, [self.reset_infos[env] for env in envs])


def _deal(info: Info, envs: list[int] | slice, infos: list[Info]) -> None:
    """Hand the world's own entries in Gymnasium's vector `info` out to `infos`, one dict for each of `envs`."""
    for key, column in info.items():
        if not key.startswith(("_", "final_")):
            for each, value in zip(infos, column[envs].tolist() if column.ndim == 1 else column[envs], strict=True):
                each[key] = value


def _vector_env(world: str | World | Sequence[World], num_envs: int, arguments: dict[str, Any]) -> VectorEnv:
    settings = {name: arguments.pop(name) for name in _SETTINGS if name in arguments}
    spec = None
    if isinstance(world, str):
        spec = spec_of(world)
        if settings.get("max_episode_steps") is None:
            settings["max_episode_steps"] = registered_limit(spec)
        world = build_worlds(**(spec.kwargs | arguments))
    else:
        check_no_arguments(arguments)
    envs = VectorEnv(world, num_envs, autoreset_mode=AutoresetMode.SAME_STEP, **settings)
    if envs._core.batch.agents:
        raise GridrlError(f"Stable-Baselines3 trains one agent, and {envs.world.name} has several; use make_vec")
    envs.spec = spec
    return envs
