"""Ruled or squared paper under a drawing: thin, pale lines that run right across it at even spaces."""

import numpy as np
from numpy.typing import NDArray
from PIL import Image
from scipy import ndimage

from gridrl.errors import MapError
from gridrl.maps.legend.colours import roles_of
from gridrl.maps.legend.entries import Legend
from gridrl.maps.read.images.filters import lowest_around

Floats = NDArray[np.float64]

_DARKEST = 130  # grey
_FAINTEST = 5  # how much darker a line is than the paper on both sides
_WIDTH = 5  # pixels; a line is narrower
_RINGING = 15  # the square around something dark in which compression leaves lines of its own
_SAMPLES = 256  # along each line


def without_ruling(drawing: Image.Image, legend: Legend, is_lossy: bool) -> Image.Image:
    """The drawing with its ruling rubbed out, if the legend says that it is floor. Racks can look the same."""
    grey, role = np.asarray(drawing.convert("L")), legend.given.get("ruling")
    sure = (_evenly_spaced(_pale_lines(each, _RINGING if is_lossy else 1), len(each), 3) for each in (grey, grey.T))
    if role == "wall" or not any(map(len, sure)):
        return drawing
    ruled = [_evenly_spaced(_pale_lines(each, 1), len(each), fewest=2) for each in (grey, grey.T)]
    pixels = np.array(drawing)
    if role is None and any(map(len, ruled)):
        along = np.take(pixels, ruled[axis := int(not len(ruled[0]))].round().astype(int), axis)
        [role] = roles_of(np.median(along.reshape(-1, 3), axis=0), legend, _FAINTEST)
    if role is None:
        raise MapError(
            "thin, pale lines cross the image at even spaces. If it is drawn on ruled paper, use "
            f"{legend.how_to_add({'ruling': 'free'})}. If they are racks or walls, add wall=ruling to the legend"
        )
    if role != "free":
        return drawing
    for lines, colours in zip(ruled, (pixels, pixels.swapaxes(0, 1)), strict=True):
        _rub_out(colours, lines)
    return Image.fromarray(pixels)


def _pale_lines(grey: NDArray[np.uint8], margin: int) -> Floats:
    """The middle row of each, going by the pixels with nothing dark in the square of side `margin` around them."""
    sample = grey[:, :: 1 + grey.shape[1] // _SAMPLES]
    is_open = lowest_around(sample, margin) >= _DARKEST
    depth = ndimage.black_tophat(sample, (_WIDTH, 1), mode="constant", cval=int(sample.max())) * is_open
    rows = np.flatnonzero((depth >= _FAINTEST).sum(axis=1) >= np.maximum(is_open.sum(axis=1), sample.shape[1] / 3) / 2)
    runs = np.split(rows, np.flatnonzero(np.diff(rows) > 1) + 1)
    return np.array([np.average(run, weights=depth[run].sum(axis=1)) for run in runs if len(run)])


def _evenly_spaced(lines: Floats, size: int, fewest: int) -> Floats:
    """Where the ruling lies, also where the drawing hides it. A line off that spacing was drawn."""
    gaps, ruling, best = np.diff(lines), lines[:0], 0.0
    for guess in np.unique(gaps[gaps >= _WIDTH].round()):
        first, space = lines[np.abs(gaps - guess).argmin()], gaps[np.abs(gaps - guess) <= 1].mean()
        steps = np.rint((lines - first) / space)
        fits = np.abs(lines - first - steps * space) < 1.5
        if fits.sum() >= fewest and (score := fits.sum() - 0.4 * size / space) > best:  # most of them must show
            space, first = np.polyfit(steps[fits], lines[fits], 1)
            ruling, best = np.arange(first % space, size - 0.5, space), score
    return ruling


def _rub_out(colours: NDArray[np.uint8], lines: Floats) -> None:
    """A line's pixel takes the lighter of the colours on its two sides, so a pale wall across it keeps no gap."""
    if not len(lines):
        return
    offsets = np.arange(_WIDTH + 2) - _WIDTH // 2 - 1
    rows = (lines.round().astype(int)[:, None] + offsets).clip(0, len(colours) - 1)
    bands = colours[rows]
    grey = bands.mean(axis=-1)
    paper = np.where((grey[:, 0] > grey[:, -1])[..., None], bands[:, 0], bands[:, -1])[:, None]
    # Whatever is darker than the line was drawn along it. Some lines are a little stronger than the rest.
    depth = paper.astype(np.int16) - bands
    own = np.median(depth.max(axis=1), axis=1)
    usual = np.quantile(own, 0.6, axis=0)
    is_ruling = (depth <= np.minimum(own.max(axis=0), 1.5 * usual) + 3 * _FAINTEST).all(axis=-1)
    is_ruling &= depth.sum(axis=-1) > 0
    # A rack as pale as the ruling keeps its edge: what runs on out of the band is no line.
    is_drawn = is_ruling & (grey < paper.mean(axis=-1) - 2 * _FAINTEST)
    for inwards in (slice(None), slice(None, None, -1)):
        is_ruling &= ~np.logical_and.accumulate(is_drawn[:, inwards], axis=1)[:, inwards]
    colours[rows] = np.where(is_ruling[..., None], paper, bands)
