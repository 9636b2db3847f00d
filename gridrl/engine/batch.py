"""What a batch of agents needs of the engine, worked out before anything is allocated."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from gridrl.agents.agent import Agent
from gridrl.agents.parts import Part, Sizes
from gridrl.agents.schedules import Schedule, VisitCount, first_value
from gridrl.checks import fits_in_memory
from gridrl.engine import memory
from gridrl.engine.records import CURVE_POINT
from gridrl.errors import GridrlError, TooLargeError

SCHEDULED = "alpha", "exploration"  # the two settings that may have schedules

_MOST_ENTRIES = 2**31 - 1  # in one run's table
_BYTES_PER_RUN, _BYTES_PER_ENV = 256, 72  # of their state, roughly
_SMALL_STEP = 2.0**-12  # float32 keeps only half the digits of a step of this size
_LARGEST = 3e38
_BY_PROBABILITY = {"expected_value", "probability"}
_CONSTANT = VisitCount(0)


class Agents:
    """Agents that share a kernel: a rule and a kind of explorer.

    Attributes:
        needs: what the engine works out for them, of `parts.NEEDS`.
        settings, memory_keys: for the "rule" and the "explorer", by the name that its code uses, a column or an array.
        scheduled: for each "step" and each "episode", the settings that then move on.
        precise: whether step sizes may get too small for float32 alone, as they may in a user's rule that can count.
    """

    def __init__(self, agents: Sequence[Agent], sizes: Sizes, count_visits: bool = False) -> None:
        first = agents[0]
        self.each, self.sizes, self.estimates = agents, sizes, first.estimates
        self.rule, self.explorer = first.rule, first.explore.part
        self.needs = {*self.rule.needs, *self.explorer.needs}
        if self.explorer.mean is None and (self.needs & _BY_PROBABILITY or first.stands_for == "explorer"):
            raise GridrlError(
                f"{type(first).__name__} needs the chance of each action, which {type(first.explore).__name__} "
                "doesn't state; use a built-in explorer"
            )
        self.needs |= {*self.rule.may_need} - (set() if self.explorer.mean else _BY_PROBABILITY)
        self.alpha_by_visits = (
            any(isinstance(agent.alpha, VisitCount) for agent in agents) > self.rule.counts_own_updates
        )
        self.counts_visits = count_visits or "visits" in self.needs or self.alpha_by_visits
        self.planning = max(agent.planned_updates for agent in agents)
        schedules = [(name, each) for agent in agents for name, each in _scheduled(agent) if isinstance(each, Schedule)]
        self.scheduled = {
            unit: sorted({name for name, each in schedules if _unit(each) == unit}) for unit in ("step", "episode")
        }
        parameter = first.explore.parameter
        self.settings = {
            "rule": {name: name if name == "alpha" else f"rule.{name}" for name in _numbers(first.rule_settings())},
            "explorer": {
                name: "exploration" if name == parameter and _is_real(value) else f"explorer.{name}"
                for name, value in _numbers(first.explore.settings()).items()
            },
        }
        self.memory, self.memory_keys = memory.merged(
            rule=[self.rule.memory(sizes, each.rule_settings()) for each in agents],
            explorer=[self.explorer.memory(sizes, each.explore.settings()) for each in agents],
        )
        may_average = self.rule.checked and ("visits" in self.rule.needs or bool(self.memory_keys["rule"]))
        self.precise = may_average or any(map(_takes_small_steps, agents))

    def kind(self) -> tuple[object, ...]:
        """Agents can share a batch if each, alone, is of the same kind."""
        agent, columns = self.each[0], self.columns(self.each[0])
        types = tuple(type(columns[key]) for keys in self.settings.values() for key in keys.values())
        compiled_in = tuple(columns[f"rule.{name}"] for name in self.rule.constants)
        arrays = tuple(
            (array.shape, array.per == "batch" and array.contents.tobytes()) for array in self.memory.values()
        )
        code = [(part.digest or part.function) for part in (self.rule, self.explorer)]
        table = self.counts_visits, self.alpha_by_visits, self.precise
        return type(agent), type(agent.explore), *code, agent.exploring_starts, table, types, compiled_in, arrays

    def columns(self, agent: Agent) -> dict[str, Any]:
        """The numbers that one of the agents gives each of its runs, as training begins."""
        columns: dict[str, Any] = {}
        for name, setting in _scheduled(agent):
            start = first_value(setting)
            ends = np.minimum([start, setting.end if isinstance(setting, Schedule) else start], _LARGEST, dtype=float)
            columns |= {name: ends[0], f"{name}.low": ends.min(), f"{name}.high": ends.max()}
            for unit in (unit for unit, names in self.scheduled.items() if name in names):
                moves = isinstance(setting, Schedule) and _unit(setting) == unit
                factor, shift = map(np.float64, setting.recurrence() if moves else (1, 0))
                columns |= {f"{name}.{unit}.factor": factor, f"{name}.{unit}.shift": shift}
        by_visits = agent.alpha if isinstance(agent.alpha, VisitCount) else _CONSTANT
        columns |= {"power": np.float32(by_visits.power), "patience": np.float32(by_visits.patience)}
        for role, part, given in (
            ("rule", self.rule, agent.rule_settings()),
            ("explorer", self.explorer, agent.explore.settings()),
        ):
            columns |= {key: _typed(given[name], part) for name, key in self.settings[role].items() if "." in key}
        return columns

    def bytes_per_run(self, num_envs: int, curve_points: int) -> int:
        tables = self.sizes.rows * self.sizes.actions * self.estimates * 4 * (1 + self.counts_visits + self.precise)
        fixed = _BYTES_PER_RUN + curve_points * CURVE_POINT.itemsize
        return tables + memory.bytes_of(self.memory, num_envs) + num_envs * _BYTES_PER_ENV + fixed

    def check_fits(self, runs: int, num_envs: int, curve_points: int) -> None:
        _, rows, actions = self.sizes
        what = f"{runs:,} x {rows:,} x {actions:,} tables with {num_envs:,} environment{'s' * (num_envs > 1)} each"
        advice = "use fewer runs, environments or states, or gridrl.sweep, which works in batches"
        fits_in_memory(what, runs * self.bytes_per_run(num_envs, curve_points), advice)
        if rows * actions * self.estimates > _MOST_ENTRIES:
            raise TooLargeError(f"a table of {rows:,} x {actions:,} is over the limit of {_MOST_ENTRIES:,} values")


def _numbers(settings: dict[str, Any]) -> dict[str, Any]:
    """Those that a part's code can read. Any other, such as a policy, is only for declaring its memory."""
    return {name: value for name, value in settings.items() if isinstance(value, int | float | Schedule)}


def _scheduled(agent: Agent) -> list[tuple[str, Any]]:
    parameter = agent.explore.parameter
    return [*zip(SCHEDULED, (agent.alpha, getattr(agent.explore, parameter) if parameter else 0.0), strict=True)]


def _unit(schedule: Schedule) -> str:
    return "episode" if schedule.episodes else "step"


def _is_real(setting: Any) -> bool:
    return isinstance(setting, float | Schedule)


def _takes_small_steps(agent: Agent) -> bool:
    """A schedule's last steps count for little, even if it ends at 0."""
    alpha = agent.alpha
    if isinstance(alpha, VisitCount):
        return alpha.power > 0 or alpha.start < _SMALL_STEP
    return 0 < (alpha.end if isinstance(alpha, Schedule) else alpha) < _SMALL_STEP or first_value(alpha) < _SMALL_STEP


def _typed(value: Any, part: Part) -> Any:
    """Our own parts work in float32, like the tables. Users' get the very numbers that they gave."""
    if isinstance(value, int):
        return np.bool_(value) if isinstance(value, bool) else np.int64(value)
    return np.float64(value) if part.checked else np.float32(min(value, _LARGEST))
