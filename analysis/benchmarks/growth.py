"""How the exact check's time and memory grow, and how the largest stated workloads fare."""

import resource
import statistics
import subprocess
import sys
import tempfile
import time
import tracemalloc
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import numpy as np
import pandas as pd

import gametools as gt
from analysis.benchmarks.games import timed_game
from analysis.benchmarks.turns import ratio_over_turns

TURNS = 9


def seconds_of(run, repeats):
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        run()
        times.append(time.perf_counter() - start)
    return statistics.median(times)


def peak_bytes(scenario):
    gt.check(scenario)  # loads what the check imports
    tracemalloc.start()
    gt.check(scenario)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak


def growth(larger_sizes, **sizes):
    larger, smaller = timed_game(**sizes | larger_sizes), timed_game(**sizes)
    memory = peak_bytes(larger) / peak_bytes(smaller)
    laps = [(seconds_of(lambda: gt.check(larger), 1), seconds_of(lambda: gt.check(smaller), 5)) for _ in range(TURNS)]
    return f"time {ratio_over_turns(*np.transpose(laps))}, memory {memory:.1f}×"


def largest_check():
    scenario = timed_game(clients=1000, rounds=1000)
    seconds = seconds_of(lambda: gt.check(scenario), 1)
    return seconds, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)


def million_rows():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(1_000_000, 11)).round(5)).add_prefix("x")
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "rows.csv")
        frame.assign(site=rng.choice(list("abcde"), len(frame))).to_csv(path, index=False)
        clients = {"model": "ridge", "data": str(path), "target": "x0", "client_column": "site"}
        return seconds_of(
            lambda: gt.check(
                gt.load(
                    {"clients": clients, "protocol": {"rounds": 50, "step_size": 0.1}, "payment": {"constant": 0.01}}
                )
            ),
            1,
        )


def start_up():
    def launch(*command):
        return seconds_of(lambda: subprocess.run(command, check=True, capture_output=True), 15)

    return launch(Path(sys.executable).with_name("gametools"), "--help"), launch(sys.executable, "-c", "import numpy")


def rows():
    with ProcessPoolExecutor(1, get_context("forkserver")) as fresh_process:
        seconds, peak = fresh_process.submit(largest_check).result()
    ours, numpy = start_up()
    return [
        (
            "`gametools --help`",
            '`python -c "import numpy"`',
            "at most 3×",
            f"{ours / numpy:.1f}× ({ours:.3f} s against {numpy:.3f} s)",
        ),
        ("Exact `check`, N = 100", "N = 10", "at most 12×", growth({"clients": 100})),
        ("Exact `check`, T = 2000", "T = 200", "at most 12×", growth({"rounds": 2000})),
        (
            "Diagonal curvature, d = 1000",
            "d = 100",
            "linear",
            growth({"dimension": 1000}, dimension=100, diagonal=True),
        ),
        ("Exact `check`, N = 1000, T = 1000, d = 10", "", "under 2 GB", f"{peak / 1e9:.2f} GB, {seconds:.0f} s"),
        ("Load and check a table of 1,000,000 × 12", "", "loads", f"{million_rows():.1f} s"),
    ]


if __name__ == "__main__":
    print(*rows(), sep="\n")
