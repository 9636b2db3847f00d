"""Tables of distances to goals, for routes and for fleets: prioritised sweeping (Moore and Atkeson 1993).

The floor is deterministic, so the step size is 1. Values are costs to go, and start infinite. Backing up the lowest
first means that each is final when its turn comes, so each move is backed up once. The caller supplies the moves:
routing gives those that it has sampled, and a fleet gives the layout's.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gridrl.compile.columns import lowest_bit
from gridrl.compile.jit import i64, index, inlined, kernel
from gridrl.planning.route_kernels import Floats, States, cost_of

Values = NDArray[Any]  # float64 for routes, and float32 for the many tables of a fleet

_ACTION_BITS = 3
_MOST_ARRIVALS = 16  # into one state: from each heading of one neighbour, or from each neighbour
_BUCKETS, _LARGEST_BUCKET = 64, 2**12


@kernel
def list_arrivals(seen: States, firsts: States, arrivals: States) -> None:
    """Sort the sampled moves by where they led: those into `s` become `arrivals[firsts[s] : firsts[s + 1]]`.

    Each is its state and action in one number. `firsts` comes as zeros, and is two longer than `seen`.
    """
    for state in range(len(seen)):
        for action in range(seen.shape[1]):
            after = seen[index(state), index(action)]
            firsts[index(after + 2)] += after != state
    for state in range(1, len(firsts)):
        firsts[index(state)] += firsts[index(state - 1)]
    for state in range(len(seen)):
        for action in range(seen.shape[1]):
            after = seen[index(state), index(action)]
            if after != state:
                arrivals[index(firsts[index(after + 1)])] = state << _ACTION_BITS | action
                firsts[index(after + 1)] += 1


class Queue(NamedTuple):
    """States by their level, which is their value in units of the cheapest move, rounded down.

    No state can improve another of its level, so a level needs no sorting (Dinitz 1978). The nearest levels are a
    ring of buckets. What lies further ahead, or finds its bucket full, waits in a binary heap.
    """

    keys: Floats  # the heap's levels
    states: States
    buckets: States
    counts: States
    levels_per_unit: float

    @classmethod
    def empty(cls, room: int, cheapest: float) -> "Queue":
        buckets = np.empty((_BUCKETS, min(room, _LARGEST_BUCKET)), np.int32)
        return cls(np.zeros(room), np.empty(room, np.int32), buckets, np.zeros(_BUCKETS, np.int32), 1 / float(cheapest))

    def with_room_for(self, size: int) -> "Queue":
        if 2 * (size + _MOST_ARRIVALS) <= len(self.states):
            return self
        return self._replace(keys=np.tile(self.keys, 2), states=np.tile(self.states, 2))


@kernel
def sweep(
    distances: Values, firsts: States, arrivals: States, costs: Values, queue: Queue, size: int, most: int
) -> tuple[int, int]:
    """Back up about `most` moves, or fewer if the queue empties or would overflow. Returns its size, and how many.

    Before and after, all `size` of the queue's states are in its heap.
    """
    keys, states, buckets, counts, scale = queue
    updates = held = bucket = 0  # `held` states are in the buckets
    level = 0.0
    filled: Any = index(0)  # a bit for each bucket that holds any, from this level's on
    is_stopping = False
    while size + held:
        is_stopping |= updates >= most or size + held + _MOST_ARRIVALS > len(states)
        if is_stopping and not held:
            break
        ahead = i64(lowest_bit(filled)) if held else _BUCKETS
        if size and not is_stopping and (not held or keys[0] < level + ahead):
            ahead, level, state = i64(min(keys[0] - level, _BUCKETS - 1)), keys[0], states[0]
            filled, bucket, size = filled >> index(ahead), (bucket + ahead) & (_BUCKETS - 1), size - 1
            pop(keys, states, size)
        else:
            level, bucket, held = level + ahead, (bucket + ahead) & (_BUCKETS - 1), held - 1
            count = counts[index(bucket)] = counts[index(bucket)] - 1
            state, filled = buckets[index(bucket), index(count)], filled >> index(ahead) ^ index(count == 0)
        value = distances[index(state)]
        if value * scale < level:  # it was queued again since, at a lower level
            continue
        if is_stopping:
            push(keys, states, size, level, state)
            size += 1
            continue
        first, last = firsts[index(state)], firsts[index(state + 1)]
        for position in range(first, last):
            before, action = arrivals[index(position)] >> _ACTION_BITS, arrivals[index(position)] % 2**_ACTION_BITS
            target, known = cost_of(costs, before, action) + value, distances[index(before)]
            if target >= known:
                continue
            distances[index(before)], later = target, np.floor(target * scale)
            if later > level and known * scale < later + 1:  # it is already waiting at that level
                continue
            ahead = i64(min(later - level, _BUCKETS))
            into = index((bucket + ahead) & (_BUCKETS - 1))
            if ahead < _BUCKETS and counts[into] < buckets.shape[1]:
                buckets[into, index(counts[into])] = before
                counts[into] += 1
                filled, held = filled | index(1) << index(ahead), held + 1
            else:
                push(keys, states, size, later, before)
                size += 1
        updates += last - first
    return size, updates


@inlined
def pop(keys: Floats, queue: NDArray[np.int32], size: int) -> None:
    """Drop the top of a heap of `size + 1`. The hole goes all the way down, which needs no branch on the keys."""
    hole, child = 0, 1
    while child < size:
        child += keys[index(child + 1)] < keys[index(child)]
        keys[index(hole)], queue[index(hole)] = keys[index(child)], queue[index(child)]
        hole, child = child, 2 * child + 1
    if hole < size:
        push(keys, queue, hole, keys[index(size)], queue[index(size)])


@inlined
def push(keys: Floats, queue: NDArray[np.int32], hole: int, key: Any, state: Any) -> None:
    """Add to a heap of `hole` entries."""
    while hole > 0:
        parent = (hole - 1) >> 1
        if keys[index(parent)] <= key:
            break
        keys[index(hole)], queue[index(hole)] = keys[index(parent)], queue[index(parent)]
        hole = parent
    keys[index(hole)], queue[index(hole)] = key, state
