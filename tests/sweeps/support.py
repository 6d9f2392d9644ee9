"""Scenarios and processes for the sweep's tests."""

import csv
import os
import subprocess
import sys
import time
from contextlib import contextmanager, suppress

import psutil

import gametools as gt

SCENARIO = """
[clients]
model = "ridge"
data = "table.csv"
target = "y"
client_column = "owner"
l2 = 0.1

[protocol]
rounds = 2
step_size = 0.1

[payment]
rule = "rule.py:rule"
constant = 0.01

[deviation]
scalings = [1, 2]
schedule = "constant"

[simulation]
replicates = 2
"""
RULE = """
def rule(messages):
    squares = (messages**2).sum(-1)
    return squares - squares.mean(-1, keepdims=True)
"""
# A point whose `protocol.start` is HELD notes its process and waits for as long as the file `hold` exists.
HELD = 7777
GATED_RULE = f"""
import os, pathlib, time

def rule(messages):
    gate = pathlib.Path(os.environ.get("SWEEP_TEST_GATE", "nowhere"))
    if abs(messages).max() > {HELD / 10} and (gate / "hold").exists():
        (gate / f"{{os.getpid()}}.pid").touch()
        while (gate / "hold").exists():
            time.sleep(0.02)
    squares = (messages**2).sum(-1)
    return squares - squares.mean(-1, keepdims=True)
"""


def table(owners=("north", "south"), shift=0, rows=8):
    lines = (f"{owners[row % len(owners)]},{row * row % 7},{row % 5 + shift}\n" for row in range(rows))
    return "owner,x,y\n" + "".join(lines)


def write_scenario(folder, rule=RULE, rows=8):
    folder.mkdir(exist_ok=True)
    (folder / "table.csv").write_text(table(rows=rows))
    (folder / "rule.py").write_text(rule)
    (folder / "scenario.toml").write_text(SCENARIO)
    return folder / "scenario.toml"


def own_scenario(folder, **keys):
    return gt.load(write_scenario(folder, **keys), allow_plugins=True)


def records(path):
    with open(path, newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


def wait_until(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "The condition never came to hold."
        time.sleep(0.02)
    return value


def held_process(gate):
    return int(wait_until(lambda: list(gate.glob("*.pid")))[0].stem)


def is_alive(process):
    with suppress(psutil.NoSuchProcess):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    return False


@contextmanager
def started(*arguments, gate, cwd=None, output=subprocess.PIPE):
    """``python -m`` in a session of its own, ended with its children when the block is left."""
    with subprocess.Popen(
        [sys.executable, "-m", *map(str, arguments)],
        cwd=cwd,
        env={**os.environ, "SWEEP_TEST_GATE": str(gate)},
        stdout=output,
        stderr=output,
        text=True,
        start_new_session=True,
    ) as process:
        try:
            yield process
        finally:
            if process.poll() is None:
                for member in [*psutil.Process(process.pid).children(recursive=True), process]:
                    with suppress(psutil.NoSuchProcess):
                        member.kill()
