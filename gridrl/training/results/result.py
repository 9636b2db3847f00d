"""What training leaves: tables, and everything that can be asked of them."""

from collections.abc import Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from gridrl.agents.agent import Agent
from gridrl.agents.explorers.explorer import Explorer
from gridrl.checks import Progress
from gridrl.compile.jit import timing
from gridrl.compile.users.blame import debugging
from gridrl.engine.learners import Learners
from gridrl.engine.records import NEVER
from gridrl.engine.task import Counts
from gridrl.errors import Interrupted
from gridrl.files import FilePath
from gridrl.planning.scoring import Scores
from gridrl.storage import archive
from gridrl.training.curves import History
from gridrl.training.loop import Backend, backend_for, check_device, run_budget
from gridrl.training.results import saving
from gridrl.training.results.figures import OF_THE_POLICY, prediction_errors, predicts
from gridrl.training.results.measures import is_own, measure_of
from gridrl.training.results.pictures import on_the_map, panels_of
from gridrl.training.results.rerun import Rerun, fingerprints_of, memory_of, visits_in
from gridrl.training.results.resuming import resumed
from gridrl.training.results.runs import Of
from gridrl.training.results.scored import EVALUATION_EPISODES, Scored, scores_of
from gridrl.training.setup.setup import Budget, Setup
from gridrl.worlds.world import World

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class Result(Scored):
    """The outcome of `train`. `seconds` is the time spent in training, compiling aside.

    Examples:
        >>> result = gridrl.train(gridrl.CliffWalking(), runs=2, seed=0)
        >>> result.optimal, result.expected_return().tolist(), result.gap().tolist()
        (True, [-13.0, -13.0], [0.0, 0.0])
    """

    def __init__(self, setup: Setup, learners: Learners, budget: Budget, seconds: float = 0.0) -> None:
        self.setup, self.learners, self.budget, self.seconds = setup, learners, budget, seconds

    @property
    def label(self) -> str:
        """The name of its method."""
        return type(self.agent).__name__

    @cached_property
    def q(self) -> NDArray[np.float32]:
        """`(runs, states, actions)`. Illegal actions hold -inf. Double Q-learning gives its two tables' mean."""
        return self.learners.q()

    @cached_property
    def memory(self) -> dict[str, NDArray[Any]]:
        """The arrays that the rule and the explorer keep, by name: `(runs, *shape)`, or `(runs, num_envs, *shape)`."""
        return memory_of(self.learners, np.arange(self.runs))

    @property
    def steps(self) -> NDArray[np.int64]:
        """By run."""
        return self.learners.runs["steps"].copy()

    @property
    def episodes(self) -> NDArray[np.int64]:
        """By run, counting those that finished."""
        return self.learners.runs["episodes"].copy()

    @property
    def updates(self) -> int:
        """Over all runs: one for each step, and those made in planning."""
        return int(self.learners.updates.sum())

    @property
    def cut_episodes(self) -> NDArray[np.int64]:
        """By run, the training episodes that were cut off in a world with no time limit, as they might never end."""
        return self.learners.runs["cut_episodes"].copy()

    @cached_property
    def visits(self) -> Counts:
        """`(runs, states, actions)`: how often each action was taken. Planning's updates are not visits."""
        return visits_in(self.learners) if len(self.learners.visits) else self._rerun.visits()

    def plot(
        self, path: FilePath | None = None, *, run: int = 0, of: Of | None = None, by: str | None = None
    ) -> "Figure":
        """How learning went, and where the world has a map, one run's values and policy.

        Args:
            path: a file to write the figure to.
            run: whose table to draw.
            of, by: as for `curve`. By default a finite world shows the policy's progress, or a prediction's
                error. Any other, or training that can't be rerun, shows the return.
        """
        from gridrl.view.charts import plots

        run = self._checked(run)
        if path is not None:
            plots.check_path(path)
        world, lines = self.setup.world_of(run), [curve for [curve] in panels_of([self], of, by)]
        table, name = on_the_map(self.agent, world, *self._standing(run))
        return plots.training(lines, world, table, self.setup.binning, path, name=name)

    def resume(
        self,
        *,
        steps: int | None = None,
        episodes: int | None = None,
        world: World | Sequence[World] | None = None,
        rule: type[Agent] | None = None,
        explore: type[Explorer] | None = None,
        threads: int | None = None,
        device: str = "cpu",
        progress: Progress | None = None,
        debug: bool = False,
    ) -> "Result":
        """A new result, trained for `steps` or `episodes` more, or with neither, to the end of its budget.

        It equals, bit for bit, the result of never having stopped.

        Args:
            world: a changed world of the same size, such as one with a blocked aisle, in which new episodes begin.
                With no `steps` or `episodes`, training gets the default budget there.
            rule, explore: your own rule or explorer, for a result that was loaded, since files hold no code. Give a
                `Simulator` again as `world`.
            threads, device, progress, debug: as for `train`.
        """
        self._refuse_outside("its episodes can't be picked up again")
        with debugging(debug):
            setup, learners, moved = resumed(
                self.setup, self.learners, world, rule, explore, device, episodes is not None
            )
        check_device(setup, device)
        budget, runs = self.budget, learners.runs
        if moved or steps is not None or episodes is not None:
            more = Budget.of(setup, steps, episodes)
            ends = (np.minimum(runs[unit] + getattr(more, unit), NEVER) for unit in ("steps", "episodes"))
            budget = Budget(next(ends), next(ends), more.until_optimal)
        with debugging(debug):
            backend = backend_for(device, threads, debug)(learners)
            return Result(setup, learners, budget, self.seconds).run(backend, progress)

    def run(self, backend: Backend, progress: Progress | None) -> "Result":
        """Train in place to the end of the budget. `train` and `resume` call this."""
        try:
            with timing(self):
                run_budget(self.setup, self.learners, self.budget, backend, progress)
        except KeyboardInterrupt:
            raise Interrupted(self) from None
        return self

    def save(self, path: FilePath) -> None:
        """Write one file that `gridrl.load` opens. A file already there is replaced only by a whole one."""
        archive.write(path, "result", self.__getstate__())

    def __getstate__(self) -> dict[str, Any]:
        return saving.contents_of(self.setup, self.learners, self.budget, self.seconds)

    def __setstate__(self, contents: dict[str, Any]) -> None:
        self.setup, self.learners, self.budget, self.seconds = saving.restore(contents)

    def __repr__(self) -> str:
        return f"<Result: {self._title}>"

    @property
    def _title(self) -> str:
        runs = f"{self.runs:,} run{'s' * (self.runs > 1)}"
        return f"{runs} of {self.label} on {self.world.name}, {self.updates:,} updates, seed {self.seed}"

    @property
    def _notes(self) -> list[str]:
        if not self.world.finite:
            return []
        return [f"Optimal in {self.optimal_runs.sum():,} of {self.runs:,} runs. {self.reason}".strip()]

    @property
    def _history(self) -> History:
        return History.of(self.learners)

    @property
    def _rerun(self) -> Rerun:
        return Rerun(self.setup, self.steps, fingerprints_of(self.learners))

    @cached_property
    def _scores(self) -> Scores:
        return scores_of(self, EVALUATION_EPISODES)

    def _final(self, measure: Of) -> NDArray[Any]:
        if measure in OF_THE_POLICY:
            return self._scores[OF_THE_POLICY.index(measure)].copy()
        if measure == "error" and predicts(self.setup):
            return prediction_errors(self.setup, self.learners)
        if measure == "error" or is_own(measure):
            return measure_of(measure)(self.setup, self.learners, np.arange(self.runs))
        return getattr(self, str(measure))
