"""The ``figures`` command for a user's scenario, and the writing of any set of figures as PDF, PNG and CSV."""

import base64
import os
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from gametools.base.errors import InputError, suggest
from gametools.base.progress import step
from gametools.base.report import Report, Table
from gametools.base.result import Result
from gametools.base.writing import checksum, require_replaceable, write_atomically
from gametools.checking.proof_file import table_names
from gametools.game.scenario import Scenario, require_scenario
from gametools.one_round.game import OneRoundGame
from gametools.plots.saving import require_plot_path, save_figure
from gametools.plots.study.study import Study
from gametools.sweeps.csv_format import to_cell

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure

SCENARIO_FIGURES = {
    "gains": "Each client's bracket beside ε, under each kind of lie",
    "witness": "The best lie round by round, with its effect on the loss and the payments",
    "utility": "The gain against a constant scaling, at several payment constants",
    "calibration": "The largest gain against the constant, with the interval that works",
    "training": "The mean loss over the rounds: all truthful, one lying, and at the equilibrium",
}
GAME_FIGURES = {
    "gain": "The gain over true type and action, with the witness",
    "claims": "Each claim's largest gain and its bound, beside ε",
    "participation": "What each type gains by staying out",
    "calibration": "The largest gain against the constant, with the least one that works",
    "play": "The path of best responses in a game with no types",
}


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


class Drawn(NamedTuple):
    figure: "Figure"
    csv: str
    notes: tuple[str, ...] = ()


class FigureFiles:
    """The three files of one figure. Making this refuses any of them that may not be replaced.

    A CSV file has no room for a seal, so each picture records its checksum.
    """

    def __init__(self, folder: str | os.PathLike[str], name: str, reads: tuple[Path, ...] = ()) -> None:
        self.paths = self._pdf, self._png, self._csv = [Path(folder, f"{name}.{end}") for end in ("pdf", "png", "csv")]
        self._reads = reads
        self._require_replaceable()

    def write(self, drawn: Drawn) -> None:
        self._require_replaceable()
        remark = f"Data in {self._csv.name}, checksum {checksum(drawn.csv.encode())}; "
        # In this order, one of the pictures records the CSV that is on disk wherever the writing is cut off.
        save_figure(drawn.figure, self._pdf, remark)
        write_atomically(self._csv, drawn.csv)
        save_figure(drawn.figure, self._png, remark)

    def _require_replaceable(self) -> None:
        require_plot_path(self._pdf)
        require_plot_path(self._png)
        require_replaceable(self._csv, "figure's table", reads=self._reads, sealed_in=(self._pdf, self._png))


def scenario_figures(
    scenario: Scenario, chosen: Mapping[str, str], out: str | os.PathLike[str], engine: str
) -> Figures:
    """Write those of `SCENARIO_FIGURES` that are ``chosen``."""
    study = Study(require_scenario(scenario), engine)
    files = {name: FigureFiles(out, name, _tables_read(scenario)) for name in chosen}
    if set(chosen) != {"calibration"}:
        _ = study.check  # what it refuses is bad input, not a figure that does not apply
    return write_figures(chosen, files, out, lambda name: _draw(name, study))


def game_figures(game: OneRoundGame, chosen: Mapping[str, str], out: str | os.PathLike[str]) -> Figures:
    """Write those of `GAME_FIGURES` that are ``chosen``."""
    from gametools.one_round.commands.check import check
    from gametools.plots import games
    from gametools.plots.style import drawing_on

    files = {name: FigureFiles(out, name) for name in chosen}
    result = check(game)

    def drawn(name: str) -> Drawn:
        table, draw = getattr(games, name)(result)
        with drawing_on(None) as ax:
            draw(ax, table)
        return Drawn(ax.figure.figure, as_csv(table))

    return write_figures(chosen, files, out, drawn)


def write_figures(
    summaries: Mapping[str, str],
    files: Mapping[str, FigureFiles],
    out: str | os.PathLike[str],
    draw: Callable[[str], Drawn],
) -> Figures:
    """``draw`` raises an ``InputError``, with the reason, for a figure that does not apply."""
    entries, left_out = [], []
    for done, (name, summary) in enumerate(summaries.items()):
        try:
            with step(f"Building {name}", done, len(summaries)):
                drawn = draw(name)
        except InputError as error:
            is_stale = any(path.exists() for path in files[name].paths)
            stale = f" The {name} files in {os.fspath(out)} are from an earlier build." * is_stale
            left_out.append(LeftOut(name=name, reason=f"{error}{stale}"))
            continue
        files[name].write(drawn)
        written = tuple(map(str, files[name].paths))
        entries.append(FigureEntry(name=name, summary=summary, files=written, notes=drawn.notes))
    return Figures(out=os.fspath(out), figures=tuple(entries), left_out=tuple(left_out))


def choose(names: tuple[str, ...], known: Mapping[str, str]) -> dict[str, str]:
    """The figures of these names, or with no names all, each with its summary."""
    for name in names:
        if not isinstance(name, str) or name not in known:
            needs_scenario = (
                known not in (SCENARIO_FIGURES, GAME_FIGURES) and str(name) in SCENARIO_FIGURES | GAME_FIGURES
            )
            mend = "It is drawn for a scenario: add --scenario." if needs_scenario else suggest(str(name), known)
            raise InputError(f"There is no figure {name!r}{' of a scenario' * (known is SCENARIO_FIGURES)}. {mend}")
    return {name: known[name] for name in names or known}


def as_csv(table: "pd.DataFrame") -> str:
    """A client's name never starts a spreadsheet's formula."""
    quoted = table.map(lambda cell: to_cell(cell) if isinstance(cell, str) else cell)
    return quoted.to_csv(index=False, float_format="%.10g", lineterminator="\n")


def _tables_read(scenario: Scenario) -> tuple[Path, ...]:
    return tuple((scenario.folder or Path()) / name.replace("\\", "/") for name in table_names(scenario))


def _draw(name: str, study: Study) -> Drawn:
    from gametools.plots.calibration import plot_calibration
    from gametools.plots.study import calibration, gains, training, utility, witness
    from gametools.plots.style import drawing_on

    study.notes.clear()
    if name == "calibration":
        result = calibration.surveyed(study)
        table, ax = calibration.table_of(result), plot_calibration(result)
    else:
        module = {"gains": gains, "witness": witness, "utility": utility, "training": training}[name]
        table = module.tabulate(study)
        with drawing_on(None) as ax:
            module.draw(ax, table)
    return Drawn(ax.figure.figure, as_csv(table), tuple(study.notes))
