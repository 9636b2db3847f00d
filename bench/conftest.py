"""Every benchmark notes how much work one call does, so that report.py can turn times into rates."""

import importlib.metadata
import os

import pytest

PACKAGES = ("gridrl", "numba", "numpy", "scipy", "gymnasium", "jax", "gymnax", "envpool", "torch", "distributed")
_skipped = []


@pytest.fixture
def race(benchmark):
    """`race(group, row, column, job)` times `job`, which returns its amount of work, after one warm-up."""

    def time_job(group, row, column, job, rounds=7, warm_up=True, **extra):
        benchmark.group = group
        work = benchmark.pedantic(job, rounds=rounds, warmup_rounds=int(warm_up))
        benchmark.extra_info.update(row=row, column=column, work=work, **extra)
        return benchmark.extra_info

    return time_job


def pytest_runtest_logreport(report):
    if report.skipped:
        _skipped.append(report.longrepr[2].removeprefix("Skipped: "))


def pytest_benchmark_update_json(output_json):
    installed = {package.name.lower(): package.version for package in importlib.metadata.distributions()}
    output_json["versions"] = {name: installed[name] for name in PACKAGES if name in installed}
    output_json["cores"] = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    output_json["skipped"] = sorted(set(_skipped))
