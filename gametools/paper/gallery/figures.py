"""The figures that the paper should have had, and ``figures``, which draws them unless it is given a scenario.

Each is a module of ``gallery`` with two functions: ``compute`` returns a frame, and ``draw`` sees that frame alone.
So the CSV beside a picture holds everything in it.
"""

import importlib
import io
import os
from types import ModuleType

from gametools.base.errors import InputError
from gametools.base.progress import on_progress
from gametools.game.scenario import Scenario
from gametools.one_round.commands import only_for_scenarios
from gametools.one_round.game import OneRoundGame
from gametools.plots.figures import (
    GAME_FIGURES,
    SCENARIO_FIGURES,
    Drawn,
    FigureEntry,
    FigureFiles,
    Figures,
    as_csv,
    choose,
    game_figures,
    scenario_figures,
    write_figures,
)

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


def list_figures(*names: str, scenario: Scenario | OneRoundGame | None = None) -> Figures:
    own = GAME_FIGURES if isinstance(scenario, OneRoundGame) else SCENARIO_FIGURES
    chosen = choose(names, FIGURES if scenario is None else own)
    return Figures(out=None, figures=tuple(FigureEntry(name=name, summary=chosen[name]) for name in chosen))


def figures(
    *names: str,
    out: str | os.PathLike[str] = "figures",
    scenario: Scenario | OneRoundGame | None = None,
    engine: str = "auto",
) -> Figures:
    """Compute the figures of your scenario, or else the paper's, and write each as PDF and PNG with its data as CSV.

    Parameters
    ----------
    names
        The figures to build; by default all. ``gametools figures --list`` names them.
    out
        The folder. It is made if missing. Unchanged earlier builds are replaced, and any other file is refused.
    scenario
        A scenario or a one-round game. A figure that does not apply to it is left out, with the reason.
    engine
        For a scenario: ``"auto"``, ``"exact"`` or ``"simulation"``.
    """
    if isinstance(scenario, OneRoundGame):
        if engine != "auto":
            raise only_for_scenarios("engine")
        return game_figures(scenario, choose(names, GAME_FIGURES), out)
    if scenario is not None:
        return scenario_figures(scenario, choose(names, SCENARIO_FIGURES), out, engine)
    chosen = choose(names, FIGURES)
    if engine != "auto":
        raise InputError("Only a scenario's figures take an engine. Add --scenario, or leave --engine out.")
    return write_figures(chosen, {name: FigureFiles(out, name) for name in chosen}, out, _compute_and_draw)


def module_of(name: str) -> ModuleType:
    return importlib.import_module(f"gametools.paper.gallery.{name.replace('-', '_')}")


def draw_from(csv: str, name: str) -> Drawn:
    """Drawn from the rounded text, so that a last bit which differs between machines moves nothing."""
    import pandas as pd

    from gametools.plots.style import print_style

    with print_style():
        return Drawn(module_of(name).draw(pd.read_csv(io.StringIO(csv))), csv)


def _compute_and_draw(name: str) -> Drawn:
    with on_progress(None):
        return draw_from(as_csv(module_of(name).compute()), name)
