"""The training loop: driving a back end until each run has used its budget."""

from collections.abc import Callable, Iterator
from typing import Any, Protocol, Self

import numpy as np
from numpy.typing import NDArray

from gridrl.agents.rules import CertaintyEquivalence, PrioritisedSweeping
from gridrl.checks import Progress, checked_progress, one_of
from gridrl.compile.threads import thread_count
from gridrl.engine.cpu.training import Cpu
from gridrl.engine.learners import Learners
from gridrl.engine.task import Counts
from gridrl.errors import GridrlError
from gridrl.training.counted_models import Replanning
from gridrl.training.own_code import watching
from gridrl.training.results.policy import chances_of
from gridrl.training.setup.defaults import first_plan
from gridrl.training.setup.setup import Budget, Setup

_FIRST_CHECK_PER_STATE = 8
_CHECK_GROWTH = 1.2  # so training overshoots by at most a fifth
_ENTRIES_JUDGED_AT_ONCE = 2**22


class Backend(Protocol):
    """Whenever `advance` returns, and once the `with` block is left, the learners' arrays are up to date."""

    def __enter__(self) -> Self: ...

    def __exit__(self, *exception: object) -> None: ...

    def advance(self, steps: Counts, episodes: Counts, report: Callable[[], object]) -> None: ...


def backend_for(device: Any, threads: Any, debug: Any = False) -> Callable[[Learners], Backend]:
    """Checks the device now, before any work is done."""
    count = thread_count(threads)
    if one_of("debug", debug, (False, True)) and device != "cpu":
        raise GridrlError('debug=True runs in plain Python, so it needs device="cpu"')
    if one_of("device", device, ("cpu", "cuda")) == "cuda":
        from gridrl.engine.cuda import training_backend

        return training_backend()
    return lambda learners: Cpu(learners, count, debug)


def with_planning(backend: Backend, setup: Setup, learners: Learners) -> Backend:
    agent = setup.agents[0]
    plans = agent.within_limit if isinstance(agent, PrioritisedSweeping) else isinstance(agent, CertaintyEquivalence)
    return Replanning(backend, setup, learners) if plans else backend


def check_device(setup: Setup, device: str) -> None:
    """Refuse what a GPU can't run."""
    if device != "cuda":
        return
    agents, agent, own = setup.batch, setup.agents[0], "your own code is checked as it runs, which a GPU can't do"
    for refused, name, why in (
        (agents.rule.checked, agents.rule.name, own),
        (agents.explorer.checked, agents.explorer.name, own),
        (setup.task.source.users_code, setup.worlds[0].name, own),
        (agents.memory_keys["rule"], repr(agent), "only rules that keep nothing but their table do"),
    ):
        if refused:
            raise GridrlError(f'{name} does not run on CUDA ({why}); use device="cpu"')


def run_budget(setup: Setup, learners: Learners, budget: Budget, backend: Backend, progress: Progress | None) -> None:
    checked_progress(progress)
    watch = watching(setup, learners, backend, int(budget.steps[0]))
    runs, backend = learners.runs, with_planning(backend, setup, learners)
    begun_steps, begun_episodes = runs["steps"].copy(), runs["episodes"].copy()
    nearness, begun_updates = np.zeros(len(learners)), learners.updates.copy()
    # Without chance, sweeping samples each move once and backs it up once, long before its budget is spent.
    usual_updates = 2.2 * max(map(first_plan, setup.agents)) * budget.until_optimal or np.inf

    def report() -> None:
        if progress is not None:
            by_steps = (runs["steps"] - begun_steps) / np.maximum(budget.steps - begun_steps, 1)
            by_episodes = (runs["episodes"] - begun_episodes) / np.maximum(budget.episodes - begun_episodes, 1)
            by_updates = np.minimum((learners.updates - begun_updates) / usual_updates, 0.99)
            progress(
                float(np.max([by_steps, by_episodes, by_updates, nearness], axis=0).mean()), int(learners.updates.sum())
            )

    def train_until_optimal() -> None:
        for check in _checks(setup, budget):
            stops = np.where(nearness < 1, np.minimum(check, budget.steps), 0)
            if not stops.any():
                return
            backend.advance(stops, budget.episodes, report)
            due = np.flatnonzero((stops > 0) & (runs["steps"] == stops))
            nearness[due] = np.where(stops[due] < budget.steps[due], share_right(setup, learners, due), 1)

    with watch, backend:
        if budget.until_optimal:
            train_until_optimal()
        else:
            backend.advance(budget.steps, budget.episodes, report)
    report()
    learners.check_finite()


def share_right(setup: Setup, learners: Learners, runs: NDArray[np.intp]) -> NDArray[np.float64]:
    """For each of `runs`, 1 if its table is optimal, and otherwise roughly how near it is."""
    shares = np.zeros(len(runs))
    at_once = max(1, _ENTRIES_JUDGED_AT_ONCE // learners.values[0].size)
    for alike in setup.alike(runs):
        for first in range(0, len(alike), at_once):
            some = alike[first : first + at_once]
            chances = chances_of(setup, learners, runs[some])
            shares[some] = setup.judge(runs[some[0]]).share_right(learners.q(runs[some]), chances)
    return shares


def _checks(setup: Setup, budget: Budget) -> Iterator[int]:
    """When to ask the planner. It depends on the table's size and the agent alone, so no run affects another's stop."""
    check = max(map(first_plan, setup.agents)) * 17 // 16 or _FIRST_CHECK_PER_STATE * setup.table_shape[0]
    while True:
        yield check
        if check >= budget.steps.max():
            return
        check = int(check * _CHECK_GROWTH) + 1
