"""Threads and local processes: the same bytes, and what a kill or Ctrl-C leaves behind."""

import os
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import Executor, Future, ThreadPoolExecutor

import psutil
import pytest
from threadpoolctl import threadpool_info, threadpool_limits

import gametools as gt
from tests.sweeps.support import (
    GATED_RULE,
    HELD,
    held_process,
    is_alive,
    own_scenario,
    records,
    started,
    wait_until,
    write_scenario,
)


def test_threads_and_processes_write_the_same_bytes(tmp_path):
    scenario = own_scenario(tmp_path).replace({"clients.batch_size": 2})
    vary = {"protocol.aggregator": ["mean", "none", lambda messages: messages.max(-2)], "simulation.seed": [0, 1]}
    serial = gt.sweep(scenario, vary, out=tmp_path / "serial.csv")
    assert serial.failed == 2
    assert gt.sweep(scenario, vary, out=tmp_path / "processes.csv", workers=2).rows == serial.rows
    with ThreadPoolExecutor(3) as threads:
        gt.sweep(scenario, vary, out=tmp_path / "threads.csv", executor=threads)
    assert len({(tmp_path / f"{name}.csv").read_bytes() for name in ("serial", "processes", "threads")}) == 1


def test_points_use_one_blas_thread_and_the_callers_number_returns(tmp_path):
    def threads():
        return {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"}

    def telling(messages):
        raise ValueError(f"threads {threads()}")

    with threadpool_limits(2):
        before = threads()
        (row,) = gt.sweep(own_scenario(tmp_path), {"payment.rule": [telling]}).rows
        assert "threads {1}" in row["error"]
        assert threads() <= before | {1}
        assert max(threads()) == max(before)


def test_a_script_needs_no_guard_and_prints_stay_off_standard_output(tmp_path):
    (tmp_path / "script.py").write_text(
        "import gametools as gt\n"
        "def middle(messages):\n"
        "    print('chatter')\n"
        "    return messages.mean(-2)\n"
        "scenario = gt.load('scenario.toml', allow_plugins=True)\n"
        "result = gt.sweep(scenario, {'protocol.aggregator': [middle]}, workers=2, out='rows.csv')\n"
        "print(result.failed, result.resumed)\n"
    )
    write_scenario(tmp_path)
    runs = [
        subprocess.run([sys.executable, "script.py"], cwd=tmp_path, capture_output=True, text=True, timeout=90)
        for _ in range(2)
    ]
    assert [run.stdout for run in runs] == ["0 0\n", "0 1\n"]


def test_what_cannot_travel_is_refused(tmp_path):
    lock = threading.Lock()
    with pytest.raises(gt.InputError, match="cannot be sent to workers"):
        gt.sweep(own_scenario(tmp_path), {"payment.rule": [lambda messages: lock]}, workers=2)


def test_a_broken_executor_is_not_held_against_a_point(tmp_path):
    class Broken(Executor):
        def submit(self, *_):
            future = Future()
            future.set_exception(ConnectionError("gone"))
            return future

    with pytest.raises(gt.InputError, match="ConnectionError: gone"):
        gt.sweep(gt.load("game-a"), {"epsilon": [1, 2]}, out=tmp_path / "rows.csv", executor=Broken())
    assert records(tmp_path / "rows.csv") == []


def test_a_point_that_kills_its_workers_fails_alone(tmp_path):
    result = gt.sweep(own_scenario(tmp_path), {"payment.rule": [lambda _: os._exit(1), "distance"]}, workers=2)
    assert [row["verdict"] == "error" for row in result.rows] == [True, False, False]
    assert "Workers died" in result.rows[0]["error"]


def test_ctrl_c_does_not_reach_workers_that_are_still_starting(tmp_path):
    with started("gametools", "sweep", "game-a", "--vary", "epsilon=1,2", "--workers", 2, gate=tmp_path) as process:
        # One descendant runs the command, and two track the pool's semaphores.
        wait_until(lambda: len(psutil.Process(process.pid).children(recursive=True)) > 3)
        time.sleep(0.05)
        os.killpg(process.pid, signal.SIGINT)
        _, errors = process.communicate(timeout=30)
    assert (process.returncode, errors.splitlines()[-1], "Traceback" in errors) == (130, "Interrupted.", False)


@pytest.mark.parametrize("stop", ["kill", "interrupt"])
def test_a_stopped_sweep_leaves_no_process_and_resumes_to_the_same_bytes(tmp_path, cli, stop):
    out, fresh = tmp_path / "rows.csv", tmp_path / "fresh.csv"
    command = ["sweep", write_scenario(tmp_path, GATED_RULE), "--allow-plugins", "--json"]
    command += ["--vary", f"protocol.start=[0, {HELD}, 1, 2]", "--out"]
    (tmp_path / "hold").touch()
    with started("gametools", *command, out, "--workers", 2, gate=tmp_path) as process:
        held_process(tmp_path)
        wait_until(lambda: len(records(out)) == 6)
        second = cli(*command, out)
        assert (second.code, "Another sweep is writing" in second.err) == (2, True)
        children = psutil.Process(process.pid).children(recursive=True)
        if stop == "kill":
            process.kill()
        else:
            os.killpg(process.pid, signal.SIGINT)  # as a terminal sends it
        _, errors = process.communicate(timeout=30)
        wait_until(lambda: not any(map(is_alive, children)))
    assert "Traceback" not in errors
    assert process.returncode == (-signal.SIGKILL if stop == "kill" else 130)
    assert cli(*command, out).json["resumed"] == 3
    assert cli(*command, fresh).json["failed"] == 0
    assert out.read_bytes() == fresh.read_bytes()
