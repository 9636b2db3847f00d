"""Breadth-first search, for floors on which each of the 4 straight moves costs 1."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from gridrl.compile.jit import index, inlined, kernel


@inlined
def spread(distances: NDArray[Any], before: NDArray[np.int32], queue: NDArray[np.int32], size: int) -> None:
    """Lower `distances` from the `size` goals that begin the queue, which has room for one more than all the states.

    `before[state, action]` is the state from which that action leads here, or else the state itself.
    """
    done = 0
    while done < size:
        state = index(queue[index(done)])
        target = distances[state] + np.float32(1)
        done += 1
        for action in range(4):  # with no branch, since none could be predicted
            earlier = before[state, index(action)]
            known = distances[index(earlier)]
            distances[index(earlier)], queue[index(size)] = target if target < known else known, earlier
            size += target < known


@kernel
def count_moves(distances: NDArray[np.float64], before: NDArray[np.int32], queue: NDArray[np.int32], size: int) -> None:
    spread(distances, before, queue, size)
