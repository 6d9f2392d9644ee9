"""Damage LaTeX files at random, and read them as `gametools steps` does, up to the posing of each step.

A damaged file may be refused, and a step may be unreadable. Any other exception is a fault.

Run ``python -m analysis.steps_fuzz COUNT FILE.tex …``.
"""

import re
import sys
import time
import traceback
from collections import Counter
from contextlib import suppress
from pathlib import Path
from random import Random

from gametools.base.errors import InputError
from gametools.latex.displays import read_document
from gametools.latex.document import steps_in
from gametools.latex.premises import Premises
from gametools.latex.tokens import Unreadable

_STRAYS = r"""
    { } $ $$ \[ \] \\ & _ ^ % # #1 ( ) [ ] , . | \| = := =: \le \in § ¶ §0§ \begin \end \begin{proof} \end{proof}
    \begin{lemma} \end{lemma} \begin{align} \end{align} \begin{itemize} \item \section \label \ref{x} \input \def
    \let \newcommand \iffalse \else \fi \ifthenelse \footnote \tag \underbrace \overset \sum \frac \dots \left
    \text Let Suppose If where for (i) Case Proof. \qed \IF \ELSE \ENDIF
"""
_LONGEST = 600  # words of a file


def damaged(text: str, random: Random) -> str:
    """A stretch of ``text``, with some of its words dropped, repeated, swapped or replaced."""
    words = re.findall(r"\\(?:begin|end)\{\w+\*?\}|\\?\w+|\s+|.", text)
    start = random.choice([k for k, word in enumerate(words) if not k or "\n\n" in word])
    words = words[start : start + _LONGEST] if words[_LONGEST:] else words
    for _ in range(random.randint(1, 6)):
        at, stray = random.randrange(len(words) + 1), f"{random.choice(_STRAYS.split())} "
        own = words[at : at + random.choice([1, 1, 1, 8])]
        words[at : at + len(own)] = random.choice([[], own * 2, own[::-1], [stray], [stray, *own]])
    return "".join(words)


def outcome(text: str) -> str:
    try:
        for step in steps_in(read_document(text), []):
            with suppress(Unreadable):
                if step.role == "definition":
                    step.reading()
                elif not step.setting:
                    step.problems()
                elif not step.written.obstacle:
                    premises = Premises(step, unfolds=True)
                    chosen = [*premises.equations, *premises.facts, *premises.claims]
                    premises.posed([*premises.background(chosen), *chosen])
    except InputError:
        return "refused"
    return "read"


def main(count: str, *paths: str) -> None:
    texts, random, tally, longest = [Path(path).read_text("utf-8") for path in paths], Random(0), Counter(), 0.0
    for _ in range(int(count)):
        text, started = damaged(random.choice(texts), random), time.process_time()
        try:
            tally[outcome(text)] += 1
        except Exception:
            tally["fault"] += 1
            print(repr(text), traceback.format_exc(-2), sep="\n")
        longest = max(longest, time.process_time() - started)
    print(f"{dict(tally)}; the longest took {longest:.1f} CPU seconds")


if __name__ == "__main__":
    main(*sys.argv[1:])
