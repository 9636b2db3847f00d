"""The policies that a result's tables stand for: playing them, scoring them exactly, and judging them."""

import copy
import warnings
from collections.abc import Callable, Iterator
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gridrl.checks import fits_in_memory, whole_number
from gridrl.compile.rng import resolve_seed
from gridrl.engine.learners import Learners
from gridrl.engine.task import Counts
from gridrl.errors import GridrlError
from gridrl.planning.judge import Verdict
from gridrl.planning.routes import Route
from gridrl.planning.scoring import Policies, Scorer, Scores
from gridrl.training.loop import share_right
from gridrl.training.results import evaluation
from gridrl.training.results.figures import by_gain
from gridrl.training.results.policy import Policy, chances_of, distinct, policies_of
from gridrl.training.results.runs import Runs
from gridrl.training.setup.setup import grouped
from gridrl.worlds.world import World

EVALUATION_EPISODES = 100


class Scored(Runs):
    learners: Learners

    @property
    def seed(self) -> int:
        return self.setup.seed

    @property
    def runs(self) -> int:
        return len(self.learners)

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
            returns[runs], cut[runs] = evaluation.play(world, policies, self.run_ids[runs], encoding, episodes, seed)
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


def scores_of(result: Scored, episodes: int) -> Scores:
    """Exact in a finite world, with gains in place of returns if the best of those is infinite.

    Elsewhere `episodes` are played, there is no gap, and a run loops if one is cut.
    """
    if result.world.finite:
        scores = result.scores()
        return scores._replace(returns=result.gain()) if by_gain(result.world) else scores
    returns, cut = result.play(episodes)
    return Scores(returns.mean(axis=1), np.full(result.runs, np.nan), cut.sum(axis=1) > 0)
