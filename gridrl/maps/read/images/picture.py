"""Telling what is drawn in a picture from smoothed edges and the noise of compression."""

import numpy as np
from numpy.typing import NDArray
from PIL import Image
from scipy import ndimage

from gridrl.errors import MapError
from gridrl.maps.read.images.filters import highest_around, highest_channel, lowest_around, range_around

# Differences between colours are the largest over red, green and blue, from 0 to 255.
_SAME = 5  # too little to see
_FAINT = 12  # what noise reaches away from any edge
_RINGING = {False: (5, 0.16), True: (17, 0.3)}  # by lossiness: how far around an edge, and what share of its contrast
_PALE = 160  # from the floor; anything stronger stands out from the noise beside a wall
_FEW_COLOURS = 16  # a picture with no more was never smoothed by much
DARKEST_PAGE = 215  # scanned paper is not quite white
_MOST_AREAS = 24
_WIDEST_LINE = 11  # pixels; anything wider is an area
_AROUND = np.ones((3, 3), bool)
_BLOCK = 3  # pixels; averaging over a block evens out noise


class Picture:
    """A picture's pixels, grouped by the areas of flat colour that it has.

    Attributes:
        colours: the distinct colours, `(n, 3)`.
        cells: for each pixel, its index in `colours`.
        areas: the flat colours, `(m, 3)`.
        area_of: for each of `colours`, its index in `areas`, or -1.
        tolerance: how far a colour may lie from a code in the legend.
        noise_tint: how far from grey noise can take a pixel.
    """

    def __init__(self, image: Image.Image, is_lossy: bool) -> None:
        self._rgb, self._is_lossy = np.asarray(image), is_lossy
        packed = np.asarray(image.convert("RGBX")).view("<u4")[..., 0] & 0xFFFFFF
        distinct = np.unique(packed)
        self.cells = np.searchsorted(distinct, packed).astype(np.int32)
        self.colours = (distinct[:, None] >> np.array([0, 8, 16]) & 255).astype(np.int16)
        self._is_crisp = not is_lossy and len(distinct) <= _FEW_COLOURS
        self.tolerance = _FAINT if is_lossy else _SAME
        self.noise_tint = 4 * _FAINT * is_lossy
        self.areas = self._clustered(self._unblended() if self._is_crisp else self._flat(image))
        self.area_of = np.full(len(distinct), -1)
        nearest = np.full(len(distinct), 256)
        for index, area in enumerate(self.areas):
            difference = _difference(self.colours, area)
            self.area_of[(difference < nearest) & (difference <= self._spread(area))] = index
            nearest = np.minimum(nearest, difference)

    def _spread(self, area: NDArray[np.int16]) -> float:
        """How far an area's pixels stray from its colour. A pale one is held closely, or it would take in the page."""
        return max(self.tolerance, 0.1 * (255 - int(area.min())))

    def _clustered(self, colours: NDArray[np.int16]) -> NDArray[np.int16]:
        areas: list[NDArray[np.int16]] = []
        while len(colours) and len(areas) <= _MOST_AREAS:
            areas.append(colours[0])
            colours = colours[_difference(colours, colours[0]) > self._spread(colours[0])]
        if len(areas) > _MOST_AREAS:
            raise MapError(
                f"the image has areas of more than {_MOST_AREAS} colours, as a photograph or a shaded drawing does. "
                "Export the plan with flat colours, or convert it to black and white"
            )
        return np.array(areas, np.int16)

    def _unblended(self) -> NDArray[np.int16]:
        """The colours that are somewhere more than a step between two others, the commonest first."""
        counts = np.bincount(self.cells.ravel())
        kept = []
        for index in np.argsort(-counts):
            colour = self.colours[index]
            if colour.max() == 0 or colour.min() == 255 or len(counts) < 3:
                kept.append(colour)
                continue
            rows, columns = np.nonzero(self.cells == index)
            is_step = np.zeros(len(rows), bool)
            for one, other in self._neighbours(rows, columns):
                share, miss = _blend(colour, self._rgb[one], self._rgb[other])
                is_step |= (share > 0.02) & (share < 0.98) & (miss <= _SAME)
            kept += [] if is_step.all() else [colour]
        return np.array(kept or self.colours)

    def _flat(self, image: Image.Image) -> NDArray[np.int16]:
        """The colours of squares that are even throughout, the commonest first; then black and white, if present."""
        blocks = np.asarray(image.reduce(_BLOCK)).astype(np.int16)
        # Stripes average out to an even colour that no pixel has.
        middles = np.asarray(image.resize(blocks.shape[1::-1], Image.Resampling.NEAREST))
        is_even = (range_around(blocks, 3) <= _FAINT) & (_difference(middles, blocks) <= _FAINT)
        is_even &= ndimage.binary_dilation(
            ndimage.binary_erosion(is_even, np.ones((2, 1))) | ndimage.binary_erosion(is_even, np.ones((1, 2)))
        )
        packed, counts = np.unique(blocks[is_even].astype(np.int32) @ (1, 1 << 8, 1 << 16), return_counts=True)
        even = packed[np.argsort(-counts, kind="stable"), None] >> np.array([0, 8, 16]) & 255
        extremes = [(0, 0, 0)] if (self.colours.max(axis=1) <= 40).any() else []
        if (
            not (even.min(axis=1, initial=255) >= DARKEST_PAGE).any()
            and (self.colours.min(axis=1) >= DARKEST_PAGE).any()
        ):
            extremes.append((255, 255, 255))
        return np.array([*even, *extremes] or self.colours[:1], np.int16)

    def _neighbours(
        self, rows: NDArray[np.intp], columns: NDArray[np.intp]
    ) -> list[tuple[tuple[NDArray[np.intp], ...], ...]]:
        """The pixels above and below each of these, then those to the left and right."""
        height, width = self.cells.shape
        return [
            (((rows - 1).clip(0), columns), ((rows + 1).clip(max=height - 1), columns)),
            ((rows, (columns - 1).clip(0)), (rows, (columns + 1).clip(max=width - 1))),
        ]

    def ink(self, strays: NDArray[np.bool_], floor: NDArray[np.bool_], floors: NDArray[np.int16]) -> NDArray[np.bool_]:
        """Which of the pixels that belong to no area are drawn. The rest are noise, or edges that are mostly floor."""
        if not len(floors):
            return strays
        from_floor = np.full(len(self.colours), 255.0)
        for index, one in enumerate(floors):  # an edge between two floor colours is floor
            for other in floors[index:]:
                from_floor = np.minimum(from_floor, _blend(self.colours, one, other)[1])
        contrast = from_floor.astype(np.uint8)[self.cells]
        faint = noise = np.full(self.cells.shape, _SAME, np.uint8)
        if not self._is_crisp:
            reach, share = _RINGING[self._is_lossy]
            grain = 4 * np.median(contrast[floor | strays])  # a scan is noisy all over
            faint = np.full(self.cells.shape, np.clip(grain, _FAINT * (1 + self._is_lossy), 40), np.uint8)
            edges = (_difference(self.colours, floors[0]) * share).astype(np.uint8)[self.cells]
            noise = np.maximum(faint, highest_around(edges, reach))
        drawn = strays & (contrast > faint)
        rows, columns = np.nonzero(drawn)
        own, is_edge = contrast[rows, columns], np.zeros(len(rows), bool)
        for pair in self._neighbours(rows, columns):
            for outer, inner in (pair, pair[::-1]):
                share_drawn, miss = _blend(self._rgb[rows, columns], self._rgb[outer], self._rgb[inner])
                is_clear = contrast[outer] <= np.maximum(own // 2, faint[outer])
                is_edge |= is_clear & (share_drawn < 0.5) & (contrast[inner] > own) & (miss <= noise[rows, columns])
        drawn[rows[is_edge], columns[is_edge]] = False
        # What is pale is followed from the open floor into the noise beside a wall, so that it leaves no gap there.
        sure = (drawn & (contrast > noise)) | ~(strays | floor)
        pale = sure & (highest_around(contrast, 5) < _PALE)
        likely = drawn & (contrast > noise // 3)
        return np.asarray(strays & (sure | ndimage.binary_propagation(pale, _AROUND, likely)))

    def pale_lines(self, walls: NDArray[np.bool_]) -> NDArray[np.bool_]:
        """The lines in a smoothed or lossy picture that are too pale for `ink`, which allows for noise everywhere.

        The noise lies beside strong edges, and less in brightness than in colour. So a line is found by its brightness
        on the open floor, and followed from there to the walls.
        """
        if self._is_crisp or walls.all():
            return np.zeros_like(walls)
        grey = np.asarray(Image.fromarray(self._rgb).convert("L"))
        depth, (reach, share) = lowest_around(highest_around(grey, _WIDEST_LINE), _WIDEST_LINE) - grey, _RINGING[True]
        edges = range_around(self._rgb, 3)
        noise = np.maximum(highest_around(edges, reach) * np.float32(share), _SAME + 3 * np.median(depth[~walls]))
        pieces = ndimage.label((depth > noise) & (depth < _PALE // 2), _AROUND)[0]
        sure = (np.bincount(pieces.ravel()) >= reach // 2)[pieces] & (pieces > 0)
        if not sure.any():
            return np.zeros_like(walls)
        strength = highest_around(depth * sure, reach + 10)  # as far as the far side of the noise
        likely = (strength > 0) & (depth > strength // 3) & (depth < _PALE // 2)
        # Noise may wipe out a pixel or two of a line, so whatever lies between two of its pieces is filled in.
        pieces = np.where(walls & ~likely, 1, (ndimage.label(likely, _AROUND)[0] + 1) * likely)
        first = lowest_around(np.where(pieces, pieces, pieces.max()), 5)
        gaps = (highest_around(pieces, 5) > first) & (pieces == 0)
        return np.asarray(ndimage.binary_propagation(sure, _AROUND, likely | gaps))


def _difference(colours: NDArray[np.integer], others: NDArray[np.integer]) -> NDArray[np.int16]:
    return highest_channel(np.abs(colours.astype(np.int16) - others))


def _blend(
    colours: NDArray[np.integer], one: NDArray[np.integer], other: NDArray[np.integer]
) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
    """The share of `other` in the mix with `one` that is nearest to each colour, and how far from it that mix is."""
    offset, span = colours.astype(np.float32) - one, other.astype(np.float32) - one
    share = ((offset * span).sum(axis=-1) / np.maximum((span * span).sum(axis=-1), 1)).clip(0, 1)
    return share, highest_channel(np.abs(offset - share[..., None] * span))
