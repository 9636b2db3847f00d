"""Prioritised sweeping (Moore and Atkeson 1993), with expected updates over a model counted from samples.

A state's `value` is what its predecessors were last told. It is queued by how far its best action has since moved.
From start values that are too low, that is the order of Dijkstra's algorithm.

A batch moves nearly every state a little. To keep the queue short, changes below a `bar` then wait outside it, and the
bar is lowered whenever the queue runs out.
"""

from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass
from typing import Any

import numpy as np

from gridrl.agents.agent import MOST_PLANNING
from gridrl.agents.parts import Array, Part, Sizes
from gridrl.agents.rules.counting import ENDED, Counting, count, counts
from gridrl.agents.rules.step import Step
from gridrl.agents.tables.table import Table
from gridrl.checks import one_of, real_number, whole_number
from gridrl.compile.jit import i64, index, inlined
from gridrl.compile.prefetch import prefetch
from gridrl.compile.stages.program import View
from gridrl.errors import GridrlError

_LEAST_CHANCE_OF_LEAVING = 1e-9
# As shares of a value: changes that could go round a loop for ever, and those that a float32 table barely shows.
_ROUNDING_64, _ROUNDING_32 = 2.0**-46, 2.0**-20
_BAR = 2.0**-10  # as a share of the largest change

# The list of moves into a state has links, and `~number` for each entry that first led there. Places count from 1.
_STATE = np.dtype([("value", "f8"), ("first_into", "i4"), ("place", "i4")])
_QUEUED = np.dtype([("priority", "f8"), ("state", "i4")])


def _model(sizes: Sizes, settings: Mapping[str, Any]) -> dict[str, Array]:
    states, into = sizes.states, ("links", sizes.states * sizes.actions)
    return counts(sizes, implied=True) | {
        "states": Array((states,), _STATE, below={"first_into": into, "place": states + 1}),
        "seen": Array((states,), np.bool_),
        "queue": Array((states + 2,), _QUEUED, below={"state": states}),  # a binary heap
        "queued": Array((1,), np.int64, below=states + 1),
        "bar": Array((1,), np.float64),
        "clock": Array((2,), np.int64),  # the steps so far, and when the last batch was taken in
        "planned": Array((1,), np.int64, counts_updates=True),
    }


@inlined
def prioritised_sweeping(q: Table, step: Step, settings: View, memory: View) -> None:
    gamma, slight = np.float64(settings.gamma), _ROUNDING_32 if settings.threshold else _ROUNDING_64
    if _count(q, step, memory) and not settings.batch:
        _back_up(q, memory, step.state, step.action, gamma)
    if not settings.batch:  # even after a repeat, since a mask may have ruled out the state's best action
        memory.bar[0] = settings.threshold
        _enqueue(memory, step.state, _change(q, memory, step.state, slight))
    memory.clock[0] += 1
    takes_batch = settings.batch > 0 and memory.clock[0] >= max(settings.batch, 2 * memory.clock[1])
    if takes_batch:
        memory.clock[1] = memory.clock[0]
        for number in range(len(memory.entries)):
            if memory.entries[number]["tries"]:
                _back_up(q, memory, number // q.actions, number % q.actions, gamma)
    if takes_batch or (memory.bar[0] > settings.threshold and memory.queued[0] == 0):
        _lower_bar(q, memory, settings.threshold, slight)
    for _ in range(settings.planning):
        if memory.queued[0] == 0:
            break
        _pass_on(q, memory, _dequeue(memory), gamma, slight)


def _model_and_episodes(sizes: Sizes, settings: Mapping[str, Any]) -> dict[str, Array]:
    return _model(sizes, settings) | {
        "starts": Array((sizes.states,), np.int64),  # how many episodes began in each state
        "longest": Array((2,), np.int64),  # the most steps that an episode had while not cut off, and when cut off
        "swept": Array((sizes.states, sizes.actions), np.float32),  # the table, while a plan stands in its place
    }


@inlined
def sweeping_within_limit(q: Table, step: Step, settings: View, memory: View) -> None:
    """It only counts more. The plan is made whenever training stops, in `gridrl.training.counted_models`."""
    prioritised_sweeping(q, step, settings, memory)
    memory.starts[index(step.state)] += step.time == 0
    memory.longest[index(step.truncated)] = max(memory.longest[index(step.truncated)], step.time + 1)


@inlined
def _lower_bar(q: Table, memory: View, threshold: float, slight: float) -> None:
    """Set it by the largest change, and queue the states whose changes are above it."""
    largest = 0.0
    for state in range(len(memory.states)):
        largest = max(largest, _change(q, memory, state, slight))
    memory.bar[0] = max(threshold, largest * _BAR)
    if largest > memory.bar[0]:
        for state in range(len(memory.states)):
            _enqueue(memory, state, _change(q, memory, state, slight))


@inlined
def _pass_on(q: Table, memory: View, state: Any, gamma: float, slight: float) -> None:
    memory.states[index(state)]["value"], into = _best(q, memory, state), memory.states[index(state)]["first_into"]
    while into:
        number = index(~into if into < 0 else memory.links[index(into)]["entry"])
        into = memory.entries[number]["next_into"] if into < 0 else memory.links[index(into)]["next_into"]
        before, action = i64(number // index(q.actions)), i64(number % index(q.actions))
        old, known = np.float64(q[before, action]) + memory.entries[number]["extra"], memory.states[index(before)]
        _back_up(q, memory, before, action, gamma)
        new, told = np.float64(q[before, action]) + memory.entries[number]["extra"], known["value"]
        # The state's other moves matter only if this one may have been the best, and has fallen.
        if new < old and (known["place"] or old >= told - memory.bar[0] - slight * abs(told)):
            _enqueue(memory, before, _change(q, memory, before, slight))
        elif new - told > slight * abs(told):
            _enqueue(memory, before, new - told)
            # Moves often go both ways, so its turn will need the states that it leads to, which may be in no cache.
            for move in range(before * q.actions, (before + 1) * q.actions):
                near = max(~i64(memory.entries[index(move)]["first_from"]), 0)
                prefetch(memory.entries, near * q.actions, q.actions)
                prefetch(memory.states, near, 1)
                prefetch(q.values, q.slot(near, 0, 0), 1)
        memory.planned[0] += 1


@inlined
def _count(q: Table, step: Step, memory: View) -> bool:
    """Whether the step changes the model. An exact repeat doesn't, and its total is a product, so as not to drift."""
    number, reached = step.state * q.actions + step.action, memory.states[index(step.next_state)]
    entry, outcome = memory.entries[index(number)], ENDED if step.terminated else step.next_state
    if entry["tries"] and entry["first_from"] == ~outcome and entry["total_reward"] == entry["tries"] * step.reward:
        entry["tries"], entry["total_reward"] = entry["tries"] + 1, (entry["tries"] + 1) * step.reward
        return False
    for state in (step.state, step.next_state):
        if not memory.seen[index(state)]:
            memory.seen[index(state)], memory.states[index(state)]["value"] = True, q.best(state)
    if not (entry["tries"] or step.terminated):
        entry["first_from"], entry["next_into"], reached["first_into"] = ~outcome, reached["first_into"], ~number
    new = count(memory, number, step)
    if new and not step.terminated:
        memory.links[index(new)]["next_into"], reached["first_into"] = reached["first_into"], new
    return True


@inlined
def _back_up(q: Table, memory: View, state: Any, action: Any, gamma: float) -> None:
    entry, ahead, staying = memory.entries[index(state * q.actions + action)], 0.0, 0.0
    link, tries, rest = entry["first_from"], np.float64(entry["tries"]), np.float64(entry["tries"])
    while link:
        counted = memory.links[index(max(link, 0))]  # link 0 is blank
        outcome, times = (counted["next_state"], np.float64(counted["count"])) if link > 0 else (~link, rest)
        if outcome == state:
            staying = gamma * times
        elif outcome != ENDED:
            ahead += times * memory.states[index(outcome)]["value"]
        link, rest = counted["next_from"], rest - times
    leaving = entry["total_reward"] + gamma * ahead
    q[state, action] = (leaving + staying * memory.states[index(state)]["value"]) / tries
    # The value of repeating the action until it leads elsewhere has the same maximum, and needs no iterating.
    entry["extra"] = leaving / max(tries - staying, _LEAST_CHANCE_OF_LEAVING * tries) - q[state, action]


@inlined
def _best(q: Table, memory: View, state: Any) -> float:
    """`extra` also has the digits that the table lacks, or rounding would add up along a long route."""
    best = -np.inf  # `max` keeps it in preference to a forgotten move's NaN
    for action in range(q.actions):
        best = max(best, np.float64(q[state, action]) + memory.entries[index(state * q.actions + action)]["extra"])
    return best


@inlined
def _change(q: Table, memory: View, state: Any, slight: float) -> float:
    told = memory.states[index(state)]["value"]
    change = abs(_best(q, memory, state) - told) if memory.seen[index(state)] else 0.0
    return change if change > slight * abs(told) else 0.0


@inlined
def _enqueue(memory: View, state: Any, priority: float) -> None:
    queue, place = memory.queue, i64(memory.states[index(state)]["place"])
    if priority > (queue[index(place)]["priority"] if place else memory.bar[0]):
        if not place:
            place = memory.queued[0] = min(memory.queued[0] + 1, len(memory.states))
        while place > 1 and queue[index(place >> 1)]["priority"] < priority:
            _put(memory, place, queue[index(place >> 1)]["priority"], queue[index(place >> 1)]["state"])
            place >>= 1
        _put(memory, place, priority, state)


@inlined
def _dequeue(memory: View) -> int:
    queue, left, place = memory.queue, memory.queued[0] - 1, 1
    top, priority, last = queue[1]["state"], queue[index(left + 1)]["priority"], queue[index(left + 1)]["state"]
    while 2 * place <= left:
        child = 2 * place + (queue[index(2 * place + 1)]["priority"] > queue[index(2 * place)]["priority"])
        if child > left or queue[index(child)]["priority"] <= priority:
            break
        _put(memory, place, queue[index(child)]["priority"], queue[index(child)]["state"])
        place = child
    _put(memory, place, priority, last)
    memory.queued[0], memory.states[index(top)]["place"] = left, 0
    return top


@inlined
def _put(memory: View, place: Any, priority: float, state: Any) -> None:
    queued = memory.queue[index(place)]
    queued["priority"], queued["state"], memory.states[index(state)]["place"] = priority, state, place


@dataclass(frozen=True, repr=False)
class PrioritisedSweeping(Counting):
    """Counts what each move does, and plans on those counts wherever values have changed most.

    Each update is an expectation over the outcomes seen, so it needs no step size.

    Args:
        planning: after each step, the most states whose predecessors are updated.
        threshold: a smaller change in a state's value is not passed on, nor one too slight for the float32 table to
            show clearly. 0 passes on every change.
        batch: 0 takes in each sample at once. Otherwise samples are taken in after this many steps, and then each time
            that the steps have doubled, which is much quicker where they are many.
        within_limit: whenever training stops, search the counted model for a table that earns more within the time
            limit, from the states in which its own episodes began.
        otherwise: set only by `default_agent`: the agent that takes its place when given Q-learning's settings.

    Examples:
        >>> gridrl.train(gridrl.Warehouse(), gridrl.PrioritisedSweeping(initial=100), seed=0).optimal
        True
    """

    _: KW_ONLY
    planning: int = 5
    threshold: float = 1e-4
    batch: int = 0
    within_limit: bool = False

    def __post_init__(self) -> None:
        super().__post_init__()
        self._set("planning", whole_number("planning", self.planning, 0, MOST_PLANNING))
        self._set("threshold", real_number("threshold", self.threshold, 0))
        self._set("batch", whole_number("batch", self.batch, 0))
        self._set("within_limit", one_of("within_limit", self.within_limit, (False, True)))
        if self.within_limit and self.exploring_starts:
            raise GridrlError("within_limit learns from the world's own episodes, so it takes no exploring_starts")

    @property
    def rule(self) -> Part:
        if self.within_limit:
            return Part(sweeping_within_limit, memory=_model_and_episodes, lanes=1)
        return Part(prioritised_sweeping, memory=_model, lanes=1)

    @property
    def planned_updates(self) -> int:
        return self.planning

    def forget(self, memory: Mapping[str, Any], state: int, action: int) -> None:
        memory["entries"].reshape(len(memory["states"]), -1)[state, action]["total_reward"] = -np.inf
