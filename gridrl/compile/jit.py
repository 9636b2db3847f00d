"""The one home of compile and cache policy.

Three decorators cover all compiled code:

- `kernel` marks a function that Python calls. It is compiled once per combination of argument types.
- `inlined` marks a function that kernels call.
- `compiled` marks a `NamedTuple` whose methods kernels call. The class picks the code at compile time, and
  the fields carry the numbers, so a choice that isn't made costs nothing and a new value compiles nothing.

The last two leave the Python intact, so the same code runs with the JIT off and in the CUDA simulator.
"""

import functools
import gc
import hashlib
import inspect
import operator
import pickle
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, TypeVar

import numba
import numpy as np
from numba import extending
from numba.core import event

from gridrl.compile.notice import Notice
from gridrl.compile.pipeline import CalleeCompiler, KernelCompiler

Function = TypeVar("Function", bound=Callable[..., Any])
Class = TypeVar("Class", bound=type)

ENABLED = not numba.config.DISABLE_JIT
event.register("numba:compile", Notice())

# An unsigned index spares the test for a negative one. Cast at the last moment: mixing signs gives floats.
index = np.uint64
# Numba widens every sum to 64 bits, and a vector of such sums is half as long. To a type checker these give ints.
i32: Any = np.int32
i64: Any = np.int64

# Callees inherit these. Without the runtime (_nrt), kernels can't allocate and count no references.
OPTIONS = {
    "nogil": True,
    "_nrt": False,
    "forceinline": True,
    "error_model": "numpy",
    "no_cfunc_wrapper": True,
}
CALLEE_OPTIONS = {"pipeline_class": CalleeCompiler}
_KERNEL_SOURCES = (
    "compile/**/*.py",
    "worlds/**/*.py",
    "agents/**/*.py",
    "engine/**/*.py",
    "planning/**/*kernels.py",
    "routing/**/*kernels.py",
    "fleets/**/*.py",
    "maps/**/*kernels.py",
)

_FEW_OBJECTS = 10_000

METHODS: dict[tuple[type, str], Callable[..., Any]] = {}  # the first compiled method of each name


class ObjectType(numba.types.Type):
    """The base of our own types that have the methods of their `instance_class`."""


def kernel(function: Function) -> Function:
    """Compile on first use, release the GIL, and keep the machine code on disk where that is possible."""
    if not ENABLED:
        return np.errstate(over="ignore", invalid="ignore")(function)  # wrap around, as machine code does
    return _sparing_collector(with_disk_cache(numba.njit, function, OPTIONS | {"pipeline_class": KernelCompiler}))


@contextmanager
def no_collecting() -> Iterator[None]:
    """Compiling makes millions of objects that stay alive, and looking through them for garbage takes a sixth of it."""
    collecting = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if gc.get_count()[0] > _FEW_OBJECTS and not gc.get_freeze_count():  # which walks through all that are frozen
            gc.freeze()  # this ages them unexamined, which spares the next collection too
            gc.unfreeze()
        if collecting:
            gc.enable()


def _sparing_collector(dispatcher: Any) -> Any:
    dispatcher.compile = no_collecting()(dispatcher.compile)
    return dispatcher


def with_disk_cache(compiler: Callable[..., Any], function: Function, options: dict[str, Any]) -> Function:
    # Numba names its cache files after the function, and watches no file but the function's own.
    function.__qualname__ += f"_{source_digest()}"
    try:
        dispatcher = compiler(function, cache=True, **options)
    except RuntimeError:  # no writable cache folder
        return compiler(function, **options)
    if hasattr(dispatcher, "_cache"):  # the CUDA simulator has none
        dispatcher._cache._cache_file = _LabelledFiles(dispatcher._cache._cache_file)
        if not options.get("_nrt", True):
            # The public method first sets up the whole compiler, for 0.2 s. Only the runtime needs that.
            dispatcher._cache.load_overload = dispatcher._cache._load_overload
    return dispatcher


class _LabelledFiles:
    """Numba numbers a kernel's cache files, and two processes that compile at once can take the same number.

    One would later load the other's code, such as SARSA's for Q-learning. So each file also holds its key.
    """

    def __init__(self, files: Any) -> None:
        self._files, self.flush = files, files.flush

    def save(self, key: Any, code: Any) -> None:
        with suppress(OSError, EOFError, pickle.UnpicklingError):  # this costs only the next process's time
            self._files.save(key, (key, code))

    def load(self, key: Any) -> Any:
        try:
            label, code = self._files.load(key) or (None, None)
        except Exception:  # unpickling an empty or cut-off file can raise almost anything
            with suppress(OSError):
                self.flush()
            return None
        return code if label == key else None


def specialised(function: Function, *arguments: Any) -> Function:
    """A kernel's code for exactly these arguments' types. Calls then skip typing, which costs microseconds."""
    dispatcher: Any = function
    return dispatcher.compile(tuple(map(numba.typeof, arguments))) if ENABLED else function


@contextmanager
def timing(work: Any) -> Iterator[None]:
    """Add the block's time to `work.seconds`, less any that went on compiling or loading kernels."""
    compiling, began = event.TimingListener(), time.perf_counter()
    try:
        with event.install_listener("numba:compiler_lock", compiling):
            yield
    finally:
        work.seconds += max(0.0, time.perf_counter() - began - (compiling.duration if compiling.done else 0))


def untimed() -> Any:
    """A block that `timing` takes for compiling."""
    return event.trigger_event("numba:compiler_lock")


def inlined(function: Function) -> Function:
    return extending.register_jitable(**CALLEE_OPTIONS)(function)


def compiled(cls: Class) -> Class:
    """For a view, or a named tuple with at least one field: Numba can't call a method of an empty tuple."""
    # On BaseNamedTuple, an overload would hide fields of the same name in other people's tuples.
    owner = numba.types.BaseTuple if issubclass(cls, tuple) else ObjectType
    for name, member in vars(cls).items():
        if inspect.isfunction(member) and not name.startswith("_"):
            first = METHODS.setdefault((owner, name), member)
            if first is member:
                expose_method(extending.overload_method, owner, name)
            elif first.__code__.co_argcount != member.__code__.co_argcount:
                raise TypeError(f"{member.__qualname__} must take the same arguments as {first.__qualname__}")
    return cls


def expose_method(overload_method: Callable[..., Any], owner: type, name: str) -> None:
    """Teach one compiler a method name. It keeps one overload per name, which looks up the value's class."""

    @overload_method(owner, name, strict=False, jit_options=CALLEE_OPTIONS)
    @functools.wraps(METHODS[owner, name])
    def look_up(self: Any, *arguments: Any) -> Any:
        return getattr(getattr(self, "instance_class", None), name, None)


@extending.overload(operator.getitem, strict=False, jit_options=CALLEE_OPTIONS)
def _get_item(self: Any, entry: Any) -> Any:
    return _own_method(self, "__getitem__")


@extending.overload(operator.setitem, strict=False, jit_options=CALLEE_OPTIONS)
def _set_item(self: Any, entry: Any, value: Any) -> Any:
    return _own_method(self, "__setitem__")


def _own_method(kind: Any, name: str) -> Any:
    owner = getattr(kind, "instance_class", None)
    method = None if hasattr(owner, "overloads_its_items") else getattr(owner, name, None)
    return method if inspect.isfunction(method) and method.__module__.startswith("gridrl.") else None


@functools.cache
def source_digest() -> str:
    settings = sys.version, numba.__version__, np.__version__, numba.config.BOUNDSCHECK
    digest = hashlib.sha256(repr(settings).encode())
    for pattern in _KERNEL_SOURCES:
        for path in sorted(Path(__file__).parents[1].glob(pattern)):
            digest.update(path.read_bytes())
    return digest.hexdigest()[:12]


@inlined
def product(left: Any, right: Any) -> Any:
    """`left * right`, rounded before anything is added to it. A GPU would fuse the two, and so differ."""
    return left * right
