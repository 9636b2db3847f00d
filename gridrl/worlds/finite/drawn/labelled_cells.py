"""How a user's world whose states are pairs is laid out: as a floor, or as a table of the pairs."""

import numbers
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from gridrl.maps.grids import MAX_CELLS
from gridrl.worlds.finite.reading import numbering

if TYPE_CHECKING:
    from gridrl.worlds.finite.world import FiniteWorld

_MOST_CELLS_PER_STATE = 64  # pairs spread more thinly than this are not a map
_LEAST_STEERING = 0.01  # cells a step


def labelled_cells(world: "FiniteWorld") -> NDArray[np.int64] | None:
    """Each state's row and column, or None if the world is no map."""
    if not world.labels or not all(map(_is_cell, world.labels)):
        return None
    cells = np.array(world.labels, np.int64)
    compact = np.prod(np.ptp(cells, axis=0) + 1.0) <= min(MAX_CELLS, _MOST_CELLS_PER_STATE * len(cells))
    return cells if compact and _moves_as_on_a_map(world, cells) else None


def labelled_pairs(world: "FiniteWorld") -> tuple[NDArray[np.int64], list[list[Any]]] | None:
    """Each state's place in a table of pairs, and the headings of its rows and columns; or None for other states."""
    if not world.labels or not all(isinstance(label, tuple) and len(label) == 2 for label in world.labels):
        return None
    parts = list(zip(*world.labels, strict=True))
    headings = [sorted(set(part)) if _are_numbers(part) else list(dict.fromkeys(part)) for part in parts]
    if len(headings[0]) * len(headings[1]) > _MOST_CELLS_PER_STATE * len(world.labels):
        return None
    places = [list(map(numbering(names).__getitem__, part)) for names, part in zip(headings, parts, strict=True)]
    return np.transpose(places), headings


def _moves_as_on_a_map(world: "FiniteWorld", cells: NDArray[np.int64]) -> bool:
    """On a floor most moves are short, some are one cell along each axis, and the action steers along both.

    So pairs such as (stock, day) or (servers, priority) are no cells.
    """
    model = world.model
    states, actions, outcomes = np.nonzero(model.possible & ~model.terminal & model.reachable[:, None, None])
    chance = model.probability[states, actions, outcomes]
    rows, columns = np.abs(cells[model.successor[states, actions, outcomes]] - cells[states]).T
    drift = np.einsum("sao,saox->sax", model.probability, cells[model.successor] - cells[:, None, None])
    choices = (model.legal & model.reachable[:, None])[..., None]
    steered = drift.max(axis=1, where=choices, initial=-np.inf) - drift.min(axis=1, where=choices, initial=np.inf)
    chance = chance * (rows + columns > 0)
    long = np.ptp(cells, axis=0) > 0
    single = [chance[(along == 1) & (across == 0)].sum() for along, across in ((rows, columns), (columns, rows))]
    short = chance[np.maximum(rows, columns) <= 2].sum()
    steers = (steered.max(axis=0)[long] > _LEAST_STEERING).all() or model.actions == 1
    return bool(steers and short >= 0.8 * chance.sum() and (np.array(single)[long] >= 0.05 * chance.sum()).all())


def _are_numbers(values: Any) -> bool:
    return all(isinstance(value, numbers.Real) for value in values)


def _is_cell(label: Any) -> bool:
    return (
        isinstance(label, tuple)
        and len(label) == 2
        and all(isinstance(part, numbers.Integral) and abs(int(part)) < 2**31 for part in label)
    )
