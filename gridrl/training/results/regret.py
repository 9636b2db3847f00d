"""How much less the runs earned while they learned than the best policy could have expected."""

from typing import Any

import numpy as np

from gridrl.errors import GridrlError
from gridrl.planning.scoring import Scorer, scorer_of
from gridrl.training.curves import Floats, History
from gridrl.training.setup.setup import Setup, grouped
from gridrl.training.setup.tasks import has_episodes


def why_no_regret(setup: Setup, changing_world: bool = False) -> str:
    """Or "", if there is one."""
    if not setup.worlds[0].finite:
        return f"regret needs the planner, and so a finite world; {setup.worlds[0].name} is not one"
    if any(agent.exploring_starts for agent in setup.agents):
        return (
            "regret is measured from the world's own starts, and this agent has exploring starts, as default agents "
            "often do; pass train one without them, such as gridrl.PosteriorSampling() or "
            "gridrl.default_agent(world, gridrl.QLearning, exploring_starts=False)"
        )
    changed = setup.earlier or changing_world
    return 'training changed world, so it has no one optimum; use the curve of "reward"' if changed else ""


def regret_of(setup: Setup, history: History) -> Floats:
    """By run, at each of the history's points. Like the rewards that training records, it is undiscounted."""
    if reason := why_no_regret(setup):
        raise GridrlError(reason)
    regret, steps = np.empty(history.reward.shape), history.steps
    for runs in grouped(setup.run_ids % len(setup.worlds)):
        world: Any = setup.world_of(runs[0])
        model, limit = world.model, world.max_episode_steps
        if model.terminal.all():  # each step is an episode, as in a bandit
            regret[runs] = steps[runs] * scorer_of(world).optimum - history.reward[runs]
            continue
        scorer = scorer_of(world) if world.gamma == 1 else Scorer(model, 1.0, limit, world.visible_states)
        if not has_episodes(world, exploring_starts=False) or scorer.by_gain:
            regret[runs] = steps[runs] * scorer.best_gain - history.reward[runs]
            continue
        regret[runs] = history.episodes[runs] * scorer.optimum - history.total_return[runs]
        if limit is None:  # an episode that circles may never end, so what it has lost for certain counts at once
            most_to_come = scorer.optima.total.values[model.reachable].max()
            so_far = history.reward[runs] - history.total_return[runs]
            lost = (scorer.optimum - most_to_come) * setup.num_envs - so_far
            regret[runs] += np.where(steps[runs] > history.length[runs], np.fmax(lost, 0), 0)
    return regret
