"""A real Dask scheduler and two workers, every socket of which is bound to 127.0.0.1."""

import json
import os
import shutil
import signal
import socket
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager

import psutil
import pytest

import gametools as gt
from gametools.sweeps import cluster as sweep_cluster
from tests.sweeps.support import (
    GATED_RULE,
    HELD,
    held_process,
    own_scenario,
    records,
    started,
    table,
    wait_until,
    write_scenario,
)

distributed = pytest.importorskip("distributed")


@contextmanager
def cluster(folder):
    """The scheduler's address and process, and the workers' ids."""
    folder.mkdir()
    contact = folder / "scheduler.json"
    local = "--host", "127.0.0.1", "--dashboard-address", "127.0.0.1:0", "--no-dashboard"
    with ExitStack() as stack:

        def dask(*arguments):
            return stack.enter_context(
                started("dask", *arguments, *local, gate=folder, cwd=folder, output=subprocess.DEVNULL)
            )

        scheduler = dask("scheduler", "--port", 0, "--scheduler-file", contact)
        address = json.loads(wait_until(lambda: contact.exists() and contact.read_text()))["address"]
        workers = [
            dask("worker", address, "--nthreads", 1, "--no-nanny", "--local-directory", folder) for _ in range(2)
        ]
        with distributed.Client(address, set_as_default=False) as client:
            client.wait_for_workers(2, timeout=60)
        sockets = [s for member in (scheduler, *workers) for s in psutil.Process(member.pid).net_connections()]
        assert {s.laddr.ip for s in sockets} == {"127.0.0.1"}
        yield address, scheduler, [worker.pid for worker in workers]


def test_a_cluster_that_loses_a_worker_and_then_its_scheduler(tmp_path):
    home, gate, out = tmp_path / "home", tmp_path / "cluster", tmp_path / "rows.csv"

    def load():
        scenario = own_scenario(home, rule=GATED_RULE)
        (home / "large.csv").write_text(table(shift=1, rows=7000))
        return scenario

    vary = {"clients.data": ["table.csv", "large.csv"], "protocol.start": [0, HELD, "bad"]}
    assert gt.sweep(load(), vary, out=tmp_path / "serial.csv").failed == 2
    with cluster(gate) as (address, scheduler, workers), ThreadPoolExecutor(1) as background:
        (gate / "hold").touch()
        try:
            running = background.submit(gt.sweep, load(), vary, out=out, scheduler=address)
            victim = held_process(gate)
            shutil.rmtree(home)  # the workers have no use for it
            assert victim in workers
            os.kill(victim, signal.SIGKILL)
        finally:
            (gate / "hold").unlink()
        running.result(timeout=90)
        assert out.read_bytes() == (tmp_path / "serial.csv").read_bytes()
        by_function = (lambda start: load().replace({"protocol.start": start})), {"start": [1, 2]}
        assert gt.sweep(*by_function, scheduler=address).rows == gt.sweep(*by_function).rows

        for note in gate.glob("*.pid"):
            note.unlink()
        (gate / "hold").touch()
        command = ("sweep", write_scenario(home, GATED_RULE), "--vary", f"protocol.start=[{HELD}]", "--allow-plugins")
        with started("gametools", *command, "--out", home / "lost.csv", "--scheduler", address, gate=gate) as lost:
            held_process(gate)
            scheduler.kill()
            _, errors = lost.communicate(timeout=60)
    assert lost.returncode == 2
    assert "scheduler was lost" in errors
    assert "Traceback" not in errors
    assert records(home / "lost.csv") == []


@pytest.mark.parametrize("address", ["127.0.0.1", "tcp://127.0.0.1:x", "127.0.0.1:99999", "tls://127.0.0.1:1"])
def test_a_malformed_address_is_refused_before_connecting(address, monkeypatch):
    monkeypatch.setattr(distributed, "Client", lambda *_, **__: pytest.fail("It tried to connect."))
    with pytest.raises(gt.InputError, match="Cannot reach"):
        gt.sweep(gt.load("game-a"), {"epsilon": [1]}, scheduler=address)


def test_an_unreachable_scheduler_is_bad_input(cli, tmp_path, monkeypatch):
    monkeypatch.setattr(sweep_cluster, "CONNECT_SECONDS", 0.3)
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))  # ours, and not listening
        address = f"tcp://127.0.0.1:{closed.getsockname()[1]}"
        outcome = cli("sweep", "game-a", "--vary", "epsilon=1", "--out", tmp_path / "a.csv", "--scheduler", address)
    assert outcome.code == 2
    assert f"Cannot reach a Dask scheduler at {address}" in outcome.err
    assert not list(tmp_path.iterdir())
