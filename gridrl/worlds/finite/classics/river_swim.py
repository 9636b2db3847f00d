"""RiverSwim (Strehl and Littman 2008), with rewards scaled to at most 1."""

from gridrl.checks import whole_number
from gridrl.worlds.finite.model import Model, Outcome
from gridrl.worlds.finite.world import FiniteWorld


class RiverSwim(FiniteWorld):
    """Swim against a current to a large reward, or drift back to a small one. It never ends.

    Actions: 0 left, 1 right. Observation: the state, which starts at 0. Left always works, and pays 0.005 in state 0.
    Right gets on at chance 0.6 from state 0. In the middle it gets on at 0.35 and is swept back at 0.05. In the last
    state it is swept back at 0.4, and otherwise stays and pays 1.

    Args:
        states: the river's length.
        max_episode_steps: a time limit, which makes episodes of it.

    Examples:
        >>> round(gridrl.evaluate(gridrl.RiverSwim(max_episode_steps=20), [0] * 6).expected_return, 9)
        0.1
    """

    def __init__(self, states: int = 6, *, max_episode_steps: int | None = None) -> None:
        states = whole_number("states", states, 2, 2**20)

        def left(state: int) -> list[Outcome]:
            return [(1.0, max(state - 1, 0), 0.005 * (state == 0), False)]

        def right(state: int) -> list[Outcome]:
            if state == 0:
                return [(0.6, 1, 0.0, False), (0.4, 0, 0.0, False)]
            if state == states - 1:
                return [(0.6, state, 1.0, False), (0.4, state - 1, 0.0, False)]
            return [(0.35, state + 1, 0.0, False), (0.6, state, 0.0, False), (0.05, state - 1, 0.0, False)]

        table = [[left(state), right(state)] for state in range(states)]
        super().__init__(Model.from_outcomes(table, [1] + [0] * (states - 1)), max_episode_steps=max_episode_steps)
        self.arguments = {"states": states, "max_episode_steps": self.max_episode_steps}
