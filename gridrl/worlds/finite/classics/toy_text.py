"""Gymnasium's finite environments, with models built from their public `P` tables."""

import copy
from collections.abc import Iterable, Sequence, Sized
from functools import cached_property
from typing import Any

import gymnasium as gym
import numpy as np
from numpy.typing import NDArray

from gridrl.agents.defaults import Defaults
from gridrl.agents.explorers import EpsilonGreedy
from gridrl.agents.rules import QLearning
from gridrl.agents.schedules import Exponential
from gridrl.checks import one_of, real_number
from gridrl.drawing.painter import Painter
from gridrl.drawing.value_map import Floats, ValueMap
from gridrl.errors import GridrlError
from gridrl.maps.moves import OFFSETS
from gridrl.worlds.finite.model import Model, Outcome
from gridrl.worlds.finite.reading import rows_of
from gridrl.worlds.finite.world import FiniteWorld
from gridrl.worlds.port_painter import PortPainter

_IN_TAXI = 4  # the passenger's location once picked up


class ToyTextWorld(FiniteWorld):
    """States, actions and rewards are numbered and paid as in the Gymnasium environment `gymnasium_id`."""

    gymnasium_id: str
    is_classic = True

    def __init__(self, max_episode_steps: int | None, **arguments: Any) -> None:
        self.original: Any = gym.make(self.gymnasium_id, **arguments).unwrapped
        if max_episode_steps is None:
            max_episode_steps = gym.spec(self.gymnasium_id).max_episode_steps
        super().__init__(self._build_model(), max_episode_steps=max_episode_steps)
        self.arguments = arguments | {"max_episode_steps": self.max_episode_steps}

    @property
    def reported_probability(self) -> NDArray[np.float64]:
        return self.model.probability

    def painter(self) -> Painter:
        return PortPainter(copy.copy(self.original), self._pose)

    def _pose(self, original: Any, state: Any, last_action: float | None) -> None:
        original.s, original.taxi_orientation = int(state) % self.visible_states, 0
        original.lastaction = None if last_action is None else int(last_action)

    def _build_model(self) -> Model:
        return Model.from_outcomes(rows_of(self.original.P), self.original.initial_state_distrib)


class Taxi(ToyTextWorld):
    """Taxi-v4: fetch a passenger from one of four stands and drop them at another.

    Actions: 0 south, 1 north, 2 east, 3 west, 4 pick up, 5 drop off. Observation: one of 500 states.
    Rewards: -1 a step, 20 for a delivery, -10 for a wrong pick-up or drop-off. Cut off after 200 steps.

    A fickle passenger's change of mind can't be observed before it happens. The model then has 1,000
    states, of which the upper 500 hold a change still to come; environments show `state % 500`.

    Args:
        is_rainy: the taxi may skid to either side of the way that it drives.
        fickle_passenger: the passenger may choose another stand once the taxi has moved off.
        rainy_probability: in rain, the chance that a move goes as meant.
        fickle_probability: the chance that a fickle passenger does so.
        max_episode_steps: the time limit, by default Gymnasium's.

    Examples:
        >>> round(gridrl.solve(gridrl.Taxi()).start_value, 2)
        7.93
    """

    gymnasium_id = "Taxi-v4"
    actions_that_keep_heading = (4, 5)

    def __init__(
        self,
        is_rainy: bool = False,
        fickle_passenger: bool = False,
        rainy_probability: float = 0.8,
        fickle_probability: float = 0.3,
        *,
        max_episode_steps: int | None = None,
    ) -> None:
        super().__init__(
            max_episode_steps,
            is_rainy=one_of("is_rainy", is_rainy, (False, True)),
            fickle_passenger=one_of("fickle_passenger", fickle_passenger, (False, True)),
            rainy_probability=real_number("rainy_probability", rainy_probability, 0, 1),
            fickle_probability=real_number("fickle_probability", fickle_probability, 0, 1),
        )

    @property
    def visible_states(self) -> int:
        return len(self.original.P)

    @cached_property
    def action_mask(self) -> NDArray[np.int8]:
        visible = self.visible_states
        return np.array([self.original.action_mask(state % visible) for state in range(self.model.states)])

    @property
    def reported_probability(self) -> NDArray[np.float64]:
        """Gymnasium reports the chance of the taxi's move alone, not of the new destination too."""
        visible = self.visible_states
        changes_mind = (np.arange(self.model.states) >= visible)[:, None, None] & (self.model.successor < visible)
        return self.model.probability * np.where(changes_mind, len(self.original.locs) - 1, 1)

    def _build_model(self) -> Model:
        taxi = self.original
        if not taxi.fickle_passenger:
            return super()._build_model()
        settled = rows_of(taxi.P)
        wavering = [
            [[each for outcome in outcomes for each in self._wavering(state, outcome)] for outcomes in row]
            for state, row in enumerate(settled)
        ]
        chances = np.outer([1 - taxi.fickle_probability, taxi.fickle_probability], taxi.initial_state_distrib)
        return Model.from_outcomes([*settled, *wavering], chances.ravel())

    def _wavering(self, state: int, outcome: Outcome) -> list[Outcome]:
        """The passenger picks another stand the first time that the taxi moves with them aboard."""
        taxi = self.original
        chance, after, reward, terminal = outcome
        *was_at, passenger, destination = taxi.decode(state)
        *now_at, _, _ = taxi.decode(after)
        if passenger != _IN_TAXI or now_at == was_at:
            return [(chance, after + len(taxi.P), reward, terminal)]
        others = [stand for stand in range(len(taxi.locs)) if stand != destination]
        return [(chance / len(others), taxi.encode(*now_at, passenger, stand), reward, terminal) for stand in others]


class FrozenLake(ToyTextWorld):
    """FrozenLake-v1, or FrozenLake8x8-v1 with `map_name="8x8"`: cross slippery ice without finding a hole.

    Actions: 0 left, 1 down, 2 right, 3 up. Observation: `row * columns + column`. Cut off after 100 steps, or 200
    on the 8x8 lake.

    Args:
        desc: a list of rows of S (start), F (ice), H (hole) and G (goal).
        map_name: "4x4" or "8x8". With neither this nor `desc`, the lake is random.
        is_slippery: a move may go to either side instead.
        success_rate: on slippery ice, the chance that a move goes as meant.
        reward_schedule: the rewards for the goal, a hole and ice.
        max_episode_steps: the time limit, by default Gymnasium's.

    Examples:
        >>> gridrl.FrozenLake(["SFH", "FFG"]).observation_space
        Discrete(6)
    """

    has_map = True

    def __init__(
        self,
        desc: Sequence[Any] | None = None,
        map_name: str | None = "4x4",
        is_slippery: bool = True,
        success_rate: float = 1 / 3,
        reward_schedule: Sequence[float] = (1, 0, 0),
        *,
        max_episode_steps: int | None = None,
    ) -> None:
        self.gymnasium_id = "FrozenLake8x8-v1" if map_name == "8x8" else "FrozenLake-v1"
        if not isinstance(reward_schedule, Sized) or len(reward_schedule) != 3:
            raise GridrlError(f"reward_schedule must be (goal, hole, ice), not {reward_schedule!r}")
        super().__init__(
            max_episode_steps,
            desc=None if desc is None else _lake_rows(desc),
            map_name=one_of("map_name", map_name, ("4x4", "8x8", None)) if desc is None else None,
            is_slippery=one_of("is_slippery", is_slippery, (False, True)),
            success_rate=real_number("success_rate", success_rate, 0, 1),
            reward_schedule=[real_number("reward_schedule", reward) for reward in reward_schedule],
        )
        self.arguments["desc"] = _lake_rows(self.original.desc)  # pins a random lake
        if desc is None and map_name is None:
            self._given[1]["desc"] = self.arguments["desc"]

    def value_map(self, values: Floats, actions: NDArray[np.intp]) -> ValueMap:
        from gridrl.worlds.finite.drawn.pictures import value_map

        cells, letters = np.argwhere(np.ones(self.original.desc.shape)), self.original.desc.ravel()
        return value_map(self, values, actions, cells, OFFSETS[3 - actions], letters == b"H", letters == b"G")

    def task_unlike(self, other: Any) -> str:
        if (shape := self.original.desc.shape) != other.original.desc.shape:
            return "on a lake of {} x {} cells, and this one has {} x {}".format(*shape, *other.original.desc.shape)
        return "on another lake" if self.arguments["desc"] != other.arguments["desc"] else ""

    def defaults(self) -> Defaults | None:
        if self.model.deterministic:
            return None
        steps, gamma, (goal, hole, ice) = 200_000 * max(16, self.model.states), 0.998, self.arguments["reward_schedule"]
        alpha, ceiling = Exponential(0.3, 0.001, steps=steps), max(0, goal, hole, ice / (1 - gamma))
        return Defaults(QLearning(alpha, gamma, EpsilonGreedy(0.3), ceiling), steps)


class CliffWalking(ToyTextWorld):
    """CliffWalking-v1: walk from the bottom left of a 4 x 12 grid to the bottom right, beside a cliff.

    Actions: 0 up, 1 right, 2 down, 3 left. Observation: `row * 12 + column`. Rewards: -1 a step, and -100 for
    the cliff, which leads back to the start. There is no time limit.

    Args:
        is_slippery: a move goes as meant one time in three, and otherwise to either side.
        max_episode_steps: the time limit, by default none.

    Examples:
        >>> gridrl.solve(gridrl.CliffWalking()).start_value
        -13.0
    """

    gymnasium_id = "CliffWalking-v1"
    has_map = True

    def __init__(self, is_slippery: bool = False, *, max_episode_steps: int | None = None) -> None:
        super().__init__(max_episode_steps, is_slippery=one_of("is_slippery", is_slippery, (False, True)))

    def value_map(self, values: Floats, actions: NDArray[np.intp]) -> ValueMap:
        from gridrl.worlds.finite.drawn.pictures import value_map

        cells, goal = np.argwhere(np.ones(self.original.shape)), np.arange(len(values)) == len(values) - 1
        return value_map(self, values, actions, cells, OFFSETS[actions], ~self.model.reachable & ~goal, goal)


def _lake_rows(desc: Any) -> list[str]:
    given = desc if isinstance(desc, Iterable) else []
    rows = [row if isinstance(row, str) else "".join(np.atleast_1d(row).astype(str)) for row in given]
    letters = set("".join(rows))
    if isinstance(desc, str) or len(set(map(len, rows))) != 1 or "S" not in letters or letters - set("SFHG"):
        raise GridrlError(f"desc must be a list of equally long rows of S, F, H and G with an S, not {desc!r}")
    return rows
