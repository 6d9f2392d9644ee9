"""Decide the model-labelled steps kept with the tests, and run the refuter's whole search on each true one.

Run ``python -m analysis.steps_corpus``.
"""

import re
import statistics
import time
from collections import Counter

from gametools.latex.displays import read_document
from gametools.latex.document import steps_in
from gametools.prover.decision import decide_step
from gametools.prover.instances.search import Refuter
from tests.prover.posing import CORPUS, HERE, posed


def literature():
    text = (HERE / "literature.tex").read_text("utf-8")
    for step in steps_in(read_document(text), []):
        yield step.problems(), re.search(r"% (proved|refuted)", text.split("\n")[step.line - 1])[1]


def measure(name, cases):
    tally, seconds = Counter(), []
    for problems, label in cases:
        started = time.process_time()
        verdict = decide_step(problems).verdict
        seconds.append(time.process_time() - started)
        is_wrong = verdict not in (label, "unknown") or (
            label == "proved" and Refuter(problems[0]).counterexample(True)
        )
        tally["wrong" if is_wrong else "unknown" if verdict == "unknown" else "right"] += 1
    print(f"{name}: {dict(tally)}; CPU seconds: median {statistics.median(seconds):.3f}, longest {max(seconds):.1f}")


if __name__ == "__main__":
    for name, is_more in (("corpus", False), ("further steps", True)):
        chosen = [case for case in CORPUS if case["id"].startswith("more") == is_more]
        measure(name, ((posed(case["step"], *case["given"]), case["verdict"]) for case in chosen))
    measure("literature", literature())
