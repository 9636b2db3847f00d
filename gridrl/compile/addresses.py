"""Calling one kernel from another by its address, so that each is compiled and cached without the other."""

from collections.abc import Callable
from typing import Any

import numba
from numba import types
from numba.core import cgutils

from gridrl.compile import jit
from gridrl.compile.columns import in_place

Address = Any  # an int that holds in this process alone; with the JIT off, the function itself


def address_of(kernel: Callable[[Any], None], example: Any) -> Address:
    """Of the kernel's code for one argument of exactly `example`'s type. It must return nothing."""
    if not jit.ENABLED:
        return kernel
    dispatcher: Any = kernel
    dispatcher.compile(signature := (numba.typeof(example),))
    code = dispatcher.overloads[signature]
    return code.library.get_pointer_to_function(code.fndesc.llvm_func_name)


def call_at(address: Address, argument: Any) -> None:
    """Compiled, nothing checks that the argument has the example's type."""
    address(argument)


def _call_at(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    convention, kinds = context.call_conv, signature.args[1:]
    callee = builder.inttoptr(arguments[0], convention.get_function_type(types.none, kinds).as_pointer())
    status, _ = convention.call_function(builder, callee, types.none, kinds, arguments[1:])
    with cgutils.if_unlikely(builder, status.is_error):
        convention.return_status_propagate(builder, status)
    return context.get_dummy_value()


in_place(call_at, lambda address, argument: types.none, _call_at)
