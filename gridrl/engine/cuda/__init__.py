"""The same kernels on a CUDA GPU. Call `require_gpu` before importing the modules here: they need the extra."""

import re
from collections.abc import Callable
from importlib.util import find_spec
from typing import TYPE_CHECKING

from gridrl.errors import UnavailableError

if TYPE_CHECKING:
    from gridrl.engine.cuda.training import Gpu
    from gridrl.engine.learners import Learners

_INSTALL = 'in the gridrl folder, run pip install ".[cuda]", or ".[cuda12]" for a CUDA 12 driver'


def training_backend() -> Callable[["Learners"], "Gpu"]:
    require_gpu()
    from gridrl.engine.cuda.training import Gpu

    return Gpu


def require_gpu() -> None:
    """Raise `UnavailableError`, with the cause, unless a kernel can run."""
    # Without numba-cuda, `numba.cuda` still imports: it is then Numba's own, deprecated, target.
    if find_spec("numba_cuda") is None:
        raise _unavailable(f"numba-cuda is not installed; {_INSTALL}")
    try:
        from numba import cuda
    except ImportError as error:
        raise _unavailable(f"numba-cuda doesn't load ({_one_line(error)}); {_INSTALL}") from error
    if not cuda.is_available():
        raise _unavailable(_cause(cuda.cuda_error()))
    from gridrl.engine.cuda.launching import try_a_launch

    try:
        try_a_launch()
    except Exception as error:  # the driver, the compiler and the linker each have classes of their own
        raise _unavailable(_why_no_launch(_one_line(error))) from error


def free_gpu_memory() -> float:
    """In bytes. The simulator's is infinite."""
    from numba import cuda

    return cuda.current_context().get_memory_info().free


def _why_no_launch(message: str) -> str:
    if versions := re.search(r"Unsupported \.version (\S+); current version is '(\S+)'", message):
        return (
            f"CUDA's linker, nvJitLink, is older than its compiler, NVVM: it reads PTX {versions[2]} and was given "
            f"{versions[1]}. Some releases of PyTorch pin an old linker. Install the release of nvidia-nvvm "
            "(nvidia-cuda-nvcc-cu12 for CUDA 12) that has the same first two numbers as nvidia-nvjitlink in `pip list`"
        )
    if "module 'numpy' has no attribute" in message:
        return f"NumPy is too new for numba-cuda ({message}); {_INSTALL}"
    return (
        f"a trial kernel failed ({message}). The GPU may be full or in exclusive use; this process may have been "
        'forked after using it; or the GPU or its driver may be too old for CUDA 13, and need the extra "cuda12"'
    )


def _cause(driver_error: object) -> str:
    if driver_error is None:
        return f"CUDA's compiler library, NVVM, is missing; {_INSTALL}"
    message = _one_line(driver_error)
    if "cannot be found" in message:
        return "no NVIDIA driver is installed"
    if "NO_DEVICE" in message:
        return "the NVIDIA driver finds no GPU; if there is one, check CUDA_VISIBLE_DEVICES"
    return f"the NVIDIA driver doesn't start ({message})"


def _unavailable(cause: str) -> UnavailableError:
    return UnavailableError(f'device "cuda" is unavailable: {cause}')


def _one_line(error: object) -> str:
    return " ".join(str(error).split())
