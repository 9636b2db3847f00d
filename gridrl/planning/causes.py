"""Why a table falls short. A cause is named only if a test finds it behind most of the wrong states."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gridrl.agents.agent import Agent
from gridrl.agents.schedules import Schedule
from gridrl.planning.scoring import scorer_of
from gridrl.planning.solvers.chain import Mask
from gridrl.planning.solvers.policy_iteration import POSITIVE_CYCLE, Optimum
from gridrl.worlds.finite.world import FiniteWorld

_FLOAT32_RESOLUTION = 2.0**-22
_SMALLEST_FLOAT32 = float(np.finfo(np.float32).tiny)
_LEARNED = 64  # resolutions: rounding errors pile up this far in a table that has nothing left to learn


def cause_of(
    table: NDArray[np.floating],
    wrong: Mask,
    right: Mask,
    aimed_at: Optimum,
    world: FiniteWorld,
    standard: str,
    agent: Agent | None,
) -> str:
    """The settings come first: more training wouldn't cure those.

    Args:
        wrong: the states to explain.
        right: the actions that the judge accepts.
        aimed_at: the exact values under the agent's discount.
        standard: how the judge's terms differ from the agent's, to follow "is not best".
    """
    mdp, gamma = aimed_at.mdp, aimed_at.gamma
    grid, by_distance = world.navigation, world.is_judged_by_routes
    if agent and agent.predicts:
        return "it learns the values of the policy that it follows, and seeks no better one"
    if aimed_at.failure or aimed_at.unbounded:
        return aimed_at.failure or POSITIVE_CYCLE
    if not np.isfinite(aimed_at.values[wrong]).all():
        return "with gamma=1, episodes that can't be sure to end have no finite value; use a gamma below 1"

    q, exact = table[wrong], mdp.table(aimed_at.q, -np.inf)[wrong]
    chosen = (q == q.max(axis=1, keepdims=True)) & world.model.legal[wrong]
    mistaken, regret = chosen & ~right[wrong], mdp.table(aimed_at.regret, np.inf)[wrong]
    with np.errstate(invalid="ignore"):
        distance = np.where(np.isfinite(exact), np.abs(q - exact), 0)
    off = distance.max(axis=1, where=chosen | (regret == 0), initial=0)
    resolution = np.maximum(_FLOAT32_RESOLUTION * np.abs(aimed_at.values[wrong]), _SMALLEST_FLOAT32)

    # Each test says, by wrong state, whether the exact values would go wrong there too, and in that way.
    intended = mistaken & (regret == 0) & ~aimed_at.unsure[wrong, None]
    blurred = (mistaken & ~intended & (regret <= resolution[:, None])).any(axis=1) & (off <= _LEARNED * resolution)
    settings = f"with these rewards and gamma={gamma:g}"
    if by_distance and grid and grid.collision_ends and _mostly((intended & grid.moves.collides[wrong]).any(axis=1)):
        return "with these rewards, crashing is worth more than a long route; use collision_ends=False"
    if _mostly(intended.any(axis=1)):
        own = f"what is best with gamma={gamma:g} is not best {standard}"
        return f"{settings}, the best policy is not a shortest route" if by_distance else own
    if gamma == 1 and _mostly(~mistaken.any(axis=1)):
        return "with gamma=1, circling for free has the same value as making progress; use a gamma below 1"
    if _mostly(blurred):
        if by_distance and 0 < gamma < 1 - _FLOAT32_RESOLUTION:
            flat = math.log(_FLOAT32_RESOLUTION / (1 - gamma), gamma)
            if _mostly(mdp.steps_to_end(mdp.rows_in(right))[wrong] > flat / 2):
                return f"with gamma={gamma:g}, float32 values go flat about {flat:.0f} moves from the goal; use gamma=1"
        return f"{settings}, better and worse actions have the same value in float32"
    if gamma == 1 and _has_stale_free_cycle(table, aimed_at, world):
        return (
            "with gamma=1, a cycle that pays nothing keeps whatever value it is given; "
            "use a gamma below 1, or CertaintyEquivalence"
        )
    # A better action that looks worse than the chosen one truly is stays untried, unless the agent explores.
    overlooked = q.max(axis=1, where=right[wrong], initial=-np.inf) < exact.max(axis=1, where=chosen, initial=-np.inf)
    advice = advice_for(agent, world, wrong, _mostly(overlooked))
    return f"its values there are up to {off.max(initial=0):.3g} from the exact ones; {advice}"


def advice_for(agent: Agent | None, world: FiniteWorld, wrong: Mask, overlooks: bool = False) -> str:
    """More training is advised only where none of the agent's settings is known to rule it out."""
    if agent is not None:
        amount = _last_value(agent.explore.settings().get(agent.explore.parameter or ""))
        if not agent.exploring_starts and _mostly(_left_for_good(world)[wrong]):
            return "this world is never reset, so training leaves those states for good; use exploring_starts=True"
        if agent.counts_outcomes and (amount != 0 or not overlooks):
            return "try more training"
        if amount == 0 and overlooks:
            return "it undervalues better actions, and does not explore to find that out; explore more, or start higher"
        if agent.is_on_policy and amount:
            return "it learns the values of acting as it explores, so let its exploration fall to 0 over a long budget"
        if _last_value(agent.alpha) == 0:
            return "let its step size fall to 0 over a longer budget"
    step_size = "another step size" if world.model.deterministic else "a smaller step size if it has one"
    return f"try more training, other exploration or start values, or {step_size}"


def _last_value(setting: Any) -> Any:
    return setting.end if isinstance(setting, Schedule) else setting


def _left_for_good(world: FiniteWorld) -> Mask:
    """In a world that never ends, the states to which an agent that explores will at some point never come back."""
    mdp = scorer_of(world).mdp
    if world.max_episode_steps or (mdp.ending[:-1] > 0)[world.model.reachable[mdp.state[:-1]]].any():
        return np.zeros(mdp.states, bool)
    return mdp.chain(mdp.choices_of(world.model.legal[None])).classes < 0


def _has_stale_free_cycle(table: NDArray[np.floating], aimed_at: Optimum, world: FiniteWorld) -> bool:
    """Whether acting greedily can circle for free at a value that is not the true one."""
    mdp, best = aimed_at.mdp, table.max(axis=1)
    circles = mdp.any_of(mdp.end_components(mdp.rows_in(table == best[:, None]) & (mdp.size == 0)))
    stale = np.abs(best - aimed_at.values) > _LEARNED * _FLOAT32_RESOLUTION * np.abs(aimed_at.values)
    return bool((circles & stale & world.model.reachable & (best != 0)).any())


def _mostly(explained: Any) -> bool:
    return bool(2 * explained.sum() > len(explained))
