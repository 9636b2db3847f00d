"""From the seeds that users give to the keys of environments' random streams."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gridrl.compile import rng
from gridrl.worlds.batches import Indices


class Seeding(NamedTuple):
    envs: Indices
    seeds: int | Sequence[int]  # one for all of them, or one for each
    keys: NDArray[np.uint64]


def shared_seed(envs: Indices, seed: int) -> Seeding:
    """Environment 0's key is also that of a single environment, or of a list entry, with the same seed."""
    seed = rng.resolve_seed(seed)
    return Seeding(envs, seed, rng.stream_keys(0, rng.ENVIRONMENTS, *divmod(seed, 2**64), envs))


def own_seeds(envs: Indices, seeds: Sequence[Any]) -> Seeding:
    """For each seed, the key of a single environment. All are hashed at once: there may be a million."""
    halves = np.zeros((2, len(seeds)), np.uint64)
    if set(map(type, seeds)) == {int} and min(seeds) >= 0 and max(seeds) < 2**64:
        halves[1] = seeds
    elif seeds:
        seeds = [rng.resolve_seed(seed) for seed in seeds]
        halves.T[:] = [divmod(seed, 2**64) for seed in seeds]
    return Seeding(envs, seeds, rng.stream_keys(0, rng.ENVIRONMENTS, *halves, 0))
