"""The walls of each kind of generated layout, for many floors at once. A shape is `(floors, rows, columns)`."""

import numpy as np
from numpy.typing import NDArray

from gridrl.checks import real_number, whole_number
from gridrl.maps.regions import regions

Walls = NDArray[np.bool_]
Shape = tuple[int, int, int]

_REDRAWS = 4


def city_blocks(shape: Shape, rng: np.random.Generator, block: int, closed: float) -> Walls:
    block, closed = whole_number("block", block), real_number("closed", closed, 0, 1)
    down, across = (_strips(shape[0], side, (block + 1) // 2, block, rng) for side in shape[1:])
    return _connected(down[:, :, None] & across[:, None], closed, rng)


def scattered(shape: Shape, rng: np.random.Generator, density: float) -> Walls:
    return _connected(np.zeros(shape, bool), real_number("density", density, 0, 1), rng)


def aisles(shape: Shape, rng: np.random.Generator, rack: int) -> Walls:
    (floors, rows, columns), rack = shape, whole_number("rack", rack)
    return _strips(floors, rows, 1, 2, rng)[:, :, None] & _strips(floors, columns, (rack + 1) // 2, rack, rng)[:, None]


def maze(shape: Shape, rng: np.random.Generator) -> Walls:
    floors, rows, columns = shape
    walls = np.array([_carve((rows + 1) // 2, (columns + 1) // 2, rng) for _ in range(floors)])
    # Rooms and walls alternate, which gives odd sides. A wall twice as thick makes a side even.
    for side in (rows, columns):
        if side % 2 == 0:
            doubled = 2 * rng.integers(side // 2 - 1, size=(floors, 1)) + 1 if side > 2 else 0
            walls = walls[np.arange(floors)[:, None], np.arange(side) - (np.arange(side) > doubled)]
        walls = walls.swapaxes(1, 2)
    return walls


def _strips(floors: int, length: int, shortest: int, longest: int, rng: np.random.Generator) -> NDArray[np.bool_]:
    """For each floor, runs of true with single gaps between them, and a gap at each end."""
    solid = np.ones((floors, length), bool)
    gaps = np.cumsum(rng.integers(shortest, longest + 1, solid.shape).clip(max=length) + 1, axis=1)
    np.put_along_axis(solid, np.where(gaps < length - 2, gaps, 0), False, axis=1)
    solid[:, 0] = solid[:, -1] = False
    return solid


def _connected(fixed: Walls, chance: float, rng: np.random.Generator) -> Walls:
    """`fixed` and cells blocked by chance, which leave the corners joined. What is out of their reach is filled in."""
    walls, unjoined = np.empty_like(fixed), np.arange(len(fixed))
    rows, columns = fixed.shape[1:]
    for attempt in range(_REDRAWS + 1):
        free = ~fixed[unjoined] & (rng.random((len(unjoined), rows, columns)) >= chance)
        free[:, 0, 0] = free[:, -1, -1] = True
        for floor in free if attempt == _REDRAWS else ():  # too dense to be lucky: clear a staircase across it
            down = rng.permutation(rows + columns - 2) < rows - 1
            floor[np.cumsum(down), np.cumsum(~down)] = True
        numbers = regions(free)
        walls[unjoined] = numbers != numbers[:, :1, :1]
        if not len(unjoined := np.flatnonzero(walls[:, -1, -1])):
            break
    return walls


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
