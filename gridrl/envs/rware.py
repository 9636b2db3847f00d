"""One multi-robot warehouse with the conventions of the package rware: a tuple or list with an entry for each robot."""

from typing import Any

from gymnasium import spaces

from gridrl.envs.seeds import shared_seed
from gridrl.envs.single import THE_ONE, Env
from gridrl.worlds.world import World


class RwareEnv(Env):
    """What `gymnasium.make` gives for an rware id. `n_agents`, `grid_size` and the like are the world's."""

    def __init__(self, world: World, *, render_mode: str | None = None) -> None:
        super().__init__(world, render_mode=render_mode)
        seen: Any = world.observation_space
        rows = zip(seen.low, seen.high, strict=True)
        self.observation_space = spaces.Tuple([spaces.Box(low, high, dtype=seen.dtype) for low, high in rows])
        self.action_space = spaces.Tuple(map(spaces.Discrete, world.action_space.nvec))  # type: ignore[attr-defined]

    @property
    def _original(self) -> World:
        return self.world

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Any, dict[str, Any]]:
        observations, info = super().reset(seed=seed, options=options)
        return tuple(observations), info

    def step(self, action: Any) -> tuple[Any, Any, bool, bool, dict[str, Any]]:
        if isinstance(action, list | tuple) or getattr(action, "ndim", None) == 2:
            action = [*map(_plain, action)]
        observations, rewards, terminated, truncated, info = super().step(action)
        return tuple(observations), list(rewards), terminated, truncated, info

    def seed(self, seed: int | None = None) -> None:
        """rware's older way to seed: it holds from now on, the next `reset()` included."""
        if seed is not None:
            self._core.seed(shared_seed(THE_ONE, seed))
            self._seeded = True

    def render(self, mode: str = "human") -> Any:
        """As in rware, `mode` applies if the environment was made without a `render_mode`."""
        if self.render_mode is not None:
            return super().render()
        frames = self._core.draw(mode)
        return frames[0] if frames else None


def _plain(action: Any) -> Any:
    """rware also takes its own `Action`s, and arrays of one number."""
    return action[0] if getattr(action, "shape", None) == (1,) else getattr(action, "value", action)
