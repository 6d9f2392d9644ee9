"""Check the derivation in a LaTeX file."""

import os
import re
from collections.abc import Iterable
from pathlib import Path

from gametools.base.errors import InputError, suggest
from gametools.files.examples import derivations
from gametools.latex.sources import Project, open_project
from gametools.prover.steps import Steps, check_steps

_RELATION = re.compile(r"[=<>≤≥\n]|\\[lgn]eq?(?![a-zA-Z])")


def steps(source: str | os.PathLike[str], given: str | Iterable[str] | None = (), *, timeout: float = 10.0) -> Steps:
    r"""Prove or refute each step of a derivation written in LaTeX.

    Parameters
    ----------
    source
        A file, the name of a bundled derivation, or the LaTeX itself. It is never run.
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
    return check_steps(_project(source), given, timeout)


def _project(source: str | os.PathLike[str]) -> Project:
    name, bundled = os.fspath(source), derivations()
    if name.lower() in bundled and not os.path.isfile(name):
        return Project(bundled[name.lower()].read_text("utf-8"))
    if os.path.exists(name):
        return open_project(Path(name))
    if isinstance(source, str) and _RELATION.search(name) and not name.endswith(".tex"):
        return Project(name)
    mend = "Check the path." if Path(name).suffix or os.sep in name else suggest(name, bundled)
    raise InputError(f"There is no LaTeX file or bundled derivation {name[:200]!r}. {mend}")
