"""Numba's pitfalls: caches, read-only installs, threads, forks and Ctrl-C. Most need a process of their own."""

import os
import shutil
import signal
import subprocess
import sys
import textwrap
import threading
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

import gridrl

PACKAGE = Path(gridrl.__file__).parent
# A stage and a kernel that take a number from another file.
PROBE = """
import numpy as np
from numba.core import event
from gridrl.compile.jit import kernel
from gridrl.compile.stages.linker import linked
from gridrl.compile.stages.program import At, Program, View, stage, variable
from gridrl.worlds.deep.pay import PAY

@stage
def pay(lane):
    lane.reward = PAY

@kernel
def paid():
    return PAY

reward, count = np.zeros(1, int), variable(np.int64)
with event.install_recorder("numba:compile") as compiled:
    linked(Program([pay(View(reward=At(reward, 0)))], 1, count, [count]))(1)
    print(reward[0], paid(), "compiled" if compiled.buffer else "cached")
"""
TRAIN_AND_STEP = """
import gridrl, gymnasium as gym, hashlib
digest = hashlib.sha256(gridrl.train(gridrl.Warehouse(), gridrl.QLearning(), runs=17, steps=30, seed=1, threads=1).q)
envs = gym.make_vec("gridrl/Warehouse-v0", 11, max_episode_steps=3)
envs.reset(seed=1)
for action in range(12):
    digest.update(envs.step([action % 4] * 11)[0].tobytes())
print(digest.hexdigest())
"""


def python(code, folder=PACKAGE.parent, **variables):
    environment = {name: value for name, value in (os.environ | variables).items() if value is not None}
    command = [sys.executable, "-W", "error::RuntimeWarning", "-c", textwrap.dedent(code)]
    done = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True, timeout=600)
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.fixture
def install(tmp_path):
    shutil.copytree(PACKAGE, tmp_path / "gridrl", ignore=shutil.ignore_patterns("__pycache__"))
    (tmp_path / "gridrl/agents/probe.py").write_text(PROBE)
    (tmp_path / "gridrl/worlds/deep").mkdir()
    (tmp_path / "gridrl/worlds/deep/pay.py").write_text("PAY = 1")
    return tmp_path


def test_the_cache_serves_a_second_process_and_notices_an_edit_in_another_file(install):
    assert [python("import gridrl.agents.probe", install) for _ in range(2)] == ["1 1 compiled\n", "1 1 cached\n"]
    (install / "gridrl/worlds/deep/pay.py").write_text("PAY = 20")
    assert python("import gridrl.agents.probe", install) == "20 20 compiled\n"


def test_an_install_with_nowhere_to_write_works(install):
    # Files in the folders' places, since permissions wouldn't stop root.
    for folder in [install / "gridrl", *(path for path in install.glob("gridrl/**/*") if path.is_dir())]:
        (folder / "__pycache__").touch()
    (blocked := install / "file").touch()
    nowhere = {"HOME": str(blocked / "home"), "XDG_CACHE_HOME": str(blocked / "cache"), "NUMBA_CACHE_DIR": None}
    before = set(install.rglob("*"))
    assert python("import gridrl.agents.probe", install, **nowhere) == "1 1 compiled\n"
    assert set(install.rglob("*")) == before


def test_the_jit_off_gives_the_same_bits_and_the_core_imports_no_extra(capsys):
    """Plain NumPy checks every index, and turns a mix of signed and unsigned integers into an error."""
    more = """
    import sys
    print(gridrl.learn_goals(gridrl.parse_map("...\\n.#."), [(1, 0), (1, 2)], seed=1).distances[0, 1] == 4)
    gridrl.sweep(gridrl.Warehouse(), gridrl.QLearning(), runs=2, steps=10)
    gym.make("gridrl/Warehouse-v0").reset()
    print([name for name in ("torch", "dask", "numba.cuda", "matplotlib", "pygame") if name in sys.modules])
    """
    exec(TRAIN_AND_STEP, {})
    printed = python(TRAIN_AND_STEP + textwrap.dedent(more), NUMBA_DISABLE_JIT="1")
    assert printed == capsys.readouterr().out + "True\n[]\n"


def test_help_and_import_leave_numba_alone():
    code = """
    import sys, gridrl.cli
    gridrl.cli.app(["--help"], standalone_mode=False)
    print([name for name in ("numba", "scipy", "matplotlib", "pygame") if name in sys.modules])
    """
    assert python(code).endswith("[]\n")


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_another_process_compiles_nothing_and_its_forked_workers_work(capsys):
    work = """
    import gridrl, multiprocessing, numpy as np
    from numba.core import event

    def work(_):
        envs = gridrl.VectorEnv(gridrl.Warehouse(), 2**17, threads=2)
        envs.reset(seed=0)
        trained = gridrl.train(gridrl.Warehouse(), gridrl.QLearning(), runs=64, steps=1000, seed=0, threads=2)
        return envs.step(np.zeros(2**17, int))[0].sum(), trained.q.sum()

    with event.install_recorder("numba:compile") as compiled:
        print(expected := work(0))
    """
    fork = """
    with multiprocessing.get_context("fork").Pool(2) as pool:
        print(compiled.buffer, pool.map(work, range(2)) == [expected] * 2)
    """
    exec(textwrap.dedent(work), {})
    assert python(work + fork) == capsys.readouterr().out + "[] True\n"


@pytest.mark.parametrize("num_envs", [1, 2048])
def test_several_threads_can_train_at_once(num_envs):
    def table(_):
        return gridrl.train(gridrl.Warehouse(), gridrl.QLearning(), num_envs=num_envs, steps=300_000, seed=0).q

    with ThreadPoolExecutor(4) as pool:
        for each in pool.map(table, range(4)):
            np.testing.assert_array_equal(each, table(0))


@pytest.mark.parametrize(("runs", "num_envs"), [(1, 1), (64, 1), (1, 4096)])
def test_ctrl_c_stops_training_and_keeps_what_was_learned(runs, num_envs):
    settings = {"runs": runs, "num_envs": num_envs, "seed": 1, "threads": 2}

    def press_ctrl_c(share, updates):
        signal.raise_signal(signal.SIGINT)

    threads = threading.active_count()
    with pytest.raises(KeyboardInterrupt) as caught:
        gridrl.train(gridrl.Warehouse(), gridrl.QLearning(), steps=10**15, progress=press_ctrl_c, **settings)
    assert threading.active_count() == threads
    assert caught.value.result.updates > 0
    kept = caught.value.result.resume(steps=5000, threads=2)
    again = gridrl.train(gridrl.Warehouse(), gridrl.QLearning(), steps=int(kept.steps[0]), num_envs=num_envs, seed=1)
    np.testing.assert_array_equal(kept.q[0], again.q[0])
    assert kept.episodes[0] == again.episodes[0]


def test_memory_is_the_tables_and_does_not_grow_with_the_steps():
    def peak(steps):
        tracemalloc.start()
        result = gridrl.train(gridrl.Warehouse(), gridrl.QLearning(), runs=512, steps=steps, threads=2)
        size = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return size - result.q.nbytes

    gridrl.train(gridrl.Warehouse(), gridrl.QLearning(), runs=512, steps=1, threads=2)  # compiles
    assert peak(40_000) < 1.1 * peak(400) < 512 * 4000
