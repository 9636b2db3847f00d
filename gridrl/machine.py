"""The memory and the cores that this process may use, which in a container or a Slurm job are not the machine's."""

import functools
import math
import os


def available_memory() -> int:
    """In bytes: the least of what the machine, any cgroup and any Slurm job have left."""
    import proclimits  # on first use, since most jobs are too small to ask
    import psutil

    rooms = [psutil.virtual_memory().available]
    if budget := proclimits.get_memory_budget():
        rooms.append(budget.available)
    # Slurm may enforce its limits by watching the job, with no cgroup.
    if megabytes := _slurm("MEM_PER_NODE") or _slurm("MEM_PER_CPU") * _slurm("CPUS_ON_NODE"):
        rooms.append(megabytes * 2**20 - psutil.Process().memory_info().rss)
    return max(0, min(rooms))


def usable_cores() -> int:
    own = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return min(own, _cgroup_cores() or own, _slurm("CPUS_PER_TASK") or _slurm("CPUS_ON_NODE") or own)


@functools.cache  # it takes several files to read, and each call of `train` asks
def _cgroup_cores() -> int:
    import proclimits

    return math.ceil(proclimits.get_cpu_limit() or 0)


def _slurm(name: str) -> int:
    """0 if there is no such limit."""
    value = os.environ.get(f"SLURM_{name}", "")
    return int(value) if value.isdecimal() else 0
