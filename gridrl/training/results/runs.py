"""What can be asked of any set of runs: a result's, or those of one setting in a sweep."""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from gridrl.agents.agent import Agent
from gridrl.checks import fits_in_memory, one_of, whole_number
from gridrl.engine.task import Counts
from gridrl.errors import GridrlError
from gridrl.storage.tables import Row
from gridrl.training.curves import Curve, Floats, History
from gridrl.training.estimate import Estimate
from gridrl.training.results.measures import YARDSTICKS, measure_of, predicted_policy
from gridrl.training.results.rerun import Rerun, Tables
from gridrl.view.tables import frame, html_table
from gridrl.worlds.world import World

CURVES = ("return", "length", *YARDSTICKS)
MEASURES = {
    "greedy": "greedy return",
    "gap": "gap to the optimum",
    "online": "undiscounted return while learning",
    "steps": "steps",
    "episodes": "episodes",
    "loops": "share of runs that loop",
}
_OF_THE_POLICY = ("greedy", "gap", "loops")
RERUN_MEASURES = {"mean_gap": "mean gap while learning", "mean_error": "mean RMS error while learning"}

# The default plot reruns and scores only so much, so that it stays quick.
_MOST_RUNS_PLOTTED, _MOST_STATES_PLOTTED = 128, 2**14
_MOST_POINTS_PLOTTED, _FEWEST_POINTS_PLOTTED, _MOST_STATES_SCORED = 64, 8, 2**22


class Runs(ABC):
    """Whatever looks at earlier tables trains the runs again, and raises `ReplayError` where that can't be done."""

    @property
    @abstractmethod
    def world(self) -> World: ...

    @property
    @abstractmethod
    def agent(self) -> Agent: ...

    @property
    @abstractmethod
    def label(self) -> str: ...

    @property
    @abstractmethod
    def run_ids(self) -> Counts: ...

    @property
    @abstractmethod
    def _history(self) -> History: ...

    @property
    @abstractmethod
    def _rerun(self) -> Rerun: ...

    @property
    @abstractmethod
    def _title(self) -> str: ...

    @property
    def _notes(self) -> list[str]:
        return []

    @abstractmethod
    def _final(self, measure: str) -> NDArray[Any]:
        """One of `MEASURES`, by run."""

    def curve(self, of: str = "return", by: str | None = None, *, runs: int | None = None) -> Curve:
        """How the runs stood as training went on.

        Args:
            of: the undiscounted "return" or the "length" of training episodes. In a finite world, also the greedy
                policy's "gap" to the optimum, the share of states in which it is "optimal", or the root-mean-square
                "error" of the states' values.
            by: "steps" or "episodes"; by default the budget's unit.
            runs: only the first so many, which is quicker to rerun.

        Examples:
            >>> gaps = gridrl.train(gridrl.CliffWalking(), seed=0).curve("gap").mean
            >>> float(gaps[0]), float(gaps[-1])
            (inf, 0.0)
        """
        of, first = checked_curve(of, self.world), self._first(runs)
        played = self._history.curve("length" if of == "length" else "return", by)
        if of in YARDSTICKS:
            return self._measured([of], played.x, played.by, first)[0]
        return Curve(played.x, played.values[first], of, played.by, self.label)

    def snapshots(
        self, *, steps: ArrayLike | None = None, episodes: ArrayLike | None = None, runs: int | None = None
    ) -> Tables:
        """The tables as they were: `(runs, points, states, actions)`. A run that ended sooner gives its last.

        Args:
            steps, episodes: the points, as a list in one of these units. 0 is before any learning.
            runs: only the first so many.

        Examples:
            >>> gridrl.train(gridrl.CliffWalking(), steps=500, seed=0).snapshots(steps=[0, 100, 500]).shape
            (1, 3, 48, 4)
        """
        if (steps is None) == (episodes is None):
            raise GridrlError("give the snapshots' points as either steps=[...] or episodes=[...]")
        by, points = ("steps", steps) if episodes is None else ("episodes", episodes)
        end = int(self._final(by).max())
        listed = [whole_number(f"a snapshot's {by}", each, 0, end) for each in np.ravel(np.array(points, object))]
        x, order = np.unique(np.array(listed, np.int64), return_inverse=True)
        rerun = self._rerun.part(self._first(runs))
        shape = len(rerun.steps), len(listed), *rerun.setup.table_shape
        fits_in_memory("the snapshots", 2 * 4 * math.prod(shape), "take fewer, or only of the first runs=")
        tables = np.empty((shape[0], len(x), *shape[2:]), np.float32)
        rerun.measure(lambda setup, runs, q: q, tables, x, by)
        return tables[:, order]

    @cached_property
    def visits(self) -> Counts:
        """`(runs, states, actions)`: how often each action was taken. Planning's updates are not visits."""
        return self._rerun.visits()

    def by_run(self, of: str = "greedy") -> NDArray[Any]:
        """One figure for each run.

        Args:
            of: "greedy", "gap", "loops", "online", "steps" or "episodes", as training ended; or "mean_gap" or
                "mean_error", over the points of that curve.
        """
        if one_of("of", of, MEASURES | RERUN_MEASURES) in RERUN_MEASURES:
            values = self.curve(of.removeprefix("mean_")).values
            return values.mean(axis=1) if values.size else np.full(len(values), np.nan)
        if of == "gap" and not self.world.finite:
            raise GridrlError("only a finite world has an exact optimum to measure a gap from")
        return self._final(of)

    def estimate(self, of: str = "greedy", confidence: float = 0.95) -> Estimate:
        """Student's interval for the mean over all runs. If any run's figure is not finite, nor is the mean.

        Args:
            of: as for `by_run`.
            confidence: the interval's.
        """
        return Estimate.of(self.by_run(of), confidence)

    def difference(self, other: "Runs", of: str = "greedy", confidence: float = 0.95) -> Estimate:
        """The mean of each run's figure less that of the same run of `other`, with the paired interval.

        With one seed, the two runs of a pair draw the same random numbers, so luck that they share cancels.

        Args:
            other: another result, or another setting of a sweep.
            of: as for `by_run`.
            confidence: the interval's.

        Examples:
            >>> short, long = (gridrl.train(gridrl.CliffWalking(), runs=2, steps=n, seed=0) for n in (100, 300))
            >>> print(long.difference(short, "steps"))
            200 ± 0
        """
        if not isinstance(other, Runs):
            raise GridrlError(f"a difference is from another result or setting, not from {other!r}")
        _, ours, theirs = np.intersect1d(self.run_ids, other.run_ids, return_indices=True)
        if not len(ours):
            raise GridrlError("the two have no finished run in common")
        with np.errstate(invalid="ignore"):
            differences = self.by_run(of)[ours].astype(float) - other.by_run(of)[theirs]
        return Estimate.of(differences, confidence)

    def rows(self) -> Iterator[Row]:
        """A row for each run, of its figures as training ended."""
        names = measures_in(self.world)
        for values in zip(self.run_ids.tolist(), *(self._final(name).tolist() for name in names), strict=True):
            yield dict(zip(("run", *names), values, strict=True))

    def to_frame(self) -> Any:
        """`rows` as a pandas `DataFrame`."""
        return frame(self.rows())

    def _repr_html_(self) -> str:
        """Showing it plays no episodes, so only a finite world has a greedy return here."""
        names = [name for name in MEASURES if self.world.finite or name not in _OF_THE_POLICY]
        means = {heading(name, self.world): str(self.estimate(name)) for name in names}
        over = "mean and 95% interval" if len(self.run_ids) > 1 else ""
        return html_table(
            self._title, {"measure": list(means), over: list(means.values())}, [repr(self.agent), *self._notes]
        )

    def _progress(self, names: Sequence[str], by: str | None) -> list[Curve]:
        """Several curves from one rerun, of no more runs and points than a figure needs."""
        played, states = self._history.curve(by=by), self._rerun.setup.table_shape[0]
        runs = min(_MOST_RUNS_PLOTTED, max(1, _MOST_STATES_PLOTTED // states))
        most = np.clip(_MOST_STATES_SCORED // states, _FEWEST_POINTS_PLOTTED, _MOST_POINTS_PLOTTED)
        x = np.r_[0, played.x[:: -max(1, -(-len(played.x) // most))][::-1]]
        return self._measured(names, x, played.by, slice(runs))

    def _measured(self, names: Sequence[str], x: Floats, by: str, runs: slice) -> list[Curve]:
        rerun, measures = self._rerun.part(runs), [measure_of(name) for name in names]
        values = np.empty((len(rerun.steps), len(x), len(names)))
        rerun.measure(lambda *tables: np.stack([each(*tables) for each in measures], 1), values, x.astype(int), by)
        return [Curve(x, values[..., number], name, by, self.label) for number, name in enumerate(names)]

    def _first(self, runs: int | None) -> slice:
        return slice(None if runs is None else whole_number("runs", runs))


def measures_in(*worlds: World) -> list[str]:
    """Those that all of the worlds have."""
    playable = all(world.has_code and not world.is_external for world in worlds)
    unknown = () if all(world.finite for world in worlds) else ("gap",) if playable else _OF_THE_POLICY
    return [name for name in MEASURES if name not in unknown]


def heading(measure: str, *worlds: World) -> str:
    gammas = {world.gamma for world in worlds}
    if measure == "greedy" and min(gammas) < 1:
        return f"greedy return (discounted{f' by {min(gammas):.6g}' * (len(gammas) == 1)})"
    return (MEASURES | RERUN_MEASURES)[measure]


def checked_curve(of: Any, world: World) -> str:
    if one_of("of", of, CURVES) in YARDSTICKS and not world.finite:
        raise GridrlError(f"a curve of {of!r} needs the planner, and so a finite world; {world.name} is not one")
    return of


def panels_of(compared: Sequence[Runs], of: str | None, by: str | None) -> list[list[Curve]]:
    """The curves of each of a figure's panels. Unless `of` says, they are what shows progress best."""
    if of is None and all(each.world.finite for each in compared):
        predicts = all(predicted_policy(each.agent, each.world) is not None for each in compared)
        with suppress(GridrlError):  # the training episodes are all that is known without a rerun
            names = ["error"] if predicts else ["gap", "optimal"]
            panels = [list(panel) for panel in zip(*(each._progress(names, by) for each in compared), strict=True)]
            # Episodes that start anywhere and are cut short say nothing about the policy.
            if predicts or any(each.agent.exploring_starts for each in compared):
                return panels
            return [*panels, [each.curve("return", by) for each in compared]]
    return [[each.curve(of or "return", by) for each in compared]]
