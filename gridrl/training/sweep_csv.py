"""Tidy CSV: one row for each observation, and one column for each variable."""

import csv
import itertools
import math
from collections.abc import Iterable, Iterator
from typing import Any

from gridrl.files import FilePath, replacing
from gridrl.training.curves import Curve

Row = dict[str, Any]

_FORMULA_STARTS = ("=", "+", "-", "@")


def curve_rows(curve: Curve, confidence: float = 0.95) -> Iterator[Row]:
    """The mean and its interval at each point, and how many runs had an episode end there."""
    counts = (curve.values == curve.values).sum(axis=0)
    for x, mean, low, high, runs in zip(curve.x, curve.mean, *curve.interval(confidence), counts, strict=True):
        yield {curve.by: int(x), curve.of: float(mean), "low": float(low), "high": float(high), "runs": int(runs)}


def write_rows(path: FilePath, rows: Iterable[Row]) -> None:
    """Every row has the first one's columns. NaN is left empty."""
    rows = iter(rows)
    first = list(itertools.islice(rows, 1))
    with replacing(path) as draft, draft.open("w", newline="", encoding="utf-8", errors="backslashreplace") as file:
        writer = csv.writer(file)
        writer.writerows(first)  # its keys
        writer.writerows(map(_cell, row.values()) for row in itertools.chain(first, rows))


def _cell(value: Any) -> Any:
    if isinstance(value, str) and value.lstrip().startswith(_FORMULA_STARTS):
        return f"'{value}"  # or a spreadsheet would run it
    return "" if isinstance(value, float) and math.isnan(value) else value
