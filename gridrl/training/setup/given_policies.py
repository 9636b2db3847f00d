"""Fitting to a world the policies that an agent was given: one to follow, and a target to learn about."""

from typing import Any

import numpy as np

from gridrl.agents.agent import Agent
from gridrl.agents.encoders.discretiser import Binning
from gridrl.agents.explorers import Follow
from gridrl.agents.given import GivenPolicy
from gridrl.agents.schedules import Schedule
from gridrl.errors import GridrlError
from gridrl.training.setup.tasks import sizes_of
from gridrl.worlds.finite.world import FiniteWorld
from gridrl.worlds.world import World


def with_policies_fitted(agent: Agent, world: World, binning: Binning | None) -> Agent:
    """They must take only legal actions, and the explorer must have a chance of whatever the target takes."""
    if isinstance(agent.explore, Follow):
        agent = agent.replace(explore=Follow(_fitted(agent.explore.policy, world, binning)))
    if isinstance(target := agent.settings().get("target"), GivenPolicy):
        agent = agent.replace(target=(target := _fitted(target, world, binning)))
    if isinstance(target, GivenPolicy | str) and agent.explore.part.mean:  # one that states no chances is refused later
        _check_coverage(agent, target, world, binning)
    return agent


def _fitted(policy: GivenPolicy, world: World, binning: Binning | None) -> GivenPolicy:
    if not isinstance(world, FiniteWorld):
        return policy
    if len(policy.array) == world.visible_states < world.model.states:
        policy = GivenPolicy(world.as_shown(policy.array, 0))
    taken = policy.chances(sizes_of(world, binning)) > 0
    if move := _first_move(taken & ~world.model.legal, world):
        raise GridrlError(f"the policy takes {move}, where it is illegal")
    return policy


def _check_coverage(agent: Agent, target: GivenPolicy | str, world: World, binning: Binning | None) -> None:
    explore, sizes = agent.explore, sizes_of(world, binning)
    if isinstance(explore, Follow):
        legal = world.model.legal if isinstance(world, FiniteWorld) else True
        taken = target.chances(sizes) > 0 if isinstance(target, GivenPolicy) else legal
        if move := _first_move(taken & (explore.policy.chances(sizes) == 0), world):
            raise GridrlError(
                f"the explorer doesn't cover the target policy: the target may take {move}, and Follow never does"
            )
        return
    amount = explore.settings().get(explore.parameter or "")
    least = min(amount.start, amount.end) if isinstance(amount, Schedule) else amount
    # With no exploring at all it is greedy itself.
    if not (explore.tries_every_action and (least or target == "greedy")):
        raise GridrlError(
            f"{explore!r} doesn't cover the target policy: it must always have a chance of each action that the target "
            "takes. Use EpsilonGreedy, Softmax or Noise with an amount that stays above 0, or Follow"
        )


def _first_move(moves: Any, world: World) -> str:
    """Of those flagged by state and action, the first that an agent could come to make, in words."""
    place_of: Any = int
    if isinstance(world, FiniteWorld):
        moves, place_of = moves & world.model.reachable[:, None], world.place_of
    found = np.argwhere(moves)[:1].tolist()
    return "".join(f"action {action} in state {place_of(state)!r}" for state, action in found)
