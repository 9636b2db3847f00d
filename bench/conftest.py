"""Races: jobs that do the same work are timed in interleaved rounds, so that a busy moment slows them all alike.

Each racer is one benchmark to pytest-benchmark, and each race is one of its groups.
"""

import copy
import importlib
import importlib.metadata
import time
import tracemalloc

import pytest

from bench import report
from gridrl.machine import usable_cores

PACKAGES = (
    *("gridrl", "numba", "numpy", "scipy", "gymnasium", "torch", "distributed", "jax", "gymnax", "envpool"),
    *("pufferlib", "rware", "minigrid", "xminigrid", "jumanji", "mushroom-rl", "bettermdptools", "quantecon"),
)
# How the ids of the tests that --quick runs begin. They need no public maps, and their peers are in this folder.
QUICK = (
    "test_answers.py::test_an_unchanged",
    "test_learning.py::test_peers",
    "test_learning.py::test_methods[4-step SARSA]",
    "test_learning.py::test_methods[Q(0.8)]",
    "test_learning.py::test_methods[Dyna-Q, 10",
    "test_stepping.py::test_worlds[Warehouse]",
    "test_stepping.py::test_worlds[Taxi]",
    "test_stepping.py::test_worlds[CartPole]",
    "test_planning.py::test_solving[180 x 180",
    "test_planning.py::test_solving[random",
    "test_routes.py::test_big_map[1024]",
)
QUICK_ROUNDS = 5
_records, _skipped = [], set()


def pytest_addoption(parser):
    parser.addoption("--quick", action="store_true", help="a few of the headline races, with no peers to install")


def pytest_collection_modifyitems(config, items):
    if config.getoption("--quick"):
        chosen = [item for item in items if f"{item.path.name}::{item.name}".startswith(QUICK)]
        config.hook.pytest_deselected(items=[item for item in items if item not in chosen])
        items[:] = chosen


@pytest.fixture
def race(benchmark, pytestconfig):
    """`race(group, case, jobs)` times each of the named jobs, which return their amount of work.

    It returns a record for each name. Whatever a test adds to one is saved with it, as the benchmark's `extra_info`.
    """
    raced = []

    def run(group, case, jobs, rounds=7, memory=False, warm_up=True):
        records = {name: {"group": group, "case": case, "name": name, "seconds": [], "work": []} for name in jobs}
        is_quick = pytestconfig.getoption("--quick")
        for job in jobs.values() if warm_up else ():
            job()
        for _ in range(min(rounds, QUICK_ROUNDS) if is_quick else rounds):
            for name, job in jobs.items():
                began = time.perf_counter()
                work = job()
                records[name]["seconds"].append(time.perf_counter() - began)
                records[name]["work"].append(int(work))
        for name, record in records.items() if memory and not is_quick else ():
            tracemalloc.start()
            jobs[name]()
            record["bytes"] = tracemalloc.get_traced_memory()[1]
            tracemalloc.stop()
        raced.extend(records.values())
        return records

    yield run
    # The fixture times one function, in rounds of its own, so only its private parts can take interleaved ones.
    benchmark._mode = "race"
    for record in raced:
        racer = copy.copy(benchmark)
        racer.name, racer.group, racer.extra_info = record["name"], f"{record['group']}: {record['case']}", record
        racer.fullname = f"{racer.group}: {racer.name}"  # what --benchmark-compare matches
        stats = racer._make_stats(iterations=1)
        for seconds in record["seconds"]:
            stats.update(seconds)
    _records.extend(raced)


@pytest.fixture
def peer(pytestconfig):
    """`peer(name)` is that module, or None in a quick run or if it can't be imported, which the report then says."""

    def load(name):
        try:
            return None if pytestconfig.getoption("--quick") else importlib.import_module(name)
        except Exception as error:  # a peer built for other versions can fail in any way
            _skipped.add(f"{name.partition('.')[0]} can't be imported ({type(error).__name__}: {error})")
            return None

    return load


def pytest_runtest_logreport(report):
    if report.skipped:
        _skipped.add(report.longrepr[2].removeprefix("Skipped: "))


def pytest_benchmark_update_json(output_json):
    installed = {each.name.lower().replace("_", "-"): each.version for each in importlib.metadata.distributions()}
    versions = {name: installed[name] for name in PACKAGES if name in installed}
    output_json.update(cores=usable_cores(), versions=versions, skipped=sorted(_skipped))


@pytest.hookimpl(wrapper=True)  # so that it comes after pytest-benchmark's tables
def pytest_terminal_summary(terminalreporter):
    yield
    if rows := report.headline_rows(report.grouped(_records)):
        terminalreporter.section("gridrl's speed on this machine, times the strongest peer's")
        for job, peers, cases, ratios in rows:
            terminalreporter.line(f"{ratios:>12}  {job}, beside {peers} ({cases} case{'s' * (cases > 1)})")
