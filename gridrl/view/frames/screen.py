"""Rendering a batch of environments in one of Gymnasium's modes."""

import functools
import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageOps

from gridrl.checks import fits_in_memory
from gridrl.drawing import palette
from gridrl.drawing.painter import Picture
from gridrl.worlds.world import World

if TYPE_CHECKING:
    from gridrl.drawing.window import Window

MOST_TILES = 16

_LARGEST_WINDOW, _GAP = (1400, 900), 4
_PAINTERS_KEPT = 64  # each holds a backdrop, and a batch may have thousands of layouts


class Screen:
    def __init__(self, worlds: Sequence[World], render_mode: str) -> None:
        self._worlds, self._mode = worlds, render_mode
        self._painter_for = functools.lru_cache(_PAINTERS_KEPT)(lambda number: worlds[number].painter())
        self._window: Window | None = None
        self._headings: Any = np.nan

    def check_display(self) -> "Window":
        """Raise `UnavailableError` if no window can be opened. It appears with the first frame."""
        if self._window is None:
            from gridrl.drawing.window import Window

            self._window = Window(f"gridrl: {self._worlds[0].name}", self._worlds[0].frames_per_second)
        return self._window

    def render(
        self,
        states: NDArray[Any],
        last_actions: NDArray[np.float64],
        world_numbers: NDArray[np.int32] | None = None,
    ) -> tuple[Any, ...] | None:
        """A frame for each environment; in human mode None, once the first `MOST_TILES` are in the window."""
        if self._mode != "ansi":
            keeps_heading = np.isin(last_actions, self._worlds[0].actions_that_keep_heading)
            last_actions = self._headings = np.where(keeps_heading, self._headings, last_actions)

        def frame(env: int) -> Any:
            painter = self._painter_for(0 if world_numbers is None else int(world_numbers[env]))
            return (painter.text if self._mode == "ansi" else painter.picture)(states[env], last_actions[env])

        count = len(states)
        if self._mode == "human":
            if not (window := self.check_display()).dismissed:
                window.show(tiled([frame(env) for env in range(min(count, MOST_TILES))]))
            return None
        first = frame(0)
        size = len(first) if self._mode == "ansi" else first.nbytes
        fits_in_memory(f"{count:,} frames", count * size, "render a smaller batch")
        return (first, *map(frame, range(1, count)))

    def close(self) -> None:
        if self._window is not None:
            self._window.close()
            self._window = None


def tiled(pictures: Sequence[Picture]) -> Picture:
    """Side by side in rows, and shrunk if need be to fit a small screen."""
    columns = math.isqrt(len(pictures) - 1) + 1
    rows, gap = -(-len(pictures) // columns), _GAP * (len(pictures) > 1)
    height, width = np.max([picture.shape[:2] for picture in pictures], axis=0) + gap
    sheet = Image.new("RGB", (columns * width + gap, rows * height + gap), palette.FAINT)
    for number, picture in enumerate(pictures):
        row, column = divmod(number, columns)
        sheet.paste(Image.fromarray(picture), (column * width + gap, row * height + gap))
    fits = sheet.width <= _LARGEST_WINDOW[0] and sheet.height <= _LARGEST_WINDOW[1]
    return np.asarray(sheet if fits else ImageOps.contain(sheet, _LARGEST_WINDOW, Image.Resampling.BOX))
