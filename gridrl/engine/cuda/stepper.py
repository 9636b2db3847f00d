"""A batch of environments on the GPU, with none of Gymnasium's conventions."""

from typing import Any

import numpy as np
from numba import cuda

from gridrl.engine.cpu.stepper import Stepper
from gridrl.engine.cuda import memory, step_kernels
from gridrl.engine.cuda.launching import launch
from gridrl.engine.cuda.memory import DeviceArray
from gridrl.engine.device import Device
from gridrl.engine.stepping import RESET, Outputs, Resets


class GpuStepper(Device):
    """The GPU's copy of a `Stepper`, which lends it its tick, and is out of date until `download` is called."""

    def __init__(self, host: Stepper) -> None:
        super().__init__(host.batch)
        self._host = host
        self._copies = memory.on_gpu((host.batch.dynamics, host.observers, host.episodes))
        self._no_resets, self.everyone = memory.on_gpu((host.no_resets, host.everyone))
        count = self.num_envs * int(np.prod(self.batch.agents))
        self._no_faults = np.full(2, count, np.int64)
        ready, refused = self.empty(count, host.action_type), self.empty(count)
        self.intake = step_kernels.Intake(ready, refused, cuda.to_device(self._no_faults))
        self.actions = ready.reshape(self.num_envs, *self.batch.agents)

    def empty(self, shape: Any, dtype: Any = np.float64) -> DeviceArray:
        return cuda.device_array(shape, dtype)

    def zeros(self, size: int, dtype: Any) -> DeviceArray:
        array = self.empty(size, dtype)
        launch(step_kernels.clear, size, array)
        return array

    def copy(self, mask: DeviceArray) -> DeviceArray:
        """Masks are never written again, so equal ones can be one array."""
        return mask

    def final_observations(self, resets: Resets) -> DeviceArray:
        return self.observations(resets.shown)

    def download(self) -> None:
        memory.download(self._changing())

    def upload(self) -> None:
        memory.upload(self._changing())

    def take(self, actions: DeviceArray, mode: int) -> list[int | None]:
        """Check the actions into `self.actions`. Returns the first position with each fault, or None."""
        count = len(self.intake.ready)
        self.intake.faults.copy_to_device(self._no_faults)
        checks = (*self._host.action_range, mode, self._copies[2].ended)
        launch(step_kernels.check_actions, count, actions, *checks, self.intake)
        return [position if position < count else None for position in self.intake.faults.copy_to_host().tolist()]

    def step(self, actions: DeviceArray, out: Outputs, mode: int, resets: Resets | None) -> int:
        """Every environment may have resets: to count them would mean waiting for the GPU."""
        arguments = self._host.tick + 1, mode, actions, out, resets or self._no_resets, self.everyone
        launch(step_kernels.advance, self.num_envs, *self._copies, *arguments)
        self._host.tick += 1
        return self.num_envs

    def reset(self, mask: DeviceArray) -> tuple[DeviceArray, dict[str, Any]]:
        """The observations and the info, which keeps a copy of the mask, since its owner may go on to change it."""
        out, copy = self.new_outputs(), self.empty(self.num_envs, bool)
        arguments = self._host.tick, RESET, self.actions, out, self._no_resets, mask
        launch(step_kernels.advance, self.num_envs, *self._copies, *arguments)
        for number in self.info_entries:
            launch(step_kernels.keep_chosen_rows, self.num_envs, out.shown[number], mask, copy)
        return self.observations(out.shown), self.info(out.shown, copy)

    def _changing(self) -> list[tuple[Any, DeviceArray]]:
        sides = (self.batch.dynamics, self._host.episodes), self._copies[::2]
        host, device = (
            (*self.batch.changing(dynamics), *episodes.states, episodes.streams, episodes.deadlines, episodes.ended)
            for dynamics, episodes in sides
        )
        return list(zip(host, device, strict=True))
