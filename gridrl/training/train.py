"""The one call that trains any agent on any world."""

from collections.abc import Sequence
from typing import Any

import gymnasium as gym

from gridrl.agents.agent import Agent
from gridrl.agents.encoders.discretiser import Discretiser
from gridrl.checks import Progress, one_of
from gridrl.compile.rng import resolve_seed
from gridrl.compile.users.blame import debugging
from gridrl.training import external
from gridrl.training.loop import backend_for, check_device
from gridrl.training.results.result import Result
from gridrl.training.setup.setup import Budget, Setup, prepare
from gridrl.worlds.world import World, as_batch


def train(
    world: World | Sequence[World] | gym.Env[Any, Any] | gym.vector.VectorEnv[Any, Any, Any],
    agent: Agent | None = None,
    *,
    runs: int | None = None,
    num_envs: int = 1,
    steps: int | None = None,
    episodes: int | None = None,
    seed: int | None = None,
    threads: int | None = None,
    device: str = "cpu",
    discretiser: Discretiser | None = None,
    curve_points: int | None = None,
    progress: Progress | None = None,
    debug: bool = False,
) -> Result:
    """Learn Q-tables from sampled transitions.

    Run `i` depends only on the seed and `i`: not on `threads`, `runs`, or how training is split up.

    Args:
        world: a world; a list of finite worlds of one size, which runs take in turn; or, on a slower path,
            any Gymnasium environment or vector environment.
        agent: by default the world's own, which solves it.
        runs: independent learners, each with its own table. By default one for each world.
        num_envs: environments that feed each run's table.
        steps, episodes: each run's budget, over all of its environments; it stops at whichever comes first.
            With neither, a deterministic world trains until the planner finds the table optimal, and any
            other for its default number of steps.
        seed: by default a fresh one, which `result.seed` reports.
        threads: by default one for each usable core.
        device: "cpu" or "cuda".
        discretiser: the bins or tiles for real-valued observations, by default the world's.
        curve_points: the most points in each run's learning curve: 64 for steps, 512 for episodes.
        progress: called now and then with the share of the work done and the updates made.
        debug: run in plain Python, at a few thousand steps a second, so that your own code can use `print` and
            `breakpoint`, and its errors have tracebacks.

    Raises:
        Interrupted: on Ctrl-C. It is a `KeyboardInterrupt` whose `result` holds what was learned.

    Examples:
        >>> result = gridrl.train(gridrl.Warehouse(), seed=0)
        >>> result.optimal, result.route((3, 9)).length
        (True, 7)
    """
    env = world if isinstance(world, gym.Env | gym.vector.VectorEnv) else None
    if env is not None:
        world, num_envs = external.describe(env, num_envs, device)
    setup = prepare(
        as_batch(world),  # type: ignore[arg-type]
        agent,
        runs=runs,
        num_envs=num_envs,
        seed=resolve_seed(seed),
        discretiser=discretiser,
        curve_points=curve_points,
        by_episode=episodes is not None,
        device=device,
    )
    budget = Budget.of(setup, steps, episodes)
    with debugging(one_of("debug", debug, (False, True))):
        if env is None:
            return run_setup(setup, budget, device, threads, progress, debug)
        learners = setup.new_learners()
        return Result(setup, learners, budget).run(external.External(env, setup, learners, debug), progress)


def run_setup(
    setup: Setup, budget: Budget, device: str, threads: int | None, progress: Progress | None, debug: bool = False
) -> Result:
    check_device(setup, device)
    backend, learners = backend_for(device, threads, debug), setup.new_learners()
    return Result(setup, learners, budget).run(backend(learners), progress)
