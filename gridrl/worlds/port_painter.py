"""Frames of Gymnasium's environments, drawn by the originals so that they are the ones that users know."""

import math
from collections.abc import Callable
from typing import Any

from gridrl.drawing.painter import Picture


class PortPainter:
    """`pose(original, state, last_action)` puts the original in a state. Its `last_action` is None after a reset.

    The original is never closed: that would shut down all of pygame, and any open window with it.
    """

    def __init__(self, original: Any, pose: Callable[[Any, Any, float | None], None]) -> None:
        self._original, self._pose, self._has_drawn = original, pose, False

    def picture(self, state: Any, last_action: float) -> Picture:
        if self._has_drawn:
            return self._render("rgb_array", state, last_action)
        from gridrl.drawing.window import without_display

        with without_display():  # the first frame starts pygame's video system
            picture = self._render("rgb_array", state, last_action)
        self._has_drawn = True
        return picture

    def text(self, state: Any, last_action: float) -> str:
        return self._render("ansi", state, last_action)

    def _render(self, mode: str, state: Any, last_action: float) -> Any:
        self._original.render_mode = mode
        self._pose(self._original, state, None if math.isnan(last_action) else last_action)
        return self._original.render()
