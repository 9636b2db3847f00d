"""A stand-in for an environment that gridrl didn't build."""

from typing import Any

from gymnasium import spaces

from gridrl.worlds.classic_control.mountain_car import MountainCar
from gridrl.worlds.world import World


class OutsideWorld(World):
    """Its name and spaces: all that a result needs in order to be played and saved."""

    is_external = True

    def __init__(self, label: str, observations: spaces.Space[Any], actions: spaces.Space[Any]) -> None:
        self.arguments = {"label": label, "observations": observations, "actions": actions}
        if label.startswith("MountainCar"):
            self.observation_names, self.action_arrows = MountainCar.observation_names, MountainCar.action_arrows

    @property
    def name(self) -> str:
        return self.arguments["label"]

    @property
    def observation_space(self) -> spaces.Space[Any]:
        return self.arguments["observations"]

    @property
    def action_space(self) -> spaces.Space[Any]:
        return self.arguments["actions"]
