"""Multi-agent path finding for those who learn their own policies, as POGEMA (Skrynnik et al. 2025) plays it."""

from collections.abc import Iterable
from typing import Any, NoReturn

import numpy as np
from gymnasium import spaces

from gridrl.checks import one_of, whole_number
from gridrl.compile.columns import fixed
from gridrl.drawing.painter import Painter
from gridrl.errors import GridrlError, MapError
from gridrl.maps.arguments import as_layout
from gridrl.maps.layout import Layout
from gridrl.worlds.fleet import rules
from gridrl.worlds.fleet.batch import ON_TARGET, FleetBatch
from gridrl.worlds.fleet.floors import Floors
from gridrl.worlds.observers import Output
from gridrl.worlds.world import World, time_limit

_FARTHEST_VIEW = 32
_DEFAULT_POOL, _DEFAULT_WALLS = (1000, 8, 8), 0.3


class Fleet(World):
    """Robots drive to their goals, and see only what is near. Each episode draws a layout, starts and goals.

    Actions, for each robot: 0 wait, 1 up, 2 down, 3 left, 4 right. Observation, for each robot: three squares that are
    centred on it, of the walls, the robots and its goal. A goal that is out of sight shows on the nearest edge.
    Collisions are POGEMA's "soft" ones. Two robots that would exchange cells both wait. Of several that want one cell,
    the lowest number gets it. A robot may follow another closely, and waits if that one does.

    `info["is_active"]` says which robots are still on the floor, and `info["layout"]` which layout it is. It is an
    environment only: `gridrl.train` doesn't take it.

    Args:
        layout: the floor. Its one-way cells and partitions hold, though robots can't see them. Its costs play no part.
        robots: how many. Each needs two cells of its own, for its start and its goal.
        layouts: in the place of `layout`, a pool of any sizes. With neither, it is 1,000 random floors of 8 x 8 cells.
        on_target: "finish" pays a robot 1 and takes it off the floor, and ends the episode when none is left.
            "nothing" pays every robot 1, and ends the episode, when all are on their goals at once. "restart" pays a
            robot 1 and gives it a new goal.
        obs_radius: how many cells a robot sees in each direction.
        max_episode_steps: the time limit, or None.

    Examples:
        >>> envs = gridrl.VectorEnv(gridrl.Fleet(robots=4), num_envs=16)
        >>> observations, info = envs.reset(seed=0)
        >>> observations.shape
        (16, 4, 3, 11, 11)
    """

    batch_class = FleetBatch
    render_modes = ("human", "rgb_array", "ansi")

    def __init__(
        self,
        layout: Layout | None = None,
        robots: int = 4,
        *,
        layouts: Iterable[Layout] | None = None,
        on_target: str = "finish",
        obs_radius: int = 5,
        max_episode_steps: int | None = 64,
    ) -> None:
        if layouts is not None and (layout is not None or not isinstance(layouts, Iterable)):
            raise GridrlError("give one layout as layout=, or a list of them as layouts=, but not both")
        pool = None if layouts is None else [*map(as_layout, layouts)]
        self.layouts = pool if pool is not None else _random_floors() if layout is None else [as_layout(layout)]
        if not self.layouts:
            raise GridrlError("the list of layouts is empty")
        self.robots, self.on_target = whole_number("robots", robots), one_of("on_target", on_target, ON_TARGET)
        self.obs_radius = whole_number("obs_radius", obs_radius, 1, _FARTHEST_VIEW)
        self.max_episode_steps, self.floors = time_limit(max_episode_steps), Floors(self.layouts, self.obs_radius)
        if self.robots > (room := self.floors.room.min()):
            which = f"layout {self.floors.room.argmin()} of the pool" if len(self.layouts) > 1 else "the layout"
            raise MapError(f"{which} has room for the starts and goals of {room:,} robots, not {self.robots:,}")
        self.arguments = {"layout": layout, "layouts": pool}
        self.arguments |= {
            name: getattr(self, name) for name in ("robots", "on_target", "obs_radius", "max_episode_steps")
        }

    @property
    def observation_space(self) -> spaces.Space[Any]:
        side = 2 * self.obs_radius + 1
        return spaces.Box(0, 1, (self.robots, 3, side, side), np.float32)

    @property
    def action_space(self) -> spaces.Space[Any]:
        return spaces.MultiDiscrete([5] * self.robots)

    def observations(self) -> Output:
        return Output.in_space(self.observation_space, rules.Views(fixed(2 * self.obs_radius + 1), self.floors.columns))

    def info(self) -> dict[str, Output]:
        return {"is_active": Output(rules.Active(), (self.robots,), bool), "layout": Output(rules.FloorNumber())}

    def painter(self) -> Painter:
        from gridrl.worlds.fleet.painter import FleetPainter

        return FleetPainter(self.layouts)

    def dynamics(self) -> NoReturn:
        raise GridrlError(
            "a fleet has too many states for a table; use gridrl.run_fleet, "
            'or train a network on gymnasium.make_vec("gridrl/Fleet-v0", ...)'
        )

    def defaults(self) -> NoReturn:
        self.dynamics()

    def __repr__(self) -> str:
        floor = f"{len(self.layouts):,} layouts" if len(self.layouts) > 1 else repr(self.layouts[0])
        return f"<Fleet: {self.robots:,} robots on {floor}>"


def _random_floors() -> list[Layout]:
    return [*map(Layout, np.random.default_rng(0).random(_DEFAULT_POOL) < _DEFAULT_WALLS)]
