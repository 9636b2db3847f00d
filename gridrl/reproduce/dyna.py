"""Chapter 8 of Sutton and Barto: the Dyna maze, mazes that change, and prioritised sweeping."""

from collections.abc import Iterator, Sequence

import numpy as np

from gridrl.agents.agent import Agent
from gridrl.agents.rules import DynaQ, PrioritisedSweeping
from gridrl.reproduce.finding import Finding, Trial, clearly_positive, on_average, typical
from gridrl.solving import solve
from gridrl.training.curves import Curve, Floats, History
from gridrl.worlds.finite.world import FiniteWorld

Cell = tuple[int, int]

_MAZE = (".......#G", "..#....#.", "S.#....#.", "..#......", ".....#...", ".........")
_MOVES = [(-1, 0), (0, 1), (1, 0), (0, -1)]
# By planning steps, the mean length of episodes 2 to 50 for a plain learner, whose standard errors are of so many runs.
_LENGTHS, _THEIR_RUNS = {0: 83.5, 5: 21.1, 50: 17.3}, 4000
_LONG_WAY = 16  # moves, round the left end of the wall
_NEAR_ENOUGH = 1.2  # times the shortest route's length
_MOST_STEPS = 10**6


def maze_world(rows: Sequence[str], scale: int = 1) -> FiniteWorld:
    """Reaching G pays 1. Each character is `scale` cells across and down."""
    plan = np.array([list(row) for row in rows]).repeat(scale, axis=0).repeat(scale, axis=1)
    marks: dict[Cell, str] = {(row, column): mark for (row, column), mark in np.ndenumerate(plan)}

    def step(cell: Cell, move: Cell) -> tuple[Cell, int, bool]:
        ahead = cell[0] + move[0], cell[1] + move[1]
        reached = cell if marks.get(ahead, "#") == "#" else ahead
        return reached, int(marks[reached] == "G"), marks[reached] == "G"

    start = next(cell for cell, mark in marks.items() if mark == "S")
    return FiniteWorld.from_function(marks, _MOVES, step, start, gamma=0.95, name="Maze")


def dyna_maze(trial: Trial) -> Iterator[Finding]:
    world, curves = maze_world(_MAZE), []
    for planning, expected in _LENGTHS.items():
        curve = trial.train(world, DynaQ(0.1, planning=planning), runs=_THEIR_RUNS, episodes=50, curve_points=50).curve(
            "length"
        )
        if not planning:  # nothing is learned before the first reward, so every agent's is the same random walk
            yield on_average("dyna: steps in episode 1", "=", 865, curve.values[:, 0], 5, _THEIR_RUNS)
        later = Curve(curve.x[1:], curve.values[:, 1:], curve.of, curve.by, f"{planning} planning steps")
        name = f"dyna: steps in episodes 2 to 50, planning {planning}"
        yield on_average(name, "=", expected, later.values.mean(axis=1), 0.05, _THEIR_RUNS)
        curves.append(later)
    trial.compare("dyna", curves, "Dyna maze, from episode 2", whole=True)


def blocking(trial: Trial) -> Iterator[Finding]:
    """The gap in the wall moves from its right end to its left."""
    plain, curious = _changing(trial, "blocking", ("########.", ".########"), (1000, 2000))
    yield clearly_positive(
        "blocking: Dyna-Q+'s lead in reward", curious.total_return[:, -1] - plain.total_return[:, -1]
    )
    yield typical("blocking: Dyna-Q+ finds the new way", "=", 1, np.isfinite(_last_lengths(curious)))


def shortcut(trial: Trial) -> Iterator[Finding]:
    """A second gap opens, and only through it can an episode be shorter than the long way."""
    plain, curious = _changing(trial, "shortcut", (".########", ".#######."), (3000, 3000))
    yield typical("shortcut: Dyna-Q's steps an episode at the end", ">=", _LONG_WAY, _last_lengths(plain))
    yield typical("shortcut: Dyna-Q+'s steps an episode at the end", "<=", _LONG_WAY - 1, _last_lengths(curious))
    yield clearly_positive(
        "shortcut: Dyna-Q+'s lead in reward", curious.total_return[:, -1] - plain.total_return[:, -1]
    )


def _changing(trial: Trial, name: str, walls: tuple[str, str], steps: tuple[int, int]) -> list[History]:
    before, after = (maze_world(["........G", "." * 9, "." * 9, wall, "." * 9, "...S....."]) for wall in walls)
    histories, curves = [], []
    for label, kappa in (("Dyna-Q", 0), ("Dyna-Q+", 0.001)):
        result = trial.train(before, DynaQ(1.0, planning=50, bonus=kappa), runs=200, steps=steps[0], curve_points=128)
        result = result.resume(world=after, steps=steps[1], threads=trial.threads, progress=trial.progress)
        histories.append(history := History.of(result.learners))
        curves.append(Curve(history.x, history.total_return, "reward so far", "steps", label))
    trial.compare(name, curves, f"{name.title()} maze, which changes at step {steps[0]:,}", whole=True)
    return histories


def _last_lengths(history: History) -> Floats:
    """By run, the mean length of the episodes that ended in the last eighth of training, or inf if none did."""
    since = len(history.x) * 7 // 8
    length, episodes = (each[:, -1] - each[:, since] for each in (history.length, history.episodes))
    return np.divide(length, episodes, out=np.full(len(length), np.inf), where=episodes > 0)


def sweeping(trial: Trial) -> Iterator[Finding]:
    """Example 8.4, on the Dyna maze at finer and finer resolutions. The book reports a factor of 5 to 10."""
    agents = {"Dyna-Q": DynaQ(0.5, planning=5), "prioritised sweeping": PrioritisedSweeping(planning=5)}
    lines: dict[str, list[tuple[float | str, float, float, float]]] = {label: [] for label in agents}
    for scale in (1, 2, 3, 4):
        world = maze_world(_MAZE, scale)
        cells = sum(len(row) - row.count("#") for row in _MAZE) * scale**2
        dyna, prioritised = needed = [
            _updates_to_solve(trial, world, agent, runs=max(50, 400 // scale**2)) for agent in agents.values()
        ]
        for line, updates in zip(lines.values(), needed, strict=True):
            line.append((cells, float(np.median(updates)), np.nan, 0))
        yield typical(f"sweeping: times fewer updates, {cells} cells", ">=", 5, dyna / np.median(prioritised))
    if trial.figures is not None:
        from gridrl.view.charts import plots

        figure = plots.sensitivity(
            lines, "cells", "median updates until the route is nearly shortest", title="Dyna maze"
        )
        figure.axes[0].set(xscale="log", yscale="log")
        figure.axes[0].set_xticks(sizes := [point[0] for point in lines["Dyna-Q"]], map(str, sizes))
        figure.axes[0].tick_params("x", which="minor", bottom=False, labelbottom=False)
        trial.keep("sweeping", figure)


def _updates_to_solve(trial: Trial, world: FiniteWorld, agent: Agent, runs: int) -> Floats:
    """By run, until the greedy route is near enough to the shortest, which is asked as the steps grow by a twentieth.

    A few runs settle on a longer route. They are followed only until they are past the median.
    """
    enough = world.gamma ** (_NEAR_ENOUGH * solve(world).route().length - 1)
    result = trial.train(world, agent, runs=runs, steps=100, curve_points=2)
    needed = np.full(runs, np.inf)
    while True:
        updates = result.learners.updates
        needed = np.minimum(needed, np.where(result.expected_return() >= enough, updates, np.inf))
        if (updates[np.isinf(needed)] > np.median(needed)).all() or result.steps[0] > _MOST_STEPS:
            return np.minimum(needed, updates)
        result = result.resume(steps=int(result.steps[0]) // 20, threads=trial.threads)
