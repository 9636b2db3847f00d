"""The one pygame window. Only pygame's video system is started, so that no sound device is probed."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager

os.environ.setdefault("PYGAME_HIDE_SUPPORT_PROMPT", "1")

import pygame

from gridrl.drawing.painter import Picture
from gridrl.errors import UnavailableError

_UNSEEN_DRIVERS = ("offscreen", "dummy", "evdev")  # SDL falls back to these without a word


class Window:
    """Once the user has closed it, frames are dropped and no longer waited for."""

    def __init__(self, title: str, frames_per_second: float) -> None:
        _connect()
        self._title, self._frames_per_second = title, frames_per_second
        self._clock, self.dismissed = pygame.time.Clock(), False

    def show(self, picture: Picture) -> None:
        _connect()  # another environment may have closed the window, which all of them share
        image = pygame.surfarray.make_surface(picture.swapaxes(0, 1))
        surface = pygame.display.get_surface()
        if surface is None or surface.get_size() != image.get_size():
            surface = pygame.display.set_mode(image.get_size())
            pygame.display.set_caption(self._title)
        surface.blit(image, (0, 0))
        pygame.display.flip()
        self._clock.tick(self._frames_per_second)
        if any(event.type == pygame.QUIT for event in pygame.event.get()):
            self.dismissed = True
            self.close()

    def close(self) -> None:
        pygame.display.quit()


@contextmanager
def without_display() -> Iterator[None]:
    """For code that starts the video system only to draw in memory. Probing for a display prints errors."""
    if pygame.display.get_init():
        yield
        return
    _start("dummy")
    try:
        yield
    finally:
        pygame.display.quit()


def _connect() -> None:
    asked_for = os.environ.get("SDL_VIDEODRIVER", "")
    if pygame.display.get_init() and (asked_for or pygame.display.get_driver() not in _UNSEEN_DRIVERS):
        return
    pygame.display.quit()
    driver = asked_for
    if not driver and sys.platform == "linux" and not os.environ.get("WAYLAND_DISPLAY"):
        if not os.environ.get("DISPLAY"):
            raise _no_display("neither DISPLAY nor WAYLAND_DISPLAY is set")
        driver = "x11"
    try:
        _start(driver)
    except pygame.error as error:
        raise _no_display(f"SDL says {str(error)!r}, with DISPLAY={os.environ.get('DISPLAY')!r}") from None
    if not asked_for and pygame.display.get_driver() in _UNSEEN_DRIVERS:
        pygame.display.quit()
        raise _no_display("SDL found none that it can use")


def _start(driver: str) -> None:
    """Left to itself, SDL also takes over SIGTERM, and the process can no longer be ended with it."""
    settings = {"SDL_NO_SIGNAL_HANDLERS": "1"} | ({"SDL_VIDEODRIVER": driver} if driver else {})
    before = {name: os.environ[name] for name in settings if name in os.environ}
    os.environ.update(settings)
    try:
        pygame.display.init()
    finally:
        for name in settings:
            del os.environ[name]
        os.environ.update(before)


def _no_display(cause: str) -> UnavailableError:
    return UnavailableError(
        f"there is no display to open a window on: {cause}. Draw to a GIF, an array or the terminal instead, "
        "or set SDL_VIDEODRIVER=dummy to draw unseen"
    )
