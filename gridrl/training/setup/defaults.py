"""The agent, budget and bins that solve each world with no tuning."""

import dataclasses
import math
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np

from gridrl.agents.agent import Agent
from gridrl.agents.defaults import Defaults
from gridrl.agents.encoders.discretiser import Discretiser
from gridrl.agents.explorers import EpsilonGreedy, Follow, LeastTried
from gridrl.agents.rules import CertaintyEquivalence, MonteCarlo, PrioritisedSweeping, QLearning, Reinforce, Sarsa
from gridrl.agents.schedules import Exponential, Linear, VisitCount
from gridrl.training.setup.encoding import is_discrete
from gridrl.training.setup.survey import survey_of
from gridrl.training.setup.tasks import sizes_of
from gridrl.worlds.finite.world import FiniteWorld
from gridrl.worlds.world import World, as_batch

LARGEST_FOR_Q_LEARNING = 1000  # states, without chance; it needs about their number times the longest route in steps

_BARELY_DISCOUNTED = 1 - 2**-16  # still hundreds of float32 rounding steps below 1
_SHORTEST_HORIZON, _UNKNOWN_WORLD_HORIZON, _LONGEST_HORIZON = 10, 100, 1000
_UNKNOWN_WORLD_STEPS, _MOST_ENTRIES_TO_MODEL = 200_000, 2**20
# With chance, a move is sampled `_PASSES` times on average, but more in a tiny world and fewer in a large one.
_PASSES, _FEWEST_PASSES, _FEWEST_SAMPLES, _MOST_SAMPLES = 2**14, 2**7, 2**22, 2**25
_FIRST_PASSES = 4  # before the first plan
_PASSES_BEFORE_GIVING_UP = 64  # without chance one is enough, and the rest are time to plan
_PREFERENCE_STEP = 0.05  # for the largest return
_PASSES_AT_RANDOM = 40  # a given move is then left untried with a chance below e ** -40


def default_agent(world: World, rule: type[Agent] | None = None, **settings: Any) -> Agent:
    """The agent that `train` uses when given none, or that `gridrl train` uses when given this rule and settings.

    Where that agent plans, giving it any of Q-learning's settings makes it Q-learning.

    Args:
        world: any gridrl world.
        rule: another rule, such as `gridrl.Sarsa`.
        settings: as for an agent's `replace`. The rest are the default agent's, except where they would not learn.

    Examples:
        >>> gridrl.default_agent(gridrl.Warehouse(), epsilon=0.1)
        QLearning(alpha=1.0, gamma=1.0, explore=EpsilonGreedy(epsilon=0.1), initial=100.0, exploring_starts=False)
    """
    [world] = as_batch([world])
    return agent_for(world, rule=rule, settings=settings)


def agent_for(
    world: World,
    device: str = "cpu",
    by_episode: bool = False,
    binned: bool = False,
    *,
    rule: type[Agent] | None = None,
    settings: Mapping[str, Any] = {},
    swept: Mapping[str, Sequence[Any]] = {},
) -> Agent:
    """The one place where a default agent is chosen. `swept` is the grid of a sweep that will vary it.

    A GPU runs only one-step rules.
    """
    may_plan = device == "cpu" and not binned
    agent = (_planner_for(world, by_episode) if may_plan else None) or defaults_for(world).agent
    if rule is None and not settings and not swept:
        return agent
    named, q_learning = {*settings, *swept}, defaults_for(world).agent
    if "rule" in swept:
        if settings:  # every rule starts from Q-learning's settings, and not all have a step size
            agent = q_learning.with_rule(min(swept["rule"], key=lambda each: each.counts_outcomes))
    elif rule is None and isinstance(settings.get("explore"), Follow):
        agent = agent.with_rule(Sarsa)  # Q-learning would not learn the policy's own values
    elif rule is not None:
        agent = rule() if getattr(rule, "has_own_defaults", False) else agent.with_rule(rule)
    elif not named <= agent.settings().keys():
        agent = q_learning
    if rule is MonteCarlo:  # whole returns must be averaged, and optimism can't lead an episode to its end
        agent = agent.replace(alpha=rule().alpha, explore=rule().explore, exploring_starts=world.finite)
    if rule is Reinforce and isinstance(world, FiniteWorld):  # a preference moves by alpha times a whole return
        largest = max(map(abs, survey_of(world).bounds(usual_gamma(world))))
        agent = agent.replace(alpha=min(_PREFERENCE_STEP / (largest or 1), 1))
    policies = {name: settings[name] for name in ("explore", "target") if name in settings and hasattr(agent, name)}
    if dataclasses.replace(agent, **policies).predicts:
        agent = agent.replace(gamma=None, initial=0.0, exploring_starts=False, explore=EpsilonGreedy(1.0))
        agent = agent if rule is MonteCarlo else agent.replace(alpha=VisitCount(0.7, patience=4))
    elif agent.alpha == 1 and ({"n", "lam"} & named or agent.settings().get("lam")):
        # A longer return is a sample, even without chance.
        agent = agent.replace(alpha=0.1)
        if agent.explore == EpsilonGreedy(0.0):  # a poor one undoes the optimism that would have explored
            agent = agent.replace(explore=EpsilonGreedy())
    return agent.replace(**settings)


def defaults_for(world: World) -> Defaults:
    """For Q-learning, and any other agent that names no budget."""
    if (own := world.defaults()) is not None:
        return own
    if isinstance(world, FiniteWorld):
        return _q_learning_for(world)
    explore = EpsilonGreedy(Linear(1.0, 0.05, steps=_UNKNOWN_WORLD_STEPS // 2))
    agent = QLearning(VisitCount(0.7, patience=4), world.gamma if world.gamma < 1 else 0.99, explore)
    return Defaults(agent, _UNKNOWN_WORLD_STEPS, Discretiser(10))


def filled_in(agent: Agent, world: World) -> Agent:
    """With the world's own for each setting that the agent leaves as None."""
    if agent.gamma is None:
        agent = agent.replace(gamma=usual_gamma(world) if agent.needs_discount else world.gamma)
    return agent.replace(horizon=_usual_horizon(world)) if agent.settings().get("horizon", 0) is None else agent


def _usual_horizon(world: World) -> int:
    """The time limit, or else long enough to get well beyond the best reward."""
    if world.max_episode_steps or not isinstance(world, FiniteWorld):
        return min(world.max_episode_steps or _UNKNOWN_WORLD_HORIZON, _LONGEST_HORIZON)
    return int(np.clip(2 * survey_of(world).lookahead(usual_gamma(world)).max(), _SHORTEST_HORIZON, _LONGEST_HORIZON))


def usual_gamma(world: World) -> float:
    """The discount of an agent that names none: the world's own, unless circling would then be as good as progress."""
    if not isinstance(world, FiniteWorld):
        return defaults_for(world).agent.gamma or 0.0
    if world.gamma < 1 or world.navigation:
        return world.gamma
    return 0.99 if survey_of(world).can_idle or survey_of(world).is_unbounded else 1.0


def budget_for(world: World, agent: Agent, num_envs: int) -> tuple[int, bool]:
    """The steps to train for, and whether to stop sooner once the planner finds the table optimal."""
    if isinstance(world, FiniteWorld) and isinstance(agent, CertaintyEquivalence):
        survey = survey_of(world)
        one_pass = survey.entries + num_envs * survey.most_actions  # each environment takes whole states
        return _PASSES_AT_RANDOM * one_pass if world.model.deterministic else _samples_for(world) + one_pass, False
    if isinstance(world, FiniteWorld) and (batch := first_plan(agent)):
        if world.model.deterministic:
            return _PASSES_BEFORE_GIVING_UP * max(batch, 2**15), True
        doublings = max(0, round(math.log2(_samples_for(world) / batch)))
        return (batch << doublings) * 65 // 64, False  # the rest is time to plan on the last batch
    if (steps := defaults_for(world).steps) is not None:
        return steps, False
    assert isinstance(world, FiniteWorld)
    # Several times what Q-learning needs. News travels about one move for each visit to every entry, and one move
    # for each round of a batch.
    survey = survey_of(world)
    lookahead = survey.lookahead(usual_gamma(world))
    uneven = 1 if world.navigation and world.navigation.moves.uniform else 8
    steps = int(2_000_000 + 24 * uneven * survey.entries * lookahead.mean() + 64 * num_envs * lookahead.max())
    return steps, not agent.predicts


def carrying_on(agent: Agent, old: World, new: World, by_episode: bool) -> Agent:
    """The agent with which training goes on in a changed world: itself, unless it was the old world's default.

    A default agent must then try every move again, as any may have become a shortcut. Q-learning's would not.
    """
    if not old.finite or defaults_for(old).agent not in (agent, getattr(agent, "otherwise", None)):
        return agent
    if not isinstance(agent, PrioritisedSweeping):
        return exact_planner_for(new, by_episode)
    if agent != agent_for(old):  # it has been given settings of its own
        return agent
    fresh = agent_for(new, by_episode=by_episode)
    alike = type(fresh) is type(agent) and fresh.explore == agent.explore
    return fresh if alike else exact_planner_for(new, by_episode)


def exact_planner_for(world: World, by_episode: bool) -> Agent:
    """The default agent that is right in any finite world. Episodes "in_turn" are single steps, and make no budget."""
    starts = by_episode or "in_turn"
    return CertaintyEquivalence(gamma=world.gamma, exploring_starts=starts, otherwise=defaults_for(world).agent)


def first_plan(agent: Agent) -> int:
    """How many steps the agent takes before its table means anything."""
    return agent.batch if isinstance(agent, PrioritisedSweeping) else 0


def _q_learning_for(world: FiniteWorld) -> Defaults:
    survey, gamma = survey_of(world), _own_gamma(world)
    # From its own starts, a greedy walk all but never reaches the outermost of its tied routes. Gymnasium's worlds
    # are small enough not to need more, and their learning curves are known ones.
    anywhere = world.gymnasium_id is None and bool((survey.worthwhile > (world.model.start > 0)).any())
    if not world.model.deterministic:
        gamma = usual_gamma(world)  # a barely discounted value would drown in the noise of single samples
        steps = max(4_000_000, int(survey.entries * 200 * max(20, survey.lookahead(gamma).mean())))
        alpha = Exponential(0.3, 0.0003, steps=steps)
        return Defaults(QLearning(alpha, gamma, EpsilonGreedy(0.15), survey.bounds(gamma)[1], anywhere), steps)
    # One sample says all there is about a move, so α is 1.
    if world.navigation or (gamma == 1 and survey.has_even_costs):
        # Values that start too high make each move look worth a try, until it is known not to be.
        return Defaults(QLearning(1.0, gamma, EpsilonGreedy(0.0), survey.bounds(gamma)[1], anywhere), None)
    # They come down by a step's cost a visit, though, and here that can be next to nothing. Values that start
    # too low rise at once, and moves are tried at random instead.
    return Defaults(QLearning(1.0, gamma, EpsilonGreedy(1.0), survey.bounds(gamma)[0], exploring_starts=True), None)


def _planner_for(world: World, by_episode: bool) -> Agent | None:
    """An agent that plans on its own counts, where that is right and Q-learning is not, or is right sooner."""
    if not isinstance(world, FiniteWorld):
        if (
            world.defaults() is not None
            or not is_discrete(world.observation_space)
            or np.prod(sizes_of(world, None)[1:], dtype=float) > _MOST_ENTRIES_TO_MODEL
        ):
            return None
        usual, gamma = defaults_for(world).agent, world.gamma if world.gamma < 1 else 0.999
        return PrioritisedSweeping(
            gamma=gamma, explore=usual.explore, planning=10, threshold=1e-6, within_limit=True, otherwise=usual
        )
    survey, chance, grid = survey_of(world), not world.model.deterministic, world.navigation
    if world.is_classic or world.defaults() is not None:  # these keep their own agent wherever it can be right
        is_defeated = survey.limit_defeats(defaults_for(world).agent.gamma or 0.0)
        return exact_planner_for(world, by_episode) if is_defeated else None
    if survey.needs_exact_planning:
        return exact_planner_for(world, by_episode)
    small = np.count_nonzero(survey.acting) <= LARGEST_FOR_Q_LEARNING and (not grid or grid.moves.uniform)
    if by_episode or (small and not chance):  # sweeping's episodes are single steps
        return None
    sweeping = partial(
        PrioritisedSweeping,
        gamma=world.gamma,
        initial=survey.bounds(world.gamma)[0],  # too low, so that the best states are settled first
        exploring_starts="in_turn",
        otherwise=defaults_for(world).agent,
    )
    if not chance:
        return sweeping(explore=LeastTried(), planning=64, threshold=0.0, batch=survey.entries)
    samples = _samples_for(world)
    return sweeping(
        explore=EpsilonGreedy(0.6),  # errors add up along the best moves, so those get the most samples
        planning=1024,  # so that values settle before further samples move them again
        threshold=1e-7 * survey.finest_reward,
        batch=samples >> int(math.log2(samples / (_FIRST_PASSES * survey.entries))),  # which doubles to `samples`
    )


def _samples_for(world: FiniteWorld) -> int:
    entries = survey_of(world).entries
    most = _MOST_SAMPLES // max(1, world.model.actions // 8)  # choosing among many actions is slow
    return max(min(_PASSES * entries, most), _FEWEST_SAMPLES, _FEWEST_PASSES * entries)


def _own_gamma(world: FiniteWorld) -> float:
    """The world's, or as near to it as keeps circling from being as good as progress."""
    if (usual := usual_gamma(world)) == world.gamma or not survey_of(world).needs_exact_planning:
        return world.gamma
    if not survey_of(world).is_unbounded:
        return _BARELY_DISCOUNTED
    # It looks about as far ahead as an episode lasts. Each tenfold of that takes ten times the planning.
    return max(usual, 1 - 1 / min(world.max_episode_steps or 1, _LONGEST_HORIZON))
