"""Dyna-Q and Dyna-Q+ (Sutton 1990): Q-learning that also replays what each move last did."""

import math
from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass
from typing import Any

import numpy as np

from gridrl.agents.agent import MOST_PLANNING, Agent
from gridrl.agents.parts import Array, Part, Sizes
from gridrl.agents.rules.q_learning import q_learning
from gridrl.agents.rules.step import Step
from gridrl.agents.tables.table import Table
from gridrl.agents.tables.values import ILLEGAL
from gridrl.checks import real_number, whole_number
from gridrl.compile.jit import index, inlined, product
from gridrl.compile.maths import F
from gridrl.compile.stages.program import View

# Knuth's 64-bit linear congruential generator. A fresh word for each replay would be a third of its cost.
_MULTIPLIER, _INCREMENT = np.uint64(6364136223846793005), np.uint64(1442695040888963407)
_MOVE = np.dtype(
    [("state", "i4"), ("action", "i4"), ("next_state", "i4"), ("reward", "f4"), ("discount", "f4"), ("tried", "i8")],
    align=True,
)


def _model(sizes: Sizes, settings: Mapping[str, Any]) -> dict[str, Array]:
    entries = sizes.states * sizes.actions
    below = {"state": sizes.states, "action": sizes.actions, "next_state": sizes.states}
    return {
        "moves": Array((entries,), _MOVE, below=below),  # in the order first seen
        "seen": Array((1,), np.int64, below=entries + 1),
        "places": Array((sizes.states, sizes.actions), np.int32, below=entries + 1),  # in the moves, from 1
        "clock": Array((1,), np.int64),
        "planned": Array((1,), np.int64, counts_updates=True),
    }


@inlined
def _move(memory: View, state: int, action: int, gamma: F) -> Any:
    """The model's record of a move. One that is new stays in place and pays nothing."""
    if memory.places[state, action] == 0:
        memory.places[state, action] = memory.seen[0] = min(memory.seen[0] + 1, len(memory.moves))
        move = memory.moves[index(memory.seen[0] - 1)]
        move["state"], move["action"], move["next_state"], move["discount"] = state, action, state, gamma
    return memory.moves[index(memory.places[state, action] - 1)]


@inlined
def dyna_q(q: Table, step: Step, settings: View, memory: View) -> None:
    q_learning(q, step, settings, memory)
    now = memory.clock[0] = memory.clock[0] + 1
    if settings.bonus > 0 and memory.places[step.state, step.action] == 0:
        for action in range(q.actions):  # so that moves never tried earn the bonus too
            if q[step.state, action] != ILLEGAL:
                _move(memory, step.state, action, settings.gamma)
    move = _move(memory, step.state, step.action, settings.gamma)
    move["next_state"], move["reward"], move["tried"] = step.next_state, step.reward, now
    move["discount"] = F(0) if step.terminated else settings.gamma
    seen, dice = index(memory.seen[0]), index(step.random.word())
    for _ in range(settings.planning):
        dice = dice * _MULTIPLIER + _INCREMENT
        move = memory.moves[(dice >> index(32)) * seen >> index(32)]
        reward = move["reward"]
        if settings.bonus > 0:
            reward += product(settings.bonus, F(math.sqrt(F(now - move["tried"]))))
        q.learn(move["state"], move["action"], reward + product(move["discount"], q.best(move["next_state"])))
    memory.planned[0] += settings.planning


@dataclass(frozen=True, repr=False)
class DynaQ(Agent):
    """Q-learning that, after each step, also learns from moves that it remembers.

    It remembers only what a move last did, which suits a world that changes. For chance, see `PrioritisedSweeping`.

    Args:
        planning: how many remembered moves to learn from after each step.
        bonus: Dyna-Q+'s κ. A move that was last tried τ steps ago is remembered as paying κ√τ more.

    Examples:
        >>> gridrl.train(gridrl.Warehouse(), gridrl.DynaQ(planning=50), steps=100, seed=0).updates
        5100
    """

    _: KW_ONLY
    planning: int = 5
    bonus: float = 0.0
    takes_tiles = False

    def __post_init__(self) -> None:
        super().__post_init__()
        self._set("planning", whole_number("planning", self.planning, 0, MOST_PLANNING))
        self._set("bonus", real_number("bonus", self.bonus, 0))

    @property
    def rule(self) -> Part:
        return Part(dyna_q, memory=_model, lanes=1)

    @property
    def planned_updates(self) -> int:
        return self.planning

    def forget(self, memory: Mapping[str, Any], state: int, action: int) -> None:
        moves, places, seen = memory["moves"], memory["places"], memory["seen"]
        if place := places[state, action]:
            seen -= 1
            last = moves[place - 1] = moves[seen[0]]
            places[last["state"], last["action"]], places[state, action] = place, 0
            moves[seen[0]] = 0
