"""A batch's worlds, as the learner meets them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from gridrl.agents.parts import Sizes
from gridrl.compile.stages.program import Each, Node, Where

Counts = NDArray[np.int64]


class Source(Protocol):
    """Where a learner's steps come from: a frozen dataclass, whose `data` is left out of comparisons."""

    @property
    def data(self) -> Mapping[str, Any]:
        """What its stages are `Given`."""

    @property
    def users_code(self) -> str:
        """Where it was written, if it is a user's, and otherwise ""."""

    def first_state(self, envs: Counts) -> Mapping[str, NDArray[Any]]:
        """What each environment keeps for it between steps. `envs` are their numbers within their runs."""

    def starting(self, block: Any) -> list[Node]:
        """These set one lane's `state`, for a new episode."""

    def moving(self, block: Any) -> Sequence[Each | Where]:
        """These take each lane's `action`, and set its `next_state`, `reward` and `terminated`."""


@dataclass(frozen=True)
class Task:
    """
    Attributes:
        time_limits, traps: by world. Where `traps` flags some states, only an episode in one of those is cut off.
        legal: `(worlds, states, actions)`, or None if all actions are, or only the tables will know.
        tiles: how a state is found among the table's rows, unless each has its own.
    """

    source: Source
    sizes: Sizes
    time_limits: Sequence[int]
    traps: Sequence[NDArray[np.bool_] | None] = (None,)
    legal: NDArray[np.bool_] | None = None
    tiles: Any = None
    masked: bool = False  # whether actions are ruled out as training goes

    @property
    def tilings(self) -> int:
        return 1 if self.tiles is None else len(self.tiles.tilings)
