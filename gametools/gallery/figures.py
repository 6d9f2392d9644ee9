"""The figures that the paper should have had, each rebuilt from a computation.

A figure is a module of ``gallery`` with two functions: ``compute`` returns a frame, and ``draw`` sees that
frame alone. So the CSV beside a picture holds everything in it.
"""

import importlib
import io
import os
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType

from gametools.base.disk import write_atomically
from gametools.base.errors import InputError, suggest
from gametools.base.progress import announce, on_progress
from gametools.base.report import Report, Table
from gametools.base.result import Result
from gametools.plots.saving import render, require_writable

FIGURES = {
    "proposition-3": "Proposition 3: the MSE against the scaling, exact and simulated",
    "where-lying-pays": "The best gain over heterogeneity and noise, with Proposition 3's boundary",
    "real-data": "Utility against the scaling on the diabetes table, under mean, median and FedAvg",
    "dynamics": "Best-response dynamics, with and without payments",
    "calibration": "The bracket on the best gain against C, with the acceptable interval",
    "schedules": "Theorem 6's constants against the contraction and calibrated ones, as T grows",
    "counterexamples": "The gain against Theorem 6's bound, as ε falls",
    "convergence": "The error against Theorem 9's bound, with the bias floor",
    "many-clients": "Examples 1 and 2: payments and error against N and heterogeneity, beside the bounds",
}
_KINDS = ("pdf", "png", "csv")


@dataclass(frozen=True, kw_only=True)
class FigureEntry:
    name: str
    summary: str
    files: tuple[str, ...] = ()


@dataclass(frozen=True, kw_only=True, repr=False)
class Figures(Result):
    """The figures and their files. ``out`` is ``None`` when they were only listed."""

    out: str | None
    figures: tuple[FigureEntry, ...]

    def report(self) -> Report:
        count = len(self.figures)
        headline = (
            "Build them all with `gametools figures`, or some with `gametools figures NAME…`."
            if self.out is None
            else f"Wrote {count} figure{'s' * (count > 1)} to {self.out}, as NAME.pdf, NAME.png and NAME.csv."
        )
        rows = tuple((entry.name, entry.summary) for entry in self.figures)
        return Report(headline, (Table(("name", "what it shows"), rows),))


def list_figures(*names: str) -> Figures:
    return Figures(out=None, figures=tuple(FigureEntry(name=n, summary=FIGURES[n]) for n in _chosen(names)))


def figures(*names: str, out: str | os.PathLike[str] = "figures") -> Figures:
    """Compute the paper's figures, and write each as PDF and PNG with its data as CSV.

    Parameters
    ----------
    names
        The figures to build; by default all. ``gametools figures --list`` names them.
    out
        The folder. It is made if missing, and earlier builds of the same figures are replaced.
    """
    paths = {name: {kind: Path(out, f"{name}.{kind}") for kind in _KINDS} for name in _chosen(names)}
    for files in paths.values():
        for path in files.values():
            require_writable(path)
    entries = []
    for done, (name, files) in enumerate(paths.items()):
        announce(f"Building {name}", done, len(paths))
        with on_progress(None):
            contents = _build(study_of(name))
        for kind, path in files.items():
            write_atomically(path, contents[kind])
        entries.append(FigureEntry(name=name, summary=FIGURES[name], files=tuple(map(str, files.values()))))
    return Figures(out=os.fspath(out), figures=tuple(entries))


def study_of(name: str) -> ModuleType:
    return importlib.import_module(f"gametools.gallery.{name.replace('-', '_')}")


def _chosen(names: tuple[str, ...]) -> list[str]:
    for name in names:
        if not isinstance(name, str) or name not in FIGURES:
            raise InputError(f"There is no figure {name!r}. {suggest(str(name), FIGURES)}")
    return list(dict.fromkeys(names or FIGURES))


def _build(study: ModuleType) -> dict[str, str | bytes]:
    import pandas as pd

    from gametools.plots.style import print_style

    table = study.compute().to_csv(index=False, float_format="%.10g", lineterminator="\n")
    # Drawn from the rounded text, so that a last bit which differs between machines moves nothing.
    with print_style():
        figure = study.draw(pd.read_csv(io.StringIO(table)))
    return {"csv": table, "pdf": render(figure, "pdf"), "png": render(figure, "png")}
