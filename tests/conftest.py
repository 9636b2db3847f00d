import gc
import os
import signal
from pathlib import Path

import pytest
from hypothesis import settings

# Seeded, so that a failure repeats; no deadline, since the first example may compile a kernel.
settings.register_profile("gridrl", derandomize=True, deadline=None, database=None)
settings.load_profile("gridrl")

# A shell starts a background job with Ctrl-C ignored, and the tests that press it would then train for ever.
signal.signal(signal.SIGINT, signal.default_int_handler)


def pytest_runtest_logfinish():
    """Numba keeps millions of objects alive, and every full collection would spend seconds looking through them."""
    gc.collect()
    gc.freeze()


@pytest.fixture(scope="session")
def public_maps():
    """The folder of public benchmark maps, which are not part of this repository."""
    if not os.environ.get("GRIDRL_MAPS"):
        pytest.skip("set GRIDRL_MAPS to the folder of public maps")
    return Path(os.environ["GRIDRL_MAPS"]).resolve()


@pytest.fixture
def interpreted(monkeypatch):
    """Training compiles nothing. Unlike `debug=True`, this keeps the blocks as wide as they would have been."""
    from gridrl.compile.stages.interpreter import Interpreter

    monkeypatch.setattr("gridrl.engine.cpu.training.linked", Interpreter)
    monkeypatch.setattr("gridrl.engine.cpu.training._FEWEST_UPDATES_FOR_THREADS", 2**62)
