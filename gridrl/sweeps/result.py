"""What a sweep leaves: its settings side by side, as numbers, tables and figures."""

from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from gridrl.checks import one_of, whole_number
from gridrl.errors import GridrlError
from gridrl.files import FilePath
from gridrl.storage.tables import Row, write_rows
from gridrl.sweeps.blocks import Block, Plan
from gridrl.sweeps.grid import Setting
from gridrl.sweeps.setting import SettingResult, median_of, pieces_by_setting
from gridrl.text import printable
from gridrl.training.curves import Curve
from gridrl.training.estimate import Estimate
from gridrl.training.results.figures import heading, measures_in
from gridrl.training.results.pictures import on_the_map, panels_of
from gridrl.training.results.result import Result
from gridrl.training.results.runs import Of, columns_of
from gridrl.view.tables import frame, html_table

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class SweepResult(Mapping[str, SettingResult]):
    """The outcome of `sweep`: each setting's result by its label, in the grid's order.

    Attributes:
        world: the first setting's.
        runs: the runs asked of each setting.
        finished_runs: over all settings.
        complete: false if the sweep was interrupted. Settings with no finished run are then left out.
        updates: TD updates made, over all runs.

    Examples:
        >>> result = gridrl.sweep(gridrl.CliffWalking(), grid={"alpha": [0.5, 1.0]}, runs=2, seed=0)
        >>> list(result), result.optimum
        (['alpha=0.5', 'alpha=1'], -13.0)
    """

    def __init__(self, plan: Plan, settings: list[Setting], blocks: list[Block], seconds: float) -> None:
        self.world, self.seed, self.runs, self.seconds = plan.setups[0].worlds[0], plan.seed, plan.runs, seconds
        self._plan, self._numbers = plan, {setting.label: number for number, setting in enumerate(settings)}
        self._worlds = list(dict.fromkeys(setup.worlds[0] for setup in plan.setups))
        self._settings = {
            settings[number].label: SettingResult(settings[number], pieces, plan)
            for number, pieces in pieces_by_setting(blocks, plan.runs).items()
        }
        self.finished_runs = sum(len(setting.run_ids) for setting in self.values())
        self.complete = self.finished_runs == plan.jobs
        self.updates = sum(int(setting.updates.sum()) for setting in self.values())

    def __getitem__(self, label: str) -> SettingResult:
        if label not in self._settings:
            raise KeyError(f"no setting is labelled {label!r}; the labels are {list(self)}")
        return self._settings[label]

    def __iter__(self) -> Iterator[str]:
        return iter(self._settings)

    def __len__(self) -> int:
        return len(self._settings)

    @property
    def optimum(self) -> float | None:
        """The most that any policy can expect, if the worlds are finite and that is the same for every setting."""
        optima = {setting.optimum for setting in self.values()}
        return optima.pop() if len(optima) == 1 else None

    @property
    def best(self) -> SettingResult:
        """The setting whose policy has the highest mean return; among equals, the one that earned most while learning.

        The smallest error takes the return's place if all of them predict, and else the smallest gap if their finite
        worlds differ. If any run's figure is infinite, the median comes first, and then the share of runs that loop.
        """
        measure, robust = self._ranked_by, self._has_infinite_figures
        online = "online" if "online" in self._measures else "reward"

        def merit(setting: SettingResult) -> list[float]:
            figures = setting.by_run(measure) * (1 if measure == "greedy" else -1)
            first = [median_of(figures), -setting.loops.mean()] if robust else []
            means = Estimate.of(figures).finite.mean, setting.estimate(online).finite.mean
            # What differs only by rounding is equal.
            return [-np.inf if np.isnan(each) else float(f"{each:.12g}") for each in (*first, *means)]

        return max(self._finished(), key=merit)

    def curves(self, of: Of = "return", by: str | None = None, *, runs: int | None = None) -> list[Curve]:
        """Each setting's `curve`."""
        return [setting.curve(of, by, runs=runs) for setting in self.values()]

    def difference(self, first: str, second: str, of: Of = "greedy", confidence: float = 0.95) -> Estimate:
        """How far the first setting's mean is above the second's, with the interval of their paired runs.

        Args:
            first, second: the settings' labels.
            of: a measure, as for `SettingResult.by_run`.
            confidence: the interval's.
        """
        return self[first].difference(self[second], of, confidence)

    def retrain(self, label: str | None = None, run: int = 0) -> Result:
        """One run of a setting, by default the best, trained again to the same bits: to play, save or resume.

        Args:
            label: the setting's.
            run: which of its runs.
        """
        setting = self.best if label is None else self[label]
        job = self._numbers[setting.label] * self.runs + whole_number("run", run, 0, self.runs - 1)
        return self._plan.train(np.array([job]), "cpu", None)

    def summary(self, confidence: float = 0.95) -> str:
        """A table of each setting's means and confidence intervals, with all its returns in one unit.

        So under a discount it leaves out the return while learning, which is undiscounted. If any run loops, it adds
        the share that do and the median.
        """
        title, columns, notes = self._summary(confidence)
        table = [list(columns), *zip(*columns.values(), strict=True)]
        widths = [max(map(len, column)) for column in zip(*table, strict=True)]
        lines = ["  ".join(map(str.ljust, row, widths)).rstrip() for row in table if row]
        return "\n".join([title, *lines, *notes])

    def rows(
        self, table: str = "runs", *, of: Any = None, by: str | None = None, confidence: float = 0.95
    ) -> Iterator[Row]:
        """Tidy rows: one for each of the "runs", each of the "settings", or each point of their mean "curves".

        Args:
            table: which of those.
            of, by: for curves, as for `SettingResult.curve`. For the others, `of` adds columns as in `Result.rows`.
            confidence: the intervals'.
        """
        table = one_of("table", table, ("runs", "settings", "curves"))
        columns = {} if table == "curves" else columns_of(of, *self._plan.setups)
        for setting in self.values():
            which: Row = {"setting": setting.label, **setting.parameters}
            if table == "curves":
                yield from (which | row for row in setting.curve(of or "return", by).rows(confidence))
            elif table == "runs":
                yield from (which | row for row in setting._rows(columns))
            else:
                which["runs"] = len(setting.run_ids)
                for name, measure in columns.items():
                    which[name], which[f"{name}_margin"] = setting.estimate(measure, confidence)
                yield which | {"greedy_median": setting.median}

    def to_csv(self, path: FilePath, table: str = "runs", **options: Any) -> None:
        """Write `rows(table, **options)`. A file already there is replaced only by a whole one."""
        self._finished()
        write_rows(path, self.rows(table, **options))

    def to_frame(self, table: str = "runs", **options: Any) -> Any:
        """`rows(table, **options)` as a pandas `DataFrame`."""
        return frame(self.rows(table, **options))

    def plot(
        self, path: FilePath | None = None, *, of: Of | None = None, by: str | None = None, confidence: float = 0.95
    ) -> "Figure":
        """Each setting's mean learning curve in its confidence band.

        Args:
            path: a file to write the figure to.
            of, by: as for `Result.plot`.
            confidence: the bands'.
        """
        from gridrl.view.charts import plots

        if path is not None:
            plots.check_path(path)
        return plots.panels(panels_of(self._finished(), of, by), path, title=self._where, confidence=confidence)

    def plot_sensitivity(
        self, parameter: str, path: FilePath | None = None, *, of: Of = "greedy", confidence: float = 0.95
    ) -> "Figure":
        """A measure against one of the grid's parameters, with a line for each combination of the others.

        Args:
            parameter: a name in the grid.
            path: a file to write the figure to.
            of: a measure, as for `SettingResult.by_run`.
            confidence: the error bars'.
        """
        from gridrl.view.charts import plots

        parameter = one_of("parameter", parameter, self._finished()[0].parameters)
        lines: dict[str, list[plots.Point]] = {}
        for setting in self.values():
            others = ", ".join(text for name, text in setting.words.items() if name != parameter)
            figures = setting.by_run(of)
            point = *Estimate.of(figures, confidence).finite, float(np.mean(~np.isfinite(figures)))
            lines.setdefault(others, []).append((setting.parameters[parameter], *point))
        optimum = self.optimum if of == "greedy" and np.isfinite(self.optimum or 0) else None
        return plots.sensitivity(
            lines, parameter, heading(of, *self._plan.setups), path, title=self._where, optimum=optimum
        )

    def plot_values(self, label: str | None = None, path: FilePath | None = None, *, run: int = 0) -> "Figure":
        """One run's values and policy, by default the best setting's. Without kept tables, it is trained again.

        Args:
            label: the setting's.
            path: a file to write the figure to.
            run: which of its runs.
        """
        from gridrl.view.charts import plots

        setting = self.best if label is None else self[label]
        world = setting.worlds[whole_number("run", run, 0, self.runs - 1) % len(setting.worlds)]
        plots.check_has_map(world, binning := self._plan.setups[self._numbers[setting.label]].binning)
        kept = np.flatnonzero((setting.run_ids == run) & self._plan.keep_tables)
        at_hand = len(kept) and setting.agent.stands_for == "greedy"
        standing = (setting.q[kept[0]], None) if at_hand else self.retrain(setting.label, run)._standing(0)
        table, name = on_the_map(setting.agent, world, *standing)
        return plots.values(world, table, binning, path, title=f"{world.name}: {setting.label}", name=name)

    def __str__(self) -> str:
        return self.summary()

    def __repr__(self) -> str:
        return f"<SweepResult: {len(self):,} settings on {self._where}, {self.updates:,} updates, seed {self.seed}>"

    def _repr_html_(self) -> str:
        return html_table(*self._summary(0.95))

    def _summary(self, confidence: float) -> tuple[str, dict[str, list[str]], list[str]]:
        """Its title, its columns and the notes below them."""
        methods = {type(agent).__name__ for setup in self._plan.setups for agent in setup.agents}
        title = f"{min(methods)} on " * (len(methods) == 1) + self._where
        title = printable(f"{title}, {self.runs:,} run{'s' * (self.runs > 1)} a setting, seed {self.seed}")
        if not self.complete:
            title += f" (interrupted after {self.finished_runs:,} of {self._plan.jobs:,} runs)"
        if not self:
            return title, {}, []
        settings, columns = list(self.values()), {"setting": list(map(printable, self))}
        left_out = ["episodes", "loops", *["online"] * any(world.gamma < 1 for world in self._worlds)]
        for name in self._measures:
            if name not in left_out:
                named = heading(name, *self._plan.setups).removeprefix("undiscounted ")
                columns[named] = [str(each.estimate(name, confidence)) for each in settings]
            if name == "greedy" and "loops" in self._measures and any(each.loops.any() for each in settings):
                columns["median"] = [str(Estimate(each.median, np.nan)) for each in settings]
                columns["loops"] = [f"{each.loops.mean() * 100:.3g}%" for each in settings]
            if name == "gap" and self._ranked_by == "gap":
                columns["optimum"] = [f"{each.optimum:.6g}" for each in settings]
        score = heading("greedy", *self._plan.setups).partition(" (")[0]
        best = f"Best {score}" if self._ranked_by == "greedy" else f"Smallest {self._ranked_by}"
        notes = [f"{best}: {printable(self.best.label)}."]
        notes += [] if self.optimum is None else [f"The optimum is {self.optimum:.6g}."]
        notes += [f"Intervals are {confidence * 100:g}%."] if self.runs > 1 else []
        by_median = ["Some runs loop with no finite return, so the best is chosen by the median."]
        return title, columns, [" ".join(notes), *by_median * self._has_infinite_figures]

    @property
    def _where(self) -> str:
        return ", ".join(dict.fromkeys(world.name for world in self._worlds))

    @property
    def _ranked_by(self) -> str:
        """Returns in different worlds would say more about the worlds than about the agents."""
        if "error" in self._measures:
            return "error"
        return "gap" if len(self._worlds) > 1 and "gap" in self._measures else "greedy"

    @cached_property
    def _measures(self) -> list[str]:
        return measures_in(*self._plan.setups)

    @property
    def _has_infinite_figures(self) -> bool:
        return not all(np.isfinite(setting.by_run(self._ranked_by)).all() for setting in self.values())

    def _finished(self) -> list[SettingResult]:
        if not self:
            raise GridrlError("the sweep was interrupted before any run finished")
        return list(self.values())
