"""The part of a world that kernels run. Learning and the vector environment use the same one."""

from typing import Any, Protocol

from gridrl.compile.draws import Random

State = tuple[Any, ...]  # of numbers; a batch keeps one array for each field


class Dynamics(Protocol):
    """A `@compiled` named tuple of a world's constants, whose methods are ordinary scalar Python."""

    def blank(self) -> State:
        """Any state, in NumPy's number types. It says what arrays a batch needs."""

    def reset(self, state: State, random: Random) -> State:
        """An episode's first state. `state` is the last one, for what outlives an episode."""

    def step(self, state: State, action: Any, random: Random) -> tuple[State, float, bool]:
        """The next state, the reward, and whether the episode has terminated."""

    def observe(self, state: State) -> tuple[Any, ...]: ...
