"""The shortest plan, by A*. All of the nodes whose bound is the lowest are expanded together."""

from collections import defaultdict

import numpy as np

from gridrl.errors import TooLargeError
from gridrl.worlds.minigrid.cells import ACROSS, DOWN, KIND, OPEN_DOOR
from gridrl.worlds.minigrid.exact.bounds import Bounds
from gridrl.worlds.minigrid.exact.puzzle import ACTIONS, AT_ONCE, DIRECTION, Puzzle, keys_of, nodes_of
from gridrl.worlds.minigrid.rules import GOES_ON, SUCCESS, TOGGLE

_MOST_BYTES = 2**30
_BYTES_PER_NODE = 200  # beside its key

Reached = dict[bytes, tuple[int, bytes, int]]  # by node: the fewest steps to it so far, its parent, and the action


def shortest_plan(puzzle: Puzzle) -> list[int] | None:
    bounds, start = Bounds(puzzle), puzzle.start.tobytes()
    reached: Reached = {start: (0, b"", 0)}
    waiting = defaultdict[float, list[bytes]](list, {bounds.of(puzzle.start[None])[0]: [start]})
    best, ending = puzzle.steps_left + 1, None
    while waiting and (lowest := min(waiting)) < best:
        keys, waiting[lowest][-AT_ONCE:] = waiting[lowest][-AT_ONCE:], []  # the newest, which are the deepest
        if not waiting[lowest]:
            del waiting[lowest]
        parents = nodes_of(keys)
        children, steps = puzzle.children(parents), np.repeat([reached[key][0] + 1 for key in keys], ACTIONS)
        for child in np.flatnonzero(children.outcomes == SUCCESS).tolist():
            if steps[child] < best:
                best, ending = steps[child], (keys[child // ACTIONS], child % ACTIONS)
        useful = children.differ & (children.outcomes == GOES_ON)
        ahead = puzzle.places(parents) + (ACROSS + puzzle.shape.stride * DOWN)[parents[:, DIRECTION]]
        useful[TOGGLE::ACTIONS] &= parents[range(len(keys)), ahead] & KIND != OPEN_DOOR
        kept = np.flatnonzero(useful)  # no task is helped by closing a door
        nodes, steps = children.nodes[kept], steps[kept]
        found = zip(kept.tolist(), keys_of(nodes), steps.tolist(), (steps + bounds.of(nodes)).tolist(), strict=True)
        for child, key, taken, least in found:
            if least < best and (key not in reached or taken < reached[key][0]):
                reached[key] = taken, keys[child // ACTIONS], child % ACTIONS
                waiting[least].append(key)
        if len(reached) * (len(start) + _BYTES_PER_NODE) > _MOST_BYTES:
            raise TooLargeError(f"a search of {len(reached):,} states found no shortest plan for {puzzle.world.name}")
    return ending and _actions_to(reached, *ending)


def _actions_to(reached: Reached, key: bytes, action: int) -> list[int]:
    backwards = []
    while key:
        backwards.append(action)
        _, key, action = reached[key]
    return backwards[::-1]
