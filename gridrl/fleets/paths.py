"""Every robot's cell at every step, as files and pictures."""

import re
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from gridrl.errors import GridrlError, MapError
from gridrl.files import FilePath, replacing
from gridrl.fleets.checker import Cells, stays
from gridrl.maps.layout import Layout
from gridrl.maps.source import naming, quoted, read_text, split_lines

_SUFFIXES = (".npy", ".csv", ".txt")
_LARGEST_TEXT = 2**30
_HEADINGS = ("step", "robot", "row", "column")
_STEP = re.compile(r"\s*(\d{1,9})\s*:\s*(\(.*)")
_PAIR = re.compile(r"\(\s*(-?\d{1,9})\s*,\s*(-?\d{1,9})\s*(?:,\s*\w+\s*)?\)\s*,?\s*")  # a heading may follow x and y


class Paths:
    """What a plan and a run have in common."""

    layout: Layout
    cells: Cells
    _filmed: int | None = None  # how many steps a film shows

    @property
    def robots(self) -> int:
        return self.cells.shape[1]

    @property
    def waits(self) -> NDArray[np.int64]:
        """A `(rows, columns)` array of the steps that robots spent waiting in each cell."""
        rows, columns = self.cells[1:][self._waiting()].T
        return np.bincount(rows * self.layout.shape[1] + columns, minlength=self.layout.walls.size).reshape(
            self.layout.shape
        )

    def save_paths(self, path: FilePath) -> None:
        """Write `cells` as .npy, as .csv with a line for each step and robot, or as .txt for mapf-visualizer."""
        suffix, (steps, robots, _) = check_suffix(path), self.cells.shape
        with replacing(path) as draft, draft.open("wb") as file:
            if suffix == ".npy":
                np.save(file, self.cells)
                return
            frame = self.layout.frame
            if suffix == ".csv":
                file.write((",".join(_HEADINGS + ("x", "y") * bool(frame)) + "\n").encode())
            for step in range(steps):
                cells = self.cells[step].tolist()
                if suffix == ".txt":
                    file.write(f"{step}:{''.join(f'({column},{row}),' for row, column in cells)}\n".encode())
                    continue
                metres = [",{:.6g},{:.6g}".format(*frame.position(cell)) for cell in cells] if frame else [""] * robots
                lines = (f"{step},{robot},{row},{column}{metres[robot]}\n" for robot, (row, column) in enumerate(cells))
                file.write("".join(lines).encode())

    def plot(self, path: FilePath) -> None:
        """Draw where robots wait, as .png or .svg. A .gif films a whole plan, or a run's first 200 steps."""
        from gridrl.view.fleets.floor_pictures import save_fleet

        save_fleet(path, self.layout, self.cells[: self._filmed], self.waits, self._title())

    def _waiting(self) -> NDArray[np.bool_]:
        return stays(self.cells)

    def _title(self) -> str:
        raise NotImplementedError


def check_suffix(path: FilePath) -> str:
    if (suffix := Path(path).suffix.lower()) not in _SUFFIXES:
        raise GridrlError(f"can't write paths to {path}: the name must end in .npy, .csv or .txt")
    return suffix


def load_paths(path: Path) -> NDArray[np.integer]:
    """Read what `save_paths` writes. A file that is neither .npy nor .csv is taken for the visualiser's text."""
    with naming(path):
        if path.suffix.lower() == ".npy":
            try:
                return np.load(path, mmap_mode="r")
            except (ValueError, EOFError):
                raise MapError("it is not a whole NumPy array of numbers") from None
        lines = split_lines(read_text(path, _LARGEST_TEXT))
        return _from_table(lines) if path.suffix.lower() == ".csv" else _from_text(lines)


def _from_text(lines: list[str]) -> NDArray[np.integer]:
    steps: list[NDArray[np.integer]] = []
    for number, line in enumerate(lines, 1):
        if not (found := _STEP.match(line)):
            continue
        if rest := _PAIR.sub("", found[2]):
            raise MapError(f"line {number}: expected pairs such as (5,16), not {quoted(rest)}")
        if int(found[1]) != len(steps):
            raise MapError(f"line {number}: expected step {len(steps)}, not {found[1]}")
        steps.append(np.array(_PAIR.findall(found[2]), np.int32)[:, ::-1])
        if len(steps[-1]) != len(steps[0]):
            raise MapError(f"line {number} has {len(steps[-1]):,} robots, and step 0 has {len(steps[0]):,}")
    if not steps:
        raise MapError("it has no line such as 0:(5,16),(21,29), with each robot's x and y at a step")
    return np.stack(steps)


def _from_table(lines: list[str]) -> NDArray[np.integer]:
    head, *rows = [line.replace(";", ",").replace('"', "") for line in lines if line.strip(" ,;")] or [""]
    headings = [heading.strip().casefold() for heading in head.split(",")]
    if not rows or not set(_HEADINGS) <= set(headings):
        raise MapError("expected the headings step, robot, row and column, and a line for each step and robot")
    try:
        table = np.loadtxt(rows, np.int32, delimiter=",", usecols=[*map(headings.index, _HEADINGS)], ndmin=2)
    except ValueError as error:
        raise MapError(f"steps, robots, rows and columns are whole numbers: {error}") from None
    table = table[np.lexsort((table[:, 1], table[:, 0]))]
    steps, robots = np.unique(table[:, 0]), np.unique(table[:, 1])
    is_whole = len(table) == len(steps) * len(robots) and steps[-1] - steps[0] == len(steps) - 1
    if not is_whole or (table[:, 1].reshape(len(steps), -1) != robots).any():
        raise MapError("it must have exactly one line for each step and robot")
    return table[:, 2:].reshape(len(steps), -1, 2)
