"""Pictures as pixels, and drawings as layouts."""

import warnings
from collections.abc import Callable
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageOps
from scipy import ndimage

from gridrl.errors import MapError
from gridrl.maps.grids import Cell, cells_of, check_size
from gridrl.maps.layout import ALL_EXITS, Layout
from gridrl.maps.legend.colours import FAMILIES, NEUTRALS, code_of, families_of, rgb_of, roles_of
from gridrl.maps.legend.entries import ARROWS, GOAL, START, WALL, Legend, cost_of, meaning_of
from gridrl.maps.legend.idle import refuse_idle
from gridrl.maps.legend.refusal import Doubt, refusal
from gridrl.maps.read.images.filters import highest_around
from gridrl.maps.read.images.picture import DARKEST_PAGE, Picture
from gridrl.maps.read.images.ruling import without_ruling
from gridrl.maps.source import check_file, counted, quoted

MAX_PIXELS = 8192 * 8192
_FORMATS = ["PNG", "PPM", "BMP", "GIF", "JPEG", "TIFF", "WEBP"]
_TOO_LARGE = f"the image is over the limit of {MAX_PIXELS:,} pixels (8,192 x 8,192)"
_LOSSY = {"JPEG", "MPO", "WEBP"}


def read_pixels(
    path: Path, check_shape: Callable[[int, int], object], follow_exif: bool = True
) -> tuple[NDArray[np.uint8], bool]:
    """Red, green, blue and opacity, and whether the format adds noise. `check_shape` runs before any decoding."""
    check_file(path, limit=4 * MAX_PIXELS)
    try:
        with warnings.catch_warnings(action="ignore"), Image.open(path, formats=_FORMATS) as image:
            if image.height * image.width > MAX_PIXELS:
                raise MapError(_TOO_LARGE)
            check_shape(image.height, image.width)
            if follow_exif:
                ImageOps.exif_transpose(image, in_place=True)
            if image.mode.startswith("I"):  # Pillow would clip 16-bit grey, not scale it
                grey = (np.asarray(image).clip(0, 65535) >> 8).astype(np.uint8)
                return np.asarray(Image.fromarray(grey).convert("RGBA")), False
            return np.asarray(image.convert("RGBA")), image.format in _LOSSY
    except (MapError, PermissionError):
        raise
    except Image.DecompressionBombError:
        raise MapError(_TOO_LARGE) from None
    except Exception as error:  # Pillow's decoders raise many kinds
        raise MapError("the image is damaged, or not a PNG, PGM, BMP, GIF, JPEG, TIFF or WebP") from error


def read_image(path: Path, legend: Legend) -> Layout:
    """One cell for each pixel. The page is floor, and what is drawn on it is wall unless the legend says otherwise."""
    for name in legend.given:
        if name not in (*FAMILIES, "gray", "ruling") and rgb_of(name) is None:
            raise MapError(
                f"an image's legend takes colours, such as wall=orange or free=#70AD47, not {quoted(name or 'blank')}"
            )
    pixels, is_lossy = read_pixels(path, check_size)
    # What is transparent shows the white page behind it.
    page = Image.new("RGBA", pixels.shape[1::-1], "white")
    drawing = Image.alpha_composite(page, Image.fromarray(pixels)).convert("RGB")
    picture = Picture(without_ruling(drawing, legend, is_lossy), is_lossy)
    notes = ["Read transparent pixels as white."] if pixels[..., 3].min() < 255 else []
    roles, hint = _roles(picture, legend, notes)
    names, grid = _role_grid(picture, roles, legend, notes)
    codes = np.array([meaning_of(role) for role in names], np.uint8)[grid]
    if (codes == WALL).all():
        raise MapError(f"the image has no floor. {hint}".rstrip(". "))
    costs = np.array([cost_of(role) for role in names])
    arrows = codes & ARROWS
    return Layout(
        codes == WALL,
        exits=np.where(arrows, arrows, np.uint8(ALL_EXITS)) if arrows.any() else None,
        starts=_middles(codes == START),
        goals=_middles(codes == GOAL),
        costs=None if np.isnan(costs).all() else np.nan_to_num(costs, nan=1.0)[grid],
        notes=notes,
        hint=hint,
    )


def _role_grid(
    picture: Picture, roles: list[str], legend: Legend, notes: list[str]
) -> tuple[list[str], NDArray[np.int16]]:
    """The roles in use, and each pixel's index among them. `roles` are those of the picture's areas."""
    names = list(dict.fromkeys(["wall", "free", *roles, *legend.given.values()]))
    by_colour = np.array([*map(names.index, roles), -1], np.int16)[picture.area_of]
    floors = [area for area, role in zip(picture.areas, roles, strict=True) if role != "wall"]
    # Lines too thin to make an area are still found by a colour that the legend names. Noise is too pale or too
    # grey to be, and other shades of an area's colour are its edges, or what is drawn on it.
    is_vivid = (picture.colours.min(axis=1) < DARKEST_PAGE) & (np.ptp(picture.colours, axis=1) >= picture.noise_tint)
    strays = np.flatnonzero((by_colour < 0) & is_vivid)
    named = roles_of(picture.colours[strays], legend, picture.tolerance, [*NEUTRALS, *families_of(picture.areas)])
    by_colour[strays] = [-1 if role in (None, "wall") else names.index(str(role)) for role in named]
    grid = by_colour[picture.cells]
    ink = picture.ink(grid < 0, grid > 0, np.array(floors)) if (by_colour < 0).any() else grid < 0
    grid[ink], grid[(grid < 0) & ~ink] = 0, 1
    pale = picture.pale_lines(grid == 0) & (grid == 1)
    if pale.any():  # but not in or beside a colour that the legend makes floor
        page = next(index for index, role in enumerate(roles) if role != "wall") if floors else -1
        pale &= ~highest_around(((by_colour > 0) & (picture.area_of != page))[picture.cells], 7)
    grid[pale] = 0
    if count := int(ink.sum() + pale.sum()):
        notes.append(f"Read {counted(count, 'pixel')} of lettering, thin lines and edges as walls.")
    return names, grid


def _roles(picture: Picture, legend: Legend, notes: list[str]) -> tuple[list[str], str]:
    """The role of each of the picture's areas, and a hint for when an end turns out to be on a wall."""
    families, codes = families_of(picture.areas).tolist(), [code_of(area) for area in picture.areas]
    lightest = int(picture.areas.min(axis=1).argmax())
    if picture.areas[lightest].min() >= DARKEST_PAGE and families[lightest] != "white":
        families[lightest] = "white"  # a scan's paper
    is_inverted = legend.given.get("white") == "wall" or legend.given.get("black") == "free"
    wall, floor = ("white", "black") if is_inverted else ("black", "white")
    defaults = {wall: "wall", floor: "free"} | {
        name: legend.given[name] for name in (wall, floor) if name in legend.given
    }
    given = roles_of(picture.areas, legend, picture.tolerance)
    roles = [defaults.get(family) if role is None else role for role, family in zip(given, families, strict=True)]
    unknown = [area for area, role in enumerate(roles) if role is None]
    refuse_idle(legend, (), np.r_[picture.areas, picture.colours], picture.tolerance, has_unnamed_colour=bool(unknown))
    has_floor = any(role not in (None, "wall") for role in roles)
    if not unknown:
        swapped = legend.how_to_add({wall: "free", floor: "wall"})
        is_said = any(role for role, family in zip(given, families, strict=True) if family in (wall, floor))
        hint = "" if is_said else f"The {wall} pixels were read as walls. If they are floor, use {swapped}"
        return [role or "wall" for role in roles], hint
    # One colour on the page is something in the way. Several tell things apart, and only the user knows how.
    if has_floor and len(set(families) - {"black", "white"}) == 1:
        colour, as_floor = families[unknown[0]], legend.how_to_add({codes[area]: "free" for area in unknown})
        notes.append(f"Read the {colour} areas ({', '.join(codes[area] for area in unknown)}) as walls.")
        return [
            role or "wall" for role in roles
        ], f"The {colour} areas were read as walls. If they are floor, use {as_floor}"
    doubts = []
    for area in unknown:
        pixels = (picture.area_of == area)[picture.cells]
        where = "row {}, column {}".format(*cells_of(pixels, most=1)[0])
        doubts.append(Doubt(codes[area], f"the {families[area]} {codes[area]}", where, int(pixels.sum()), unit="pixel"))
    if not has_floor:
        max(doubts, key=lambda doubt: doubt.count).role = "free"
    raise MapError(refusal(doubts, legend))


def _middles(marked: NDArray[np.bool_]) -> list[Cell]:
    """One cell for each patch of a start's or a goal's colour."""
    if not marked.any():
        return []
    patches = ndimage.label(marked, np.ones((3, 3)))[0]
    middles = []
    for number, (rows, columns) in enumerate(ndimage.find_objects(patches), 1):
        cells = np.argwhere(patches[rows, columns] == number) + np.array([rows.start, columns.start])
        row, column = cells[np.abs(cells - cells.mean(axis=0)).sum(axis=1).argmin()].tolist()
        middles.append((row, column))
    return middles
