"""The states of many environments of one kind of world, with the parts that kernels run on them."""

import math
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gridrl.compile.columns import new_columns
from gridrl.errors import GridrlError
from gridrl.text import hint
from gridrl.worlds.dynamics import Dynamics
from gridrl.worlds.observers import Output

if TYPE_CHECKING:
    from gridrl.worlds.world import World

Indices = NDArray[np.int64]

_STAGGER = 72  # fields a power of two apart would compete for the same cache sets


class Start(NamedTuple):
    """How one reset differs from an automatic one."""

    dynamics: Dynamics
    states: NDArray[np.int32] | None = None  # in place of those drawn, for a finite world


class Batch:
    """As it stands, for a world whose state is a few numbers.

    A world with more, such as a floor for each environment, names a subclass as its `batch_class`. The subclass keeps
    those arrays in its dynamics, and each environment's number in its state.

    Attributes:
        states: an array for each of the state's fields.
        time_limits: those that the worlds have.
    """

    agents: tuple[int, ...] = ()  # the shape of one environment's actions and rewards
    resample = False
    runs_on_gpu = True
    skips_ended = False  # whether it matters that an ended environment isn't stepped, even to throw the result away
    draws_once = False  # whether a step asks its `random` for one word at most, as a look-up does
    truncates = False  # whether `step` returns a fourth value, which says that the episode is cut off
    derived: ClassVar[tuple[str, ...]] = ("dynamics",)  # a user's compiled code can't be pickled

    def __init__(self, world: "World", num_envs: int) -> None:
        self.worlds: Sequence[World] = [world]
        self.world, self.num_envs, self.time_limits = world, num_envs, {world.max_episode_steps}
        self.dynamics = self._new_dynamics()
        self.states = self._new_states()
        self.observations, self.info = world.observations(), world.info()

    @property
    def outputs(self) -> list[Output]:
        """The observation's parts, and then the entries of `info`."""
        parts = self.observations
        listed = [parts] if isinstance(parts, Output) else parts.values() if isinstance(parts, dict) else parts
        return [*listed, *self.info.values()]

    def observation_from(self, parts: Sequence[Any]) -> Any:
        """One value for each of the observation's parts, in the form of its space."""
        form = self.observations
        if isinstance(form, Output):
            return parts[0]
        return dict(zip(form, parts, strict=True)) if isinstance(form, dict) else tuple(parts)

    @property
    def reset_options(self) -> tuple[str, ...]:
        return self.world.reset_options + ("layout",) * self.resample

    @property
    def nanoseconds(self) -> float:
        """Roughly what one environment's step takes, which says how many threads are worth waking."""
        return 1.5 + 0.3 * sum(math.prod(output.shape) for output in self.outputs)

    def world_numbers(self) -> NDArray[np.int32]:
        """Which of `worlds` each environment is in."""
        return np.zeros(self.num_envs, np.int32)

    def changing(self, dynamics: Any) -> tuple[Any, ...]:
        """The arrays in its dynamics, or in a GPU's copy of them, that steps write to."""
        return ()

    def seed(self, envs: Indices, seeds: int | Sequence[int]) -> None:
        """For dynamics with a generator of their own. The user gave one seed for all of `envs`, or one for each."""

    def read(self) -> NDArray[Any]:
        """A copy of every environment's state, as users see it."""
        return np.stack([field[: self.num_envs] for field in self.states], axis=1)

    def write(self, given: NDArray[Any]) -> None:
        """Take states in the shape that `read` gives, or refuse them all."""
        self._check(given.dtype.kind in "iufb" and np.isfinite(given).all())
        fields = list(zip(self.states, given.T, strict=True))
        self._check(all(field.dtype.kind == "f" or (new.astype(field.dtype) == new).all() for field, new in fields))
        for field, new in fields:
            field[: self.num_envs] = new

    def starting(self, envs: Indices, options: Mapping[str, Any]) -> Start:
        """Check a reset's options. Nothing changes unless they are right."""
        for name in options:
            if name not in self.reset_options:
                known = ", ".join(self.reset_options) or "none of its own"
                raise GridrlError(
                    f"{self.world.name} has no reset option {name!r}{hint(name, self.reset_options)}; it takes {known}"
                )
        return self._starting(envs, options) if options else Start(self.dynamics)

    def _starting(self, envs: Indices, options: Mapping[str, Any]) -> Start:
        return Start(self.world.starting(options))

    def _new_dynamics(self) -> Dynamics:
        return self.world.dynamics()

    def _new_states(self) -> tuple[NDArray[Any], ...]:
        return new_columns(self.dynamics.blank(), self.num_envs + _STAGGER)

    def _check(self, valid: Any) -> None:
        if not valid:
            raise GridrlError(f"that is not a state of {self.world.name}")

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name not in self.derived}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        if "dynamics" not in state:
            self.dynamics = self._new_dynamics()
