"""Numba's pitfalls: caches, read-only installs, threads, forks and Ctrl-C. Most need a process of their own."""

import json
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
from numba.core import event

import gridrl

pytestmark = pytest.mark.slow

PACKAGE = Path(gridrl.__file__).parent
STEP_A_CART = """
import gridrl, json
from numba.core import event
with event.install_recorder("numba:compile") as compiled:
    env = gridrl.Env(gridrl.CartPole())
    env.reset(seed=0)
    speed = env.step(1)[0][1].item()
print(json.dumps([speed, len(compiled.buffer)]))
"""
TRAIN_AND_STEP = """
import gridrl, gymnasium as gym, hashlib
digest, elaborate = hashlib.sha256(), gridrl.DoubleQLearning(gridrl.VisitCount(), 0.9, gridrl.UCB())
for world, agent, settings in [
    (gridrl.Warehouse(), gridrl.QLearning(0.5, 0.9), dict(runs=17, episodes=3, curve_points=2)),
    (gridrl.Warehouse(slip=0.2), elaborate, dict(num_envs=3, steps=900)),
]:
    digest.update(gridrl.train(world, agent, seed=1, **settings).q.tobytes())
envs = gym.make_vec("gridrl/Warehouse-v0", 11, slip=0.2, max_episode_steps=3)
envs.reset(seed=1)
for action in range(12):
    digest.update(envs.step([action % 4] * 11)[0].tobytes())
digest.update(gridrl.learn_goals(gridrl.Warehouse().layout, [(0, 5), (9, 0)], moves=8, seed=1).distances.tobytes())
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
    return tmp_path


def test_the_cache_serves_a_second_process_and_notices_an_edited_world(install):
    speed, compiles = json.loads(python(STEP_A_CART, install))
    assert compiles > 0
    assert json.loads(python(STEP_A_CART, install)) == [speed, 0]
    world = install / "gridrl/worlds/classic_control/cartpole.py"
    world.write_text(world.read_text(encoding="utf-8").replace("PUSH = 10.0", "PUSH = 20.0"), encoding="utf-8")
    assert json.loads(python(STEP_A_CART, install))[0] > speed + 0.1


def test_code_filed_under_another_kernels_number_is_not_run(tmp_path):
    """As happens when two processes compile different worlds at the same moment."""
    code = """
    import numpy as np
    from gridrl.engine.cpu.step_kernels import all_within
    print(all_within(0.0, 3.0, np.array([2.0])), all_within(0, 3, np.array([5])))
    """
    assert python(code, NUMBA_CACHE_DIR=str(tmp_path)) == "True False\n"
    first, second = tmp_path.rglob("*.nbc")
    contents = first.read_bytes(), second.read_bytes()
    second.write_bytes(contents[0])
    first.write_bytes(contents[1])
    assert python(code, NUMBA_CACHE_DIR=str(tmp_path)) == "True False\n"


@pytest.mark.parametrize("spoilt", ["*.nbi", "*.nbc"])
def test_an_empty_cache_file_is_compiled_again(tmp_path, spoilt):
    code = "from gridrl.engine.cpu.step_kernels import all_within, np; print(all_within(0, 3, np.array([5])))"
    python(code, NUMBA_CACHE_DIR=str(tmp_path))
    [file] = tmp_path.rglob(spoilt)
    file.write_bytes(b"")
    assert python(code, NUMBA_CACHE_DIR=str(tmp_path)) == "False\n"
    assert file.stat().st_size


def test_a_rule_typed_at_the_prompt_leaves_nothing_in_the_shared_cache(tmp_path):
    code = """
    import gridrl
    @gridrl.rule
    def Constant(q, step, settings, memory):
        q[step.state, step.action] = 7
    print(gridrl.train(gridrl.Warehouse(), Constant(), steps=9).q.max())
    """
    assert python(code, NUMBA_CACHE_DIR=str(tmp_path)) == "7.0\n"
    assert not [file for file in tmp_path.rglob("*.nb?") if b"own_" in file.read_bytes() or "learn_apart" in file.name]


def test_an_install_with_nowhere_to_write_works(install):
    # Files in the folders' places, since permissions wouldn't stop root.
    for folder in [install / "gridrl", *(path for path in install.glob("gridrl/**/*") if path.is_dir())]:
        (folder / "__pycache__").touch()
    (blocked := install / "file").touch()
    nowhere = {"HOME": str(blocked / "home"), "XDG_CACHE_HOME": str(blocked / "cache"), "NUMBA_CACHE_DIR": None}
    assert json.loads(python(STEP_A_CART, install, **nowhere))[0] > 0.1
    assert not list(install.rglob("*.nbi"))


def test_the_jit_off_gives_the_same_bits(capsys):
    """Plain NumPy checks every index, and turns a mix of signed and unsigned integers into an error."""
    exec(TRAIN_AND_STEP, {})
    assert python(TRAIN_AND_STEP, NUMBA_DISABLE_JIT="1") == capsys.readouterr().out


def test_help_and_import_leave_numba_alone():
    code = """
    import sys, gridrl.cli
    gridrl.cli.app(["--help"], standalone_mode=False)
    print([name for name in ("numba", "scipy", "matplotlib", "pygame") if name in sys.modules])
    """
    assert python(code).endswith("[]\n")


def test_the_core_imports_no_extra_and_draws_nothing():
    code = """
    import sys, gridrl, gymnasium as gym
    gridrl.sweep(gridrl.Warehouse(), runs=2, steps=10)
    gym.make("gridrl/Warehouse-v0").reset()
    print([name for name in ("torch", "dask", "numba.cuda", "matplotlib", "pygame") if name in sys.modules])
    """
    assert python(code) == "[]\n"


def test_new_hyperparameters_and_sizes_compile_nothing():
    gridrl.train(gridrl.Warehouse(), gridrl.QLearning(0.5, 0.9), runs=16, steps=10)
    other = gridrl.DeliveryTruck(max_episode_steps=7)
    with event.install_recorder("numba:compile") as compiled:
        gridrl.train(
            other, gridrl.QLearning(1, 1, gridrl.EpsilonGreedy(0), initial=3), runs=33, episodes=5, seed=2**100
        )
    assert compiled.buffer == []


def test_other_peoples_named_tuples_keep_their_fields():
    from typing import NamedTuple

    import numba

    class Settings(NamedTuple):
        value: float
        width: int

    gridrl.train(gridrl.Warehouse(), steps=1)
    assert numba.njit(lambda settings: settings.value * settings.width)(Settings(1.5, 2)) == 3


@pytest.mark.parametrize("num_envs", [1, 2048])
def test_several_threads_can_train_at_once(num_envs):
    def table(_):
        return gridrl.train(gridrl.Warehouse(), num_envs=num_envs, steps=300_000, seed=0).q

    with ThreadPoolExecutor(4) as pool:
        for each in pool.map(table, range(4)):
            np.testing.assert_array_equal(each, table(0))


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_workers_forked_after_training_and_stepping_work():
    code = """
    import gridrl, multiprocessing, numpy as np

    def work(_):
        envs = gridrl.VectorEnv(gridrl.Warehouse(), 2**17, threads=2)
        envs.reset(seed=0)
        stepped = envs.step(np.zeros(2**17, int))[0].sum()
        return stepped, gridrl.train(gridrl.Warehouse(), runs=64, steps=100, seed=0, threads=2).q.sum()

    expected = work(0)
    with multiprocessing.get_context("fork").Pool(2) as pool:
        print(pool.map(work, range(2)) == [expected] * 2)
    """
    assert python(code) == "True\n"


@pytest.mark.parametrize(("runs", "num_envs"), [(1, 1), (64, 1), (1, 4096)])
def test_ctrl_c_stops_training_and_keeps_what_was_learned(runs, num_envs):
    settings = {"runs": runs, "num_envs": num_envs, "seed": 1}

    def press_ctrl_c(share, updates):
        if updates:
            signal.raise_signal(signal.SIGINT)

    threads = threading.active_count()
    with pytest.raises(KeyboardInterrupt) as caught:
        gridrl.train(gridrl.Warehouse(), gridrl.QLearning(), steps=10**15, progress=press_ctrl_c, **settings)
    assert threading.active_count() == threads
    kept = caught.value.result
    steps = int(kept.steps[0])
    assert steps > 0
    again = gridrl.train(gridrl.Warehouse(), gridrl.QLearning(), steps=steps, num_envs=num_envs, seed=1)
    np.testing.assert_array_equal(kept.q[0], again.q[0])


def test_memory_is_the_tables_and_does_not_grow_with_the_steps():
    def peak(steps):
        tracemalloc.start()
        result = gridrl.train(gridrl.Warehouse(), gridrl.QLearning(), runs=512, steps=steps)
        size = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return size - result.q.nbytes

    peak(1)  # compiles
    assert peak(40_000) < 1.1 * peak(400) < 512 * 2500
