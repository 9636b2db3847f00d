"""n-step returns (Sutton and Barto, chapter 7). They bootstrap where a time limit cuts an episode off."""

from collections.abc import Mapping
from typing import Any

from gridrl.agents.parts import Array, Part, Sizes
from gridrl.agents.rules.kept_steps import keep, kept_steps
from gridrl.agents.rules.step import Step
from gridrl.agents.tables.table import Table
from gridrl.compile.jit import index, inlined, product
from gridrl.compile.maths import F
from gridrl.compile.stages.program import View

MOST_STEPS = 2**20


def _window(sizes: Sizes, settings: Mapping[str, Any]) -> dict[str, Array]:
    return {
        "window": kept_steps(sizes, 1 << (settings["n"] - 1).bit_length())
    }  # a power of two, to wrap round by a mask


@inlined
def _n_step(q: Table, step: Step, settings: View, window: Any, bootstrap: F) -> None:
    mask, oldest, ends = len(window) - 1, step.time + 1 - settings.n, step.terminated | step.truncated
    keep(window[index(step.time & mask)], step)
    target = F(0) if step.terminated else bootstrap
    if ends:
        for time in range(step.time, max(oldest, 0) - 1, -1):
            kept = window[index(time & mask)]
            target = kept["reward"] = kept["reward"] + product(settings.gamma, target)
        for time in range(max(oldest, 0), step.time + 1):
            kept = window[index(time & mask)]
            q.learn(kept["state"], kept["action"], kept["reward"])
    elif oldest >= 0:
        for back in range(settings.n):
            target = window[index((step.time - back) & mask)]["reward"] + product(settings.gamma, target)
        kept = window[index(oldest & mask)]
        q.learn(kept["state"], kept["action"], target)


@inlined
def n_step_sarsa(q: Table, step: Step, settings: View, memory: View) -> None:
    _n_step(q, step, settings, memory.window, q[step.next_state, step.next_action])


@inlined
def n_step_expected_sarsa(q: Table, step: Step, settings: View, memory: View) -> None:
    _n_step(q, step, settings, memory.window, F(step.expected_value))


SARSA = Part(n_step_sarsa, needs=("next_action",), memory=_window)
EXPECTED_SARSA = Part(n_step_expected_sarsa, needs=("expected_value",), memory=_window)
