import json
import socket
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import psutil
import pytest
from typer.testing import CliRunner

import gridrl
from gridrl.cli import app
from gridrl.cli.console import _plain
from gridrl.sweeps import cluster

distributed = pytest.importorskip("distributed")
dask = pytest.importorskip("dask")

SWEEP = {
    "world": gridrl.CliffWalking(),
    "agent": gridrl.QLearning(0.5, 1.0),
    "grid": {"alpha": [0.2, 0.9], "epsilon": [0.1, 0.3]},
    "runs": 12,
    "episodes": 60,
    "seed": 5,
}


def numbers(result):
    return [list(result.rows("runs")), [curve.values for curve in result.curves()]]


def local_cluster(workers):
    # Without a dashboard the scheduler still serves HTTP, so that gets a loopback address too.
    return distributed.LocalCluster(
        n_workers=workers,
        threads_per_worker=1,
        host="127.0.0.1",
        dashboard_address=None,
        scheduler_kwargs={"dashboard_address": "127.0.0.1:0"},
    )


@pytest.fixture(scope="module")
def expected():
    return gridrl.sweep(**SWEEP, keep_tables=True)


@pytest.fixture(scope="module")
def client(expected):  # after `expected`, so that workers find the kernels compiled
    with local_cluster(2) as local, distributed.Client(local, set_as_default=False) as client:
        yield client


@pytest.fixture
def silent_address():
    """A socket that accepts connections and never says a word."""
    with socket.create_server(("127.0.0.1", 0)) as server, dask.config.set({"distributed.comm.timeouts.connect": "1s"}):
        yield f"tcp://127.0.0.1:{server.getsockname()[1]}"


def worker_processes(client):
    return [psutil.Process(nanny.pid) for nanny in client.cluster.workers.values()]


def test_the_cluster_listens_only_on_loopback(client):
    for process in [psutil.Process(), *worker_processes(client)]:
        listening = [each for each in process.net_connections() if each.status == psutil.CONN_LISTEN]
        assert {each.laddr.ip for each in listening} == {"127.0.0.1"}


def test_worlds_of_different_sizes_and_lists_of_them_go_to_a_cluster(client, tmp_path):
    seas = {3: [gridrl.DeepSea(3, seed) for seed in range(3)], 5: gridrl.DeepSea(5)}
    over_worlds = SWEEP | {"world": None, "grid": {"world": seas, "initial": [0, 1]}}
    result = gridrl.sweep(**over_worlds, client=client, checkpoint=tmp_path, block_runs=5)
    np.testing.assert_equal(numbers(result), numbers(gridrl.sweep(**over_worlds)))


def test_a_cluster_gives_the_same_bits_and_trains_nothing_here(client, expected, monkeypatch):
    monkeypatch.setattr("gridrl.training.results.result.Result.run", None)
    result = gridrl.sweep(**SWEEP, client=client, keep_tables=True, block_runs=5)
    np.testing.assert_equal(numbers(result), numbers(expected))
    np.testing.assert_array_equal([each.q for each in result.values()], [each.q for each in expected.values()])
    assert client.status == "running"


def test_workers_send_tables_only_on_request(client, monkeypatch):
    sent, block = [], cluster.Block
    monkeypatch.setattr(cluster, "Block", lambda **contents: sent.append(contents["q"]) or block(**contents))
    gridrl.sweep(**SWEEP, client=client)
    assert len(sent) > 1
    assert all(tables is None for tables in sent)


def test_an_interrupted_sweep_resumes_from_its_finished_blocks(client, expected, tmp_path):
    def interrupt(share, updates):
        if share >= 0.5:
            raise KeyboardInterrupt

    with pytest.raises(gridrl.Interrupted) as caught:
        gridrl.sweep(**SWEEP, client=client, block_runs=4, checkpoint=tmp_path, progress=interrupt)
    assert caught.value.result.finished_runs == 24
    shares = []
    resumed = gridrl.sweep(
        **SWEEP, client=client, block_runs=4, checkpoint=tmp_path, progress=lambda share, _: shares.append(share)
    )
    assert shares == [blocks / 12 for blocks in range(6, 13)]
    np.testing.assert_equal(numbers(resumed), numbers(expected))


def test_the_command_line_takes_a_schedulers_address(client, expected):
    words = "train cliff --gamma 1 --initial 0 --sweep alpha=0.2,0.9 --sweep epsilon=0.1,0.3 --runs 12 --episodes 60"
    outcome = CliRunner().invoke(app, [*words.split(), "--seed=5", "--json", "--scheduler", client.scheduler.address])
    assert json.loads(outcome.stdout)["settings"] == _plain(list(expected.rows("settings")))


@pytest.mark.parametrize("joins_late", [False, True])
def test_a_worker_with_another_version_is_named(client, monkeypatch, joins_late):
    def set_version(version):
        import gridrl

        gridrl.__version__ = version

    if joins_late:  # so the check at the start doesn't see it
        monkeypatch.setattr(client, "run", lambda *_, **__: {})
    distributed.Client.run(client, set_version, "0.0.1")
    try:
        with pytest.raises(gridrl.UnavailableError, match=r"worker at tcp://127\.0\.0\.1:\d+ has gridrl 0\.0\.1 and"):
            gridrl.sweep(**SWEEP, client=client)
    finally:
        distributed.Client.run(client, set_version, gridrl.__version__)


def test_an_error_in_a_block_reaches_the_caller(client):
    rich = gridrl.FiniteWorld.from_function(1, 4, lambda state, action: (0, 3e38, False), 0, max_episode_steps=9)
    with pytest.raises(gridrl.DivergedError):
        gridrl.sweep(rich, SWEEP["agent"], runs=2, steps=100, client=client)


def test_killing_a_worker_in_mid_sweep_loses_nothing(client, expected):
    victims, killed_at = worker_processes(client)[:1], []

    def kill_one(share, updates):
        if share > 0 and victims:
            victims.pop().kill()
            killed_at.append(share)

    result = gridrl.sweep(**SWEEP, client=client, block_runs=1, progress=kill_one)
    assert killed_at == [1 / 48]
    np.testing.assert_equal(numbers(result), numbers(expected))


def test_a_client_that_closes_in_mid_sweep_gets_a_clear_error(client):
    own = distributed.Client(client.scheduler.address, set_as_default=False)
    with pytest.raises(gridrl.UnavailableError, match="lost the Dask cluster"):
        gridrl.sweep(**SWEEP, client=own, block_runs=1, progress=lambda share, _: share and own.close())
    with pytest.raises(gridrl.UnavailableError, match="client is closed"):
        gridrl.sweep(**SWEEP, client=own)


def test_a_scheduler_that_ends_in_mid_sweep_gets_a_clear_error():
    with local_cluster(0) as idle, ThreadPoolExecutor(1) as thread:
        waiting = thread.submit(gridrl.sweep, **SWEEP, client=idle.scheduler_address)
        while not (idle.scheduler.tasks or waiting.done()):
            time.sleep(0.01)
        idle.close()
        with pytest.raises(gridrl.UnavailableError, match="lost the Dask cluster"):
            waiting.result()


def test_a_scheduler_that_does_not_answer_gets_a_clear_error(silent_address):
    with pytest.raises(gridrl.UnavailableError, match=f"no Dask scheduler answered at {silent_address} within 1 s"):
        gridrl.sweep(**SWEEP, client=silent_address)


def test_what_is_no_client_or_address_is_refused(client, silent_address):
    for wrong in (8786, "", silent_address.replace("tcp", "pigeon"), min(client.nthreads())):
        with pytest.raises(gridrl.GridrlError, match="scheduler's address"):
            gridrl.sweep(**SWEEP, client=wrong)


def test_without_dask_the_error_says_what_to_install(monkeypatch, silent_address):
    monkeypatch.setitem(sys.modules, "distributed", None)
    with pytest.raises(gridrl.UnavailableError, match=r"\[dask\]"):
        gridrl.sweep(**SWEEP, client=silent_address)
