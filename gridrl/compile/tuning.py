"""Telling LLVM how best to vectorise a kernel, without changing how it compiles anyone else's code."""

from typing import Any

from numba import types

from gridrl.compile.columns import in_place

# On Intel's processors LLVM would use only half of a 512-bit vector. It would also gather and scatter in hardware,
# which is slower than loading one by one, and several times so under the microcode that mitigates Downfall.
_X86_TUNING = "-prefer-256-bit,+prefer-no-gather,+prefer-no-scatter"


def tune_vectors() -> None:
    """Compiled, it applies to the loops of the kernel that calls it."""


def tune(context: Any, builder: Any, *unused: Any) -> Any:
    if builder.module.triple.startswith("x86_64"):
        features = f"{_X86_TUNING},{context.codegen().magic_tuple()[2]}".rstrip(",")
        # A loop that copies or clears a short column must not become a call.
        for attribute in (
            f'"target-features"="{features}"',
            *(f'"no-builtin-mem{each}"' for each in ("cpy", "move", "set")),
        ):
            set.add(builder.function.attributes, attribute)  # its own add takes no such attribute
    return context.get_dummy_value()


in_place(tune_vectors, lambda: types.none, tune)
