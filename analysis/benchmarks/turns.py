"""Ratios of times taken in turns, so that a busy spell of the machine hits both sides."""

import numpy as np


def ratio_over_turns(numerators, denominators, digits=1):
    """The median of the turns' ratios, and their range."""
    least, middle, most = np.quantile(np.divide(numerators, denominators), [0, 0.5, 1])
    return f"{middle:.{digits}f}× ({least:.{digits}f}–{most:.{digits}f})"
