"""Seeded random layouts.

In each one every free cell can reach every other, and the top-left and bottom-right corners are free.
They are marked as the start and the goal; with `random_goal`, the goal is any other free cell instead.
"""

import inspect
import math
from collections.abc import Callable
from typing import Any

import numpy as np
import scipy  # which loads ndimage on first use
from numpy.typing import NDArray

from gridrl.checks import fits_in_memory, one_of, real_number, whole_number
from gridrl.errors import GridrlError
from gridrl.maps.layout import Layout, check_size

Seed = int | np.random.SeedSequence
_REDRAWS = 4


def city_blocks(
    rows: int, columns: int, *, seed: Seed, block: int = 4, closed: float = 0.08, random_goal: bool = False
) -> Layout:
    """Streets around buildings of up to `block` cells a side, with a share of street cells `closed`.

    Args:
        rows, columns: the size, 2 or more each.
        seed: the same one gives the same layout.
        block: the longest side of a building.
        closed: the chance that a street cell is blocked.
        random_goal: put the goal on any free cell, and not in the bottom right corner.

    Examples:
        >>> from gridrl.maps.generate import city_blocks
        >>> city_blocks(9, 13, seed=0).goal
        (8, 12)
    """
    shape, rng = _prepare(rows, columns, seed)
    block, closed = whole_number("block", block), real_number("closed", closed, 0, 1)
    buildings = np.outer(*(_strips(side, (block + 1) // 2, block, rng) for side in shape))
    return _marked(_connected(lambda: buildings | (rng.random(shape) < closed), rng), rng, random_goal)


def scattered(rows: int, columns: int, *, seed: Seed, density: float = 0.2, random_goal: bool = False) -> Layout:
    """Each cell is blocked with probability `density`, and pockets that this seals off are filled.

    Args:
        rows, columns: the size, 2 or more each.
        seed: the same one gives the same layout.
        density: from 0 to 1.
        random_goal: put the goal on any free cell, and not in the bottom right corner.

    Examples:
        >>> from gridrl.maps.generate import scattered
        >>> scattered(9, 13, seed=0).goal
        (8, 12)
    """
    shape, rng = _prepare(rows, columns, seed)
    density = real_number("density", density, 0, 1)
    return _marked(_connected(lambda: rng.random(shape) < density, rng), rng, random_goal)


def aisles(rows: int, columns: int, *, seed: Seed, rack: int = 8, random_goal: bool = False) -> Layout:
    """Rows of racks one or two cells deep and up to `rack` long, with an aisle all around each.

    Args:
        rows, columns: the size, 2 or more each.
        seed: the same one gives the same layout.
        rack: the longest rack, in cells.
        random_goal: put the goal on any free cell, and not in the bottom right corner.

    Examples:
        >>> from gridrl.maps.generate import aisles
        >>> aisles(9, 13, seed=0).goal
        (8, 12)
    """
    (rows, columns), rng = _prepare(rows, columns, seed)
    rack = whole_number("rack", rack)
    walls = np.outer(_strips(rows, 1, 2, rng), _strips(columns, (rack + 1) // 2, rack, rng))
    return _marked(walls, rng, random_goal)


def maze(rows: int, columns: int, *, seed: Seed, random_goal: bool = False) -> Layout:
    """A depth-first maze. With both sides above 2, there is exactly one route between any two cells.

    Args:
        rows, columns: the size, 2 or more each.
        seed: the same one gives the same layout.
        random_goal: put the goal on any free cell, and not in the bottom right corner.

    Examples:
        >>> from gridrl.maps.generate import maze
        >>> maze(9, 13, seed=0).goal
        (8, 12)
    """
    shape, rng = _prepare(rows, columns, seed)
    walls = _carve((shape[0] + 1) // 2, (shape[1] + 1) // 2, rng)
    # Rooms and walls alternate, which gives odd sides. A wall twice as thick makes a side even.
    for axis, side in enumerate(shape):
        if side % 2 == 0:
            doubled = 2 * int(rng.integers(side // 2 - 1)) + 1 if side > 2 else 0
            walls = walls.take(np.arange(side) - (np.arange(side) > doubled), axis)
    return _marked(walls, rng, random_goal)


GENERATORS: dict[str, Callable[..., Layout]] = {
    generator.__name__: generator for generator in (city_blocks, scattered, aisles, maze)
}


def generate_layouts(
    kind: str, count: int, shape: tuple[int, int] = (16, 16), *, seed: int, **options: Any
) -> list[Layout]:
    """`count` solvable layouts. The one at index `i` depends on `seed` and `i`, and not on `count`.

    Args:
        kind: `"city_blocks"`, `"scattered"`, `"aisles"` or `"maze"`.
        count: how many.
        shape: the rows and columns of each.
        seed: the same one gives the same layouts.
        options: `random_goal=True` for a goal of its own on each layout, and the generator's own.

    Examples:
        >>> [layout.shape for layout in gridrl.generate_layouts("maze", 2, (9, 13), seed=0)]
        [(9, 13), (9, 13)]
    """
    generator = GENERATORS[one_of("kind", kind, GENERATORS)]
    count, seed = whole_number("count", count), whole_number("seed", seed, 0, 2**128)
    known = [name for name in inspect.signature(generator).parameters if name not in ("rows", "columns", "seed")]
    for option in options:
        one_of(f"an option of {kind}", option, known)
    try:
        rows, columns = shape
    except (TypeError, ValueError):
        raise GridrlError(f"shape must be (rows, columns), not {shape!r}") from None
    fits_in_memory(f"{count:,} layouts", count * (2 * math.prod(_shape(rows, columns)) + 1000), "ask for fewer")
    seeds = (np.random.SeedSequence(seed, spawn_key=(index,)) for index in range(count))
    return [generator(rows, columns, seed=own, **options) for own in seeds]


def _shape(rows: int, columns: int) -> tuple[int, int]:
    shape = whole_number("rows", rows, 2), whole_number("columns", columns, 2)
    check_size(*shape)
    return shape


def _prepare(rows: int, columns: int, seed: Seed) -> tuple[tuple[int, int], np.random.Generator]:
    if not isinstance(seed, np.random.SeedSequence):
        seed = whole_number("seed", seed, 0, 2**128)
    return _shape(rows, columns), np.random.default_rng(seed)


def _marked(walls: NDArray[np.bool_], rng: np.random.Generator, random_goal: bool) -> Layout:
    goal = int(rng.choice(np.flatnonzero(~walls)[1:])) if random_goal else walls.size - 1
    return Layout(walls, start=(0, 0), goal=divmod(goal, walls.shape[1]))


def _strips(length: int, shortest: int, longest: int, rng: np.random.Generator) -> NDArray[np.bool_]:
    """Runs of true with single gaps between them, and a gap at each end."""
    solid = np.ones(length, bool)
    gaps = np.cumsum(rng.integers(shortest, longest + 1, length).clip(max=length) + 1)
    solid[gaps[gaps < length - 2]] = solid[0] = solid[-1] = False
    return solid


def _connected(draw: Callable[[], NDArray[np.bool_]], rng: np.random.Generator) -> NDArray[np.bool_]:
    """Walls from `draw` that leave the corners joined, with everything out of their reach filled in."""
    for attempt in range(_REDRAWS + 1):
        free = ~draw()
        free[0, 0] = free[-1, -1] = True
        if attempt == _REDRAWS:  # too dense to be lucky: clear a staircase from corner to corner
            rows, columns = free.shape
            down = rng.permutation(rows + columns - 2) < rows - 1
            free[np.cumsum(down), np.cumsum(~down)] = True
        regions, _ = scipy.ndimage.label(free)
        if regions[0, 0] == regions[-1, -1]:
            break
    return np.asarray(regions != regions[0, 0])


def _carve(rows: int, columns: int, rng: np.random.Generator) -> NDArray[np.bool_]:
    """Join `rows` x `columns` rooms by a random walk that backs up from each dead end."""
    # A border that counts as visited saves the bounds checks.
    stride = 2 * columns + 3
    solid = bytearray(np.pad(np.ones((2 * rows - 1, 2 * columns - 1), bool), 2).tobytes())
    draws = iter(rng.integers(12, size=rows * columns).tolist())  # 12 divides evenly among 1 to 4 ways
    first_row, first_column = divmod(int(rng.integers(rows * columns)), columns)
    trail = [(2 * first_row + 2) * stride + 2 * first_column + 2]
    solid[trail[0]] = False
    while trail:
        room = trail[-1]
        ways = [way for way in (-stride, 1, stride, -1) if solid[room + 2 * way]]
        if ways:
            way = ways[next(draws) % len(ways)]
            solid[room + way] = solid[room + 2 * way] = False
            trail.append(room + 2 * way)
        else:
            trail.pop()
    return np.frombuffer(solid, bool).reshape(-1, stride)[2:-2, 2:-2]
