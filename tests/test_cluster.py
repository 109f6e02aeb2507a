"""Jobs on a Dask cluster of two local worker processes give what they give without it."""

import socket
import sys

import psutil
import pytest
from distributed import Client, LocalCluster, WorkerPlugin

import samescale as ss
from samescale.data import batches, responses
from samescale.equating.observed import sampling
from samescale.numerics import cluster
from support import drawn


@pytest.fixture(scope="module")
def client():
    # A scheduler serves HTTP even without a dashboard, by default on all interfaces.
    places = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "scheduler_kwargs": {"dashboard": False}}
    with LocalCluster(n_workers=2, threads_per_worker=1, **places) as local, Client(local, set_as_default=False) as own:
        yield own


@pytest.fixture
def files(cli, monkeypatch):
    """Six forms, and their key."""
    monkeypatch.setattr(responses, "RUN", 100)
    monkeypatch.setattr(batches, "MOST_HELD", 1)
    simulation = drawn("rasch", forms=6, persons=9000, length=12, letters=True)
    names = [cli.file(f"form{k}.csv", sitting.frame) for k, sitting in enumerate(simulation.sittings)]
    return names, ("--key", cli.file("key.csv", simulation.key))


def tasks_done(client):
    return client.run_on_scheduler(lambda dask_scheduler: dask_scheduler.n_tasks)


def assert_same_files(one, other):
    for path in one.folder.iterdir():
        if path.name != "run.json":
            assert (other.folder / path.name).read_bytes() == path.read_bytes(), path.name


def test_files_are_read_and_scored_alike_though_a_worker_is_killed(cli, client, files):
    victim, pid = next(iter(client.run(lambda: psutil.Process().pid).items()))

    class DiesAtWork(WorkerPlugin):
        def setup(self, worker):
            self.doomed = worker.address == victim

        def transition(self, key, start, finish, **_):
            if self.doomed and finish == "executing":
                psutil.Process().kill()

    arguments = "calibrate", *files[0], *files[1], "--model", "rasch", "--plausible-values", 2
    client.register_plugin(DiesAtWork(), name="dies")
    before = tasks_done(client)
    assert_same_files(cli.run(*arguments), cli.run(*arguments, "--scheduler", client.scheduler.address))
    assert victim not in client.scheduler_info()["workers"] or not psutil.pid_exists(pid)
    assert tasks_done(client) - before >= 6 + 2


@pytest.mark.parametrize("model", ["rasch", "delta"])
def test_tallies_are_taken_on_the_workers(client, files, model):
    read, before = ss.read_responses(files[0], key="key.csv"), tasks_done(client)
    spread = getattr(ss, model).fit(read, scheduler=client)
    assert tasks_done(client) - before >= 2 * len(read.runs()) > 2
    assert spread.items.equals(getattr(ss, model).fit(read).items)


def test_scores_can_be_read_once_the_client_is_closed(client, files):
    with Client(client.scheduler.address, set_as_default=False) as brief:
        spread = ss.calibrate(files[0], key="key.csv", model="rasch", scheduler=brief)
    assert spread.scores.equals(ss.calibrate(files[0], key="key.csv", model="rasch").scores)


@pytest.mark.parametrize("method", ["rasch", "delta", "tucker"])
def test_equating_streams_the_same_scores(cli, client, files, method):
    arguments = "equate", *files[0][:2], *files[1], "--method", method, "--cut", 0.5 if method == "delta" else 6
    before = tasks_done(client)
    assert_same_files(cli.run(*arguments), cli.run(*arguments, "--scheduler", client.scheduler.address))
    assert tasks_done(client) > before


def test_replications_are_the_same_with_a_client(client, files, monkeypatch):
    monkeypatch.setattr(sampling, "CELLS", 5000)
    job = {"key": "key.csv", "method": "chained-equipercentile", "presmooth": "3", "replications": 200}
    local, before = ss.equate(*files[0][:2], **job), tasks_done(client)
    spread = ss.equate(*files[0][:2], **job, scheduler=client)
    assert spread.conversion.equals(local.conversion)
    assert tasks_done(client) - before > 2
    assert spread.save("out", report=False)


def test_bad_input_on_a_worker_gets_its_own_message(cli, client):
    cli.file("a.csv", "id,Q1,Q2\na,1,0\nb,0,1\nc,1,x\n")
    message = cli.refuse("calibrate", "a.csv", "--model", "rasch", "--scheduler", client.scheduler.address)
    assert "a.csv, row 4, item Q2" in message


def test_a_worker_with_another_version_is_refused(client, files, monkeypatch):
    monkeypatch.setattr(cluster, "__version__", "0.0")
    with pytest.raises(ss.SamescaleError, match="a worker has samescale"):
        ss.read_responses(files[0], key="key.csv", scheduler=client)


def test_a_scheduler_that_does_not_answer(cli, files, monkeypatch):
    monkeypatch.setattr(cluster, "SECONDS_FOR_SCHEDULER", 0.5)
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{held.getsockname()[1]}"
        message = cli.refuse("calibrate", files[0][0], *files[1], "--model", "rasch", "--scheduler", address)
    assert f"No Dask scheduler answers at {address}" in message


def test_without_the_extra(cli, client, files, monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    message = cli.refuse(
        "calibrate", files[0][0], *files[1], "--model", "rasch", "--scheduler", client.scheduler.address
    )
    assert "samescale[dask]" in message
