"""Holding users' compiled code to what plain Python does. A run depends only on its setup, so it can be done again."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numba
import numpy as np

from gridrl.compile import jit
from gridrl.compile.stages import linker, store
from gridrl.compile.users.blame import DEBUGGING, comparing, explained, not_compiled, quietly
from gridrl.engine.cpu.training import kernel_for
from gridrl.engine.learners import Learners
from gridrl.engine.learning import programs
from gridrl.engine.records import NEVER
from gridrl.errors import GridrlError
from gridrl.training.setup.setup import Setup

_STEPS_COMPARED = 100
_MOST_BYTES_COMPARED, _MOST_SECONDS_COMPARING = 2**28, 1.0
_SLOW_STEP = 2e-3  # seconds, compiled. Python might take a thousand times as long
_STEPS_BEFORE_FAILURE = 130  # a kernel knows where it failed to within a block of lanes
_STRIDE = 2**18  # steps between chances to hear Ctrl-C
_ENDLESS = np.array([NEVER])


class _Alone:
    """One run of a batch, by itself. With the batch's `width` it uses the batch's kernel, and with none, Python."""

    def __init__(self, setup: Setup, run: int, num_envs: int, width: int | None) -> None:
        own = {name: getattr(setup, name)[run : run + 1] for name in ("agent_of", "run_ids")}
        self.learners = Learners(
            setup.task, setup.batch, **own, seed=setup.seed, num_envs=num_envs, curve_points=2, by_episode=False
        )
        self._width = width
        self._arrays: list[Any] | None = None

    def advance(self, steps: int) -> float:
        """Returns the seconds that it took. Each clock overstates them: one on a busy machine, and one by its ticks."""
        learners, began = self.learners, (time.perf_counter(), time.process_time())
        while len(numbers := learners.aim(np.array([steps]), _ENDLESS, _STRIDE)):
            if self._arrays != (arrays := [each.shape for each in learners.memory.arrays.values()]):  # they can grow
                shape, halt = (self._width or 1, learners.num_envs > 1), np.zeros(1, np.int64)
                program = programs.program_for(programs.training, learners, *shape, numbers=numbers, halt=halt)
                self._kernel, self._arrays = kernel_for(program, in_python=self._width is None), arrays
            self._kernel(0, 1, NEVER)
        return min(time.perf_counter() - began[0], time.process_time() - began[1])

    def restore(self, state: dict[str, Any]) -> None:
        self.learners.restore(state, 60, leaving=("curves.",))  # a curve so coarse has room for any number of steps


@contextmanager
def watching(setup: Setup, learners: Learners, backend: Any, steps: int = 0) -> Iterator[None]:
    """Compare the first `steps` with Python's, and explain whatever users' code raises in the block."""
    if not learners.users_code or DEBUGGING.get():
        yield
        return
    suspects, width = " or ".join(learners.users_code), getattr(backend, "width", None) if jit.ENABLED else None
    begun = {name: each.copy() for name, each in learners.state().items()} if learners.runs["steps"].any() else None

    def again() -> None:
        run, failed = learners.failure.tolist()
        compiled, plain = (_Alone(setup, run, setup.num_envs, each) for each in (width, None))
        if begun is not None:
            compiled.restore({name: np.split(each, len(learners))[run] for name, each in begun.items()})
        compiled.advance(failed - _STEPS_BEFORE_FAILURE if setup.num_envs > 1 else failed - 1)
        plain.restore(compiled.learners.state())
        plain.advance(failed + _STEPS_BEFORE_FAILURE if setup.num_envs > 1 else failed + 1)

    try:
        if width and steps:
            _compare(setup, suspects, width, min(steps, _STEPS_COMPARED))
        yield
    except numba.TypingError as error:  # in gridrl's own code, over what theirs returned
        raise not_compiled(suspects, error) from None
    except Exception as error:
        run, failed = learners.failure.tolist()
        if run < 0 or isinstance(error, GridrlError):
            raise
        about = "about " * (setup.num_envs > 1)
        when = f", at {about}step {max(failed, 1):,} of run {setup.run_ids[run]}"
        with quietly():
            explanation = explained(error, suspects, again if width else None, when)
        raise explanation from explanation.__cause__


def _compare(setup: Setup, suspects: str, width: int, steps: int) -> None:
    """Each step begins from the same state on both sides, so that differences in the last digit can't add up."""
    batch, source, world = setup.batch, setup.task.source, setup.world_of(0)
    code = batch.rule.code.digest, batch.explorer.code.digest, getattr(getattr(source, "dynamics", 0), "code_key", "")
    key = linker.key_for(repr(("compared", code, setup.agents[setup.agent_of[0]], world.name, setup.sizes, steps)))
    if store.read(key) is not None:
        return
    compiled, plain = (_Alone(setup, 0, min(setup.num_envs, 2), each) for each in (width, None))
    size = sum(each.nbytes for each in plain.learners.state().values())
    with jit.untimed(), quietly():
        _step(compiled, 1)  # which compiles
        compiled.restore(plain.learners.state())
        deadline = time.process_time() + _MOST_SECONDS_COMPARING
        for step in range(1, min(steps, 1 + _MOST_BYTES_COMPARED // size) + 1):
            seconds = _step(compiled, step)
            if seconds is None:  # training itself will raise it
                return
            if seconds < _SLOW_STEP:
                with comparing(suspects, step) as check:
                    plain.advance(step)
                    for name, pair in _results(compiled.learners, plain.learners).items():
                        check(name, *pair)
            plain.restore(compiled.learners.state())
            if time.process_time() > deadline:
                break
    if linker.is_stable(key):
        store.write(key, b"")


def _step(alone: _Alone, step: int) -> float | None:
    try:
        return alone.advance(step)
    except Exception:
        if alone.learners.failure[0] < 0:
            raise
        return None


def _results(compiled: Learners, plain: Learners) -> dict[str, tuple[Any, Any]]:
    """Those of both sides, in the order of cause and effect."""
    world = [name for name in compiled.envs if name.startswith("world.")]
    ended = compiled.runs["episodes"] - plain.runs["episodes"]
    # A last digit can put a state in another bin, and all that follows then differs with no fault of the user's.
    alike = all(np.array_equal(compiled.envs[name], plain.envs[name]) for name in world)
    named: dict[str, tuple[Any, Any]] = {}
    if alike or "next_action" not in compiled.agents.needs:
        named["the action"] = compiled.envs["action"], plain.envs["action"]
    named |= {f"state[{name.partition('.')[2]}]": (compiled.envs[name], plain.envs[name]) for name in world}
    named |= {
        "the reward so far": (compiled.runs["reward"], plain.runs["reward"]),
        "terminated": (ended > 0, ended < 0),
    }
    if alike:
        named["the observation's bin"] = compiled.envs["state"], plain.envs["state"]
        arrays = compiled.memory.public(), plain.memory.public()
        named |= {f"memory.{name}": (arrays[0][name], arrays[1][name]) for name in arrays[0]}
        named["q"] = compiled.q(), plain.q()
    return named
