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


@pytest.mark.parametrize(
    ("reported", "cause"),
    [
        ("module 'numpy' has no attribute 'row_stack'", "NumPy is too new.*pip install"),
        ("CUDA_ERROR_NO_BINARY_FOR_GPU", "trial kernel failed.*NO_BINARY_FOR_GPU.*cuda12"),
        (
            "ptxas application ptx input, line 9; fatal   : Unsupported .version 9.5; current version is '9.0'",
            r"nvJitLink, is older than its compiler.*PTX 9\.0 and was given 9\.5.*PyTorch",
        ),
    ],
)
def test_a_gpu_that_runs_no_kernel(numba_cuda, monkeypatch, reported, cause):
    def fail():
        raise RuntimeError(reported)

    monkeypatch.setattr(numba_cuda, "is_available", lambda: True)
    monkeypatch.setattr("gridrl.engine.cuda.launching.try_a_launch", fail)
    with pytest.raises(gridrl.UnavailableError, match=cause):
        gridrl.train(gridrl.Warehouse(), device="cuda")


@pytest.mark.parametrize(
    "agent", [gridrl.Sarsa(n=2), gridrl.QLearning(lam=0.5), gridrl.MonteCarlo(), gridrl.DifferentialQLearning()]
)
def test_rules_with_memory_are_refused_before_any_work(monkeypatch, agent):
    monkeypatch.setattr("gridrl.engine.learners.Learners.__init__", None)
    with pytest.raises(gridrl.GridrlError, match=r"does not run on CUDA \(only rules that keep nothing"):
        gridrl.train(gridrl.Warehouse(), agent, device="cuda")
    with pytest.raises(gridrl.GridrlError, match="does not run on CUDA"):
        gridrl.sweep(gridrl.Warehouse(), [gridrl.QLearning(), agent], device="cuda")


def test_the_core_never_imports_the_extra():
    script = "import sys, gridrl; gridrl.train, gridrl.VectorEnv; sys.exit('numba.cuda' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0
