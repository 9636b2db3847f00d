"""All that sets one family of MiniGrid apart, once it has its arguments."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from gridrl.checks import one_of, whole_number
from gridrl.errors import GridrlError
from gridrl.worlds.minigrid.cells import LAVA, UNSEEN, WALL
from gridrl.worlds.minigrid.rules import REACH, Task
from gridrl.worlds.minigrid.scene import Scene

LARGEST_SIDE = 255  # a search keeps x and y as bytes


class Family(NamedTuple):
    lay_out: Callable[[Scene], None]  # a kernel, which is given an empty grid
    width: int
    height: int
    max_steps: int
    missions: Sequence[str]
    settings: Sequence[int] = ()  # for the kernel, as `scene.shape.settings`
    notes: int = 0  # how long it needs `scene.notes` to be
    ending: int = REACH
    wanted: Sequence[int] = ()  # by mission, the object to pick up
    sees_through_walls: bool = False

    @property
    def task(self) -> Task:
        return Task(self.ending, np.array(self.wanted or [UNSEEN] * len(self.missions), np.uint8))


def side(name: str, cells: Any, least: int) -> int:
    return whole_number(name, cells, least, LARGEST_SIDE)


def odd_side(cells: Any, least: int) -> int:
    if side("size", cells, least) % 2 == 0:
        raise GridrlError(f"size must be odd, not {cells!r}")
    return int(cells)


def flag(name: str, value: Any) -> bool:
    return one_of(name, value, (False, True))


def obstacle(kind: Any) -> int:
    """minigrid's classes `Lava` and `Wall` are taken too."""
    name = kind.__name__.lower() if isinstance(kind, type) else kind
    return LAVA if one_of("obstacle_type", name, ("lava", "wall")) == "lava" else WALL
