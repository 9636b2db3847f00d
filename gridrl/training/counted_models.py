"""Planning on the model that a run has counted, whenever training stops.

Nothing here reads the world's transitions or rewards. Certainty equivalence knows the time limit, and draws its own
sample of starts. Prioritised sweeping `within_limit` counts the starts of its episodes, and sees where they are cut
off; until it has seen that, it goes by the limit that the world states.
"""

from collections.abc import Callable
from typing import Any, NamedTuple, Self

import numpy as np
import scipy  # which loads sparse on first use
from numpy.typing import NDArray

from gridrl.agents.rules.counting import ENDED
from gridrl.agents.tables.values import ILLEGAL
from gridrl.compile import rng
from gridrl.engine.learners import Learners
from gridrl.engine.task import Counts
from gridrl.planning.optima import Optima
from gridrl.planning.solvers.chain import Floats, Mask
from gridrl.planning.solvers.sparse_mdp import SparseMDP
from gridrl.planning.solvers.stationary import best_table
from gridrl.planning.time_limit import TimeLimit
from gridrl.training.setup.setup import Setup
from gridrl.worlds.finite.model import Model
from gridrl.worlds.finite.world import FiniteWorld

Table = NDArray[np.float32]

_STARTS_DRAWN = 2**20
_LARGEST_VALUE = 1e38


class Counted(NamedTuple):
    """One run's arrays, as `agents.rules.counting` declares them, but with the entries by state and action."""

    entries: NDArray[Any]
    links: NDArray[Any]

    @classmethod
    def of(cls, entries: NDArray[Any], links: NDArray[Any]) -> Self:
        """With a link for each state that a move has led to, including those that a list only implies, and no other."""
        flat, tails = entries.ravel(), links[links["next_from"] < 0]
        ends = flat["first_from"].copy()
        ends[tails["entry"]] = tails["next_from"]
        implied = np.zeros(len(numbers := np.flatnonzero(ends < 0)), links.dtype)
        implied["entry"], implied["next_state"] = numbers, ~ends[numbers]
        implied["count"] = (flat["tries"] - np.bincount(links["entry"], links["count"], len(flat)))[numbers]
        return cls(entries, np.concatenate([links[links["next_state"] != ENDED], implied]))

    def among(self, states: NDArray[np.intp]) -> "Counted":
        """With only these `states`, numbered afresh. They are in order, and no link leads out of them."""
        links, actions = self.links.copy(), self.entries.shape[1]
        links["entry"] = states.searchsorted(links["entry"] // actions) * actions + links["entry"] % actions
        links["next_state"] = states.searchsorted(links["next_state"])
        return Counted(self.entries[states], links)


class CountedMDP(SparseMDP):
    """A `known` action pays its mean reward, and goes on as it was seen to. Any other ends with its value in `q`."""

    def __init__(self, counted: Counted, q: Table, known: Mask, start: Floats) -> None:
        legal, tries = q != ILLEGAL, np.maximum(counted.entries["tries"], 1)
        reward = np.where(legal, np.where(known, counted.entries["total_reward"] / tries, q), 0)[..., None]
        # A `Model` gives every action room for the most outcomes that any has, so the moves are put in afterwards.
        ends = np.ones(reward.shape, bool)
        super().__init__(Model(ends + 0.0, np.zeros(ends.shape, np.int32), reward, ends, legal, start))
        links = counted.links[(known & legal).ravel()[counted.links["entry"]]]
        rows, tries = self.row_of.ravel()[links["entry"]], tries[self.state, self.action]
        self.moves = scipy.sparse.csr_array(
            (links["count"] / tries[rows], (rows, links["next_state"])), self.moves.shape
        )
        self.ending = 1 - np.bincount(rows, links["count"], len(tries)) / tries
        self.deterministic = bool((self.moves.data == 1).all())


class Replanning:
    """A back end that brings the tables up to date whenever it stops.

    No run acts on such a plan, so where they stop changes nothing that they learn: certainty equivalence acts at
    random, and prioritised sweeping gets its own table back.
    """

    def __init__(self, backend: Any, setup: Setup, learners: Learners) -> None:
        self._backend, self._setup, self._learners = backend, setup, learners
        self._tables, self._sweeps = learners.values[:, :, 0], "rule.swept" in learners.memory.arrays
        self._planned_at = np.zeros(len(learners), np.int64)

    def __enter__(self) -> Self:
        self._backend.__enter__()
        return self

    def __exit__(self, *exception: object) -> None:
        self._backend.__exit__(*exception)

    def advance(self, steps: Counts, episodes: Counts, report: Callable[[], object]) -> None:
        runs = self._learners.runs
        moving = np.flatnonzero((runs["steps"] < steps) & (runs["episodes"] < episodes))
        if self._sweeps:
            planned = moving[self._kept("longest")[moving].any(axis=1)]
            self._tables[planned] = self._kept("swept")[planned]
        try:
            self._backend.advance(steps, episodes, report)
        finally:  # so that after Ctrl-C the tables hold what was learned
            if self._sweeps:
                self._kept("swept")[moving] = self._tables[moving]
            for run in np.flatnonzero(runs["steps"] != self._planned_at).tolist():
                self._replan(run)
            self._planned_at = runs["steps"].copy()

    def _kept(self, name: str) -> NDArray[Any]:
        return self._learners.memory.arrays[f"rule.{name}"]

    def _replan(self, run: int) -> None:
        setup, q = self._setup, self._tables[run]
        world, gamma = setup.world_of(run), setup.agents[setup.agent_of[run]].gamma
        links = self._kept("links")[run, 1 : self._kept("linked")[run, 0] + 1]
        counted = Counted.of(self._kept("entries")[run].reshape(q.shape), links)
        if self._sweeps:
            uncut, cut = self._kept("longest")[run].tolist()
            limit = cut if cut >= uncut else world.max_episode_steps or 0
            if limit >= max(uncut, 1):  # what an episode has outlasted is no time limit
                q[:] = self._kept("swept")[run]
                improve_within(q, counted, self._kept("starts")[run], world.gamma, limit)
            return
        assert isinstance(world, FiniteWorld)
        assert gamma is not None
        [key] = rng.stream_keys(setup.seed, rng.TABLES, setup.run_ids[run, None])
        starts = np.random.default_rng(key).multinomial(_STARTS_DRAWN, world.model.start) / _STARTS_DRAWN
        plan(q, counted, starts, gamma, world.max_episode_steps, world.visible_states)


def plan(q: Table, counted: Counted, starts: Floats, gamma: float, limit: int | None, shown: int) -> None:
    """Rewrite the rows of the states whose legal actions have all been tried. Any other is worth what its row says."""
    known: Any = (counted.entries["tries"] > 0).all(axis=1, where=q != ILLEGAL)
    if not known.any():
        return
    start = starts if limit else np.full(len(q), 1 / len(q))  # with no limit, one policy is best from everywhere
    optima = Optima(mdp := CountedMDP(counted, q, known[:, None], start), gamma)
    if optima.standard.failure:
        return
    policy, values = optima.standard.policy, optima.standard.q
    if limit:
        policy, everywhere = TimeLimit(optima, limit, start, shown).rival.policy, np.ones(len(q), bool)
        values = mdp.backed_up(gamma, mdp.chain(policy).values_within(gamma, limit - 1, everywhere).values)
    lowest = 2 * values.min(initial=0, where=np.isfinite(values)) - 1  # stands for -inf, which means illegal
    table = mdp.table(values.clip(lowest).clip(-_LARGEST_VALUE, _LARGEST_VALUE), ILLEGAL).astype(np.float32)
    q[known] = _preferring(table, mdp.action[policy])[known]


def improve_within(q: Table, counted: Counted, starts: Counts, gamma: float, limit: int) -> None:
    """Change the greedy action of those states in which another earns more within the limit."""
    states = np.union1d(np.flatnonzero(starts), counted.links["next_state"])
    table, counted, start = q[states], counted.among(states), starts[states] / starts.sum()
    if not np.isfinite(table.max(axis=1)).all():  # the values have overflowed, which training reports
        return
    mdp, greedy = CountedMDP(counted, table, counted.entries["tries"] > 0, start), table.argmax(axis=1)
    best, _ = best_table(mdp, gamma, limit, start, greedy.astype(np.int32), thrifty=True)
    changed = best != greedy
    q[states[changed]] = _preferring(table[changed], best[changed])


def _preferring(table: Table, actions: NDArray[np.integer]) -> Table:
    """Lower any other action to just below the chosen one.

    A tie could hide a free cycle. And under a time limit, the action that is best with all of it ahead may not be the
    best one for a table, which meets the state later.
    """
    chosen = np.arange(table.shape[1]) == actions[:, None]
    return np.where(chosen, table, np.minimum(table, np.nextafter(table[chosen], np.float32(-np.inf))[:, None]))
