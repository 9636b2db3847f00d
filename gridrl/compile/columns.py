"""Tuples of arrays, one a field, which is the layout that LLVM can vectorise a loop over.

Each function here is plain Python, and has a compiled twin that is emitted in place in its caller. No index is checked.
"""

import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from numba import types
from numba.core import cgutils
from numba.extending import lower_builtin, type_callable
from numba.np.arrayobj import populate_array
from numpy.typing import NDArray

Columns = Any  # an array, or a tuple of them; tuples may be named, and may nest
Row = Any  # a number, or tuples of them in the same shape
Fixed = tuple[tuple[()], ...]


def fixed(count: int) -> Fixed:
    """A number that the compiler knows, since a tuple's length is part of its type. `size` reads it."""
    return ((),) * count


def size(count: Fixed | int) -> int:
    return len(count) if isinstance(count, tuple) else count


def new_columns(model: Row, *sizes: Fixed | int) -> Columns:
    """Flat arrays of zeros, one for each number in `model`.

    In compiled code the sizes must be `fixed`, and the arrays are on the caller's stack: it can't return them.
    """
    if isinstance(model, tuple):
        return rebuilt(model, [new_columns(each, *sizes) for each in model])
    return np.zeros(math.prod(map(size, sizes)), type(model))


def row_of(columns: Columns, position: Any) -> Row:
    if isinstance(columns, tuple):
        return rebuilt(columns, [row_of(each, position) for each in columns])
    return columns[position]


def put_row(columns: Columns, position: Any, row: Row) -> None:
    if isinstance(columns, tuple):
        for column, value in zip(columns, row, strict=True):
            put_row(column, position, value)
    else:
        columns[position] = row


def copy_items(target: NDArray[Any], start: Any, source: NDArray[Any], first: Any, count: Fixed) -> None:
    """`count` items in one SIMD move."""
    target[start : start + len(count)] = source[first : first + len(count)]


def like(model: Row, row: Row) -> Row:
    """The row's numbers in the model's types and tuples. A number alone serves for a tuple of one."""
    if not isinstance(model, tuple):
        return type(model)(row)
    items = row if isinstance(row, tuple) else (row,)
    return rebuilt(model, [like(*pair) for pair in zip(model, items, strict=True)])


def real(number: Any) -> float:
    """Python's own float. Compiled, `float` would leave a float32 as it is."""
    return float(number)


def read_only(array: NDArray[Any]) -> NDArray[Any]:
    array.flags.writeable = False
    return array


def lowest_bit(bits: int) -> int:
    """Its position."""
    return (int(bits) & -int(bits)).bit_length() - 1


def rebuilt(model: Any, items: list[Any]) -> Any:
    return type(model)(*items) if hasattr(model, "_fields") else tuple(items)


def in_place(function: Callable[..., Any], typer: Callable[..., Any], generate: Callable[..., Any]) -> None:
    """Give a Python function a compiled twin. Unlike an overload it has no frame, and is quick to compile."""
    type_callable(function)(lambda context: typer)
    lower_builtin(function, types.VarArg(types.Any))(generate)


def mapped(kind: Any, leaf: Callable[[Any], Any]) -> Any:
    """A tuple's type, with `leaf` applied to the type of each field."""
    if not isinstance(kind, types.BaseTuple):
        return leaf(kind)
    return types.BaseTuple.from_types([mapped(each, leaf) for each in kind], getattr(kind, "instance_class", None))


def on_stack(context: Any, builder: Any, kind: Any, length: int) -> Any:
    if isinstance(kind, types.BaseTuple):
        return context.make_tuple(builder, kind, [on_stack(context, builder, each, length) for each in kind])
    item = context.get_data_type(kind.dtype)
    data, width = cgutils.alloca_once(builder, item, size=max(length, 1)), context.get_abi_sizeof(item)
    data.align = 64 if length * width >= 64 else width
    cgutils.memset(builder, data, cgutils.intp_t(length * width), 0)
    array = context.make_array(kind)(context, builder)
    shape, strides = [cgutils.intp_t(length)], [cgutils.intp_t(width)]
    populate_array(array, data=data, shape=shape, strides=strides, itemsize=strides[0], meminfo=None)
    return array._getvalue()


def get_item(context: Any, builder: Any, kind: Any, columns: Any, position: Any) -> Any:
    if isinstance(kind, types.BaseTuple):
        parts = zip(kind, cgutils.unpack_tuple(builder, columns, len(kind)), strict=True)
        items = [get_item(context, builder, *part, position) for part in parts]
        return context.make_tuple(builder, item_type(kind), items)
    return context.get_function(operator.getitem, item_type(kind)(kind, types.uintp))(builder, (columns, position))


def item_type(columns: Any) -> Any:
    return mapped(columns, lambda array: array.dtype if array.ndim == 1 else array.copy(ndim=array.ndim - 1))


def _set_item(context: Any, builder: Any, kinds: Any, columns: Any, position: Any, row: Any) -> None:
    kind, given = kinds
    if isinstance(kind, types.BaseTuple):
        unpacked = (cgutils.unpack_tuple(builder, each, len(kind)) for each in (columns, row))
        for *pair, column, value in zip(kind, given, *unpacked, strict=True):
            _set_item(context, builder, pair, column, position, value)
    else:
        context.get_function(operator.setitem, types.none(kind, types.uintp, given))(builder, (columns, position, row))


def _unsigned(context: Any, builder: Any, signature: Any, arguments: Any, number: int) -> Any:
    return context.cast(builder, arguments[number], signature.args[number], types.uintp)


def _for_gpu(builder: Any) -> bool:
    return "nvptx" in builder.module.triple


def _size(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    [kind] = signature.args
    return (
        cgutils.intp_t(len(kind))
        if isinstance(kind, types.BaseTuple)
        else _unsigned(context, builder, signature, arguments, 0)
    )


def _new_columns(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    return on_stack(context, builder, signature.return_type, math.prod(map(len, signature.args[1:])))


def _row_of(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    return get_item(
        context, builder, signature.args[0], arguments[0], _unsigned(context, builder, signature, arguments, 1)
    )


def _put_row(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    position = _unsigned(context, builder, signature, arguments, 1)
    _set_item(context, builder, signature.args[::2], arguments[0], position, arguments[2])
    return context.get_dummy_value()


def _copy_items(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    def address(number: int) -> Any:
        data = context.make_array(signature.args[number])(context, builder, arguments[number]).data
        return builder.gep(data, [_unsigned(context, builder, signature, arguments, number + 1)], inbounds=True)

    count, width = len(signature.args[4]), signature.args[0].dtype.bitwidth // 8
    target, source = address(0), address(2)
    if _for_gpu(builder):  # where memcpy goes byte by byte
        for item in map(cgutils.intp_t, range(count)):
            builder.store(builder.load(builder.gep(source, [item])), builder.gep(target, [item]))
    else:
        cgutils.raw_memcpy(builder, target, source, cgutils.intp_t(count), width)
    return context.get_dummy_value()


def _converted(context: Any, builder: Any, value: Any, given: Any, wanted: Any) -> Any:
    if not isinstance(wanted, types.BaseTuple):
        return context.cast(builder, value, given, wanted)
    items = (
        zip(cgutils.unpack_tuple(builder, value, len(given)), given, strict=True)
        if isinstance(given, types.BaseTuple)
        else [(value, given)]
    )
    converted = [_converted(context, builder, *item, kind) for item, kind in zip(items, wanted, strict=True)]
    return context.make_tuple(builder, wanted, converted)


def _like_returned(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    """The last argument, in the type that is returned."""
    return _converted(context, builder, arguments[-1], signature.args[-1], signature.return_type)


def _read_only(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    context.nrt.incref(builder, signature.return_type, arguments[0])
    return arguments[0]


def _flat(model: Any) -> Any:
    return mapped(model, lambda number: types.Array(types.unliteral(number), 1, "C"))


in_place(lowest_bit, lambda bits: bits, lambda context, builder, _, given: builder.cttz(given[0], cgutils.true_bit))
in_place(real, lambda number: types.float64, _like_returned)
in_place(read_only, lambda array: array.copy(readonly=True), _read_only)
in_place(like, lambda model, row: model, _like_returned)
in_place(size, lambda count: types.intp, _size)
in_place(new_columns, lambda model, length, depth=None: _flat(model), _new_columns)
in_place(row_of, lambda columns, position: item_type(columns), _row_of)
in_place(put_row, lambda columns, position, row: types.none, _put_row)
in_place(copy_items, lambda target, start, source, first, count: types.none, _copy_items)
