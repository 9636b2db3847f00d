"""Many MiniGrid environments: their arrays, their seeds, and their states as users read and set them."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gridrl.checks import fits_in_memory
from gridrl.compile import rng
from gridrl.compile.addresses import address_of
from gridrl.worlds.batches import Batch, Indices
from gridrl.worlds.minigrid import pcg64, states
from gridrl.worlds.minigrid.rules import Rules


class MiniGridBatch(Batch):
    world: Any  # a `MiniGrid`
    dynamics: Any
    runs_on_gpu = False
    skips_ended = truncates = True  # a step may draw from the generator
    derived = ()

    def __init__(self, world: Any, num_envs: int) -> None:
        super().__init__(world, num_envs)
        self.states[0][:num_envs] = np.arange(num_envs)

    def _new_dynamics(self) -> Any:
        world, count = self.world, self.num_envs
        cells = (world.width + world.agent_view_size) * (world.height + 2 * world.agent_view_size)
        fits_in_memory(f"{count:,} grids", count * (cells + 8 * world.family.notes), "use fewer environments")
        return self._linked(states.new_rules(world.family, world.max_steps, count, world.agent_view_size - 1))

    def _linked(self, rules: Rules) -> Rules:
        return rules._replace(lay_out=address_of(self.world.family.lay_out, states.first_scene(rules)))

    @property
    def nanoseconds(self) -> float:
        return 10 + 0.15 * sum(np.prod(output.shape) for output in self.outputs)

    def seed(self, envs: Indices, seeds: int | Sequence[int]) -> None:
        """One seed for all is environment 0's. The others' generators are hashed from it, so no two seeds share one."""
        if isinstance(seeds, int):
            rows = rng.stream_keys(seeds, rng.ENVIRONMENTS, envs[:, None], np.arange(len(pcg64.FIELDS)))
            rows[:, 3] |= np.uint64(1)  # a step must be odd
            rows[:, 4] = 0
            rows[envs == 0] = pcg64.seeded_as_numpy([seeds])
        else:
            rows = pcg64.seeded_as_numpy(seeds)
        pcg64.put(self.dynamics.envs, envs, rows)

    def read(self) -> NDArray[np.void]:
        return states.read(self.world.family, self.dynamics)

    def write(self, given: NDArray[Any]) -> None:
        states.write(self.world.family, self.dynamics, given)

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"dynamics": self.dynamics._replace(lay_out=0)}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self.dynamics = self._linked(self.dynamics)
