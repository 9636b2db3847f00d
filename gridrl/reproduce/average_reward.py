"""Sutton and Barto's access-control queue (example 10.2 and figure 10.5), which never ends."""

import itertools
import math
from collections.abc import Iterator, Sequence
from typing import Any

from gridrl.agents.rules import DifferentialQLearning
from gridrl.reproduce.finding import Finding, Trial, every, on_average, typical
from gridrl.solving import solve
from gridrl.worlds.finite.world import FiniteWorld

SERVERS, PRIORITIES, FREEING = 10, (1, 2, 4, 8), 0.06
_BEST_GAIN = 2.747642  # from value iteration that shares no code with gridrl


def access_control_world(servers: int = SERVERS, priorities: Sequence[int] = PRIORITIES) -> FiniteWorld:
    """A state is the free servers and the next customer's priority. Action 1 accepts, and is paid the priority."""

    def step(state: tuple[int, int], accepts: int) -> Any:
        free, priority = state
        if accepts and not free:
            return None
        busy, outcomes = servers - free + accepts, []
        for freed, following in itertools.product(range(busy + 1), priorities):
            chance = math.comb(busy, freed) * FREEING**freed * (1 - FREEING) ** (busy - freed) / len(priorities)
            outcomes.append((chance, (servers - busy + freed, following), priority * accepts, False))
        return outcomes

    states = list(itertools.product(range(servers + 1), priorities))
    return FiniteWorld.from_function(states, 2, step, states[-len(priorities) :], name="Access control")


def access_control(trial: Trial) -> Iterator[Finding]:
    world = access_control_world()
    yield every("queue: the planner's best gain", _BEST_GAIN, solve(world, average=True).gain or 0, 5e-7)
    result = trial.train(world, DifferentialQLearning(), runs=16, steps=2_000_000)
    yield on_average("queue: the learned rate", "=", _BEST_GAIN, result.memory["rate"][:, 0])
    yield typical("queue: the greedy policy's share of the best gain", ">=", 0.995, result.gain() / _BEST_GAIN)
    if trial.figures:
        from gridrl.view.charts import plots, style

        q = result.q.mean(axis=0).reshape(SERVERS + 1, len(PRIORITIES), 2)
        above, below = (figure := plots.new_figure((7.0, 6.0))).subplots(2, sharex=True, height_ratios=(1, 2))
        accepts = q.argmax(axis=2).T
        above.imshow(accepts, "Blues", origin="lower", aspect="auto", clim=(0, 3))
        for (row, free), accepted in zip(itertools.product(*map(range, accepts.shape)), accepts.flat, strict=True):
            above.text(free, row, "accept" if accepted else "reject", ha="center", va="center", size="small")
        for number, priority in enumerate(PRIORITIES):
            below.plot(q[:, number].max(axis=1), label=f"priority {priority}", **style.line_style(number))
        style.dress(above, "Access control, by the mean table of 16 runs", "", "priority")
        style.dress(below, "", "free servers", "differential value of the best action")
        above.set_yticks(range(len(PRIORITIES)), map(str, PRIORITIES))
        above.grid(False)
        below.set_xticks(range(SERVERS + 1))
        below.legend(frameon=False)
        trial.keep("queue", figure)
