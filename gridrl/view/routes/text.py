"""Maps and routes for a terminal, at one character a cell."""

from collections.abc import Sequence
from itertools import pairwise

from gridrl.drawing.characters import as_lines, floor_characters, mark
from gridrl.maps.layout import Cell, Layout
from gridrl.maps.moves import OFFSETS
from gridrl.planning.routes import Route

_ARROWS = dict(zip(map(tuple, OFFSETS.tolist()), "↑→↓←↗↘↙↖", strict=True))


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
