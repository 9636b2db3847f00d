"""What can be told of a user's function from Numba's intermediate code for it."""

import dis
import inspect
import types
from collections.abc import Iterator
from typing import Any

import numpy as np
from numba.core import analysis, compiler, ir, ir_utils

_SHORT_RANGE = 2**16
ANY = "*"  # stands among the fields if the tuple goes where it can't be followed


class Listed(np.ndarray):
    """An outside list of numbers. Numba freezes only arrays, whose `+`, `*` and `==` mean other things."""


def source_of(function: Any, variable: Any) -> Any:
    """What a variable of Numba's intermediate code is set to, or None unless that is one thing."""
    return ir_utils.guard(ir_utils.get_definition, function, variable) if isinstance(variable, ir.Var) else None


def outside_value(function: Any, variable: Any) -> Any:
    """What a variable holds, if that comes from outside the function, or else None.

    A slice of a list, and a row of a list of lists, give some such list.
    """
    made = source_of(function, variable)
    if isinstance(made, ir.Global | ir.FreeVar | ir.Const):
        return made.value
    if getattr(made, "op", None) == "getattr":
        owner = outside_value(function, made.value)
        return getattr(owner, made.attr, None) if isinstance(owner, types.ModuleType | types.SimpleNamespace) else None
    if getattr(made, "op", None) in ("getitem", "static_getitem"):
        whole, index = (
            outside_value(function, made.value),
            source_of(function, made.index),
        )
        sliced = getattr(index, "op", None) == "call" and outside_value(function, index.func) is slice
        return (whole if sliced else whole[0]) if isinstance(whole, Listed) else None
    return None


def is_size(function: Any, variable: Any) -> bool:
    """Whether it is a small constant, or the size of something that is in memory."""
    made, value = source_of(function, variable), outside_value(function, variable)
    match getattr(made, "op", None):
        case "getattr" if made.attr in ("states", "actions", "shape", "size"):
            return True
        case "static_getitem":
            return is_size(function, made.value)
        case "call":
            return outside_value(function, made.func) is len
    return isinstance(value, int) and abs(value) <= _SHORT_RANGE


def read_unset(function: Any) -> list[str]:
    """The variables that some path reads before it sets them. A comprehension may do so, to put its own aside."""
    blocks, written = function.blocks, function.func_id.code
    aside = {each.argval for each in dis.get_instructions(written) if each.opname == "LOAD_FAST_AND_CLEAR"}
    reads, sets = analysis.compute_use_defs(blocks)
    before = None
    while reads != before:
        before = {label: set(names) for label, names in reads.items()}
        for label, block in blocks.items():
            reads[label].update(*(reads[each] - sets[label] for each in block.terminator.get_targets()))
    return sorted(name for name in reads[min(blocks)] if name.partition(".")[0] in {*written.co_varnames} - aside)


def fields_read(function: Any, argument: str, fields: tuple[str, ...], within: tuple[Any, ...] = ()) -> set[str]:
    """Those of an argument that is a named tuple, however the function and its helpers take it apart."""
    if (function, argument) in within:
        return set()
    try:
        code = compiler.run_frontend(function, inline_closures=True)
    except Exception:  # compiling it will say why
        return {ANY}
    statements = [each for block in code.blocks.values() for each in block.body]

    def uses(name: str, seen: tuple[str, ...] = ()) -> Iterator[tuple[Any, Any, str]]:
        """Each statement or expression that reads a variable or a copy, its result's name, and the name it reads."""
        for each in statements:
            value, target = (each.value, each.target.name) if isinstance(each, ir.Assign) else (each, None)
            if isinstance(value, ir.Var) or getattr(value, "op", None) == "exhaust_iter":
                if getattr(value, "value", value).name == name and target not in seen:
                    yield from uses(target, (*seen, name))  # type: ignore[arg-type]
            elif isinstance(value, ir.Inst) and any(read.name == name for read in value.list_vars()):
                yield value, target, name

    def read_by(use: Any, target: str, name: str) -> Iterator[str]:
        operation = getattr(use, "op", None)
        callee = outside_value(code, use.func) if operation == "call" and use.vararg is None else None
        index = _index_of(code, use) if operation in ("getitem", "static_getitem") else None
        if operation == "getattr" and use.attr in fields:
            yield use.attr
        elif isinstance(index, int) and -len(fields) <= index < len(fields):
            yield from [fields[index]] * any(uses(target))  # unpacking it is not yet reading it
        elif isinstance(index, slice):
            yield from fields[index]
        elif callee is getattr and isinstance(attribute := outside_value(code, use.args[1]), str):
            yield attribute
        elif isinstance(callee, types.FunctionType):
            parameters = inspect.getfullargspec(callee).args
            for parameter, given in (*zip([*parameters, *[ANY] * len(use.args)], use.args, strict=False), *use.kws):
                if given.name == name:
                    yield from fields_read(callee, parameter, fields, (*within, (function, argument)))
        else:
            yield ANY

    if argument not in code.arg_names:
        return {ANY}
    return {field for use in uses(argument) for field in read_by(*use)}


def _index_of(code: Any, use: Any) -> Any:
    """What is in the brackets, if it is a constant or a slice of constants."""
    if not isinstance(use.index, ir.Var):
        return use.index
    made = source_of(code, use.index)
    if getattr(made, "op", None) == "call" and outside_value(code, made.func) is slice:
        bounds = [source_of(code, each) for each in made.args]
        return slice(*(each.value for each in bounds)) if all(isinstance(each, ir.Const) for each in bounds) else None
    return outside_value(code, use.index)
