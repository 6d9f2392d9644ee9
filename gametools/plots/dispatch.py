"""The plot that goes with a result."""

from collections.abc import Callable
from typing import Any

from matplotlib.axes import Axes

from gametools.base.errors import InputError
from gametools.base.result import Result
from gametools.checking.result import CheckResult
from gametools.equilibria.dynamics.result import Equilibrium
from gametools.one_round.commands.calibrate import GameCalibration
from gametools.one_round.commands.check import GameCheck
from gametools.one_round.commands.equilibrium import GameEquilibrium
from gametools.one_round.commands.repair import GameRepair
from gametools.plots.calibration import plot_calibration
from gametools.plots.check import plot_check
from gametools.plots.equilibrium import plot_equilibrium
from gametools.plots.games import plot_game
from gametools.plots.repair import plot_repair
from gametools.plots.sweep import plot_sweep
from gametools.sweeps.result import SweepResult
from gametools.tuning.calibration.result import Calibration
from gametools.tuning.repair.result import Repair

_PLOTS: dict[type, Callable[[Any, Axes | None], Axes]] = {
    CheckResult: plot_check,
    Calibration: plot_calibration,
    Equilibrium: plot_equilibrium,
    Repair: plot_repair,
    SweepResult: plot_sweep,
    **dict.fromkeys([GameCheck, GameCalibration, GameEquilibrium, GameRepair], plot_game),
}


def plot(result: Result, ax: Axes | None = None) -> Axes:
    """Draw the result of ``check``, ``calibrate``, ``repair``, ``equilibrium`` or ``sweep``.

    Parameters
    ----------
    result
        Its type chooses the plot.
    ax
        Where to draw, in your own Matplotlib style. By default a new figure, one column wide and styled for
        print, which is ``.figure`` of the returned axes.
    """
    if type(result) not in _PLOTS:
        raise InputError(
            f"There is no plot of a {type(result).__name__}. "
            "Pass the result of check, calibrate, repair, equilibrium or sweep."
        )
    return _PLOTS[type(result)](result, ax)
