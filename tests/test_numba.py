"""What gridrl takes from Numba's private parts. Run this first when raising the bound on Numba's version."""

import collections
import pkgutil
import platform
from types import SimpleNamespace

import numba
import numpy as np
import pytest
from numba.core import compiler, event
from numba.core.cpu import CPUTargetOptions

from gridrl.compile import jit, pipeline
from gridrl.compile.stages import linker, store
from gridrl.compile.stages.program import LANE, At, Each, Program, View, variable
from gridrl.engine.learning import progress

pytestmark = pytest.mark.skipif(not jit.ENABLED, reason="needs the JIT")

# If one that we override were renamed, nothing would fail, but compiling would be twice as slow.
PRIVATE = {
    "core.codegen:JITCodeLibrary": "_optimize_functions _optimize_final_module _finalize_final_module"
    " _finalize_dynamic_globals has_dynamic_globals",
    "core.compiler:Compiler": "compile_extra",
    "core.compiler:CompileResult": "_reduce _rebuild",
    "core.caching:FunctionCache": "_load_overload",
    "core.base:BaseContext": "insert_user_function add_linking_libs pack_value unpack_value",
    "core.callconv:CPUCallConv": "call_function return_status_propagate",
}


def check(holds, what):
    if not holds:
        pytest.fail(f"Numba {numba.__version__} has changed {what}; mend gridrl/compile", pytrace=False)


@jit.inlined
def called(numbers):
    return (numbers, numbers[:1])[1][0]


def new_kernel():
    def probe(numbers):
        return called(numbers) + 1

    return jit.kernel(probe)


@pytest.fixture
def cache(tmp_path, monkeypatch):
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path))
    return tmp_path


def test_the_private_names_are_where_gridrl_looks():
    for owner, names in PRIVATE.items():
        for name in names.split():
            check(hasattr(pkgutil.resolve_name(f"numba.{owner}"), name), f"{owner}.{name}")
    for option in jit.OPTIONS:
        check(hasattr(CPUTargetOptions, option), f"the option {option}")
    state = SimpleNamespace(flags=compiler.Flags(), func_ir=None)
    passes = {each.name() for each, _ in compiler.DefaultPassBuilder.define_nopython_pipeline(state).passes}
    check(passes >= pipeline._IDLE_PASSES, f"the passes {pipeline._IDLE_PASSES - passes}")


def test_a_kernel_is_cached_through_our_files_and_counts_no_references(cache, monkeypatch):
    saved, save = [], jit._LabelledFiles.save
    monkeypatch.setattr(jit._LabelledFiles, "save", lambda *arguments: saved.append(save(*arguments)))
    first, again = new_kernel(), new_kernel()
    with event.install_recorder("numba:compiler_lock") as lock:
        assert first(np.ones(1)) == 2
    check(lock.buffer, "the event numba:compiler_lock, by which timings leave out compiling")
    check(saved, "how a dispatcher writes its cache, which no longer goes through _cache_file")
    assert again(np.ones(1)) == 2
    check(again.stats.cache_hits, "how a dispatcher reads its cache")
    check("NRT_incref" not in first.inspect_llvm(first.signatures[0]), "what _nrt=False does")


def test_code_filed_under_another_kernels_number_is_not_run(cache):
    """As happens when two processes compile for different types at the same moment."""

    def answers():
        kernel = new_kernel()
        return kernel(np.array([0.5])), kernel(np.array([7]))

    assert answers() == (1.5, 8)
    first, second = cache.rglob("*.nbc")
    contents = first.read_bytes(), second.read_bytes()
    second.write_bytes(contents[0])
    first.write_bytes(contents[1])
    assert answers() == (1.5, 8)


@pytest.mark.parametrize("spoilt", ["*.nbi", "*.nbc"])
def test_an_empty_cache_file_is_compiled_again(cache, spoilt):
    new_kernel()(np.ones(1))
    [file] = cache.rglob(spoilt)
    file.write_bytes(b"")
    assert new_kernel()(np.ones(1)) == 2
    assert file.stat().st_size


def test_stages_are_fused_and_their_loops_vectorised(monkeypatch):
    monkeypatch.setattr(store, "_folder", lambda: None)
    count, done = variable(np.int64), np.zeros(64, np.int32)
    adding = Each(progress.count_step(View(done=At(done, LANE))), vectorised=True)
    code = linker._kernel(Program([adding], 64, count, [count])).library.get_llvm_str()
    check(" x i32>" in code, "how a stage is inlined, or the hints on a loop")
    check(("+prefer-no-gather" in code) == (platform.machine() in ("x86_64", "AMD64")), "a function's attributes")


def test_other_peoples_named_tuples_keep_their_fields():
    import gridrl.agents.agent  # noqa: F401

    Settings = collections.namedtuple("Settings", ["word", "best"])  # which are names of our methods
    assert numba.njit(lambda settings: settings.word * settings.best)(Settings(1.5, 2)) == 3
