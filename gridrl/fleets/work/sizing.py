"""How many robots a floor needs."""

import copy
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from gridrl.checks import Progress
from gridrl.errors import GridrlError, Interrupted
from gridrl.files import FilePath
from gridrl.fleets.work.problem import FleetProblem
from gridrl.fleets.work.run import FleetRun, Runner
from gridrl.fleets.work.tasks import Work
from gridrl.fleets.work.traffic import Traffic
from gridrl.maps.arguments import Place
from gridrl.maps.layout import Layout
from gridrl.storage.tables import write_rows

_LITTLE = 0.25  # of what a robot does with the floor to itself
_LONE_CROSSINGS = 200  # the lone robot's run is as long as so many crossings of the floor


class FleetSizing:
    """The outcome of `size_fleet`.

    Attributes:
        runs: by the number of robots, rising, that fleet's `FleetRun`.
        alone: the goals a step of one robot that has the floor to itself.
        enough: the smallest size beyond which, at every larger size that was tried, each further robot adds less than a
            quarter of `alone`. It is None if even the last robots added more.

    Examples:
        >>> comb = gridrl.parse_map(".....\\n.#.#.\\n.#.#.")
        >>> gridrl.size_fleet(comb, [2, 5], steps=200, traffic="none", seed=0).enough
        2
    """

    def __init__(self, runs: dict[int, FleetRun], alone: float) -> None:
        self.runs, self.alone = runs, alone

    @property
    def enough(self) -> int | None:
        rates = {robots: run.estimate.mean for robots, run in self.runs.items()}
        for robots in list(rates)[:-1]:
            gains = [(rates[more] - rates[robots]) / (more - robots) for more in rates if more > robots]
            if max(gains) < _LITTLE * self.alone:
                return robots
        return None

    def rows(self) -> list[dict[str, Any]]:
        """A row for each size. `added` is what each robot adds since the size before, as a share of `alone`."""
        estimates = [run.estimate for run in self.runs.values()]
        gains = np.diff([each.mean for each in estimates], prepend=0) / np.diff(list(self.runs), prepend=0)
        return [
            {"robots": robots, "throughput": mean, "margin": margin, "added": float(gain) / (self.alone or np.nan)}
            | {"waiting": run.waiting, "longest_wait": run.longest_wait, "traffic": run.traffic.kind}
            for (robots, run), (mean, margin), gain in zip(self.runs.items(), estimates, gains, strict=True)
        ]

    def to_csv(self, path: FilePath) -> None:
        write_rows(path, self.rows())

    def plot(self, path: FilePath) -> None:
        """Draw goals a step against the fleet's size, to a .png or .svg file."""
        from gridrl.view.fleets.sizes import save_sizes

        save_sizes(path, list(self.runs), [run.estimate for run in self.runs.values()], self.alone, self.enough)

    def __repr__(self) -> str:
        rates = ", ".join(f"{robots:,}: {run.estimate}" for robots, run in self.runs.items())
        return f"<FleetSizing: goals a step by robots, {rates}; enough: {self.enough}>"


def size_fleet(
    layout: Layout | FleetProblem,
    robots: Iterable[int],
    *,
    steps: int = 1000,
    goals: Sequence[Place] | None = None,
    picks: Sequence[Place] | None = None,
    stations: Sequence[Place] = (),
    traffic: str | Traffic = "learned",
    runs: int = 1,
    seed: int | None = None,
    threads: int | None = None,
    progress: Progress | None = None,
) -> FleetSizing:
    """Run fleets of several sizes, each with its own traffic rules, and find where more robots add little.

    Each size gives just what `run_fleet` would. Ctrl-C raises `Interrupted`, with the sizes that were finished.

    Args:
        layout, steps, goals, picks, stations, traffic, runs, seed, threads, progress: as for `run_fleet`.
        robots: at least two sizes.

    Examples:
        >>> list(gridrl.size_fleet(gridrl.parse_map("...\\n..."), [4, 2], steps=10, traffic="none").runs)
        [2, 4]
    """
    runner = Runner(Work(layout, goals, picks, stations), steps, traffic, runs, seed, threads, progress)
    sizes = sorted(set(map(runner.checked, robots))) if isinstance(robots, Iterable) else []
    if len(sizes) < 2:
        raise GridrlError(f"give at least two sizes of fleet, such as [20, 50, 100], not {robots!r}")
    lone = copy.copy(runner)
    lone.traffic, lone.runs, lone.steps = "none", 1, _LONE_CROSSINGS * sum(runner.work.floor.layout.shape)
    reached = lone.run(1, 0.0, 0.0).reached[0]
    sizing = FleetSizing({}, float(reached.sum() / max(1, len(np.trim_zeros(reached, "b")))))  # tasks may run out
    try:
        for place, size in enumerate(sizes):
            sizing.runs[size] = runner.run(size, place / len(sizes), (place + 1) / len(sizes))
    except KeyboardInterrupt:
        if not sizing.runs:
            raise
        raise Interrupted(sizing) from None
    return sizing
