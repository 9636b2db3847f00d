"""What `gymnasium.make` and `gymnasium.make_vec` call."""

from typing import Any

from gridrl.checks import one_of
from gridrl.engine.cuda import require_gpu
from gridrl.envs.registry import build_world, build_worlds
from gridrl.envs.rware import RwareEnv
from gridrl.envs.single import Env
from gridrl.envs.vector import VectorEnv
from gridrl.worlds.catalogue import OwnLimit


def single(world: Any, *, resample: bool = False, render_mode: str | None = None, **arguments: Any) -> Env:
    """`gymnasium.make` puts its own `TimeLimit` round the environment."""
    return Env(build_worlds(world, **arguments), resample=resample, max_episode_steps=-1, render_mode=render_mode)


def by_agent(world: Any, *, render_mode: str | None = None, **arguments: Any) -> RwareEnv:
    return RwareEnv(build_world(world, **arguments), render_mode=render_mode)


# Gymnasium reads this to offer the modes that end in "_list".
single.metadata = by_agent.metadata = {"render_modes": ["human", "rgb_array", "ansi"]}  # type: ignore[attr-defined]


def vector(world: Any, num_envs: int, *, device: str = "cpu", **arguments: Any) -> VectorEnv:
    own = ("resample", "max_episode_steps", "autoreset_mode", "render_mode", "copy", "threads")
    settings = {name: arguments.pop(name) for name in own if name in arguments}
    if isinstance(settings.get("max_episode_steps"), OwnLimit):
        del settings["max_episode_steps"]
    if one_of("device", device, ("cpu", "cuda")) == "cuda":
        require_gpu()  # the import below needs the extra
        from gridrl.envs.cuda import CudaVectorEnv

        return CudaVectorEnv(build_worlds(world, **arguments), num_envs, **settings)
    return VectorEnv(build_worlds(world, **arguments), num_envs, **settings)
