"""gridrl's Gymnasium vector environment, on a CUDA GPU."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
from numba import cuda

from gridrl.engine.cuda import require_gpu
from gridrl.engine.cuda.memory import DeviceArray, borrowed, current_gpu, on_gpu, on_host, room_for, size_of
from gridrl.engine.cuda.stepper import GpuStepper
from gridrl.envs.vector import Array, Info, VectorEnv, has_ended
from gridrl.errors import GridrlError
from gridrl.worlds.world import World


class CudaVectorEnv(VectorEnv):
    """`VectorEnv` with its state on the GPU. It takes actions from either side, and returns device arrays.

    Steps and plain resets happen on the GPU. Seeding, reset options and `state` go through the CPU's code.
    """

    _device: GpuStepper

    def __init__(self, world: World | Sequence[World], num_envs: int = 1, **settings: Any) -> None:
        if settings.get("render_mode") is not None:
            raise GridrlError('device "cuda" has no render modes; to watch, make an environment with device="cpu"')
        super().__init__(world, num_envs, **settings)
        if self._core.users_code:
            raise GridrlError(f'{self.world.name} runs your own functions, which need device="cpu"')
        if not self._core.batch.runs_on_gpu:
            raise GridrlError(f'{self.world.name} has no kernel for a GPU, so it needs device="cpu"')
        self._move_to_gpu()

    @property
    def state(self) -> Array:
        """A NumPy copy of the environments' states, one a row. Assign to it to put them in others."""
        with self._turn():
            self._device.download()
            return self._core.state

    @state.setter
    def state(self, state: Any) -> None:
        with self._turn(), self._through_host():
            self._core.state = on_host(state)

    def reset(
        self, *, seed: int | Sequence[int | None] | None = None, options: Info | None = None
    ) -> tuple[DeviceArray, Info]:
        options, device = options or {}, self._device
        with self._turn():
            if seed is not None or options.keys() - {"reset_mask"} or not self._core.started:
                options = {name: on_host(value) for name, value in options.items()}
                with self._through_host():
                    return on_gpu(super().reset(seed=seed, options=options))
            mask = borrowed(options.get("reset_mask"))
            if mask is None or mask.shape != (self.num_envs,) or mask.dtype != bool:
                mask = on_gpu(self._checked_mask(on_host(options.get("reset_mask"))))
            return device.reset(mask)

    def step(self, actions: Any) -> tuple[DeviceArray, DeviceArray, DeviceArray, DeviceArray, Info]:
        with self._turn():
            return self._step(self._checked_on_gpu(actions))

    def __getstate__(self) -> dict[str, Any]:
        with self._turn():
            self._device.download()
        return {name: value for name, value in vars(self).items() if name not in ("_device", "_buffers")}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._move_to_gpu()

    def _move_to_gpu(self) -> None:
        require_gpu()
        host = self._core.stepper
        self._size = size_of((host.batch.dynamics, host.observers, host.episodes, host.new_outputs()))
        self._gpu = current_gpu()
        with self._turn():
            self._use(GpuStepper(host))

    @contextmanager
    def _turn(self) -> Iterator[None]:
        """Have the GPU to ourselves. PyTorch neither names the stream that fills an array nor waits for ours."""
        if current_gpu() != self._gpu:
            raise GridrlError(f"these environments are on GPU {self._gpu}, and GPU {current_gpu()} is selected")
        cuda.synchronize()
        with room_for(f"{self.num_envs:,} environments", self._size, "use fewer, or keep fewer of their outputs"):
            yield
        cuda.synchronize()

    @contextmanager
    def _through_host(self) -> Iterator[None]:
        self._device.download()
        yield
        self._device.upload()

    def _checked_on_gpu(self, actions: Any) -> DeviceArray:
        """The actions as the kernel takes them, or an error before anything has changed."""
        core, device, given = self._core, self._device, borrowed(actions)
        if given is None:
            given = on_gpu(core.checked_actions(actions))
        else:
            core.check_step(given)
            if given.dtype == np.float16:
                raise GridrlError("actions on the GPU can't be float16; convert them to float32")
        invalid, ended = device.take(given, self._mode)
        if invalid is not None:
            raise core.invalid_action(f"{device.intake.refused[invalid]:.15g}", invalid)
        if ended is not None:
            raise has_ended(ended)
        return device.actions
