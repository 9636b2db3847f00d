"""What can be asked of any set of runs: a result's, or those of one setting in a sweep."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from gridrl.agents.agent import Agent
from gridrl.checks import fits_in_memory, one_of, whole_number
from gridrl.engine.learners import Learners
from gridrl.engine.task import Counts
from gridrl.errors import GridrlError
from gridrl.storage.tables import Row
from gridrl.training.curves import Curve, Floats, History
from gridrl.training.estimate import Estimate
from gridrl.training.results.figures import HEADINGS, OF_THE_POLICY, heading, measures_in
from gridrl.training.results.measures import YARDSTICKS, Function, array_named, is_own, measure_of, name_of
from gridrl.training.results.regret import regret_of
from gridrl.training.results.rerun import Rerun, memory_of
from gridrl.training.setup.setup import Setup
from gridrl.view.tables import frame, html_table
from gridrl.worlds.world import World

Of = str | Function
Columns = Of | Mapping[str, Of] | None  # for a table, beside its usual ones

RECORDED = ("return", "length", "reward", "regret")  # the curves that need no rerun


class Runs(ABC):
    """Whatever looks at earlier tables trains the runs again, and raises `ReplayError` where that can't be done."""

    setup: Setup

    @property
    def world(self) -> World:
        """The first run's; see `worlds` for a batch of several."""
        return self.setup.world_of(0)

    @property
    def worlds(self) -> list[World]:
        return list(self.setup.worlds)

    @property
    def agent(self) -> Agent:
        """The first run's, with the defaults filled in."""
        return self.setup.agents[self.setup.agent_of[0]]

    @property
    def run_ids(self) -> Counts:
        return self.setup.run_ids

    @property
    @abstractmethod
    def label(self) -> str: ...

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
    def _final(self, measure: Of) -> NDArray[Any]:
        """By run as training ended: "steps", "episodes", a score of the policy, "error", or a user's measure."""

    def curve(self, of: Of = "return", by: str | None = None, *, runs: int | None = None) -> Curve:
        """How the runs stood as training went on.

        Args:
            of: the undiscounted "return" or the "length" of training episodes, or the mean "reward" a step. In a
                finite world, also the "regret" so far, the policy's "gap" to the optimum, the share of states in which
                it is "optimal", or the root-mean-square "error" of the states' values. Or your own function of one
                run's table and memory, which returns a number; "memory.rate" is short for one that reads that array.
            by: "steps" or "episodes"; by default the budget's unit.
            runs: only the first so many, which is quicker to rerun.

        Examples:
            >>> gaps = gridrl.train(gridrl.CliffWalking(), seed=0).curve("gap").mean
            >>> float(gaps[0]), float(gaps[-1])
            (inf, 0.0)
        """
        of, first, history = checked_curve(of, self.world), self._first(runs), self._history
        if of == "regret":
            x, regret = history.at_points(by, regret_of(self.setup, history))
            return Curve(x[1:], regret[first, 1:], "regret", history.unit(by), self.label)
        played = history.curve(name_of(of) if of in RECORDED else "return", by)
        if of in RECORDED:
            return Curve(played.x, played.values[first], played.of, played.by, self.label)
        return self._measured([of], played.x, played.by, first)[0]

    def snapshots(
        self,
        *,
        steps: ArrayLike | None = None,
        episodes: ArrayLike | None = None,
        memory: str | None = None,
        runs: int | None = None,
    ) -> NDArray[Any]:
        """The tables as they were: `(runs, points, states, actions)`. A run that ended sooner gives its last.

        Args:
            steps, episodes: the points, as a list in one of these units. 0 is before any learning.
            memory: the name of an array in `memory`, to give in place of the tables: `(runs, points, *shape)`.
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

        def taken(setup: Setup, learners: Learners, runs: Counts) -> NDArray[Any]:
            return learners.q(runs) if memory is None else array_named(memory, memory_of(learners, runs))

        one = rerun.part(slice(1)).setup
        blank = taken(one, one.new_learners(), np.arange(1))[0]
        size = 2 * len(rerun.steps) * len(listed) * blank.nbytes
        fits_in_memory("the snapshots", size, "take fewer, or only of the first runs=")
        arrays = np.empty((len(rerun.steps), len(x), *blank.shape), blank.dtype)
        rerun.measure(taken, arrays, x, by)
        return arrays[:, order]

    @cached_property
    def visits(self) -> Counts:
        """`(runs, states, actions)`: how often each action was taken. Planning's updates are not visits."""
        return self._rerun.visits()

    def by_run(self, of: Of = "greedy") -> NDArray[Any]:
        """One figure for each run.

        Args:
            of: "greedy", "gap", "loops", "error", "online", "reward", "regret", "steps" or "episodes", as training
                ended, or your own function as for `curve`; or "mean_gap" or "mean_error", over that curve's points.
        """
        if is_own(of):
            return self._final(of)
        if (name := one_of("of", of, HEADINGS)) in ("mean_gap", "mean_error"):
            values = self.curve(str(name).removeprefix("mean_")).values
            return values.mean(axis=1) if values.size else np.full(len(values), np.nan)
        if name in ("gap", "error") and not self.world.finite:
            raise GridrlError(f"only a finite world has exact values to measure the {name} from")
        if name == "regret":
            return regret_of(self.setup, self._history)[:, -1]
        if name in ("online", "reward"):
            return self._history.online if name == "online" else self._history.mean_reward
        return self._final(name)

    def estimate(self, of: Of = "greedy", confidence: float = 0.95) -> Estimate:
        """Student's interval for the mean over all runs. If any run's figure is not finite, nor is the mean.

        Args:
            of: as for `by_run`.
            confidence: the interval's.
        """
        return Estimate.of(self.by_run(of), confidence)

    def difference(self, other: "Runs", of: Of = "greedy", confidence: float = 0.95) -> Estimate:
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

    def rows(self, of: Columns = None) -> Iterator[Row]:
        """A row for each run, of its figures as training ended.

        Args:
            of: another column, as for `by_run`; or a mapping from several columns' names to such.
        """
        return self._rows(columns_of(of, self.setup))

    def to_frame(self, of: Columns = None) -> Any:
        """`rows(of)` as a pandas `DataFrame`."""
        return frame(self.rows(of))

    def _rows(self, columns: Mapping[str, Of]) -> Iterator[Row]:
        for values in zip(self.run_ids.tolist(), *(self.by_run(of).tolist() for of in columns.values()), strict=True):
            yield dict(zip(("run", *columns), values, strict=True))

    def _repr_html_(self) -> str:
        """Showing it plays no episodes, so only a finite world has a greedy return here."""
        names = [name for name in measures_in(self.setup) if self.world.finite or name not in OF_THE_POLICY]
        means = {heading(name, self.setup): str(self.estimate(name)) for name in names}
        over = "mean and 95% interval" if len(self.run_ids) > 1 else ""
        return html_table(
            self._title, {"measure": list(means), over: list(means.values())}, [repr(self.agent), *self._notes]
        )

    def _measured(self, each: Sequence[Of], x: Floats, by: str, runs: slice) -> list[Curve]:
        """Several curves from one rerun."""
        rerun, measures = self._rerun.part(runs), [measure_of(of) for of in each]
        values = np.empty((len(rerun.steps), len(x), len(each)))
        rerun.measure(lambda *batch: np.stack([measure(*batch) for measure in measures], 1), values, x.astype(int), by)
        return [Curve(x, values[..., number], name_of(of), by, self.label) for number, of in enumerate(each)]

    def _first(self, runs: int | None) -> slice:
        return slice(None if runs is None else whole_number("runs", runs))


def columns_of(extra: Columns, *setups: Setup) -> dict[str, Of]:
    usual: dict[str, Of] = {name: name for name in measures_in(*setups)}
    if extra is None or isinstance(extra, Mapping):
        return usual | dict(extra or {})
    return usual | {name_of(extra): extra}


def checked_curve(of: Any, world: World) -> Of:
    needs_planner = ("regret", *YARDSTICKS)
    if not is_own(of) and one_of("of", of, (*RECORDED, *YARDSTICKS)) in needs_planner and not world.finite:
        raise GridrlError(f"a curve of {of!r} needs the planner, and so a finite world; {world.name} is not one")
    return of
