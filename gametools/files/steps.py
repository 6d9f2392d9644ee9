"""Check the derivation in a LaTeX file."""

import os
import re
from collections.abc import Iterable
from pathlib import Path

from gametools.base.disk import read_text
from gametools.base.errors import InputError, suggest
from gametools.files.examples import derivations
from gametools.prover.steps import MAX_CHARACTERS, Steps, check_steps

_RELATION = re.compile(r"[=<>≤≥\n]|\\[lgn]eq?(?![a-zA-Z])")


def steps(source: str | os.PathLike[str], given: str | Iterable[str] | None = (), *, timeout: float = 10.0) -> Steps:
    r"""Prove or refute each step of a derivation written in LaTeX.

    Parameters
    ----------
    source
        A file, the name of a bundled derivation, or the LaTeX itself. It is never run, and no file that it names
        is opened.
    given
        One given or several, such as ``r"x \in \mathbb{R}^d"``. They hold beside those in ``% given:`` comments.
    timeout
        Seconds of CPU time for each step, after which its verdict is "unknown".

    Raises
    ------
    InputError
        If the file or a given cannot be read, if there is no step, or if the text is past a limit.
    """
    if not isinstance(source, str | os.PathLike):
        raise InputError(f"The derivation must be a path or LaTeX text, not {type(source).__name__}.")
    return check_steps(_text_of(source), given, timeout)


def _text_of(source: str | os.PathLike[str]) -> str:
    name, bundled = os.fspath(source), derivations()
    if name.lower() in bundled and not os.path.isfile(name):
        return bundled[name.lower()].read_text("utf-8")
    if os.path.exists(name):
        return read_text(name, "the LaTeX file", MAX_CHARACTERS)
    if isinstance(source, str) and _RELATION.search(name) and not name.endswith(".tex"):
        return name
    mend = "Check the path." if Path(name).suffix or os.sep in name else suggest(name, bundled)
    raise InputError(f"There is no LaTeX file or bundled derivation {name[:200]!r}. {mend}")
