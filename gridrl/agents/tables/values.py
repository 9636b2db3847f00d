"""What can be asked of anything that has a value for each action."""

from typing import Any

import numpy as np

from gridrl.compile.draws import Random, U
from gridrl.compile.jit import compiled, i32, inlined
from gridrl.compile.maths import F
from gridrl.compile.stages.program import View

Entry = tuple[int, int]  # a state and an action

ILLEGAL = F(-np.inf)


@compiled
class Values(View):
    actions: int
    scalar: bool  # whether it is used a lane at a time, so that a branch may be quicker than arithmetic

    def __getitem__(self, entry: Entry) -> F:
        raise NotImplementedError

    def best(self, state: int) -> F:
        return highest(self, state)

    def best_action(self, state: int, random: Random) -> int:
        return any_from(self, state, self.best(state), random.word())

    def learn_if(self, wanted: bool, state: int, action: int, target: Any) -> None:
        if wanted:
            self.learn(state, action, target)


@inlined
def highest(q: Any, state: int) -> F:
    best = q[state, 0]
    for action in range(1, q.actions):
        value = q[state, action]
        best = best if best > value else value
    return best


@inlined
def any_from(q: Any, state: int, floor: F, word: U) -> int:
    """A uniform choice among the actions worth at least `floor`."""
    candidates = last = i32(0)
    for action in range(q.actions):
        if q[state, action] >= floor:
            candidates, last = i32(candidates + 1), i32(action)
    # A lone run need not then wait for the arithmetic below. With few actions, that is cheaper than a wrong guess here.
    if q.scalar and q.actions > 3 and candidates == 1:
        return last
    # Counting, where a loop could stop early, leaves the processor no branch to guess.
    drawn = U((word >> U(8)) * U(candidates)) >> U(24) if q.actions <= 256 else word * np.uint64(candidates) >> U(32)
    to_pass, chosen = i32(drawn), i32(0)
    for action in range(q.actions - 1):
        to_pass = i32(to_pass - i32(q[state, action] >= floor))
        chosen = i32(chosen + i32(to_pass >= 0))
    return chosen


@compiled
class Mean(Values):
    """The mean of Double Q-learning's two tables, which is what it acts on."""

    one: Values
    other: Values

    def __getitem__(self, entry: Entry) -> F:
        return (self.one[entry] + self.other[entry]) * F(0.5)

    def visits(self, state: int, action: int) -> F:
        return self.one.visits(state, action) + self.other.visits(state, action)
