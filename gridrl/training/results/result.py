"""What training leaves: tables, and everything that can be asked of them."""

import copy
import warnings
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from gridrl.agents.agent import Agent
from gridrl.agents.explorers.explorer import Explorer
from gridrl.checks import fits_in_memory, whole_number
from gridrl.compile.jit import timing
from gridrl.compile.rng import resolve_seed
from gridrl.compile.users.blame import debugging
from gridrl.engine.learners import Learners
from gridrl.engine.records import NEVER
from gridrl.engine.task import Counts
from gridrl.errors import GridrlError, Interrupted
from gridrl.files import FilePath
from gridrl.planning.judge import Verdict
from gridrl.planning.routes import Route
from gridrl.planning.scoring import Policies, Scorer, Scores
from gridrl.storage import archive
from gridrl.training.curves import History
from gridrl.training.loop import Backend, Progress, backend_for, check_device, run_budget, share_right
from gridrl.training.results import evaluation, saving
from gridrl.training.results.figures import OF_THE_POLICY, by_gain, prediction_errors, predicts
from gridrl.training.results.measures import is_own, measure_of
from gridrl.training.results.pictures import on_the_map, panels_of
from gridrl.training.results.policy import Policy, chances_of, distinct, policies_of
from gridrl.training.results.rerun import Rerun, fingerprints_of, memory_of, visits_in
from gridrl.training.results.resuming import resumed
from gridrl.training.results.runs import Of, Runs
from gridrl.training.setup.setup import Budget, Setup, grouped
from gridrl.worlds.world import World

if TYPE_CHECKING:
    from matplotlib.figure import Figure

EVALUATION_EPISODES = 100


class Result(Runs):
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

    @property
    def seed(self) -> int:
        return self.setup.seed

    @property
    def runs(self) -> int:
        return len(self.learners)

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

    def policy(self, run: int = 0, *, seed: int | None = None) -> Policy:
        """The policy that the agent stands for, from observation to action, playable in Gymnasium's own environment.

        Args:
            run: whose table.
            seed: for a policy that draws its actions; by default the result's own.
        """
        q, chances = self._standing(run := self._checked(run))
        draws = [resolve_seed(self.seed if seed is None else seed), run]
        return Policy(q, self.setup.encoding(self.setup.world_of(run)), chances, draws)

    def route(self, start: Any = None, run: int = 0) -> Route:
        """Follow the table from `start`, by default the world's own, and have the planner judge the route.

        An agent that stands for a policy other than the greedy one takes that policy's likeliest actions.

        Args:
            start: a cell or a state.
            run: whose table.
        """
        q, chances = self._standing(run := self._checked(run))
        return self.setup.judge(run).route(q if chances is None else chances, start)

    def verdict(self, run: int = 0) -> Verdict:
        """Whether one run's policy is optimal, and if not, why.

        Args:
            run: whose table.
        """
        run = self._checked(run)
        return self.setup.judge(run).verdict(*self._standing(run))

    @property
    def optimal_runs(self) -> NDArray[np.bool_]:
        return share_right(self.setup, self.learners, np.arange(self.runs)) == 1

    @property
    def optimal(self) -> bool:
        """Whether every run's table is optimal. For finite worlds only."""
        return bool(self.optimal_runs.all())

    @property
    def reason(self) -> str:
        """Why the first run that isn't optimal isn't, or ""."""
        return self.verdict(int(self.optimal_runs.argmin())).reason

    def evaluate(self, episodes: int = EVALUATION_EPISODES, *, seed: int | None = None) -> NDArray[np.float64]:
        """The `(runs, episodes)` returns of playing `policy()`, on starts that training's seed didn't use.

        Episodes are played to their end or the world's time limit. A warning says how many had to be cut because
        they went on and on. In a finite world the exact value of the rest is then added, which may be -inf.

        Args:
            episodes: for each run.
            seed: by default the result's own.
        """
        returns, cut = self.play(episodes, seed)
        if cut.any():
            rest = "count the exact value of the rest" if self.world.finite else "count only what was played"
            message = f"{cut.sum():,} of {cut.size:,} episodes did not end and were cut; their returns {rest}"
            warnings.warn(message, RuntimeWarning, stacklevel=2)
        return returns

    def play(self, episodes: int, seed: int | None = None) -> tuple[NDArray[np.float64], NDArray[np.bool_]]:
        """`evaluate`'s returns, and in place of its warning, which of the episodes were cut.

        Args:
            episodes: for each run.
            seed: by default the result's own.
        """
        episodes = whole_number("episodes", episodes, 1, 2**31)
        seed = resolve_seed(self.seed if seed is None else seed)
        self._refuse_outside("play policy() in it instead")
        fits_in_memory("the returns", self.runs * episodes * 20, "play fewer episodes")
        returns, cut = np.empty((self.runs, episodes)), np.empty((self.runs, episodes), bool)
        for world, runs, policies in self._policies_by_world():
            encoding = None if world.finite else self.setup.encoding(world)
            returns[runs], cut[runs] = evaluation.play(world, policies, encoding, episodes, seed)
        return returns, cut

    def expected_return(self) -> NDArray[np.float64]:
        """By run, what `evaluate` tends to, worked out exactly. For finite worlds only.

        With no time limit and no discount, a policy that may circle for ever at a cost gets -inf.
        """
        return self._scored(Scorer.returns)

    def gain(self) -> NDArray[np.float64]:
        """By run, its policy's exact reward a step in the long run, with no time limit. For finite worlds only."""
        return self._scored(Scorer.gains)

    def gap(self) -> NDArray[np.float64]:
        """By run, how far `expected_return` is below the best that any can expect; or if that is infinite, `gain`."""
        return self.scores().gaps

    def loops(self) -> NDArray[np.bool_]:
        """By run, whether its policy may lead to where it never ends the episode. For finite worlds only."""
        return self.scores().loops

    def scores(self) -> Scores:
        """`expected_return`, `gap` and `loops` at once."""
        return copy.deepcopy(self._exact_scores)

    @cached_property
    def _exact_scores(self) -> Scores:
        returns, gaps, loops = self._scored(lambda scorer, policies: np.transpose(scorer.score(policies))).T
        return Scores(returns, gaps, loops > 0)

    def _scored(self, score: Callable[[Scorer, Policies], NDArray[Any]]) -> NDArray[np.float64]:
        """By run. A policy that several share is scored once."""
        parts, order = [], []
        for _, runs, every in self._policies_by_world():
            scorer, (policies, which) = self.setup.judge(runs[0]).scorer, distinct(every)
            parts.append(score(scorer, policies)[which])
            order.append(runs)
        return np.concatenate(parts)[np.concatenate(order).argsort()]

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
        may_plan = device == "cpu" and episodes is None
        with debugging(debug):
            setup, learners, moved = resumed(self.setup, self.learners, world, rule, explore, may_plan)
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

    def _checked(self, run: Any) -> int:
        return whole_number("run", run, 0, self.runs - 1)

    def _standing(self, run: int) -> tuple[NDArray[np.float32], NDArray[np.float64] | None]:
        """One run's table, and unless it stands for the greedy policy, the probabilities that it stands for."""
        chances = chances_of(self.setup, self.learners, np.array([run]))
        return self.learners.q(run), None if chances is None else chances[0]

    def _policies_by_world(self) -> Iterator[tuple[World, Counts, Any]]:
        for runs in grouped(self.run_ids % len(self.setup.worlds)):
            whole = self.learners.q() if len(runs) == self.runs else None  # which is no copy
            yield self.setup.world_of(runs[0]), runs, policies_of(self.setup, self.learners, runs, whole)

    def _refuse_outside(self, advice: str) -> None:
        if self.world.is_external:
            raise GridrlError(f"this was trained on {self.world.name!r}, which is not a gridrl world: {advice}")


def scores_of(result: Result, episodes: int) -> Scores:
    """Exact in a finite world, with gains in place of returns if the best of those is infinite.

    Elsewhere `episodes` are played, there is no gap, and a run loops if one is cut.
    """
    if result.world.finite:
        scores = result.scores()
        return scores._replace(returns=result.gain()) if by_gain(result.world) else scores
    returns, cut = result.play(episodes)
    return Scores(returns.mean(axis=1), np.full(result.runs, np.nan), cut.sum(axis=1) > 0)
