"""The figures of the user's own scenario."""

import pandas as pd
from matplotlib.figure import Figure

from gametools.plots.calibration import plot_calibration
from gametools.plots.study import calibration, gains, training, utility, witness
from gametools.plots.study.study import Study
from gametools.plots.style import drawing_on


def table_and_figure(name: str, study: Study) -> tuple[pd.DataFrame, Figure]:
    """Raises an ``InputError`` with the reason, if the figure does not apply."""
    with drawing_on(None) as ax:
        if name == "calibration":
            result = calibration.surveyed(study)
            table = calibration.table_of(result)
            plot_calibration(result, ax)
        else:
            module = {"gains": gains, "witness": witness, "utility": utility, "training": training}[name]
            table = module.tabulate(study)
            module.draw(ax, table)
    return table, ax.figure.figure
