"""Which figures a set of runs has as training ends, and what reports call them."""

from contextlib import suppress
from typing import Any

import numpy as np

from gridrl.engine.learners import Learners
from gridrl.errors import GridrlError
from gridrl.planning.scoring import scorer_of
from gridrl.training.curves import Floats
from gridrl.training.results.measures import Function, measure_of, name_of, predicted_policy
from gridrl.training.results.regret import why_no_regret
from gridrl.training.setup.setup import Setup

HEADINGS = {
    "greedy": "greedy return",
    "gap": "gap to the optimum",
    "error": "RMS error",
    "online": "undiscounted return while learning",
    "reward": "reward a step while learning",
    "regret": "regret",
    "steps": "steps",
    "episodes": "episodes",
    "loops": "share of runs that loop",
    "mean_gap": "mean gap while learning",
    "mean_error": "mean RMS error while learning",
}
OF_THE_POLICY = ("greedy", "gap", "loops")


def by_gain(world: Any) -> bool:
    """Whether it has no finite best return, so that policies are scored by their reward a step in the long run."""
    may_be = world.finite and world.gamma == 1 and world.max_episode_steps is None
    return may_be and scorer_of(world).by_gain


def optimum_of(world: Any) -> float:
    """The best that any policy can expect in a finite world: its return, or if that is infinite, its gain."""
    return scorer_of(world).best_gain if by_gain(world) else scorer_of(world).optimum


def predicts(setup: Setup) -> bool:
    return all(predicted_policy(agent, setup.worlds[0]) is not None for agent in setup.agents)


def prediction_errors(setup: Setup, learners: Learners) -> Floats:
    """By run; NaN if it seeks the best policy, or if none of its policy's values is finite."""
    errors, measure = np.full(len(learners), np.nan), measure_of("error")
    for runs in setup.alike(np.arange(len(learners))):
        if predicted_policy(setup.agents[setup.agent_of[runs[0]]], setup.world_of(runs[0])) is not None:
            with suppress(GridrlError):
                errors[runs] = measure(setup, learners, runs)
    return errors


def measures_in(*setups: Setup) -> list[str]:
    """Those that reports show: all of the setups have them, and none needs a rerun."""
    worlds = [*dict.fromkeys(setup.worlds[0] for setup in setups)]
    playable, endless = all(world.has_code and not world.is_external for world in worlds), any(map(by_gain, worlds))
    shown = {
        "greedy": playable,
        "gap": all(world.finite for world in worlds),
        "error": all(map(predicts, setups)),
        "online": not endless,
        "reward": endless,
        "regret": endless and not any(map(why_no_regret, setups)),
        "steps": True,
        "episodes": True,
        "loops": playable and not endless,
    }
    return [name for name, is_shown in shown.items() if is_shown]


def heading(measure: str | Function, *setups: Setup) -> str:
    if measure != "greedy":
        return HEADINGS.get(measure, measure) if isinstance(measure, str) else name_of(measure)
    worlds = {setup.worlds[0] for setup in setups}
    whose = "greedy" if all(setup.agents[0].stands_for == "greedy" for setup in setups) else "policy's"
    what = " or ".join(sorted({"gain" if by_gain(world) else "return" for world in worlds}))
    gammas = {world.gamma for world in worlds}
    discount = f" (discounted{f' by {min(gammas):.6g}' * (len(gammas) == 1)})" * (min(gammas) < 1)
    return f"{whose} {what}{discount}"
