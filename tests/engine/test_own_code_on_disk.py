"""Users' code in the cache of compiled stages."""

import gc
import math
import subprocess
import sys
import weakref
from pathlib import Path

import numba
import numpy as np
import pytest

import gridrl
from gridrl.compile import jit
from gridrl.compile.stages import linker, store
from gridrl.compile.users.snapshot import snapshot_of

pytestmark = pytest.mark.skipif(not jit.ENABLED, reason="it is about compiled code")

SCRIPT = """
import collections, sys
from gymnasium import spaces
from numba.core import event
import gridrl

class {name}Error(ValueError): ...
Pair = collections.namedtuple("{name}Pair", "stride pay")
PAIR = Pair(0.25, 3.0)

def helper(place):
    if place < 0:
        raise {name}Error("below", place)
    return min(place, 1.0)

def step(state, action, random):
    return (helper(state[0] + PAIR.stride), True), PAIR.pay, state[0] > 0.6

@gridrl.rule(shift=0.0)
def Rule(q, step, settings, memory):
    q[step.state, step.action] = helper(step.reward + settings.shift)

@gridrl.explorer
def First(q, state, settings, memory, random):
    return 0

world = gridrl.Simulator(lambda random: (0, False), step, spaces.Box(0, 1, (2,)), spaces.Discrete(1))
with event.install_recorder("numba:compile") as compiled:
    result = gridrl.train(world, Rule(explore=First()), steps=20)
    print(result.q.max(), result.evaluate(1).item())
    try:
        gridrl.train(world, Rule(explore=First(), shift=-5), steps=20)
    except gridrl.CodeError as error:
        print(str(error).splitlines()[0])
print(len(compiled.buffer))
"""


def test_a_second_process_compiles_nothing_and_no_file_names_a_users_class(tmp_path):
    name = f"Own{np.random.default_rng().integers(2**62)}"  # so that the first process finds nothing
    (tmp_path / "mine.py").write_text(SCRIPT.format(name=name))
    run = [sys.executable, str(tmp_path / "mine.py")]
    first, second = (subprocess.check_output(run, text=True).splitlines() for _ in range(2))
    error = f"{name}Error in helper ({tmp_path / 'mine.py'}, line 13), at step 1 of run 0: below -2.0"
    assert second == ["1.0 12.0", error, "0"]
    assert first[:2] == second[:2]
    assert first[2] != "0"
    cache = Path(numba.config.CACHE_DIR or Path(gridrl.__file__).parent)
    files = [each for each in cache.rglob("*") if each.suffix in ("", ".nbi", ".nbc")]
    assert store._folder() in files
    pickled = [bytes([len(name + kind)]) + (name + kind).encode() for kind in ("Error", "Pair")]
    assert not [each for each in files if each.is_file() and any(words in each.read_bytes() for words in pickled)]


def reading(value):
    return snapshot_of(lambda: value).key


def test_the_key_covers_whatever_changes_the_machine_code():
    flat, spike = np.zeros(2000, bool), np.arange(2000.0) == 500
    pairs = [
        (lambda a, b: a - b, lambda b, a: b - a),  # a caller may name them
        (lambda *, n=flat: n, lambda *, n=spike: n),
        (math.floor, np.floor),
        ([1, 2], np.array([1, 2])),
        (1, 1.0),
        (b"a", b"b"),
        (np.dtype("f4"), np.dtype("f8")),
    ]
    for one, other in pairs:
        assert reading(one) == reading(one) != reading(other)
        assert linker.is_stable(linker.key_for(reading(one)))


def test_what_another_process_could_not_use_stays_off_the_disk():
    def recursing(n):
        return recursing(n)

    for value in (np.zeros(200_000), numba.vectorize(lambda x: x), lambda: print(), recursing):
        assert not linker.is_stable(linker.key_for(reading(value)))


def test_a_large_outside_array_outlives_its_edits_and_old_code_is_let_go():
    large = np.zeros(200_000)

    @gridrl.rule
    def Reading(q, step, settings, memory):
        q[0, 0] = large[150_000 + step.time]

    def trained(value, **settings):
        large[:] = value
        return gridrl.train(gridrl.Warehouse(), Reading(), steps=3, seed=0, **settings)

    first = trained(1)
    compiled = weakref.ref(first.learners.agents.rule.code.function._numba_type_.dispatcher)
    assert trained(2).q[0, 0, 0] == 2
    assert first.resume(steps=1).q[0, 0, 0] == 1
    del first
    for value in range(3, 20):
        trained(value, debug=True)
    gc.unfreeze(), gc.collect()
    assert compiled() is None
    assert trained(1).q[0, 0, 0] == 1
