"""Where a learner's transitions come from, when that is not simply a world's own `Dynamics`."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gridrl.compile.draws import Random
from gridrl.compile.jit import compiled, index
from gridrl.worlds.dynamics import State
from gridrl.worlds.finite.tabular import Tabular


@compiled
class Outcomes(NamedTuple):
    """The half of a finite world's step that draws the outcome, whose position is `Looked`'s action."""

    world: Tabular

    def action_for(self, column: int, state: State, random: Random) -> np.uint64:
        return self.world.outcome(state, column, random)


@compiled
class Looked(NamedTuple):
    """The other half, which is loads."""

    world: Tabular

    def blank(self) -> State:
        return self.world.blank()

    def vectorises(self) -> bool:
        return False

    def reset(self, state: State, random: Random) -> State:
        return self.world.reset(state, random)

    def step(self, state: State, action: np.uint64, random: Random) -> tuple[State, float, bool]:
        return self.world.step_to(state, action, random)

    def observe(self, state: State) -> State:
        return state


@compiled
class InTurn(NamedTuple):
    """`Looked`, with episodes that begin in each start in turn. A state's last field counts the episodes."""

    world: Tabular
    envs: int  # that share the starts out
    actions: int  # the most that are legal in any state, and so the episodes that each start gets

    def blank(self) -> State:
        return np.int32(0), np.int32(0), np.uint64(0)

    def reset(self, state: State, random: Random) -> State:
        starts, actions, turn = self.world.starts, index(self.actions), state[2]
        first, last = index(starts.firsts[index(state[1])]), index(starts.firsts[index(state[1] + 1)])
        others = index(self.envs - 1) * actions if turn % actions == actions - index(1) else index(0)
        return starts.states[first + turn // actions % (last - first)], state[1], turn + index(1) + others

    def vectorises(self) -> bool:
        return False

    def step(self, state: State, action: np.uint64, random: Random) -> tuple[State, float, bool]:
        return Looked(self.world).step(state, action, random)

    def observe(self, state: State) -> State:
        return state


@compiled
class Relay(NamedTuple):
    """Steps that Python has made in a Gymnasium environment. A state is the table's, and the environment's number."""

    states: NDArray[np.int64]
    rewards: NDArray[np.float64]
    terminated: NDArray[np.bool_]

    def blank(self) -> State:
        return np.int64(0), np.int64(0)

    def reset(self, state: State, random: Random) -> State:
        return state  # until Python knows the first state

    def step(self, state: State, action: int, random: Random) -> tuple[State, float, bool]:
        env: int = state[1]
        return (self.states[env], env), self.rewards[env], self.terminated[env]

    def vectorises(self) -> bool:
        return False

    def observe(self, state: State) -> State:
        return state
