"""The agent's view: the square ahead of it, with the agent in the middle of the last row.

Light starts at the agent, and is worked out a row at a time towards the far one, as a bit for each column. `look` does
it plainly, for a view of any size. `look_in_words` gives the same for the usual sizes, with about half the work.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from gridrl.compile.columns import Fixed, copy_items, fixed, new_columns, size
from gridrl.compile.jit import i64, index, inlined
from gridrl.compile.words import reversed_bytes, word_at
from gridrl.worlds.minigrid.cells import CELLS, IN_IMAGES, OPAQUE

U = np.uint64
Cells = NDArray[np.uint8]

WIDEST_IN_WORDS = 7

_THREE, _EIGHT = fixed(3), fixed(8)
_CODES = IN_IMAGES.ravel()
_EACH_BYTE = U(0x0101010101010101)
_HALVES = np.array([0x00FF00FF00FF00FF, 0x0000FFFF0000FFFF, 0x00000000FFFFFFFF], U)  # of 2, 4 and 8 bytes


@inlined
def put_cell(out: Cells, position: int, cell: int) -> None:
    copy_items(out, position, _CODES, 3 * cell, _THREE)


@inlined
def _passed_on(arriving: Any, clear: Any, side: int) -> Any:
    """Light runs both ways along clear cells. Each of those lights its neighbours, and the three cells beyond."""
    lit = arriving & clear
    lit |= (lit + clear ^ clear) & clear  # a carry runs towards the high bits
    reach = 1
    while reach < side:  # and the other way, each round doubles how far it has run
        lit |= lit >> reach & clear
        clear = clear & clear >> reach
        reach *= 2
    return (lit | lit << 1 | lit >> 1) & (1 << side) - 1


@inlined
def look(
    grid: Cells, corner: int, forward: int, right: int, width: Fixed, blocks: bool, out: Cells, first: int
) -> None:
    """`corner` is the far left cell's place, and the next two are steps in the grid. `blocks` is whether walls do."""
    side = size(width)
    arriving = 1 << side // 2
    for row in range(side - 1, -1, -1):
        lit, leftmost = -1, corner - row * forward
        if blocks:
            clear = 0
            for column in range(side):
                clear |= i64(grid[index(leftmost + column * right)] < OPAQUE) << column
            onward = _passed_on(arriving, clear, side)
            lit, arriving = arriving | onward, onward
        for column in range(side):
            cell = i64(grid[index(leftmost + column * right)])
            put_cell(out, first + 3 * (column * side + row), cell * (lit >> column & 1))  # 0 is `UNSEEN`


# By the light that arrives at a row, and then by its opaque cells. A narrower view has those beyond it set as opaque.
_PASSED_ON = _passed_on(np.arange(128)[:, None], 127 - np.arange(128), WIDEST_IN_WORDS).astype(np.uint8).ravel()
# By two cells, read as one number: their six codes, and two bytes to spare.
_PAIRS = np.zeros((CELLS, 256, 8), np.uint8)
_PAIRS[:, :CELLS, :3], _PAIRS[:, :CELLS, 3:6] = IN_IMAGES, IN_IMAGES[:, None]
_PAIR_CODES = _PAIRS.ravel()


@inlined
def look_in_words(
    grid: Cells, corner: int, forward: int, right: int, width: Fixed, blocks: bool, out: Cells, first: int
) -> None:
    """Each column of the view is one number, with a byte for each row."""
    side, columns = size(width), new_columns(U(0), _EIGHT)
    rows_lie_along = abs(right) == 1  # the grid's rows; otherwise the view's columns do
    along, between = (right, -forward) if rows_lie_along else (-forward, right)
    for number in range(side):
        word = word_at(grid, corner + number * between - 7 * (along < 0))
        columns[number] = reversed_bytes(word) if along < 0 else word
    if rows_lie_along:
        _transpose(columns)
    if blocks:
        opaque = _EACH_BYTE * U(128 - (1 << side))
        for column in range(side):
            opaque |= (columns[column] // U(OPAQUE) & _EACH_BYTE) << U(column)
        lit, arriving = U(0), U(1 << side // 2)
        for step in range(side):
            onward = U(_PASSED_ON[arriving << U(7) | opaque >> U(8 * (side - 1 - step)) & U(127)])
            lit, arriving = lit << U(8) | arriving | onward, onward
        for column in range(side):
            columns[column] &= (lit >> U(column) & _EACH_BYTE) * U(255)
    for column in range(side):
        word, position = columns[column], first + 3 * side * column
        for pair in range(side // 2):
            copy_items(out, position + 6 * pair, _PAIR_CODES, 8 * i64(word >> U(16 * pair) & U(0xFFFF)), _EIGHT)
        put_cell(out, position + 3 * (side - 1), i64(word >> U(8 * (side - 1)) & U(255)))


@inlined
def _transpose(words: NDArray[np.uint64]) -> None:
    """Eight by eight bytes: swap across the diagonal in squares of two, then of four, then of eight."""
    for level in range(3):
        for pair in range(4):
            span = 1 << level
            upper = pair + (pair & -span)
            differing = (words[upper] >> U(8 * span) ^ words[upper + span]) & _HALVES[level]
            words[upper] ^= differing << U(8 * span)
            words[upper + span] ^= differing
