"""The fields that stages work on, and the loops that they run in."""

import copy
import functools
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from types import FunctionType
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from gridrl.compile.jit import inlined

Field = Any  # a Term, a View or Code; or data: a NumPy array or number, or a tuple that nests such things
Node = Any  # a Call, Copy, If, Each, Where or While


class Term:
    """A piece of a program. Data in one is given to the kernel at each call."""

    __slots__ = ("parts",)

    def __init__(self, *parts: Any) -> None:
        self.parts = parts


class Constant(Term):
    """`Constant(number)`: known when a kernel is linked, so that loops of that length unroll and dead branches go."""


class Given(Term):
    """`Given(name)`: data that is supplied later, so that one program serves many jobs."""


class Local(Term):
    """Zeros on the kernel's stack. A stage sees a pointer to them."""

    def __init__(self, dtype: DTypeLike, length: int = 1) -> None:
        super().__init__(np.dtype(dtype), length)


class Pointer(Term):
    """`Pointer(At(array, index))`: the array, flat, from there on. With no length to check, it compiles sooner."""


class At(Term):
    """`At(array, *indices)`: an item, which a stage may set, or with fewer indices, a part. Arrays are in C order."""

    def __init__(self, array: Field, *indices: Field) -> None:
        super().__init__(array, *(Constant(each) if isinstance(each, int) else each for each in indices))


class Items(Term):
    """`Items(*items)`: a tuple of `At`s, which is read and set whole."""


class Sum(Term):
    """`Sum(first, second)`, of two whole numbers."""


LANE = Term()  # the number of the lane that a stage is running for


@dataclass(frozen=True)
class Code:
    """A function for a stage to call.

    Attributes:
        function: marked `inlined`, or the `Twin` of a user's.
        in_python: what runs in its place when a program is interpreted.
        digest: of a function from outside gridrl, and of all that it reads.
    """

    function: Any
    in_python: Callable[..., Any] | None = None
    digest: str = ""


class View:
    """Named fields. A subclass that is marked `compiled` has methods, which stages can call."""

    read_only = False

    def __init__(self, /, **fields: Field) -> None:
        vars(self).update(fields)

    def __getattr__(self, name: str) -> Any:
        """In an interpreted program, a field that depends on the lane."""
        if name not in vars(self).get(" lanes", ()):
            raise AttributeError(f"there is no {name!r} here")
        return vars(self)[" lanes"][name].read()

    def __setattr__(self, name: str, value: Any) -> None:
        if self.read_only or name not in vars(self).get(" lanes", ()):
            raise AttributeError(f"{name} can't be set")
        vars(self)[" lanes"][name].write(value)


class ReadOnly(View):
    read_only = True


def variable(dtype: DTypeLike) -> At:
    return At(Local(dtype), 0)


class Call(Term):
    """`Call(function, *views)`. Outside a loop over lanes it runs once, for lane 0."""


class Raises(Term):
    """`Raises(call)`: makes the call, and is true if that raised. A loop that no error leaves can be vectorised.

    The stage must have changed nothing if so, and the program must then call it again, to raise in earnest.
    """


def stage(function: Callable[..., Any]) -> Callable[..., Call]:
    """Mark a function of views that returns nothing, or a bool. Calling it then makes a step of a program."""
    inlined(function)

    @functools.wraps(function)
    def call(*views: View) -> Call:
        return Call(function, *views)

    return call


class Copy(Term):
    """`Copy(target, source)`, for an item."""


class If(Term):
    """`If(test, *nodes)`. A test is a call or a field."""


class While(Term):
    """`While(test, *nodes)`."""


class Each(Term):
    """One loop over the lanes in use, or over every `stride`th.

    If it may be `vectorised`, LLVM does that where it can and expects to gain. A short one is worth having `unrolled`.
    """

    def __init__(self, *nodes: Node, vectorised: bool = False, unrolled: bool = False, stride: int = 1) -> None:
        super().__init__(Constant(stride, vectorised, unrolled), *nodes)


class Where(Term):
    """`Where(test, *nodes)`: like `Each(If(test, *nodes))`, without a branch for each lane to guess."""


class _Shape(tuple[Any, ...]):
    """A long tuple, which works out its hash only once."""

    @functools.cached_property
    def _hash(self) -> int:
        return super().__hash__()

    def __hash__(self) -> int:
        return self._hash


def _name(field: Field) -> str | int:
    return field.parts[0] if isinstance(field, Given) else id(field)


class Program:
    """
    Attributes:
        width, count: how many lanes a block has, at most 64, and how many are in use.
        parameters: variables that are set by the whole numbers with which the kernel is called.
        on_error: called for the lane in which code from outside gridrl has raised.
        arguments: its arrays and numbers.
        description: everything that its machine code depends on, besides gridrl's sources.
    """

    def __init__(
        self, nodes: Sequence[Node], width: int, count: Field, parameters: Sequence[At], on_error: Call | None = None
    ) -> None:
        self.nodes, self.width, self.count, self.parameters, self.on_error = nodes, width, count, parameters, on_error
        self._inputs: dict[str | int, Any] = {}
        words: list[Any] = [width]
        seen: dict[int, int] = {}
        for part in (count, *parameters, on_error, *nodes):
            self._describe(part, words, seen)
        self._shape = _Shape(words)
        self._bind({})

    def given(self, data: Mapping[str, Any]) -> "Program":
        """A copy, with the data that its `Given` fields name."""
        program = copy.copy(self)
        program._bind(data)
        return program

    def _describe(self, part: Any, words: list[Any], seen: dict[int, int]) -> None:
        kind = type(part)
        if kind is Constant:
            words.append(repr(part.parts))
        elif kind is Code:
            words.append(part.digest or part.function)
        elif part is None or kind is FunctionType:
            words.append(part)
        elif id(part) in seen:
            words.append(seen[id(part)])
        else:
            seen[id(part)] = len(seen)
            if kind is Local:
                words += part.parts
            elif isinstance(part, Term | View) and kind is not Given:
                words += kind, " ".join(vars(part)) if isinstance(part, View) else len(part.parts)
                for each in part.parts if isinstance(part, Term) else vars(part).values():
                    self._describe(each, words, seen)
            else:
                self._inputs[_name(part)] = () if kind is Given else part
                words.append(f"input {list(self._inputs).index(_name(part))}")

    def _bind(self, data: Mapping[Any, Any]) -> None:
        self.arguments: list[Any] = []
        self._data, words = {}, [self._shape]
        for name, own in self._inputs.items():
            self._data[name] = data.get(name, own), len(self.arguments)
            self._take(data.get(name, own), words)
        self.description = tuple(words)

    def is_item(self, at: At) -> bool:
        array = at.parts[0]
        return isinstance(array, Local) or len(at.parts) - 1 == self._data[_name(array)][0].ndim

    def _take(self, data: Any, words: list[Any]) -> None:
        words.append(type(data))
        if isinstance(data, tuple):
            words.append(len(data))
            for each in data:
                self._take(each, words)
            return
        self.arguments.append(data)
        if isinstance(data, np.ndarray):
            words += data.dtype, data.ndim, data.flags.writeable, data.flags.c_contiguous or data.flags.f_contiguous * 2

    def assembled(self, field: Field, arguments: Sequence[Any], join: Callable[[Any, list[Any]], Any]) -> Any:
        """The field's data, from stand-ins for the `arguments`. `join` makes a tuple like one given, of new items."""
        data, first = self._data[_name(field)]
        rest = iter(arguments[first:])

        def build(part: Any) -> Any:
            return join(part, [build(each) for each in part]) if isinstance(part, tuple) else next(rest)

        return build(data)
