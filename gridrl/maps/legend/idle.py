"""Refusing a legend's entry that matches nothing, since what it was meant for would get another role."""

from collections.abc import Collection
from fnmatch import fnmatchcase

import numpy as np
from numpy.typing import ArrayLike

from gridrl.errors import MapError
from gridrl.maps.legend.colours import FAMILIES, code_of, families_of, rgb_of
from gridrl.maps.legend.entries import FEATURES, Legend, plain
from gridrl.maps.places.names import nearest_names
from gridrl.maps.source import quoted

_DEFAULTS = {("black", "wall"), ("#000000", "wall"), ("white", "free"), ("#ffffff", "free")}


def refuse_idle(
    legend: Legend, texts: Collection[str], colours: ArrayLike | None, tolerance: float, has_unnamed_colour: bool
) -> None:
    """One legend may serve several plans, so a lone symbol or a colour's name may be absent, if nothing is like it.

    Args:
        texts: all that are written in the plan.
        colours: its colours as `(n, 3)`, the main ones first, or None in a format that has none.
        tolerance: how far a colour may lie from a code in the legend.
        has_unnamed_colour: whether the legend says nothing of some colour in the plan.
    """
    if not legend.given:
        return
    written = {plain(text): text for text in sorted(texts) if text}
    rgb = np.array([] if colours is None else colours, np.int16).reshape(-1, 3)
    for entry, role in legend.given.items():
        if entry in written or entry in FEATURES or (entry, role) in _DEFAULTS:
            continue
        if entry in legend.patterns and any(fnmatchcase(text, entry) for text in written):
            continue
        family = "grey" if entry == "gray" else entry
        if colours is not None and (family in FAMILIES or rgb_of(entry)):
            if family in FAMILIES:
                is_fine = family == "white" or not has_unnamed_colour or family in families_of(rgb)
            else:
                is_fine = bool((np.abs(rgb - np.array(rgb_of(entry))).max(axis=1) <= tolerance).any())
            listed = ", ".join(dict.fromkeys(f"{families_of([each])[0]} {code_of(each)}" for each in rgb[:8]))
            offer = f"its colours include {listed}" if listed else "it has no colours"
        else:
            nearest = nearest_names(entry, written.values())
            is_fine = len(entry) == 1 and not any(len(name) == 1 or plain(name)[0] == entry for name in nearest)
            names = ", ".join(map(quoted, nearest or list(written.values())[:8]))
            offer = f"the nearest names are {names}" if nearest else f"it holds {names or 'no text'}"
        if not is_fine:
            typed = quoted(f"{role}={legend.typed[entry]}")
            raise MapError(
                f"the legend's entry {typed} matches nothing in the plan; {offer}. Correct it, or leave it out"
            )
