"""Whether a user's world, whose states are pairs of numbers, is a map."""

import numbers
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from gridrl.maps.grids import MAX_CELLS

if TYPE_CHECKING:
    from gridrl.worlds.finite.world import FiniteWorld

_MOST_CELLS_PER_STATE = 64  # pairs spread more thinly than this are not a map


def labelled_cells(world: "FiniteWorld") -> NDArray[np.int64] | None:
    """Each state's row and column, or None if the world is no map."""
    if not world.labels or not all(map(_is_cell, world.labels)):
        return None
    cells = np.array(world.labels, np.int64)
    compact = np.prod(np.ptp(cells, axis=0) + 1.0) <= min(MAX_CELLS, _MOST_CELLS_PER_STATE * len(cells))
    return cells if compact and _moves_as_on_a_map(world, cells) else None


def _moves_as_on_a_map(world: "FiniteWorld", cells: NDArray[np.int64]) -> bool:
    """Pairs such as (stock, day) are no cells. On a map most moves are short, and along each axis some are one cell."""
    model = world.model
    states, actions, outcomes = np.nonzero(model.possible & ~model.terminal & model.reachable[:, None, None])
    chance = model.probability[states, actions, outcomes]
    rows, columns = np.abs(cells[model.successor[states, actions, outcomes]] - cells[states]).T
    chance = chance * (rows + columns > 0)
    long = np.ptp(cells, axis=0) > 0
    single = [chance[(along == 1) & (across == 0)].sum() for along, across in ((rows, columns), (columns, rows))]
    short = chance[np.maximum(rows, columns) <= 2].sum()
    return bool(short >= 0.8 * chance.sum() and (np.array(single)[long] >= 0.05 * chance.sum()).all())


def _is_cell(label: Any) -> bool:
    return (
        isinstance(label, tuple)
        and len(label) == 2
        and all(isinstance(part, numbers.Integral) and abs(int(part)) < 2**31 for part in label)
    )
