"""Compiling for the GPU and launching on it. Everything goes on the default stream, and so happens in order."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np
from numba import cuda

from gridrl.compile import jit
from gridrl.compile.stages.linker import is_stable, key_of, run_program
from gridrl.compile.stages.program import Program

SIMULATED = bool(cuda.config.ENABLE_CUDASIM)
if not SIMULATED:  # the simulator runs plain Python, and has no compiler to extend
    from gridrl.engine.cuda import extensions

_USUAL_BLOCK = 64  # small, so that a few thousand threads still spread over every multiprocessor
# numba-cuda warns of smaller grids. Blocks with nothing to do cost a GPU next to nothing.
_FEWEST_BLOCKS = 1 if SIMULATED else 128


def gpu_kernel(function: Callable[..., None]) -> Any:
    """Compile on first use. The kernel must allow for more threads and blocks than it has work for."""
    if SIMULATED:
        return cuda.jit(function)
    # Without link-time optimisation, the PTX that the tests inspect is the PTX that runs.
    return jit.with_disk_cache(cuda.jit, function, {"lto": False})


def gpu_program(program: Program) -> Any:
    """A kernel of `(count, allowance, arguments)`, whose first `count` threads each run the program on one run."""
    return _kernel_named(key_of(program))


@functools.cache
def _kernel_named(key: str) -> Any:
    def run(count: int, allowance: int, arguments: tuple[Any, ...]) -> None:
        thread = np.int64(cuda.grid(1))
        if thread < count:
            run_program(key, (thread, thread + 1, allowance), arguments)  # type: ignore[arg-type]

    run.__qualname__ = key
    return gpu_kernel(run) if is_stable(key) else cuda.jit(run)


def launch(kernel: Any, threads: int, *arguments: Any) -> None:
    """Queue a kernel on at least this many threads."""
    block = min(threads, _USUAL_BLOCK)
    if not SIMULATED:
        extensions.expose_methods()
    kernel[max(-(-threads // block), _FEWEST_BLOCKS), block](*arguments)


def try_a_launch() -> None:
    launch(_touch, 1, cuda.device_array(1, np.int64))
    cuda.synchronize()


@gpu_kernel
def _touch(cell: Any) -> None:
    if cuda.grid(1) == 0:
        cell[0] = 1
