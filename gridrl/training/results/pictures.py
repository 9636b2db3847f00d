"""What a figure shows of some runs: which curves, and what on the world's map."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gridrl.agents.agent import Agent
from gridrl.errors import GridrlError
from gridrl.training.curves import Curve
from gridrl.training.results.figures import predicts
from gridrl.training.results.measures import Function, predicted_policy, state_values
from gridrl.training.results.runs import Runs
from gridrl.worlds.world import World

# The default plot reruns and scores only so much, so that it stays quick.
_MOST_RUNS, _MOST_STATES = 128, 2**14
_MOST_POINTS, _FEWEST_POINTS, _MOST_STATES_SCORED = 64, 8, 2**22


def panels_of(compared: Sequence[Runs], of: str | Function | None, by: str | None) -> list[list[Curve]]:
    """The curves of each of a figure's panels. Unless `of` says, they are what shows progress best."""
    played = "return" if any(each.by_run("episodes").any() for each in compared) else "reward"
    if of is None and all(each.world.finite for each in compared):
        predicting = all(predicts(each.setup) for each in compared)
        with suppress(GridrlError):  # without a rerun, only what was played is known
            names = ["error"] if predicting else ["gap", "optimal"]
            panels = [list(panel) for panel in zip(*(_progress(each, names, by) for each in compared), strict=True)]
            # Episodes that start anywhere and are cut short say nothing about the policy.
            if predicting or any(each.agent.exploring_starts for each in compared):
                return panels
            return [*panels, [each.curve(played, by) for each in compared]]
    return [[each.curve(of or played, by) for each in compared]]


def on_the_map(agent: Agent, world: World, q: NDArray[Any], chances: NDArray[Any] | None) -> tuple[NDArray[Any], str]:
    """A table whose highest entries are to be drawn, and what they are. `chances` are those of a policy not greedy."""
    if (policy := predicted_policy(agent, world)) is not None:
        return np.broadcast_to(state_values(q, policy)[:, None], q.shape), "value"  # which prefers no action
    return (q, "value") if chances is None else (chances, "chance of the likeliest action")


def _progress(runs: Runs, names: Sequence[str], by: str | None) -> list[Curve]:
    """Several curves from one rerun, of no more runs and points than a figure needs."""
    played, states = runs.curve(by=by), runs.setup.table_shape[0]
    most = np.clip(_MOST_STATES_SCORED // states, _FEWEST_POINTS, _MOST_POINTS)
    x = np.r_[0, played.x[:: -max(1, -(-len(played.x) // most))][::-1]]
    return runs._measured(names, x, played.by, slice(min(_MOST_RUNS, max(1, _MOST_STATES // states))))
