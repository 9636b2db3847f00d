"""What a rule is told after each step."""

from typing import NamedTuple

from gridrl.compile.draws import Random
from gridrl.compile.jit import inlined, product
from gridrl.compile.maths import F


class Step(NamedTuple):
    """One transition. A rule must declare that it needs `next_action`, `expected_value` or `probability`."""

    state: int
    action: int
    reward: float
    next_state: int
    terminated: bool
    truncated: bool  # a time limit ends the episode here, but not its values
    time: int  # how many steps of the episode came before this one
    next_action: int  # what the explorer does in the next state
    expected_value: float  # of the next state, over what the explorer might do there
    random: Random
    probability: float  # that the explorer had of choosing `action`


@inlined
def td_target(step: Step, gamma: F, bootstrap: F) -> F:
    return F(step.reward) + product(gamma, F(0) if step.terminated else bootstrap)
