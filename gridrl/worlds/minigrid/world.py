"""The MiniGrid world."""

import importlib
import inspect
from functools import cached_property
from typing import TYPE_CHECKING, Any, NoReturn

import numpy as np
from gymnasium import spaces

from gridrl.checks import one_of, whole_number
from gridrl.compile.columns import fixed
from gridrl.drawing.painter import Painter
from gridrl.errors import GridrlError, unexpected
from gridrl.text import hint
from gridrl.worlds.minigrid import views
from gridrl.worlds.minigrid.batch import MiniGridBatch
from gridrl.worlds.minigrid.family import Family
from gridrl.worlds.minigrid.ids import RECIPES
from gridrl.worlds.minigrid.rules import DODGE, TIME_COST
from gridrl.worlds.observers import Observations, Output
from gridrl.worlds.world import NO_LIMIT, World

if TYPE_CHECKING:
    from gridrl.worlds.finite.world import FiniteWorld
    from gridrl.worlds.minigrid.exact.puzzle import Puzzle

_WIDEST_VIEW = 61  # a row's light is the bits of one number


class MiniGrid(World):
    """One of MiniGrid's environments, with the episodes that minigrid 3.4.0 has for the same seed.

    Actions: 0 turn left, 1 turn right, 2 forward, 3 pick up, 4 drop, 5 toggle, 6 done. Dynamic-Obstacles has only the
    first three. Reward: `1 - 0.9 * steps / max_steps` for a success, -1 for a crash into an obstacle, and otherwise 0.
    End: on success or failure; cut off after `max_steps`.

    It is an environment only. For `gridrl.train` and `gridrl.solve`, `tabulate` gives one layout as a finite world.

    Args:
        name: an id, with or without "MiniGrid-" before it. With no version it is v0.
        observation: "dict" is MiniGrid's own, of `image`, `direction` and `mission`. "image", "full" and "flat" are
            what its `ImgObsWrapper`, `FullyObsWrapper` and `FlatObsWrapper` give.
        agent_view_size: the side of the image, which is odd.
        max_steps: by default the family's.
        sizes: the family's own arguments, by MiniGrid's names, such as `size` or `maxNumRooms`.

    Examples:
        >>> world = gridrl.MiniGrid("DoorKey-5x5", observation="image")
        >>> gridrl.VectorEnv(world, num_envs=16).reset(seed=0)[0].shape
        (16, 7, 7, 3)
    """

    batch_class = MiniGridBatch
    frames_per_second = 10
    render_modes = ("human", "rgb_array", "ansi")

    def __init__(
        self,
        name: str = "Empty-8x8",
        *,
        observation: str = "dict",
        agent_view_size: int = 7,
        max_steps: int | None = None,
        **sizes: Any,
    ) -> None:
        self._id, self._sizes = _id_for(name), sizes
        self.width, self.height, self.missions = self.family.width, self.family.height, tuple(self.family.missions)
        self.observation = one_of("observation", observation, ("dict", "image", "full", "flat"))
        self.agent_view_size = whole_number("agent_view_size", agent_view_size, 3, _WIDEST_VIEW)
        if self.agent_view_size % 2 == 0:
            raise GridrlError(f"agent_view_size must be odd, not {agent_view_size!r}")
        self.max_steps = whole_number(
            "max_steps", self.family.max_steps if max_steps is None else max_steps, 1, NO_LIMIT
        )
        checked = {each: getattr(self, each) for each in ("observation", "agent_view_size", "max_steps")}
        self.arguments = {"name": self._id, **checked, **sizes}

    @cached_property
    def family(self) -> Family:
        path, defaults = RECIPES[self._id]
        module, function = path.split(".")
        describe = getattr(importlib.import_module(f"{__package__}.families.{module}"), function)
        accepted = [*inspect.signature(describe).parameters, "observation", "agent_view_size", "max_steps"]
        for name in self._sizes:
            if name not in accepted:
                raise unexpected(self.name, name, f"{hint(name, accepted)}; it takes {', '.join(accepted)}")
        return describe(**defaults | self._sizes)

    def __getstate__(self) -> dict[str, Any]:
        """A kernel is found again, and not copied."""
        return {name: value for name, value in vars(self).items() if name != "family"}

    @property
    def name(self) -> str:
        return f"MiniGrid-{self._id}"

    @property
    def original(self) -> World:
        """Where an environment finds `max_steps`, `width` and the like."""
        return self

    @property
    def action_space(self) -> spaces.Space[Any]:
        return spaces.Discrete(3 if self.family.ending == DODGE else 7)

    @property
    def observation_space(self) -> spaces.Space[Any]:
        pixels = spaces.Box(0, 255, self._pixels().shape, np.uint8)
        if self.observation in ("image", "flat"):
            return pixels
        mission = spaces.Text(views.LONGEST_MISSION, charset=views.LETTERS)
        return spaces.Dict({"direction": spaces.Discrete(4), "image": pixels, "mission": mission})

    def observations(self) -> Observations:
        if self.observation in ("image", "flat"):
            return self._pixels()
        mission = Output(views.MissionNumber(), dtype=np.uint8, decode=views.MissionTexts(self.missions))
        return {"image": self._pixels(), "direction": Output(views.Direction()), "mission": mission}

    def _pixels(self) -> Output:
        side, flat = self.agent_view_size, self.observation == "flat"
        if self.observation == "full":
            return Output(views.FullView(), (self.width, self.height, 3), np.uint8)
        suffixes = views.one_hot(self.missions) if flat else np.zeros((len(self.missions), 0), np.uint8)
        view = views.PartialView(fixed(side), self.family.sees_through_walls, suffixes)
        return Output(view, (3 * side**2 + suffixes.shape[1],) if flat else (side, side, 3), np.uint8)

    def shortest_plan(self, seed: int | None = None, *, state: Any = None) -> list[int] | None:
        """The fewest actions that succeed, or None if none do within `max_steps`.

        Args:
            seed: plan the episode that `reset(seed=seed)` begins.
            state: or plan onwards from an environment's `state`.

        Examples:
            >>> gridrl.MiniGrid("Empty-5x5").shortest_plan(seed=0)
            [2, 2, 1, 2, 2]
        """
        from gridrl.worlds.minigrid.exact.search import shortest_plan

        return shortest_plan(self._puzzle(seed, state))

    def best_return(self, seed: int | None = None, *, state: Any = None) -> float:
        """The most that any agent can get, even one that sees the whole grid. It is 0 if there is no plan.

        Args:
            seed: of the episode that `reset(seed=seed)` begins.
            state: or onwards from an environment's `state`.

        Examples:
            >>> gridrl.MiniGrid("Empty-5x5").best_return(seed=0)
            0.955
        """
        plan, taken = self.shortest_plan(seed, state=state), 0 if state is None else int(state["steps"])
        return 0.0 if plan is None else 1 - TIME_COST * ((taken + len(plan)) / self.max_steps)

    def tabulate(self, seed: int, *, max_states: int = 10**6) -> "FiniteWorld":
        """One layout as a finite world, whose states are whole grids with the agent in them.

        A table has no clock, so each step costs `0.9 / max_steps` and a success pays 1. An episode that succeeds then
        has MiniGrid's return, and one that fails has less than 0.

        Args:
            seed: the layout is that of `reset(seed=seed)`.
            max_states: a layout that may have more is refused at once.

        Examples:
            >>> round(gridrl.solve(gridrl.MiniGrid("Empty-5x5").tabulate(seed=0)).start_value, 6)
            0.955
        """
        from gridrl.worlds.minigrid.exact.table import Tabulated

        puzzle = self._puzzle(whole_number("seed", seed, 0, 2**128 - 1), None)
        return Tabulated(puzzle, whole_number("max_states", max_states, 1, 2**31 - 1))

    def _puzzle(self, seed: Any, state: Any) -> "Puzzle":
        from gridrl.worlds.minigrid.exact.puzzle import Puzzle

        if self.family.ending == DODGE:
            raise GridrlError(f"{self.name}'s obstacles move at random, so it has no one plan and no small table")
        if (seed is None) == (state is None):
            raise GridrlError("give either the seed of an episode, or state=, and not both")
        return Puzzle(self, seed, state)

    def painter(self) -> Painter:
        from gridrl.worlds.minigrid.painter import MiniGridPainter

        return MiniGridPainter(self)

    def dynamics(self) -> NoReturn:
        raise GridrlError(
            f"{self.name} draws a new layout for each episode, and no table holds them all; "
            "use tabulate(seed) for one of them, or train a network on gymnasium.make_vec"
        )

    def defaults(self) -> NoReturn:
        self.dynamics()

    def __repr__(self) -> str:
        return f"<{self.name}: {self.width} x {self.height} cells>"


def _id_for(name: Any) -> str:
    if not isinstance(name, str):
        raise GridrlError(f"expected the name of a MiniGrid environment, such as 'DoorKey-8x8', not {name!r}")
    short = name.removeprefix("gridrl/").removeprefix("MiniGrid-")
    for candidate in (short, f"{short}-v0"):
        if candidate in RECIPES:
            return candidate
    raise GridrlError(f"{name!r} is not among gridrl's MiniGrid environments{hint(short, RECIPES)}")
