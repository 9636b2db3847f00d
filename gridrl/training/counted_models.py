"""Certainty equivalence's planning: each run's table is the exact optimum of the model that the run has counted.

Nothing here reads the world's transitions or rewards. A run knows the time limit, and draws its own sample of starts.
"""

from collections.abc import Callable
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from gridrl.agents.tables.values import ILLEGAL
from gridrl.compile import rng
from gridrl.engine.learners import Learners
from gridrl.engine.task import Counts
from gridrl.planning.scoring import Scorer
from gridrl.planning.solvers.chain import Floats, Mask
from gridrl.training.setup.setup import Setup
from gridrl.worlds.finite.model import Model
from gridrl.worlds.finite.world import FiniteWorld

Table = NDArray[np.float32]

_STARTS_DRAWN = 2**20
_LARGEST_VALUE = 1e38


class Counted(NamedTuple):
    """One run's arrays, as `agents.rules.counting` declares them."""

    entries: NDArray[Any]
    links: NDArray[Any]


class Replanning:
    """A back end that brings the tables up to date whenever it stops.

    The runs act at random, so where they stop changes nothing that they learn.
    """

    def __init__(self, backend: Any, setup: Setup, learners: Learners) -> None:
        self._backend, self._setup, self._learners = backend, setup, learners
        self._planned_at = np.zeros(len(learners), np.int64)

    def __enter__(self) -> Self:
        self._backend.__enter__()
        return self

    def __exit__(self, *exception: object) -> None:
        self._backend.__exit__(*exception)

    def advance(self, steps: Counts, episodes: Counts, report: Callable[[], object]) -> None:
        try:
            self._backend.advance(steps, episodes, report)
        finally:  # so that after Ctrl-C the tables hold what was learned
            self._replan()

    def _replan(self) -> None:
        setup, learners, memory = self._setup, self._learners, self._learners.memory.arrays
        for run in np.flatnonzero(learners.runs["steps"] != self._planned_at).tolist():
            world, gamma = setup.world_of(run), setup.agents[setup.agent_of[run]].gamma
            assert isinstance(world, FiniteWorld)
            assert gamma is not None
            [key] = rng.stream_keys(setup.seed, rng.TABLES, setup.run_ids[run, None])
            starts = np.random.default_rng(key).multinomial(_STARTS_DRAWN, world.model.start) / _STARTS_DRAWN
            entries, links, linked = (memory[f"rule.{name}"][run] for name in ("entries", "links", "linked"))
            counted = Counted(entries, links[1 : linked[0] + 1])
            plan(learners.values[run, :, 0], counted, starts, gamma, world.max_episode_steps, world.visible_states)
        self._planned_at = learners.runs["steps"].copy()


def plan(q: Table, counted: Counted, starts: Floats, gamma: float, limit: int | None, shown: int) -> None:
    """Rewrite the rows of the states whose legal actions have all been tried. Any other is worth what its row says."""
    legal = q != ILLEGAL
    known: Any = (counted.entries["tries"].reshape(q.shape) > 0).all(axis=1, where=legal)
    if not known.any():
        return
    start = starts if limit else np.full(len(q), 1 / len(q))  # with no limit, one policy is best from everywhere
    scorer = Scorer(_model_of(counted, q, known, start), gamma, limit, shown)
    mdp, optimum = scorer.mdp, scorer.optima.standard
    if optimum.failure:
        return
    policy, values = optimum.policy, optimum.q
    if scorer.time_limit:
        policy, everywhere = scorer.time_limit.rival.policy, np.ones(len(q), bool)
        ahead = mdp.chain(policy).values_within(gamma, scorer.time_limit.steps - 1, everywhere).values
        values = mdp.backed_up(gamma, ahead)
    lowest = 2 * values.min(initial=0, where=np.isfinite(values)) - 1  # stands for -inf, which means illegal
    table = mdp.table(values.clip(lowest).clip(-_LARGEST_VALUE, _LARGEST_VALUE), ILLEGAL).astype(np.float32)
    q[known] = _preferring(table, mdp.action[policy])[known]


def _model_of(counted: Counted, q: Table, known: Mask, start: Floats) -> Model:
    """Each outcome pays its action's mean reward. In a state that isn't `known`, the episode ends."""
    is_known, actions = known.repeat(q.shape[1]), q.shape[1]
    links = counted.links[is_known[counted.links["entry"]]]
    pairs, successors, counts = links["entry"], links["next_state"], links["count"]
    tries = np.where(is_known, counted.entries["tries"], 1) * (q.ravel() != ILLEGAL)
    reward = np.where(is_known, counted.entries["total_reward"] / np.maximum(tries, 1), q.ravel())
    ended = tries - np.bincount(pairs, counts, q.size)
    ends = np.flatnonzero(ended)
    order = np.argsort(pairs := np.append(pairs, ends), kind="stable")
    columns = np.append(counts, ended[ends]) / tries[pairs], np.append(successors, ends // actions), reward[pairs]
    terminal = order >= len(counts)
    return Model.from_entries(q.shape, pairs[order], *(each[order] for each in columns), terminal, start=start)


def _preferring(table: Table, actions: NDArray[np.integer]) -> Table:
    """Lower any other action to just below the chosen one.

    A tie could hide a free cycle. And under a time limit, the action that is best with all of it ahead may not be the
    best one for a table, which meets the state later.
    """
    chosen = np.arange(table.shape[1]) == actions[:, None]
    return np.where(chosen, table, np.minimum(table, np.nextafter(table[chosen], np.float32(-np.inf))[:, None]))
