"""Moving AI `.scen` files: routes to find, with their published lengths."""

import math
import re
from pathlib import Path
from typing import NamedTuple

from gridrl.errors import MapError
from gridrl.files import FilePath
from gridrl.maps.layout import Cell, Layout
from gridrl.maps.source import naming, quoted, read_text, split_lines

_COUNTS = ("width", "height", "start x", "start y", "goal x", "goal y")
_LENGTH = re.compile(r"-?[0-9]{1,12}(?:\.([0-9]{0,30}))?")
# Published lengths add up a shortened √2. In single precision it is off by 1.7e-8 of itself.
_ERROR_PER_UNIT = 2e-8


class ScenarioRow(NamedTuple):
    start: Cell  # (row, column); it may be on a wall, as may the goal
    goal: Cell
    length: float  # with 8 moves, diagonals costing √2 and no cutting of corners; NaN if the file gives none
    tolerance: float  # how far the true length may lie from the printed one
    line: int


def load_scenario(path: FilePath, layout: Layout) -> list[ScenarioRow]:
    """The rows of a scenario for `layout`, in the file's order. The map's name in the file is ignored.

    Args:
        path: a Moving AI `.scen` file. Each row gives a `start` and a `goal` as (row, column), and a `length`.
        layout: the map that the scenario is for.

    Examples:
        >>> import pathlib
        >>> _ = pathlib.Path("hall.scen").write_text("version 1\\n0 hall.map 3 1 0 0 2 0 2.00")
        >>> [row] = gridrl.load_scenario("hall.scen", gridrl.parse_map("..."))
        >>> row.start, row.goal, row.length
        ((0, 0), (0, 2), 2.0)
    """
    with naming(Path(path)):
        lines = [(number, line.split()) for number, line in enumerate(split_lines(read_text(Path(path))), 1)]
        (number, version), *records = [(number, fields) for number, fields in lines if fields]
        if not re.fullmatch(r"version 1(\.0)?", " ".join(version), re.IGNORECASE):
            raise MapError(f"line {number}: a scenario starts with 'version 1', not {quoted(' '.join(version))}")
        if not records:
            raise MapError("the scenario has no rows")
        # Some writers drop trailing zeros: beside 3.41421, 2 does not mean "between 1.5 and 2.5".
        fewest_decimals = min(2, max(len(fields[-1].partition(".")[2]) for _, fields in records))
        return [_row(number, fields, layout, fewest_decimals) for number, fields in records]


def _row(line: int, fields: list[str], layout: Layout, fewest_decimals: int) -> ScenarioRow:
    if len(fields) < 9:
        raise MapError(f"line {line}: expected 9 fields (bucket, map, {', '.join(_COUNTS)}, length), not {len(fields)}")
    *counts, length = fields[-7:]  # from the end, since the map's name may hold spaces
    for name, count in zip(_COUNTS, counts, strict=True):
        if not re.fullmatch(r"[0-9]{1,12}", count):
            raise MapError(f"line {line}: the {name} must be a whole number, not {quoted(count)}")
    if not (printed := _LENGTH.fullmatch(length)):
        raise MapError(f"line {line}: the length must be a number such as 12.5, not {quoted(length)}")
    width, height, start_x, start_y, goal_x, goal_y = map(int, counts)
    rows, columns = layout.shape
    if (height, width) != (rows, columns):
        raise MapError(
            f"line {line}: the scenario is for a map of {height} rows and {width} columns, "
            f"and this map has {rows} rows and {columns} columns"
        )
    for role, x, y in (("start", start_x, start_y), ("goal", goal_x, goal_y)):
        if x >= columns or y >= rows:
            raise MapError(f"line {line}: the {role} at x {x}, y {y} is off the map")
    decimals = max(len(printed[1] or ""), fewest_decimals)
    tolerance = 0.5 * 10.0**-decimals + _ERROR_PER_UNIT * float(length)
    start, goal = (start_y, start_x), (goal_y, goal_x)
    is_given = float(length) > 0 or (float(length) == 0 and start == goal)  # generators write 0 or -1 for "not known"
    return ScenarioRow(start, goal, float(length) if is_given else math.nan, tolerance, line)
