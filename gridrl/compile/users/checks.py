"""What Numba's compiler is made to add to users' functions, so that they do as Python does, or raise."""

import ctypes
import math
import operator
import sys
import threading
from typing import Any

from llvmlite import ir as code
from numba import extending, types
from numba.core import analysis, cgutils, compiler, ir, ir_utils, lowering, typed_passes, untyped_passes
from numba.core.compiler_machinery import FunctionPass, register_pass

from gridrl.compile.columns import in_place
from gridrl.compile.jit import CALLEE_OPTIONS
from gridrl.compile.pipeline import CalleeCompiler
from gridrl.compile.users.reading import Listed, is_size, outside_value, read_unset, source_of

_TURNS_BETWEEN_LOOKS = 256  # of a function's loops, between looks at the clock
_CLOCK = "_time64" if sys.platform == "win32" else "time"
_MOST_STACK = 2**19  # bytes, which is thousands of calls
_HAVE_DOMAINS = math.sqrt, math.log, math.log2, math.log10, math.log1p, math.acos, math.asin, math.acosh
_NUMBER, _ADDRESS = cgutils.intp_t, cgutils.voidptr_t

# For each thread, the highest address on its stack at which a function has called itself.
_stack_top = ctypes.PYFUNCTYPE(ctypes.c_void_p)(("PyThread_tss_alloc", ctypes.pythonapi))()
ctypes.pythonapi.PyThread_tss_create(ctypes.c_void_p(_stack_top))


def _operand(listed: Any, other: Any) -> Any:
    """A list again, unless it meets an array, which in Python too would treat it as one."""


@extending.overload(_operand, strict=False, jit_options=CALLEE_OPTIONS)
def _operand_for(listed: Any, other: Any) -> Any:
    stays = isinstance(other, types.Array) or not isinstance(listed, types.Array)
    return (lambda listed, other: listed) if stays else (lambda listed, other: list(listed))


def require(holds: Any, kind: type[Exception], message: str, value: Any) -> None:
    """Compiled, it leaves the value out of the message, which must be a constant, and so costs only the test."""
    if not holds:
        raise kind(f"{message}: {tuple(map(float, value)) if isinstance(value, tuple) else value}")


def _required(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    _, kind, message, _ = signature.args
    _raise_if(context, builder, builder.not_(arguments[0]), kind.exc_class, message.literal_value)
    return context.get_dummy_value()


in_place(
    require, lambda holds, kind, message, value: types.none if hasattr(message, "literal_value") else None, _required
)


def _raise_if(context: Any, builder: Any, test: Any, kind: type, message: str) -> None:
    with cgutils.if_unlikely(builder, test):
        context.call_conv.return_user_exc(builder, kind, (message,))


@register_pass(mutates_CFG=False, analysis_only=False)
class _ListsAndVariables(FunctionPass):
    _name = "gridrl_lists_and_variables"

    def __init__(self) -> None:
        FunctionPass.__init__(self)

    def run_pass(self, state: Any) -> bool:
        function, blocks = state.func_ir, state.func_ir.blocks
        first = blocks[min(blocks)]
        flags = {name: first.scope.define(f"{name}_is_set", first.loc) for name in read_unset(function)}
        function._definitions = ir_utils.build_definitions(blocks)
        for block in blocks.values():
            body = [ir.Assign(ir.Const(False, block.loc), flag, block.loc) for flag in flags.values() if block is first]

            def put(value: Any) -> Any:
                body.append(ir.Assign(value, block.scope.make_temp(value.loc), value.loc))  # noqa: B023
                return body[-1].target  # noqa: B023

            def call(callee: Any, *arguments: Any) -> Any:
                place = arguments[0].loc
                return put(ir.Expr.call(put(ir.Global(callee.__name__, callee, place)), arguments, (), place))

            for statement in block.body:
                value = statement.value if isinstance(statement, ir.Assign) else None
                read = statement.list_vars() if value is None else getattr(value, "list_vars", lambda: [value])()  # noqa: B023
                for flag in (flags[each.name] for each in read if isinstance(each, ir.Var) and each.name in flags):
                    kind = put(ir.Global("UnboundLocalError", UnboundLocalError, flag.loc))
                    call(require, flag, kind, put(ir.Const("a variable is read before it is set", flag.loc)), flag)
                if isinstance(value, ir.Expr) and value.op in ("binop", "inplace_binop") and not _seeks(value):
                    left, right = (isinstance(outside_value(function, each), Listed) for each in (value.lhs, value.rhs))
                    if left:
                        value.lhs = call(_operand, value.lhs, put(ir.Const(None, value.loc)) if right else value.rhs)
                    if right:
                        value.rhs = call(_operand, value.rhs, value.lhs)
                body.append(statement)
                if value is not None and statement.target.name in flags:
                    body.append(ir.Assign(ir.Const(True, value.loc), flags[statement.target.name], value.loc))
            block.body = body
        function._definitions = ir_utils.build_definitions(blocks)
        return True


def _seeks(operation: Any) -> bool:
    return operation.fn in (operator.contains, operator.is_, operator.is_not)


def _hear_ctrl_c() -> None:
    """On the main thread, running any Python does it. Another thread gives up if the main one is waiting to."""
    handled: Any = sys._current_exceptions().get(threading.main_thread().ident or 0)
    handled = handled[1] if isinstance(handled, tuple) else handled  # before Python 3.12
    if isinstance(handled, KeyboardInterrupt) and threading.current_thread() is not threading.main_thread():
        raise KeyboardInterrupt


class _Lower(lowering.Lower):
    def pre_lower(self) -> None:
        super().pre_lower()
        tops = [self.blocks[label] for label in analysis.compute_cfg_from_blocks(self.blocks).loops()]
        self._listening = [top.terminator for top in tops if not self._soon_ends(top)]
        self._turns, self._began = (cgutils.alloca_once_value(self.builder, _NUMBER(0)) for _ in range(2))

    def lower_inst(self, statement: Any) -> None:
        if any(statement is each for each in self._listening):
            self._listen()
        super().lower_inst(statement)

    def _soon_ends(self, top: Any) -> bool:
        """Whether it loops over items, or a range that is plainly short. Listening would slow it by a third."""
        for advance in top.find_exprs("iternext"):
            if not isinstance(self.typeof(advance.value.name), types.RangeIteratorType):
                return True
            made = source_of(self.func_ir, getattr(source_of(self.func_ir, advance.value), "value", None))
            return getattr(made, "op", None) == "call" and all(is_size(self.func_ir, each) for each in made.args)
        return False

    def _listen(self) -> None:
        """Only a call that has lasted over a second can be interrupted, so others finish their step, and resume."""
        builder = self.builder
        builder.store(turns := builder.add(builder.load(self._turns), _NUMBER(1)), self._turns)
        with cgutils.if_unlikely(builder, cgutils.is_null(builder, builder.urem(turns, _NUMBER(_TURNS_BETWEEN_LOOKS)))):
            now, began = self._call_c(_CLOCK, _NUMBER, _ADDRESS(None)), builder.load(self._began)
            builder.store(began := builder.select(cgutils.is_null(builder, began), now, began), self._began)
            with cgutils.if_unlikely(builder, builder.icmp_signed(">", builder.sub(now, began), _NUMBER(1))):
                builder.store(builder.add(began, _NUMBER(1)), self._began)
                python = self.context.get_python_api(builder)
                lock = python.gil_ensure()
                heard = python.call_function_objargs(python.unserialize(python.serialize_object(_hear_ctrl_c)), ())
                python.gil_release(lock)
                with cgutils.if_unlikely(builder, cgutils.is_null(builder, heard)):
                    self.call_conv.return_exc(builder)

    def _lower_call_RecursiveCall(self, *call: Any) -> Any:
        builder, key = self.builder, _NUMBER(_stack_top)  # code that recurses is never saved
        here = builder.ptrtoint(self._began, _NUMBER)
        top = self._call_c("PyThread_tss_get", _NUMBER, key)
        with cgutils.if_unlikely(builder, builder.icmp_unsigned(">", here, top)):
            self._call_c("PyThread_tss_set", cgutils.int32_t, key, here)
        too_deep = builder.icmp_signed(">", builder.sub(top, here), _NUMBER(_MOST_STACK))
        _raise_if(self.context, builder, too_deep, RecursionError, "maximum recursion depth exceeded")
        return super()._lower_call_RecursiveCall(*call)

    def lower_call(self, kind: Any, call: Any) -> Any:
        result = super().lower_call(kind, call)
        if getattr(self.typeof(call.func.name), "typing_key", None) in _HAVE_DOMAINS:
            outside = self.builder.fcmp_unordered("==", result, result.type(-math.inf))  # or NaN
            _raise_if(self.context, self.builder, outside, ValueError, "math domain error")
        return result

    def lower_binop(self, kind: Any, operation: Any, function: Any) -> Any:
        result, builder = super().lower_binop(kind, operation, function), self.builder
        if function in (operator.pow, operator.ipow) and isinstance(kind, types.Integer):
            base, power = (
                self.context.cast(builder, self.loadvar(each.name), self.typeof(each.name), types.float64)
                for each in (operation.lhs, operation.rhs)
            )
            size = self._call_c("llvm.fabs.f64", base.type, self._call_c("llvm.pow.f64", base.type, base, power))
            negative, huge = (
                builder.fcmp_ordered("<", power, base.type(0)),
                builder.fcmp_ordered(">=", size, base.type(2**63)),
            )
            message = (
                "a power of whole numbers is a fraction, or beyond 64 bits: make its base a float, as in 2.0 ** -n"
            )
            _raise_if(self.context, builder, builder.or_(negative, huge), OverflowError, message)
        return result

    def return_dynamic_exception(self, exc_class: type, exc_args: Any, nb_types: Any, loc: Any = None) -> None:
        """Values in a message would need more than a saved kernel has. Repeating the step in Python gives them."""
        words = tuple(each if kind is None else "?" for each, kind in zip(exc_args, nb_types, strict=True))
        self.return_exception(exc_class, words)

    def return_exception(self, exc_class: Any, exc_args: Any = None, loc: Any = None) -> None:
        """The user's own class would be pickled into saved code, and so would a line number, which no digest covers."""
        built_in = exc_class and next(each for each in exc_class.__mro__ if each.__module__ == "builtins")
        super().return_exception(built_in, exc_args and tuple(map(str, exc_args)))

    def _call_c(self, name: str, returned: Any, *arguments: Any) -> Any:
        kind = code.FunctionType(returned, [each.type for each in arguments])
        return self.builder.call(cgutils.get_or_insert_function(self.module, kind, name), arguments)


@register_pass(mutates_CFG=True, analysis_only=False)
class _Lowering(typed_passes.NativeLowering):
    _name, lowering_class = "gridrl_lowering", _Lower


class WholeCompiler(compiler.Compiler):
    def define_pipelines(self) -> Any:
        [pipeline] = compiler.Compiler.define_pipelines(self)  # every pass, since users may write anything
        pipeline.add_pass_after(_ListsAndVariables, untyped_passes.InlineClosureLikes)
        pipeline.passes = [
            (_Lowering if each is typed_passes.NativeLowering else each, name) for each, name in pipeline.passes
        ]
        pipeline.finalize()
        return [pipeline]


class QuickCompiler(WholeCompiler, CalleeCompiler):
    """For a function that is only ever inlined."""
