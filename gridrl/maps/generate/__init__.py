"""Seeded random layouts.

In each one every free cell can reach every other, and the top-left and bottom-right corners are free.
They are marked as the start and the goal; with `random_goal`, the goal is any other free cell instead.
"""

import inspect
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from gridrl.checks import fits_in_memory, one_of, whole_number
from gridrl.errors import GridrlError
from gridrl.maps.generate import random_walls
from gridrl.maps.layout import Layout, check_size

Seed = int | np.random.SeedSequence
_CELLS_AT_ONCE = 2**16  # changing it changes the layouts that a seed gives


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
    return _drawn("city_blocks", 1, rows, columns, seed, random_goal, block=block, closed=closed)[0]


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
    return _drawn("scattered", 1, rows, columns, seed, random_goal, density=density)[0]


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
    return _drawn("aisles", 1, rows, columns, seed, random_goal, rack=rack)[0]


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
    return _drawn("maze", 1, rows, columns, seed, random_goal)[0]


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
    signature = inspect.signature(GENERATORS[one_of("kind", kind, GENERATORS)])
    count, seed = whole_number("count", count), whole_number("seed", seed, 0, 2**128)
    defaults = {name: each.default for name, each in signature.parameters.items() if each.default is not each.empty}
    for option in options:
        one_of(f"an option of {kind}", option, defaults)
    try:
        rows, columns = shape
    except (TypeError, ValueError):
        raise GridrlError(f"shape must be (rows, columns), not {shape!r}") from None
    cells = math.prod(_shape(rows, columns))
    fits_in_memory(f"{count:,} layouts", count * (2 * cells + 1000), "ask for fewer")
    layouts: list[Layout] = []
    while len(layouts) < count:  # in batches that double in size, each of which is drawn whole whatever the count
        size = max(1, min(len(layouts), _CELLS_AT_ONCE // cells))
        own = np.random.SeedSequence(seed, spawn_key=(len(layouts),))
        layouts += _drawn(kind, size, rows, columns, own, **defaults | options)
    return layouts[:count]


def _shape(rows: int, columns: int) -> tuple[int, int]:
    shape = whole_number("rows", rows, 2), whole_number("columns", columns, 2)
    check_size(*shape)
    return shape


def _drawn(
    kind: str, count: int, rows: int, columns: int, seed: Seed, random_goal: bool, **options: Any
) -> list[Layout]:
    if not isinstance(seed, np.random.SeedSequence):
        seed = whole_number("seed", seed, 0, 2**128)
    rng = np.random.default_rng(seed)
    walls = getattr(random_walls, kind)((count, *_shape(rows, columns)), rng, **options)
    goals = np.full(count, walls[0].size - 1)
    if random_goal:  # any free cell but the first, which is the start
        free = np.flatnonzero(~walls)
        firsts = free.searchsorted(np.arange(count + 1) * walls[0].size)
        goals = free[firsts[:-1] + 1 + rng.integers(np.diff(firsts) - 1)] % walls[0].size
    return Layout.unchecked(walls, (0, 0), [divmod(goal, walls.shape[2]) for goal in goals.tolist()])
