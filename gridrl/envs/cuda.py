"""gridrl's Gymnasium vector environment, on a CUDA GPU."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
from gymnasium.vector import AutoresetMode
from numba import cuda

from gridrl.engine.cuda import require_gpu
from gridrl.engine.cuda.memory import DeviceArray, borrowed, current_gpu, on_gpu, on_host, room_for, size_of
from gridrl.engine.cuda.stepper import GpuStepper
from gridrl.engine.stepping import Outputs
from gridrl.envs.cuda_observers import GpuObserver, tabulate
from gridrl.envs.vector import Array, Info, VectorEnv, has_ended
from gridrl.errors import GridrlError
from gridrl.worlds.finite import FiniteWorld
from gridrl.worlds.world import World

_BYTES_PER_STEP = 64  # of one environment's outputs, roughly


class CudaVectorEnv(VectorEnv):
    """`VectorEnv` with its state on the GPU. It takes actions from either side, and returns device arrays.

    Steps and plain resets happen on the GPU. Seeding, reset options and `state` go through the CPU's code.
    """

    def __init__(
        self, world: World | Sequence[World], num_envs: int = 1, *, copy: bool = True, **settings: Any
    ) -> None:
        if settings.get("render_mode") is not None:
            raise GridrlError('device "cuda" has no render modes; to watch, make an environment with device="cpu"')
        super().__init__(world, num_envs, **settings)
        self._copy = copy
        self._move_to_gpu()

    @property
    def state(self) -> Array:
        """A NumPy copy of the environments' states, one a row. Assign to it to put them in others."""
        with self._turn():
            self._gpu.download()
            return self._batch.state

    @state.setter
    def state(self, state: Any) -> None:
        with self._turn(), self._through_host():
            self._batch.state = on_host(state)

    def reset(
        self, *, seed: int | Sequence[int | None] | None = None, options: Info | None = None
    ) -> tuple[DeviceArray, Info]:
        options = options or {}
        with self._turn():
            if seed is not None or options.keys() - {"reset_mask"} or not self._batch.started:
                options = {name: on_host(value) for name, value in options.items()}
                with self._through_host():
                    return on_gpu(super().reset(seed=seed, options=options))
            mask = borrowed(options.get("reset_mask"))
            if mask is None or mask.shape != (self.num_envs,) or mask.dtype != bool:
                mask = on_gpu(self._checked_mask(on_host(options.get("reset_mask"))))
            raw = self._gpu.new_observations()
            self._gpu.restart(mask, raw)
            return self._observer.observe(raw, self._gpu.no_outcomes, self._observer.new_looks(), mask)

    def step(self, actions: Any) -> tuple[DeviceArray, DeviceArray, DeviceArray, DeviceArray, Info]:
        with self._turn():
            self._take(actions)
            out = self._arrays("outputs", self._gpu.new_outputs)
            looks = self._arrays("looks", self._observer.new_looks)
            self._gpu.step(out)
            same_step = self.autoreset_mode is AutoresetMode.SAME_STEP
            raw, final = self._restart_at_once(out) if same_step else (out.observations, {})
            observations, info = self._observer.observe(raw, out.outcomes, looks)
            return observations, out.rewards, out.terminated, out.truncated, info | final

    def __getstate__(self) -> dict[str, Any]:
        with self._turn():
            self._gpu.download()
        return {name: value for name, value in vars(self).items() if name not in ("_gpu", "_observer", "_reused")}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._move_to_gpu()

    def _move_to_gpu(self) -> None:
        require_gpu()
        host = self._batch.stepper
        tables = tabulate([world for world in self.worlds if isinstance(world, FiniteWorld)], host)
        self._size = size_of((host.fleet, host.clocks, tables)) + self.num_envs * _BYTES_PER_STEP
        self._device = current_gpu()
        self._reused: dict[str, Any] = {}
        with self._turn():
            self._gpu, self._observer = GpuStepper(host), GpuObserver(tables, self.observation_space.shape or ())

    @contextmanager
    def _turn(self) -> Iterator[None]:
        """Have the GPU to ourselves. PyTorch neither names the stream that fills an array nor waits for ours."""
        if current_gpu() != self._device:
            raise GridrlError(f"these environments are on GPU {self._device}, and GPU {current_gpu()} is selected")
        cuda.synchronize()
        with room_for(f"{self.num_envs:,} environments", self._size, "use fewer, or keep fewer of their outputs"):
            yield
        cuda.synchronize()

    @contextmanager
    def _through_host(self) -> Iterator[None]:
        self._gpu.download()
        yield
        self._gpu.upload()

    def _arrays(self, role: str, allocate: Callable[[], Any]) -> Any:
        if self._copy:
            return allocate()
        if role not in self._reused:
            self._reused[role] = allocate()
        return self._reused[role]

    def _take(self, actions: Any) -> None:
        """Hand the actions to the GPU, or raise before anything has changed."""
        given = borrowed(actions)
        if given is None:
            given = on_gpu(self._batch.checked_actions(actions))
        else:
            self._batch.check_step(given)
            if given.dtype == np.float16:
                raise GridrlError("actions on the GPU can't be float16; convert them to float32")
            given = given.squeeze(axis=1) if given.ndim == 2 else given
        invalid, ended = self._gpu.take(given, self.autoreset_mode is AutoresetMode.DISABLED)
        if invalid is not None:
            raise self._batch.invalid_action(f"{self._gpu.intake.refused[invalid]:.15g}", invalid)
        if ended is not None:
            raise has_ended(ended)

    def _restart_at_once(self, out: Outputs) -> tuple[DeviceArray, Info]:
        """The raw observations after the restart, and the info about the episodes that ended."""
        ended = self._arrays("ended", lambda: cuda.device_array(self.num_envs, bool))
        looks = self._arrays("final looks", self._observer.new_looks)
        raw = self._arrays("restarted", self._gpu.new_observations)
        self._gpu.copy_ended(ended)
        observations, info = self._observer.observe(out.observations, out.outcomes, looks, ended)
        self._gpu.restart(ended, raw)
        return raw, {"final_obs": observations, "_final_obs": ended, "final_info": info, "_final_info": ended}
