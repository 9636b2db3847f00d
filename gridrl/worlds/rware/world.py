"""The multi-robot warehouse, RWARE (Christianos, Schäfer and Albrecht 2020), as the package rware 2.0.0 plays it."""

from collections.abc import Sequence
from typing import Any, NoReturn

import numpy as np
from gymnasium import spaces
from numpy.typing import ArrayLike

from gridrl.checks import one_of, whole_number
from gridrl.drawing.painter import Painter
from gridrl.errors import GridrlError, MapError
from gridrl.maps.arguments import as_cells
from gridrl.maps.layout import Cell, Layout
from gridrl.worlds.observers import Output
from gridrl.worlds.rware import floor as rware_floor
from gridrl.worlds.rware.batch import REWARDS, RwareBatch
from gridrl.worlds.rware.rules import MOST_ROBOTS, sensors_for
from gridrl.worlds.world import NO_LIMIT, World, time_limit

_FARTHEST_SENSOR = 32


class Rware(World):
    """Robots fetch requested shelves to the stations, and then put them back on any empty rack.

    Actions, for each robot: 0 wait, 1 forward, 2 turn left, 3 turn right, 4 lift or set down. Observation, for each
    robot: x, y, whether it is loaded, its direction (one-hot: up, down, left, right) and whether it is on a highway;
    then for each cell in sensor range, in reading order, whether a robot is there, that robot's direction, whether
    a shelf is there, and whether that shelf is requested. Start: robots anywhere, facing any way. End: `max_steps`
    and `max_inactivity_steps` both set `terminated`, as in rware.

    The defaults are those of `rware-tiny-2ag-v2`. It is an environment only: `gridrl.train` doesn't take it.

    Args:
        layout: a `Layout`, whose blocked cells are racks and whose goals are stations; or a string of lines, with
            x for a shelf, g for a station and . for a highway. By default, blocks of shelves.
        n_agents: how many robots, up to 1,023.
        shelf_rows: how many rows of blocks, if there is no `layout`.
        shelf_columns: how many columns of blocks, which must be odd.
        column_height: how many shelves long a block is.
        racks: with a `Layout`, true for those of its blocked cells that are racks. The others are walls. By
            default all are racks, but for an outer wall that runs the whole way round.
        stations: with a `Layout`, cells or names of places to use in place of its goals.
        sensor_range: how many cells a robot sees in each direction.
        request_queue_size: how many shelves are requested at a time; by default one for each robot.
        reward_type: "individual" pays 1 to the robot that delivers, and "global" 1 to every robot. "two_stage" pays
            the robot 0.5, and 0.5 more when it sets the shelf down. rware's `RewardType` is taken too.
        max_steps: the length of an episode, or None.
        max_inactivity_steps: how many steps without a delivery end an episode, or None.
        normalised_coordinates: whether x and y run from 0 to 1.
        msg_bits: must be 0, since robots can't send messages here.
        observation_type: must be "flattened", or rware's `ObservationType.FLATTENED`.
        max_episode_steps: a limit that sets `truncated`, as in other worlds.

    Examples:
        >>> envs = gridrl.VectorEnv(gridrl.Rware(n_agents=4), num_envs=16)
        >>> observations, info = envs.reset(seed=0)
        >>> observations.shape
        (16, 4, 71)
    """

    batch_class = RwareBatch
    frames_per_second = 10
    render_modes = ("human", "rgb_array", "ansi")

    def __init__(
        self,
        layout: Layout | str | None = None,
        n_agents: int = 2,
        *,
        shelf_rows: int = 1,
        shelf_columns: int = 3,
        column_height: int = 8,
        racks: ArrayLike | None = None,
        stations: Sequence[Cell | str] | None = None,
        sensor_range: int = 1,
        request_queue_size: int | None = None,
        reward_type: Any = "individual",
        max_steps: int | None = 500,
        max_inactivity_steps: int | None = None,
        normalised_coordinates: bool = False,
        msg_bits: int = 0,
        observation_type: Any = "flattened",
        max_episode_steps: int | None = None,
    ) -> None:
        if msg_bits != 0:
            raise GridrlError(f"gridrl's robots send no messages, so msg_bits must be 0, not {msg_bits!r}")
        if _word_for(observation_type) != "flattened":
            raise GridrlError(f"observation_type must be 'flattened', the only kind here, not {observation_type!r}")
        if isinstance(layout, Layout):
            self.plan = rware_floor.of_layout(layout, racks, None if stations is None else as_cells(stations))
        elif racks is not None or stations is not None:
            raise GridrlError("racks and stations describe a gridrl.Layout, so they need one as layout=")
        elif not isinstance(layout, str | None):
            raise MapError(f"layout must be a gridrl.Layout or a string of x, g and dots, not {type(layout).__name__}")
        elif layout:
            self.plan = rware_floor.of_text(layout)
        else:
            self.plan = rware_floor.of_blocks(shelf_rows, shelf_columns, column_height)
        cells, shelves = np.count_nonzero(~self.plan.walls), np.count_nonzero(self.plan.stocked)
        self.n_agents = whole_number("n_agents", n_agents, 1, min(int(cells), MOST_ROBOTS))
        if request_queue_size is None:
            request_queue_size = min(self.n_agents, int(shelves))
        self.request_queue_size = whole_number("request_queue_size", request_queue_size, 0)
        if self.request_queue_size > shelves:
            raise GridrlError(f"request_queue_size is {request_queue_size}, and only {shelves} shelves can be fetched")
        self.sensor_range = whole_number("sensor_range", sensor_range, 0, _FARTHEST_SENSOR)
        self.reward_type = one_of("reward_type", _word_for(reward_type), REWARDS)
        self.max_steps = _limit("max_steps", max_steps)
        self.max_inactivity_steps = _limit("max_inactivity_steps", max_inactivity_steps)
        self.normalised_coordinates = one_of("normalised_coordinates", normalised_coordinates, (False, True))
        self.msg_bits, self.max_episode_steps = 0, time_limit(max_episode_steps)
        floor = {"shelf_rows": shelf_rows, "shelf_columns": shelf_columns, "column_height": column_height}
        checked = ("n_agents", "sensor_range", "request_queue_size", "reward_type", "max_steps")
        checked += ("max_inactivity_steps", "normalised_coordinates", "max_episode_steps")  # type: ignore[assignment]
        self.arguments = {"layout": layout, **floor, "racks": racks, "stations": stations}
        self.arguments |= {name: getattr(self, name) for name in checked}

    @property
    def observation_space(self) -> spaces.Space[Any]:
        return spaces.Box(-np.inf, np.inf, (self.n_agents, 8 + 7 * (2 * self.sensor_range + 1) ** 2), np.float32)

    @property
    def action_space(self) -> spaces.Space[Any]:
        return spaces.MultiDiscrete([5] * self.n_agents)

    @property
    def grid_size(self) -> tuple[int, ...]:
        """Rows and columns."""
        return self.plan.racks.shape

    @property
    def goals(self) -> list[Cell]:
        """The stations as rware lists them: `(x, y)`, which is `(column, row)`."""
        return [(column, row) for row, column in self.plan.stations]

    @property
    def highways(self) -> np.ndarray:
        """By row and column, 1 where no shelf may be set down."""
        return (~self.plan.racks).astype(np.uint8)

    def observations(self) -> Output:
        sensors = sensors_for(self.plan.racks.shape, self.sensor_range, self.normalised_coordinates)
        return Output.in_space(self.observation_space, sensors)

    def painter(self) -> Painter:
        from gridrl.worlds.rware.painter import RwarePainter

        return RwarePainter(self.plan)

    def dynamics(self) -> NoReturn:
        raise GridrlError(
            "the multi-robot warehouse has too many states for a table; "
            'train a network on gymnasium.make_vec("gridrl/rware-tiny-2ag-v2", ...) instead'
        )

    def defaults(self) -> NoReturn:
        self.dynamics()

    def __repr__(self) -> str:
        return f"<Rware: {self.n_agents} robots on {' x '.join(map(str, self.grid_size))} cells>"


def _word_for(choice: Any) -> Any:
    """The name of one of rware's enums, or a string, in lower case."""
    word = getattr(choice, "name", choice)
    return word.lower() if isinstance(word, str) else word


def _limit(name: str, steps: Any) -> int | None:
    """As in rware, 0 means none."""
    return None if steps is None else whole_number(name, steps, 0, NO_LIMIT - 1) or None
