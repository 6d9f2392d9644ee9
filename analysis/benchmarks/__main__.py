"""Run every benchmark, or those named, and print one Markdown table."""

import argparse
import importlib
import os

BENCHMARKS = ("release", "exact", "commands", "simulator", "sweep", "growth", "one_round")


def main() -> None:
    # Threads that wait for work spend CPU seconds too. The libraries read these when they are imported.
    os.environ |= dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")
    os.environ["XLA_FLAGS"] = "--xla_cpu_multi_thread_eigen=false intra_op_parallelism_threads=1"
    from analysis.benchmarks import release

    parser = argparse.ArgumentParser("python -m analysis.benchmarks", description=__doc__)
    known = [*BENCHMARKS, *release.WORK]
    parser.add_argument("names", nargs="*", help=f"benchmarks, or rows of the first: {', '.join(known)}")
    parser.add_argument("--turns", type=int, default=1, help="how often to run each row beside the release")
    parser.add_argument("--reuse", action="store_true", help="read the release's runs from build/bench, where kept")
    given = parser.parse_args()
    if unknown := [name for name in given.names if name not in known]:
        parser.error(f"there is no benchmark {unknown[0]!r}. Choose from: {', '.join(known)}")
    if given.turns < 1:
        parser.error("--turns must be 1 or more")
    print("| Work | Peer | Target | Measured |\n|---|---|---|---|")
    for name in given.names or BENCHMARKS:
        if name == "release" or name in release.WORK:
            rows = release.rows([name] * (name != "release"), given.turns, given.reuse)
        else:
            rows = importlib.import_module(f"analysis.benchmarks.{name}").rows()
        for row in rows:
            print(f"| {' | '.join(row)} |", flush=True)


if __name__ == "__main__":
    main()
