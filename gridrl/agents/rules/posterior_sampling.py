"""Posterior sampling (Strens 2000; Osband, Russo and Van Roy 2013): act as if a model drawn from beliefs were true.

A move's next state has a Dirichlet posterior, so each chance is a gamma number over their sum. The prior's part of it
is dealt out by breaking a stick (Sethuraman 1994), which takes a few draws however many states there are.
"""

import math
from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass, field
from typing import Any

import numpy as np

from gridrl.agents.agent import Agent
from gridrl.agents.explorers.best_in_sample import BestInSample, sample_memory
from gridrl.agents.explorers.explorer import Explorer
from gridrl.agents.parts import Array, Part, Sizes
from gridrl.agents.rules.counting import Counting, count, counts
from gridrl.agents.rules.step import Step
from gridrl.agents.tables.table import Table
from gridrl.agents.tables.values import ILLEGAL
from gridrl.checks import real_number, whole_number
from gridrl.compile.draws import Random
from gridrl.compile.jit import index, inlined
from gridrl.compile.stages.program import View
from gridrl.errors import GridrlError

_SMALLEST_PIECE = 1e-3  # a smaller chance is not broken further, and goes whole to one state
_PIECE = np.dtype([("entry", "u4"), ("next_state", "u4"), ("chance", "f4")])


def _memory(sizes: Sizes, settings: Mapping[str, Any]) -> dict[str, Array]:
    counted, entries = counts(sizes), sizes.states * sizes.actions
    drawn = {  # written afresh before each plan
        "rewards": Array((entries,), np.float32),
        "chances": Array(counted["links"].shape, np.float32, grows_with="linked"),
        "pieces": Array((entries * math.ceil(8 + 8 * settings["prior"]),), _PIECE),
        "values": Array((sizes.states,), np.float32),
    }
    plan = Array((settings["horizon"], entries), np.float32, "environment")  # by time, each entry's value
    return counted | drawn | sample_memory(sizes, settings) | {"plan": plan}


@inlined
def posterior_sampling(q: Table, step: Step, settings: View, memory: View) -> None:
    count(memory, step.state * q.actions + step.action, step)
    time = 0 if step.terminated | step.truncated else (step.time + 1) % settings.horizon
    if time == 0:
        _back_up_means(q, settings, memory)
        _plan(q, _draw_model(q, step.random, settings, memory), settings, memory)
    first, last = (step.next_state, step.next_state + 1) if time else (0, len(memory.sample))
    for state in range(first, last):
        for action in range(q.actions):
            memory.sample[index(state), action] = memory.plan[index(time), index(state * q.actions + action)]


@inlined
def _back_up_means(q: Table, settings: View, memory: View) -> None:
    """One sweep of value iteration on the model as it was counted."""
    for number in range(len(memory.entries)):
        entry, (state, action) = memory.entries[number], divmod(number, q.actions)
        if entry["tries"] and q[state, action] != ILLEGAL:
            ahead, found = 0.0, entry["first_from"]
            while found:
                link = memory.links[index(found)]
                ahead, found = ahead + link["count"] * q.best(link["next_state"]), link["next_from"]
            q[state, action] = (entry["total_reward"] + settings.gamma * ahead) / entry["tries"]


@inlined
def _draw_model(q: Table, random: Random, settings: View, memory: View) -> int:
    """Returns how many pieces the prior's chances were broken into."""
    pieces, prior = 0, np.float64(settings.prior)
    for number in range(len(memory.entries)):
        entry, (state, action) = memory.entries[number], divmod(number, q.actions)
        mean, deviation = entry["total_reward"] / (entry["tries"] + 1), settings.noise / np.sqrt(entry["tries"] + 1)
        memory.rewards[number] = ILLEGAL if q[state, action] == ILLEGAL else random.normal(mean, deviation)
        priors_share = _draw_chances(entry, prior, random, memory) if entry["tries"] else 1.0
        pieces = _deal_out(priors_share, number, pieces, prior, random, memory)
    return pieces


@inlined
def _draw_chances(entry: Any, prior: float, random: Random, memory: View) -> float:
    """Of the outcomes that were seen. Returns the chance that is left for the prior."""
    total = priors_weight = np.float64(random.gamma(prior))
    endings, found = np.int64(entry["tries"]), entry["first_from"]
    while found:
        link = memory.links[index(found)]
        memory.chances[index(found)] = weight = random.gamma(np.float64(link["count"]))
        total, endings, found = total + weight, endings - link["count"], link["next_from"]
    total += random.gamma(np.float64(endings)) if endings > 0 else 0.0
    found = entry["first_from"]
    while found:
        memory.chances[index(found)] /= total
        found = memory.links[index(found)]["next_from"]
    return priors_weight / total


@inlined
def _deal_out(chance: float, entry: int, pieces: int, prior: float, random: Random, memory: View) -> int:
    """Break a chance into further pieces, each for a random state. Returns how many pieces there now are."""
    last = pieces + len(memory.pieces) // len(memory.entries) - 1
    while chance > 0:
        left = chance * random.uniform() ** (1 / prior) if pieces < last and chance > _SMALLEST_PIECE else 0.0
        piece = memory.pieces[index(pieces)]
        piece["entry"], piece["next_state"] = entry, random.integers(len(memory.values))
        piece["chance"], chance, pieces = chance - left, left, pieces + 1
    return pieces


@inlined
def _plan(q: Table, pieces: int, settings: View, memory: View) -> None:
    """Backward induction. `values` has each state's discounted value, a step later."""
    values = memory.values
    for state in range(len(values)):
        values[state] = 0
    for time in range(settings.horizon - 1, -1, -1):
        plan = memory.plan[index(time)]
        for number in range(len(plan)):
            plan[number] = memory.rewards[number]
        for found in range(1, memory.linked[0] + 1):
            link = memory.links[index(found)]
            plan[index(link["entry"])] += memory.chances[index(found)] * values[index(link["next_state"])]
        for number in range(pieces):
            piece = memory.pieces[index(number)]
            plan[piece["entry"]] += piece["chance"] * values[piece["next_state"]]
        for state in range(len(values)):
            best = ILLEGAL
            for action in range(q.actions):
                best = max(best, plan[index(state * q.actions + action)])
            values[state] = settings.gamma * best


@dataclass(frozen=True, repr=False)
class PosteriorSampling(Counting):
    """Before each episode, draws a model that its samples leave plausible, and then acts optimally for that model.

    Its table holds the values of the model as counted. The drawn values that it acts on are `memory["sample"]`.

    Args:
        horizon: how many steps it plans for, after which it draws again. By default it is the world's time limit.
        prior: how many samples the belief that a move may lead anywhere is worth. Each state's Dirichlet parameter
            is `prior / states`.
        noise: the standard deviation that it assumes of a reward about its mean, and at first of the mean about 0.
        otherwise: as for `PrioritisedSweeping`; leave it out.

    Examples:
        >>> river = gridrl.RiverSwim(3, max_episode_steps=10)
        >>> gridrl.train(river, gridrl.PosteriorSampling(), episodes=50, seed=0).q[0].argmax(axis=1)
        array([1, 1, 1])
    """

    explore: Explorer = field(default=BestInSample())
    _: KW_ONLY
    horizon: int | None = None
    prior: float = 1.0
    noise: float = 1.0
    has_own_defaults = True

    def __post_init__(self) -> None:
        super().__post_init__()
        if not isinstance(self.explore, BestInSample):
            raise GridrlError("PosteriorSampling acts on the models that it draws, so it takes no explorer")
        if self.horizon is not None:
            self._set("horizon", whole_number("horizon", self.horizon, 1, 2**20))
        self._set("prior", real_number("prior", self.prior, 1e-6, 1000))
        self._set("noise", real_number("noise", self.noise, 0))

    @property
    def rule(self) -> Part:
        return Part(posterior_sampling, memory=_memory, lanes=1)

    @property
    def planned_updates(self) -> int:
        return 1024  # it depends on the table's size, but a step is never cheap

    @classmethod
    def _taking(cls, settings: dict[str, Any]) -> Agent:
        return super()._taking(settings | {"explore": BestInSample()})
