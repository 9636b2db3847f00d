"""The errors that gridrl raises for bad input. Each message names the cause."""

from typing import Any


class GridrlError(ValueError):
    """Something that the caller gave can't be used.

    Examples:
        >>> gridrl.QLearning(alpha=2)
        Traceback (most recent call last):
        gridrl.errors.GridrlError: alpha must be a number from 0 to 1, not 2
    """


class ArgumentError(GridrlError, TypeError):
    """A world has no such argument or render mode. Libraries that try a keyword catch this as Python's own error."""


def unexpected(world: str, argument: str, advice: str) -> ArgumentError:
    """In Python's own words, which TorchRL looks for."""
    return ArgumentError(f"{world} got an unexpected keyword argument {argument!r}{advice}")


class MapError(GridrlError):
    """A map, a scenario or a cell on a map can't be used.

    Examples:
        >>> gridrl.Warehouse(goal=(0, 0))
        Traceback (most recent call last):
        gridrl.errors.MapError: the goal (0, 0) is on a wall
    """


class TooLargeError(GridrlError, MemoryError):
    """The work asked for would not fit in memory.

    Examples:
        >>> gridrl.train(gridrl.Taxi(), runs=2 * 10**9)
        Traceback (most recent call last):
        gridrl.errors.TooLargeError: 2,000,000,000 x 500 x 6 tables ... would need ... GB of memory ...
    """


class DivergedError(GridrlError):
    """Values grew to infinity or became NaN.

    Examples:
        >>> ruin = gridrl.FiniteWorld.from_function(1, 4, lambda state, action: (0, -1e38, False), 0)
        >>> gridrl.train(ruin, gridrl.QLearning(alpha=1, gamma=1), steps=100)
        Traceback (most recent call last):
        gridrl.errors.DivergedError: the values diverged to infinity or NaN, ...
    """


class CodeError(GridrlError):
    """A user's rule, explorer or simulator can't be compiled, or did something that it must not.

    Examples:
        >>> import random
        >>> @gridrl.explorer
        ... def Unseeded(q, state, settings, memory, own):
        ...     return random.randrange(4)
        >>> gridrl.train(gridrl.Warehouse(), gridrl.QLearning(explore=Unseeded()), steps=1)
        Traceback (most recent call last):
        gridrl.errors.CodeError: ... no seed governs...
    """

    def __str__(self) -> str:
        return f"{super().__str__()}\nWith train(..., debug=True) your code runs as plain Python, and has tracebacks."


class ReplayError(GridrlError):
    """Training can't be done again to the same bits, which looking back at it needs.

    Examples:
        >>> import gymnasium as gym
        >>> gridrl.train(gym.make("FrozenLake-v1"), steps=10).snapshots(steps=[5])
        Traceback (most recent call last):
        gridrl.errors.ReplayError: ... is a Gymnasium environment, so its training can't be rerun
    """


class SavedFileError(GridrlError):
    """A file is not a whole gridrl result that this version can open.

    Examples:
        >>> import numpy as np
        >>> np.savez("other.npz", table=np.zeros(4))
        >>> gridrl.load("other.npz")
        Traceback (most recent call last):
        gridrl.errors.SavedFileError: other.npz is not a gridrl result: another program wrote it
    """


class UnavailableError(GridrlError, RuntimeError):
    """An optional package, a device, a display or a cluster is missing.

    Examples:
        >>> import gymnasium as gym
        >>> try:
        ...     envs = gym.make_vec("gridrl/Warehouse-v0", 8, device="cuda")
        ... except gridrl.UnavailableError:
        ...     envs = gym.make_vec("gridrl/Warehouse-v0", 8)
    """


class Interrupted(KeyboardInterrupt):
    """Ctrl-C stopped training. `result` holds what was learned, and can be saved or resumed.

    Attributes:
        result: what the call would have returned, as far as it got.

    Examples:
        >>> def press_ctrl_c(share, updates):
        ...     raise KeyboardInterrupt
        >>> try:
        ...     gridrl.train(gridrl.Warehouse(), steps=1000, progress=press_ctrl_c)
        ... except gridrl.Interrupted as stop:
        ...     stop.result.save("so-far.npz")
    """

    def __init__(self, result: Any) -> None:
        super().__init__("training was interrupted; this exception's `result` holds what was learned")
        self.result = result
