"""ROS occupancy maps: a YAML file and the image that it names."""

import math
from pathlib import Path
from typing import Any

import numpy as np
import yaml
from numpy.typing import NDArray

from gridrl.checks import real_number
from gridrl.errors import MapError
from gridrl.maps.frame import Frame
from gridrl.maps.image import read_pixels
from gridrl.maps.layout import Layout, check_size
from gridrl.maps.source import naming, quoted, read_text

_REQUIRED = ("image", "resolution", "origin", "occupied_thresh", "free_thresh")
_NEGATE = {"0": False, "false": False, "no": False, "1": True, "true": True, "yes": True}
_MODES = {mode: mode for mode in ("trinary", "scale", "raw")}
_UNKNOWN_GREY = 205  # what ROS's map saver draws
_ROUNDING = 1e-4  # in pixels; ROS keeps the resolution in single precision


def read_ros(path: Path, cell_size: float | None) -> Layout:
    settings = _settings(path)
    resolution = _number("resolution", settings["resolution"], 1e-6, 1e6)
    size = resolution if cell_size is None else real_number("the cell size", cell_size, 0, 1e6)
    # A ratio that is whole but for rounding must not drift across a large image.
    scale = size / resolution
    scale = round(scale) if math.isclose(scale, round(scale), rel_tol=1e-6) else scale
    if scale < 1:
        raise MapError(f"the cell size {size:g} m is finer than the map's resolution of {resolution:g} m")
    if not isinstance(settings["origin"], list) or len(settings["origin"]) != 3:
        raise MapError(f"origin must be [x, y, yaw], not {quoted(settings['origin'])}")
    x, y, yaw = (_number("each part of origin", part) for part in settings["origin"])
    drivable = _drivable_sums(settings)

    def check_shape(rows: int, columns: int) -> None:
        if scale > min(rows, columns):
            raise MapError(f"the cell size {size:g} m is larger than the map")
        try:
            check_size(_cells_over(rows, scale), _cells_over(columns, scale))
        except MapError as error:
            raise MapError(f"{error}; give a larger cell size") from None

    image = image_of(path)
    with naming(image):
        pixels = read_pixels(image, check_shape)
    sums = pixels[..., :3].sum(axis=-1, dtype=np.uint16)
    blocked = ~drivable[sums] | (pixels[..., 3] < 255)
    # Cells are counted from the origin, which is at the bottom.
    walls = _coarsen(_coarsen(blocked[::-1], scale)[::-1].T, scale).T
    notes = []
    if any(_cells_over(side, scale) * scale > side + _ROUNDING for side in blocked.shape):
        notes.append("Cells that reach past the image's top or right edge are blocked.")
    if drivable[3 * _UNKNOWN_GREY] and (sums == 3 * _UNKNOWN_GREY).any():
        notes.append(f"Grey {_UNKNOWN_GREY}, which ROS draws for unknown space, is free under this file's thresholds.")
    frame = Frame((len(walls), walls.shape[1]), size, (x, y, yaw))
    return Layout(np.ascontiguousarray(walls), frame=frame, notes=notes)


def image_of(path: Path) -> Path:
    return path.parent / _settings(path)["image"].replace("\\", "/")


def _settings(path: Path) -> dict[str, Any]:
    try:
        # BaseLoader builds only strings, lists and dicts. YAML's own rules would not read 5e-2 as a number.
        settings = yaml.load(read_text(path, limit=2**20), yaml.BaseLoader)
    except (yaml.YAMLError, RecursionError) as error:
        mark = getattr(error, "problem_mark", None)
        where = f"line {mark.line + 1}, column {mark.column + 1}: " if mark else ""
        problem = getattr(error, "problem", None)
        raise MapError(f"{where}not valid YAML" + (f": {quoted(problem, 80)}" if problem else "")) from None
    missing = [key for key in _REQUIRED if not isinstance(settings, dict) or not settings.get(key)]
    if missing:
        raise MapError(f"a ROS map needs a value for {', '.join(missing)}")
    if not isinstance(settings["image"], str):
        raise MapError(f"image must be a file name, not {quoted(settings['image'])}")
    return dict(settings)


def _drivable_sums(settings: dict[str, Any]) -> NDArray[np.bool_]:
    """For each sum of a pixel's red, green and blue, whether the pixel is known to be free."""
    free = _number("free_thresh", settings["free_thresh"], 0, 1)
    occupied = _number("occupied_thresh", settings["occupied_thresh"], 0, 1)
    if free > occupied:
        raise MapError(f"free_thresh {free:g} is above occupied_thresh {occupied:g}")
    negate = _choice("negate", settings.get("negate", "0"), _NEGATE)
    value = np.arange(3 * 255 + 1) / 3
    if _choice("mode", settings.get("mode", "trinary"), _MODES) == "raw":
        return value / 100 < free  # the pixel is a percentage
    return (value if negate else 255 - value) / 255 < free


def _number(name: str, text: Any, low: float = -math.inf, high: float = math.inf) -> float:
    try:
        number = float(text)
    except (TypeError, ValueError):
        raise MapError(f"{name} must be a number, not {quoted(text)}") from None
    return real_number(name, number, low, high)


def _choice(name: str, text: Any, choices: dict[str, Any]) -> Any:
    if not isinstance(text, str) or text.lower() not in choices:
        raise MapError(f"{name} must be one of {', '.join(choices)}, not {quoted(text)}")
    return choices[text.lower()]


def _cells_over(pixels: int, scale: float) -> int:
    return math.ceil((pixels - _ROUNDING) / scale)


def _coarsen(blocked: NDArray[np.bool_], scale: float) -> NDArray[np.bool_]:
    """Merge rows, `scale` to a cell. A pixel on the border between two cells counts in both."""
    edges = np.arange(_cells_over(len(blocked), scale) + 1) * scale
    first = np.floor(edges[:-1] + _ROUNDING).astype(int).clip(max=len(blocked) - 1)
    last = np.ceil(edges[1:] - _ROUNDING).astype(int) - 1
    cells = np.logical_or.reduceat(blocked, first) | blocked[last.clip(max=len(blocked) - 1)]
    cells[last >= len(blocked)] = True  # beyond the image, space is unknown
    return cells
