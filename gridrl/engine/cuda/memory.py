"""Moving arrays, and named tuples of them, to and from the GPU. A copy waits for the kernels before it."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from numba import cuda
from numba.cuda.cudadrv.driver import CudaAPIError
from numpy.typing import NDArray

from gridrl.engine.cuda.launching import SIMULATED
from gridrl.errors import GridrlError, TooLargeError

DeviceArray = Any  # numba-cuda's DeviceNDArray, which has a __cuda_array_interface__

_OUT_OF_MEMORY = 2  # the driver's error code
_DLPACK_GPU = 2  # DLPack's code for CUDA device memory


def on_gpu(value: Any) -> Any:
    """The same structure with a copy of each array. A host array would be copied both ways at every launch."""
    if isinstance(value, np.ndarray):
        return cuda.to_device(np.ascontiguousarray(value))
    if isinstance(value, dict):
        return {key: on_gpu(each) for key, each in value.items()}
    if isinstance(value, tuple):
        fields = [on_gpu(each) for each in value]
        return type(value)(*fields) if hasattr(value, "_fields") else tuple(fields)
    return value


def borrowed(value: Any) -> DeviceArray | None:
    """A view of any library's array on the GPU, or None if `value` isn't one.

    The view is on the default stream: on one of its own, its copies would return before they were done.
    """
    if getattr(value, "__cuda_ndarray__", False):
        return value.bind(0)
    value = value.detach() if hasattr(value, "detach") else value  # PyTorch exports no tensor that has a gradient
    if not hasattr(value, "__cuda_array_interface__"):
        return None
    if hasattr(value, "__dlpack_device__"):
        kind, number = value.__dlpack_device__()
        if kind == _DLPACK_GPU and number != current_gpu():
            raise GridrlError(f"expected an array on GPU {current_gpu()}, and this one is on GPU {number}")
    return cuda.as_cuda_array(value).bind(0)


def on_host(value: Any) -> Any:
    """A NumPy copy of an array on the GPU. Anything else passes through."""
    view = borrowed(value)
    if view is None:
        return value
    return view.copy_to_host()


def current_gpu() -> int:
    return 0 if SIMULATED else int(cuda.get_current_device().id)


def size_of(value: Any) -> int:
    if isinstance(value, tuple):
        return sum(map(size_of, value))
    return value.nbytes if isinstance(value, np.ndarray) else 0


def upload(pairs: Iterable[tuple[NDArray[Any], DeviceArray]]) -> None:
    for host, device in pairs:
        if host.size:
            device.copy_to_device(host)


def download(pairs: Iterable[tuple[NDArray[Any], DeviceArray]]) -> None:
    for host, device in pairs:
        if host.size:
            device.copy_to_host(host)


@contextmanager
def room_for(what: str, size: int, advice: str) -> Iterator[None]:
    """Name a failed allocation. Asking first would mislead: numba-cuda holds freed memory until it runs short."""
    try:
        yield
    except CudaAPIError as error:
        if error.code != _OUT_OF_MEMORY:
            raise
        total = cuda.current_context().get_memory_info().total
        raise TooLargeError(
            f"{what} would need {size / 1e9:,.1f} GB of GPU memory, and less than that is free "
            f"of the GPU's {total / 1e9:,.1f} GB; {advice}"
        ) from None
