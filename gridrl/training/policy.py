"""A learned table as something to play."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from gridrl.training.encoding import Encoding


class Policy:
    """Maps an observation, or a batch of them, to the greedy action. Of tied actions it takes the first.

    Attributes:
        choices: the chosen column of each row of the table.
    """

    def __init__(self, choices: NDArray[np.intp], encoding: Encoding) -> None:
        self.choices, self._encoding = choices, encoding

    def __call__(self, observation: Any) -> Any:
        action = self._encoding.actions_of(self.choices[self._encoding.states_of(observation)])
        return action.item() if action.ndim == 0 else action
