"""The floors of the multi-robot warehouse: rware's blocks of shelves, its layout strings, and gridrl's layouts."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.sparse import csr_array

from gridrl.checks import whole_number
from gridrl.errors import GridrlError, MapError
from gridrl.maps.layout import ALL_EXITS, Cell, Layout, check_size
from gridrl.maps.moves import successors
from gridrl.worlds.finite.model import spread

Mask = NDArray[np.bool_]


class Plan(NamedTuple):
    """Arrays of shape `(rows, columns)`. A cell that is neither a rack nor a wall is a highway."""

    racks: Mask  # each starts with a shelf
    stocked: Mask  # the racks whose shelves may be requested
    walls: Mask
    exits: NDArray[np.uint8]  # as in a `Layout`
    stations: tuple[Cell, ...]


def of_blocks(shelf_rows: Any, shelf_columns: Any, column_height: Any) -> Plan:
    """Blocks two shelves wide, with aisles between. The bottom middle one is left out, to queue for the stations."""
    blocks_down, height = whole_number("shelf_rows", shelf_rows), whole_number("column_height", column_height)
    if whole_number("shelf_columns", shelf_columns) % 2 == 0:
        raise GridrlError(f"shelf_columns must be odd, so that the stations are in the middle, not {shelf_columns}")
    rows, columns = blocks_down * (height + 1) + 2, 3 * int(shelf_columns) + 1
    check_size(rows, columns)
    racks, middle = np.zeros((rows, columns), bool), columns // 2 - 1
    racks[:-1] = np.outer(np.arange(rows - 1) % (height + 1), np.arange(columns) % 3)
    racks[-2 - height :, middle : middle + 2] = False
    return _open_floor(racks, ((rows - 1, middle), (rows - 1, middle + 1)))


def of_text(text: str) -> Plan:
    lines = ["".join(line.split()) for line in text.lower().strip().splitlines()]
    for number, line in enumerate(lines, 1):
        if unknown := set(line) - set("xg."):
            raise MapError(
                f"line {number} of the layout has {min(unknown)!r}, and a layout string takes x for a shelf, "
                "g for a station and . for a highway; for other maps, pass gridrl.parse_map(text)"
            )
        if len(line) != len(lines[0]):
            raise MapError(f"line {number} of the layout has {len(line)} cells, and line 1 has {len(lines[0])}")
    if not any("g" in line for line in lines):
        raise MapError("the layout has no station: mark one with g")
    check_size(len(lines), len(lines[0]))
    symbols = np.array(lines).view("U1").reshape(len(lines), -1)
    return _open_floor(symbols == "x", tuple((row, column) for row, column in np.argwhere(symbols == "g").tolist()))


def of_layout(layout: Layout, racks: ArrayLike | None, stations: Any) -> Plan:
    """A shelf that no loaded robot could drive out to a station is never requested, or requests would dry up."""
    if layout.radius:
        raise MapError("these robots drive under the racks and keep no distance from them, so leave out the radius")
    cells = tuple(dict.fromkeys(layout.free_cell("station", cell) for cell in stations or layout.goals))
    chosen = _usual_racks(layout, cells) if racks is None else np.asarray(racks)
    if chosen.shape != layout.shape or chosen.dtype != bool:
        raise MapError(f"racks must be an array of booleans with the layout's shape, {layout.shape}")
    if (misplaced := chosen & ~layout.walls).any():
        raise MapError(f"racks must be blocked cells of the layout, and {layout.cell(int(misplaced.argmax()))} is free")
    if not cells:
        raise MapError("the layout marks no goal to be a station, so give one: stations=[(row, column)]")
    walls, exits = (
        layout.walls & ~chosen,
        layout.exits if layout.partitions is None else layout.exits & ~layout.partitions,
    )
    after, _ = successors(walls, exits, 4)
    origin, move = np.nonzero(~layout.walls.ravel()[after])  # a loaded robot keeps to the free cells
    backwards = csr_array((np.ones(len(origin)), (after[origin, move], origin)), shape=(len(after), len(after)))
    ends = np.isin(np.arange(len(after)), [layout.state(cell) for cell in cells])
    stocked = chosen & (spread(backwards, ends) >= 0).reshape(layout.shape)
    if not stocked.any():
        raise MapError(f"no shelf could ever be delivered: no rack has a way out to the station {cells[0]} or another")
    return Plan(chosen.copy(), stocked, walls, exits, cells)


def _usual_racks(layout: Layout, stations: tuple[Cell, ...]) -> Mask:
    """The plan's walls, less those closed by `block`, and less a border that is open only at marked or named cells."""
    plan, border = layout.plan, np.ones(layout.shape, bool)
    border[1:-1, 1:-1] = False
    racks, closed = plan.walls.copy(), plan.walls.copy()
    for door in (*stations, *plan.starts, *plan.goals, *plan.labels.values()):
        closed[door] = True
    for cell in layout.blocked:
        if not isinstance(cell, str):  # a name closes the free cell beside its rack
            racks[cell] = False
    return racks & ~border if closed[border].all() and not border.all() else racks


def _open_floor(racks: Mask, stations: tuple[Cell, ...]) -> Plan:
    return Plan(racks, racks, np.zeros_like(racks), np.full(racks.shape, ALL_EXITS, np.uint8), stations)
