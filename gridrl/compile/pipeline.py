"""Compiling a function that only other compiled code calls.

Numba would optimise it three times and make machine code for it, and then do all that again in each caller. Here it
stays LLVM's intermediate code until the kernel that it ends up in is compiled, which halves the time to compile.
"""

from typing import Any

import llvmlite.binding as llvm
from numba.core import codegen, compiler


class Unfinished(codegen.JITCodeLibrary):
    """Code that is only ever linked into other code."""

    @classmethod
    def of(cls, context: Any, bitcode: bytes) -> "Unfinished":
        library = cls(context.codegen(), "linked")
        library.add_llvm_module(llvm.parse_bitcode(bitcode))
        library.finalize()
        return library

    def _optimize_functions(self, module: Any) -> None:
        module.data_layout = self._codegen._data_layout

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalize_dynamic_globals()
        self._finalized = True


class CalleeCompiler(compiler.Compiler):
    def compile_extra(self, function: Any) -> Any:
        state = self.state
        state.library = Unfinished(state.targetctx.codegen(), function.__qualname__)
        state.flags.no_compile = state.flags.no_cpython_wrapper = state.flags.no_cfunc_wrapper = True
        result = super().compile_extra(function)
        # Numba finds a callee by its entry point, which must be a built-in function, and distinct. It is never called.
        result = result._replace(entry_point=[result.fndesc.mangled_name].clear)
        state.targetctx.insert_user_function(result.entry_point, result.fndesc, [result.library])
        return result
