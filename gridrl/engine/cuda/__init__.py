"""The same kernels on a CUDA GPU. Call `require_gpu` before importing the modules here: they need the extra."""

from collections.abc import Callable
from importlib.util import find_spec
from typing import TYPE_CHECKING

from gridrl.errors import UnavailableError

if TYPE_CHECKING:
    from gridrl.engine.cuda.training import Gpu
    from gridrl.engine.learners import Learners

_INSTALL = 'in the gridrl folder, run pip install ".[cuda]"'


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
        raise _unavailable(
            f"a trial kernel failed ({_one_line(error)}). The GPU may be full or in exclusive use, it or its driver "
            "may be too old for the installed CUDA libraries, or this process may have been forked after using it"
        ) from error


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
