"""Colours in a legend: a code such as #4472C4, or an everyday name such as blue."""

import re
from collections.abc import Collection

import numpy as np
from numpy.typing import ArrayLike, NDArray

from gridrl.maps.legend.entries import Legend

# Each hue's name, and the angle in degrees at which it ends.
_HUES = {"red": 15, "orange": 46, "yellow": 70, "green": 165, "cyan": 190, "blue": 255, "purple": 300, "pink": 345}
NEUTRALS = ("black", "white", "grey")
FAMILIES = (*_HUES, "brown", *NEUTRALS)


def code_of(rgb: ArrayLike) -> str:
    return "#" + bytes(np.asarray(rgb).round().astype(np.uint8)).hex().upper()


def rgb_of(name: str) -> tuple[int, ...] | None:
    """For #RRGGBB, or a CSS name such as navy."""
    if re.fullmatch(r"#[0-9a-fA-F]{6}", name):
        return tuple(bytes.fromhex(name[1:]))
    if not name.isalpha() or len(name) < 3:
        return None
    from PIL import ImageColor

    return ImageColor.getrgb(name) if name in ImageColor.colormap else None


def families_of(colours: ArrayLike) -> NDArray[np.str_]:
    """The everyday name of each of an `(n, 3)` array of colours."""
    rgb = np.asarray(colours, np.float32)
    red, green, blue = rgb.T
    high, low = rgb.max(axis=1), rgb.min(axis=1)
    spread = np.maximum(high - low, 1)
    sixths = [(green - blue) / spread, (blue - red) / spread + 2]
    hue = 60 * np.select([high == red, high == green], sixths, (red - green) / spread + 4) % 360
    names = np.array([*_HUES, "red"])[np.searchsorted(list(_HUES.values()), hue)]
    is_neutral = spread <= 12
    special = {
        "black": (high <= 40) | (is_neutral & (high <= 80)),
        "white": low >= 250,
        "grey": is_neutral,
        "brown": (names == "orange") & (high < 170),
    }
    return np.select(list(special.values()), list(special), names)


def roles_of(colours: ArrayLike, legend: Legend, tolerance: float, unnamed: Collection[str] = ()) -> list[str | None]:
    """Each colour's role: that of the legend's nearest code within `tolerance`, or else that of its everyday name.

    The everyday names in `unnamed` give no role.
    """
    rgb = np.asarray(colours, np.float32).reshape(-1, 3)
    roles, nearest = np.full(len(rgb), None, object), np.full(len(rgb), float(tolerance))
    entries = {"grey" if name == "gray" else name: role for name, role in legend.given.items()}
    if named := [name for name in entries if name in FAMILIES and name not in unnamed]:
        families = families_of(rgb)
        for name in named:
            roles[families == name] = entries[name]
    for name, role in entries.items():
        if name not in FAMILIES and (exact := rgb_of(name)):
            distance = np.abs(rgb - exact).max(axis=1)
            roles[distance <= nearest] = role
            nearest = np.minimum(nearest, distance)
    return list(roles)
