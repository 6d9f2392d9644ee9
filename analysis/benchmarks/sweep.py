"""``gametools sweep`` on two workers against one, as whole commands: start-up and writing are counted."""

import math
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

from analysis.benchmarks.turns import ratio_over_turns

REPEATS = 5
GRID = {"payment.constant": [0.001, 0.002, 0.003, 0.005], "clients.noise_std": [0.25, 0.5, 1, 2]}
ROUNDS_BY_ENGINE = {"exact": range(100, 250, 2), "simulation": [10, 20]}


def run(engine, vary, workers):
    """The command's seconds, and the file that it wrote."""
    with tempfile.TemporaryDirectory() as folder:
        out = Path(folder) / "rows.csv"
        command = ["gametools", "sweep", "game-a", "--engine", engine, "--out", str(out), "--workers", str(workers)]
        command += [f"--vary={key}={values}" for key, values in vary.items()]
        start = time.perf_counter()
        subprocess.run([sys.executable, "-m", *command], check=True, capture_output=True)
        return time.perf_counter() - start, out.read_bytes()


def row(engine):
    vary = GRID | {"protocol.rounds": list(ROUNDS_BY_ENGINE[engine])}
    seconds, files = zip(*(run(engine, vary, workers) for _ in range(REPEATS) for workers in (1, 2)), strict=True)
    assert len(set(files)) == 1, "One worker and two wrote different rows."
    assert b",error," not in files[0].partition(b"\n")[2], "A point failed."
    alone, shared = seconds[0::2], seconds[1::2]
    measured = f"{ratio_over_turns(alone, shared, digits=2)}: {median(shared):.1f} s against {median(alone):.1f} s"
    work = f"`sweep` of {math.prod(map(len, vary.values())):,} points on two workers, {engine} engine"
    return work, "one worker", "1.7× faster", measured


def rows():
    return [row(engine) for engine in ROUNDS_BY_ENGINE]


if __name__ == "__main__":
    print(*rows(), sep="\n")
