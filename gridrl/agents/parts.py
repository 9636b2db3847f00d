"""What rules and explorers are made of: a function, what it needs of the engine, and the arrays that it declares."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import KW_ONLY, dataclass, field
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import DTypeLike

from gridrl.checks import one_of, whole_number
from gridrl.compile.stages.program import Code
from gridrl.errors import GridrlError

# What the engine works out only for a part that needs it: three fields of a step, and the table's counts.
NEEDS = frozenset({"next_action", "expected_value", "probability", "visits"})


@dataclass(frozen=True)
class Memory:
    """An array of zeros that a rule or an explorer keeps between steps. It is saved and resumed with the table.

    A rule and its explorer that declare the same name share one array.

    Args:
        shape: whole numbers, "states", "actions", or the name of one of the part's settings.
        dtype: a NumPy number type.
        per: one array for each "run"; for each "environment" of a run; or for each "episode", which is an
            environment's own array, zeroed whenever an episode begins.

    Examples:
        >>> gridrl.Memory("states", "actions", dtype=int).shape
        ('states', 'actions')
    """

    shape: tuple[int | str, ...]
    dtype: str
    per: str

    def __init__(self, *shape: int | str, dtype: DTypeLike = float, per: str = "run") -> None:
        if np.dtype(dtype).kind not in "biuf" or np.dtype(dtype) == np.float16:
            raise GridrlError(f"a Memory holds booleans, integers or floats of 32 or 64 bits, not {np.dtype(dtype)}")
        sizes = [each if isinstance(each, str) else whole_number("a Memory's size", each) for each in shape or (1,)]
        vars(self).update(
            shape=tuple(sizes), dtype=np.dtype(dtype).name, per=one_of("per", per, ("run", "environment", "episode"))
        )


@dataclass(frozen=True)
class Array:
    """A declared array with its sizes worked out. Allocating, saving and checking a loaded file follow from it.

    Attributes:
        below: for indices, which kernels trust: what they stay under, or that for each field of a record.
            Another array's name stands for its length. An index that may also be `~n` has a pair: the second is for n.
        grows_with: for an array that gains at most one item a step, the array that counts its items.
        public: whether the other part may share it, and `result.memory` shows it. Arrays of indices never are.
        counts_updates: whether its one item counts the updates that the rule makes besides one for each step.
    """

    shape: tuple[int, ...]
    dtype: DTypeLike
    per: str = "run"
    _: KW_ONLY
    below: int | str | Mapping[str, Any] | None = None
    grows_with: str | None = None
    public: bool = False
    counts_updates: bool = False
    contents: Any = field(default=None, compare=False)  # of a constant, whose `per` is "batch"

    def __post_init__(self) -> None:
        object.__setattr__(self, "dtype", np.dtype(self.dtype))  # so that two spellings of one type are equal


class Sizes(NamedTuple):
    states: int  # that rules and explorers can be given
    rows: int  # of the table, which are the states unless they are tiled
    actions: int


Declaration = Callable[[Sizes, Mapping[str, Any]], Mapping[str, Array]]


@dataclass(frozen=True)
class Part:
    """A rule's or an explorer's code, and what it declares.

    Attributes:
        function: marked `inlined`; for a user's, `Code`, or None if it was loaded from a file.
        needs: those of `NEEDS` that it reads.
        may_need: those that a user's code might read, for all that can be told. It gets them wherever they exist.
        memory: gives its arrays, from the table's sizes and its settings.
        mean: for an explorer, `mean(q, state, settings, memory, of)` is the expected `of[state, action]` of the action
            that it would choose. A user's has none.
        at_end: for a rule, a second function that is called after it, in a step that ends an episode.
        one_step: for a rule, whether it can be vectorised: it reads only the next state's row, calls `learn` once, and
            keeps only short arrays for each environment.
        skips: whether it calls `learn_if` in place of `learn`.
        counts_own_updates: whether it counts its own updates for `step_size`, and has no use for the table's visits.
        lanes: how many runs are best trained side by side. Fewer suit a rule that loops over arrays of its own.
        constants: the settings that are worth compiling in, at the price of a new kernel for each value.
        checked: whether it is a user's, which gets a table that checks each access, and Python's own numbers.
        name, place, digest: of a user's: what it is called, where it was written, and a hash of all that it reads.
    """

    function: Any
    _: KW_ONLY
    needs: Collection[str] = ()
    may_need: Collection[str] = ()
    memory: Declaration = field(default=lambda sizes, settings: {}, compare=False)
    mean: Any = None
    at_end: Any = None
    one_step: bool = False
    skips: bool = False
    counts_own_updates: bool = False
    lanes: int = 64
    constants: tuple[str, ...] = ()
    checked: bool = False
    name: str = ""
    place: str = ""
    digest: str = ""

    @property
    def code(self) -> Code:
        return self.function if self.checked else Code(self.function)
