"""Whole documents: one with a slip, its damaged copies, and some whose hypotheses have been moved."""

from pathlib import Path
from random import Random

import gametools as gt
from analysis import steps_documents, steps_fuzz

PAPER = Path(__file__).with_name("paper.tex")


def test_a_paper_is_mended_at_its_faulty_line():
    steps = {step.line: step for step in gt.steps(PAPER).steps}
    assert [steps[line].verdict for line in (9, 12, 17, 18)] == ["assumed", "proved", "proved", "suspect"]
    assert r"\frac{L \eta^{2}}{2}" in steps[18].correction
    assert {6, 8, 9} <= {use.line for use in steps[12].uses}


def test_a_damaged_paper_is_read_or_refused():
    random, text = Random(0), PAPER.read_text("utf-8")
    assert {steps_fuzz.outcome(steps_fuzz.damaged(text, random)) for _ in range(40)} == {"read", "refused"}


def test_no_mutant_gets_a_wrong_verdict():
    found = list(steps_documents.judged(20, seed=0))
    assert [wrong for _, _, wrong in found if wrong] == []
    assert {verdict for kind, verdict, _ in found if kind == "kept"} == {"proved"}
