"""n-step returns (Sutton and Barto, chapter 7). They bootstrap where a time limit cuts an episode off."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from gridrl.agents.parts import Array, Part, Sizes
from gridrl.agents.rules.step import Step
from gridrl.agents.tables.table import Table
from gridrl.compile.jit import inlined, product
from gridrl.compile.maths import F
from gridrl.compile.stages.program import View

MOST_STEPS = 2**20
MOST_SHIFTED = 8


def _window(sizes: Sizes, settings: Mapping[str, Any]) -> dict[str, Array]:
    """The last n steps. A short window shifts, so that its places are alike in every lane. A long one is a ring."""
    n = settings["n"]
    length = (n if n <= MOST_SHIFTED else 1 << (n - 1).bit_length(),)  # a power of two wraps round by a mask
    return {
        "states": Array(length, np.int32 if sizes.states < 2**31 else np.int64, "environment", below=sizes.states),
        "actions": Array(length, np.int32, "environment", below=sizes.actions),
        "rewards": Array(length, np.float32, "environment"),
    }


@inlined
def _place(step: Step, settings: View, memory: View, back: int) -> int:
    """Where the step that was made `back` steps ago is."""
    return back if settings.n <= MOST_SHIFTED else (step.time - back) & (memory.rewards.size - 1)


@inlined
def _slide(q: Table, step: Step, settings: View, memory: View, target: F) -> None:
    """Take the step into the window, and learn from the oldest in it."""
    n, states, actions, rewards = settings.n, memory.states, memory.actions, memory.rewards
    if n <= MOST_SHIFTED:
        for back in range(n - 1, 0, -1):
            states[back], actions[back], rewards[back] = states[back - 1], actions[back - 1], rewards[back - 1]
    newest, oldest = _place(step, settings, memory, 0), _place(step, settings, memory, n - 1)
    states[newest], actions[newest], rewards[newest] = step.state, step.action, step.reward
    due = (step.time >= n - 1) > (step.terminated | step.truncated)
    if n <= MOST_SHIFTED or due:
        for back in range(n):
            target = rewards[_place(step, settings, memory, back)] + product(settings.gamma, target)
    q.learn_if(due, states[oldest], actions[oldest], target)


@inlined
def _flush(q: Table, step: Step, settings: View, memory: View, bootstrap: F) -> None:
    """Learn from all that are left, oldest first."""
    left, rewards, target = min(settings.n, step.time + 1), memory.rewards, F(0) if step.terminated else bootstrap
    for back in range(left):
        place = _place(step, settings, memory, back)
        target = rewards[place] = rewards[place] + product(settings.gamma, target)
    for back in range(left - 1, -1, -1):
        place = _place(step, settings, memory, back)
        q.learn(memory.states[place], memory.actions[place], rewards[place])


@inlined
def _slide_sampled(q: Table, step: Step, settings: View, memory: View) -> None:
    _slide(q, step, settings, memory, q[step.next_state, step.next_action])


@inlined
def _flush_sampled(q: Table, step: Step, settings: View, memory: View) -> None:
    _flush(q, step, settings, memory, q[step.next_state, step.next_action])


@inlined
def _slide_expected(q: Table, step: Step, settings: View, memory: View) -> None:
    _slide(q, step, settings, memory, F(step.expected_value))


@inlined
def _flush_expected(q: Table, step: Step, settings: View, memory: View) -> None:
    _flush(q, step, settings, memory, F(step.expected_value))


def rule(n: int, bootstrap: str) -> Part:
    """It bootstraps from the "next_action", or from the "expected_value"."""
    slide, flush = (
        (_slide_sampled, _flush_sampled) if bootstrap == "next_action" else (_slide_expected, _flush_expected)
    )
    short = n <= MOST_SHIFTED
    shared: dict[str, Any] = {"needs": (bootstrap,), "memory": _window, "at_end": flush, "skips": True}
    return Part(slide, one_step=short, constants=("n",) * short, **shared)
