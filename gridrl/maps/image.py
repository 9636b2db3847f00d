"""Pictures as pixels, and black-and-white pictures as layouts."""

import warnings
from collections.abc import Callable
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageOps

from gridrl.errors import MapError
from gridrl.maps.layout import Layout, check_size
from gridrl.maps.legend import FREE, WALL, Legend, how_to_give
from gridrl.maps.source import check_file, counted

MAX_PIXELS = 8192 * 8192
_FORMATS = ["PNG", "PPM", "BMP", "GIF", "JPEG", "TIFF", "WEBP"]
_TOO_LARGE = f"the image is over the limit of {MAX_PIXELS:,} pixels (8,192 x 8,192)"
_NEAR = 40  # grey levels from pure black or white; ROS draws unknown space 50 from white
_MOST_GREY = 0.1  # enough for smoothed edges


def read_pixels(path: Path, check_shape: Callable[[int, int], object]) -> NDArray[np.uint8]:
    """Red, green, blue and opacity. `check_shape` sees the rows and columns before any decoding."""
    check_file(path, limit=4 * MAX_PIXELS)
    try:
        with warnings.catch_warnings(action="ignore"), Image.open(path, formats=_FORMATS) as image:
            if image.height * image.width > MAX_PIXELS:
                raise MapError(_TOO_LARGE)
            check_shape(image.height, image.width)
            ImageOps.exif_transpose(image, in_place=True)
            if image.mode.startswith("I"):  # Pillow would clip 16-bit grey, not scale it
                grey = (np.asarray(image).clip(0, 65535) >> 8).astype(np.uint8)
                return np.asarray(Image.fromarray(grey).convert("RGBA"))
            return np.asarray(image.convert("RGBA"))
    except (MapError, PermissionError):
        raise
    except Image.DecompressionBombError:
        raise MapError(_TOO_LARGE) from None
    except Exception as error:  # Pillow's decoders raise many kinds
        raise MapError("the image is damaged, or not a PNG, PGM, BMP, GIF, JPEG, TIFF or WebP") from error


def read_image(path: Path, legend: Legend) -> Layout:
    """One cell for each pixel, with black for walls unless the legend says otherwise."""
    wall = _wall_colour(legend)
    pixels = read_pixels(path, check_size)
    # What is transparent shows the white page behind it.
    opacity = pixels[..., 3].astype(np.uint16)
    red, green, blue = (255 - (255 - pixels[..., channel]) * opacity // 255 for channel in range(3))
    black = np.maximum(np.maximum(red, green), blue) <= _NEAR
    white = np.minimum(np.minimum(red, green), blue) >= 255 - _NEAR
    grey = int(np.count_nonzero(~black & ~white))
    if grey > _MOST_GREY * black.size:
        raise MapError(
            f"the image is not black and white: {grey / black.size:.0%} of its pixels are grey or coloured. "
            "Convert it, or if it is a ROS map, give its YAML file"
        )
    notes = []
    if grey:
        notes.append(f"Read {counted(grey, 'grey or coloured pixel')} as the nearer of black and white.")
    if opacity.min() < 255:
        notes.append("Read transparent pixels as white.")
    walls = (red + green + blue < 3 * 128) == (wall == "black")
    hint = f"The {wall} pixels were read as walls. If they are floor, use {how_to_give(f'free={wall}')}"
    if walls.all():
        raise MapError(f"the image has no floor. {hint}")
    return Layout(walls, notes=notes, hint=hint)


def _wall_colour(legend: Legend) -> str:
    for wall, floor in (("black", "white"), ("white", "black")):
        if legend.given.items() <= {(wall, WALL), (floor, FREE)}:
            return wall
    raise MapError("the legend for an image can only be wall=black or wall=white")
