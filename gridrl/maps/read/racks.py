"""The named racks of a drawn plan, and the side from which each is picked."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from gridrl.errors import MapError
from gridrl.maps.grids import Cell, on_both_sides
from gridrl.maps.places.faces import faces_of, pointed_at
from gridrl.maps.places.names import how_to_mark_face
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
        self._racks = {name: box for name, box in self.boxes.items() if self.walls[box.middle]}

    def grow_over_fills(self, fills: NDArray[np.int32]) -> None:
        """A solid rectangle of one colour with a single name on it is one rack. `fills` numbers the colours from 1."""
        from scipy import ndimage

        for fill in {fills[self.labels[name]] for name in self._racks} - {0}:
            patches = ndimage.label((fills == fill) & self.walls)[0]
            extents, names = (
                ndimage.find_objects(patches),
                np.bincount([patches[cell] for cell in self.labels.values()]),
            )
            for name in self._racks:
                if (patch := patches[self.labels[name]]) and names[patch] == 1:
                    rows, columns = extents[patch - 1]
                    if (patches[rows, columns] == patch).all():
                        self._racks[name] = Box(rows.start, rows.stop, columns.start, columns.stop)

    def close_sides(self, borders: NDArray[np.bool_]) -> None:
        """A border between a rack and the floor is a wall, unless it only outlines the rack or its block."""
        from scipy import ndimage

        each_rack = np.zeros(self.walls.shape, np.int32)
        for number, box in enumerate(self._racks.values(), 1):
            each_rack[box.cells] = number
        on_floor = np.array([(each_rack > 0) & ahead(~self.walls, side) for side in range(4)])
        closed = borders & on_floor
        for groups in (each_rack, ndimage.label(each_rack > 0)[0]):
            count = groups.max() + 1
            has_opening = np.bincount(groups[(on_floor & ~borders).any(axis=0)], minlength=count) > 0
            sides_drawn = sum(np.bincount(groups[side], minlength=count) > 0 for side in borders)
            closed &= (has_opening | (sides_drawn < 3))[groups]  # a fourth side may be against a wall
        if self.partitions is not None:  # a line that runs on across the floor is no outline
            for side, along in enumerate([[[0, 0, 0], [1, 1, 1], [0, 0, 0]], [[0, 1, 0]] * 3] * 2):
                parts_floor = self.partitions >> side & 1 == 1
                closed[side] |= on_floor[side] & ndimage.binary_propagation(parts_floor, along, borders[side])
        if closed.any():
            bits = np.packbits(closed, axis=0, bitorder="little")[0]
            self.partitions = on_both_sides(bits if self.partitions is None else bits | self.partitions)

    def places(self, notes: list[str]) -> dict[str, Cell]:
        """As `Layout` takes them. A rack of one cell stays that cell, so that a closed face gives way to another."""
        places, faceless, two_faced = dict(self.labels), [], []
        for name, faces in faces_of(self.walls, self.partitions, self._racks).items():
            if name in self.marked:
                places[name] = self._marked_face(name)
            elif not faces:
                faceless.append(name)
            else:
                best, *others = faces
                places[name] = places[name] if self._racks[name] == Box.of(places[name]) else best.cell
                if any(other.side % 2 == best.side % 2 or other.stretch != best.stretch for other in others):
                    two_faced.append((name, best.side))
        if two_faced:
            name, side = two_faced[0]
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
