"""A map for a terminal, at one character a cell."""

from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

from gridrl.maps.layout import ALL_EXITS, Cell, Layout

Characters = NDArray[np.str_]  # (rows, columns)

_BY_EXITS = np.array(list("o^>+v|++<+-++++."))  # thinner than a route's arrows, so that the two can be told apart


def floor_characters(layout: Layout) -> Characters:
    return np.select([layout.obstacles, layout.walls], ["#", ":"], _BY_EXITS[drawn_exits(layout)])


def drawn_exits(layout: Layout) -> NDArray[np.uint8]:
    """The exits as arrows show them: a thin wall between two cells is no one-way sign."""
    exits = layout.exits if layout.partitions is None else layout.exits | layout.partitions
    return np.where(layout.walls, ALL_EXITS, exits)


def mark(characters: Characters, cells: Iterable[Cell], symbol: str) -> None:
    for row, column in cells:
        characters[row, column] = symbol


def as_lines(characters: Characters) -> list[str]:
    return np.ascontiguousarray(characters).view(f"U{characters.shape[1]}").ravel().tolist()
