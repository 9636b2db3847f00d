"""A user's function as one thing that both compiled code and plain Python can call."""

import functools
import traceback
import types
from dataclasses import dataclass
from typing import Any

import numba
import numpy as np
from numba import extending
from numba.core import imputils, registry

from gridrl.compile.columns import read_only, rebuilt
from gridrl.compile.draws import Random
from gridrl.compile.stages.program import View
from gridrl.compile.users.blame import DEBUGGING, located, not_compiled
from gridrl.compile.users.checks import QuickCompiler, WholeCompiler
from gridrl.compile.users.reading import Listed
from gridrl.compile.users.snapshot import Snapshot, as_array
from gridrl.errors import GridrlError

_OPTIONS = {"nopython": True, "_nrt": True, "forceinline": True, "boundscheck": True, "error_model": "python"}


@dataclass(frozen=True)
class Twin:
    """One of a snapshot's functions. Nothing is compiled until compiled code calls it."""

    snapshot: Snapshot
    number: int

    def __call__(self, *arguments: Any) -> Any:
        function = (self.snapshot.originals if DEBUGGING.get() else self.snapshot.copies)[self.number]
        with np.errstate(divide="log", invalid="log", call=_Division):
            return function(*map(_plain, arguments))

    @property
    def _numba_type_(self) -> Any:
        if "compiled" not in vars(self.snapshot):  # it has the arrays that kernels point to, so must live as long
            made: dict[int, Any] = {}
            # To print, or to be found by a function that it calls, a function needs machine code of its own.
            whole = self.snapshot.recurses or "print" in self.snapshot.names
            compiler = WholeCompiler if whole else QuickCompiler
            vars(self.snapshot)["compiled"] = [_for_numba(each, made, compiler) for each in self.snapshot.copies]
        return vars(self.snapshot)["compiled"][self.number]._numba_type_

    def returns(self, *kinds: Any) -> Any:
        """The Numba type of its result, for arguments of these."""
        dispatcher = self._numba_type_.dispatcher
        dispatcher.compile(kinds)
        return dispatcher.overloads[kinds].signature.return_type


class _Division:
    """NumPy reports here. An item of an array is one of its numbers, which unlike Python's can be divided by zero."""

    @staticmethod
    def write(report: str) -> None:
        if report.endswith(("scalar divide\n", "scalar floor_divide\n", "scalar remainder\n")):
            raise ZeroDivisionError("division by zero")


def _plain(value: Any) -> Any:
    """With Python's own numbers: NumPy's wrap around, and its booleans are not `True` and `False`."""
    if isinstance(value, tuple) and not isinstance(value, Random):
        return rebuilt(value, [*map(_plain, value)])
    if isinstance(value, View):
        fields = {name: getattr(value, name) for name in (*vars(value), *vars(value)[" lanes"]) if name != " lanes"}
        return type(value)(**{name: each if name[0] == "_" else _plain(each) for name, each in fields.items()})
    return value.item() if isinstance(value, np.generic) else value


def _for_numba(value: Any, made: dict[int, Any], compiler: type) -> Any:
    """Part of a snapshot, as something that Numba can freeze."""
    convert = functools.partial(_for_numba, made=made, compiler=compiler)
    if isinstance(value, list) and (array := as_array(value)) is not None:
        return read_only(array.view(Listed))
    if isinstance(value, list | tuple | set | frozenset):
        return rebuilt(value, [*map(convert, value)])
    if isinstance(value, types.SimpleNamespace):
        module = types.ModuleType("an object")
        vars(module).update({name: convert(each) for name, each in vars(value).items()})
        return module
    if not isinstance(value, types.FunctionType) or "__spec__" in value.__globals__:  # a library's, and no copy
        return value
    if id(value) not in made:
        scope, cells = dict(value.__globals__), tuple(types.CellType() for _ in value.__code__.co_freevars)
        function = types.FunctionType(value.__code__, scope, value.__name__, convert(value.__defaults__), cells)
        function.__kwdefaults__ = value.__kwdefaults__
        made[id(value)] = _Dispatcher(function, targetoptions=_OPTIONS, pipeline_class=compiler)
        scope.update({name: convert(each) for name, each in scope.items()})
        for cell, given in zip(cells, value.__closure__ or (), strict=True):
            cell.cell_contents = convert(given.cell_contents)
    return made[id(value)]


class _Dispatcher(registry.CPUDispatcher):
    @property
    def _numba_type_(self) -> Any:
        return _Callee(self)

    def compile(self, signature: Any) -> Any:
        try:
            return super().compile(signature)
        except GridrlError:
            raise
        except Exception as error:  # Numba's front end raises many kinds
            # Where the error doesn't say where it is from, the part of Numba that was at work may.
            working = [frame.f_locals.get("self") for frame, _ in traceback.walk_tb(error.__traceback__)]
            places, function = [getattr(each, "loc", None) for each in (error, *working[::-1])], self.py_func
            line = next((each.line for each in places if each and each.filename == function.__code__.co_filename), None)
            raise not_compiled(located(function, line), error) from None


class _Callee(numba.types.Dispatcher):
    """Numba's own type would compile in the function's address, which keeps code off the disk."""


extending.register_model(_Callee)(extending.models.OpaqueModel)
imputils.lower_constant(_Callee)(lambda context, builder, kind, value: context.get_dummy_value())
