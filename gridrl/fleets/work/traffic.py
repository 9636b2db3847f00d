"""Traffic rules: a factor on the cost of each move, and of waiting, in each cell."""

from collections.abc import Mapping
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from gridrl.checks import one_of
from gridrl.errors import GridrlError, MapError
from gridrl.files import FilePath
from gridrl.fleets.floor import WAIT, Costs, Floor
from gridrl.maps.arguments import as_layout
from gridrl.maps.layout import Layout

KINDS = ("none", "lanes", "learned")

_SAVED = ("layout", "factors", "kind", "robots", "practice")
_LARGEST_FACTOR = 1000
_CLEARLY_DEARER = 1.5  # than the opposite move, for a passage to be drawn as one-way


class Traffic:
    """The rules that a fleet drove by. Give them to `run_fleet` to use them again.

    They are preferences: a robot may still go against one, where the detour would be too long or it is pushed.

    Attributes:
        kind: "learned", "lanes" or "none": which did best in practice.
        factors: a `(rows, columns, 5)` array that multiplies the cost of going up, right, down or left, or of waiting.
        robots: the size of the fleet that practised.
        practice: for each kind that was tried, its best goals a step on the practice tasks.

    Examples:
        >>> gridrl.run_fleet(gridrl.parse_map("...\\n..."), 2, steps=10, traffic="none").traffic.save("rules.npz")
        >>> gridrl.load("rules.npz").kind
        'none'
    """

    def __init__(self, layout: Layout, factors: Costs, kind: str, robots: int, practice: dict[str, float]) -> None:
        self.layout, self.factors, self.kind, self.robots, self.practice = layout, factors, kind, robots, practice

    @classmethod
    def on(cls, floor: Floor, by_cell: Costs, kind: str, robots: int, practice: dict[str, float]) -> Self:
        factors = np.ones((*floor.layout.shape, 5), np.float32)
        factors[~floor.layout.walls] = by_cell
        return cls(floor.layout, factors, kind, robots, practice)

    def costs_on(self, floor: Floor) -> Costs:
        """The same plan may have other cells blocked, or another vehicle's radius."""
        if not np.array_equal(floor.layout.plan.walls, self.layout.plan.walls):
            raise MapError(f"these traffic rules were made for another floor, {self.layout.plan!r}, with other walls")
        return floor.costs * self.factors[~floor.layout.walls]

    @property
    def arrows(self) -> NDArray[np.bool_]:
        """By row, column and direction, the moves that are clearly cheaper than coming back the same way."""
        floor = Floor(self.layout)
        factors, found = self.factors[~self.layout.walls], np.zeros((*self.layout.shape, WAIT), bool)
        back = (floor.targets, floor.actions ^ 2)
        is_preferred = factors[back] >= _CLEARLY_DEARER * factors[floor.sources, floor.actions]
        found[*floor.cells[floor.sources].T, floor.actions] = is_preferred & (floor.costs[back] < np.inf)
        return found

    def plot(self, path: FilePath) -> None:
        """Draw `arrows` on the plan, to a .png or .svg file."""
        from gridrl.view.fleets.floor_pictures import save_rules

        names = {"learned": "Learned traffic rules", "lanes": "Lanes", "none": "No traffic rules"}
        save_rules(path, self.layout, self.arrows, f"{names[self.kind]}, for {self.robots:,} robots")

    def save(self, path: FilePath) -> None:
        """Write one .npz file that `gridrl.load` opens."""
        from gridrl.storage import archive  # which imports every agent

        archive.write(path, "traffic", {name: getattr(self, name) for name in _SAVED})

    @classmethod
    def from_saved(cls, saved: Mapping[str, Any]) -> Self:
        layout, factors = as_layout(saved["layout"]), np.asarray(saved["factors"], np.float32)
        if factors.shape != (*layout.shape, 5) or not ((factors >= 1) & (factors <= _LARGEST_FACTOR)).all():
            raise GridrlError(f"its factors are not five numbers from 1 to {_LARGEST_FACTOR:,} for each cell")
        return cls(layout, factors, one_of("its kind", saved["kind"], KINDS), int(saved["robots"]), saved["practice"])

    def __repr__(self) -> str:
        return f"<Traffic: {self.kind}, for {self.robots:,} robots on {self.layout!r}>"
