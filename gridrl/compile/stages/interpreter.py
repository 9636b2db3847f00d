"""Running a program in plain Python: for debugging users' code, with the JIT off, and in CUDA's simulator."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from gridrl.compile.columns import rebuilt
from gridrl.compile.stages import program as terms
from gridrl.compile.stages.program import LANE, At, Call, Code, Field, Items, Node, Pointer, Program, Sum, View

_VARYING = At, Items, Pointer, Sum


class _Access(NamedTuple):
    read: Callable[[], Any]
    write: Any = None


class Interpreter:
    """Call it as the linked kernel is called. `arguments` may stand in for the program's own."""

    def __init__(self, program: Program, arguments: Sequence[Any] | None = None) -> None:
        self._program, self._arguments = program, program.arguments if arguments is None else arguments
        self._lane, self._values, self._accesses = 0, dict[int, Any](), dict[int, _Access]()
        self._stack: list[Any] = []

    def __call__(self, *parameters: int) -> None:
        for array in self._stack:
            array[:] = 0
        for parameter, number in zip(self._program.parameters, parameters, strict=True):
            self._access(parameter).write(number)
        with np.errstate(all="ignore"):  # wrap around, as machine code does
            self._run(self._program.nodes)

    def _run(self, nodes: Sequence[Node]) -> None:
        for node in nodes:
            first, *rest = node.parts
            match node:
                case Call():
                    self._call(node)
                case terms.Copy():
                    self._access(first).write(self._read(rest[0]))
                case terms.If():
                    if self._read(first):
                        self._run(rest)
                case terms.While():
                    while self._read(first):
                        self._run(rest)
                case terms.Each():
                    self._for_lanes(range(0, self._read(self._program.count), self._read(first)), rest)
                case terms.Where():
                    self._for_lanes(range(self._read(self._program.count)), [terms.If(first, *rest)])

    def _for_lanes(self, lanes: range, nodes: Sequence[Node]) -> None:
        try:
            for self._lane in lanes:
                self._run(nodes)
        finally:
            self._lane = 0

    def _call(self, call: Call) -> Any:
        function, *views = call.parts
        try:
            return function(*map(self._value, views))
        except Exception:
            if self._program.on_error not in (None, call):
                self._call(self._program.on_error)
            raise

    def _read(self, field: Field) -> Any:
        if isinstance(field, terms.Raises):  # here it may as well do so at once
            return bool(self._call(*field.parts))
        return self._call(field) if isinstance(field, Call) else self._access(field).read()

    def _access(self, field: Field) -> _Access:
        if id(field) not in self._accesses:
            self._accesses[id(field)] = self._new_access(field)
        return self._accesses[id(field)]

    def _new_access(self, field: Field) -> _Access:
        if field is LANE:
            return _Access(lambda: self._lane)
        if isinstance(field, Pointer):
            whole, start = map(self._access, field.parts[0].parts)
            return _Access(lambda: whole.read()[start.read() :].reshape(-1))
        if not isinstance(field, _VARYING):
            value = self._value(field)
            return _Access(lambda: value)
        parts = [self._access(each) for each in field.parts]
        if isinstance(field, Sum):
            return _Access(lambda: int(parts[0].read()) + int(parts[1].read()))
        if isinstance(field, Items):
            return _Access(
                lambda: tuple([each.read() for each in parts]),
                lambda values: [each.write(value) for each, value in zip(parts, values, strict=True)],
            )
        array, indices = parts[0].read(), [each.read for each in parts[1:]]
        where = indices[0] if len(indices) == 1 else lambda: tuple([index() for index in indices])
        return _Access(lambda: array[where()], lambda value: array.__setitem__(where(), value))

    def _value(self, field: Field) -> Any:
        """Of a field that is the same in every lane."""
        if id(field) not in self._values:
            self._values[id(field)] = self._new_value(field)
        return self._values[id(field)]

    def _new_value(self, field: Field) -> Any:
        match field:
            case terms.Constant():
                return field.parts[0]
            case terms.Local():
                self._stack.append(np.zeros(field.parts[1], field.parts[0]))
                return self._stack[-1]
            case Code():
                return field.in_python or field.function
            case View():
                varying = {name for name, each in vars(field).items() if each is LANE or type(each) in _VARYING}
                steady = {name: self._value(each) for name, each in vars(field).items() if name not in varying}
                return type(field)(**steady, **{" lanes": {name: self._access(vars(field)[name]) for name in varying}})
        return self._program.assembled(field, self._arguments, rebuilt)
