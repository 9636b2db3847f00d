"""What a world supplies so that its environments can be rendered."""

from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

Picture = NDArray[np.uint8]  # (height, width, 3)


class Painter(Protocol):
    """Draws one world. `state` is as an environment's `state` gives it, and `last_action` is NaN after a reset."""

    def picture(self, state: Any, last_action: Any) -> Picture: ...

    def text(self, state: Any, last_action: Any) -> str: ...
