"""Acting by a fixed policy."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from gridrl.agents.explorers.explorer import Explorer
from gridrl.agents.given import GivenPolicy
from gridrl.agents.parts import Array, Part, Sizes
from gridrl.agents.tables.values import Values
from gridrl.compile.draws import Random, U
from gridrl.compile.jit import i32, index, inlined, product
from gridrl.compile.maths import F
from gridrl.compile.stages.program import View


def _policy(sizes: Sizes, settings: Mapping[str, Any]) -> dict[str, Array]:
    """Each state's chances, summed up to each action, in units of 2**-31."""
    sums = settings["policy"].chances(sizes).cumsum(axis=1)
    return {"sums": Array(sums.shape, np.uint32, "batch", contents=np.rint(sums / sums[:, -1:] * 2**31))}


@inlined
def follow(q: Values, state: int, settings: View, memory: View, random: Random) -> int:
    drawn, chosen = U(random.word() >> U(1)), i32(0)
    for action in range(q.actions - 1):
        chosen = i32(chosen + i32(drawn >= memory.sums[index(state), action]))
    return chosen


@inlined
def follow_mean(q: Values, state: int, settings: View, memory: View, of: Values) -> F:
    mean, passed = F(0), U(0)
    for action in range(q.actions):
        chance, passed = F(U(memory.sums[index(state), action] - passed)) * F(2**-31), memory.sums[index(state), action]
        mean += product(chance, of[state, action]) if chance > 0 else F(0)
    return mean


@dataclass(frozen=True, repr=False)
class Follow(Explorer):
    """Act by a fixed policy. SARSA, Expected SARSA and Monte Carlo then learn that policy's values: prediction.

    Args:
        policy: `(states,)` actions, `(states, actions)` probabilities, or a result's `policy()`.

    Examples:
        >>> always_up = gridrl.Sarsa(explore=gridrl.Follow([0] * 48))
    """

    policy: Any

    def __post_init__(self) -> None:
        object.__setattr__(self, "policy", GivenPolicy(self.policy))

    @property
    def parameter(self) -> None:
        return None

    @property
    def part(self) -> Part:
        return Part(follow, mean=follow_mean, memory=_policy)
