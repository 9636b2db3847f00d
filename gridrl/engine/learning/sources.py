"""Where a learner's steps come from: a finite world's model, any world's dynamics, or Python."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gridrl.agents.encoders.scalar import Actions, Encoder
from gridrl.compile import rng
from gridrl.compile.draws import random_at
from gridrl.compile.jit import index
from gridrl.compile.stages.program import At, Copy, Each, Items, Node, View, stage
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
    """Finite worlds. With `turns`, environments share out the starts, and begin that many episodes in each in turn."""

    model: Tabular
    turns: int = 0
    users_code = ""

    def first_state(self, envs: Counts) -> Arrays:
        return {"turn": (envs * self.turns).astype(np.uint64)} if self.turns else {}

    def starting(self, block: Block) -> list[Node]:
        if not self.turns:
            return [draw_start(self._world(block))]
        turns, envs = np.int64(self.turns), np.int64(block.learners.num_envs)
        return [take_next_start(self._world(block, turn=block.env("world.turn"), turns=turns, envs=envs))]

    def moving(self, block: Block) -> list[Each]:
        outcome = block.step("outcome", np.uint32 if len(self.model.reward) < 2**32 else np.uint64)
        world = self._world(block, action=block.env("action"), outcome=outcome, **block.outcome)
        return [Each(draw_outcome(world), vectorised=True), Each(look_up(world), vectorised=True)]

    def _world(self, block: Block, **more: Any) -> View:
        return View(model=self.model, number=block.run("world"), state=block.env("state"), stream=block.stream, **more)


@stage
def reset(world: View) -> None:
    world.state = world.dynamics.reset(world.state, random_at(world.stream, rng.START))


@stage
def move(world: View) -> None:
    action, random = world.actions.action_for(world.action), random_at(world.stream, rng.OUTCOME)
    world.state, world.reward, world.terminated = world.dynamics.step(world.state, action, random)


@stage
def encode(world: View) -> None:
    world.next_state = world.encoder.encode(world.dynamics.observe(world.state))


@dataclass(frozen=True)
class Simulated:
    """A world's `Dynamics`, which are None if they are a user's, and were loaded without their code."""

    dynamics: Dynamics | None
    blank: State
    encoder: Encoder
    actions: Actions

    @property
    def users_code(self) -> str:
        return getattr(self.dynamics, "users_code", "")

    def first_state(self, envs: Counts) -> Arrays:
        return {str(number): np.zeros(len(envs), type(field)) for number, field in enumerate(self.blank)}

    def starting(self, block: Block) -> list[Node]:
        world = self._world(block)
        return [reset(world), encode(world), Copy(block.env("state"), world.next_state)]

    def moving(self, block: Block) -> list[Each]:
        world = self._world(block)
        return [Each(move(world), vectorised=True), Each(encode(world), vectorised=True)]

    def _world(self, block: Block) -> View:
        if self.dynamics is None:
            raise GridrlError("a saved file holds no code, so give the simulator again: resume(world=your_simulator)")
        state = Items(*(block.env(f"world.{number}") for number in range(len(self.blank))))
        parts = {"dynamics": self.dynamics, "encoder": self.encoder, "actions": self.actions}
        return View(**parts, state=state, action=block.env("action"), stream=block.stream, **block.outcome)


class Relayed:
    """Steps that Python has made in a run's environments, and written here. It sets their first states itself."""

    users_code = ""

    def __init__(self, num_envs: int) -> None:
        self.next_state, self.time_limit = np.zeros((2, num_envs), np.int64)
        self.terminated, self.stepped = np.zeros((2, num_envs), bool)
        self.reward = np.zeros(num_envs)

    def first_state(self, envs: Counts) -> Arrays:
        return {}

    def starting(self, block: Block) -> list[Node]:
        return []

    def moving(self, block: Block) -> list[Each]:
        fields = block.outcome | {"time_limit": block.run("time_limit")}
        return [Each(*(Copy(field, At(getattr(self, name), block.env_in_run)) for name, field in fields.items()))]
