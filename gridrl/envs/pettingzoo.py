"""A multi-robot world as a PettingZoo `ParallelEnv`. Needs the `pettingzoo` extra."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from gymnasium import spaces
from numpy.typing import NDArray

from gridrl.envs.registry import check_no_arguments, world_named
from gridrl.envs.rware import RwareEnv
from gridrl.errors import GridrlError, UnavailableError
from gridrl.worlds.world import World

try:
    from pettingzoo import ParallelEnv  # type: ignore[import-untyped, import-not-found, unused-ignore]
except ImportError as error:
    raise UnavailableError(
        f'this needs PettingZoo ({error}); in gridrl\'s folder, run pip install ".[pettingzoo]"'
    ) from error

ByRobot = dict[str, Any]


class RwareParallelEnv(ParallelEnv):
    """One warehouse, whose agents are named "robot_0", "robot_1" and so on. All end together.

    Args:
        world: an id, such as "gridrl/rware-small-4ag-v2" or "gridrl/Fleet-v0"; or a `gridrl.Rware` or `gridrl.Fleet`.
        render_mode: "rgb_array", "ansi" or "human".
        arguments: with an id, those of its world.

    Examples:
        >>> from gridrl.envs.pettingzoo import RwareParallelEnv
        >>> env = RwareParallelEnv("gridrl/rware-tiny-2ag-v2")
        >>> observations, infos = env.reset(seed=0)
        >>> env.step({"robot_0": 1, "robot_1": 0})[1]
        {'robot_0': 0.0, 'robot_1': 0.0}
    """

    def __init__(self, world: str | World = "rware", *, render_mode: str | None = None, **arguments: Any) -> None:
        if not isinstance(world, str):
            check_no_arguments(arguments)
        made = world_named(world, **arguments) if isinstance(world, str) else world
        if not (isinstance(made, World) and isinstance(made.action_space, spaces.MultiDiscrete)):
            raise GridrlError(f"expected a multi-robot warehouse, such as 'gridrl/rware-tiny-2ag-v2', not {world!r}")
        self._env: Any = RwareEnv(made, render_mode=render_mode)
        self.render_mode, self.metadata = render_mode, self._env.metadata | {"name": "rware_v2"}
        self.possible_agents = [f"robot_{number}" for number in range(len(made.action_space))]
        self.agents: list[str] = []
        self._observations: NDArray[Any] | None = None
        self.observation_spaces = self._by_robot(self._env.observation_space)
        self.action_spaces = self._by_robot(self._env.action_space)
        self.state_space = spaces.flatten_space(made.observation_space)

    def observation_space(self, agent: str) -> spaces.Space[Any]:
        return self.observation_spaces[agent]

    def action_space(self, agent: str) -> spaces.Space[Any]:
        return self.action_spaces[agent]

    def reset(self, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[ByRobot, ByRobot]:
        """There are no options. PettingZoo's own tests require that unknown ones be ignored."""
        observations, info = self._env.reset(seed=seed)
        self.agents, self._observations = list(self.possible_agents), np.array(observations)
        return self._by_robot(observations), self._infos(info)

    def step(self, actions: Mapping[str, Any]) -> tuple[ByRobot, ByRobot, ByRobot, ByRobot, ByRobot]:
        agents = self.agents
        if not agents:
            raise GridrlError("no episode is under way: call reset() before step()")
        if not isinstance(actions, Mapping) or actions.keys() != set(agents):
            raise GridrlError(f"expected a dict with an action for each of {agents[0]!r} to {agents[-1]!r}")
        observations, rewards, terminated, truncated, info = self._env.step([actions[agent] for agent in agents])
        self._observations = np.array(observations)
        if terminated or truncated:
            self.agents = []
        ends = dict.fromkeys(agents, terminated), dict.fromkeys(agents, truncated)
        return self._by_robot(observations), self._by_robot(map(float, rewards)), *ends, self._infos(info)

    def state(self) -> NDArray[Any]:
        """Every robot's observation, end to end, for a centralised critic."""
        if self._observations is None:
            raise GridrlError("there is no state yet: call reset() before state()")
        return self._observations.flatten()

    def render(self) -> Any:
        return self._env.render()

    def close(self) -> None:
        self._env.close()

    def _infos(self, info: dict[str, Any]) -> ByRobot:
        """An entry that is an array has a value for each robot."""
        return self._by_robot(
            {name: value[number] if np.ndim(value) else value for name, value in info.items()}
            for number in range(len(self.possible_agents))
        )

    def _by_robot(self, values: Any) -> ByRobot:
        return dict(zip(self.possible_agents, values, strict=True))
