"""Which fields of a named tuple a user's function reads, however it and its helpers take the tuple apart."""

import inspect
import types
from collections.abc import Iterator
from typing import Any

from numba.core import compiler, ir, ir_utils

from gridrl.compile.users.checks import outside_value

ANY = "*"  # stands among the fields if the tuple goes where it can't be followed


def fields_read(function: Any, argument: str, fields: tuple[str, ...], within: tuple[Any, ...] = ()) -> set[str]:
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
    made = ir_utils.guard(ir_utils.get_definition, code, use.index)
    if getattr(made, "op", None) == "call" and outside_value(code, made.func) is slice:
        bounds = [ir_utils.guard(ir_utils.get_definition, code, each) for each in made.args]
        return slice(*(each.value for each in bounds)) if all(isinstance(each, ir.Const) for each in bounds) else None
    return outside_value(code, use.index)
