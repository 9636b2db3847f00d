"""What every world has in common."""

import inspect
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import Any, Self

import numpy as np
from gymnasium import spaces
from numpy.typing import NDArray

from gridrl.agents.defaults import Defaults
from gridrl.checks import whole_number
from gridrl.drawing.painter import Painter
from gridrl.drawing.value_map import Floats, ValueMap
from gridrl.errors import GridrlError
from gridrl.worlds.batches import Batch
from gridrl.worlds.catalogue import is_listed
from gridrl.worlds.dynamics import Dynamics
from gridrl.worlds.observers import Observations, Observed, Output

NO_LIMIT = 2**31 - 1


class World(ABC):
    """A decision problem.

    Attributes:
        arguments: the keyword arguments that rebuild it.
        gamma: the discount under which its return is scored.
        max_episode_steps: its time limit, or None.
        gymnasium_id: the Gymnasium environment that it is a port of, or None.
    """

    arguments: dict[str, Any]
    _given: tuple[tuple[Any, ...], dict[str, Any]]  # the arguments as they were written, with no defaults filled in
    gamma: float = 1.0
    max_episode_steps: int | None = None
    gymnasium_id: str | None = None
    batch_class: Any = Batch  # what holds the states of its environments, unless it is finite
    frames_per_second = 4
    finite = False
    is_classic = False  # whether it is one of the small worlds that are known for how Q-learning learns them
    is_external = False  # whether it is a Gymnasium environment, which Python steps
    has_code = True  # false for a user's simulator that was loaded from a file
    reset_options: tuple[str, ...] = ()  # the names that an environment's `reset` takes
    render_modes: tuple[str, ...] = ()  # a world that lists any has a `painter`
    actions_that_keep_heading: tuple[int, ...] = ()  # in pictures, it goes on facing the way of the action before
    observation_names: tuple[str, str] | None = None  # for a chart of values over an observation of two numbers
    action_arrows: tuple[tuple[int, int], ...] = ()  # on that chart, how far up and across each action points

    @property
    @abstractmethod
    def observation_space(self) -> spaces.Space[Any]: ...

    @property
    @abstractmethod
    def action_space(self) -> spaces.Space[Any]: ...

    @property
    def name(self) -> str:
        return type(self).__name__

    def dynamics(self) -> Dynamics:
        """What kernels run. A finite world's comes from its model instead: see `tabular.tabulate`."""
        raise GridrlError(f"{self.name} is not a gridrl world, so gridrl can't step it")

    def frozen(self) -> Self:
        """Itself, or if it runs a user's functions, a copy that keeps them and all that they read as they are now."""
        return self

    def starting(self, options: Mapping[str, Any]) -> Dynamics:
        """The dynamics for one reset, which was given some of the `reset_options`."""
        return self.dynamics()

    def observations(self) -> Observations:
        """What environments show. A Dict or Tuple space takes a dict or a tuple, with an `Output` for each part."""
        return Output.in_space(self.observation_space, Observed())

    def info(self) -> dict[str, Output]:
        """The entries of environments' `info`. A finite world makes these, and its observations, with `by_state`."""
        return {}

    @property
    def saved_as(self) -> str | None:
        """Its kind in a file; None for a user's class, which no other process may have."""
        return type(self).__name__ if is_listed(type(self)) else None

    def saved(self) -> dict[str, Any]:
        """What a file keeps of it."""
        return self.arguments

    def defaults(self) -> Defaults | None:
        """The agent, budget and bins that solve it, if general ones would not."""
        return None

    def painter(self) -> Painter:
        """What draws its states. Import it here, so that only those who render wait for the drawing libraries."""
        raise GridrlError(f"gridrl can't draw {self.name}")

    @property
    def has_map(self) -> bool:
        return False

    def value_map(self, values: Floats, actions: NDArray[np.intp]) -> ValueMap:
        """Each state's value and preferred action, or -1 for none, laid out on the map of a world that `has_map`."""
        raise NotImplementedError

    def task_unlike(self, other: Any) -> str:
        """Why a policy for this world is no use in another of its class, as words to follow "learned"; or ""."""
        return ""

    def replace(self, **changes: Any) -> Self:
        """The world made again with some other arguments. Defaults that follow from those change with them."""
        signature, (positional, named) = inspect.signature(type(self)), self._given
        named = dict(zip(signature.parameters, positional, strict=False)) | named | changes
        try:
            signature.bind(**named)
        except TypeError as error:
            raise GridrlError(f"{self.name} can't be made again with those arguments: {error}") from None
        return type(self)(**named)

    def __new__(cls, *positional: Any, **named: Any) -> Self:
        world = super().__new__(cls)
        world._given = positional, named
        return world

    def __repr__(self) -> str:
        return f"<{self.name}: {self.observation_space} observations, {self.action_space} actions>"


def time_limit(max_episode_steps: Any) -> int | None:
    if max_episode_steps is None:
        return None
    return whole_number("max_episode_steps", max_episode_steps, 1, NO_LIMIT)


def as_batch(worlds: World | Sequence[World]) -> list[World]:
    """One world or several as a list, checked to be alike enough to share a batch."""
    batch = list(worlds) if isinstance(worlds, Sequence) and not isinstance(worlds, str) else [worlds]
    if not batch:
        raise GridrlError("the list of worlds is empty")
    for world in batch:
        if not isinstance(world, World):
            raise GridrlError(f"expected a world such as gridrl.Warehouse(), not {world!r}")
    if len(batch) > 1 and not all(world.finite for world in batch):
        raise GridrlError("only finite worlds can differ within a batch")
    return batch
