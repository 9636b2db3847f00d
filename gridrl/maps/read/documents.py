"""Plans that programs write: NumPy arrays, and rows of cells in JSON or YAML."""

import json
from pathlib import Path
from typing import Any

import numpy as np

from gridrl.errors import MapError
from gridrl.maps.grids import check_size
from gridrl.maps.layout import Layout
from gridrl.maps.legend.entries import Legend
from gridrl.maps.read.plan import read_table
from gridrl.maps.read.text import parse_text
from gridrl.maps.source import check_file, chosen, quoted, read_text
from gridrl.maps.table import Box, Table, check_area, check_variety


def read_array(path: Path, legend: Legend, box: Box | None) -> Layout:
    check_file(path, limit=2**28)
    try:
        array = np.lib.format.open_memmap(path, mode="r")  # never unpickles
    except PermissionError:
        raise
    except Exception as error:  # a header is parsed as Python, which fails in many ways
        raise MapError("the file is damaged, or is not an array of numbers or text from numpy.save") from error
    if array.ndim != 2 or array.size == 0 or array.dtype.kind not in "biufSU":
        raise MapError(
            f"the array must hold rows and columns of numbers or text, not {array.shape} of {array.dtype.name}"
        )
    check_size(*array.shape)
    values = np.unique(array)
    check_variety(len(values))
    table = Table.of([[_text(value)] for value in values.tolist()])
    table.cells, table.lengths = table.cells[np.searchsorted(values, array), 0], np.full(len(array), array.shape[1])
    return read_table(table, legend, box or table.whole, [])


def load_json(path: Path) -> Any:
    text = read_text(path)
    try:
        return json.loads(text)
    except (ValueError, RecursionError) as error:
        raise MapError(f"not valid JSON: {error}") from None


def plans_in(document: Any) -> dict[str, Any]:
    """By name, what has the shape of a plan: several lines of text, or a list of rows."""

    def is_plan(value: Any) -> bool:
        if isinstance(value, list):
            return bool(value) and any(all(isinstance(row, kind) for row in value) for kind in (str, list))
        return isinstance(value, str) and "\n" in value.strip()

    named = document if isinstance(document, dict) else {"": document}
    return {name: value for name, value in named.items() if is_plan(value)}


def read_document(document: Any, legend: Legend, box: Box | None, name: str | None) -> Layout:
    plans = plans_in(document)
    if not plans:
        raise MapError('the file holds no plan: expected a list of rows, such as ["S.#", "..G"] or [[0, 1], [0, 0]]')
    if name is None and len(plans) > 1:
        names = [quoted(each) for each in list(plans)[:10]]
        raise MapError(f"the file holds several plans, {', '.join(names)}; choose one, as with --sheet {names[0]}")
    rows = next(iter(plans.values())) if name is None else chosen(plans, name)
    if isinstance(rows, list):
        check_area(len(rows), max(map(len, rows)))  # YAML can repeat a row by name, at no cost in the file
    if isinstance(rows, str) or isinstance(rows[0], str):
        return parse_text(rows if isinstance(rows, str) else "\n".join(rows), legend, box)
    table = Table.of([[_text(value) for value in row] for row in rows])
    return read_table(table, legend, box or table.whole, [])


def _text(value: object) -> str:
    if isinstance(value, bytes):
        return value.decode("latin-1")
    if isinstance(value, list | dict):
        raise MapError(f"each cell must be a number or text, not {quoted(value)}")
    return str(int(value) if isinstance(value, bool) else value)
