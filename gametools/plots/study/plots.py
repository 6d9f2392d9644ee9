"""The figures of a study as functions that compute and draw."""

import warnings
from types import ModuleType

from matplotlib.axes import Axes

from gametools.base.errors import GametoolsWarning
from gametools.checking.result import CheckResult
from gametools.game.scenario import Scenario
from gametools.plots.study import gains, training, utility, witness
from gametools.plots.study.study import Study
from gametools.plots.style import drawing_on


def plot_gains(source: Scenario | CheckResult, ax: Axes | None = None, *, engine: str = "auto") -> Axes:
    """Draw each client's bracket on its best gain beside ε, under the scenario's lies and each other kind.

    Parameters
    ----------
    source
        A scenario, or the result of ``check``, which spares checking it again.
    ax
        Where to draw. By default a new figure, one column wide.
    engine
        ``"auto"``, ``"exact"`` or ``"simulation"``.
    """
    return _plot(gains, source, ax, engine)


def plot_witness(source: Scenario | CheckResult, ax: Axes | None = None, *, engine: str = "auto") -> Axes:
    """Draw the best lie's effect on the loss and the payments, under a panel with the lie itself.

    ``source``, ``ax`` and ``engine`` are as for ``plot_gains``. The panel takes its room from ``ax``.
    """
    return _plot(witness, source, ax, engine)


def plot_utility(source: Scenario | CheckResult, ax: Axes | None = None, *, engine: str = "auto") -> Axes:
    """Draw the best liar's gain against one scaling in every round, at several payment constants.

    ``source``, ``ax`` and ``engine`` are as for ``plot_gains``.
    """
    return _plot(utility, source, ax, engine)


def plot_training(source: Scenario | CheckResult, ax: Axes | None = None, *, engine: str = "auto") -> Axes:
    """Draw what the best lie and the equilibrium add to the mean loss, under a panel with the losses themselves.

    ``source``, ``ax`` and ``engine`` are as for ``plot_gains``. The panel takes its room from ``ax``.
    """
    return _plot(training, source, ax, engine)


def _plot(figure: ModuleType, source: Scenario | CheckResult, ax: Axes | None, engine: str) -> Axes:
    study = Study(source, engine)
    table = figure.tabulate(study)
    with drawing_on(ax) as ax:
        figure.draw(ax, table)
    for note in study.notes:
        warnings.warn(note, GametoolsWarning, stacklevel=3)
    return ax
