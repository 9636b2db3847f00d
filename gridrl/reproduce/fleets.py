"""Plain PIBT on endless work, in a warehouse like the League of Robot Runners' small one."""

from collections.abc import Iterator

import numpy as np

from gridrl.fleets.work.problem import FleetProblem
from gridrl.fleets.work.run import Runner
from gridrl.fleets.work.tasks import Work
from gridrl.maps.layout import Layout
from gridrl.reproduce.finding import Finding, Trial, on_average

# Goals a step over 1,000 steps on warehouse_small, by robots, from the PIBT in the code of Chen et al. (2024).
PUBLISHED = {100: 2.55, 200: 3.98, 400: 4.02, 800: 3.64}
_ALLOWANCE = 0.05  # of the figure, since the floor here is not cell for cell the League's


def pibt(trial: Trial) -> Iterator[Finding]:
    """Without rules, the aisles choke at about 200 robots, and more deliver no more."""
    runner = Runner(
        Work(_warehouse(trial.seed)), 1000, "none", 8, trial.seed, trial.threads, trial.progress, plain=True
    )
    for robots, published in PUBLISHED.items():
        run = runner.run(robots, 0.0, 1.0)
        yield on_average(
            f"pibt: goals a step, {robots} robots", "=", published, run.reached.mean(1), _ALLOWANCE * published
        )
    if trial.figures is not None:
        run.plot(trial.figures / "pibt.png")


def _warehouse(seed: int) -> FleetProblem:
    """The same 60 racks and one-wide aisles, in a plain hall. Half the goals are at racks, and half at its edge."""
    walls, random = np.zeros((31, 55), bool), np.random.default_rng(seed)
    walls[7:24, 7:46] = np.outer(np.arange(17) % 3 < 2, np.arange(39) % 4 < 3)
    at_racks = ~walls & np.any([np.roll(walls, step, axis) for step in (-1, 1) for axis in (0, 1)], axis=0)
    stations = [(row, column) for row in (0, 30) for column in range(4, 52, 4)]
    stations += [(row, column) for row in range(4, 28, 3) for column in (0, 54)]
    tasks = np.concatenate([random.choice(cells, 10_000) for cells in (np.argwhere(at_racks), np.array(stations))])
    return FleetProblem(Layout(walls), np.zeros((0, 2), int), random.permutation(tasks))
