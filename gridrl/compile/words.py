"""Eight bytes at a time, as one number whose lowest bits are the first byte. No index is checked."""

from typing import Any

import numpy as np
from numba import types
from numba.core import cgutils
from numpy.typing import NDArray

from gridrl.compile.columns import in_place


def word_at(array: NDArray[np.uint8 | np.bool_], position: int) -> np.uint64:
    return np.uint64(int.from_bytes(array[position : position + 8].tobytes(), "little"))


def reversed_bytes(word: np.uint64) -> np.uint64:
    return word.byteswap()


def _word_at(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    """Every processor that Numba supports stores a number's lowest byte first."""
    data = context.make_array(signature.args[0])(context, builder, arguments[0]).data
    address = builder.gep(data, [context.cast(builder, arguments[1], signature.args[1], types.intp)], inbounds=True)
    return builder.load(builder.bitcast(address, cgutils.intp_t.as_pointer()), align=1)


in_place(word_at, lambda array, position: types.uint64, _word_at)
in_place(reversed_bytes, lambda word: word, lambda context, builder, _, given: builder.bswap(given[0]))
