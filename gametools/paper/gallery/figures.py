"""Figures as files: those of a user's scenario, and those that the paper should have had.

Each of the paper's is a module of ``gallery`` with two functions: ``compute`` returns a frame, and ``draw``
sees that frame alone. So the CSV beside a picture holds everything in it.
"""

import base64
import contextvars
import importlib
import io
import os
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING

from gametools.base.errors import InputError, suggest
from gametools.base.progress import announce, on_progress
from gametools.base.report import Report, Table
from gametools.base.result import Result
from gametools.base.writing import require_writable, write_atomically
from gametools.game.scenario import Scenario, require_scenario
from gametools.plots.saving import render
from gametools.plots.study.study import Study
from gametools.sweeps.records import to_cell

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure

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
    "rules": "What each payment rule withstands: scalings, flips, bias, any message and pairs",
    "logistic": "The proved against the found gain on logistic regression",
}
OWN_FIGURES = {
    "gains": "Each client's bracket beside ε, under each kind of lie",
    "witness": "The best lie round by round, with its effect on the loss and the payments",
    "utility": "The gain against a constant scaling, at several payment constants",
    "calibration": "The largest gain against the constant, with the interval that works",
    "training": "The mean loss over the rounds: all truthful, one lying, and at the equilibrium",
}
_KINDS = ("pdf", "png", "csv")


@dataclass(frozen=True, kw_only=True)
class FigureEntry:
    name: str
    summary: str
    files: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()


@dataclass(frozen=True, kw_only=True)
class LeftOut:
    name: str
    reason: str


@dataclass(frozen=True, kw_only=True, repr=False)
class Figures(Result):
    """The figures and their files. ``out`` is ``None`` when they were only listed."""

    out: str | None
    figures: tuple[FigureEntry, ...]
    left_out: tuple[LeftOut, ...] = ()
    """Those that do not apply to the scenario."""

    def report(self) -> Report:
        count = len(self.figures)
        headline = (
            "Build them all with `gametools figures`, or some with `gametools figures NAME…`."
            if self.out is None
            else f"Wrote {count} figure{'s' * (count != 1)} to {self.out}, as NAME.pdf, NAME.png and NAME.csv."
        )
        rows = tuple((entry.name, entry.summary) for entry in self.figures)
        notes = [f"Left out {each.name}: {each.reason}" for each in self.left_out]
        notes += [f"{entry.name}: {note}" for entry in self.figures for note in entry.notes]
        return Report(headline, (Table(("name", "what it shows"), rows),) * bool(rows), tuple(notes))

    def _repr_html_(self) -> str:
        pictures = (Path(file) for entry in self.figures for file in entry.files if file.endswith(".png"))
        encoded = (base64.b64encode(path.read_bytes()).decode() for path in pictures if path.is_file())
        style = "height: 20em; margin: 0.5em; display: inline"
        images = (f'<img style="{style}" src="data:image/png;base64,{each}">' for each in encoded)
        return super()._repr_html_() + "".join(images)


def list_figures(*names: str, own: bool = False) -> Figures:
    """Those about the paper, or with ``own`` those of a scenario."""
    chosen = _chosen(names, own)
    return Figures(out=None, figures=tuple(FigureEntry(name=name, summary=chosen[name]) for name in chosen))


def figures(
    *names: str, out: str | os.PathLike[str] = "figures", scenario: Scenario | None = None, engine: str = "auto"
) -> Figures:
    """Compute the figures of your scenario, or else the paper's, and write each as PDF and PNG with its data as CSV.

    Parameters
    ----------
    names
        The figures to build; by default all. ``gametools figures --list`` names them.
    out
        The folder. It is made if missing, and earlier builds of the same figures are replaced.
    scenario
        From ``load`` or ``Scenario``. A figure that does not apply to it is left out, with the reason.
    engine
        For a scenario: ``"auto"``, ``"exact"`` or ``"simulation"``.
    """
    chosen = _chosen(names, scenario is not None)
    paths = {name: {kind: Path(out, f"{name}.{kind}") for kind in _KINDS} for name in chosen}
    for files in paths.values():
        for path in files.values():
            require_writable(path)
    if scenario is None and engine != "auto":
        raise InputError("Only a scenario's figures take an engine. Add --scenario, or leave --engine out.")
    study = None if scenario is None else Study(require_scenario(scenario), engine)
    if study is not None and set(chosen) != {"calibration"}:
        _ = study.check  # what it refuses is bad input, not a figure that does not apply
    entries, left_out = [], []
    for done, (name, files) in enumerate(paths.items()):
        announce(f"Building {name}", done, len(paths))
        try:
            table, figure = _of_paper(name) if study is None else _of_scenario(name, study)
        except InputError as error:
            stale = f" The {name} files in {os.fspath(out)} are from an earlier build." * files["pdf"].exists()
            left_out.append(LeftOut(name=name, reason=f"{error}{stale}"))
            continue
        for kind, path in files.items():
            write_atomically(path, table if kind == "csv" else render(figure, kind))
        notes = () if study is None else tuple(study.notes)
        entries.append(FigureEntry(name=name, summary=chosen[name], files=tuple(map(str, files.values())), notes=notes))
    return Figures(out=os.fspath(out), figures=tuple(entries), left_out=tuple(left_out))


def study_of(name: str) -> ModuleType:
    return importlib.import_module(f"gametools.paper.gallery.{name.replace('-', '_')}")


def _chosen(names: tuple[str, ...], own: bool) -> dict[str, str]:
    known = OWN_FIGURES if own else FIGURES
    for name in names:
        if not isinstance(name, str) or name not in known:
            needs_scenario = str(name) in OWN_FIGURES
            mend = "It is drawn for a scenario: add --scenario." if needs_scenario else suggest(str(name), known)
            raise InputError(f"There is no figure {name!r}{' of a scenario' * own}. {mend}")
    return {name: known[name] for name in names or known}


def _of_scenario(name: str, study: Study) -> tuple[str, "Figure"]:
    from gametools.paper.gallery.own_game import table_and_figure

    study.notes.clear()
    outside = contextvars.copy_context()
    with on_progress(lambda stage, done, total: outside.run(announce, f"Building {name}. {stage}", done, total)):
        table, figure = table_and_figure(name, study)
    return _as_csv(table), figure


def _of_paper(name: str) -> tuple[str, "Figure"]:
    import pandas as pd

    from gametools.plots.style import print_style

    module = study_of(name)
    with on_progress(None):
        table = _as_csv(module.compute())
    # Drawn from the rounded text, so that a last bit which differs between machines moves nothing.
    with print_style():
        return table, module.draw(pd.read_csv(io.StringIO(table)))


def _as_csv(table: "pd.DataFrame") -> str:
    """A client's name never starts a spreadsheet's formula."""
    quoted = table.map(lambda cell: to_cell(cell) if isinstance(cell, str) else cell)
    return quoted.to_csv(index=False, float_format="%.10g", lineterminator="\n")
