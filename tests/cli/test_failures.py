"""Faults of the machine are never a verdict or a bug, and Ctrl-C stops any computation."""

import errno
import os
import signal
import subprocess
import sys

import pytest

from tests.sweeps.support import HELD, held_process, records, started, write_scenario

pytestmark = pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs a full device and POSIX signals")

RULE = f"""
import os, pathlib, signal

def rule(messages):
    if abs(messages).max() > {HELD / 10}:
        pathlib.Path(os.environ["SWEEP_TEST_GATE"], f"{{os.getpid()}}.pid").touch()
        ACTION
    squares = (messages**2).sum(-1)
    return squares - squares.mean(-1, keepdims=True)
"""


def shell(line):
    command = ["sh", "-c", f'exec "$0" -m gametools {line}', sys.executable]
    return subprocess.run(command, capture_output=True, text=True, timeout=90)


def test_a_plot_is_written_from_a_notebook_into_a_closed_pipe(tmp_path):
    unread, pipe = os.pipe()
    os.close(unread)
    command = [sys.executable, "-m", "gametools", "check", "x1", "--plot", tmp_path / "p.pdf"]
    notebook = os.environ | {"MPLBACKEND": "module://matplotlib_inline.backend_inline"}
    with open(pipe, "wb") as output:
        outcome = subprocess.run(command, stdout=output, stderr=subprocess.PIPE, env=notebook, timeout=90)
    assert (outcome.returncode, outcome.stderr) == (141, b"")
    assert (tmp_path / "p.pdf").read_bytes().startswith(b"%PDF")


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("check x1 >/dev/full", "standard output: No space left on device"),
        ("examples --json >/dev/full", "standard output: No space left on device"),
        ("examples >&-", "standard output: it is closed"),
        ("--help >/dev/full", "No space left on device"),
        ("--version >&-", "Cannot read or write"),
    ],
)
def test_output_that_cannot_be_written_exits_with_2_and_the_cause(line, cause):
    outcome = shell(line)
    assert (outcome.returncode, len(outcome.stderr.splitlines())) == (2, 1)
    assert cause in outcome.stderr


@pytest.mark.parametrize(
    "line", ["check x1 --set epsilon=oops 2>/dev/full", "nothing 2>/dev/full", "nothing 2>&-", "examples >&- 2>&- <&-"]
)
def test_an_error_that_cannot_be_told_still_exits_with_2(line):
    outcome = shell(line)
    assert (outcome.returncode, outcome.stdout) == (2, "")


@pytest.mark.filterwarnings("default")
def test_a_verdict_without_its_warning_does_not_exit_as_one(cli, monkeypatch):
    command = "check", "game-a", "--client", 0, "--set", "protocol.rounds=5", "--set", "protocol.step_size=2.5"
    told = cli(*command)
    assert (told.code != 2, "warning" in told.err) == (True, True)
    with open(os.devnull) as unwritable:
        monkeypatch.setattr(sys, "stderr", unwritable)
        lost = cli(*command)
    assert (lost.code, lost.out) == (2, told.out)


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        (MemoryError("Unable to allocate 149. GiB"), "Out of memory (Unable to allocate 149. GiB)"),
        (ImportError("libblas.so: failed to map segment from shared object"), "Out of memory"),
        (OSError(errno.EIO, "Input/output error", "cache.bin"), "cache.bin: Input/output error"),
    ],
)
def test_memory_and_disk_faults_are_no_bugs(cli, monkeypatch, fault, cause):
    def fail(*_, **__):
        raise fault

    monkeypatch.setattr("gametools.cli.options.open_scenario", fail)
    outcome = cli("sweep", "x1", "--vary", "epsilon=1")
    assert (outcome.code, cause in outcome.err) == (2, True)


def sweep_that_does(action, folder):
    scenario = write_scenario(folder, RULE.replace("ACTION", action))
    return "sweep", scenario, "--allow-plugins", "--out", folder / "rows.csv", "--json", "--vary"


@pytest.mark.parametrize(
    ("action", "code", "cause"),
    [
        ("os._exit(1)", 2, "memory"),
        ("os.kill(os.getpid(), signal.SIGKILL)", 2, "memory"),
        ("os.kill(os.getpid(), signal.SIGSEGV)", 70, "native code"),
    ],
)
def test_an_end_from_outside_python_is_no_verdict(tmp_path, action, code, cause):
    with started("gametools", *sweep_that_does(action, tmp_path), f"protocol.start={HELD}", gate=tmp_path) as process:
        _, errors = process.communicate(timeout=90)
    assert (process.returncode, cause in errors) == (code, True)


def test_ctrl_c_stops_an_endless_native_call_and_keeps_the_finished_rows(tmp_path, cli):
    command = sweep_that_does("sum(range(10**18))", tmp_path)  # it neither hears signals nor lets a thread run
    with started("gametools", *command, f"protocol.start=[0, {HELD}]", gate=tmp_path) as process:
        held_process(tmp_path)
        process.send_signal(signal.SIGINT)
        assert process.communicate(timeout=30)[1].endswith("Interrupted.\n")
    assert (process.returncode, len(records(tmp_path / "rows.csv"))) == (130, 2)
    assert cli(*command, "protocol.start=[0, 1]").json["resumed"] == 1
