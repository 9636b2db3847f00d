"""The named racks of a drawn plan, and the side from which each is picked."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from gridrl.errors import MapError
from gridrl.maps.grids import Cell, on_both_sides
from gridrl.maps.places.faces import faces_of, pointed_at
from gridrl.maps.places.names import how_to_mark_face
from gridrl.maps.regions import extents, regions
from gridrl.maps.source import counted, quoted
from gridrl.maps.steps import ahead
from gridrl.maps.table import Box

_WHERE = ("above", "the right", "below", "the left")


@dataclass
class Racks:
    walls: NDArray[np.bool_]
    partitions: NDArray[np.uint8] | None
    boxes: dict[str, Box]  # the cells of every label, on a rack or on the floor
    marked: dict[str, int]  # the side that an arrow after the name points at

    def __post_init__(self) -> None:
        self.labels = {name: box.middle for name, box in self.boxes.items()}
        self._racks = {name: box for name, box in self.boxes.items() if self.walls[self.labels[name]]}

    def grow_over_fills(self, fills: NDArray[np.int32]) -> None:
        """A solid rectangle of one colour with a single name on it is one rack. `fills` numbers the colours from 1."""
        for fill in {fills[self.labels[name]] for name in self._racks} - {0}:
            patches = regions((fills == fill) & self.walls)
            bounds, names = extents(patches), np.bincount([patches[cell] for cell in self.labels.values()])
            for name in self._racks:
                if (patch := patches[self.labels[name]]) and names[patch] == 1:
                    box = Box(*bounds[patch].tolist())
                    if (patches[box.cells] == patch).all():
                        self._racks[name] = box

    def close_sides(self, borders: NDArray[np.bool_]) -> None:
        """A border between a rack and the floor is a wall, unless it only outlines the rack or its block."""
        each_rack = np.zeros(self.walls.shape, np.int32)
        for number, box in enumerate(self._racks.values(), 1):
            each_rack[box.cells] = number
        on_floor = np.array([(each_rack > 0) & ahead(~self.walls, side) for side in range(4)])
        closed = borders & on_floor
        for groups in (each_rack, regions(each_rack > 0)):
            count = groups.max() + 1
            has_opening = np.bincount(groups[(on_floor & ~borders).any(axis=0)], minlength=count) > 0
            sides_drawn = sum(np.bincount(groups[side], minlength=count) > 0 for side in borders)
            closed &= (has_opening | (sides_drawn < 3))[groups]  # a fourth side may be against a wall
        if self.partitions is not None:  # a line that runs on across the floor is no outline
            for side in range(4):
                parts_floor, along = self.partitions >> side & 1 == 1, np.transpose if side % 2 else np.asarray
                lines = along(regions(along(borders[side] | parts_floor)[:, None])[:, 0])  # each row is a floor
                closed[side] |= on_floor[side] & np.isin(lines, lines[parts_floor])
        if closed.any():
            bits = np.packbits(closed, axis=0, bitorder="little")[0]
            self.partitions = on_both_sides(bits if self.partitions is None else bits | self.partitions)

    def places(self, notes: list[str]) -> dict[str, Cell]:
        """As `Layout` takes them. A rack of one cell stays that cell, so that a closed face gives way to another."""
        places, names, boxes = dict(self.labels), list(self._racks), np.array(list(self._racks.values()), np.intp)
        if not names:
            return places
        counts, cells, sides, stretches = faces_of(self.walls, self.partitions, boxes)
        is_large = (boxes[:, 1::2] - boxes[:, ::2] > 1).any(axis=1)
        is_unmarked = np.array([name not in self.marked for name in names])
        places |= {names[rack]: tuple(cells[rack, 0].tolist()) for rack in np.flatnonzero(is_large & (counts > 0))}
        places |= {name: self._marked_face(name) for name in names if name in self.marked}
        rivals = (sides % 2 == sides[:, :1] % 2) | (stretches != stretches[:, :1])
        two_faced = np.flatnonzero((rivals & (np.arange(4) < counts[:, None]))[:, 1:].any(axis=1) & is_unmarked)
        faceless = [names[rack] for rack in np.flatnonzero((counts == 0) & is_unmarked)]
        if len(two_faced):
            name, side = names[two_faced[0]], sides[two_faced[0], 0]
            notes.append(
                f"The face is unclear on {counted(len(two_faced), 'rack')} with floor on both sides: {quoted(name)} "
                f"is picked from {_WHERE[side]}. {how_to_mark_face(name)}."
            )
        if faceless:
            notes.append(
                f"No route can go to {counted(len(faceless), 'rack')} with no side open to the floor, such as "
                f"{quoted(faceless[0])}. {how_to_mark_face(faceless[0])}."
            )
        return places

    def _marked_face(self, name: str) -> Cell:
        if cell := pointed_at(self.walls, self.partitions, self._racks[name], self.marked[name]):
            return cell
        raise MapError(
            f"the arrow after {quoted(name)} points at a thick border or off the plan; point it at the rack's aisle"
        )
