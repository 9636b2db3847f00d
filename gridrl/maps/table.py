"""From rows of symbols to a `Layout`, for text and spreadsheets alike."""

from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

from gridrl.errors import MapError
from gridrl.maps.layout import ALL_EXITS, Cell, Layout, check_size
from gridrl.maps.legend import ARROWS, GOAL, ROLES, START, UNKNOWN, WALL, Legend, how_to_give, plain
from gridrl.maps.margins import Row, without_empty_sides, without_labels
from gridrl.maps.source import counted, quoted


def layout_from_rows(rows: list[Row], legend: Legend, notes: list[str], advice: str = "") -> Layout:
    """`rows` runs from the grid's first row to its last. `advice` ends an error about the cells."""
    if not isinstance(rows[0].cells, str):
        rows = without_labels(rows, notes)
    try:
        rows = without_empty_sides(rows, notes)
    except MapError as error:
        raise MapError(f"{error}{advice}") from None
    width = max(len(row.cells) for row in rows if not row.is_blank)
    check_size(len(rows), width)
    for index, row in enumerate(rows):
        if UNKNOWN in row.meanings:
            raise MapError(_unknown_symbol(row, index, legend) + advice)
    if blank := [row.line for row in rows if row.is_blank]:
        role = "walls" if legend[""] & WALL else "floor"
        notes.append(f"Read {counted(len(blank), 'empty row')} inside the grid as {role}, from line {blank[0]}.")
    meanings = b"".join(row.meanings.ljust(width, legend.meanings([""])) for row in rows)
    grid = np.frombuffer(meanings, np.uint8).reshape(len(rows), width)
    arrows = grid & ARROWS
    return Layout(
        (grid & WALL) != 0,
        exits=np.where(arrows, arrows, np.uint8(ALL_EXITS)) if arrows.any() else None,
        starts=_cells(grid & START),
        goals=_cells(grid & GOAL),
        notes=notes,
        hint=_swap_hint(rows, legend),
    )


def _cells(marked: NDArray[np.integer]) -> list[Cell]:
    return [(row, column) for row, column in np.argwhere(marked).tolist()]


def _unknown_symbol(row: Row, index: int, legend: Legend) -> str:
    column = row.meanings.index(UNKNOWN)
    symbol = row.cells[column].strip()
    name = plain(symbol) if symbol[0].isdigit() else symbol
    example = f"wall={name if len(name) <= 12 else 'SYMBOL'}"
    return (
        f"line {row.line}, column {row.skipped + column + 1}: unknown symbol {quoted(symbol)} "
        f"in cell {(index, column)}. Say what it means, for example with "
        f"{how_to_give(_spelled([*legend.given.items()], example))}; the roles are {', '.join(ROLES)}"
        + (". If this line is a title or a header, remove it" if index == 0 else "")
    )


def _swap_hint(rows: list[Row], legend: Legend) -> str:
    """Files disagree on whether 0 or 1 is the wall."""
    used = set(map(plain, set().union(*(row.cells for row in rows))))
    zero, one = legend["0"], legend["1"]
    if not used & {"0", "1"} or {zero, one} != {ROLES["free"], WALL}:
        return ""
    swapped = legend.given | {"1": zero, "0": one}
    return (
        f"The legend may be the other way round: {'0' if zero == WALL else '1'} was read as a wall. "
        f"If so, use {how_to_give(_spelled(swapped.items()))}"
    )


def _spelled(entries: Iterable[tuple[str, int]], *more: str) -> str:
    names = {meaning: role for role, meaning in ROLES.items()}
    return ",".join([*(f"{names[meaning]}={symbol or 'blank'}" for symbol, meaning in entries), *more])
