"""Layouts as text art and as Moving AI maps."""

from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from gridrl.errors import MapError
from gridrl.files import FilePath, replacing
from gridrl.maps.legend import ARROWS, GOAL, START, WALL
from gridrl.maps.source import quoted

if TYPE_CHECKING:
    from gridrl.maps.layout import Layout

_SEPARATORS = {".txt": "", ".csv": ",", ".tsv": "\t"}
_PARTS = {"S": START, "G": GOAL, "^": 1, ">": 2, "v": 4, "<": 8, "#": WALL}
_SYMBOLS = ["".join(part for part, bit in _PARTS.items() if meaning & bit) or "." for meaning in range(WALL + 1)]


def drawn(grid: NDArray[np.bool_] | NDArray[np.uint8], characters: str) -> list[str]:
    """A string for each row, with `characters[value]` for each cell."""
    letters = np.frombuffer(characters.encode(), np.uint8)[grid.astype(np.uint8)]
    return [row.tobytes().decode() for row in letters]


def as_text(layout: "Layout", separator: str = "") -> str:
    if (layout.exits == 0).any():
        cell = layout.cell(int(np.argmin(layout.exits)))
        raise MapError(f"text has no symbol for the cell {cell}, which is free and has no way out")
    meanings = layout.exits % ARROWS + layout.walls * np.uint8(WALL)
    for cells, mark in ((layout.starts, START), (layout.goals, GOAL)):
        for cell in cells:
            meanings[cell] |= mark
    if any(len(_SYMBOLS[meaning]) > 1 for meaning in np.unique(meanings)):
        if layout.shape[1] == 1:
            raise MapError("text can't hold a single column with several arrows or marks in one cell")
        separator = separator or ","
    return "".join(separator.join(map(_SYMBOLS.__getitem__, row.tobytes())) + "\n" for row in meanings)


def as_movingai(layout: "Layout") -> str:
    rows, columns = layout.shape
    return "\n".join(["type octile", f"height {rows}", f"width {columns}", "map", *drawn(layout.walls, ".@"), ""])


def save_layout(layout: "Layout", path: FilePath) -> None:
    suffix = Path(path).suffix.lower()
    if suffix != ".map" and suffix not in _SEPARATORS:
        raise MapError(f"a layout is saved as .txt, .csv, .tsv or .map, not {quoted(suffix)}")
    lost = ["position in metres"] if layout.frame else []
    if suffix == ".map":
        extras = {
            "start": layout.starts,
            "goal": layout.goals,
            "one-way cells": (layout.exits != ARROWS).any(),
        }
        lost += [name for name, present in extras.items() if present]
    if lost:
        raise MapError(
            f"a {suffix} file can't hold this layout's {' or '.join(lost)}; pass walls_only=True to save just the walls"
        )
    text = as_movingai(layout) if suffix == ".map" else as_text(layout, _SEPARATORS[suffix])
    with replacing(path) as draft:
        draft.write_bytes(text.encode())
