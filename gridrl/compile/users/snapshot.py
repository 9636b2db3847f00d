"""Copies of users' functions and of all that they read, so that later edits change nothing that was begun."""

import builtins
import dis
import enum
import hashlib
import inspect
import itertools
import numbers
import pickle
import random
import sys
import types
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any

import numba
import numpy as np
from numba.core import serialize

from gridrl.compile.columns import read_only, rebuilt
from gridrl.compile.stages.view_type import UNSTABLE
from gridrl.compile.users.blame import is_library, located
from gridrl.errors import CodeError, GridrlError

_LARGEST_CONSTANT = 10**6  # bytes. Numba compiles in the address of a larger array, and not its contents
_MOST_KEPT = 8
_kept: dict[Any, "Snapshot"] = {}
_serials = itertools.count()


def checked_function(role: str, function: Any, *arguments: str) -> types.FunctionType:
    function = getattr(function, "py_func", function)  # the user has compiled it already
    expected = f"{role} must be a function of ({', '.join(arguments)})"
    if not isinstance(function, types.FunctionType):
        raise GridrlError(f"{expected}, not {function!r}")
    try:
        inspect.signature(function).bind(*arguments)
    except TypeError:
        raise GridrlError(f"{expected}, and {located(function)} takes {inspect.signature(function)}") from None
    return function


def snapshot_of(*functions: Callable[..., Any]) -> "Snapshot":
    """As they stand now. It is the same object as last time if nothing has changed, so nothing is worked out again."""
    fresh = Snapshot(functions)
    snapshot = _kept[fresh.facts, functions] = _kept.pop((fresh.facts, functions), fresh)
    for stale in list(_kept)[:-_MOST_KEPT]:
        _kept.pop(stale, None)
    return snapshot


class Snapshot:
    """
    Attributes:
        originals, copies: the functions, both in plain Python.
        names: every attribute, global and string that any of their code names.
        digest: the same in any process, so long as none of the code or the values has changed. Files record it.
        key: what names their machine code. It is `UNSTABLE` if that would be of no use to another process.
        recurses: whether any of them leads back to itself.
    """

    def __init__(self, functions: tuple[Callable[..., Any], ...]) -> None:
        self._hash, self._copies, self._begun = hashlib.sha256(), dict[int, Any](), set[int]()
        self._details: list[Any] = []  # which bear on machine code, and which files' digests have never covered
        self.originals, self.names, self.recurses, self._portable = functions, set[str](), False, True
        self.copies = tuple(map(self._function, functions))
        self.digest = self._hash.hexdigest()[:16]
        self._note(self._details)
        self.facts = self._hash.hexdigest()
        portable = self._portable and not self.recurses and "print" not in self.names
        self.key = self.facts if portable else f"{self.facts} {UNSTABLE} {next(_serials)}"

    def __reduce__(self) -> Any:
        """By value, so that it stays as it was in a process where the user's module differs."""
        return _unpickled, (ByValue(self.copies), self.digest)

    def _function(self, function: Any) -> Any:
        if id(function) in self._copies:
            self._note("function", list(self._copies).index(id(function)))
            self.recurses |= id(function) in self._begun
            return self._copies[id(function)]
        code, scope = function.__code__, {"__builtins__": function.__builtins__, "__name__": function.__module__}
        names, cells = self._names_in(code), tuple(types.CellType() for _ in code.co_freevars)
        copy = types.FunctionType(code, scope, function.__name__, self._value(function.__defaults__, names), cells)
        self._note(function.__kwdefaults__)
        self._copies[id(function)] = copy
        self._begun.add(id(function))
        if keywords := function.__kwdefaults__:
            copy.__kwdefaults__ = {name: self._value(value, names) for name, value in keywords.items()}
        outside = {name: function.__globals__[name] for name in names if name in function.__globals__}
        for name, cell in zip(code.co_freevars, function.__closure__ or (), strict=True):
            with suppress(ValueError):  # not yet assigned
                outside[name] = cell.cell_contents
        for name, value in _read_by(code, outside):
            if _is_generator(value):
                raise CodeError(
                    f"{located(function)} draws from {name}, which no seed governs: use the `random` that it is given "
                    "(`step.random` in a rule)"
                )
            if name in outside and name not in scope:
                self._details.append(name)
                scope[name] = self._value(value, names)
        for name, cell in zip(code.co_freevars, cells, strict=True):
            cell.cell_contents = scope.get(name)
        self._begun.remove(id(function))
        return copy

    def _names_in(self, code: types.CodeType) -> list[str]:
        self._note(code.co_code, code.co_names, code.co_argcount, code.co_freevars)
        self._details += code.co_varnames, code.co_kwonlyargcount, code.co_flags, code.co_exceptiontable
        names = list(code.co_names)
        for constant in code.co_consts:
            if isinstance(constant, types.CodeType):
                names += self._names_in(constant)
            else:
                self._note(sorted(constant, key=repr) if isinstance(constant, frozenset) else constant)
        self.names.update(names, (each for each in code.co_consts if isinstance(each, str)))
        return names

    def _value(self, value: Any, names: list[str], within: tuple[int, ...] = ()) -> Any:
        """A copy. Of a user's module or object, it has the attributes that the code names."""
        value = getattr(value, "py_func", value) if isinstance(value, numba.core.dispatcher.Dispatcher) else value
        self._details.append(type(value).__name__)
        if (array := as_array(value)) is not None:
            self._note(array.dtype, array.shape, hashlib.sha256(np.ascontiguousarray(array).data).digest())
            self._portable &= array.nbytes <= _LARGEST_CONSTANT
            return pickle.loads(pickle.dumps(value)) if isinstance(value, list) else read_only(array.copy())
        if isinstance(value, list | tuple | set | frozenset):
            self._note(len(value), getattr(value, "_fields", None))
            ordered = sorted(value, key=repr) if isinstance(value, set | frozenset) else value
            items = [self._value(item, names) for item in ordered]
            return rebuilt(value, items) if isinstance(value, tuple) else type(value)(items)
        if value is None or isinstance(value, numbers.Number | np.generic | str | bytes | range | slice):
            self._note(value)
            return value
        if isinstance(value, type) and issubclass(value, enum.Enum | tuple):
            self._note(value.__name__, list(value) if issubclass(value, enum.Enum) else getattr(value, "_fields", ()))
            self._details.append(getattr(value, "_field_defaults", None))
            return value
        if _from_a_library(value) or isinstance(value, enum.Enum) or id(value) in within:
            self._note(getattr(value, "__name__", None) or (value if isinstance(value, enum.Enum) else type(value)))
            return self._as_it_is(value)
        if isinstance(value, types.FunctionType):
            return self._function(value)
        if getattr(builtins, getattr(value, "__name__", ""), None) is value or not _holds_values(value):
            self._note(getattr(value, "__name__", type(value)))
            return self._as_it_is(value)  # if Numba can't use it, it says so on the line that does
        attributes = types.SimpleNamespace()
        for name in dict.fromkeys(names):
            if hasattr(value, name):
                self._note(name)
                setattr(attributes, name, self._value(getattr(value, name), names, (*within, id(value))))
        return value if isinstance(value, type) and issubclass(value, BaseException) else attributes

    def _as_it_is(self, value: Any) -> Any:
        """Unless a library's own name finds it, nothing says what it does, and only this very object is known."""
        home = sys.modules.get(getattr(value, "__module__", None) or "numpy")
        if isinstance(value, types.ModuleType | enum.Enum | np.dtype):
            self._details.append(repr(value))
        elif home and is_library(home.__name__) and getattr(home, getattr(value, "__name__", ""), None) is value:
            self._details.append(home.__name__)
        else:
            self._details.append(id(value))
            self._portable = False
        return value

    def _note(self, *facts: Any) -> None:
        self._hash.update(repr(facts).encode())


class ByValue(tuple[Any, ...]):
    """Its items pickle with their code, so that a lambda or a script's function can go to another process."""

    def __reduce__(self) -> Any:
        return _loaded, (serialize.dumps(tuple(self)),)

    def __deepcopy__(self, memo: Any) -> "ByValue":
        return self  # a function's copy would no longer see edits to its globals


def _loaded(items: bytes) -> ByValue:
    return ByValue(pickle.loads(items))


def _unpickled(copies: ByValue, digest: str) -> Snapshot:
    snapshot = snapshot_of(*copies)
    snapshot.digest = digest
    return snapshot


def as_array(value: Any) -> Any:
    """An array itself, or a list of numbers or of such lists as one; or None."""
    if isinstance(value, list) and value and not isinstance(value[0], tuple):
        with suppress(ValueError):
            return array if (array := np.array(value)).dtype.kind in "biuf" else None
    return value if isinstance(value, np.ndarray) and value.dtype.kind not in "OMm" else None


def _read_by(code: types.CodeType, outside: dict[str, Any]) -> Iterator[tuple[str, Any]]:
    """Each outside name that the code loads, and `np.random` if it loads that."""
    for this, following in itertools.pairwise(dis.get_instructions(code)):
        if this.opname in ("LOAD_GLOBAL", "LOAD_DEREF") and this.argval in outside:
            yield this.argval, outside[this.argval]
            if outside[this.argval] is np and following.argval == "random":
                yield "np.random", np.random
    for constant in code.co_consts:
        if isinstance(constant, types.CodeType):
            yield from _read_by(constant, outside)


def _holds_values(value: Any) -> bool:
    return isinstance(value, type) or not (callable(value) or isinstance(value, dict))


def _is_generator(value: Any) -> bool:
    owner = getattr(value, "__self__", value)
    return (
        owner is random
        or owner is np.random
        or isinstance(owner, random.Random | np.random.RandomState | np.random.Generator)
    )


def _from_a_library(value: Any) -> bool:
    if isinstance(value, types.SimpleNamespace) or type(value).__name__ == "Namespace":  # these hold users' values
        return False
    home = (
        value.__name__ if isinstance(value, types.ModuleType) else getattr(value, "__module__", type(value).__module__)
    )
    return home != "builtins" and is_library(str(home))
