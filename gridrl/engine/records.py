"""The records that hold all of training's state besides the tables.

`RUN` and `WALKER` are one cache line each, so that threads never write to the same line.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from gridrl.worlds.continuous import BODY_SIZE

Record = Any
NEVER = 2**62
_CACHE_LINE = 64

# One learner. It stops when `steps` reaches `stop`; reaching `episode_stop` pulls `stop` in.
RUN = np.dtype(
    [
        ("steps", "i8"),
        ("stop", "i8"),
        ("episodes", "i8"),
        ("episode_stop", "i8"),
        ("table", "i8"),  # where its table starts in the flat array
        ("explore", "f8"),
        ("alpha", "f4"),
        ("gamma", "f4"),
        ("time_limit", "i4"),
        ("last_mark", "i4"),
    ],
    align=True,
)

# One environment, in mid-episode.
WALKER = np.dtype(
    [
        ("stream", "u8"),
        ("earned", "f4"),
        ("elapsed", "i4"),
        ("state", "i4"),
        ("action", "i4"),  # the action that SARSA is bound to take next
        ("world", "i4"),
        ("body", "f8", (BODY_SIZE,)),  # continuous worlds only
    ],
    align=True,
)

# One transition's update, waiting its turn while many environments feed one table.
LESSON = np.dtype([("slot", "i4"), ("target", "f4"), ("length", "i4"), ("earned", "f4")], align=True)

# A run's totals over its finished episodes, as they stood at the end of one stretch of the learning curve.
MARK = np.dtype([("episodes", "i8"), ("length", "i8"), ("earned", "f8")], align=True)

# A schedule in progress: `level` becomes `level * factor + shift`, `left` more times.
RAMP = np.dtype(
    [("level", "f8"), ("factor", "f8"), ("shift", "f8"), ("end", "f8"), ("left", "i8"), ("by_episode", "i8")],
    align=True,
)
PLAN = np.dtype([("power", "f8"), ("patience", "f8")], align=True)  # α by visit count; power 0 leaves α alone


def aligned_zeros(count: int, dtype: np.dtype[Any]) -> NDArray[Any]:
    raw = np.zeros(count * dtype.itemsize + _CACHE_LINE, np.uint8)
    skip = -raw.ctypes.data % _CACHE_LINE
    return raw[skip : skip + count * dtype.itemsize].view(dtype)
