"""The base of the worlds whose state is a few real numbers."""

from collections.abc import Mapping
from typing import Any

import gymnasium as gym

from gridrl.checks import real_number
from gridrl.drawing.painter import Painter
from gridrl.errors import GridrlError
from gridrl.worlds.dynamics import Dynamics
from gridrl.worlds.port_painter import PortPainter
from gridrl.worlds.world import World


class ContinuousWorld(World):
    physics: Dynamics
    gymnasium_id: str
    render_modes = ("human", "rgb_array")

    def dynamics(self) -> Dynamics:
        return self.physics

    def painter(self) -> Painter:
        return PortPainter(gym.make(self.gymnasium_id).unwrapped, self._pose)

    def _pose(self, original: Any, state: Any, last_action: float | None) -> None:
        original.state = state


def start_range(options: Mapping[str, Any], low: float, high: float) -> dict[str, Any]:
    low, high = real_number("low", options.get("low", low)), real_number("high", options.get("high", high))
    if low > high:
        raise GridrlError(f"the start range's low, {low}, is above its high, {high}")
    return {"low": low, "high": high}
