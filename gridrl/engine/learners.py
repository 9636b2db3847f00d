"""The whole state of a batch of runs, as arrays."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gridrl.agents.agent import RandomValues
from gridrl.agents.given import GivenValues
from gridrl.agents.tables.values import ILLEGAL
from gridrl.compile import rng
from gridrl.compile.draws import halves
from gridrl.compile.transposing import SIDE
from gridrl.engine.batch import SCHEDULED, Agents
from gridrl.engine.memory import BatchMemory
from gridrl.engine.records import CURVE_POINT, NEVER, TOTALS, Columns, Curves, aligned_zeros
from gridrl.engine.task import Counts, Task
from gridrl.errors import DivergedError, GridrlError

_STOPS = "stop", "episode_stop"  # which `aim` sets
_RUN = TOTALS | dict.fromkeys(("cut_episodes", *_STOPS), "i8") | dict.fromkeys(SCHEDULED, "f8")
_ENV = {
    **{"stream.0": "u4", "stream.1": "u4"},  # the halves of its position
    **{"episode_return": "f8", "ended": "?"},  # an episode that has ended is yet to be begun anew
    **{"action": "i4", "probability": "f4", "undecided": "?"},  # unless it is undecided, it is bound to the action
}


class Learners:
    """Runs that share a kernel. Their worlds and hyperparameters may differ.

    Args:
        agent_of, run_ids: each run's agent, and the number that names its random streams and its world.

    Attributes:
        values: `(runs, rows, estimates, actions)`.
        flat: the "values", and where they are kept, the "counts" of visits and the "remainders" of rounding.
        runs, constants, envs: by run, what training changes and what it doesn't; and by environment, run after run.
        failure: the run in which a user's code raised, and about how many steps it had made.
    """

    def __init__(
        self,
        task: Task,
        agents: Agents,
        *,
        agent_of: Counts,
        run_ids: Counts,
        seed: int,
        num_envs: int,
        curve_points: int,
        by_episode: bool,
    ) -> None:
        count, (states, rows, actions) = len(run_ids), task.sizes
        self.task, self.agents, self.num_envs = task, agents, num_envs
        self.world_of = run_ids % len(task.time_limits)
        self._size = count * rows * agents.estimates * actions
        kept = {"values": ("f4", True), "counts": ("u4", agents.counts_visits), "remainders": ("f4", agents.precise)}
        # A row is fetched `SIDE` items at a time, which may run past the last.
        self.flat = {name: aligned_zeros(self._size + SIDE, dtype) for name, (dtype, wanted) in kept.items() if wanted}
        self.values = self.flat["values"][: self._size].reshape(count, rows, agents.estimates, actions)
        self.visits = self.flat["counts"][: self._size] if agents.counts_visits else np.zeros(0, np.uint32)
        for number, agent in enumerate(agents.each):
            if agent.initial != 0:
                self._fill(np.flatnonzero(agent_of == number), agent.initial, seed, run_ids)
        if task.legal is not None:
            np.copyto(self.values, ILLEGAL, where=~self._legal())
        if any(isinstance(agent.initial, GivenValues) for agent in agents.each) and not self._is_finite():
            raise GridrlError("initial has NaN or an infinite value for an action that is legal here")

        has_traps = np.array([each is not None for each in task.traps])
        self.traps = np.concatenate([np.zeros(0, bool), *(each for each in task.traps if each is not None)])
        longest = NEVER if has_traps.any() else max(task.time_limits)
        by_agent = [agents.columns(agent) for agent in agents.each]
        firsts = np.arange(0, self._size, self.values[0].size, dtype=_holding(self._size + SIDE))
        given = {name: np.array([each[name] for each in by_agent])[agent_of] for name in by_agent[0]} | {
            "table": firsts,  # where it begins in the flat arrays
            "world": self.world_of.astype(np.int32),
            "time_limit": np.array(task.time_limits, _holding(longest))[self.world_of],
            "first_trap": np.where(has_traps, (has_traps.cumsum() - 1) * states, -1)[self.world_of],
        }
        self.runs = Columns("runs", _RUN, count)
        self.constants = Columns(
            "constants", {name: each.dtype for name, each in given.items() if name not in _RUN}, count
        )
        for name, values in given.items():
            (self.runs if name in _RUN else self.constants)[name][:] = values

        world = task.source.first_state(np.tile(np.arange(num_envs), count))
        own = {f"world.{name}": values for name, values in world.items()}
        keys = rng.stream_keys(seed, rng.TRAINING, run_ids[:, None], np.arange(num_envs))
        own["stream.0"], own["stream.1"] = halves(keys.ravel())
        dtypes: dict[str, Any] = _ENV | {name: each.dtype for name, each in own.items()}
        dtypes |= {"state": _holding(states), "elapsed": _holding(longest)}
        self.envs = Columns("envs", dtypes, count * num_envs)
        for name, values in own.items():
            self.envs[name][:] = values
        self.end_episodes()

        self.memory = BatchMemory(agents.memory, count, num_envs, longest)
        self._points, self._by_episode = np.zeros((count, curve_points), CURVE_POINT), by_episode
        self.curve_shift, self.failure = np.zeros(1, np.int64), np.full(2, -1)

    def __len__(self) -> int:
        return len(self.values)

    @property
    def curves(self) -> Curves:
        return Curves(self._points, self._by_episode, int(self.curve_shift[0]))

    @property
    def updates(self) -> Counts:
        """By run: one for each step, and those made in planning."""
        return self.runs["steps"] + self.memory.extra_updates()

    @property
    def users_code(self) -> list[str]:
        """Where each of the user's own parts was written."""
        return [*filter(None, (self.task.source.users_code, self.agents.rule.place, self.agents.explorer.place))]

    def check_code(self) -> None:
        for part, keyword in ((self.agents.rule, "rule"), (self.agents.explorer, "explore")):
            if part.function is None:
                raise GridrlError(
                    f"a saved file holds no code, so give {part.name} again: resume({keyword}={part.name})"
                )

    def end_episodes(self) -> None:
        """Have every environment begin a new episode before its next step."""
        self.envs["ended"][:] = self.envs["undecided"][:] = True

    def q(self, runs: int | slice | NDArray[np.intp] = slice(None)) -> NDArray[np.float32]:
        """The values that the given runs act on."""
        values = self.values[runs]
        return values[..., 0, :] if values.shape[-2] == 1 else (values[..., 0, :] + values[..., 1, :]) / 2

    def aim(self, steps: Counts, episodes: Counts, stride: int) -> Counts:
        """Set each run's next stop, at most `stride` steps towards its targets. Returns the runs that move."""
        runs = self.runs
        moving = (runs["steps"] < steps) & (runs["episodes"] < episodes)
        if moving.any():
            # Kernels write curves unchecked, so no stop may lie past the last point.
            counter, target = (runs["episodes"], episodes) if self._by_episode else (runs["steps"], steps)
            furthest = target[moving].max()
            room = self._make_room(furthest if furthest < NEVER else counter[moving].max() + 1)
            episodes, steps = (
                (np.minimum(episodes, room), steps) if self._by_episode else (episodes, np.minimum(steps, room))
            )
            stride = min(stride, self.memory.make_room())
        runs["stop"][:] = np.where(moving, np.minimum(steps, runs["steps"] + stride), runs["steps"])
        runs["episode_stop"][:] = episodes
        return np.flatnonzero(moving)

    def check_finite(self) -> None:
        if not self._is_finite():
            raise DivergedError(
                "the values diverged to infinity or NaN, past what float32 holds; use smaller rewards or a lower gamma"
            )

    def state(self) -> dict[str, NDArray[Any]]:
        """Views of everything that training changes, by the names that it is saved under."""
        points = self.curves.points
        return {
            "values": self.values,
            "visits": self.visits,
            "remainders": self.flat.get("remainders", np.zeros(0, np.float32))[: self._size],
            **{f"runs.{name}": column for name, column in self.runs.items() if name not in _STOPS},
            **{f"curves.{name}": points[name] for name in TOTALS},
            **{f"envs.{name}": column for name, column in self.envs.items()},
            **self.memory.changing(),
        }

    def restore(self, saved: Mapping[str, Any], curve_shift: int, *, leaving: tuple[str, ...] = ()) -> None:
        """Take on a `state()`, but for the names that begin as `leaving` says. A ValueError says what doesn't fit."""
        saved = {**saved}
        for name, declared in self.memory.declared.items():
            if declared.grows_with and name in saved:
                self.memory.lengthen(name, saved[name].shape[1])
                saved[name] = np.pad(
                    saved[name], ((0, 0), (0, self.memory.arrays[name].shape[1] - saved[name].shape[1]))
                )
        for name, array in self.state().items():
            if name.startswith(leaving) or (name == "remainders" and not np.size(saved.get(name, ()))):
                continue
            if name not in saved or saved[name].shape != array.shape:
                shape = saved[name].shape if name in saved else "none"
                raise ValueError(f"{name} has shape {shape} where {array.shape} was expected")
            np.copyto(array, saved[name], casting="same_kind")
        self.curve_shift[0] = curve_shift
        for name in SCHEDULED:
            self.runs[name].clip(self.constants[f"{name}.low"], self.constants[f"{name}.high"], out=self.runs[name])
        self._check_indices()

    def _check_indices(self) -> None:
        """Kernels check no bounds, so a resumed run must not be able to start outside its arrays."""
        (states, _, actions), (points, by_episode, shift) = self.task.sizes, self.curves
        room = points.shape[1] << shift
        indices = [
            ("envs.state", self.envs["state"], states),
            ("envs.action", self.envs["action"], actions),
            ("envs.elapsed", self.envs["elapsed"], np.iinfo(self.envs["elapsed"].dtype).max),
            ("runs.steps", self.runs["steps"], NEVER if by_episode else room + 1),
            ("runs.episodes", self.runs["episodes"], room + 1),
            *self.memory.indices(),
        ]
        for name, values, limit in indices:
            if values.min() < 0 or values.max() >= limit:
                raise ValueError(f"{name} is out of range")

    def _legal(self) -> NDArray[np.bool_]:
        assert self.task.legal is not None
        return (self.task.legal if len(self.task.legal) == 1 else self.task.legal[self.world_of])[:, :, None]

    def _is_finite(self) -> bool:
        if not self.values.max() < np.inf:  # false for NaN too
            return False
        legal = True if self.task.legal is None else self._legal()
        return self.task.masked or bool(self.values.min(initial=0, where=legal) > ILLEGAL)

    def _make_room(self, position: int) -> int:
        """Halve the curves' resolution until they reach `position`. Totals make that exact."""
        points, _, shift = self.curves
        half, begun = points.shape[1] // 2, self.runs["steps"].any()
        while position > points.shape[1] << shift:
            if begun:
                points[:, :half] = np.where(points["steps"][:, 1::2] > 0, points[:, 1::2], points[:, ::2])
                points[:, half:] = 0
            shift += 1
        self.curve_shift[0] = shift
        return points.shape[1] << shift

    def _fill(
        self, runs: NDArray[np.intp], initial: float | RandomValues | GivenValues, seed: int, run_ids: Counts
    ) -> None:
        tilings = self.task.tilings  # a value is the sum of this many weights
        if isinstance(initial, RandomValues):
            for run, key in zip(runs, rng.stream_keys(seed, rng.TABLES, run_ids[runs]), strict=True):
                table = self.values[run]
                np.random.default_rng(key).random(dtype=np.float32, out=table)
                table *= (initial.high - initial.low) / tilings
                table += initial.low / tilings
        elif isinstance(initial, GivenValues):
            if (given := initial.array.shape[1:]) != self.task.sizes[1:]:
                raise GridrlError(
                    f"initial has values for {given} states and actions, and this table has {self.task.sizes[1:]}"
                )
            self.values[runs] = initial.array[run_ids[runs] % len(initial.array), :, None]
        else:
            self.values[runs] = initial / tilings


def _holding(largest: int) -> type[np.signedinteger[Any]]:
    """A vector has room for twice as many of the narrower type."""
    return np.int32 if largest < 2**31 else np.int64
