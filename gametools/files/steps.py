"""Check the steps of a LaTeX document."""

import os
import re
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from gametools.base.errors import InputError, suggest
from gametools.base.writing import require_replaceable
from gametools.files.examples import derivations
from gametools.latex.sources import Project, open_project
from gametools.prover.questions import as_texts
from gametools.prover.steps import Steps, check_steps, page

_RELATION = re.compile(r"[=<>≤≥\n]|\\[lgn]eq?(?![a-zA-Z])")


def steps(
    source: str | os.PathLike[str],
    given: str | Iterable[str] | None = (),
    *,
    timeout: float = 10.0,
    only: str | Iterable[str] | None = (),
    root: str | os.PathLike[str] | None = None,
    report: str | os.PathLike[str] | None = None,
) -> Steps:
    r"""Prove or refute each step of a derivation written in LaTeX.

    Parameters
    ----------
    source
        A main file, a folder, an archive, the name of a bundled derivation, or the LaTeX itself. It is never run.
    given
        One given or several, such as ``r"x \in \mathbb{R}^d"``. They hold beside those in ``% given:`` comments.
    timeout
        Seconds of CPU time for each step, after which its verdict is "unknown".
    only
        The files whose steps are checked. The whole document is still their context.
    root
        A folder whose files may be included, besides the main file's folder and the working directory.
    report
        An HTML file to write, with each step beside its verdict, premises and correction.

    Raises
    ------
    InputError
        If the file or a given cannot be read, if there is no step, or if the text is past a limit.
    """
    if not isinstance(source, str | os.PathLike):
        raise InputError(f"The derivation must be a path or LaTeX text, not {type(source).__name__}.")
    project = _project(source, None if root is None else Path(root))
    if report is not None:
        require_replaceable(Path(report), page.KIND)
    result = check_steps(project, given, timeout, as_texts(only, 'A file must be named by text, as in "proofs.tex"'))
    result = replace(result, folder=project.place)
    if report is not None:
        page.write_page(result, Path(report))
    return result


def _project(source: str | os.PathLike[str], root: Path | None) -> Project:
    name, bundled = os.fspath(source), derivations()
    if name.lower() in bundled and not os.path.isfile(name):
        return Project(bundled[name.lower()].read_text("utf-8"))
    if os.path.exists(name):
        return open_project(Path(name), root)
    if isinstance(source, str) and _RELATION.search(name) and not name.endswith(".tex"):
        return Project(name)
    mend = "Check the path." if Path(name).suffix or os.sep in name else suggest(name, bundled)
    raise InputError(f"There is no LaTeX file or bundled derivation {name[:200]!r}. {mend}")
