"""Animated GIFs of any length, in bounded memory."""

from collections.abc import Callable

from PIL import Image

from gridrl.drawing.painter import Picture
from gridrl.files import FilePath, replacing

_MOST_FRAMES, _MOST_PIXELS = 512, 2**27
_SHORTEST_FRAME_MS, _LAST_FRAME_MS = 20, 1200  # browsers slow down anything under 20 ms


class Film:
    """Whenever it fills up, it drops every other frame and goes on at twice the speed.

    Attributes:
        stride: one in this many of the offered frames is kept.
    """

    def __init__(self, frames_per_second: float, colours_of: Picture | None = None) -> None:
        """Smooth shades flicker unless all frames take their colours from one picture, `colours_of`."""
        self.stride, self._offered = 1, 0
        self._frames: list[Image.Image] = []
        self._latest: Callable[[], Picture] | None = None  # if it hasn't been drawn
        self._milliseconds = max(_SHORTEST_FRAME_MS, round(1000 / frames_per_second))
        self._colours = None if colours_of is None else Image.fromarray(colours_of).quantize()

    def offer(self, draw: Callable[[], Picture]) -> None:
        """`draw` is called only if the frame is kept, as the very last always is."""
        self._latest = draw
        if self._offered % self.stride == 0:
            frame = self._keep(draw)
            if len(self._frames) > min(_MOST_FRAMES, _MOST_PIXELS // (frame.width * frame.height)):
                self._frames, self.stride = self._frames[::2], 2 * self.stride
                self._latest = None if self._frames[-1] is frame else draw
        self._offered += 1

    def _keep(self, draw: Callable[[], Picture]) -> Image.Image:
        frame = Image.fromarray(draw()).quantize(
            method=Image.Quantize.FASTOCTREE, palette=self._colours, dither=Image.Dither.NONE
        )
        self._frames.append(frame)
        self._latest = None
        return frame

    def save(self, path: FilePath) -> None:
        if self._latest is not None:
            self._keep(self._latest)
        first, *rest = self._frames
        durations = [*[self._milliseconds] * len(rest), _LAST_FRAME_MS]
        with replacing(path) as draft:
            first.save(
                draft, "GIF", save_all=True, append_images=rest, duration=durations if rest else _LAST_FRAME_MS, loop=0
            )
