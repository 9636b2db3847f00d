"""Frames of Gymnasium's environments, drawn by the originals so that they are the ones that users know."""

import copy
import math
from typing import Any

import gymnasium as gym
import numpy as np

from gridrl.view.frames.film import Picture
from gridrl.worlds.finite.toy_text import ToyTextWorld
from gridrl.worlds.world import World


class PortPainter:
    """The original is never closed: that would shut down all of pygame, and any open window with it."""

    def __init__(self, world: World) -> None:
        self._world, self._has_drawn = world, False
        self._original: Any = (
            copy.copy(world.original)
            if isinstance(world, ToyTextWorld)
            else gym.make(str(world.gymnasium_id)).unwrapped
        )

    def picture(self, state: Any, last_action: float) -> Picture:
        if self._has_drawn:
            return self._render("rgb_array", state, last_action)
        from gridrl.view.frames.window import without_display

        with without_display():  # the first frame starts pygame's video system
            picture = self._render("rgb_array", state, last_action)
        self._has_drawn = True
        return picture

    def text(self, state: Any, last_action: float) -> str:
        return self._render("ansi", state, last_action)

    def _render(self, mode: str, state: Any, last_action: float) -> Any:
        original, world, fresh = self._original, self._world, math.isnan(last_action)
        original.render_mode = mode
        if isinstance(world, ToyTextWorld):
            original.s, original.taxi_orientation = int(state) % world.visible_states, 0
            original.lastaction = None if fresh else int(last_action)
        else:
            original.state = state
            if hasattr(original, "max_torque"):
                original.last_u = None if fresh else np.clip(last_action, -original.max_torque, original.max_torque)
        return original.render()
