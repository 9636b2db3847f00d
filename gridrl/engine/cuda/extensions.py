"""What numba-cuda's compiler must be taught before it compiles the CPU's code to the same effect."""

from typing import Any, ClassVar

import numpy as np
from numba.cuda import libdevice, types
from numba.cuda.extending import overload, overload_method
from numba.cuda.typing.collections import NamedTupleAttribute
from numba.cuda.typing.templates import infer_getattr

from gridrl.compile import jit

_exposed: set[tuple[type, str]] = set()


def expose_methods() -> None:
    """numba-cuda has a register of methods of its own. Classes add to `jit.METHODS` as they are imported."""
    for method in jit.METHODS.keys() - _exposed:
        jit.expose_method(overload_method, *method)
        _exposed.add(method)


@infer_getattr
class _FieldsFirst(NamedTupleAttribute):
    """Whatever is declared for CUDA alone is tried first, so our methods would hide fields of the same name."""

    metadata: ClassVar = {"target": "cuda"}


@overload(jit.product, target="cuda", strict=False)
def _unfused_product(left: Any, right: Any) -> Any:
    """Neither NVVM nor the assembler fuses a multiplication that states its rounding."""
    if left == right == types.float32:
        return lambda left, right: libdevice.fmul_rn(left, right)
    return lambda left, right: libdevice.dmul_rn(left, right)


@overload(np.floor, target="cuda", strict=False)
def _floor(number: Any) -> Any:
    """numba-cuda has only `math.floor`, which on a CPU gives an integer, and so can't take an infinity."""
    return (lambda number: libdevice.floor(number)) if number == types.float64 else None
