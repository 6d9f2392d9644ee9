"""Run every benchmark, or those named, and print one Markdown table."""

import importlib
import sys

BENCHMARKS = ("exact", "commands", "simulator", "sweep", "growth")

if __name__ == "__main__":
    print("| Work | Peer | Target | Measured |\n|---|---|---|---|")
    for name in sys.argv[1:] or BENCHMARKS:
        for row in importlib.import_module(f"analysis.benchmarks.{name}").rows():
            print(f"| {' | '.join(row)} |", flush=True)
