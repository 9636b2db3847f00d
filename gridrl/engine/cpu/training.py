"""Training on the CPU: how wide a job's blocks are, and how its runs are shared among threads."""

from collections.abc import Callable
from functools import partial
from typing import Self

import numpy as np
from numpy.typing import NDArray

from gridrl.compile import jit
from gridrl.compile.stages.interpreter import Interpreter
from gridrl.compile.stages.linker import linked
from gridrl.compile.stages.program import Program
from gridrl.compile.threads import ThreadPool
from gridrl.engine.learners import Learners
from gridrl.engine.learning import programs
from gridrl.engine.learning.programs import program_for
from gridrl.engine.records import NEVER
from gridrl.engine.task import Counts

WIDTH = 64  # the most lanes in a block
_WIDTH_WITH_TILES = 16  # each lane uses many rows, and more lanes' would not stay in the cache
_FEWEST_TO_FILL_LANES = 5
# Runs advance in strides, so that an interrupted batch is about evenly trained.
_STEPS_PER_STRIDE, _SHORTEST_STRIDE, _STRIDE_IN_PYTHON = 2**26, 2**12, 2**8
_SHARES_PER_THREAD = 4  # more than one, so that a thread that is held up holds back little
_FEWEST_UPDATES_FOR_THREADS = 2**15  # less is over before a thread has started, or Ctrl-C has waited


def kernel_for(program: Program, in_python: bool) -> Callable[..., None]:
    return Interpreter(program) if in_python else linked(program)


class Cpu:
    """A back end: inside a `with` block, `advance` trains the learners in place. With `debug` it compiles nothing."""

    def __init__(self, learners: Learners, threads: int, debug: bool = False) -> None:
        self._in_python, shared = debug or not jit.ENABLED, learners.num_envs > 1
        self._learners, self._pool = learners, ThreadPool(threads)
        enough = -(-len(learners) // threads) >= _FEWEST_TO_FILL_LANES and not self._in_python
        lanes = min(learners.agents.rule.lanes, WIDTH if learners.task.tiles is None else _WIDTH_WITH_TILES)
        self.width = WIDTH if shared else lanes if enough else 1

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self._pool.__exit__(*exception)

    def advance(self, steps: Counts, episodes: Counts, report: Callable[[], object]) -> None:
        """Train until each run has made its `steps` or finished its `episodes`."""
        learners, effort = self._learners, 1 + self._learners.agents.planning
        stride = max(_SHORTEST_STRIDE, _STEPS_PER_STRIDE // len(learners) // min(effort, 64))
        while len(numbers := learners.aim(steps, episodes, _STRIDE_IN_PYTHON if self._in_python else stride)):
            shape = learners, self.width, learners.num_envs > 1
            program = program_for(programs.training, *shape, numbers=numbers, halt=self._pool.halt)
            train = kernel_for(program, self._in_python)
            ahead = (learners.runs["stop"] - learners.runs["steps"]).sum()
            if self._in_python or ahead < _FEWEST_UPDATES_FOR_THREADS / effort:
                train(0, len(numbers), NEVER)
            else:
                self._pool.run([partial(train, *share, NEVER) for share in self._shares(len(numbers))], report)
            report()

    def _shares(self, count: int) -> list[tuple[int, int]]:
        threads, lanes = self._pool.threads, self.width if self._learners.num_envs == 1 else 1
        size = -(-count // threads)
        if threads > 1 and size >= 2 * lanes * _SHARES_PER_THREAD:
            size = -(-size // (lanes * _SHARES_PER_THREAD)) * lanes
        return [(first, min(first + size, count)) for first in range(0, count, size)]


def probabilities(learners: Learners, runs: Counts, states: Counts) -> NDArray[np.float32]:
    """`(runs, states, actions)`: the chance that a built-in explorer would choose each action, as things stand."""
    chances = np.empty((len(runs), len(states), learners.task.sizes.actions), np.float32)
    data = {"numbers": np.array(runs, np.int64), "listed": np.array(states, np.int64), "halt": np.zeros(1, np.int64)}
    linked(program_for(programs.listing_probabilities, learners, 1, False, chances=chances, **data))(0, len(runs), 0)
    return chances
