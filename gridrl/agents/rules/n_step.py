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
_MOST_UNROLLED = 8


def _window(sizes: Sizes, settings: Mapping[str, Any]) -> dict[str, Array]:
    """The last n steps, newest first. Each moves along at every step, so that it is in the same place in every lane."""
    length = (settings["n"],)
    return {
        "states": Array(length, np.int32 if sizes.states < 2**31 else np.int64, "environment", below=sizes.states),
        "actions": Array(length, np.int32, "environment", below=sizes.actions),
        "rewards": Array(length, np.float32, "environment"),
    }


@inlined
def _slide(q: Table, step: Step, settings: View, memory: View, target: F) -> None:
    """Take the step into the window, and learn from the oldest in it."""
    n, states, actions, rewards = settings.n, memory.states, memory.actions, memory.rewards
    span = n if n <= _MOST_UNROLLED or n <= step.time else step.time + 1
    for back in range(span - 1, 0, -1):
        states[back], actions[back], rewards[back] = states[back - 1], actions[back - 1], rewards[back - 1]
    states[0], actions[0], rewards[0] = step.state, step.action, step.reward
    for back in range(span):
        target = rewards[back] + product(settings.gamma, target)
    q.learn_if((step.time >= n - 1) > (step.terminated | step.truncated), states[n - 1], actions[n - 1], target)


@inlined
def _flush(q: Table, step: Step, settings: View, memory: View, bootstrap: F) -> None:
    """Learn from all that are left, oldest first."""
    left, rewards, target = min(settings.n, step.time + 1), memory.rewards, F(0) if step.terminated else bootstrap
    for back in range(left):
        target = rewards[back] = rewards[back] + product(settings.gamma, target)
    for back in range(left - 1, -1, -1):
        q.learn(memory.states[back], memory.actions[back], rewards[back])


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
    short = n <= _MOST_UNROLLED
    shared: dict[str, Any] = {"needs": (bootstrap,), "memory": _window, "at_end": flush, "skips": True}
    return Part(slide, one_step=short, constants=("n",) * short, **shared)
