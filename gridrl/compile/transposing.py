"""Fetching a short row for each lane, and laying them out by column, as vectorised loops read them.

LLVM can read rows that lie one after another, but without 512-bit vectors that takes it four times the shuffles.
"""

import functools
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numpy.typing import NDArray

from gridrl.compile.columns import in_place

Pointer = NDArray[Any]

GROUP = 8  # lanes
SIDE = 4  # a shuffle is quick within 128 bits, so a group is transposed as two squares of 32-bit items

_INDEX = ir.IntType(32)
_ITEMS = (0, 4, 1, 5), (2, 6, 3, 7)  # interleave the low halves of two squares' rows, or the high ones
_PAIRS = (0, 1, 4, 5), (2, 3, 6, 7)


def transpose_rows(target: Pointer, lanes: int, lane: int, source: Pointer, starts: Pointer, offset: int) -> None:
    """For a group of lanes from `lane` on, copy the `SIDE` items at `starts[lane] + offset` into `target`'s columns."""
    for each in range(lane, lane + GROUP):
        first = starts[each] + offset
        target[offset * lanes + each :: lanes][:SIDE] = source[first : first + SIDE]


def _transpose_rows(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    target, lanes, lane, source, starts, offset = arguments

    def vector_at(pointer: Any, length: int, *positions: Any) -> Any:
        item = builder.gep(pointer, [functools.reduce(builder.add, positions)])
        return builder.bitcast(item, ir.VectorType(context.get_data_type(signature.args[0].dtype), length).as_pointer())

    def shuffled(one: Any, other: Any, order: Any) -> Any:
        return builder.shuffle_vector(one, other, ir.VectorType(_INDEX, len(order))(list(order)))

    def mixed(one: Any, other: Any, order: tuple[int, ...]) -> Any:
        """The same shuffle in both squares."""
        return shuffled(one, other, [square + n // SIDE * GROUP + n % SIDE for square in (0, SIDE) for n in order])

    firsts = [builder.load(builder.gep(starts, [builder.add(lane, cgutils.intp_t(each))])) for each in range(GROUP)]
    rows = [builder.load(vector_at(source, SIDE, builder.sext(each, offset.type), offset), align=4) for each in firsts]
    joined = [shuffled(rows[n], rows[n + SIDE], range(GROUP)) for n in range(SIDE)]
    for number in range(SIDE):
        upper, lower = (mixed(joined[n], joined[n + 1], _ITEMS[number // 2]) for n in (0, 2))
        column = builder.mul(lanes, builder.add(offset, cgutils.intp_t(number)))
        builder.store(mixed(upper, lower, _PAIRS[number % 2]), vector_at(target, GROUP, column, lane), align=4)
    return context.get_dummy_value()


in_place(transpose_rows, lambda target, lanes, lane, source, starts, offset: types.none, _transpose_rows)
