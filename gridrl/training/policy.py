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
        self._remembered: dict[int, Any] = {}

    def __call__(self, observation: Any) -> Any:
        if isinstance(observation, int | np.integer) and self._encoding.actions.shape == ():
            # NumPy takes longer over one number than Gymnasium takes over a step.
            if observation not in self._remembered:
                self._remembered[int(observation)] = self._look_up(observation)
            return self._remembered[int(observation)]
        return self._look_up(observation)

    def _look_up(self, observation: Any) -> Any:
        action = self._encoding.actions_of(self.choices[self._encoding.states_of(observation)])
        return action.item() if action.ndim == 0 else action
