"""Asking the processor for memory before it is needed."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numpy.typing import NDArray

from gridrl.compile.columns import in_place

_FOR_WRITING, _INTO_SECOND_LEVEL, _DATA = 1, 2, 1


def prefetch(array: NDArray[Any], first: int, count: int) -> None:
    """Start loading both ends of `count` items of a flat array. It is only a hint, so any position is safe."""


def _prefetch(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    kind, (items, first, count) = signature.args[0], arguments
    start = items if isinstance(kind, types.CPointer) else context.make_array(kind)(context, builder, items).data
    options = [cgutils.int32_t(each) for each in (_FOR_WRITING, _INTO_SECOND_LEVEL, _DATA)]
    function = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, *[cgutils.int32_t] * len(options)])
    hint = cgutils.get_or_insert_function(builder.module, function, "llvm.prefetch.p0")
    for position in (first, builder.add(first, builder.sub(count, count.type(1)))):
        builder.call(hint, [builder.bitcast(builder.gep(start, [position]), cgutils.voidptr_t), *options])
    return context.get_dummy_value()


in_place(prefetch, lambda array, first, count: types.none, _prefetch)
