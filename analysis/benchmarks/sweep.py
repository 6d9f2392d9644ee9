"""``gametools sweep`` on two workers against one, as whole commands: start-up and writing are counted."""

import math
import subprocess
import sys
import tempfile
import time
from pathlib import Path

REPEATS = 2
VARY = {
    "payment.constant": [0.001, 0.002, 0.003, 0.005],
    "clients.noise_std": [0.25, 0.5, 1, 2],
    "protocol.rounds": list(range(100, 250, 2)),
}


def run(workers):
    """The command's seconds, and the file that it wrote."""
    with tempfile.TemporaryDirectory() as folder:
        out = Path(folder) / "rows.csv"
        command = ["gametools", "sweep", "game-a", "--out", str(out), "--workers", str(workers)]
        command += [f"--vary={key}={values}" for key, values in VARY.items()]
        start = time.perf_counter()
        subprocess.run([sys.executable, "-m", *command], check=True, capture_output=True)
        return time.perf_counter() - start, out.read_bytes()


def rows() -> list[tuple[str, str, str, str]]:
    """The work, the peer, the target and what was measured."""
    # Taking turns lets a busy spell hit both.
    runs = [run(workers) for _ in range(REPEATS) for workers in (1, 2)]
    seconds, files = zip(*runs, strict=True)
    assert len(set(files)) == 1, "One worker and two wrote different rows."
    assert b",error," not in files[0].partition(b"\n")[2], "A point failed."
    one, two = min(seconds[0::2]), min(seconds[1::2])
    points = math.prod(map(len, VARY.values()))
    measured = f"{one / two:.2f}× ({two:.1f} s against {one:.1f} s)"
    return [(f"`sweep` of {points} exact checks on two workers", "one worker", "1.7× faster", measured)]


if __name__ == "__main__":
    for row in rows():
        print(" | ".join(row))
