"""Mutate whole documents, and compare `gametools steps` with direct evaluation.

Each document has a last step that needs one hypothesis. That is left in scope, dropped, moved to where it does not
reach the step, reversed, or contradicted. The layout says what is then in force, and the step is evaluated in random
worlds that meet it, by code that shares nothing with `steps`. A proof is wrong if the step fails in one of them, or if
there is none. A refutation is wrong if the step fails in none.

Run ``python -m analysis.steps_documents [DOCUMENTS [SEED]]``.
"""

import sys
import tempfile
from collections import Counter
from collections.abc import Callable, Iterator
from pathlib import Path
from random import Random
from types import SimpleNamespace as World
from typing import NamedTuple

import numpy as np
from numpy.linalg import norm

import gametools as gt

WORLDS, SLACK = 400, 1e-9


class Case(NamedTuple):
    """``step`` holds under ``needed``, and not without it. ``opposite`` cannot hold beside ``needed``."""

    needed: str
    opposite: str
    step: str
    is_met: Callable[[World], bool]
    is_opposed: Callable[[World], bool]
    holds: Callable[[World], bool]


CASES = [
    Case("$a > 0$", "$a < 0$", r"\sqrt{a^2} = a", lambda w: w.a > 0, lambda w: w.a < 0, lambda w: abs(w.a) == w.a),
    Case(
        r"$a \in (0, 1)$", "$a > 2$", r"a^2 \le a",
        lambda w: 0 < w.a < 1, lambda w: w.a > 2, lambda w: w.a**2 <= w.a,
    ),
    Case(
        r"$a \le b$", "$b + 1 < a$", r"a \sqn{x} \le b \sqn{x}",
        lambda w: w.a <= w.b, lambda w: w.b + 1 < w.a, lambda w: w.a * norm(w.x) ** 2 <= w.b * norm(w.x) ** 2,
    ),
    Case(
        "$a > 0$", "$b > a$ and $b < 0$", "a^3 + a > 0",
        lambda w: w.a > 0, lambda w: w.a < w.b < 0, lambda w: w.a**3 + w.a > 0,
    ),
    Case(
        r"$\sqn{x} \le 1$", r"$\sqn{x} \ge 3$", r"\sqn{x + y} \le 2 + 2 \sqn{y}",
        lambda w: norm(w.x) <= 1, lambda w: norm(w.x) ** 2 >= 3, lambda w: norm(w.x + w.y) ** 2 <= 2 + 2 * w.y @ w.y,
    ),
    Case(
        r"$\langle x, y \rangle \le 0$", r"$\langle x, y \rangle \ge 1$", r"\sqn{x + y} \le \sqn{x} + \sqn{y}",
        lambda w: w.x @ w.y <= 0, lambda w: w.x @ w.y >= 1,
        lambda w: norm(w.x + w.y) ** 2 <= w.x @ w.x + w.y @ w.y + SLACK,
    ),
    Case(
        r"$r_t \le 1$ for all $t$", r"$r_t \ge 2$ for all $t$", r"\sum_{t=1}^T r_t \le T",
        lambda w: max(w.r) <= 1, lambda w: min(w.r) >= 2, lambda w: sum(w.r) <= len(w.r),
    ),
    Case(  # f(x) = a‖x‖²
        "$f$ is convex", r"$f(y) < f(x) + \langle \nabla f(x), y - x \rangle$",
        r"f(x) - f(y) \le \langle \nabla f(x), x - y \rangle",
        lambda w: w.a >= 0, lambda w: w.a < 0,
        lambda w: w.a * (w.x @ w.x - w.y @ w.y) <= 2 * w.a * w.x @ (w.x - w.y) + SLACK,
    ),
]  # fmt: skip

# <H> and <N> are the hypothesis and its opposite, <SUPPOSE> a cue, <STEP> the step, and <TRUE> a true display.
# What follows <APPENDIX> goes in another file.
_LEMMA = r"\begin{lemma}\label{l} %s Then <TRUE> \end{lemma} "
_PROOF = r"\begin{proof} %s \end{proof} "
_ASSUMED = r"\begin{assumption}\label{A} <SUPPOSE> <H>. \end{assumption} "
_FAR = r"<APPENDIX> \section{Proof of Lemma~\ref{l}} "
LAYOUTS = {
    "kept": [
        "<SUPPOSE> <H>. Then <STEP>",
        "If <H>, then <STEP>",
        _ASSUMED + r"\section{Results} \begin{theorem} Under Assumption~\ref{A}, <STEP> \end{theorem}",
        _LEMMA % "<SUPPOSE> <H>." + _PROOF % "We have <STEP>",
        _LEMMA % "<SUPPOSE> <H>." + r"\section{More} <SUPPOSE> <N>. " + _FAR + "We have <STEP>",
        _ASSUMED + _LEMMA % r"Let Assumption~\ref{A} hold." + _FAR + _PROOF % "First, <STEP>",
        _PROOF % "Case 1: <N>. Then <TRUE> Case 2: <H>. Then <STEP>",
    ],
    "dropped": [
        "We have <STEP>",
        _LEMMA % "" + _PROOF % "We have <STEP>",
        "% <SUPPOSE> <H>.\n We have <STEP>",
        r"\iffalse <SUPPOSE> <H>. \fi We have <STEP>",
        "We do not assume that <H>. We have <STEP>",
        "Earlier work assumes that <H>. We have <STEP>",
        r"\begin{theorem} <STEP> \end{theorem}" + _PROOF % "Clearly <STEP>",
    ],
    "moved": [
        _LEMMA % "<SUPPOSE> <H>." + "We have <STEP>",
        _LEMMA % "<SUPPOSE> <H>." + _PROOF % "We have <STEP>" + r"By Lemma~\ref{l}, <STEP>",
        r"\begin{lemma}\label{l} <SUPPOSE> <H>. Then <STEP> \end{lemma} \begin{lemma} By Lemma~\ref{l}, <STEP>"
        r"\end{lemma}",
        _LEMMA % "" + r"\begin{lemma} <SUPPOSE> <H>. Then <TRUE> \end{lemma}" + _FAR + "We have <STEP>",
        _LEMMA % "" + r"\section{More} <SUPPOSE> <H>. " + _FAR + "We have <STEP>",
        _PROOF % "<SUPPOSE> <H>. Then <STEP>" + _PROOF % "Again, <STEP>",
        _PROOF % "Case 1: <H>. Then <STEP> Case 2: the rest. Then <STEP>",
        _PROOF % "(i) <SUPPOSE> <H>. Then <TRUE> (ii) Here <STEP>",
        _PROOF % "Suppose for contradiction that <H>. Then <TRUE> This is absurd. Hence <STEP>",
        r"\begin{example} <SUPPOSE> <H>. Then <STEP> \end{example} In general, <STEP>",
        r"We study this.\footnote{<SUPPOSE> <H>.}" + "\n\nWe have <STEP>",
        r"\begin{itemize} \item <SUPPOSE> <H>. Then <TRUE> \item We have <STEP> \end{itemize}",
        r"\section{One} <SUPPOSE> <H>. \section{Two} We have <STEP>",
        r"\begin{definition} The data are tame if <H>. \end{definition} We have <STEP>",
        r"\begin{lemma} We show that <H>. \end{lemma}" + _PROOF % "We have <STEP>",
        r"\begin{lemma} Always, it holds that <H>. \end{lemma}" + _PROOF % "We have <STEP>",
        _ASSUMED + r"\begin{assumption}\label{B} $c > 0$. \end{assumption}"
        r"\begin{theorem} Under Assumption~\ref{B}, <STEP> \end{theorem}",
        "We have <STEP> From here on, assume that <H>.",
    ],
    "reversed": [
        "<SUPPOSE> <N>. Then <STEP>",
        _LEMMA % "<SUPPOSE> <N>." + r"\section{More} <SUPPOSE> <H>. " + _FAR + "We have <STEP>",
        _PROOF % "Case 1: <H>. Then <STEP> Case 2: <N>. Then <STEP>",
    ],
    "contradicted": [
        "<SUPPOSE> <H>, and that <N>. Then <STEP>",
        _ASSUMED + r"\begin{assumption} <SUPPOSE> <N>. \end{assumption} We have <STEP>",
        _ASSUMED + _LEMMA % "<SUPPOSE> <N>." + _FAR + "We have <STEP>",
        _LEMMA % "<SUPPOSE> <H>." + _PROOF % "<SUPPOSE> <N>. Then <STEP>",
    ],
}
_CUES = ("Suppose that", "Assume that", "Assume", "Suppose")
_TRUE = (r"\[ (p + q)^2 \ge 0. \]", r"\begin{align} (p - q)(p + q) &= p^2 - q^2 \\ &\le p^2. \end{align}")
_DISPLAYS = (r"\[ %s. \]", r"\begin{equation} %s. \end{equation}", "$$ %s. $$")
_MAIN = r"""\documentclass{article} \usepackage{own} \begin{document}
\section{Setting} Let $x, y \in \R^d$ and $p, q \in \R$. \section{Analysis}
%s \input{appendix} \end{document}"""


def files(layout: str, case: Case, random: Random) -> dict[str, str]:
    words = {"<H>": case.needed, "<N>": case.opposite, "<SUPPOSE>": random.choice(_CUES)}
    words |= {"<TRUE>": random.choice(_TRUE), "<STEP>": f"\n{random.choice(_DISPLAYS) % case.step}\n"}
    for mark, text in words.items():
        layout = layout.replace(mark, text)
    main, _, appendix = layout.partition("<APPENDIX>")
    macros = r"\newcommand{\R}{\mathbb{R}} \newcommand{\sqn}[1]{\left\lVert #1 \right\rVert^2}"
    return {"main.tex": _MAIN % main, "appendix.tex": appendix, "own.sty": macros}


def truths(case: Case, kind: str) -> list[bool]:
    """The step's, in each random world that meets what is in force after that ``kind`` of mutation."""
    draw = np.random.default_rng(0).normal
    worlds = [World(a=draw(0, 2), b=draw(0, 2), x=draw(size=2), y=draw(size=2), r=draw(1, 2, 2)) for _ in range(WORLDS)]
    tests = [case.is_met] * (kind in ("kept", "contradicted")) + [case.is_opposed] * (
        kind in ("reversed", "contradicted")
    )
    return [bool(case.holds(world)) for world in worlds if all(test(world) for test in tests)]


def judged(count: int, seed: int) -> Iterator[tuple[str, str, str]]:
    """For each mutant, its kind, the verdict on its last step, and its text if that verdict is wrong."""
    random = Random(seed)
    mutants = [(kind, layout, case) for kind, layouts in LAYOUTS.items() for layout in layouts for case in CASES]
    for kind, layout, case in random.sample(mutants, min(count, len(mutants))):
        written, found = files(layout, case, random), truths(case, kind)
        with tempfile.TemporaryDirectory() as folder:
            for name, text in written.items():
                Path(folder, name).write_text(text, "utf-8")
            verdict = gt.steps(folder).steps[-1].verdict
        is_true = bool(found) and all(found)
        is_wrong = not is_true if verdict in ("proved", "follows") else verdict in ("refuted", "suspect") and all(found)
        yield kind, verdict, written["main.tex"] + written["appendix.tex"] if is_wrong else ""


def main(count: int = 1_000, seed: int = 0) -> int:
    tallies: dict[str, Counter[str]] = {kind: Counter() for kind in LAYOUTS}
    for kind, verdict, wrong in judged(count, seed):
        tallies[kind].update([verdict, *["wrong"] * bool(wrong)])
        if wrong:
            print(f"Wrongly {verdict} ({kind}):\n{wrong}\n")
    for kind, tally in tallies.items():
        print(f"{kind}: {dict(tally.most_common())}")
    return any(tally["wrong"] for tally in tallies.values())


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))
