"""Where a learner's steps come from: a finite world's model, any world's dynamics, or Python."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gridrl.agents.encoders.scalar import Actions, Encoder
from gridrl.compile import rng
from gridrl.compile.draws import random_at
from gridrl.compile.jit import index
from gridrl.compile.stages.program import At, Copy, Each, Given, Items, Node, Raises, View, Where, stage, variable
from gridrl.engine.learning.block import Block
from gridrl.engine.task import Counts
from gridrl.errors import GridrlError
from gridrl.worlds.dynamics import Dynamics, State
from gridrl.worlds.finite.tabular import Tabular

Arrays = dict[str, NDArray[Any]]


@stage
def draw_start(world: View) -> None:
    world.state = world.model.starts.sample(world.number, random_at(world.stream, rng.START))


@stage
def take_next_start(world: View) -> None:
    starts, turns, turn = world.model.starts, index(world.turns), world.turn
    first, last = index(starts.firsts[world.number]), index(starts.firsts[world.number + 1])
    world.state = starts.states[first + turn // turns % (last - first)]
    world.turn = turn + index(1) + (index(world.envs - 1) * turns if turn % turns == turns - index(1) else index(0))


@stage
def draw_outcome(world: View) -> None:
    world.outcome = world.model.outcome((world.state, world.number), world.action, random_at(world.stream, rng.OUTCOME))


@stage
def look_up(world: View) -> None:
    """Read the next state and the reward of an outcome that is already drawn."""
    model, found = world.model, index(world.outcome)
    reward = model.sample_reward(found, random_at(world.stream, rng.OUTCOME))
    world.next_state, world.reward, world.terminated = model.successor[found], reward, model.terminal[found]


@dataclass(frozen=True)
class Tabulated:
    """Finite worlds. `in_turn`, environments share out the starts, and begin `turns` episodes in each."""

    data: Mapping[str, Any] = field(compare=False)
    in_turn: bool
    outcome_type: type
    users_code = ""

    @classmethod
    def of(cls, model: Tabular, turns: int) -> "Tabulated":
        return cls({"model": model, "turns": turns}, turns > 0, np.uint32 if len(model.reward) < 2**32 else np.uint64)

    def first_state(self, envs: Counts) -> Arrays:
        return {"turn": (envs * self.data["turns"]).astype(np.uint64)} if self.in_turn else {}

    def starting(self, block: Block) -> list[Node]:
        if not self.in_turn:
            return [draw_start(self._world(block))]
        turns = {"turn": block.env("world.turn"), "turns": Given("turns"), "envs": Given("num_envs")}
        return [take_next_start(self._world(block, **turns))]

    def moving(self, block: Block) -> list[Each]:
        outcome = block.step("outcome", self.outcome_type)
        world = self._world(block, action=block.env("action"), outcome=outcome, **block.outcome)
        return [Each(draw_outcome(world), vectorised=True), Each(look_up(world), vectorised=True)]

    def _world(self, block: Block, **more: Any) -> View:
        lane = {"number": block.run("world"), "state": block.env("state"), "stream": block.stream}
        return View(model=Given("model"), **lane, **more)


@stage
def reset(world: View) -> None:
    world.state = world.dynamics.reset(world.state, random_at(world.stream, rng.START))


@stage
def move(world: View) -> None:
    action, random = world.decoder.action_for(world.action), random_at(world.stream, rng.OUTCOME)
    world.state, world.reward, world.terminated = world.dynamics.step(world.state, action, random)


@stage
def encode(world: View) -> None:
    world.next_state = world.encoder.encode(world.dynamics.observe(world.state))


@dataclass(frozen=True)
class Simulated:
    """A world's `Dynamics`, which are None if they are a user's, and were loaded without their code."""

    data: Mapping[str, Any] = field(compare=False)
    fields: tuple[type, ...]  # of its state
    has_code: bool

    @classmethod
    def of(cls, dynamics: Dynamics | None, blank: State, encoder: Encoder, actions: Actions) -> "Simulated":
        data = {"dynamics": dynamics, "encoder": encoder, "decoder": actions}
        return cls(data, tuple(map(type, blank)), dynamics is not None)

    @property
    def users_code(self) -> str:
        return getattr(self.data["dynamics"], "users_code", "")

    def first_state(self, envs: Counts) -> Arrays:
        return {str(number): np.zeros(len(envs), kind) for number, kind in enumerate(self.fields)}

    def starting(self, block: Block) -> list[Node]:
        world = self._world(block)
        return [reset(world), encode(world), Copy(block.env("state"), world.next_state)]

    def moving(self, block: Block) -> list[Each | Where]:
        world = self._world(block)
        checked = block.blueprint.has_users_code and block.width > 1
        moving = self._trying(block, world) if checked else [Each(move(world), vectorised=True)]
        return [*moving, Each(encode(world), vectorised=True)]

    def _trying(self, block: Block, world: View) -> list[Each | Where]:
        """Moves whose errors wait for the loop's end. They work on copies: a store that may be skipped is slow."""
        columns, failed = (*world.state.parts, world.reward, world.terminated), block.step("failed", bool)
        *state, reward, terminated = copies = [*map(variable, (*self.fields, np.float64, bool))]
        copied = View(**vars(world) | {"state": Items(*state), "reward": reward, "terminated": terminated})
        trying = *map(Copy, copies, columns), Copy(failed, Raises(move(copied))), *map(Copy, columns, copies)
        return [Each(*trying, vectorised=True), Where(failed, move(world))]

    def _world(self, block: Block) -> View:
        if not self.has_code:
            raise GridrlError("a saved file holds no code, so give the simulator again: resume(world=your_simulator)")
        state = Items(*(block.env(f"world.{number}") for number in range(len(self.fields))))
        parts = {name: Given(name) for name in ("dynamics", "encoder", "decoder")}
        return View(**parts, state=state, action=block.env("action"), stream=block.stream, **block.outcome)


@dataclass(frozen=True)
class Relayed:
    """Steps that Python has made in a run's environments, and written here. It sets their first states itself."""

    data: Mapping[str, Any] = field(compare=False)
    users_code = ""

    @classmethod
    def of(cls, num_envs: int) -> "Relayed":
        kinds = {"next_state": np.int64, "reward": float, "terminated": bool, "time_limit": np.int64, "stepped": bool}
        return cls({name: np.zeros(num_envs, kind) for name, kind in kinds.items()})

    def first_state(self, envs: Counts) -> Arrays:
        return {}

    def starting(self, block: Block) -> list[Node]:
        return []

    def moving(self, block: Block) -> list[Each]:
        fields = block.outcome | {"time_limit": block.run("time_limit")}
        return [Each(*(Copy(each, At(Given(name), block.env_in_run)) for name, each in fields.items()))]
