"""ROS occupancy maps: a YAML file and the image that it names."""

import math
from pathlib import Path
from typing import Any

import numpy as np
import yaml
from numpy.typing import NDArray
from PIL import Image

from gridrl.checks import real_number
from gridrl.errors import MapError
from gridrl.maps.frame import Frame
from gridrl.maps.layout import Layout
from gridrl.maps.read.images.drawing import read_pixels
from gridrl.maps.scale import Coarsening
from gridrl.maps.source import counted, naming, quoted, read_text

_REQUIRED = ("image", "resolution", "origin", "occupied_thresh", "free_thresh")
_NEGATE = {"0": False, "false": False, "no": False, "1": True, "true": True, "yes": True}
_MODES = {mode: mode for mode in ("trinary", "scale", "raw")}
_UNKNOWN_GREY = 205  # what ROS's map saver draws


def read_ros(path: Path, settings: Any, cell_size: float | None) -> Layout:
    missing = [key for key in _REQUIRED if not isinstance(settings, dict) or not settings.get(key)]
    if missing:
        raise MapError(f"a ROS map needs a value for {', '.join(missing)}")
    coarsening = Coarsening(_number("resolution", settings["resolution"], 1e-6, 1e6), cell_size)
    notes: list[str] = []
    origin, drivable = _origin(settings["origin"], notes), _drivable_greys(settings)
    image = image_of(path, settings)
    with naming(image):
        pixels, _ = read_pixels(image, coarsening.check_shape, follow_exif=False)
    greys = np.asarray(Image.fromarray(pixels).convert("L"))  # by luma, as Nav2 does
    # Nav2 has saved maps with a free_thresh of 0.25, under which its own grey for unknown space would be free.
    if settings.get("mode", "trinary").lower() == "trinary":
        for grey in (_UNKNOWN_GREY, 255 - _UNKNOWN_GREY):
            if drivable[grey] and (count := np.count_nonzero(greys == grey)):
                notes.append(f"Blocked {counted(int(count), 'pixel')} of grey {grey}, which is ROS's unknown space.")
                drivable[grey] = False
    blocked = ~drivable[greys] | (pixels[..., 3] < 255)
    walls = coarsening.highest(blocked[::-1])[::-1]  # cells are counted from the origin, which is at the bottom
    if coarsening.overhangs(blocked.shape):
        notes.append("Cells that reach past the image's top or right edge are blocked.")
    return Layout(walls, frame=Frame((len(walls), walls.shape[1]), coarsening.size, origin), notes=notes)


def is_ros_map(document: Any) -> bool:
    return isinstance(document, dict) and "image" in document


def image_of(path: Path, settings: dict[str, Any]) -> Path:
    if not isinstance(settings["image"], str):
        raise MapError(f"image must be a file name, not {quoted(settings['image'])}")
    return path.parent / settings["image"].replace("\\", "/")


def load_yaml(path: Path) -> Any:
    try:
        # BaseLoader builds only strings, lists and dicts. YAML's own rules would not read 5e-2 as a number.
        return yaml.load(read_text(path, limit=2**20), yaml.BaseLoader)
    except (yaml.YAMLError, RecursionError) as error:
        mark = getattr(error, "problem_mark", None)
        where = f"line {mark.line + 1}, column {mark.column + 1}: " if mark else ""
        problem = getattr(error, "problem", None)
        raise MapError(f"{where}not valid YAML" + (f": {quoted(problem, 80)}" if problem else "")) from None


def _origin(parts: Any, notes: list[str]) -> tuple[float, float, float]:
    if not isinstance(parts, list) or len(parts) != 3:
        raise MapError(f"origin must be [x, y, yaw], not {quoted(parts)}")
    if str(parts[2]).lower().lstrip("+-.") == "nan":
        notes.append("Read the origin's yaw, which is not a number, as 0.")
        parts = [*parts[:2], 0]
    x, y, yaw = (_number("each part of origin", part) for part in parts)
    return x, y, yaw


def _drivable_greys(settings: dict[str, Any]) -> NDArray[np.bool_]:
    """For each grey from 0 to 255, whether Nav2's map server takes it for free space."""
    free = _number("free_thresh", settings["free_thresh"], 0, 1)
    occupied = _number("occupied_thresh", settings["occupied_thresh"], 0, 1)
    if free > occupied:
        raise MapError(f"free_thresh {free:g} is above occupied_thresh {occupied:g}")
    negate = _choice("negate", settings.get("negate", "0"), _NEGATE)
    value = np.arange(256)
    if _choice("mode", settings.get("mode", "trinary"), _MODES) == "raw":
        return value == 0  # the pixel is the chance, in percent, that it is occupied
    return (value if negate else 255 - value) / 255 <= free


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
