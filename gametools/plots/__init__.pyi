from .calibration import plot_calibration as plot_calibration
from .check import plot_check as plot_check
from .dispatch import plot as plot
from .equilibrium import plot_equilibrium as plot_equilibrium
from .saving import save_plot as save_plot
from .sweep import plot_sweep as plot_sweep
