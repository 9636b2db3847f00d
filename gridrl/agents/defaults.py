"""What a world says about how to learn it."""

from dataclasses import dataclass

from gridrl.agents.agent import Agent
from gridrl.agents.encoders.discretiser import Discretiser


@dataclass(frozen=True)
class Defaults:
    agent: Agent
    steps: int | None  # None: until the planner finds the table optimal
    discretiser: Discretiser | None = None
