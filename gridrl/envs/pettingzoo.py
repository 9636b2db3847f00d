"""The multi-robot warehouse as a PettingZoo `ParallelEnv`. Needs the `pettingzoo` extra."""

from collections.abc import Mapping
from typing import Any

from gymnasium import spaces

from gridrl.envs.registry import world_named
from gridrl.envs.rware import RwareEnv
from gridrl.errors import GridrlError, UnavailableError
from gridrl.worlds.rware.world import Rware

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
        world: an id, such as "gridrl/rware-small-4ag-v2", or a `gridrl.Rware`.
        render_mode: "rgb_array", "ansi" or "human".
        arguments: with an id, those of `gridrl.Rware`.

    Examples:
        >>> from gridrl.envs.pettingzoo import RwareParallelEnv
        >>> env = RwareParallelEnv("gridrl/rware-tiny-2ag-v2")
        >>> observations, infos = env.reset(seed=0)
        >>> env.step({"robot_0": 1, "robot_1": 0})[1]
        {'robot_0': 0.0, 'robot_1': 0.0}
    """

    def __init__(self, world: str | Rware = "rware", *, render_mode: str | None = None, **arguments: Any) -> None:
        if arguments and not isinstance(world, str):
            raise GridrlError(
                f"a world that is already made takes no arguments, so it can't use {', '.join(arguments)}"
            )
        made = world_named(world, **arguments) if isinstance(world, str) else world
        if not isinstance(made, Rware):
            raise GridrlError(f"expected a multi-robot warehouse, such as 'gridrl/rware-tiny-2ag-v2', not {world!r}")
        self._env: Any = RwareEnv(made, render_mode=render_mode)
        self.render_mode, self.metadata = render_mode, self._env.metadata | {"name": "rware_v2"}
        self.possible_agents = [f"robot_{number}" for number in range(made.n_agents)]
        self.agents: list[str] = []
        self.observation_spaces = self._by_robot(self._env.observation_space)
        self.action_spaces = self._by_robot(self._env.action_space)

    def observation_space(self, agent: str) -> spaces.Space[Any]:
        return self.observation_spaces[agent]

    def action_space(self, agent: str) -> spaces.Space[Any]:
        return self.action_spaces[agent]

    def reset(self, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[ByRobot, ByRobot]:
        """There are no options. PettingZoo's own tests require that unknown ones be ignored."""
        observations, _ = self._env.reset(seed=seed)
        self.agents = list(self.possible_agents)
        return self._by_robot(observations), {agent: {} for agent in self.agents}

    def step(self, actions: Mapping[str, Any]) -> tuple[ByRobot, ByRobot, ByRobot, ByRobot, ByRobot]:
        agents = self.agents
        if not agents:
            raise GridrlError("no episode is under way: call reset() before step()")
        if not isinstance(actions, Mapping) or actions.keys() != set(agents):
            raise GridrlError(f"expected a dict with an action for each of {agents[0]!r} to {agents[-1]!r}")
        observations, rewards, terminated, truncated, _ = self._env.step([actions[agent] for agent in agents])
        if terminated or truncated:
            self.agents = []
        ends = dict.fromkeys(agents, terminated), dict.fromkeys(agents, truncated)
        return self._by_robot(observations), self._by_robot(map(float, rewards)), *ends, {agent: {} for agent in agents}

    def render(self) -> Any:
        return self._env.render()

    def close(self) -> None:
        self._env.close()

    def _by_robot(self, values: Any) -> ByRobot:
        return dict(zip(self.possible_agents, values, strict=True))
