"""Compiling each stage alone, and fusing a program's stages into a kernel. Both are kept on disk."""

import functools
import hashlib
import pickle
import weakref
from collections.abc import Callable, Sequence
from typing import Any

import llvmlite.binding as llvm
import numba
from numba import types
from numba.core import cgutils, compiler, serialize
from numba.core.compiler_lock import global_compiler_lock
from numba.core.registry import cpu_target
from numba.core.runtime import rtsys

from gridrl.compile import jit
from gridrl.compile.columns import in_place
from gridrl.compile.pipeline import CalleeCompiler, KernelCompiler, Unfinished
from gridrl.compile.stages import store
from gridrl.compile.stages.emitter import Emitter, Typed
from gridrl.compile.stages.interpreter import Interpreter
from gridrl.compile.stages.program import Program
from gridrl.compile.stages.view_type import UNSTABLE, identity
from gridrl.compile.tuning import tune, tune_vectors

_MOST_KEPT = 64  # kernels in memory, and stages

_programs: weakref.WeakValueDictionary[str, Program] = weakref.WeakValueDictionary()
_kernels: dict[Any, Any] = {}
_stages: dict[str, Any] = {}


def linked(program: Program) -> Callable[..., None]:
    """The program as a function of its parameters, which releases the GIL. It holds on to the program's arrays."""
    if not jit.ENABLED:
        return Interpreter(program)
    arguments = tuple(program.arguments)
    with global_compiler_lock:
        kernel = _recent(_kernels, program.description, lambda: _kernel(program))
    return lambda *parameters: kernel.entry_point(parameters, arguments)


def key_of(program: Program) -> str:
    """A name under which `run_program` finds it, for as long as it is alive."""
    key = key_for(" ".join(map(identity, program.description)))
    _programs[key] = program
    return key


def is_stable(key: str) -> bool:
    """Whether it names the same code in every process."""
    return not key.startswith("unstable")


def run_program(key: str, parameters: tuple[int, ...], arguments: tuple[Any, ...]) -> None:
    """Compiled, where `key` must be a constant, this is the program's own code."""
    Interpreter(_programs[key], arguments)(*parameters)


def _recent(kept: dict[Any, Any], key: Any, make: Callable[[], Any]) -> Any:
    kept[key] = kept.pop(key, None) or make()
    if len(kept) > _MOST_KEPT:
        del kept[next(iter(kept))]
    return kept[key]


def key_for(spelling: str) -> str:
    codegen = cpu_target.target_context.codegen()
    digest = hashlib.sha256(repr((jit.source_digest(), codegen.magic_tuple(), spelling)).encode()).hexdigest()[:32]
    return ("unstable_" if UNSTABLE in spelling else "stages_") + digest


def _stored(key: str, make: Callable[[], tuple[Any, Any]], save: Callable[[Any], Any], load: Any) -> Any:
    """`make` gives the thing, and its library. One that holds addresses is of no use to another process."""
    if (saved := store.read(key)) is not None:
        return load(pickle.loads(saved))
    with jit.no_collecting():
        made, library = make()
    if is_stable(key) and not library.has_dynamic_globals:
        store.write(key, serialize.dumps(save(made)))
    return made


def _kernel(program: Program) -> Any:
    key = key_of(program)

    def kernel(parameters: tuple[int, ...], arguments: tuple[Any, ...]) -> None:
        run_program(key, parameters, arguments)

    def signature() -> tuple[Any, ...]:
        return types.UniTuple(types.int64, len(program.parameters)), numba.typeof(tuple(program.arguments))

    return _stored_kernel(key, kernel, signature, allocates=program.on_error is not None)


def with_users_code(function: Any, users: Any, *examples: Any) -> Callable[..., Any]:
    """A `kernel` whose first argument is a user's code, as a function of the rest.

    In Numba's own cache, its index would name the user's class, and break every process that can't import that.
    """
    if not jit.ENABLED:
        return functools.partial(function, users)
    callee, kinds = numba.njit(function.py_func, **jit.OPTIONS, **jit.CALLEE_OPTIONS), numba.typeof(examples)

    def kernel(arguments: tuple[Any, ...]) -> Any:
        tune_vectors()
        return callee(users, *arguments)

    key = key_for(f"{identity(function.py_func)} {identity(type(users))} {kinds}")
    with global_compiler_lock:
        made = _recent(_kernels, key, lambda: _stored_kernel(key, kernel, lambda: (kinds,), allocates=True))
    return lambda *arguments: made.entry_point(arguments)


def _stored_kernel(key: str, kernel: Any, signature: Callable[[], tuple[Any, ...]], allocates: bool) -> Any:
    context, kernel.__qualname__ = cpu_target.target_context, key
    if allocates:
        rtsys.initialize(context)

    def make() -> tuple[Any, Any]:
        result = _compiled(kernel, signature(), forceinline=False, pipeline_class=KernelCompiler)
        return result._replace(type_annotation=None), result.library  # which holds all that the kernel reads

    return _stored(
        key, make, lambda made: made._reduce(), lambda saved: compiler.CompileResult._rebuild(context, *saved)
    )


def _compiled(function: Any, signature: tuple[Any, ...], **options: Any) -> Any:
    dispatcher = numba.njit(function, **jit.OPTIONS | options)
    dispatcher.compile(signature)
    return dispatcher.overloads[signature]


def _stage(context: Any, function: Any, views: tuple[Any, ...]) -> tuple[str, bool, Unfinished]:
    """Its symbol, whether it returns a bool, and its code."""
    key = key_for(" ".join([identity(function), *(view.spelling for view in views)]))

    def make() -> tuple[Any, Any]:
        result = _compiled(function, views, pipeline_class=CalleeCompiler)
        result.library.finalize()  # which links its callees in
        module = result.library._final_module
        for each in module.functions:  # Numba's names are unique only within one process
            if each.name == result.fndesc.mangled_name:
                each.name = key
            elif not each.is_declaration:
                each.linkage = "internal"
        builder = llvm.create_pass_builder(context.codegen()._tm, llvm.create_pipeline_tuning_options(speed_level=0))
        passes = builder.getModulePassManager()  # at this level it only inlines
        # Branches become selects first. Otherwise a load would sink into one, and end up as a gather.
        for name in ("sroa", "simplify_cfg", "sroa", "simplify_cfg", "instruction_combine"):
            getattr(passes, f"add_{name}_pass")()
        passes.run(module, builder)
        return (result.signature.return_type == types.boolean, module.as_bitcode()), result.library

    def load() -> tuple[str, bool, Unfinished]:
        is_test, bitcode = _stored(key, make, lambda made: made, lambda saved: saved)
        return key, is_test, Unfinished.of(context, bitcode)

    return _recent(_stages, key, load)


def _call_cached(context: Any, builder: Any, function: Any, views: Sequence[Typed], on_error: Any) -> Typed:
    kinds, values = zip(*views, strict=True)
    symbol, is_test, library = _stage(context, function, kinds)
    context.add_linking_libs([library])
    returned = types.boolean if is_test else types.none
    callee = cgutils.get_or_insert_function(
        builder.module, context.call_conv.get_function_type(returned, kinds), symbol
    )
    status, value = context.call_conv.call_function(builder, callee, returned, kinds, values)
    if on_error is None:
        with cgutils.if_unlikely(builder, status.is_python_exc):  # Ctrl-C
            context.call_conv.return_status_propagate(builder, status)
        return types.boolean, status.is_error
    with cgutils.if_unlikely(builder, status.is_error):
        on_error()
        context.call_conv.return_status_propagate(builder, status)
    return returned, value


def _call_on_gpu(context: Any, builder: Any, function: Any, views: Sequence[Typed], on_error: Any) -> Typed:
    kinds, values = zip(*views, strict=True)
    callee = context.typing_context.resolve_value_type(function)
    signature = callee.get_call_type(context.typing_context, kinds, {})
    return signature.return_type, context.get_function(callee, signature)(builder, values)


def _run_program(context: Any, builder: Any, signature: Any, given: Any) -> Any:
    key, _, kinds = signature.args
    on_gpu, program = "nvptx" in builder.module.triple, _programs[key.literal_value]
    call = functools.partial(_call_on_gpu if on_gpu else _call_cached, context, builder)
    arguments = list(zip(kinds, cgutils.unpack_tuple(builder, given[2], len(kinds)), strict=True))
    tune(context, builder)
    Emitter(context, builder, program, arguments, call).emit(cgutils.unpack_tuple(builder, given[1]))
    return context.get_dummy_value()


in_place(
    run_program, lambda key, parameters, arguments: types.none if hasattr(key, "literal_value") else None, _run_program
)
