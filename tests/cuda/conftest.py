import sys

import pytest

from gridrl.engine.cuda import require_gpu


def pytest_configure(config):
    config.addinivalue_line("markers", "covering: one of the few tests that between them compile all of the CUDA code")


@pytest.fixture(scope="session")
def cuda():
    """numba.cuda, on a GPU, in the simulator or over the stand-in driver."""
    cuda = pytest.importorskip("numba.cuda", exc_type=ImportError)
    if not cuda.is_available():
        pytest.skip("needs a GPU")
    require_gpu()
    if cuda.config.ENABLE_CUDASIM:
        sys.setswitchinterval(1e-5)  # the simulator polls its threads, and holds the GIL while it does
    return cuda


@pytest.fixture
def compiled(cuda):
    """numba.cuda, with real arrays and a real compiler."""
    if cuda.config.ENABLE_CUDASIM:
        pytest.skip("the simulator has neither")
    return cuda
