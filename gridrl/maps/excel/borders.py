"""Which of a sheet's cell borders are walls, and which are only grid lines or outlines."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from gridrl.maps.grids import Cell, cells_of
from gridrl.maps.legend.entries import Legend
from gridrl.maps.legend.refusal import Doubt
from gridrl.maps.table import THICK, THIN

NAMES = {THIN: "thin-border", THICK: "thick-border"}


def partitions_of(
    borders: NDArray[np.uint8],
    floor: NDArray[np.bool_],
    bare: NDArray[np.bool_],
    legend: Legend,
    where: Callable[[Cell], str],
) -> tuple[NDArray[np.uint8] | None, list[Doubt]]:
    """The sides of floor cells that a border closes, as `Layout` takes them, and the borders that are in doubt.

    A thick border is a wall. A thin one is in doubt if it crosses `bare` floor, which has no label or colour of its
    own to outline. Borders between all the bare cells are grid lines.
    """
    inside = {THICK: _inner_sides(floor), THIN: _inner_sides(bare)}
    grid_lines = borders[inside[THIN]].min() if inside[THIN].sum() > 2 else 0
    closed, doubts = np.zeros(borders.shape, bool), []
    for weight, name in NAMES.items():
        drawn, role = (borders == weight) & inside[weight], legend.given.get(name)
        if not drawn.any() or role == "free" or (role is None and weight == grid_lines):
            continue
        if role is None and weight == THIN:
            first = where(cells_of(drawn.any(axis=0), most=1)[0])
            guess = "free" if 2 * drawn.sum() > inside[THIN].sum() else "wall"
            doubts.append(
                Doubt(name, "thin borders across the floor", first, int(drawn.sum()) // 2, guess, unit="side")
            )
        closed |= drawn
    return np.packbits(closed, axis=0, bitorder="little")[0] if closed.any() else None, doubts


def as_walls(borders: NDArray[np.uint8], legend: Legend) -> NDArray[np.bool_]:
    """By side, the borders whose weight means a wall."""
    weights = [
        each for each, name in NAMES.items() if legend.given.get(name, "wall" if each == THICK else "") == "wall"
    ]
    return np.isin(borders, weights)


def _inner_sides(cells: NDArray[np.bool_]) -> NDArray[np.bool_]:
    """By side, the cells whose neighbour there is one of them too."""
    padded = np.pad(cells, 1)
    return np.asarray(cells & np.array([padded[:-2, 1:-1], padded[1:-1, 2:], padded[2:, 1:-1], padded[1:-1, :-2]]))
