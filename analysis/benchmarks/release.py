"""Work beside the same work at the first release, in CPU seconds on one thread, each run in a process of its own.

The release comes from git. Its runs take a quarter of an hour, so they are kept in build/bench, and ``--reuse`` reads
them back instead of taking turns. Each row also says how far the two answers agree.
"""

import io
import json
import os
import resource
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Sequence
from functools import cache
from pathlib import Path
from statistics import median
from typing import Any

import pandas as pd

from analysis.benchmarks.turns import ratio_over_turns

RELEASE = "89d98c1"
ROOT = Path(__file__).resolve().parents[2]
KEPT = ROOT / "build" / "bench"
ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")

NETWORK = """
import torch
from torch import nn
import gametools as gt

torch.manual_seed(0)
network = nn.Sequential(nn.Linear(64, 16), nn.ReLU(), nn.Linear(16, 10))
model = gt.TorchModel(network, nn.CrossEntropyLoss())
changes = {"clients.model": model, "protocol.rounds": 20, "simulation.replicates": 64}
print(gt.check(gt.load("digits", overrides=changes), client=0).to_json())
"""


_TIMED_CHECK = """
import json, time

gt.check(timed_game(2, 2, 2, scalings="|a|>=1"))  # loads what a check imports
scenario, start = timed_game({}, scalings="|a|>=1"), time.process_time()
result = gt.check(scenario)
print(json.dumps({{"seconds": time.process_time() - start, **json.loads(result.to_json())}}))
"""


def command(line: str) -> list[str]:
    """Imports are timed too."""
    return ["-m", "gametools", *line.split(), "--json"]


def check_alone(sizes: str) -> list[str]:
    """Without imports, which would be most of it."""
    return ["-c", Path(__file__).with_name("games.py").read_text() + _TIMED_CHECK.format(sizes)]


WORK = {
    "check digits": (command("check digits"), "10×"),
    "check cancer": (command("check cancer"), ""),
    "repair cancer": (command("repair cancer"), "6×"),
    "calibrate cancer": (command("calibrate cancer"), "5×"),
    "equilibrium cancer": (command("equilibrium cancer"), ""),
    "network on digits": (["-c", NETWORK], "3×"),
    "check diabetes": (command("check diabetes"), ""),
    "repair diabetes": (command("repair diabetes"), ""),
    "figures digits": (command("figures --scenario digits"), "10×"),
    "worst grid point": (check_alone("5, 30, 50, pay=0.01"), "8×"),
    "tiny game": (check_alone("3, 2, 10, pay=0.001"), "20×"),
}
"""Python's arguments, and the target."""


def release_tree() -> Path:
    tree = KEPT / RELEASE
    if not (tree / "gametools").is_dir():
        tree.mkdir(parents=True, exist_ok=True)
        archive = subprocess.run(["git", "archive", RELEASE, "gametools"], cwd=ROOT, check=True, capture_output=True)
        subprocess.run(["tar", "-x"], cwd=tree, input=archive.stdout, check=True)
    return tree


def environment_for(tree: Path) -> dict[str, str]:
    """Bytecode is cached, as it is after an ordinary installation."""
    folder = os.environ.get("PYTHONPYCACHEPREFIX", str(KEPT / "bytecode"))
    return (
        os.environ
        | ONE_THREAD
        | {"PYTHONPATH": str(tree), "PYTHONPYCACHEPREFIX": folder, "PYTHONDONTWRITEBYTECODE": ""}
    )


@cache
def warm_up(tree: Path) -> None:
    """Compiles the tree, and the libraries that the work imports."""
    libraries = "import sklearn.datasets, scipy.optimize, matplotlib.pyplot, matplotlib.backends.backend_pdf, typer"
    for arguments in (
        ["-m", "compileall", "-q", "gametools"],
        ["-c", libraries],
        ["-c", NETWORK.partition("changes")[0]],
    ):
        subprocess.run([sys.executable, *arguments], cwd=tree, env=environment_for(tree), capture_output=True)


def children_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def run(tree: Path, arguments: list[str]) -> dict[str, Any]:
    """The CPU seconds, the printed result, and the tables of any figures."""
    warm_up(tree)
    with tempfile.TemporaryDirectory() as folder:
        start, environment = children_seconds(), environment_for(tree)
        done = subprocess.run([sys.executable, *arguments], cwd=folder, env=environment, capture_output=True, text=True)
        seconds = children_seconds() - start
        if not done.stdout:
            raise RuntimeError(done.stderr)
        tables = {path.stem: path.read_text() for path in Path(folder).glob("figures/*.csv")}
    result = json.loads(done.stdout)
    return {"seconds": result.get("seconds", seconds), "result": result, "tables": tables}


def run_release(name: str, reuse: bool) -> dict[str, Any]:
    kept = KEPT / f"{name}.json"
    if not (reuse and kept.exists()):
        tree = release_tree()
        kept.write_text(json.dumps(run(tree, WORK[name][0])))
    return json.loads(kept.read_text())


def answers(done: dict[str, Any]) -> tuple[dict[str, Any], dict[str, float]]:
    """A run's verdicts, and its worst gains, each by name."""
    result = done["result"]
    if "figures" in result:
        gains = pd.read_csv(io.StringIO(done["tables"]["gains"]))
        violated = (gains.low.fillna(gains.gain) > gains.epsilon).groupby(gains.lie).any()
        return {"drawn": sorted(done["tables"]), **violated.to_dict()}, gains.groupby("lie").gain.max().to_dict()
    if "candidates" in result:
        rules = {each["rule"]: each for each in result["candidates"]}
        verdicts = {rule: each["verdict"] for rule, each in rules.items()}
        return {"payment": result["payment"], **verdicts}, {rule: each["gain"] for rule, each in rules.items()}
    if "status" in result:
        return {"status": result["status"]}, {}
    verdicts = {"verdict": result["verdict"], "constants": result["constants"]}
    checked = result.get("clients") or [each for each in result["probes"] if each["multiple"] == result["multiple"]]
    return verdicts, {"worst": max(each["gain"] for each in checked)}


def agreement(ours: dict[str, Any], theirs: dict[str, Any]) -> str:
    (verdicts, gains), (old_verdicts, old_gains) = answers(ours), answers(theirs)
    changed = [name for name, verdict in old_verdicts.items() if verdicts.get(name) != verdict]
    changes = {name: gains[name] / gain - 1 for name, gain in old_gains.items() if gain > 0 and name in gains}
    words = f"CHANGED: {', '.join(changed)}" if changed else "same verdicts"
    return (words + "".join(f"; {name} gain {change:+.2%}" for name, change in changes.items())).replace("|", r"\|")


def rows(names: Sequence[str] = (), turns: int = 1, reuse: bool = False) -> Iterator[tuple[str, str, str, str]]:
    for name in names or WORK:
        arguments, target = WORK[name]
        laps = [(run_release(name, reuse), run(ROOT, arguments)) for _ in range(turns)]
        old, new = ([each["seconds"] for each in side] for side in zip(*laps, strict=True))
        ratio = ratio_over_turns(old, new) if turns > 1 else f"{old[0] / new[0]:.1f}×"
        times = f"{median(new):.3g} s against {median(old):.3g} s"
        yield name, RELEASE, target, f"{ratio}: {times}; {agreement(laps[0][1], laps[0][0])}"
