"""A place as a user types it: a name, ROW,COLUMN, or on a ROS map X,Y in metres."""

import re
from typing import NamedTuple

from gridrl.errors import MapError
from gridrl.maps.layout import Cell, Layout
from gridrl.maps.source import quoted


class Spot(NamedTuple):
    cell: Cell
    name: str | None = None


def typed(role: str, text: str, layout: Layout, option: str | None = None) -> Spot:
    """The free cell that `text` gives. Errors call it by its `role`, and say what the `option` takes."""
    where = name_or_cell(option or f"--{role}", text, layout)
    if layout.frame and not isinstance(where, str) and layout.plan.walls[where]:
        raise MapError(f"the {role} at ({', '.join(_parts(text))}) m is in cell {where}, which is blocked or unknown")
    return Spot(layout.free_cell(role, where), layout.places.spelling(where) if isinstance(where, str) else None)


def name_or_cell(option: str, text: str, layout: Layout) -> Cell | str:
    if text in layout.labels:
        return text
    try:
        first, second = map(int if layout.frame is None else float, _parts(text))
    except ValueError:
        if layout.labels and not re.fullmatch(r"[-+\d\s.,;()]*[,;][-+\d\s.,;()]*", text):
            return text  # the layout answers with the nearest names
        wanted = "ROW,COLUMN, such as 3,9" if layout.frame is None else "X,Y in metres, such as 1.5,-2"
        raise MapError(f"{option} takes {wanted}, not {quoted(text)}") from None
    return (int(first), int(second)) if layout.frame is None else layout.frame.cell_at(first, second)


def _parts(text: str) -> list[str]:
    return re.split(r"\s*[,;]\s*|\s+", text.strip().strip("()[]").strip())
