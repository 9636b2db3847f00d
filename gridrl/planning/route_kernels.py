"""Proving that values are the least costs, and choosing among the routes that they allow.

`distances` is the cost from each state to a goal. `costs` is by state and action, or one row for all states.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from gridrl.compile.jit import index, inlined, kernel

Floats = NDArray[np.float64]
States = NDArray[np.int32]

# Sums of the same costs in another order differ by less than this factor, and other sums by more.
ROUNDING = 1 + 1e-12

# For each state: the `corner` at which the straight that first found it began, that straight's `action`, and in
# `driven` a bit for each direction in which the state has been left.
TRAIL = np.dtype([("corner", "i4"), ("action", "i1"), ("driven", "u1"), ("found", "?")], align=True)


@inlined
def cost_of(costs: Floats, state: Any, action: Any) -> Any:
    return costs[index(state if len(costs) > 1 else 0), index(action)]


@kernel
def are_least(distances: Floats, successor: States, costs: Floats, goals: States) -> bool:
    """Whether `distances` solves Bellman's equation on the true model, which has no other solution.

    No move may improve on a value, so none is too high. And the goals alone are at 0, and every other finite value
    is earned by a move to a lower one, so none is too low: such moves can end only at a goal.
    """
    zeros = 0
    for state in range(len(successor)):
        here, best = distances[index(state)], np.inf
        earned = here == np.inf or here == 0
        for action in range(successor.shape[1]):
            there = distances[index(successor[index(state), index(action)])]
            via = there + cost_of(costs, state, action)
            best = via if via < best else best
            earned |= (there < here) & (via <= here * ROUNDING)
        if not (earned and 0 <= here <= best * ROUNDING):
            return False
        zeros += here == 0
    for position in range(len(goals)):
        if distances[index(goals[position])] != 0:
            return False
    return zeros == len(goals)


@kernel
def straightest(
    distances: Floats, successor: States, costs: Floats, trail: NDArray[Any], states: States, actions: NDArray[np.int8]
) -> int:
    """Of the routes from `states[0]` that cost no more than its value, write one with the fewest turns.

    It is a breadth-first search in which one edge is a whole straight, with `states` as its queue. `trail` must be
    zeros, but for any moves that are to count as `driven` already. Returns the number of moves, or -1 if no such
    route gets to a value of 0.
    """
    start = states[0]
    trail[start]["found"] = True
    searched, queued, end = 0, 1, start if distances[start] == 0 else -1
    while end < 0 and searched < queued:
        corner = states[index(searched)]
        searched += 1
        for action in range(successor.shape[1]):
            state = corner
            while end < 0 and not trail[index(state)]["driven"] >> action & 1:
                trail[index(state)]["driven"] |= 1 << action
                after = successor[index(state), index(action)]
                via = distances[index(after)] + cost_of(costs, state, action)
                if after == state or not via <= distances[index(state)] * ROUNDING < np.inf:
                    break
                state, mark = after, trail[index(after)]
                if not mark["found"]:
                    mark["found"], mark["corner"], mark["action"] = True, corner, action
                    states[index(queued)] = state
                    queued += 1
                    end = state if distances[index(state)] == 0 else -1
    if end < 0:
        return -1
    first = len(actions)  # the straights come to light last first, so they are gathered at the far end
    while end != start:
        mark = trail[index(end)]
        state = mark["corner"]
        while state != end:
            first -= 1
            actions[index(first)], state = mark["action"], successor[index(state), index(mark["action"])]
        end = mark["corner"]
    for step in range(len(actions) - first):
        action = actions[index(step)] = actions[index(first + step)]
        states[index(step + 1)] = successor[index(states[index(step)]), index(action)]
    return len(actions) - first


@kernel
def cheapest_ways(
    distances: Floats, successor: States, costs: Floats, met: NDArray[np.bool_], states: States, onwards: States
) -> int:
    """List the states on any cheapest route from `states[0]`, and return how many there are.

    `onwards[i]` is where each move from `states[i]` leads, or that state itself for a move on no such route.
    `met` must be all false.
    """
    searched, queued, met[index(states[0])] = 0, 1, True
    while searched < queued:
        state = states[index(searched)]
        for action in range(successor.shape[1]):
            after = successor[index(state), index(action)]
            if not distances[index(after)] + cost_of(costs, state, action) <= distances[index(state)] * ROUNDING:
                after = state
            onwards[index(searched), index(action)] = after
            if not met[index(after)]:
                met[index(after)], states[index(queued)] = True, after
                queued += 1
        searched += 1
    return queued
