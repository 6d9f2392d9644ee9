"""Score `steps` on whole papers, against model-labelled steps.

Run ``python -m analysis.steps_papers FOLDER``, where each subfolder has a main.tex and a labels.json. With
``--labels FILE``, that file lists repositories, and each is checked out in FOLDER/OWNER+NAME. The papers belong to
their authors, and are not kept here.
"""

import argparse
import json
import os
from collections import Counter
from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path
from typing import NamedTuple

from gametools.latex.displays import read_document
from gametools.latex.document import steps_in
from gametools.latex.sources import open_project
from gametools.latex.tokens import file_of
from gametools.prover.steps.check import check_some
from gametools.prover.worker import stop_workers


class Paper(NamedTuple):
    root: Path
    main: str
    proofs: list[str]
    """The files whose steps are checked; all, if there are none."""
    labels: list[dict]


def papers(folder: Path, labels: Path | None) -> Iterator[Paper]:
    for each in json.loads(labels.read_text("utf-8")) if labels else ():
        slips = [slip | {"truth": False} for slip in each["slips"]]
        yield Paper(folder / each["repo"].replace("/", "+"), each["main"], each["proofs"], each["sample"] + slips)
    for path in () if labels else sorted(folder.glob("*/labels.json")):
        yield Paper(path.parent, "main.tex", [], json.loads(path.read_text("utf-8")))


def checked(paper: Paper, only_labelled: bool) -> list[dict]:
    """Each step's result, with the ``truth`` of its label. A label that names no step has the verdict "not found"."""
    unposed = steps_in(read_document(open_project(paper.root / paper.main, paper.root)), [])
    truths = {(each["file"], each["line"], each.get("nth", 1)): each["truth"] for each in paper.labels}
    places, on_line = [], Counter()
    for step in unposed:
        line = os.path.normpath(Path(paper.main).parent / file_of(step.line)), int(step.line)
        on_line[line] += 1
        places.append((*line, on_line[line]))
    wanted = [
        number
        for number, place in enumerate(places)
        if place in truths or (not only_labelled and (not paper.proofs or place[0] in paper.proofs))
    ]
    steps = zip(wanted, check_some(unposed, wanted, 10), strict=True)
    found = [asdict(step) | {"nth": places[k][2], "truth": truths.get(places[k])} for k, step in steps]
    lost = truths.keys() - {*places}
    return found + [{"file": at[0], "line": at[1], "verdict": "not found", "truth": truths[at]} for at in sorted(lost)]


def cpu_seconds() -> float:
    stop_workers()  # a child's time counts once it has ended
    return sum(os.times()[:4])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--labels", type=Path)
    parser.add_argument("--match", default="", help="only the papers with this in their folder's name")
    parser.add_argument("--labelled", action="store_true", help="only the labelled steps, so fewer claims are proved")
    parser.add_argument("--out", type=Path, help="a folder for each paper's steps, as JSON")
    options = parser.parse_args()
    by_truth: dict[object, Counter] = {}
    for paper in (each for each in papers(options.folder, options.labels) if options.match in each.root.name):
        started = cpu_seconds()
        steps = checked(paper, options.labelled)
        tally = dict(Counter(step["verdict"] for step in steps).most_common())
        print(f"{paper.root.name}: {len(steps)} steps in {cpu_seconds() - started:.0f} CPU seconds: {tally}")
        for step in steps:
            by_truth.setdefault(step["truth"], Counter())[step["verdict"]] += 1
        if options.out:
            options.out.mkdir(parents=True, exist_ok=True)
            (options.out / f"{paper.root.name}.json").write_text(json.dumps(steps, indent=1), "utf-8")
    for truth, verdicts in by_truth.items():
        name = {True: "true", False: "slip", None: "no label"}.get(truth, truth)
        print(f"{name} ({verdicts.total()}): {dict(verdicts.most_common())}")


if __name__ == "__main__":
    main()
