"""What the single and the vector environment share: checked actions, reset options and drawing."""

import os
import sys
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

import gymnasium as gym
import numpy as np
from numpy.typing import NDArray

from gridrl.checks import one_of
from gridrl.engine.cpu.stepper import Stepper
from gridrl.engine.stepping import Outputs
from gridrl.envs.seeds import Seeding
from gridrl.errors import GridrlError, unexpected
from gridrl.worlds.batches import Batch, Indices
from gridrl.worlds.batching import batch_of
from gridrl.worlds.world import World, time_limit

if TYPE_CHECKING:
    from gridrl.view.frames.screen import Screen


class Core:
    """`max_episode_steps` is None for the worlds' own limit, and -1 for none."""

    def __init__(
        self,
        worlds: World | Sequence[World],
        num_envs: int,
        max_episode_steps: int | None,
        render_mode: str | None,
        resample: bool,
        threads: int = 1,
    ) -> None:
        self.batch = batch = batch_of(worlds, num_envs, resample=resample)
        self.time_limit = _limit_for(batch, max_episode_steps)
        if render_mode is not None and render_mode not in (modes := batch.world.render_modes):
            cause = f"render_mode must be one of {', '.join(map(repr, modes))}, not {render_mode!r}"
            advice = f"; {cause}" if modes else "; gridrl can't draw it"
            raise unexpected(f"{batch.world.name}.__init__()", "render_mode", advice)  # TorchRL wants even the dunder
        self.render_mode, self.stepper = render_mode, Stepper(batch, self.time_limit, threads)
        self.started, self.users_code = False, self.stepper.users_code
        shape = (num_envs, *batch.agents)
        self.last_actions = None if render_mode is None else np.full(shape, np.nan)  # only pictures show them
        usual = np.empty(shape, self.stepper.action_type)
        self._usual_actions = usual.shape, usual.strides, usual.dtype
        self._action_shapes = [(num_envs, *(batch.world.action_space.shape or ())), shape]
        self._screens: dict[str, Screen] = {}
        if render_mode == "human":
            self._screen("human").check_display()

    @property
    def metadata(self) -> dict[str, Any]:
        """It leaves out the window where there plainly is no display, since `check_env` tries every mode listed."""
        displays = map(os.environ.get, ("DISPLAY", "WAYLAND_DISPLAY", "SDL_VIDEODRIVER"))
        headless = sys.platform == "linux" and not any(displays)
        modes = [mode for mode in self.batch.world.render_modes if not (headless and mode == "human")]
        return {"render_modes": modes, "render_fps": self.batch.world.frames_per_second}

    def checked_actions(self, actions: Any) -> NDArray[Any]:
        """The actions as the kernel takes them, or an error before anything has changed."""
        stepper = self.stepper
        usual = type(actions) is np.ndarray and (actions.shape, actions.strides, actions.dtype) == self._usual_actions
        if usual and self.started and stepper.accepts(actions):
            return actions
        try:
            given = np.asarray(actions.detach() if hasattr(actions, "detach") else actions)
        except (TypeError, ValueError) as error:
            raise GridrlError(f"the actions must be an array of numbers on the CPU: {error}") from None
        self.check_step(given)
        ready = given
        if given.dtype.kind in "fu" and stepper.action_type is np.int64:
            small_and_whole = (given == np.floor(given)) & (np.abs(given) < np.float32(2**31))
            ready = np.where(small_and_whole, given, np.float64(-(2**62)))  # which is refused below
        ready = np.ascontiguousarray(ready, stepper.action_type).reshape(self._usual_actions[0])
        if not stepper.accepts(ready):
            low, high = stepper.action_range
            position = int(np.argmin((ready >= low) & (ready <= high)))
            raise self.invalid_action(given.flat[position], position)
        return ready

    def check_step(self, actions: Any) -> None:
        """The checks that read none of an array's values, and so don't care which device it is on."""
        if not self.started:
            raise gym.error.ResetNeeded("call reset() before step()")
        if actions.shape not in self._action_shapes or actions.dtype.kind not in "iubf":
            wanted = self._action_shapes[0]
            raise GridrlError(f"expected actions of shape {wanted}, got shape {actions.shape} and type {actions.dtype}")

    def invalid_action(self, action: Any, position: int) -> GridrlError:
        """`position` is in the flattened array."""
        env, *robot = np.unravel_index(position, self._usual_actions[0])
        whose = f"robot {robot[0]} of environment {env}" if robot else f"environment {env}"
        low, high = self.stepper.action_range
        wanted = f"a whole number from {low} to {high}" if self.stepper.action_type is np.int64 else "a finite number"
        return GridrlError(f"invalid action {action} for {whose}: it must be {wanted}")

    @contextmanager
    def running_users_code(self) -> Iterator[None]:
        """A user's function that raises leaves some environments stepped and others not, so all need a reset."""
        started, self.started = self.started, False
        yield
        self.started = started

    def seed(self, seeding: Seeding) -> None:
        self.stepper.seed(seeding.envs, seeding.keys)
        self.batch.seed(seeding.envs, seeding.seeds)

    def reset(self, envs: Indices, options: Mapping[str, Any], seedings: Sequence[Seeding]) -> Outputs:
        """Nothing is seeded or reset unless the options are right."""
        start = self.batch.starting(envs, options)
        for seeding in seedings:
            self.seed(seeding)
        with self.running_users_code():
            out = self.stepper.reset(envs, start)
        if self.last_actions is not None:
            self.last_actions[envs] = np.nan
        self.started = True
        return out

    @property
    def state(self) -> NDArray[Any]:
        return self.batch.read()

    @state.setter
    def state(self, state: Any) -> None:
        given = np.asarray(state)
        if given.shape != (shape := self.state.shape):
            raise GridrlError(f"expected a state of shape {shape}, not {given.shape}")
        self.batch.write(given)
        self.stepper.ended[:] = False

    def world_of(self, env: int) -> World:
        return self.batch.worlds[self.batch.world_numbers()[env]]

    def render(self) -> tuple[Any, ...] | None:
        if self.render_mode is None:
            warnings.warn("render() needs a render_mode, given when the environment is made", stacklevel=3)
            return None
        return self.draw(self.render_mode)

    def draw(self, mode: str) -> tuple[Any, ...] | None:
        """One frame for each environment; in human mode, None once they are on the screen."""
        if not self.started:
            raise gym.error.ResetNeeded("call reset() before render()")
        last_actions = np.full(self.batch.num_envs, np.nan) if self.last_actions is None else self.last_actions
        return self._screen(mode).render(self.state, last_actions, self.batch.world_numbers())

    def _screen(self, mode: str) -> "Screen":
        from gridrl.view.frames.screen import Screen

        if mode not in self._screens:
            self._screens[mode] = Screen(self.batch.worlds, one_of("mode", mode, self.batch.world.render_modes))
        return self._screens[mode]

    def close(self) -> None:
        while self._screens:
            self._screens.popitem()[1].close()

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_screens": {}}


def _limit_for(batch: Batch, max_episode_steps: Any) -> int | None:
    if max_episode_steps is not None:
        return None if max_episode_steps == -1 else time_limit(max_episode_steps)
    if len(batch.time_limits) > 1:
        raise GridrlError("the worlds' time limits differ, so give one: max_episode_steps=")
    return batch.world.max_episode_steps
