"""One environment, for `gymnasium.make`."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import gymnasium as gym
import numpy as np

from gridrl.compile.rng import resolve_seed
from gridrl.engine.stepping import NO_AUTORESET, Outputs
from gridrl.envs.core import Core
from gridrl.envs.seeds import shared_seed
from gridrl.errors import GridrlError
from gridrl.worlds.world import World

THE_ONE = np.zeros(1, np.int64)
_WHOLE_NUMBERS = (int, np.integer)
_SETTABLE = ("observation_space", "action_space", "lastaction", "last_u", "steps_beyond_terminated")


class Env(gym.Env[Any, Any]):
    """A world as a Gymnasium environment.

    Args:
        world: a world; or with `resample`, a list of finite worlds of one size.
        resample: whether each episode draws its world from the list. `info["layout"]` says which.
        max_episode_steps: by default the world's; -1 for no limit.
        render_mode: "rgb_array", "ansi" or "human", where the world has it.

    Examples:
        >>> env = gridrl.Env(gridrl.Warehouse(start=(1, 5)))
        >>> env.reset(seed=0)
        (16, {})
        >>> env.step(0)
        (5, 100.0, True, False, {})
    """

    _seeded = False

    def __init__(
        self,
        world: World | Sequence[World],
        *,
        resample: bool = False,
        max_episode_steps: int | None = None,
        render_mode: str | None = None,
    ) -> None:
        self._core = core = Core(world, 1, max_episode_steps, render_mode, resample)
        self._out, self._action = core.stepper.new_outputs(), np.zeros(1, core.stepper.action_type)
        self._parts, self._is_one_array = core.stepper.observation_parts, core.stepper.is_one_array
        named = zip([*self._parts, *core.batch.info], core.stepper.outputs, strict=True)
        self._outputs = [(position, key, each.shape, each.decode) for position, (key, each) in enumerate(named)]
        self.render_mode, self.metadata = render_mode, core.metadata
        self.observation_space, self.action_space = self.world.observation_space, self.world.action_space

    @property
    def world(self) -> World:
        """With `resample`, the present episode's."""
        return self._core.world_of(0)

    @property
    def time_limits(self) -> set[int | None]:
        """Those of the worlds that it may be in."""
        return self._core.batch.time_limits

    @property
    def state(self) -> Any:
        """A copy of the state: an index, or the state's fields. Assign to it to change it."""
        return self._core.state[0]

    @state.setter
    def state(self, state: Any) -> None:
        self._core.state = [state]

    @property
    def s(self) -> int:
        """The state as Gymnasium's finite environments name it, without what a fickle passenger hides."""
        visible = self._finite("s").visible_states
        return int(self.state) % visible

    @s.setter
    def s(self, state: Any) -> None:
        self.state = state + (self.state - self.s)

    @property
    def P(self) -> dict[int, dict[int, list[Any]]]:
        return (self._original or self._finite("P")).P

    @property
    def initial_state_distrib(self) -> Any:
        world = self._finite("initial_state_distrib")
        return world.model.start.reshape(-1, world.visible_states).sum(axis=0)

    def _finite(self, wanted: str) -> Any:
        if not self.world.finite:
            raise AttributeError(f"{self.world.name} is not finite, so it has no {wanted}")
        return self.world

    @property
    def _original(self) -> Any:
        """For a port, Gymnasium's own environment with the same arguments."""
        return getattr(self.world, "original", None) or self._remade

    @cached_property
    def _remade(self) -> Any:
        world = self.world
        return world.gymnasium_id and gym.make(world.gymnasium_id, **world.arguments).unwrapped

    def __getattr__(self, name: str) -> Any:
        """Taxi's `decode`, a lake's `desc`, CartPole's `x_threshold` and the like."""
        if name.startswith("_") or "_core" not in vars(self) or not hasattr(self._original, name):
            raise AttributeError(f"this gridrl environment has no attribute {name!r}")
        return getattr(self._original, name)

    def __setattr__(self, name: str, value: Any) -> None:
        """Changing the pole's `length`, say, works in Gymnasium. Here it must not quietly do nothing."""
        own = name.startswith("_") or name in _SETTABLE or hasattr(type(self), name)
        if not own and hasattr(self._original, name):
            raise GridrlError(
                f"{name} can't be changed: {self.world.name}'s dynamics are fixed when it is made, "
                f"and its arguments are {', '.join(self.world.arguments)}"
            )
        super().__setattr__(name, value)

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Any, dict[str, Any]]:
        seed = resolve_seed(seed) if seed is not None or not self._seeded else None
        out = self._core.reset(THE_ONE, options or {}, [] if seed is None else [shared_seed(THE_ONE, seed)])
        self._seeded = True
        super().reset(seed=seed)
        return self._shown(out)

    def step(self, action: Any) -> tuple[Any, Any, bool, bool, dict[str, Any]]:
        core, out, actions = self._core, self._out, self._action
        stepper, team = core.stepper, core.batch.agents
        low, high = stepper.action_range
        if core.started and not team and isinstance(action, _WHOLE_NUMBERS) and low <= action <= high:
            actions[0] = action
        else:
            actions = core.checked_actions([action] if team else np.atleast_1d(action))
        if core.users_code:
            with core.running_users_code():
                stepper.step(actions, out, NO_AUTORESET)
        else:
            stepper.step(actions, out, NO_AUTORESET)
        if core.last_actions is not None:
            core.last_actions[:] = actions
        observation, info = self._shown(out)
        reward = out.rewards[0].copy() if team else out.rewards.item()
        return observation, reward, out.terminated.item(), out.truncated.item(), info

    def render(self) -> Any:
        frames = self._core.render()
        return frames[0] if frames else None

    def close(self) -> None:
        self._core.close()

    def _shown(self, out: Outputs) -> tuple[Any, dict[str, Any]]:
        if self.render_mode == "human":
            self.render()
        shown, values = out.shown, {}
        for position, key, shape, decode in self._outputs:
            flat = shown[position]
            if decode:
                values[key] = decode(flat.reshape(1, *shape))[0]
            else:
                values[key] = flat.reshape(shape).copy() if shape else flat.item()
        if self._is_one_array:
            return values.pop(0), values
        return self._core.batch.observation_from([values.pop(part) for part in self._parts]), values
