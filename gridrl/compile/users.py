"""Compiling users' functions: as they stand now, with every index checked, and with errors that point at their lines.

Numba freezes whatever a function reads from outside itself. So each use begins with a `Snapshot`, which copies all of
that and digests it, and compiled code is found again by the digest.
"""

import builtins
import dis
import enum
import hashlib
import inspect
import itertools
import numbers
import random
import re
import sys
import types
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager, suppress
from typing import Any

import numba
import numpy as np

from gridrl.compile import jit
from gridrl.errors import CodeError, GridrlError

_LIBRARIES = sys.stdlib_module_names - {"__main__", "builtins"} | {"gridrl", "numba", "numpy", "scipy"}
_OPTIONS = {"nogil": True, "_nrt": True, "forceinline": True, "boundscheck": True, "error_model": "python"}
_LONGEST_CAUSE = 240
# Numba's words for the usual slips name types, and not what to write instead.
_ADVICE = {
    r"setitem\(readonly": "rows and outside arrays are read-only, so set q[state, action] or an array in memory",
    r"\(Table, .*slice|setitem\(Table, int": "read a row as q[state], and set one q[state, action] at a time",
    r"\(Table, ": "states and actions must be ints, and an explorer must return one on every path",
}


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


def reads_only_attributes(function: Any, position: int, attributes: Collection[str]) -> bool:
    """Whether the function does nothing with one of its arguments but read these attributes, such as unpack it."""

    def within(code: types.CodeType, name: str) -> bool:
        for this, following in itertools.pairwise(dis.get_instructions(code)):
            names = this.argval if isinstance(this.argval, tuple) else (this.argval,)
            loads = "LOAD_FAST" in this.opname or this.opname == "LOAD_DEREF"
            read = following.opname in ("LOAD_ATTR", "LOAD_METHOD") and following.argval in attributes
            if loads and name in (names[:-1] if read else names):
                return False
        return all(within(each, name) for each in code.co_consts if isinstance(each, types.CodeType))

    code = function.__code__
    return position < code.co_argcount and within(code, code.co_varnames[position])


def located(function: Any, line: int | None = None) -> str:
    return f"{function.__name__} ({function.__code__.co_filename}, line {line or function.__code__.co_firstlineno})"


class Snapshot:
    """Copies of some functions, and of the helpers and values that they read.

    Attributes:
        functions: the copies, ready for kernels to call.
        names: every attribute, global and string that any of their code names.
        digest: the same in any process, so long as none of that has changed.
    """

    def __init__(self, *functions: Callable[..., Any]) -> None:
        self._hash, self._copies = hashlib.sha256(), dict[int, Any]()
        self.names: set[str] = set()
        self.functions = [self._function(function) for function in functions]
        self.digest = self._hash.hexdigest()[:16]

    def _function(self, function: Any) -> Any:
        if id(function) in self._copies:
            self._note("function", list(self._copies).index(id(function)))
            return self._copies[id(function)]
        code, scope = function.__code__, {"__builtins__": function.__builtins__, "__name__": function.__module__}
        names = self._names_in(code)
        cells = tuple(types.CellType() for _ in code.co_freevars)
        copy = types.FunctionType(code, scope, function.__name__, self._value(function.__defaults__, names), cells)
        copy.__kwdefaults__ = function.__kwdefaults__
        self._note(function.__kwdefaults__)
        self._copies[id(function)] = guarded(copy, function)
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
                scope[name] = self._value(value, names)
        for name, cell in zip(code.co_freevars, cells, strict=True):
            cell.cell_contents = scope.get(name)
        return self._copies[id(function)]

    def _names_in(self, code: types.CodeType) -> list[str]:
        self._note(code.co_code, code.co_names, code.co_argcount, code.co_freevars)
        names = list(code.co_names)
        for constant in code.co_consts:
            if isinstance(constant, types.CodeType):
                names += self._names_in(constant)
            else:
                self._note(sorted(constant, key=repr) if isinstance(constant, frozenset) else constant)
        self.names.update(names, (each for each in code.co_consts if isinstance(each, str)))
        return names

    def _value(self, value: Any, names: list[str], within: tuple[int, ...] = ()) -> Any:
        """A copy that Numba can freeze. Lists become arrays or tuples, and a user's module or object its attributes."""
        value = getattr(value, "py_func", value) if isinstance(value, numba.core.dispatcher.Dispatcher) else value
        if isinstance(value, list) and value and not isinstance(value[0], tuple):
            with suppress(ValueError):
                value = array if (array := np.array(value)).dtype.kind in "biuf" else value
        if isinstance(value, np.ndarray):
            self._note(value.dtype, value.shape, hashlib.sha256(value.tobytes()).digest())
            value = value.copy()
            value.flags.writeable = False
            return value
        if isinstance(value, list | tuple | set | frozenset):
            self._note(len(value), getattr(value, "_fields", None))
            ordered = sorted(value, key=repr) if isinstance(value, set | frozenset) else value
            items = [self._value(item, names) for item in ordered]
            return type(value)(*items) if hasattr(value, "_fields") else tuple(items)
        if value is None or isinstance(value, numbers.Number | np.generic | str | range):
            self._note(value)
            return value
        if isinstance(value, type) and issubclass(value, enum.Enum | tuple):
            self._note(value.__name__, list(value) if issubclass(value, enum.Enum) else getattr(value, "_fields", ()))
            return value
        if _from_a_library(value) or isinstance(value, enum.Enum) or id(value) in within:
            self._note(getattr(value, "__name__", None) or (value if isinstance(value, enum.Enum) else type(value)))
            return value
        if isinstance(value, types.FunctionType):
            return self._function(value)
        if getattr(builtins, getattr(value, "__name__", ""), None) is value or not _holds_values(value):
            self._note(getattr(value, "__name__", type(value)))
            return value  # if Numba can't use it, it says so on the line that does
        attributes = types.ModuleType(getattr(value, "__name__", type(value).__name__))
        for name in dict.fromkeys(names):
            if hasattr(value, name):
                self._note(name)
                setattr(attributes, name, self._value(getattr(value, name), names, (*within, id(value))))
        return attributes

    def _note(self, *facts: Any) -> None:
        self._hash.update(repr(facts).encode())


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
    return str(home).partition(".")[0] in _LIBRARIES


def guarded(function: Callable[..., Any], blamed: Any) -> Any:
    """Compile with every check on. If Numba can't, the error is short, and names a line of the user's `blamed`."""
    if not jit.ENABLED:
        return function
    # To print, or to raise with a value in the message, Numba needs the function to have machine code of its own.
    alone = "print" in function.__code__.co_names or dis.opmap["RAISE_VARARGS"] in function.__code__.co_code[::2]
    dispatcher = numba.njit(function, **_OPTIONS, **({} if alone else jit.CALLEE_OPTIONS))
    compile_it = dispatcher.compile

    def compile_or_explain(signature: Any) -> Any:
        try:
            return compile_it(signature)
        except GridrlError:
            raise
        except Exception as error:  # Numba's front end raises many kinds
            place = getattr(error, "loc", None)
            line = place.line if place is not None and place.filename == blamed.__code__.co_filename else None
            raise CodeError(f"Numba can't compile {located(blamed, line)}: {_cause(error)}") from None

    dispatcher.compile = compile_or_explain
    return dispatcher


def _cause(error: Exception) -> str:
    text = re.sub(r"\x1b\[[0-9;]*m|Failed in nopython mode pipeline.*", "", str(error))
    text = re.split(r"There are \d+ candidate|\n\s*File \"|\nDuring:", text)[0]
    text = re.sub(r"CheckedTable_\w+", "Table", re.sub(r"ReadOnly_\w+", "settings or memory", text))
    text = re.sub(r"\b(Step|Random)\([^\n]*", lambda found: found[1], text)
    text = re.sub(r"- Resolution failure for literal arguments:", "", text)
    text = " ".join(re.sub(r"Function\(<[^\n]*>\) found for signature:\s*>>>", "", text).split())
    advice = next((f"; {words}" for slip, words in _ADVICE.items() if re.search(slip, text)), "")
    return (text if len(text) <= _LONGEST_CAUSE else text[: _LONGEST_CAUSE - 3] + "...") + advice


@contextmanager
def blaming(*suspects: str) -> Iterator[None]:
    """Report what users' code raises inside a kernel, which leaves no traceback, as theirs."""
    try:
        yield
    except numba.TypingError as error:  # in gridrl's own code, over what theirs returned
        if not suspects:
            raise
        raise CodeError(f"Numba can't compile {' or '.join(suspects)}: {_cause(error)}") from None
    except (IndexError, ArithmeticError, ValueError, AssertionError, RuntimeError) as error:
        if not suspects or isinstance(error, GridrlError):
            raise
        raise CodeError(
            f"{type(error).__name__} in {' or '.join(suspects)}: {' '.join(map(str, error.args))}"
        ) from error
