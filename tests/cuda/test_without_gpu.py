"""The GPU tests again, where there is no GPU. Each way changes numba-cuda for good, and so has its own process."""

import os
import re
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import pytest

pytestmark = pytest.mark.skipif(find_spec("numba_cuda") is None, reason="needs the cuda extra")
HERE = Path(__file__).parent


def run_gpu_tests(*options, **variables):
    """How many passed, given that none failed."""
    files = [str(HERE / name) for name in ("test_training.py", "test_envs.py")]
    inherited = {name: value for name, value in os.environ.items() if name != "NUMBA_DISABLE_JIT"}
    command = [sys.executable, "-m", "pytest", "-q", "--tb=short", "-p", "no:cacheprovider", *options, *files]
    done = subprocess.run(command, cwd=HERE.parents[1], env=inherited | variables, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return int(re.search(r"(\d+) passed", done.stdout).group(1))


def test_in_the_simulator():
    # The CPU's side is plain Python too: compiling it for every rule and explorer would take minutes.
    quiet = "-Wignore::RuntimeWarning"  # random streams wrap around on purpose
    assert run_gpu_tests(quiet, NUMBA_ENABLE_CUDASIM="1", NUMBA_DISABLE_JIT="1") >= 90


@pytest.mark.skipif(sys.platform != "linux", reason="the stand-in driver borrows glibc's maths")
def test_compiled_for_sm_90():
    assert run_gpu_tests("-p", "tests.cuda.stand_in", "-m", "covering", NUMBA_ENABLE_CUDASIM="0") >= 15
