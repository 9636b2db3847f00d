"""What a legend would only turn into a wrong plan: a table that is no drawing, and rulers along a plan's sides."""

import re
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from gridrl.errors import MapError
from gridrl.maps.legend.entries import GOAL, START, UNKNOWN, WORD, plain
from gridrl.maps.source import quoted
from gridrl.maps.table import Box, Table

_NUMBER = re.compile(r"([-+]?\d{1,9}(?:[.,]\d{1,9})?) ?(?:m|ft)?")
_MOST_HEADINGS = 100


def refuse_lists_and_rulers(table: Table, box: Box, codes: NDArray[np.uint8]) -> None:
    """`codes` are the meanings of the cells in `box`, of which some are unknown."""
    texts = [plain(content.text) for content in table.contents]
    found = [_NUMBER.fullmatch(text) for text in texts]
    numbers = np.array([float(each[1].replace(",", ".")) if each else np.nan for each in found])
    cells, unknown = table.cells[box.cells], codes == UNKNOWN
    if _is_list(table, cells, numbers[cells], unknown):
        headings = ", ".join(quoted(table.contents[number].text) for number in cells[0, :8] if number)
        raise MapError(
            f"this is a table with the headings {headings}, and no drawing of a floor. A map shows each cell of the "
            "building, so draw the racks and walls, with the places' names on them. A list of stops goes with --places"
        )
    values = numbers[cells]
    strange = np.sort(values[unknown])
    if strange.tolist() == [2, 3] and not (codes[~unknown] & (START | GOAL)).any():
        return  # as likely a start and a goal
    values_of, inner = np.where(cells == 0, np.inf, values), Box(0, len(cells), 0, cells.shape[1])
    while (smaller := _without_ruler(values_of, inner)) != inner:
        inner = smaller
    if np.isfinite(strange).any() and not np.isfinite(values[inner.cells][unknown[inner.cells]]).any():
        plan = Box(box.top + inner.top, box.top + inner.bottom, box.left + inner.left, box.left + inner.right)
        raise MapError(
            f"the numbers along the side of {box} count evenly, as a ruler does. If that is what they are, leave them "
            f"out with {plan.how_to_give()}. If they are racks or costs, give their roles in a legend"
        )


def _is_list(table: Table, cells: NDArray[np.int32], values: NDArray[np.float64], unknown: NDArray[np.bool_]) -> bool:
    """A row of different headings, over columns that are each all numbers or all names."""
    used = cells.any(axis=0)
    headings = [table.contents[number] for number in cells[0, used][:_MOST_HEADINGS]]
    if len(cells) < 2 or len(headings) < 2 or len({*headings}) < len(headings) or np.isfinite(values[0]).any():
        return False
    if np.isin(cells[1:], cells[0, used]).all(axis=1).any():  # words that stand for cells
        return False
    if not any(WORD.fullmatch(word) for each in headings for word in re.split(r"[\W_]", each.text)):
        return False
    is_number, is_blank = np.isfinite(values[1:, used]), cells[1:, used] == 0
    of_numbers, of_names = (is_number | is_blank).all(axis=0), ((unknown[1:, used] & ~is_number) | is_blank).all(axis=0)
    is_grid = of_numbers.any() and np.isin(values[1:, used][is_number], (0, 1)).all() and of_numbers.sum() > 2
    return bool(cells[0, used].all() and (of_numbers | of_names).all() and is_blank.mean() < 0.3 and not is_grid)


def _without_ruler(values: NDArray[np.float64], box: Box) -> Box:
    """`values` is infinite in an empty cell, and NaN in any other that holds no number."""
    top, bottom, left, right = box
    inside = values[box.cells]
    for line, rest in (
        (inside[0], box._replace(top=top + 1)),
        (inside[-1], box._replace(bottom=bottom - 1)),
        (inside[:, 0], box._replace(left=left + 1)),
        (inside[:, -1], box._replace(right=right - 1)),
    ):
        # A corner may hold a caption, or the other ruler's first number.
        if values[rest.cells].size and any(map(_counts, (line, line[1:], line[:-1]))):
            return rest
    return box


def _counts(line: NDArray[np.float64]) -> bool:
    marks = np.flatnonzero(~np.isinf(line))
    slopes = [(line[far] - line[near]) / (far - near) for near, far in pairwise(marks)]
    if len(slopes) < 2 or not slopes[0] or not np.allclose(slopes, slopes[0]):
        return False
    return bool(np.abs(line[marks]).min() <= np.abs(np.diff(line[marks])).max())  # 101, 102, 103 are racks
