"""Numba's compiler, without the work that it would do twice.

It would optimise each function and make machine code for it, and then do both again in every caller. Here a callee
stays LLVM's intermediate code until the kernel that it ends up in is compiled.
"""

from typing import Any

import llvmlite.binding as llvm
from numba.core import codegen, compiler

# For what gridrl's compiled code never has, such as closures and array expressions. Each takes time to find none.
_IDLE_PASSES = {
    *("with_lifting", "inline_closure_likes", "make_function_op_code_to_jit_function", "inline_inlinables"),
    *("find_literally", "literal_unroll", "LiteralPropagation", "inline_overloads", "nopython_rewrites"),
    *("Rewrite dynamic raises", "nopython_supported_feature_validation", "dump_parfor_diagnostics"),
}
# The most instructions that a loop is unrolled into. Until its loop over actions is, an explorer can't be vectorised.
_UNROLLED, _UNROLLED_BY_DEFAULT = 2000, 300


class _OptimisedOnce(codegen.JITCodeLibrary):
    """Numba would also optimise each function before its callees are linked in, and the whole of them twice."""

    def _optimize_functions(self, module: Any) -> None:
        module.data_layout = self._codegen._data_layout

    def _optimize_final_module(self) -> None:
        passes, builder = self._codegen._module_pass_manager()
        llvm.set_option("", f"-unroll-threshold-aggressive={_UNROLLED}")  # the whole process's, under Numba's lock
        try:
            passes.run(self._final_module, builder)
        finally:
            llvm.set_option("", f"-unroll-threshold-aggressive={_UNROLLED_BY_DEFAULT}")


class Unfinished(_OptimisedOnce):
    """Code that is only ever linked into other code."""

    @classmethod
    def of(cls, context: Any, bitcode: bytes) -> "Unfinished":
        library = cls(context.codegen(), "linked")
        library.add_llvm_module(llvm.parse_bitcode(bitcode))
        library.finalize()
        return library

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalize_dynamic_globals()
        self._finalized = True


class _Lean(compiler.Compiler):
    def define_pipelines(self) -> Any:
        [pipeline] = super().define_pipelines()
        pipeline.passes = [(each, words) for each, words in pipeline.passes if each.name() not in _IDLE_PASSES]
        return [pipeline]


class KernelCompiler(_Lean):
    def compile_extra(self, function: Any) -> Any:
        self.state.library = _OptimisedOnce(self.state.targetctx.codegen(), function.__qualname__)
        self.state.library.enable_object_caching()
        return super().compile_extra(function)


class CalleeCompiler(_Lean):
    def compile_extra(self, function: Any) -> Any:
        state = self.state
        state.library = Unfinished(state.targetctx.codegen(), function.__qualname__)
        state.flags.no_compile = state.flags.no_cpython_wrapper = state.flags.no_cfunc_wrapper = True
        result = super().compile_extra(function)
        # Numba finds a callee by its entry point, which must be a built-in function, and distinct. It is never called.
        result = result._replace(entry_point=[result.fndesc.mangled_name].clear)
        state.targetctx.insert_user_function(result.entry_point, result.fndesc, [result.library])
        return result
