"""Layouts as text art, as Moving AI maps and in JSON's types."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gridrl.errors import MapError
from gridrl.files import FilePath, replacing
from gridrl.maps.frame import Frame
from gridrl.maps.grids import as_sides
from gridrl.maps.legend.entries import ARROWS, GOAL, START, WALL
from gridrl.maps.record import LayoutRecord
from gridrl.maps.source import quoted

_SEPARATORS = {".txt": "", ".csv": ",", ".tsv": "\t"}
_WALL_LETTERS, _EXIT_LETTERS = ".#", "0123456789abcdef"
_PARTS = {"S": START, "G": GOAL, "^": 1, ">": 2, "v": 4, "<": 8, "#": WALL}
_SYMBOLS = ["".join(part for part, bit in _PARTS.items() if meaning & bit) or "." for meaning in range(WALL + 1)]


def drawn(grid: NDArray[np.bool_] | NDArray[np.uint8], characters: str) -> list[str]:
    """A string for each row, with `characters[value]` for each cell."""
    letters = np.frombuffer(characters.encode(), np.uint8)[grid.astype(np.uint8)]
    return [row.tobytes().decode() for row in letters]


def as_text(layout: LayoutRecord, separator: str = "") -> str:
    exits = np.where(layout.walls, np.uint8(ARROWS), layout.exits)
    if (exits == 0).any():
        cell = layout.cell(int(np.argmin(exits)))
        raise MapError(f"text has no symbol for the cell {cell}, which is free and has no way out")
    meanings = exits % ARROWS + layout.walls * np.uint8(WALL)
    for cells, mark in ((layout.starts, START), (layout.goals, GOAL)):
        for cell in cells:
            meanings[cell] |= 0 if layout.walls[cell] else mark
    if any(len(_SYMBOLS[meaning]) > 1 for meaning in np.unique(meanings)):
        if layout.shape[1] == 1:
            raise MapError("text can't hold a single column with several arrows or marks in one cell")
        separator = separator or ","
    return "".join(separator.join(map(_SYMBOLS.__getitem__, row.tobytes())) + "\n" for row in meanings)


def as_movingai(layout: LayoutRecord) -> str:
    rows, columns = layout.shape
    return "\n".join(["type octile", f"height {rows}", f"width {columns}", "map", *drawn(layout.walls, ".@"), ""])


def as_dict(layout: LayoutRecord) -> dict[str, Any]:
    """Keys after "hint" appear only where they say something."""
    frame, plan = layout.frame, layout.plan
    saved: dict[str, Any] = {
        "walls": drawn(layout.walls, _WALL_LETTERS),
        "exits": drawn(layout.exits, _EXIT_LETTERS) if (layout.exits != ARROWS).any() else None,
        "starts": [list(cell) for cell in layout.starts],
        "goals": [list(cell) for cell in layout.goals],
        "frame": frame and {"cell_size": frame.cell_size, "origin": list(frame.origin)},
        "notes": list(layout.notes),
        "hint": layout.hint,
    }
    if plan._anchors:
        saved["places"] = {name: list(cell) for name, cell in plan._anchors.items()}
        saved["stops_at_faces"] = plan._stops_at_faces
    if plan.labels != plan._anchors:
        saved["labels"] = {name: list(cell) for name, cell in plan.labels.items()}
    if layout.partitions is not None:
        saved["partitions"] = drawn(layout.partitions, _EXIT_LETTERS)
    if layout.costs is not None:
        saved["costs"] = layout.costs.tolist()
    if layout.scale and not frame:
        saved["scale"] = layout.scale
    if plan is not layout:
        blocked = [each if isinstance(each, str) else list(each) for each in layout.blocked]
        saved |= {"plan": drawn(plan.walls, _WALL_LETTERS), "blocked": blocked, "radius": layout.radius}
    return saved


def arguments_in(saved: Mapping[str, Any]) -> dict[str, Any]:
    """`Layout`'s arguments for the plan that `as_dict` described, before any blocking and inflating."""
    walls = _undrawn(saved["plan" if "plan" in saved else "walls"], _WALL_LETTERS)
    exits, frame = saved["exits"], saved["frame"]
    shape = len(walls), walls.shape[1]
    return {
        "walls": walls,
        "exits": None if exits is None else _undrawn(exits, _EXIT_LETTERS),
        "partitions": _undrawn(saved["partitions"], _EXIT_LETTERS) if "partitions" in saved else None,
        "frame": None if frame is None else Frame(shape, frame["cell_size"], tuple(frame["origin"])),
        "notes": map(str, saved["notes"]),
        "hint": str(saved["hint"]),
        **{name: saved[name] for name in ("starts", "goals")},
        **{name: saved.get(name) for name in ("places", "labels", "costs", "scale")},
    }


def walls_in(saved: Mapping[str, Any], shape: tuple[int, int]) -> NDArray[np.bool_]:
    """The walls after any blocking and inflating."""
    return as_sides("walls", _undrawn(saved["walls"], _WALL_LETTERS), shape).astype(bool)


def _undrawn(rows: list[str], characters: str) -> NDArray[np.uint8]:
    text = "".join(rows)
    if not isinstance(rows, list) or len(set(map(len, rows))) != 1 or not set(text) <= set(characters):
        raise MapError(f"its rows must be equally long strings of {characters!r}")
    values = text.encode().translate(bytes.maketrans(characters.encode(), bytes(range(len(characters)))))
    return np.frombuffer(values, np.uint8).reshape(len(rows), -1)


def save_layout(layout: LayoutRecord, path: FilePath) -> None:
    suffix = Path(path).suffix.lower()
    if suffix == ".json":
        text = json.dumps(as_dict(layout))
    elif suffix == ".map" or suffix in _SEPARATORS:
        _refuse_loss(layout, suffix)
        text = as_movingai(layout) if suffix == ".map" else as_text(layout, _SEPARATORS[suffix])
    else:
        raise MapError(f"a layout is saved as .txt, .csv, .tsv, .map or .json, not {quoted(suffix)}")
    with replacing(path) as draft:
        draft.write_bytes(text.encode())


def _refuse_loss(layout: LayoutRecord, suffix: str) -> None:
    extras: dict[str, object] = {
        "position in metres" if layout.frame else "scale": layout.scale,
        "places": layout.labels,
        "partitions": layout.partitions is not None,
        "costs": layout.costs is not None,
        "closed start or goal": any(layout.walls[cell] for cell in layout.starts + layout.goals),
    }
    if suffix == ".map":
        extras |= {"start": layout.starts, "goal": layout.goals, "one-way cells": (layout.exits != ARROWS).any()}
    if lost := [name for name, present in extras.items() if present]:
        raise MapError(
            f"a {suffix} file can't hold this layout's {' or '.join(lost)}; "
            "save it as .json, or pass walls_only=True to save just the walls"
        )
