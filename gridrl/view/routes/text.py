"""Maps and routes for a terminal, at one character a cell."""

from collections.abc import Iterable, Sequence
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from gridrl.maps.layout import ALL_EXITS, Cell, Layout
from gridrl.maps.moves import OFFSETS
from gridrl.planning.routes import Route

Characters = NDArray[np.str_]  # (rows, columns)

_ARROWS = dict(zip(map(tuple, OFFSETS.tolist()), "↑→↓←↗↘↙↖", strict=True))
_BY_EXITS = np.array(list("o^>+v|++<+-++++."))  # thinner than a route's arrows, so that the two can be told apart


def draw_routes(layout: Layout, routes: Sequence[Route], stops: Sequence[Cell] = ()) -> list[str]:
    """A string for each row: arrows from S to G, and X where a route that didn't arrive ends.

    The first nine `stops` are numbered, and the rest are *. Walls are #, cells too near one for the vehicle colons,
    and free cells dots.
    One-way cells are ^ > v <, | or - if they have two opposite ways out,
    and otherwise +.
    """
    characters = floor_characters(layout)
    for route in routes:
        for here, there in pairwise(route.cells):
            characters[here] = _ARROWS[there[0] - here[0], there[1] - here[1]]
    mark(characters, [route.goal for route in routes if route.goal is not None], "G")
    for number, stop in reversed(list(enumerate(stops, 1))):
        characters[stop] = str(number) if number < 10 else "*"
    mark(characters, [route.start for route in routes], "S")
    mark(characters, [route.cells[-1] for route in routes if not route.reached], "X")
    return as_lines(characters)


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
