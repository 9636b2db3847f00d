"""What kind of problem a finite world is. The default method and budget follow from it, and no learned value does."""

from functools import cached_property
from typing import Any
from weakref import WeakKeyDictionary, proxy

import numpy as np
from numpy.typing import NDArray

from gridrl.planning.scoring import scorer_of
from gridrl.planning.solvers.policy_iteration import optimise
from gridrl.planning.solvers.sparse_mdp import SparseMDP
from gridrl.worlds.finite.model import spread
from gridrl.worlds.finite.world import FiniteWorld

Mask = Any  # a bool array; NumPy's stubs allow that `any(axis=...)` might give a scalar

_LONGEST_HORIZON = 10_000
_EVEN_COST_RATIO = 200
_QUICKLY_FADING = 0.99
_CLEAR_IN_FLOAT32 = 2.0**-14  # as a share of the largest value, with room for rounding errors to pile up
_SURVEYS: WeakKeyDictionary[FiniteWorld, "Survey"] = WeakKeyDictionary()


def survey_of(world: FiniteWorld) -> "Survey":
    if world not in _SURVEYS:
        _SURVEYS[world] = Survey(world)
    return _SURVEYS[world]


class Survey:
    def __init__(self, world: FiniteWorld) -> None:
        self._model, self._world = world.model, proxy(world)  # a reference would keep the world alive
        # A grid already knows from where its goal can be reached, which spares a large one several searches.
        grid = world.navigation
        self._routed = np.isfinite(grid.distances) & ~world.is_goal if grid and not grid.slips else None

    @cached_property
    def acting(self) -> Mask:
        """The states in which an agent has something to learn."""
        return self._model.reachable if self._routed is None else self._routed

    @cached_property
    def traps(self) -> Mask:
        """The reachable states from which the episode can never end."""
        if self._model.terminal.all():  # as in a bandit, of which a batch may have thousands
            return np.zeros(self._model.states, bool)
        return self._model.reachable & (self._mdp.steps_to_end(self._mdp.legal) < 0)

    @cached_property
    def worthwhile(self) -> Mask:
        """Where exploring starts are: not in traps, if there is anywhere else. Falling in teaches all there is."""
        if self._routed is not None or self.traps[self._model.start > 0].any():
            return self.acting
        return self.acting & ~self.traps

    @cached_property
    def most_actions(self) -> int:
        """In any one state. A graph has an action for each node, and few of them are legal."""
        legal = self._model.legal
        return self._model.actions if legal.all() else int(legal[self.acting].sum(axis=1).max(initial=1))

    @cached_property
    def entries(self) -> int:
        return int(np.count_nonzero(self.acting)) * self.most_actions

    @cached_property
    def is_unbounded(self) -> bool:
        """Whether, undiscounted, an episode may have to go on for ever, or may be paid to."""
        return bool(self.traps[self._model.start > 0].any() or self._paid_on_a_cycle)

    @cached_property
    def needs_exact_planning(self) -> bool:
        """Whether backing values up, under the world's discount and in float32, may never give an optimal table."""
        world = self._world
        if world.is_judged_by_routes:
            return False
        scorer, limit = scorer_of(world), scorer_of(world).time_limit
        if limit and limit.binds:
            return True
        if world.gamma < 1 and not self._model.deterministic:
            return False
        total = scorer.optima.total
        if not np.isfinite(total.values[self.acting]).all():
            return True
        if world.gamma > _QUICKLY_FADING and self._mdp.end_components(self._acting_rows & (total.regret == 0)).any():
            return True  # going round a cycle changes its value slowly, or with no discount not at all
        closest = total.regret.min(initial=np.inf, where=self._acting_rows & (total.regret > 0))
        return self._model.deterministic and closest < _CLEAR_IN_FLOAT32 * np.abs(total.values[self.acting]).max()

    def limit_defeats(self, gamma: float) -> bool:
        """Whether the time limit makes some table better than the one that learning under `gamma` tends to."""
        if self._world.max_episode_steps is None or self._world.is_judged_by_routes:
            return False
        scorer = scorer_of(self._world)
        if not (scorer.time_limit and scorer.time_limit.binds):
            return False
        return bool(scorer.shortfalls(self._mdp.action[optimise(self._mdp, gamma).policy][None])[0] != 0)

    @cached_property
    def can_idle(self) -> bool:
        """Whether an agent can circle for ever at no cost."""
        return bool(self._mdp.end_components(self._acting_rows & (self._mdp.reward >= 0)).any())

    @cached_property
    def has_even_costs(self) -> bool:
        model, outcomes = self._model, self._outcomes
        cheapest = -model.reward.max(initial=-np.inf, where=outcomes & ~model.terminal)
        return bool(cheapest * _EVEN_COST_RATIO > np.abs(model.reward[outcomes]).max())

    @cached_property
    def finest_reward(self) -> float:
        sizes = np.abs(self._model.reward[self._outcomes])
        return float(sizes.min(initial=np.inf, where=sizes > 0)) if sizes.any() else 1.0

    def lookahead(self, gamma: float) -> NDArray[np.float64]:
        """For each state that is acted in, how many steps its value depends on: to the best end, or to the horizon."""
        hops = self._steps_to_best_end
        horizon = min(1 / (1 - gamma), _LONGEST_HORIZON) if gamma < 1 else hops.max()
        return np.where(hops < 0, horizon, hops) + 1.0

    def bounds(self, gamma: float) -> tuple[float, float]:
        """Values that no state is below or above, from the rewards alone."""
        return 0.0 - _furthest(*self._extremes[0], gamma), _furthest(*self._extremes[1], gamma)

    @cached_property
    def _paid_on_a_cycle(self) -> bool:
        return bool((self._mdp.end_components(self._acting_rows) & (self._mdp.reward > 0)).any())

    @cached_property
    def _extremes(self) -> list[tuple[float, float, float]]:
        """Of costs, and of gains: the largest at an end, the largest on the way, and the most on a loopless way."""
        model, outcomes, extremes = self._model, self._outcomes, []
        at_the_end, on_the_way = model.reward[outcomes & model.terminal], model.reward[outcomes & ~model.terminal]
        for sign, extreme in ((-1, np.min), (1, np.max)):
            largest = sign * extreme(on_the_way, initial=0)
            extremes.append((sign * extreme(at_the_end, initial=0), largest, largest * np.count_nonzero(self.acting)))
        return extremes

    @cached_property
    def _steps_to_best_end(self) -> NDArray[np.int64]:
        grid = self._world.navigation
        if grid and grid.moves.uniform and grid.moves.actions == 4 and not (grid.slips or grid.collision_ends):
            return grid.distances[self.acting].astype(np.int64) - 1  # they count the moves to its only ends
        model, ends = self._model, self._outcomes & self._model.terminal
        best_ends = ends & (model.reward >= model.reward[ends].max(initial=-np.inf) - 1)
        return spread(model.graph(model.possible).T, best_ends.any(axis=(1, 2)))[self.acting]

    @property
    def _outcomes(self) -> Mask:
        possible = self._model.possible
        return self.acting.repeat(possible[0].size).reshape(possible.shape) & possible

    @cached_property
    def _acting_rows(self) -> Mask:
        return self._mdp.legal & self.acting[self._mdp.state]

    @cached_property
    def _mdp(self) -> SparseMDP:
        return scorer_of(self._world).mdp


def _furthest(at_the_end: float, on_the_way: float, in_all: float, gamma: float) -> float:
    return float(min(at_the_end + in_all if gamma == 1 else max(at_the_end, on_the_way / (1 - gamma)), 1e38))
