"""From the worlds that a user gives to a batch of environments."""

from collections.abc import Sequence
from typing import Any

from gridrl.checks import fits_in_memory, one_of
from gridrl.errors import GridrlError
from gridrl.worlds.batches import Batch
from gridrl.worlds.finite.batch import FiniteBatch
from gridrl.worlds.finite.pool import Variations
from gridrl.worlds.world import World, as_batch

_PEAK_BYTES_PER_ENV = 128


def batch_of(given: World | Sequence[World], num_envs: int, *, resample: bool = False, observed: bool = True) -> Batch:
    """Unless it is `observed`, a finite world's observation is its state's number, and it has no info."""
    worlds: Any = given if isinstance(given, Variations) and given[0].finite else as_batch(given)
    if not one_of("resample", resample, (False, True)) and len(worlds) > num_envs:
        raise GridrlError(
            f"{num_envs:,} environment{'s' * (num_envs > 1)} would leave some of the {len(worlds):,} worlds "
            "unused; use gymnasium.make_vec for several, or resample=True to draw one for each episode"
        )
    fits_in_memory(f"{num_envs:,} environments", num_envs * _PEAK_BYTES_PER_ENV, "use fewer")
    first = worlds[0]
    if first.finite:
        return FiniteBatch(worlds, num_envs, resample, observed)
    if resample and not first.batch_class.resample:
        raise GridrlError(f"resample=True draws from a pool of layouts or finite worlds, and {first.name} is neither")
    return first.batch_class(first, num_envs)
