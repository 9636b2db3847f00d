"""Acting on values that a rule has drawn at random, as in Thompson sampling."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from gridrl.agents.explorers.explorer import Explorer, mean_from
from gridrl.agents.parts import Array, Part, Sizes
from gridrl.agents.tables.values import ILLEGAL, Entry, Values, any_from, highest
from gridrl.compile.draws import Random
from gridrl.compile.jit import compiled, index, inlined
from gridrl.compile.maths import F
from gridrl.compile.stages.program import View

_LOWEST_LEGAL = np.finfo(np.float32).min


def sample_memory(sizes: Sizes, settings: Mapping[str, Any]) -> dict[str, Array]:
    return {"sample": Array((sizes.states, sizes.actions), np.float32, "environment", public=True)}


@compiled
class _Sample(NamedTuple):
    """The table says which actions are legal, since that may have changed after the draw."""

    q: Values
    actions: int
    scalar: bool
    drawn: Any

    def __getitem__(self, entry: Entry) -> F:  # type: ignore[override]
        return ILLEGAL if self.q[entry] == ILLEGAL else max(_LOWEST_LEGAL, self.drawn[index(entry[0]), entry[1]])


@inlined
def best_in_sample(q: Values, state: int, settings: View, memory: View, random: Random) -> int:
    sample = _Sample(q, q.actions, q.scalar, memory.sample)
    return any_from(sample, state, highest(sample, state), random.word())


@inlined
def best_in_sample_mean(q: Values, state: int, settings: View, memory: View, of: Values) -> F:
    sample = _Sample(q, q.actions, q.scalar, memory.sample)
    return mean_from(sample, state, highest(sample, state), of)


@dataclass(frozen=True, repr=False)
class BestInSample(Explorer):
    """The best legal action by `memory.sample`, which `PosteriorSampling` fills. With any other rule, all are tied.

    Examples:
        >>> gridrl.PosteriorSampling().explore
        BestInSample()
    """

    @property
    def part(self) -> Part:
        return Part(best_in_sample, mean=best_in_sample_mean, memory=sample_memory)
