"""Without a usable GPU, asking for one is an error that names the cause."""

import subprocess
import sys

import gymnasium as gym
import pytest

import gridrl

ENTRY_POINTS = [
    lambda: gridrl.train(gridrl.Warehouse(), device="cuda"),
    lambda: gym.make_vec("gridrl/Warehouse-v0", 4, device="cuda"),
]


@pytest.fixture
def numba_cuda():
    pytest.importorskip("numba_cuda")
    return pytest.importorskip("numba.cuda")


@pytest.mark.parametrize("ask", ENTRY_POINTS)
def test_no_extra(monkeypatch, ask):
    monkeypatch.setitem(sys.modules, "numba_cuda", None)
    with pytest.raises(gridrl.UnavailableError, match=r'not installed.*pip install "\.\[cuda\]"'):
        ask()


@pytest.mark.parametrize("ask", ENTRY_POINTS)
@pytest.mark.parametrize(
    ("reported", "cause"),
    [
        ("\nCUDA driver library cannot be found.\n", "no NVIDIA driver is installed"),
        ("Call to cuInit results in CUDA_ERROR_NO_DEVICE (100)", "finds no GPU"),
        ("Call to cuInit results in CUDA_ERROR_SYSTEM_DRIVER_MISMATCH (803)", "doesn't start.*DRIVER_MISMATCH"),
        (None, "NVVM, is missing"),
    ],
)
def test_no_driver_or_gpu(numba_cuda, monkeypatch, ask, reported, cause):
    monkeypatch.setattr(numba_cuda, "is_available", lambda: False)
    monkeypatch.setattr(numba_cuda, "cuda_error", lambda: reported)
    with pytest.raises(gridrl.UnavailableError, match=cause):
        ask()


def test_a_gpu_that_runs_no_kernel(numba_cuda, monkeypatch):
    def fail():
        raise RuntimeError("CUDA_ERROR_NO_BINARY_FOR_GPU")

    monkeypatch.setattr(numba_cuda, "is_available", lambda: True)
    monkeypatch.setattr("gridrl.engine.cuda.launching.try_a_launch", fail)
    with pytest.raises(gridrl.UnavailableError, match=r"trial kernel failed.*NO_BINARY_FOR_GPU"):
        gridrl.train(gridrl.Warehouse(), device="cuda")


def test_the_core_never_imports_the_extra():
    script = "import sys, gridrl; gridrl.train, gridrl.VectorEnv; sys.exit('numba.cuda' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0
